"""Runs on any host, as any user. Says what each request in its argument gets: nothing, or the answer's beginning.

A request has `address` and `port`, and may have `source`. It is for DNS if it has `dns`, which is udp or tcp, and
otherwise for a `path`, perhaps with `tls`, a `ca` to verify by, and `headers`.
"""

import concurrent.futures
import http.client
import json
import socket
import ssl
import struct
import sys

SECONDS = 1.5
NAME = b"\x0akubernetes\x07default\x03svc\x07cluster\x05local\0"


def resolve(request, source):
    family = socket.AF_INET6 if ":" in request["address"] else socket.AF_INET
    query = struct.pack("!6H", 7, 0x0100, 1, 0, 0, 0) + NAME + struct.pack("!2H", 1, 1)
    is_stream = request["dns"] == "tcp"
    with socket.socket(family, socket.SOCK_STREAM if is_stream else socket.SOCK_DGRAM) as link:
        link.settimeout(SECONDS)
        link.bind(source or ("", 0))
        link.connect((request["address"], request["port"]))
        link.send(struct.pack("!H", len(query)) * is_stream + query)
        return "an answer" if link.recv(512) else ""


def get(request, source):
    link = http.client.HTTPConnection(request["address"], request["port"], SECONDS, source)
    link.connect()
    try:
        if request.get("tls"):
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            if request.get("ca"):
                context.load_verify_locations(cadata=request["ca"])
            else:
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            link.sock = context.wrap_socket(link.sock, server_hostname=request["address"])
        link.sock.settimeout(10)
        link.request("GET", request.get("path", "/"), headers=request.get("headers", {}))
        response = link.getresponse()
        return f"{response.status} {response.read(4000).decode(errors='replace')}"
    except (OSError, http.client.HTTPException) as error:
        return f"connected: {error}"
    finally:
        link.close()


def ask(request):
    try:
        return (resolve if "dns" in request else get)(request, request.get("source") and (request["source"], 0))
    except OSError:
        return ""


if __name__ == "__main__":
    with concurrent.futures.ThreadPoolExecutor(32) as pool:
        print(json.dumps(list(pool.map(ask, json.loads(sys.argv[1])))))
