"""A DNS client and a name server for tests, in the standard library. The server runs on any host."""

import contextlib
import socket
import struct
import sys

TYPES = {"A": 1, "PTR": 12, "TXT": 16, "AAAA": 28}


def serve(link, address):
    """Every name has this IPv4 address, and nothing else. Ends with the socket, or after many questions."""
    with contextlib.suppress(OSError):
        for _ in range(100_000):
            query, peer = link.recvfrom(512)
            question = query[12 : query.index(b"\0", 12) + 5]
            is_answered = question[-4:-2] == b"\0\1"
            record = b"\xc0\x0c" + struct.pack("!2HIH", 1, 1, 5, 4) + socket.inet_aton(address)
            header = query[:2] + struct.pack("!5H", 0x8580, 1, is_answered, 0, 0)
            link.sendto(header + question + record * is_answered, peer)


def ask(address, port, name, kind="A"):
    """The answer's addresses or names."""
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    query = struct.pack("!6H", 7, 0x0100, 1, 0, 0, 0) + labels + b"\0" + struct.pack("!2H", TYPES[kind], 1)
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.settimeout(5)
        link.connect((address, port))
        link.send(query)
        reply = link.recv(4096)
    at, found = len(query), []
    for _ in range(int.from_bytes(reply[6:8], "big")):
        at = _name(reply, at)[1] + 10
        data = reply[at : at + int.from_bytes(reply[at - 2 : at], "big")]
        family = {"A": socket.AF_INET, "AAAA": socket.AF_INET6}.get(kind)
        found.append(
            socket.inet_ntop(family, data) if family else _name(reply, at)[0] if kind == "PTR" else data[1:].decode()
        )
        at += len(data)
    return sorted(found)


def _name(message, at):
    """And where it ends."""
    labels = []
    while size := message[at]:
        if size >= 0xC0:
            return ".".join([*labels, _name(message, int.from_bytes(message[at : at + 2], "big") & 0x3FFF)[0]]), at + 2
        labels.append(message[at + 1 : at + 1 + size].decode())
        at += 1 + size
    return ".".join(labels), at + 1


if __name__ == "__main__":
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind((sys.argv[1], int(sys.argv[2])))
        serve(server, sys.argv[3])
