"""A pod network in a DaemonSet: a bridge for this node's range, and a route to that of each other node."""

import json
import os
import ssl
import subprocess
import time
import urllib.request
from pathlib import Path

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
CONFIG = Path("/etc/cni/net.d/10-lab.conflist")


def nodes(context):
    url = f"https://{os.environ['KUBERNETES_SERVICE_HOST']}/api/v1/nodes?resourceVersion=0"
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}"})
    with urllib.request.urlopen(request, timeout=3, context=context) as answer:
        return json.load(answer)["items"]


def configure(pods):
    ipam = {"type": "host-local", "subnet": pods}
    bridge = {"type": "bridge", "bridge": "pods0", "isDefaultGateway": True, "hairpinMode": True, "ipam": ipam}
    CONFIG.with_suffix(".draft").write_text(json.dumps({"cniVersion": "1.0.0", "name": "lab", "plugins": [bridge]}))
    CONFIG.with_suffix(".draft").rename(CONFIG)


def main():
    context, done = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), {}
    context.load_verify_locations(ACCOUNT / "ca.crt")
    while True:
        try:
            found = nodes(context)
        except (OSError, ValueError) as error:
            print(error, flush=True)
            found = []
        for node in found:
            pods = node["spec"].get("podCIDR")
            address = next((a["address"] for a in node["status"].get("addresses", []) if a["type"] == "InternalIP"), "")
            if not pods or not address or done.get(pods) == address:
                continue
            if node["metadata"]["name"] == os.environ["NODE"]:
                configure(pods)
            else:
                subprocess.run(["/bin/ip", "route", "replace", pods, "via", address], check=True)
            done[pods] = address
        time.sleep(2)


if __name__ == "__main__":
    main()
