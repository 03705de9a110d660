"""The `survey` module's work: all that the plan needs from one host, with no secret and no change."""

from __future__ import annotations

import dataclasses
import glob
import os
import re
import time
from typing import Any

from ..agents import api
from ..components import control_plane, etcd, layout
from ..entry import Call
from ..host import facts, files, identity, lease, pending_hooks, probes
from ..host.etcd_api import EtcdApi, Refused
from ..host.observation import Observation, observe

# A unit by one of these names that the ledger does not know is someone else's.
SHARED_UNIT_NAMES = (
    "containerd",
    "coredns",
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-proxy",
    "kube-scheduler",
    "kubelet",
)


def survey(call: Call) -> dict[str, Any]:
    machine = facts.gather(call.deadline)
    host = observe(call.deadline, units=SHARED_UNIT_NAMES) if machine.systemd and machine.root else Observation()
    problems = {
        name: probes.first_problem([probes.from_record(record) for record in entry.probes])
        for name, entry in host.ledger.items()
        if entry.unit and host.units[entry.unit].active
    }
    return {
        "changed": False,
        "survey": {
            "facts": dataclasses.asdict(machine),
            "host": dataclasses.asdict(host),
            "identity": identity.load() if machine.root else None,
            "problems": {name: problem for name, problem in problems.items() if problem},
            "certificates": _certificates() if machine.root else {},
            "has_etcd_data": os.path.isdir(etcd.WRITE_AHEAD_LOG),
            "has_state": os.path.isdir(files.STATE_DIR),
            "etcd_members": _etcd_members(host),
            "nodes": _nodes() if call.params["list_nodes"] and _runs(host, "kube-apiserver") else None,
            "lease": lease.load() if machine.root else None,
            "pending_hooks": pending_hooks.load() if machine.root else [],
            "time": time.time(),
        },
    }


def _runs(host: Observation, name: str) -> bool:
    return name in host.ledger and host.units[name].active


def _etcd_members(host: Observation) -> dict[str, dict[str, Any]] | None:
    """By address, as this member sees them."""
    if not _runs(host, "etcd"):
        return None
    try:
        members = EtcdApi(["127.0.0.1"], *etcd.client_files(etcd.PKI_DIR)).members(agreed=False)
    except (Refused, OSError):
        return None
    return {etcd.address_of(each.peer_urls): {"name": each.name, "learner": each.learner} for each in members}


def _nodes() -> dict[str, str] | None:
    """Each Node's address."""
    try:
        client = api.Api(control_plane.LOCAL_API, layout.CA, layout.certificate("admin"), layout.key("admin"))
        nodes = client.call("GET", "/api/v1/nodes?resourceVersion=0", seconds=10)["items"]
    except api.FAILURES:
        return None
    addresses = {node["metadata"]["name"]: node.get("status", {}).get("addresses", []) for node in nodes}
    return {name: next((a["address"] for a in own if a["type"] == "InternalIP"), "") for name, own in addresses.items()}


def _certificates() -> dict[str, str]:
    paths = glob.glob(f"{layout.PKI_DIR}/**/*.crt", recursive=True)
    paths += [layout.KUBELET_CLIENT_CERTIFICATE, layout.KUBELET_SERVING_CERTIFICATE]
    # Only the certificate blocks: the kubelet's files hold its keys too.
    block = r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----"
    return {path: found.group() + "\n" for path in paths if (found := re.search(block, files.read_text(path)))}
