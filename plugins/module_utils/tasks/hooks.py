"""Running the operator's scripts, as root, each within its time."""

from __future__ import annotations

import base64
import json
import os
import time
from typing import Any

from ..deadline import Deadline
from ..entry import Call
from ..host.records import pending_hooks
from ..host.system import files, mounts, process
from ..host.system.lock import host_lock

# Not under /tmp or /run, which are often mounted noexec; a hook may be a compiled program.
SCRIPT_DIR = f"{files.STATE_DIR}/hook"
OUTPUT_KEPT = 16000


def run_hooks(call: Call) -> dict[str, Any]:
    if call.check_mode:
        return {"changed": False}
    result: dict[str, Any] = {"changed": True, "hooks": [], "ignored_errors": []}
    with host_lock(call.deadline):
        pending_hooks.add(call.params["announce"] or [])
        contents = json.loads(call.params["contents"] or "{}")
        for batch in call.params["batches"] or []:
            errors = []
            if batch["event"].pop("without_hooks", False):
                pending_hooks.add([batch["event"]])
            for script in batch["scripts"]:
                outcome = _run(script, contents[script["name"]], call.deadline)
                result["hooks"].append({**outcome, "type": batch["event"]["type"]})
                if outcome["rc"] == 0:
                    continue
                overdue = outcome["timed_out"] and not call.deadline.remaining()
                errors.append(_complaint(batch["event"]["type"], script, outcome, overdue))
                if overdue or not batch["tolerant"]:
                    return {**result, "failed": True, "msg": errors[-1], "deadline_exceeded": overdue}
            result["ignored_errors"] += errors
            if not errors:
                pending_hooks.strike(batch["event"])
        for event in call.params["forget"] or []:
            pending_hooks.strike(event)
    return result


def _run(script: dict[str, Any], encoded: str, deadline: Deadline) -> dict[str, Any]:
    content, path = base64.b64decode(encoded), f"{SCRIPT_DIR}/{os.path.basename(script['name'])}"
    mounts.remove_directory(SCRIPT_DIR)
    files.make_directory(SCRIPT_DIR, 0o700)
    with open(path, "wb") as file:
        file.write(content)
    os.chmod(path, 0o700)
    command = [*interpreter(content), path]
    started = time.monotonic()
    try:
        finished = process.run_for(min(script["timeout"], deadline.remaining()), command, script["environment"])
    except OSError as error:
        finished = process.Finished(127, f"It cannot be started ({error.strerror}). Check its first line.")
    finally:
        mounts.remove_directory(SCRIPT_DIR)
    return {
        "script": script["name"],
        "rc": finished.status,
        "timed_out": finished.status is None,
        "seconds": round(time.monotonic() - started, 3),
        "output": finished.output[-OUTPUT_KEPT:],
    }


def interpreter(content: bytes) -> list[str]:
    """As the kernel reads the first line. Named outright, so that a script also runs where /var is mounted noexec."""
    if content.startswith(b"#!"):
        return [os.fsdecode(word) for word in content.partition(b"\n")[0][2:].strip().split(None, 1)]
    return [] if content.startswith(b"\x7fELF") else ["/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"]


def _complaint(kind: str, script: dict[str, Any], outcome: dict[str, Any], overdue: bool) -> str:
    if outcome["timed_out"]:
        how = "was killed" if overdue else f"was killed at its timeout of {script['timeout']:g} s"
    else:
        how = f"ended with status {outcome['rc']}"
    return f"The {kind} {script['name']} {how}.\n{outcome['output'][-1000:]}".strip()
