"""Running programs, waiting and reporting, always with a deadline."""

import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path


class LabError(Exception):
    """A failure that the user can act on; shown without a traceback."""


def say(message: str) -> None:
    sys.stderr.write(f"lab: {message}\n")


def last_lines(text: str) -> str:
    return "\n".join(text.strip().splitlines()[-20:])


def attempt(*command: str | Path, stdin: str = "", timeout: float = 60) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    try:
        return subprocess.run(
            words, input=stdin, capture_output=True, text=True, errors="replace", timeout=timeout, check=False
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(words, 124, "", f"no result after {timeout:g} seconds")
    except OSError as error:
        return subprocess.CompletedProcess(words, 127, "", str(error))


def call(*command: str | Path, stdin: str = "", timeout: float = 60) -> str:
    """Return the output of a command that must succeed."""
    result = attempt(*command, stdin=stdin, timeout=timeout)
    if result.returncode != 0:
        raise LabError(f"`{shlex.join(result.args)}` failed:\n{last_lines(result.stdout + result.stderr)}")
    return result.stdout


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)
    return True
