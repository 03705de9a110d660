"""One exchange with a port of a pod, through the API. The controller has no route to pods."""

from __future__ import annotations

import base64
import http.client
import os
from collections.abc import Callable
from typing import IO

from .client import Client

# In this protocol each WebSocket message starts with its channel, and each channel with its port.
PROTOCOL = "v4.channel.k8s.io"
DATA, ERRORS = 0, 1
BINARY, CLOSE = 0x82, 0x88
MOST_FRAMES = 100


def exchange(client: Client, pod_path: str, port: int, request: bytes, is_whole: Callable[[bytes], bool]) -> bytes:
    """Raises OSError if there is no way to the port."""
    headers = {
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": base64.b64encode(os.urandom(16)).decode(),
        "Sec-WebSocket-Protocol": PROTOCOL,
    }
    with client.upgrade(f"{pod_path}/portforward?ports={port}", headers) as link, link.makefile("rb") as stream:
        status = stream.readline(200).decode(errors="replace").strip()
        if status.split()[1:2] != ["101"]:
            raise OSError(f"the API answers {status or 'nothing'}")
        http.client.parse_headers(stream)
        link.sendall(_frame(bytes([DATA]) + request))
        channels = {DATA: b"", ERRORS: b""}
        for _count in range(MOST_FRAMES):
            kind, payload = _read_frame(stream)
            if kind == BINARY and payload:
                channels[payload[0]] = channels.get(payload[0], b"") + payload[1:]
            if is_whole(channels[DATA][2:]):
                return channels[DATA][2:]
            if kind == CLOSE or channels[ERRORS][2:]:
                break
        raise OSError(channels[ERRORS][2:].decode(errors="replace") or "the connection ended without an answer")


def _frame(payload: bytes) -> bytes:
    size = bytes([0x80 | len(payload)]) if len(payload) < 126 else b"\xfe" + len(payload).to_bytes(2, "big")
    mask = os.urandom(4)
    return bytes([BINARY]) + size + mask + bytes(byte ^ mask[at % 4] for at, byte in enumerate(payload))


def _read_frame(stream: IO[bytes]) -> tuple[int, bytes]:
    if len(head := stream.read(2)) < 2:
        return CLOSE, b""
    size = head[1] if head[1] < 126 else int.from_bytes(stream.read(2 if head[1] == 126 else 8), "big")
    return head[0], stream.read(size)
