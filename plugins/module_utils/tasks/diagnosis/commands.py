"""Reading a program's output, or a log, within a time and a size."""

from __future__ import annotations

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import time
from typing import Any

from ...deadline import Deadline
from ...layout import SYSTEM_PATH
from .dossier import FILE_BYTES
from .scrubbing import Known, scrub_lines

LOG_LINES = 1000
OLDEST = 20
LOG_BYTES = 256 << 10
# journalctl gives no text for a line of more than 4 KiB. Such a line is mostly the dump of an object.
LONG_LINE = "(a long line is left out)"


def output(seconds: float, *command: str, most: int = 2 * FILE_BYTES) -> tuple[str, str]:
    """Its whole lines, and what went wrong. It goes through a pipe, since the disk may be full."""
    program = shutil.which(command[0], path=SYSTEM_PATH)
    if program is None:
        return "", "it is not installed"
    child = subprocess.Popen(
        [program, *command[1:]],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={"PATH": SYSTEM_PATH, "LC_ALL": "C"},
        start_new_session=True,
    )
    assert child.stdout is not None
    deadline, read, fault = Deadline(seconds), bytearray(), ""
    with child.stdout as pipe:
        while not fault:
            if not (deadline.remaining() and select.select([pipe], [], [], deadline.remaining())[0]):
                fault = f"it did not end within {seconds:.0f} s"
            elif not (block := os.read(pipe.fileno(), 1 << 16)):
                break
            else:
                read += block
                fault = f"it printed more than {most >> 10} KiB" if len(read) > most else ""
    # One that waits for a dead disk cannot be killed, and so is not waited for.
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(0 if fault else 1)
    if child.returncode is None:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(child.pid, signal.SIGKILL)
            child.wait(1)
    text = read.decode(errors="replace")
    if fault:
        return text.rpartition("\n")[0], fault
    return text, f"it ended with status {child.returncode}" if child.returncode else ""


def journal(seconds: float, known: Known, *selection: str) -> tuple[str, str]:
    """The newest entries, and what went wrong."""
    fields = "--output-fields=MESSAGE,_LINE_BREAK,_STREAM_ID"
    options = ("--quiet", "--no-pager", "--reverse", f"--lines={LOG_LINES}", "--output=json", fields)
    text, fault = output(seconds, "journalctl", *options, *selection, most=8 << 20)
    entries = []
    for line in reversed(text.split("\n")):
        with contextlib.suppress(ValueError):  # journalctl's own remarks
            entries += [json.loads(line)] if line.startswith("{") else []
    return log_of(entries, known, is_whole=len(entries) < LOG_LINES and not fault), fault


def log_of(entries: list[dict[str, Any]], known: Known, is_whole: bool) -> str:
    """The journal splits a very long line, and only its first part would show what it is."""
    stamps, lines = [], []
    # Only the oldest entries can go on with a line that is out of sight. Each restart has a stream of its own.
    split = set() if is_whole else {entry.get("_STREAM_ID") for entry in entries[:OLDEST]} - {None}
    for entry in entries:
        stream, message = entry.get("_STREAM_ID"), entry.get("MESSAGE")
        if isinstance(message, list) and all(isinstance(each, int) for each in message):
            message = bytes(message).decode(errors="replace")
        own = [] if stream in split else message.split("\n") if isinstance(message, str) else [LONG_LINE]
        (split.add if entry.get("_LINE_BREAK") == "line-max" else split.discard)(stream)
        lines += own
        stamps += [time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(int(entry["__REALTIME_TIMESTAMP"]) / 1e6))] * len(
            own
        )
    text = "".join(f"{stamp} {line}\n" for stamp, line in zip(stamps, scrub_lines(lines, known)) if line.strip())
    return text if len(text) <= LOG_BYTES else text[-LOG_BYTES:].partition("\n")[2]
