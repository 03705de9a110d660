"""A runtime that is the operator's. It keeps running, and is asked only through the tools that came with it."""

from __future__ import annotations

import os
import re
import shutil

from ... import layout
from ...deadline import Deadline
from ..inspection import lasting
from ..system import files, process

ASKING_SECONDS = 3
# A network plugin may wait long for an API server that is gone.
REMOVING_SECONDS = 60


def containerd_version() -> str:
    """Of the daemon that runs, which after an upgrade of its package may be older than the program."""
    if not (os.path.exists(layout.RUNTIME_SOCKET) and _has("ctr")):
        return ""
    answer = process.run_for(ASKING_SECONDS, ["ctr", f"--address={layout.RUNTIME_SOCKET}", "version"]).output
    found = re.search(r"^Server:\s+Version:\s+v?(\d+\.\d+\.\d+)", answer, re.MULTILINE)
    return found[1] if found else ""


def socket() -> str:
    """The one that Slipway's kubelet uses here, if that is there."""
    path = lasting.of("kubelet", files.read_text).get("container-runtime-endpoint", "")
    return path if os.path.exists(path) else ""


def remove_pods(path: str, deadline: Deadline) -> None:
    """As far as it goes. Only so do their records, their layers and their addresses go too."""
    if _has("crictl"):
        seconds = min(REMOVING_SECONDS, deadline.remaining() / 2)
        endpoints = [f"--{kind}-endpoint=unix://{path}" for kind in ("runtime", "image")]
        process.run_for(seconds, ["crictl", *endpoints, f"--timeout={seconds:.0f}s", "rmp", "--all", "--force"])


def _has(program: str) -> bool:
    return shutil.which(program, path=process.SYSTEM_PATH) is not None
