"""Sending programs from the controller's cache to a host's staging area."""

from __future__ import annotations

import contextlib

from ...module_utils.tasks.delivery import receive_binaries
from ..actions import ssh_stream
from ..actions.base import Action, Json
from ..actions.carrier import Carrier
from ..artifacts.store import Artifact, Store, default_cache
from ..artifacts.uploading import upload


def planned(run: Carrier, _arguments: Json) -> Json:
    return send(run, run.state.get("files", run.host))


def send(run: Action, files: list[Json]) -> Json:
    changes = [f"send {file['path']}" for file in files]
    if run.check_mode or not files:
        return {"changed": bool(files), "changes": changes}
    sent = [file for file in files if "url" not in file]
    delivery = {"uploads": _upload(run, sent) if sent else [], "downloads": _downloads(files)}
    return {**run.call_function(receive_binaries, delivery), "changes": changes}


def _upload(run: Action, files: list[Json]) -> list[Json]:
    folder = run.remote_folder()
    artifacts = [Artifact(file["source"], file["digest"]) for file in files]
    targets = [f"{folder}/{position}" for position in range(len(files))]
    with run.bounded("sending programs"):
        compressed = _transfer(run, artifacts, targets)
    return [
        {**file, "source": target, "compressed": target in compressed}
        for file, target in zip(files, targets, strict=True)
    ]


def _transfer(run: Action, artifacts: list[Artifact], targets: list[str]) -> set[str]:
    store = Store(default_cache())
    if command := ssh_stream.command_for(run._connection, run.connection_variables):
        with contextlib.suppress(ssh_stream.Broken), ssh_stream.streaming(command) as stream:
            return upload(artifacts, targets, stream, store, run.state.folder)
        run._display.vvv("The stream of programs broke; sending them one by one.", host=run.host)
    return upload(artifacts, targets, run._transfer_file, store, run.state.folder)


def _downloads(files: list[Json]) -> list[Json]:
    releases: dict[str, Json] = {}
    for file in (file for file in files if "url" in file):
        release = releases.setdefault(file["url"], {"url": file["url"], "members": {}, "digests": {}})
        release["members"][file["path"]], release["digests"][file["path"]] = file["member"], file["digest"]
    return list(releases.values())
