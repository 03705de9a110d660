"""Stops an etcd member whose cluster a `restore` or a `recover` has replaced without it.

Those give the new data an epoch, which only grows. It lies beside the data, and this program keeps it in etcd too,
where the former members find it. They may have a quorum among themselves, so etcd alone would never tell.
"""

from __future__ import annotations

import base64
import functools
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from . import tls, wal

NAME = "slipway-etcd-fence"
# Files in the member's folder. Their names end in etcd's cluster id, so none counts for data that comes later.
EPOCH, OUTDATED = "epoch", "outdated"
PORT = 2379
PAUSE_SECONDS = 2
ANSWER_SECONDS = 2
FAILURES = (OSError, ValueError, LookupError, TypeError, http.client.HTTPException)


def origin(member: str) -> dict[str, Any] | None:
    """The data's `cluster` id and `epoch`, and the epoch that it is known to be `outdated_by`."""
    if not (cluster := wal.cluster_id(member)):
        return None
    return {
        "cluster": cluster,
        "epoch": _noted(member, EPOCH, cluster),
        "outdated_by": _noted(member, OUTDATED, cluster),
    }


def _noted(member: str, name: str, cluster: str) -> int:
    with suppress(OSError, ValueError):
        return int(Path(member, f"{name}-{cluster}").read_text())
    return 0


def note(member: str, name: str, cluster: str, epoch: int) -> None:
    draft = Path(member, f".{name}.{os.getpid()}")
    with draft.open("w") as file:
        file.write(f"{epoch}\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(draft.with_name(f"{name}-{cluster}"))


def key_of(cluster_id: str) -> str:
    """By Slipway's id, since another cluster may have the same CA and a former member's address."""
    return _encoded(f"/slipway/epoch/{cluster_id}")


def ask(address: str, credentials: list[str], key: str) -> dict[str, Any] | None:
    """The `cluster` id and `epoch` of a running member. It needs no quorum for that."""
    with suppress(*FAILURES):
        answer = _call(address, credentials, "range", {"key": key, "serializable": True})
        epoch = int(base64.b64decode(answer["kvs"][0]["value"])) if answer.get("kvs") else 0
        return {"cluster": answer["header"]["cluster_id"], "epoch": epoch}
    return None


def _call(address: str, credentials: list[str], verb: str, body: dict[str, Any]) -> dict[str, Any]:
    context = tls.client_context(*credentials)
    with closing(http.client.HTTPSConnection(address, PORT, timeout=ANSWER_SECONDS, context=context)) as link:
        link.request("POST", f"/v3/kv/{verb}", json.dumps(body))
        return dict(json.load(link.getresponse()))


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def is_outdated(settings: dict[str, Any]) -> bool:
    """One look at all members. The certificates are read anew each time, so their renewal needs no restart."""
    member = f"{_folder(settings)}/member"
    own = origin(member)
    if own is None or own["outdated_by"]:
        return own is not None
    addresses, credentials, key = [settings["address"], *settings["peers"]], settings["credentials"], settings["key"]
    with ThreadPoolExecutor(len(addresses)) as pool:
        answers = pool.map(functools.partial(ask, credentials=credentials, key=key), addresses)
        heard = {address: answer for address, answer in zip(addresses, answers) if answer}
    ours = {address: each["epoch"] for address, each in heard.items() if each["cluster"] == own["cluster"]}
    epoch = max([own["epoch"], *ours.values()])
    for address, each in heard.items():
        if address not in ours and each["epoch"] > epoch:
            print(f"{address} is in a cluster that has replaced this member's, so it stops. `site` joins it again.")
            with suppress(OSError):  # a full disk must not keep it running
                note(member, OUTDATED, own["cluster"], each["epoch"])
            # Unless a run has replaced the data meanwhile.
            return bool(wal.cluster_id(member) == own["cluster"])
    with suppress(*FAILURES):
        if epoch > own["epoch"]:
            note(member, EPOCH, own["cluster"], epoch)
        elif epoch > ours.get(settings["address"], epoch):
            _call(settings["address"], credentials, "put", {"key": key, "value": _encoded(str(epoch))})
    return False


def _folder(settings: dict[str, Any]) -> str:
    """The one on record, since a move may be unfinished."""
    with suppress(OSError):
        for line in Path(settings["placement"]).read_text().splitlines():
            if line.startswith("folder "):
                return line.partition(" ")[2]
    return str(settings["folder"])


def main() -> None:
    settings = json.loads(Path(sys.argv[1]).read_text())
    while True:
        if is_outdated(settings):
            # This also cancels the start of those that wait for this program at a boot.
            stop = ["systemctl", "stop", "--no-block", *settings["units"]]
            subprocess.run(stop, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if systemd := os.environ.pop("NOTIFY_SOCKET", ""):
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
                link.sendto(b"READY=1", systemd.replace("@", "\0", 1))
        time.sleep(PAUSE_SECONDS)
