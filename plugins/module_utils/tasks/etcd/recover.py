"""Making a new cluster of one member from a survivor's data, and stopping members that the cluster has left behind."""

from __future__ import annotations

import json
import os
import shutil
from typing import Any

from ...agents import archive, fence
from ...components.etcd_fence import FENCED
from ...entry import Call
from ...errors import SlipwayError, reworded
from ...host.records import identity
from ...host.services import etcd_data, etcd_log, etcd_replay
from ...host.system import files, mounts, systemd
from ...host.system.lock import host_lock
from ..backups import restore
from ..backups.backup import secrets_of
from . import etcd_survey

# A member that hangs, or an API server without etcd, has nothing to finish. The log outlasts a kill.
STOP_SECONDS = 8


def recover(call: Call) -> dict[str, Any]:
    if call.check_mode:
        return {"changed": True}
    stages = {"hold": _hold, "unpack": _unpack, "stop": _stop, "swap": _swap, "outdate": _outdate}
    with host_lock(call.deadline):
        identity.confirm(call.params["cluster_id"], call.params["node_name"])
        return {"changed": True, **(stages[call.params["stage"]](call) or {})}


def _hold(call: Call) -> None:
    """A quorum that has come back meanwhile has written to the log, and then the plan no longer holds."""
    _require_unchanged(call)
    if call.params["known"]:
        held = json.dumps({**call.params["known"], "end": call.params["end"]})
        files.write(f"{etcd_survey.data()}/{etcd_survey.HELD}", held, 0o600)
    restore.stop(["etcd"], call.deadline, STOP_SECONDS)
    try:
        _require_unchanged(call)
    except SlipwayError:
        systemd.resume("etcd")
        raise


def _require_unchanged(call: Call) -> None:
    if not call.params["end"]:
        return
    try:
        end = etcd_log.end_of(etcd_survey.data())
    except ValueError as error:
        raise SlipwayError(f"etcd's log can no longer be read ({error}). No data was replaced. Run again.") from None
    if [end.term, end.index] != call.params["end"]:
        raise SlipwayError(
            "etcd has written to its log since the run began, so it may have a quorum again. No data was replaced. "
            "Run `status`, and `recover` again only if it is still needed."
        )


def _unpack(call: Call) -> dict[str, Any]:
    """Only copies are touched, so the member can go on as it was if this fails."""
    member, copy, keep_as = etcd_data.member(), restore.at(restore.REPLAYED), call.params["keep_as"]
    database = f"{copy}/{restore.DATABASE}"
    try:
        _clear_copies()
        if shortage := etcd_survey.lack_of_room(member):
            raise SlipwayError(f"{shortage}. Make room.")
        os.mkdir(copy, 0o700)
        shutil.copytree(member, f"{copy}/member", ignore=shutil.ignore_patterns("*.tmp", "*.broken"))
        etcd_replay.replay(restore.tool("etcd"), copy, call.deadline)
        mounts.remove_directory(f"{copy}/member/wal")
        if not (revision := restore.revision_of(database, call.deadline)):
            raise etcd_replay.Damaged("etcd cannot read the database")
        restore.pack(call, database, keep_as["name"], secrets_of(call)["keys"], keep_as["versions"], revision)
        restore.found(call, database, "--skip-hash-check")
    except (SlipwayError, OSError, archive.Unusable) as failure:
        _clear_copies()
        systemd.resume("etcd")
        if isinstance(failure, etcd_replay.Damaged):
            raise SlipwayError(
                f"The data in {member} is damaged ({failure}). No data was replaced. To use another member's, move "
                "that folder away and run again. If no other has any, use `restore`."
            ) from None
        raise reworded(failure, f"No data was replaced, since the copy could not be made: {failure}") from None
    mounts.remove_directory(copy)
    return {}


def _clear_copies() -> None:
    for name in (restore.REPLAYED, restore.UNPACKED):
        mounts.remove_directory(restore.at(name))


def _stop(call: Call) -> None:
    restore.stop(restore.STOPPED, call.deadline, STOP_SECONDS)


def _swap(call: Call) -> None:
    if not os.path.isdir(restore.at(f"{restore.UNPACKED}/member")):
        raise SlipwayError(f"{restore.at(restore.UNPACKED)} is missing, so no data was replaced. Run again.")
    # The host may have rebooted.
    _hold(call)
    files.write(restore.UNFINISHED, f"{restore.RECOVERY}\n", 0o600)
    restore.put_in_place(restore.aside())


def _outdate(call: Call) -> None:
    """What the member does by itself, unless it cannot reach the others or was installed without its fence."""
    member = etcd_data.member()
    if (origin := fence.origin(member)) and origin["cluster"] == call.params["cluster"]:
        fence.note(member, fence.OUTDATED, origin["cluster"], call.params["epoch"])
        restore.stop(FENCED, call.deadline, STOP_SECONDS)
