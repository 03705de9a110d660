"""Restoring etcd's data. The old data is archived, and stays beside the new until all has been healthy."""

from __future__ import annotations

import glob
import json
import os
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ... import layout
from ...agents import archive, backup, fence, sealing, wal
from ...components import backup_schedule, etcd
from ...deadline import Deadline
from ...entry import Call
from ...errors import SlipwayError
from ...host.reconcile import ledger, moving, staging
from ...host.records import identity
from ...host.services import etcd_data
from ...host.system import files, mounts, process, systemd
from ...host.system.lock import host_lock
from .backup import passphrase_for, path_of, provide_openssl, secrets_of

SNAPSHOT = f"{files.STATE_DIR}/snapshot.db"
# These five are in etcd's folder.
LIVE, DATABASE, UNPACKED, OLD = "member", "member/snap/db", "restored", "member.before-restore"
REPLAYED = "member.replayed"
# There from the swap until the cluster is healthy. In between, members may hold different data.
UNFINISHED = f"{files.STATE_DIR}/restoring"
# Its first line names the backup, or is this.
RECOVERY = "recover"
# The encryption configuration of the old data, if the restore has brought another.
DISPLACED = f"{UNFINISHED}-key"
# A kubelet registers only as it starts, and the backup may be older than its Node.
# kube-proxy would see the API's Service lose its endpoints, and may wait a minute before it asks again.
STOPPED = (
    *("kubelet", "kube-proxy", "kube-router"),
    *("kube-scheduler", "kube-controller-manager", "kube-apiserver", "etcd"),
)
# The revision moves on by at least this, even if the controller's clock has gone back.
LEAST_BUMP = 10_000_000
KEPT_FROM_ATTEMPTS = 3


def restore(call: Call) -> dict[str, Any]:
    if call.check_mode:
        return {"changed": True}
    with host_lock(call.deadline):
        identity.confirm(call.params["cluster_id"], call.params["node_name"])
        try:
            return {
                "changed": True,
                **{"unpack": _unpack, "swap": _swap, "finish": _finish}[call.params["stage"]](call),
            }
        except archive.Unusable as error:
            raise SlipwayError(f"The archive {error}.") from None


def progress() -> dict[str, Any]:
    """The survey's fields."""
    title = files.read_text(UNFINISHED).partition("\n")[0][:100] or "its backup"
    return {
        "unfinished_restore": title if os.path.exists(UNFINISHED) and title != RECOVERY else None,
        "unfinished_recovery": title == RECOVERY,
        "before_restore": _mark().get("keep_as"),
        "has_displaced_key": os.path.exists(DISPLACED),
    }


def at(name: str) -> str:
    return f"{etcd_data.folder()}/{name}"


def _mark() -> dict[str, Any]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(files.read_text(UNFINISHED).partition("\n")[2]))
    return {}


def _unpack(call: Call) -> dict[str, Any]:
    params = call.params
    # Data that is in another folder is replaced there, and moves when its member starts.
    warnings = [f"{params['name']}: {each}" for each in moving.claim("etcd", params["data_dir"])]
    mounts.remove_directory(at(UNPACKED))
    try:
        _extract(call)
        found(call, SNAPSHOT)
        files.remove(SNAPSHOT)
        # For the old data's archive; now, while nothing has stopped.
        if os.path.isfile(at(DATABASE)) and params["keep_as"]["name"].endswith(".enc"):
            provide_openssl(call.deadline)
    except (SlipwayError, OSError, archive.Unusable):
        files.remove(SNAPSHOT)
        mounts.remove_directory(at(UNPACKED))
        raise
    finally:
        # A run that was killed meanwhile no longer clears Ansible's folder.
        if params["upload"]:
            files.remove(params["upload"])
    return {"warnings": warnings}


def found(call: Call, snapshot: str, *options: str) -> None:
    """Makes the data of a new cluster, beside the old."""
    params, member = call.params, at(f"{UNPACKED}/member")
    flags = {
        "name": params["name"],
        "data-dir": at(UNPACKED),
        "initial-cluster": ",".join(
            f"{name}={etcd.peer_url(each)}" for name, each in sorted(params["members"].items())
        ),
        "initial-advertise-peer-urls": etcd.peer_url(params["members"][params["name"]]),
        # A new one, so that no member of the old cluster is taken for a peer.
        "initial-cluster-token": params["cluster_token"],
        "bump-revision": max(LEAST_BUMP, params["revision"] - revision_of(snapshot, call.deadline)),
        "mark-compacted": "true",
    }
    words = [f"--{name}={value}" for name, value in flags.items()]
    process.run([tool("etcdutl"), "snapshot", "restore", snapshot, *words, *options], call.deadline)
    fence.note(member, fence.EPOCH, wal.cluster_id(member), params["epoch"])


def _extract(call: Call) -> None:
    path = call.params["upload"] or str(path_of(call.params["archive"]))
    if sealing.is_sealed(path):
        provide_openssl(call.deadline)
    passphrases = secrets_of(call).get("passphrase", ""), files.read_text(backup_schedule.PASSPHRASE)
    with sealing.opened(path, *passphrases) as content:
        manifest, _keys = archive.read(content, SNAPSHOT)
    if manifest["created"] != call.params["created"]:
        raise archive.Unusable("was replaced after the run began")


def tool(name: str) -> str:
    path = layout.binary(name)
    if path in staging.waiting():
        path = staging.path_for(path)
        os.chmod(path, 0o755)
    return path


def revision_of(database: str, deadline: Deadline) -> int:
    """0 for one that is missing, empty or damaged."""
    answer = process.attempt([tool("etcdutl"), "snapshot", "status", database, "--write-out=json"], deadline)
    stated = None if answer.status else re.search(r'"revision":(\d+)', answer.output)
    return int(stated.group(1)) if stated else 0


def stop(names: Sequence[str], deadline: Deadline, patience: float = 0) -> None:
    """Those that the host has. With `patience`, each is killed after so many seconds."""
    for name in names:
        if ledger.load(name) and systemd.state(name, deadline).exists:
            if patience and process.run_for(patience, ["systemctl", "stop", f"{name}.service"]).status is None:
                process.attempt(["systemctl", "kill", "--signal=KILL", f"{name}.service"], deadline)
            systemd.stop(name, deadline)


def aside() -> str:
    return f"{at(OLD)}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"


def put_in_place(old: str) -> None:
    if os.path.isdir(at(LIVE)):
        os.rename(at(LIVE), old)
    os.rename(f"{at(UNPACKED)}/member", at(LIVE))
    mounts.remove_directory(at(UNPACKED))


def _swap(call: Call) -> dict[str, Any]:
    params, is_member = call.params, bool(call.params["name"])
    if is_member and not os.path.isdir(f"{at(UNPACKED)}/member"):
        raise SlipwayError(f"{at(UNPACKED)} is missing, so nothing was stopped. Run again.")

    mark = {"swapped": False, "revision": 0, **_mark(), "keep_as": params["keep_as"]}
    if is_member:
        files.write(UNFINISHED, f"{params['backup'] or ''}\n{json.dumps(mark)}\n", 0o600)
    stop(STOPPED, call.deadline)
    if not is_member:
        return {}
    kept, has_data, obstacle = path_of(params["keep_as"]["name"]), os.path.isdir(at(LIVE)), ""
    if has_data:
        revision = revision_of(at(DATABASE), call.deadline)
        # A member on which an earlier attempt has finished has no mark, but its revision tells.
        is_restored = mark["swapped"] or kept.exists() or 0 < (params["restored_from"] or 0) <= revision
        try:
            _archive(call, revision, is_restored)
            mark["revision"] = mark["revision"] if is_restored else revision
        except (OSError, archive.Unusable) as error:  # a full disk may be the very reason for the restore
            obstacle = str(error)
    files.write(UNFINISHED, f"{params['backup'] or ''}\n{json.dumps({**mark, 'swapped': True})}\n", 0o600)
    put_in_place(old := aside() + ".kept" * bool(obstacle))
    warnings = [f"{params['name']}: its old data stays in {old}, and is in no archive: {obstacle}"] * bool(obstacle)
    return {"kept": kept.is_file(), "revision": mark["revision"], "warnings": warnings}


def _archive(call: Call, revision: int, is_restored: bool) -> None:
    """From the stopped member's file, and so without a quorum."""
    if not revision:
        raise OSError("etcd cannot read the database.")
    secrets, name, versions = secrets_of(call), call.params["keep_as"]["name"], call.params["keep_as"]["versions"]
    keys = {**secrets["keys"], **secrets["displaced"]}
    if is_restored:
        # The cluster may have written to it since.
        name = backup.name_of(backup.DURING_RESTORE, time.time(), name.endswith(".enc"))
        keys, versions = secrets["keys"], call.params["versions"]
    made = pack(call, at(DATABASE), name, keys, versions, revision)
    if is_restored:
        backup.thin_out(made, KEPT_FROM_ATTEMPTS)


def pack(call: Call, database: str, name: str, keys: dict[str, str], versions: dict[str, str], revision: int) -> Path:
    def snapshot(target: str) -> None:
        backup.require_room(source, 2 * os.path.getsize(database), backup.RESERVE)
        shutil.copyfile(database, target)
        digest = bytes.fromhex(files.file_digest(target))
        with open(target, "ab") as file:
            file.write(digest)

    source = {**backup_schedule.source([], sorted(keys), versions, etcd_data.folder()), "keys": keys}
    return backup.pack(source, name, passphrase_for(name, secrets_of(call), call.deadline), snapshot, revision=revision)


def _finish(_call: Call) -> dict[str, Any]:
    files.remove(DISPLACED)
    files.remove(UNFINISHED)
    for folder in (*glob.glob(f"{at(OLD)}-*Z"), at(REPLAYED), at(UNPACKED)):
        mounts.remove_directory(folder)
    return {}
