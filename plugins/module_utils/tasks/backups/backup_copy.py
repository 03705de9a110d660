"""Handing over a backup, or taking one. On its way, a plain archive is sealed with a passphrase of the run's."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Any

from ...agents import archive, backup, sealing
from ...entry import Call
from ...errors import SlipwayError
from ...host.system import files
from ...host.system.lock import host_lock
from .backup import hand_over_copy, path_of, provide_openssl, require_room_in, secrets_of


def copy(call: Call) -> dict[str, Any]:
    path = path_of(call.params["name"])
    if call.check_mode:
        return {"changed": True}
    if size := call.params["size"]:
        # The upload and the copy lie side by side for a moment.
        require_room_in(os.path.dirname(call.params["upload"]), size, backup.RESERVE)
        require_room_in(files.STATE_DIR, 2 * size, backup.RESERVE)
        return {"changed": False}
    if call.params["handover"] and not path.is_file():
        return {"changed": False, "found": False}
    passphrase = "" if path.suffix == ".enc" else secrets_of(call)["passphrase"]
    with host_lock(call.deadline):
        # A host that gets an encrypted one must be able to open it for a restore.
        provide_openssl(call.deadline)
        try:
            if call.params["handover"]:
                hand_over_copy(
                    path, call.params["handover"], passphrase, 0 if call.params["urgent"] else backup.RESERVE
                )
            # In a resumed restore it may have made its own by that name since the plan, with later writes.
            elif not path.exists():
                _take(call.params["upload"], path, passphrase)
        except archive.Unusable as error:
            raise SlipwayError(f"The copy of {path} {error}.") from None
        if call.params["keep"]:
            backup.thin_out(path, call.params["keep"])
    return {"changed": True, "found": True}


def _take(upload: str, path: Path, passphrase: str) -> None:
    with backup.scratch_in(path.parent) as scratch:
        require_room_in(scratch, os.path.getsize(upload), backup.RESERVE)
        arrived = sealing.opened(upload, passphrase) if passphrase else open(upload, "rb")  # noqa: SIM115
        with arrived as source, open(f"{scratch}/copy", "wb") as draft:
            shutil.copyfileobj(source, draft)
            draft.flush()
            os.fsync(draft.fileno())
        backup.put(f"{scratch}/copy", path)
