"""An exchange between two pods that hold no tools. Each side is a process of the host, in its pod's network."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import select
import socket
import sys
from pathlib import Path

PORT = 8080
# Many packets of the largest size, which a link with too small an MTU loses.
SIZE = 32 * 1024
SECONDS = 3
# It does not listen again once it has taken note, so a slow answer must not count as none.
NOTE_SECONDS = 20
CLONE_NEWNET = 0x40000000


def enter_network_of(pid: int) -> None:
    """Moves only the calling thread."""
    with open(f"/proc/{pid}/ns/net") as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), f"cannot enter the pod's network: {os.strerror(ctypes.get_errno())}")


def exchange(link: socket.socket, uid: str) -> None:
    """Both sides name the pod that is meant, so that nothing else at its address passes for it."""
    greeting = uid.encode().ljust(SIZE)
    link.settimeout(SECONDS)
    link.sendall(greeting)
    with link.makefile("rb") as answer:
        if answer.read(SIZE) != greeting:
            raise OSError("something other than the pod answers")


def serve(pid: int, uid: str, addresses: list[str], mark: str) -> None:
    """Until each address has been reached, or the pod is gone. That completes the proof, so the node's mark goes."""
    enter_network_of(pid)
    waiting = [
        socket.create_server((each, PORT), family=socket.AF_INET6 if ":" in each else socket.AF_INET)
        for each in addresses
    ]
    reached: set[socket.socket] = set()
    while len(reached) < len(waiting) and os.path.exists(f"/proc/{pid}"):
        for listener in select.select(waiting, [], [], 0.5)[0]:
            with contextlib.suppress(OSError), listener.accept()[0] as link:
                exchange(link, uid)
                if link.recv(1):
                    reached.add(listener)
                    if mark and len(reached) == len(waiting):
                        Path(mark).unlink(missing_ok=True)
                    link.sendall(b".")


def call(link: socket.socket, uid: str) -> None:
    exchange(link, uid)
    link.sendall(b".")
    # On a busy host it may have given up waiting for that, and then has not taken note.
    link.settimeout(NOTE_SECONDS)
    if not link.recv(1):
        raise OSError("the pod's side hung up before it had taken note of the call")


if __name__ == "__main__":
    os.unlink(sys.argv[0])
    serve(**json.loads(sys.argv[1]))
