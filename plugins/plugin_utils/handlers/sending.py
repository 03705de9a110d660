"""Sending programs from the controller's cache to a host's staging area."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future

from ...module_utils.errors import DeadlineExceeded
from ...module_utils.tasks.delivery import keep_whole, receive_binaries
from ..actions import ssh_stream
from ..actions.base import Action, Json, required
from ..actions.carrier import Carrier
from ..ansible_compat.connections import drop_remote_folder
from ..artifacts.store import Artifact, Store, default_cache
from ..artifacts.uploading import upload
from ..run.rounds import Rounds
from ..run.watchdog import watchdog

SENDING = "sending programs"
KEEPING_SECONDS, TIDYING_SECONDS = 30, 10
# From one step to a later one of the same task, and so of the same process.
_under_way: dict[str, Future[list[Json]]] = {}


def planned(run: Carrier, _arguments: Json) -> Json:
    """If the host has the step `arrival`, the files travel while it takes the steps before that."""
    files = run.state.get("files", run.host)
    if not run.progress.planned(run.host, "arrival"):
        return send(run, files)
    command = ssh_stream.command_for(run._connection, run.connection_variables)
    if command and (sent := _from_here(files)):
        uploading = functools.partial(_upload_by, run, sent, run.remote_folder())
        _under_way[run.host] = run.until_task_ends.enter_context(ssh_stream.in_background(command, uploading))
    return {"changed": False}


def arrival(run: Carrier, _arguments: Json) -> Json:
    uploads: list[Json] = []
    if transfer := _under_way.pop(run.host, None):
        with run.bounded(SENDING), contextlib.suppress(ssh_stream.Broken):
            uploads = transfer.result()
    return send(run, run.state.get("files", run.host), uploads)


def meanwhile(run: Carrier, _arguments: Json) -> Json:
    """Stops when the members have left the task. The files that have arrived whole are not sent again."""
    rounds, number = Rounds(run.state), run.variables["_slipway_task"]["number"]
    members, files = run.progress.assigned("receiving_members"), run.state.get("files", run.host)

    def is_over() -> bool:
        return all(rounds.has_left(member, number) for member in members)

    # Nothing could stop a host's own download.
    if is_over() or not (sent := _from_here(files)):
        return {"changed": False}
    uploads: list[Json] = []
    kept: list[str] = []
    try:
        with contextlib.suppress(DeadlineExceeded), watchdog(run.deadline.remaining(), SENDING, is_over):
            _upload(run, sent, run.remote_folder(), uploads)
        # The members may be waiting from here on, and what a silent host does not keep is only sent again.
        with contextlib.suppress(DeadlineExceeded), watchdog(KEEPING_SECONDS, SENDING):
            kept = required(run.call_function(keep_whole, {"uploads": uploads}))["kept"] if uploads else []
    finally:
        with contextlib.suppress(DeadlineExceeded), watchdog(TIDYING_SECONDS, SENDING):
            drop_remote_folder(run)
    run.state.put([file for file in files if file["path"] not in kept], "files", run.host)
    return {"changed": bool(kept), "changes": [f"send {path}" for path in kept]}


def send(run: Action, files: list[Json], uploaded: Iterable[Json] = ()) -> Json:
    changes = [f"send {file['path']}" for file in files]
    if run.check_mode or not files:
        return {"changed": bool(files), "changes": changes}
    uploads = list(uploaded)
    if not uploads and (sent := _from_here(files)):
        folder = run.remote_folder()
        with run.bounded(SENDING):
            _upload(run, sent, folder, uploads)
    delivery = {"uploads": uploads, "downloads": _downloads(files)}
    return {**run.call_function(receive_binaries, delivery), "changes": changes}


def _from_here(files: list[Json]) -> list[Json]:
    return [file for file in files if "url" not in file]


def _upload(run: Action, files: list[Json], folder: str, uploads: list[Json]) -> None:
    """Adds each file to `uploads` once it is on its way."""
    if command := ssh_stream.command_for(run._connection, run.connection_variables):
        with contextlib.suppress(ssh_stream.Broken), ssh_stream.streaming(command) as stream:
            uploads.extend(_upload_by(run, files, folder, stream))
            return
        run._display.vvv("The stream of programs broke; sending them one by one.", host=run.host)
        uploads.clear()
    uploads.extend(_upload_by(run, files, folder, run._transfer_file))


def _upload_by(run: Action, files: list[Json], folder: str, way: Callable[[str, str], object]) -> Iterator[Json]:
    by_target = {f"{folder}/{position}": file for position, file in enumerate(files)}
    artifacts = [Artifact(file["source"], file["digest"]) for file in files]
    for target, compressed in upload(artifacts, list(by_target), way, Store(default_cache()), run.state.folder):
        yield {**by_target[target], "source": target, "compressed": compressed}


def _downloads(files: list[Json]) -> list[Json]:
    releases: dict[str, Json] = {}
    for file in (file for file in files if "url" in file):
        release = releases.setdefault(file["url"], {"url": file["url"], "members": {}, "digests": {}})
        release["members"][file["path"]], release["digests"][file["path"]] = file["member"], file["digest"]
    return list(releases.values())
