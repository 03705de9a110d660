#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Internal: run a function of the collection on a host, from a compiled copy that the host keeps in memory.

A module in Ansible's usual form is packed, sent and compiled anew for every call, which costs far more than most steps.
This one has the form that Ansible calls JSONARGS. It is sent as it stands, and asks for the code if the host lacks it.
Its syntax is that of Python 3.6, so that an old host can say what is wrong.
"""

import sys

# Python has put the login user's folder first, and root is to import nothing from there.
sys.path[:] = [each for each in sys.path if each]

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

import base64
import contextlib
import fcntl
import importlib
import json
import os

ARGUMENTS = r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"""
# Has a folder for each digest of the code. Calls share a lock on it, and the last one to end tidies up.
COPIES = "/run/slipway-code"
# Only a host that has this keeps a copy, so none is left by a survey of a bare host, or after a cleanup.
STATE = "/var/lib/slipway"


def main() -> None:
    print(json.dumps({"answer": json.dumps(answer(json.loads(ARGUMENTS)), default=list)}))


def answer(given: "dict[str, str]") -> object:
    """None asks for the `code`."""
    if sys.version_info < (3, 9):  # noqa: UP036
        found = f"{sys.executable} is Python {sys.version.split()[0]}"
        return {"failed": True, "msg": f"{found}. Install 3.9 or later and set ansible_python_interpreter."}
    with contextlib.ExitStack() as afterwards:
        copy = f"{COPIES}/{given['digest']}"
        try:
            hold_copies(copy, afterwards)
            if "code" in given and not os.path.isdir(copy):
                with contextlib.suppress(OSError):  # another call may have been faster
                    os.rename(unpacked(given["code"], COPIES), copy)
            os.stat(copy)
        except OSError:
            if "code" not in given:
                return None
            # The user is not root, or /run is full.
            copy = unpacked(given["code"], None)
            afterwards.callback(remove, copy)
        sys.path.insert(0, copy)
        calls = importlib.import_module("ansible_collections.slipway.k8s.plugins.module_utils.named_call")
        return calls.answer(json.loads(base64.b64decode(given["request"])))


def hold_copies(own: str, afterwards: contextlib.ExitStack) -> None:
    os.makedirs(COPIES, 0o700, exist_ok=True)
    lock = os.open(COPIES, os.O_RDONLY)
    afterwards.callback(os.close, lock)
    fcntl.flock(lock, fcntl.LOCK_SH)
    afterwards.callback(tidy, lock, own)


def tidy(lock: int, own: str) -> None:
    with contextlib.suppress(OSError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for path in sorted((entry.path for entry in os.scandir(COPIES)), reverse=True):
            if path != own or not os.path.isdir(STATE):
                # A part of a copy must not keep its name.
                os.rename(path, f"{path}.old")
                remove(f"{path}.old")
        os.rmdir(COPIES)


def unpacked(code: str, parent: "str | None") -> str:
    import io
    import tempfile
    import zipfile

    folder = tempfile.mkdtemp(prefix="slipway-", dir=parent)
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(code))) as archive:
        archive.extractall(folder)
    return folder


def remove(folder: str) -> None:
    import shutil

    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
