"""Writes ConfigMaps until its standard input ends. A request may be retried, on any server, for 5 s."""

import base64
import http.client
import itertools
import json
import select
import ssl
import sys
import tempfile
import time

import yaml

PATIENCE_SECONDS = 5
MOST_SECONDS = 3600


def context_of(kubeconfig):
    with open(kubeconfig) as file:
        config = yaml.safe_load(file)
    ca = base64.b64decode(config["clusters"][0]["cluster"]["certificate-authority-data"]).decode()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=ca)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    with tempfile.NamedTemporaryFile() as pair:
        pair.write(b"".join(map(base64.b64decode, config["users"][0]["user"].values())))
        pair.flush()
        context.load_cert_chain(pair.name)
    return context


def write(server, name, context):
    connection = http.client.HTTPSConnection(server, timeout=2, context=context)
    try:
        body = json.dumps({"metadata": {"name": name}})
        connection.request("POST", "/api/v1/namespaces/default/configmaps", body, {"Content-Type": "application/json"})
        return connection.getresponse().status in (201, 409)
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def main(kubeconfig, prefix, *servers):
    context, turns = context_of(kubeconfig), itertools.cycle(servers)
    server, acknowledged, failed, end = next(turns), [], [], time.monotonic() + MOST_SECONDS
    print("writing", flush=True)
    while not select.select([sys.stdin], [], [], 0.3)[0] and time.monotonic() < end:
        name, give_up = f"{prefix}-{len(acknowledged) + len(failed)}", time.monotonic() + PATIENCE_SECONDS
        while not (written := write(server, name, context)) and time.monotonic() < give_up:
            # As a person would who is handed a new kubeconfig.
            server, context = next(turns), context_of(kubeconfig)
            time.sleep(0.05)
        (acknowledged if written else failed).append(name)
    print(json.dumps({"acknowledged": acknowledged, "failed": failed}))


if __name__ == "__main__":
    main(*sys.argv[1:])
