"""Short programs that run on the controller."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence

from ..module_utils.errors import SlipwayError

SECONDS = 120.0


class Failed(SlipwayError):
    def __init__(self, name: str, output: bytes, errors: bytes) -> None:
        self.output, self.errors = output.decode(errors="replace").strip(), errors.decode(errors="replace").strip()
        super().__init__(f"{name} failed: {self.errors}")


def output_of(
    name: str, command: Sequence[str], environment: Mapping[str, str], stdin: str = "", seconds: float = SECONDS
) -> bytes:
    pipe = subprocess.PIPE
    try:
        # In a session of its own it has no terminal to ask at, and can be ended with all that it started.
        process = subprocess.Popen(
            command, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
    except FileNotFoundError:
        raise SlipwayError(f"{name} is not installed on the controller.") from None
    except OSError as error:
        raise SlipwayError(f"{command[0]} cannot be run on the controller: {error.strerror}.") from None
    with process:
        try:
            output, errors = process.communicate(stdin.encode(), seconds)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise SlipwayError(f"{name} did not finish within {seconds:g} s.") from None
    if process.returncode:
        raise Failed(name, output, errors)
    return output


def ssh_settings(program: str, words: Sequence[str], seconds: float = SECONDS) -> dict[str, str]:
    """What ssh makes of these arguments and its configuration files. It does not connect."""
    printed = output_of("ssh", [program, "-G", *words], os.environ, seconds=seconds).decode(errors="replace")
    return {key: value for key, _space, value in (line.partition(" ") for line in printed.splitlines())}
