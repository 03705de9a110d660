"""Having etcd apply all of a member's log to its database, in a copy and with no other member.

`--force-new-cluster` would not do: it drops the entries that are not known to be committed, and fails on a learner.
"""

from __future__ import annotations

import ctypes
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

from ...deadline import Deadline
from ...errors import SlipwayError
from . import etcd_data, etcd_log

PR_SET_PDEATHSIG = 1
# etcd wants a port even in the name of a socket. These lie in the copy's folder, which only root may enter.
METRICS = "metrics:0"
FLAGS = {
    "data-dir": ".",
    "listen-peer-urls": "unix://peer:0",
    "listen-client-urls": "unix://client:0",
    "advertise-client-urls": "unix://client:0",
    "listen-metrics-urls": f"unix://{METRICS}",
    # So what is applied is in the file, however etcd ends. Without a quorum it does not shut down in good order.
    "backend-batch-limit": "1",
    "quota-backend-bytes": "-1",
    "log-level": "warn",
}
# With no certificate and no CA, it is heard by none of its former peers.
ENVIRONMENT = {"SSL_CERT_FILE": os.devnull, "SSL_CERT_DIR": os.devnull}


def replay(program: str, folder: str, deadline: Deadline) -> etcd_log.End:
    """`folder` has the copy, as `member`."""
    try:
        end = etcd_log.commit_all(f"{folder}/member")
    except ValueError as error:
        raise Damaged(str(error)) from None
    command, log = [program, *(f"--{name}={value}" for name, value in FLAGS.items())], Path(folder, "log")
    # What a snapshot holds is there before etcd listens, and is not counted as applied.
    awaited = end.index if end.index > end.snapshot else 0
    with log.open("wb") as output:
        child = subprocess.Popen(
            command,
            cwd=folder,
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            preexec_fn=_end_with_parent,  # noqa: PLW1509
        )

    def obstacle() -> str | None:
        if child.poll() is not None:
            said = log.read_text(errors="replace").splitlines()
            cause = next((line for line in said if etcd_data.DEATH.match(line)), "".join(said[-1:]))
            kind = SlipwayError if etcd_data.OTHER_CAUSES.search(cause) or child.returncode < 0 else Damaged
            raise kind(f"etcd ended with status {child.returncode}: {cause.partition('stacktrace')[0][:400]}")
        applied = _applied(folder)
        return None if applied >= awaited else f"it is at entry {max(applied, 0)} of {end.index}"

    try:
        deadline.wait("etcd to replay its log", obstacle, 0.2)
    finally:
        child.kill()
        child.wait()
    return end


class Damaged(SlipwayError):
    pass


def _end_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _applied(folder: str) -> int:
    """-1 until it listens."""
    # A socket's path may have only 107 bytes.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(5)
            link.connect(f"/proc/self/fd/{descriptor}/{METRICS}")
            link.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            with link.makefile("rb") as answer:
                found = re.search(rb"\netcd_server_proposals_applied_total (\S+)\n", answer.read())
    except OSError:
        return -1
    finally:
        os.close(descriptor)
    return round(float(found.group(1))) if found else -1
