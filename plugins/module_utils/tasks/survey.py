"""The `survey` module's work: all that the plan needs from one host, with no secret and no change."""

from __future__ import annotations

import contextlib
import dataclasses
import glob
import os
import re
import time
from typing import Any

from .. import layout, signed_tokens
from ..agents import api
from ..components import backup_schedule, control_plane, etcd
from ..containerd_config import HANDLER_LABEL
from ..entry import Call
from ..errors import SlipwayError
from ..host.adoption import surveying
from ..host.inspection import facts, requested, stores
from ..host.inspection.machine import mark
from ..host.reconcile import probes
from ..host.reconcile.observation import Observation, observe
from ..host.records import identity, kept, lease, maintenance, pending_hooks, salvage, shapes, state, unproved
from ..host.renewal import memory
from ..host.services import etcd_data, hub, issuers, kubelet, network_policies
from ..host.services.etcd_api import EtcdApi, Refused
from ..host.system import accounts, files, kernel, lock
from ..kube.addons import workloads
from ..kube.api.local import LocalClient
from ..kube.charts import history
from .backups import backup, backup_survey, restore
from .etcd import etcd_survey

# A unit by one of these names that the ledger does not know is someone else's.
SHARED_UNIT_NAMES = (
    "containerd",
    "coredns",
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-proxy",
    "kube-router",
    "kube-scheduler",
    "kubelet",
    "yurthub",
)
KEY_END = r"-----END [A-Z ]*KEY-----"
# Stands for a certificate file that is there and of no use.
DAMAGED = "damaged"
WATCHED_UNITS = (*SHARED_UNIT_NAMES, "firewalld", backup_schedule.JOB)
MOST_REPEATS, REPEAT_SECONDS = 3, 0.5


def survey(call: Call) -> dict[str, Any]:
    with lock.between_renewals(call.deadline, only_reads=True):
        # The last step of a killed run may still be at work, and remove a file that has just been seen.
        for _attempt in range(MOST_REPEATS):
            with contextlib.suppress(FileNotFoundError):
                return _survey(call)
            time.sleep(REPEAT_SECONDS)
        return _survey(call)


def _survey(call: Call) -> dict[str, Any]:
    machine = facts.gather(call.deadline)
    usable = machine.systemd and machine.root
    host = observe(call.deadline, units=WATCHED_UNITS, more_paths=call.params["paths"]) if usable else Observation()
    problems = {
        name: probes.first_problem([probes.from_record(record) for record in entry.probes])
        for name, entry in host.ledger.items()
        if not entry.unit or host.units[entry.unit].active
    }
    asked = call.params["requested"] or {}
    record = identity.load() if machine.root else None
    for name, entry in host.ledger.items():
        if entry.salvaged:
            own = [each for each in machine.listeners if each["program"] == salvage.program_of(name)]
            entry.ports = [{"number": each["port"], "protocol": each["protocol"]} for each in own]
    return {
        "changed": False,
        "survey": {
            "facts": dataclasses.asdict(machine),
            "host": dataclasses.asdict(host),
            "identity": record,
            "remains": salvage.identity() if record is None and usable else None,
            "damaged": state.damaged() if usable else {},
            "lacks_copies": usable and bool(state.uncopied()),
            "boot_id": kernel.boot_id(),
            "machine": mark(machine.routes),
            **(restore.progress() if machine.root else {}),
            "problems": {name: problem for name, problem in problems.items() if problem},
            "certificates": _certificates() if machine.root else {},
            "has_etcd_data": etcd_data.is_there(),
            **(facts.findings({"folder_obstacles": lambda: _obstacles(call, host)}) if usable else {}),
            **(_adoption(call, record) if usable else {}),
            "has_state": os.path.isdir(files.STATE_DIR) or bool(host.ledger),
            **(_etcd() or _etcd_damage() if _is_tried(host, "etcd") else {}),
            **(etcd_survey.of(record, bool(call.params.get("inspect_quorum"))) if usable else {}),
            "rotation": state.load(layout.ROTATION, shapes.ROTATION) if host.intact(layout.ROTATION) else None,
            "token_keys": signed_tokens.key_ids(files.read_text(layout.SERVICE_ACCOUNT_PUBLIC_KEY)) if usable else [],
            **(_backups(call, host, record) if usable else {}),
            "kubelet": _kubelet(call) if call.params["inspect_kubelet"] and usable else None,
            "hub_joined_at": hub.joined_at() if machine.root else "",
            "hub_has_old_ca": machine.root and hub.has_old_ca(),
            **(_from_api(call) if call.params["list_nodes"] and _runs(host, "kube-apiserver") else {}),
            "lease": lease.load() if machine.root else None,
            "renewal": memory.load().outcome() if machine.root else {},
            "pending_hooks": pending_hooks.load() if machine.root else [],
            "kept": {name: settings for name in host.ledger if (settings := kept.load(name))},
            "unknown_owners": [owner for owner in call.params["owners"] or () if not accounts.exists(owner)],
            "requested": requested.survey(asked, host, machine.ufw_enabled) if usable else {},
            "issuers": _issuers(call.params.get("issuers")) if usable else {},
            "maintenance": maintenance.load() if machine.root else None,
            "unproved": unproved.is_marked(),
            "proved_network": unproved.network() if machine.root else "",
            "time": time.time(),
        },
    }


def look_for(call: Call) -> dict[str, Any]:
    """More `paths`, after the survey."""
    host = dataclasses.asdict(observe(call.deadline, [], more_paths=call.params["paths"]))
    return {"changed": False, "found": {name: host[name] for name in ("files", "directories", "references")}}


def _obstacles(call: Call, host: Observation) -> dict[str, dict[str, str]]:
    return stores.survey(call.params["data_folders"] or {}, host.ledger)


def _adoption(call: Call, record: dict[str, Any] | None) -> dict[str, Any]:
    return surveying.survey(record is not None, bool(call.params["inspect_kubeadm"]), call.deadline)


def _runs(host: Observation, name: str) -> bool:
    return name in host.ledger and host.units[name].active


def _is_tried(host: Observation, name: str) -> bool:
    """It runs, or keeps crashing. What a stopped unit last died of may have been mended since."""
    return name in host.units and name in host.ledger and host.units[name].state != "inactive"


def _etcd_damage() -> dict[str, Any]:
    damage = etcd_data.damage()
    return {"etcd_damage": damage, "etcd_lacks_room": etcd_data.lack_of_room() if damage else ""}


def _backups(call: Call, host: Observation, record: dict[str, Any] | None) -> dict[str, Any]:
    found, schedule, name = backup_survey.of(host), call.params["backup_schedule"], call.params["backup"]
    may_get_it = record is None or "kube-apiserver" in host.ledger
    if schedule and may_get_it and schedule != (found["backup_policy"] or {}).get("schedule"):
        found["schedule_fault"] = backup_survey.fault_of(schedule)
    if name:
        found["named_backup"] = backup_survey.described(name, backup.secrets_of(call).get("passphrase", ""))
    return found


def _issuers(wanted: list[dict[str, str]] | None) -> dict[str, dict[str, str]]:
    running = (kept.load("kube-apiserver") or {}).get("authentication", {})
    return issuers.survey(wanted or [], issuers.listed(running))


def _kubelet(call: Call) -> dict[str, Any]:
    return {
        "obstacles": kubelet.obstacles(call.deadline),
        "static_pod_dir": kubelet.static_pod_dir(),
        "server": kubelet.api_server(),
    }


def _etcd() -> dict[str, Any]:
    """As this member sees it. The members are by address."""
    try:
        own = EtcdApi(["127.0.0.1"], *etcd.client_files(etcd.PKI_DIR))
        members, status = own.members(agreed=False), own.status("127.0.0.1")
    except (Refused, OSError):
        return {}
    listed = {etcd.address_of(each.peer_urls): {"name": each.name, "learner": each.learner} for each in members}
    return {"etcd_members": listed, "etcd_status": status}


def _from_api(call: Call) -> dict[str, Any]:
    """As far as it answers."""
    found: dict[str, Any] = {}
    with contextlib.suppress(*api.FAILURES, SlipwayError):
        client = api.Api(control_plane.LOCAL_API, layout.CA, layout.certificate("admin"), layout.key("admin"))
        nodes = client.call("GET", "/api/v1/nodes?resourceVersion=0", seconds=10)["items"]
        found["nodes"] = {
            node["metadata"]["name"]: {**api.glance(node), "boot_id": _boot_id(node), **_handlers(node)}
            for node in nodes
        }
        found["network_policies"] = network_policies.survey(client)
        found["releases"] = history.survey(LocalClient(call).with_time(10))
        if call.params.get("list_workloads"):
            releases = {(each["namespace"], each["name"]) for each in found["releases"] if each["set"]}
            found["workloads"] = workloads.survey(LocalClient(call).with_time(30), releases, nodes)
    return found


def _handlers(node: dict[str, Any]) -> dict[str, bool]:
    labels = node["metadata"].get("labels", {})
    return {"has_handlers": True} if any(key.startswith(HANDLER_LABEL) for key in labels) else {}


def _boot_id(node: dict[str, Any]) -> str:
    return str(node.get("status", {}).get("nodeInfo", {}).get("bootID", ""))


def _certificates() -> dict[str, str]:
    paths = glob.glob(f"{layout.PKI_DIR}/**/*.crt", recursive=True)
    paths += [layout.KUBELET_CLIENT_CERTIFICATE, layout.KUBELET_SERVING_CERTIFICATE]
    paths += [layout.HUB_CLIENT_CERTIFICATE, layout.HUB_SERVING_CERTIFICATE]
    # Only the certificate blocks: the kubelet's and the hub's files hold their keys too.
    block = r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----"
    held = {path: "\n".join(found) + "\n" for path in paths if (found := re.findall(block, files.read_text(path)))}
    # A kubelet asks anew for one that is missing, but will not start with one that is cut short.
    for path in (layout.KUBELET_CLIENT_CERTIFICATE, layout.KUBELET_SERVING_CERTIFICATE):
        if os.path.isfile(path) and not (path in held and re.search(KEY_END, files.read_text(path))):
            held[path] = DAMAGED
    return held
