"""The `restore` module's work. The old data stays beside the new until the cluster has been healthy."""

from __future__ import annotations

import glob
import os
import time
from typing import Any

from .. import layout
from ..components import etcd
from ..entry import Call
from ..errors import SlipwayError
from ..host import files, identity, ledger, mounts, process, staging, systemd
from ..host.lock import host_lock

SNAPSHOT = f"{files.STATE_DIR}/snapshot.db"
LIVE = f"{layout.ETCD_DATA_DIR}/member"
UNPACKED = f"{layout.ETCD_DATA_DIR}/restored"
OLD = f"{layout.ETCD_DATA_DIR}/member.before-restore"
# There from the swap until the cluster is healthy. In between, members may hold different data.
UNFINISHED = f"{files.STATE_DIR}/restoring"
# A kubelet registers only as it starts, and the backup may be older than its Node.
STOPPED = ("kubelet", "kube-scheduler", "kube-controller-manager", "kube-apiserver", "etcd")


def restore(call: Call) -> dict[str, Any]:
    if not call.check_mode:
        with host_lock(call.deadline):
            identity.confirm(call.params["cluster_id"], call.params["node_name"])
            {"unpack": _unpack, "swap": _swap, "finish": _finish}[call.params["stage"]](call)
    return {"changed": True}


def unfinished() -> str | None:
    """The backup, if a restore has begun here and not ended."""
    return (files.read_text(UNFINISHED).strip()[:100] or "its backup") if os.path.exists(UNFINISHED) else None


def _unpack(call: Call) -> None:
    params = call.params
    ledger.claim("etcd", "etcd", {layout.ETCD_DATA_DIR: ledger.names_in(layout.ETCD_DATA_DIR)})
    files.make_directory(layout.ETCD_DATA_DIR, 0o700)
    mounts.remove_directory(UNPACKED)
    tool = layout.binary("etcdutl")
    if tool in staging.waiting():
        tool = staging.path_for(tool)
        os.chmod(tool, 0o755)
    flags = {
        "name": params["name"],
        "data-dir": UNPACKED,
        "initial-cluster": ",".join(
            f"{name}={etcd.peer_url(each)}" for name, each in sorted(params["members"].items())
        ),
        "initial-advertise-peer-urls": etcd.peer_url(params["members"][params["name"]]),
        # A new one, so that no member of the old cluster is taken for a peer.
        "initial-cluster-token": params["cluster_token"],
        "bump-revision": params["bump_revision"],
        "mark-compacted": "true",
    }
    words = [f"--{name}={value}" for name, value in flags.items()]
    process.run([tool, "snapshot", "restore", staging.path_for(SNAPSHOT), *words], call.deadline)
    staging.discard(SNAPSHOT)


def _swap(call: Call) -> None:
    is_member = bool(call.params["name"])
    if is_member and not os.path.isdir(f"{UNPACKED}/member"):
        raise SlipwayError(f"{UNPACKED} is missing, so nothing was stopped. Run again.")
    if is_member:
        files.write(UNFINISHED, f"{call.params['backup'] or ''}\n", 0o600)
    for name in STOPPED:
        if ledger.load(name) and systemd.state(name, call.deadline).exists:
            process.run(["systemctl", "stop", f"{name}.service"], call.deadline)
    if not is_member:
        return
    # After a restore that did not finish, there is no telling which of the earlier states is worth keeping.
    if os.path.isdir(LIVE):
        os.rename(LIVE, f"{OLD}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}")
    os.rename(f"{UNPACKED}/member", LIVE)
    mounts.remove_directory(UNPACKED)


def _finish(_call: Call) -> None:
    files.remove(UNFINISHED)
    for folder in glob.glob(f"{OLD}-*"):
        mounts.remove_directory(folder)
