"""Running helm against the cluster. It ends with the process that started it, or when another run takes over."""

from __future__ import annotations

import contextlib
import errno
import math
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator

from ...errors import SlipwayError
from ..api.objects import Json
from ..api.refusals import shortened
from .contents import as_yaml
from .model import Release
from .turn import Turn

# Helm's --timeout holds for each hook and each wait, so their sum needs a limit too. This much later it is asked
# to end, and as much later again it is killed.
GRACE_SECONDS = 5
_NOISE = ("level=WARN", "level=INFO", "level=DEBUG", "WARNING:", "Use --debug flag")


class Failed(SlipwayError):
    """The message may quote values."""


class Helm:
    def __init__(self, program: str, kubeconfig: str, server: str | None, turn: Turn) -> None:
        self._command = [program, f"--kubeconfig={kubeconfig}", *([f"--kube-apiserver={server}"] if server else [])]
        self._turn = turn

    def run(self, verb: str, release: Release, *arguments: str, seconds: float, values: Json | None = None) -> str:
        """Values reach it in a file without a name."""
        command = [*self._command, verb, f"--namespace={release.namespace}", f"--timeout={math.ceil(seconds)}s"]
        command += [*(["--values=-"] if values is not None else []), release.name, *arguments]
        with contextlib.ExitStack() as stack:
            home = stack.enter_context(tempfile.TemporaryDirectory(prefix="slipway-helm-"))
            given, output, errors = (stack.enter_context(tempfile.TemporaryFile()) for _file in range(3))
            given.write(as_yaml(values).encode())
            given.seek(0)
            self._turn.check()
            try:
                # A transfer does not keep its mode.
                if not os.access(command[0], os.X_OK):
                    os.chmod(command[0], 0o700)
                child = subprocess.Popen(command, stdin=given, stdout=output, stderr=errors, env=_environment(home))
            except OSError as error:
                advice = " Its folder must allow programs: see ansible_remote_tmp." * (error.errno == errno.EACCES)
                raise SlipwayError(f"{command[0]} cannot be run: {error.strerror}.{advice}") from None
            with _tied(child):
                is_late = self._await(child, seconds + GRACE_SECONDS)
            for file in (output, errors):
                file.seek(0)
            if child.returncode:
                cause = reason(errors.read().decode(errors="replace")) or f"helm ended with status {child.returncode}"
                is_late = is_late or "context deadline exceeded" in cause
                raise Failed(f"it was not done after {seconds:.0f} s: {cause}" if is_late else cause)
            return output.read().decode(errors="replace")

    def _await(self, child: subprocess.Popen[bytes], seconds: float) -> bool:
        """Whether it had to be ended."""
        end = time.monotonic() + seconds
        while child.poll() is None and time.monotonic() < end:
            self._turn.check()
            time.sleep(0.05)
        if child.poll() is not None:
            return False
        child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(GRACE_SECONDS)
        return True


def reason(said: str) -> str:
    lines = (line.strip().removeprefix("Error: ") for line in said.splitlines())
    return " ".join(line for line in lines if line and not any(noise in line[:60] for noise in _NOISE))


def briefly(message: str) -> str:
    """Only once secrets are hidden, which a cut could split."""
    return shortened(message, 4000)


@contextlib.contextmanager
def _tied(child: subprocess.Popen[bytes]) -> Iterator[None]:
    """A killed process cannot end its children, but the end of its pipe tells this shell to."""
    guard = ["/bin/sh", "-c", 'read -r _ || kill -9 "$0"', str(child.pid)]
    quiet = subprocess.DEVNULL
    try:
        with subprocess.Popen(guard, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet) as shell:
            try:
                yield
            finally:
                child.kill()
                shell.communicate(b"\n")
    finally:
        child.kill()
        child.wait()


def _environment(home: str) -> dict[str, str]:
    """Without the operator's settings of Helm. As for Slipway's own requests, only a kubeconfig names a proxy."""
    own = {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith("HELM_") or name.lower() in ("http_proxy", "https_proxy", "all_proxy"))
    }
    folders = ("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR")
    return {**own, **{name: f"{home}/{name.lower()}" for name in folders}}
