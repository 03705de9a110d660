"""Taking things off the host, and going on past what cannot be."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from typing import Any

from .. import pod_networks
from ..deadline import Deadline
from ..entry import Call
from ..errors import DeadlineExceeded, SlipwayError
from ..host.reconcile import ledger, removal
from ..host.reconcile.ledger import Entry
from ..host.reconcile.unit_file import RUN_DIR
from ..host.records import identity
from ..host.services import etcd_data, own_runtime, pods
from ..host.system import files, firewall, links, lock, mounts, packages, systemd

PACKAGES = "packages"
NODE = ("policy-memory", "kube-router", "network", "kube-proxy", "kubelet", "images", "containerd")
SERVICES = (
    "backup-schedule",
    "metrics-relay",
    "metrics-guard",
    "dns-endpoints",
    "coredns",
    "dns-guard",
    "kubelet-redirect",
    "yurthub-pod",
    "yurthub",
    "hub-relay",
    "hub-guard",
    *NODE,
    "node-guard",
    "kube-scheduler",
    "kube-controller-manager",
    "kube-apiserver",
    "revocations",
    "keepalived",
    "haproxy",
    "local-proxy",
)
ETCD = ("etcd", "etcd-fence")
# Each scope takes in the one before.
SCOPES = {"services": SERVICES, "etcd": (*SERVICES, *ETCD), "everything": (*SERVICES, *ETCD)}


def clean(call: Call) -> dict[str, Any]:
    with contextlib.nullcontext() if call.check_mode else lock.host_lock(call.deadline):
        _check(call.params)
        entries = ledger.load_all()
        everything = call.params["scope"] == "everything"
        names = [name for name in SCOPES[call.params["scope"]] if name in entries]
        names += [name for name in entries if everything and name not in (*names, PACKAGES)]
        changes = [f"remove {name}" for name in names]
        changes += ["forget the cluster"] if everything and os.path.isdir(files.STATE_DIR) else []
        sweep = _Sweep(call.deadline)
        if not call.check_mode:
            # While the units that tell of lost entries are still there.
            ledger.mend()
            sweep.remove(names)
            if everything:
                sweep.finish()
    return {"changed": bool(changes), "changes": changes, "ignored_errors": sweep.errors, "left": sweep.left}


def _check(params: dict[str, Any]) -> None:
    record = identity.load()
    if record and record["name"] != params["cluster_name"]:
        raise SlipwayError(f"This host belongs to the cluster {record['name']}, not to {params['cluster_name']}.")
    identity.confirm(params["cluster_id"], params["node_name"])
    if not params["spare_members"]:
        return
    if record is None and ledger.load_all():
        raise SlipwayError("The host was not cleaned, since this run has not installed what is on it.")
    server = ledger.load("kube-apiserver")
    if os.path.isdir(f"{etcd_data.member()}/wal") or (server and (server.settled or server.salvaged)):
        raise SlipwayError("The host was not cleaned, since the cluster may depend on it by now. Use `delete` for it.")


def _without_packages(entry: Entry) -> Entry:
    """They go at the end and all at once, since one component's may depend on another's."""
    if entry.packages:
        gathered = ledger.load(PACKAGES) or Entry(PACKAGES, settled=True)
        ledger.save(dataclasses.replace(gathered, packages=sorted({*gathered.packages, *entry.packages})))
    return dataclasses.replace(entry, packages=[])


class _Sweep:
    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self.errors: list[str] = []
        self.left: list[str] = []

    @contextlib.contextmanager
    def _trying(self, what: str) -> Iterator[None]:
        try:
            yield
        except DeadlineExceeded:
            raise
        except (SlipwayError, OSError) as error:
            self.errors.append(str(error))
            self.left.append(f"{what} ({error})")

    def remove(self, names: list[str]) -> None:
        if set(names) & set(NODE):
            self._stop_node(names)
        for name in names:
            # Without their entries, a later cleanup would not know that there are pods to end.
            if (entry := ledger.load(name)) and not (self.left and name in ("kubelet", "containerd", "cni-plugins")):
                with self._trying(name):
                    self.errors += removal.remove(_without_packages(entry), self._deadline, with_data=True)
                    if entry.salvaged:
                        self.errors.append(f"The ledger entry of {name} was lost, so some of its files may be left.")

    def finish(self) -> None:
        """The record of the cluster goes last, so that a cleanup that was cut short can be repeated."""
        if ledger.load_all().keys() - {PACKAGES}:
            return
        with self._trying("packages"):
            # Those that must stay are the operator's now, so the host is clean all the same.
            if (entry := ledger.load(PACKAGES)) and (note := packages.remove(entry.packages, self._deadline)):
                self.errors.append(note)
        with self._trying(files.STATE_DIR):
            # Those of an entry that was lost.
            for path in ledger.replaced():
                ledger.give_back(path)
            mounts.remove_directory(RUN_DIR)
            mounts.empty_directory(files.STATE_DIR, keep=[os.path.basename(identity.PATH)])
            mounts.remove_directory(files.STATE_DIR)
            files.remove(lock.LEASE_PATH)
            files.remove(lock.PATH)

    def _stop_node(self, names: list[str]) -> None:
        with self._trying("pods"):
            for name in reversed(NODE):
                if name in names and (entry := ledger.load(name)) and entry.unit:
                    systemd.retire(entry.unit, self._deadline)
            pods.end_all(self._deadline, "" if "containerd" in names else own_runtime.socket())
        # By the record and not by what is there: an interface such as cni0 may be another program's.
        fixed = (identity.load() or {}).get("fixed", {})
        kind = fixed.get("slipway_network", "")
        network = pod_networks.UPSTREAM.get(kind)
        with self._trying("firewall rules"):
            other = pod_networks.EXISTING if kind == "existing" else pod_networks.BRIDGE
            firewall.remove_cluster_rules(network or other, self._deadline)
            if "kube-proxy" in names:
                firewall.remove_ipvs(self._deadline)
        if network:
            with self._trying("the pod network's interfaces"):
                links.remove_pod_network(network, fixed["slipway_pod_cidr"].split(","), self._deadline)
