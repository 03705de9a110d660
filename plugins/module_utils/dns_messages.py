"""Enough of the DNS protocol to ask whether a name has an address."""

from __future__ import annotations

import os
import struct

A, AAAA = 1, 28


def question(name: str, ipv6: bool) -> bytes:
    labels = b"".join(bytes([len(label)]) + label for label in name.rstrip(".").encode().split(b"."))
    header = os.urandom(2) + struct.pack("!5H", 0x0100, 1, 0, 0, 0)
    return header + labels + b"\0" + struct.pack("!2H", AAAA if ipv6 else A, 1)


def answers(reply: bytes, query: bytes) -> bool:
    return len(reply) >= 12 and reply[:2] == query[:2] and not reply[3] & 0x0F and reply[6:8] != b"\0\0"
