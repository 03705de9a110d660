"""Trying a Corefile in a second CoreDNS on the loopback, so that the one that serves never stops for a bad one."""

from __future__ import annotations

import socket
import subprocess
import tempfile
from collections.abc import Callable, Mapping

from ...deadline import Deadline
from ...errors import SlipwayError
from ..reconcile.probes import Resolves

# CoreDNS waits up to 5 s for the API before it listens, and a large cluster takes longer to list.
ANSWER_SECONDS = 30
SHOWN_LINES = 8


def attempt(
    program: str,
    corefile_at: Callable[[str, int], str],
    name: str,
    ipv6: bool,
    environment: Mapping[str, str],
    deadline: Deadline,
) -> None:
    """Raises unless `program` starts and resolves `name`. `corefile_at` makes the text for an address and a port."""
    address = "::1" if ipv6 else "127.0.0.1"
    probe, patience = Resolves(address, _free_port(address), name), deadline.patience(ANSWER_SECONDS)
    with tempfile.TemporaryFile() as corefile, tempfile.TemporaryFile() as output:
        corefile.write(corefile_at(address, probe.port).encode())
        corefile.seek(0)
        # `timeout` ends it even if this process is killed.
        command = ["timeout", f"{patience.remaining() + 5:.0f}", program, "-conf", "/dev/stdin"]
        with subprocess.Popen(command, stdin=corefile, stdout=output, stderr=output, env=environment, cwd="/") as child:
            try:
                deadline.wait(
                    "the trial of the Corefile",
                    lambda: probe.problem() if child.poll() is None and patience.remaining() else None,
                )
                has_ended, problem = child.poll() is not None, probe.problem()
            finally:
                child.terminate()
        output.seek(0)
        lines = output.read().decode(errors="replace").replace("/dev/stdin", "Corefile").strip().splitlines()
    if has_ended or problem:
        said = "\n".join(line[:400] for line in lines[-SHOWN_LINES:])
        finding = "CoreDNS says:" if has_ended else f"CoreDNS starts with it, but has no address for {name}. Its log:"
        raise SlipwayError(f"The new Corefile failed its trial, so DNS stays as it was. {finding} {said}")


def _free_port(address: str) -> int:
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
        probe.bind((address, 0))
        return int(probe.getsockname()[1])
