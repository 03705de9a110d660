"""How a node gets DNS from an address that its Node does not list, as that of a second link or of a NAT gateway.

It connects to the server's guard from that address, and shows the kubelet's certificate.
"""

from __future__ import annotations

import contextlib
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from .tls import client_context

PORT = 1054
SECONDS = 2
CHECK_SECONDS = 5
RENEWAL_SECONDS = 600
AT_ONCE = 64
IP_FREEBIND = 15
NODE_PREFIX = "system:node:"


def listener(address: str, port: int) -> socket.socket:
    """Also before an interface has the address."""
    server = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    server.setsockopt(socket.SOL_IP, IP_FREEBIND, 1)
    server.bind((address, port))
    server.listen(512)
    return server


def node_of(certificate: Any) -> str:
    subject = [pair for part in certificate["subject"] for pair in part]
    name = str(dict(subject).get("commonName", ""))
    is_node = ("organizationName", "system:nodes") in subject and name.startswith(NODE_PREFIX)
    return name.removeprefix(NODE_PREFIX) if is_node else ""


def issue(address: str, port: int, access: dict[str, str], admit: Callable[[str, str, float], None]) -> None:
    """Never returns."""
    room = threading.BoundedSemaphore(AT_ONCE)

    def examine(link: socket.socket, source: str) -> None:
        with contextlib.suppress(OSError), link:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(access["certificate"], access["key"])
            context.load_verify_locations(access["ca"])
            context.verify_mode = ssl.CERT_REQUIRED
            # The same trust as a client has: the operator's CA may be an intermediate.
            context.verify_flags = client_context(access["ca"]).verify_flags
            link.settimeout(SECONDS)
            with context.wrap_socket(link, server_side=True) as secure:
                admit(node_of(secure.getpeercert()), source.partition("%")[0], time.time())
                secure.sendall(b".")
        room.release()

    while True:
        # Whoever has the port must not keep the guard from its other work.
        with contextlib.suppress(OSError), listener(address, port) as server:
            while True:
                link, peer = server.accept()
                room.acquire()
                threading.Thread(target=examine, args=(link, peer[0]), daemon=True).start()
        time.sleep(CHECK_SECONDS)


def show(server: str, source: str, certificate: str, port: int = PORT) -> None:
    """Nothing secret is sent, so the server need not be verified."""
    with contextlib.suppress(OSError), socket.create_connection((server, port), SECONDS, (source, 0)) as link:  # noqa: SIM117
        with client_context("", certificate, certificate).wrap_socket(link) as secure:
            secure.recv(1)


def keep(servers: Callable[[], list[str]], links: Callable[[], list[Any]], dns_port: int, certificate: str) -> None:
    """Never returns."""
    renewed = time.monotonic()
    while True:
        if is_due := time.monotonic() - renewed > RENEWAL_SECONDS:
            renewed = time.monotonic()
        for server in servers():
            for source in _sources(server, links()):
                if is_due or not _is_admitted(server, dns_port, source):
                    show(server, source, certificate)
        time.sleep(CHECK_SECONDS)


def _sources(server: str, links: list[Any]) -> Iterator[str]:
    """All addresses of the link towards the server, since masquerading may choose another than the route does."""
    family = socket.AF_INET6 if ":" in server else socket.AF_INET
    with contextlib.suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((server, PORT))
        usual = probe.getsockname()[0]
        for link in links:
            own = [each["local"] for each in link.get("addr_info", []) if each.get("scope") == "global"]
            yield from (each for each in own if usual in own and (":" in each) == (":" in server))


def _is_admitted(server: str, port: int, source: str) -> bool:
    try:
        socket.create_connection((server, port), SECONDS, (source, 0)).close()
    except OSError:
        return False
    return True
