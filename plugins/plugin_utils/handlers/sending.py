"""Sending programs from the controller's cache to a host's staging area."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from ...module_utils.errors import DeadlineExceeded
from ...module_utils.tasks.delivery import keep_whole, receive_binaries
from ..actions import ssh_stream
from ..actions.base import Action, Json, required
from ..actions.carrier import Carrier
from ..artifacts.store import Artifact, Store, default_cache
from ..artifacts.uploading import upload
from ..run.rounds import Rounds
from ..run.watchdog import watchdog

SENDING = "sending programs"


def planned(run: Carrier, _arguments: Json) -> Json:
    return send(run, run.state.get("files", run.host))


def meanwhile(run: Carrier, _arguments: Json) -> Json:
    """Stops when the members have left the task. The files that have arrived whole are not sent again."""
    rounds, number = Rounds(run.state), run.variables["_slipway_task"]["number"]
    members, files = run.progress.assigned("receiving_members"), run.state.get("files", run.host)

    def is_over() -> bool:
        return all(rounds.has_left(member, number) for member in members)

    # Nothing could stop a host's own download.
    sent = [file for file in files if "url" not in file]
    uploads: list[Json] = []
    if sent and not is_over():
        folder = run.remote_folder()
        with contextlib.suppress(DeadlineExceeded), watchdog(run.deadline.remaining(), SENDING, is_over):
            _upload(run, sent, folder, uploads)
    if not uploads:
        return {"changed": False}
    kept = required(run.call_function(keep_whole, {"uploads": uploads}))["kept"]
    run.state.put([file for file in files if file["path"] not in kept], "files", run.host)
    return {"changed": bool(kept), "changes": [f"send {path}" for path in kept]}


def send(run: Action, files: list[Json]) -> Json:
    changes = [f"send {file['path']}" for file in files]
    if run.check_mode or not files:
        return {"changed": bool(files), "changes": changes}
    uploads: list[Json] = []
    if sent := [file for file in files if "url" not in file]:
        folder = run.remote_folder()
        with run.bounded(SENDING):
            _upload(run, sent, folder, uploads)
    delivery = {"uploads": uploads, "downloads": _downloads(files)}
    return {**run.call_function(receive_binaries, delivery), "changes": changes}


def _upload(run: Action, files: list[Json], folder: str, uploads: list[Json]) -> None:
    """Adds each file to `uploads` once it is on its way."""
    by_target = {f"{folder}/{position}": file for position, file in enumerate(files)}
    artifacts = [Artifact(file["source"], file["digest"]) for file in files]

    def upload_by(way: Callable[[str, str], object]) -> None:
        uploads.clear()
        for target, compressed in upload(artifacts, list(by_target), way, Store(default_cache()), run.state.folder):
            uploads.append({**by_target[target], "source": target, "compressed": compressed})

    if command := ssh_stream.command_for(run._connection, run.connection_variables):
        with contextlib.suppress(ssh_stream.Broken), ssh_stream.streaming(command) as stream:
            upload_by(stream)
            return
        run._display.vvv("The stream of programs broke; sending them one by one.", host=run.host)
    upload_by(run._transfer_file)


def _downloads(files: list[Json]) -> list[Json]:
    releases: dict[str, Json] = {}
    for file in (file for file in files if "url" in file):
        release = releases.setdefault(file["url"], {"url": file["url"], "members": {}, "digests": {}})
        release["members"][file["path"]], release["digests"][file["path"]] = file["member"], file["digest"]
    return list(releases.values())
