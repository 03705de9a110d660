#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Internal: run a function of the collection on a host, from a compiled copy that the host keeps in memory.

A module in Ansible's usual form is packed, sent and compiled anew for every call, which costs far more than most steps.
This one has the form that Ansible calls JSONARGS. It is sent as it stands, and asks for the code if the host lacks it.
Its syntax is that of Python 3.6, so that an old host can say what is wrong.
"""

DOCUMENTATION = r"""
module: step
short_description: Internal. Take a step of the plan on a host
description:
  - Internal to Slipway's playbooks and roles, and free to change in any release.
author: The Slipway maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
# Use the playbooks, or the roles of the node types.
"""

import sys

# Python has put a folder of the login user's first, and root is to import nothing from there.
if __name__ == "__main__" and not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
    del sys.path[0]

import base64
import contextlib
import fcntl
import importlib
import json
import os

ARGUMENTS = r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"""
# Has a folder for each digest of the code. Calls share a lock on it, and the last one to end tidies up.
COPIES = "/run/slipway-code"
# Only a host that has one of these keeps a copy, so none is left by a survey of a bare host, or after a cleanup.
RECORDS = ("/var/lib/slipway/cluster.json", "/var/lib/slipway/hooks.json")
# With less, nothing is compiled to a file: Python would keep one that is cut short, and fail on it ever after.
# It also leaves systemd the 16 MiB without which that refuses to reload.
ROOM = 32 << 20


def main() -> None:
    given = json.loads(ARGUMENTS)
    try:
        result = answer(given)
    except OSError as error:
        result = {"failed": True, "msg": f"Slipway's code cannot be unpacked in /run or a temporary folder: {error}"}
    lacks_code = not os.path.isdir(f"{COPIES}/{given['digest']}")
    sys.stdout.write(json.dumps({"answer": json.dumps(result, default=list), "lacks_code": lacks_code}) + "\n")


def answer(given: "dict[str, str]") -> object:
    """None asks for the `code`."""
    if sys.version_info < (3, 9):  # noqa: UP036
        found = f"{sys.executable} is Python {sys.version.split()[0]}"
        return {"failed": True, "msg": f"{found}. Install 3.9 or later and set ansible_python_interpreter."}
    with contextlib.ExitStack() as afterwards:
        copy = f"{COPIES}/{given['digest']}"
        try:
            hold_copies(copy, afterwards)
            if "code" in given and has_room(COPIES) and not os.path.isdir(copy):
                with contextlib.suppress(OSError):  # another call may have been faster
                    os.rename(unpacked(given["code"], COPIES), copy)
            os.stat(copy)
        except OSError:
            if "code" not in given:
                return None
            # The user is not root, or /run is full.
            copy = unpacked(given["code"], None)
            afterwards.callback(remove, copy)
        sys.dont_write_bytecode = not has_room(copy)
        sys.path.insert(0, copy)
        calls = importlib.import_module("ansible_collections.slipway.k8s.plugins.module_utils.named_call")
        return calls.answer(json.loads(base64.b64decode(given["request"])), is_logged=not given["_ansible_no_log"])


def has_room(folder: str) -> bool:
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize > ROOM


def hold_copies(own: str, afterwards: contextlib.ExitStack) -> None:
    os.makedirs(COPIES, 0o700, exist_ok=True)
    lock = os.open(COPIES, os.O_RDONLY)
    afterwards.callback(os.close, lock)
    fcntl.flock(lock, fcntl.LOCK_SH)
    if not os.path.samestat(os.fstat(lock), os.stat(COPIES)):
        raise FileNotFoundError("Another call has removed it meanwhile.")
    afterwards.callback(tidy, lock, own)


def tidy(lock: int, own: str) -> None:
    with contextlib.suppress(OSError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for path in sorted((entry.path for entry in os.scandir(COPIES)), reverse=True):
            if path != own or not any(map(os.path.exists, RECORDS)):
                # A part of a copy must not keep its name.
                os.rename(path, f"{path}.old")
                remove(f"{path}.old")
        os.rmdir(COPIES)


def unpacked(code: str, parent: "str | None") -> str:
    import io
    import tempfile
    import zipfile

    folder = tempfile.mkdtemp(prefix="slipway-", dir=parent)
    try:
        with zipfile.ZipFile(io.BytesIO(base64.b64decode(code))) as archive:
            archive.extractall(folder)
    except OSError:
        remove(folder)
        raise
    return folder


def remove(folder: str) -> None:
    import shutil

    shutil.rmtree(folder)


# Ansible's checkers run the file with the marker still in it.
if __name__ == "__main__" and ARGUMENTS.startswith("{"):
    main()
