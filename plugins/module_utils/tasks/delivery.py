"""The host's side of the `binaries`, `credentials` and `secrets` modules."""

from __future__ import annotations

import json
import os
import platform
import shutil
from typing import Any

from ..components import trust
from ..entry import Call
from ..errors import SlipwayError
from ..host import download, files, identity, staging
from ..host.lock import host_lock
from ..host.reconciler import Reconciler


def receive_binaries(call: Call) -> dict[str, Any]:
    if call.params["inspect"]:
        digests = {path: _next_digest(path) for path in call.params["inspect"]}
        return {"changed": False, "machine": platform.machine(), "digests": digests}
    with host_lock(call.deadline):
        files.make_directory(staging.STAGING_DIR, 0o700)
        draft = f"{staging.STAGING_DIR}/.arriving"
        for upload in call.params["uploads"]:
            shutil.move(upload["source"], draft)
            _accept(draft, upload["path"], upload["digest"])
        for release in call.params["downloads"]:
            for path in download.programs(release["url"], release["members"], draft, call.deadline):
                _accept(draft, path, release["digests"][path])
    return {"changed": bool(call.params["uploads"] or call.params["downloads"])}


def _accept(draft: str, path: str, digest: str) -> None:
    os.chown(draft, 0, 0)
    if files.file_digest(draft) != digest:
        files.remove(draft)
        raise SlipwayError(f"{path} was damaged on its way here. Run again.")
    staging.accept(draft, path, digest)


def _next_digest(path: str) -> str | None:
    """What the path will hold once its component has had its turn."""
    return next((files.file_digest(each) for each in (staging.path_for(path), path) if os.path.isfile(each)), None)


def receive_credentials(call: Call) -> dict[str, Any]:
    record = call.params["identity"]
    reconciler = Reconciler(call.deadline)
    with host_lock(call.deadline):
        identity.check_may_become(record)
        # First, so that a host with any file of ours is known as ours.
        identity.save(record)
        for path in call.params["discard"]:
            staging.discard(path)
        files.make_directory(staging.STAGING_DIR, 0o700)
        for path, content in json.loads(call.params["contents"]).items():
            files.write(staging.path_for(path), content, 0o600)
        if call.params["trust"]:
            reconciler.ensure([trust.component(call.params["trust"])])
    return {"changed": True}


def read_secrets(call: Call) -> dict[str, Any]:
    contents = {path: files.read_text(path) for path in call.params["paths"]}
    if missing := [path for path, content in contents.items() if not content]:
        raise SlipwayError(f"{', '.join(missing)}: missing or empty.")
    return {"changed": False, "contents": contents}
