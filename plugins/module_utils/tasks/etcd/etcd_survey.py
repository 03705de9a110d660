"""What the survey says of where etcd's data comes from, and for `recover` of its log and its quorum. Read-only."""

from __future__ import annotations

import http.client
import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlsplit

from ... import layout
from ...agents import backup, fence, tls
from ...components import etcd
from ...host.inspection import disks
from ...host.reconcile.probes import Http
from ...host.services import etcd_data, etcd_log, kubelet
from ...host.services.etcd_api import SECONDS, EtcdApi, Refused
from ...host.system import files
from ..backups import restore

# In the member's folder: what only running members could tell, noted as `recover` stopped them.
HELD = "held.json"
API_SERVERS_OWN = [layout.ETCD_CA, layout.certificate("apiserver-etcd-client"), layout.key("apiserver-etcd-client")]
# Until its next question to etcd has timed out, an API server repeats that it is ready.
READINESS_LAG_SECONDS = 3


def of(record: dict[str, Any] | None, inspects_quorum: bool) -> dict[str, Any]:
    """The survey's fields."""
    member = data()
    found: dict[str, Any] = {"etcd_origin": fence.origin(member) if member else None}
    if inspects_quorum:
        log = found["etcd_log"] = _log(member) if member else {}
        found.update(_witnessed(record, log.get("members")) if record else {})
    return found


def data() -> str:
    """The member's folder, if it has data. A swap that was cut short has left that beside its place."""
    if etcd_data.is_there():
        return etcd_data.member()
    waiting = restore.at(f"{restore.UNPACKED}/member")
    return waiting if restore.progress()["unfinished_recovery"] and os.path.isdir(waiting) else ""


def lack_of_room(member: str) -> str:
    """For a copy of the data, the new data and the archive, of which two are there at a time."""
    folder, database = etcd_data.folder(), _size(f"{member}/snap")
    backups = disks.existing_part(layout.BACKUP_DIR)
    is_shared = os.stat(folder).st_dev == os.stat(backups).st_dev
    for_archive = 3 * database + backup.RESERVE if is_shared else 0
    needs = {backups: 2 * database, folder: max(_size(member) + database + etcd_data.ROOM, for_archive)}
    for place, needed in needs.items():
        # What an earlier attempt has left gives way.
        left = sum(_size(restore.at(name)) for name in (restore.REPLAYED, restore.UNPACKED)) * (place == folder)
        if (free := shutil.disk_usage(place).free + left) < needed:
            return f"{place} has {free >> 20} MiB free and needs {(needed >> 20) + 1}"
    return ""


def _size(folder: str) -> int:
    size = 0
    for parent, _folders, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # etcd may still run
                size += os.path.getsize(f"{parent}/{name}")
    return size


def _log(member: str) -> dict[str, Any]:
    try:
        end = etcd_log.end_of(member)
    except (OSError, ValueError) as error:
        return {"fault": str(error)}
    found = {"end": [end.term, end.index], "written": etcd_log.written_at(member), "lacks_room": lack_of_room(member)}
    with suppress(ValueError, KeyError, TypeError):
        if (held := json.loads(files.read_text(f"{member}/{HELD}")))["end"] == found["end"]:
            found.update(members=held["members"], suspect=held["suspect"])
    return found


def _witnessed(record: dict[str, Any], held: dict[str, Any] | None) -> dict[str, Any]:
    """The hosts may reach members that the controller does not."""
    credentials = next(filter(_are_there, (etcd.client_files(etcd.PKI_DIR), API_SERVERS_OWN)), [])
    # It may know members that the record has already replaced.
    listed = _own_members(record["address"]) or held or {}
    recorded = (each["address"] for each in record.get("members", {}).values() if "etcd" in each["roles"])
    addresses = {*recorded, *listed} if credentials else set()
    with ThreadPoolExecutor(len(addresses) + 1) as pool:
        api = pool.submit(_reaches_api)
        quorums = {each: pool.submit(_quorum, each, credentials, fence.key_of(record["id"])) for each in addresses}
    return {
        "etcd_quorums": {address: found for address, asked in quorums.items() if (found := asked.result())},
        "reaches_api": api.result(),
        **({"etcd_members": listed} if listed else {}),
    }


def _are_there(paths: list[str]) -> bool:
    return all(map(os.path.isfile, paths))


def _quorum(address: str, credentials: list[str], key: str) -> dict[str, Any] | None:
    """Not by its health, which an alarm also takes away."""
    try:
        answer = EtcdApi([address], *credentials).call("cluster/member/list", {"linearizable": True})
    except (Refused, OSError):
        return None
    return fence.ask(address, credentials, key) or {"cluster": answer["header"]["cluster_id"], "epoch": 0}


def _reaches_api() -> bool:
    """By the kubelet's way. A hub, which is plain HTTP, answers from its cache."""
    server, pair = urlsplit(kubelet.api_server()), layout.KUBELET_CLIENT_CERTIFICATE
    probe = Http(server.hostname or "", server.port or 443, "/readyz", True, layout.CA, pair, pair)
    if server.scheme != "https" or probe.problem():
        return False
    time.sleep(READINESS_LAG_SECONDS)
    return probe.problem() is None


def _own_members(address: str) -> dict[str, Any]:
    """A learner, and a member that has started without a quorum, answer only their peers."""
    with suppress(*fence.FAILURES):
        context = tls.client_context(*(f"{etcd.PKI_DIR}/{name}" for name in ("ca.crt", "peer.crt", "peer.key")))
        link = http.client.HTTPSConnection(address, layout.ETCD_PEER_PORT, timeout=SECONDS, context=context)
        with closing(link):
            link.request("GET", "/members")
            return {
                etcd.address_of(each["peerURLs"]): {"name": each.get("name", ""), "learner": "isLearner" in each}
                for each in json.load(link.getresponse())
            }
    return {}
