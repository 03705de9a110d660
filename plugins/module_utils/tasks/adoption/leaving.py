"""Stopping what kubeadm runs on this host, so that Slipway's units can start in its place."""

from __future__ import annotations

import os
from typing import Any

from ... import layout
from ...components import control_plane, worker
from ...deadline import Deadline
from ...host.adoption import displacing
from ...host.inspection import stores
from ...host.reconcile.probes import Listening
from ...host.records import adoption, placement
from ...host.records.placement import Placement
from ...host.system import process, systemd
from . import proxy_pod

# Kubespray's. It would have kubeadm write its certificates over Slipway's.
RENEWAL_TIMER = "k8s-certs-renew.timer"
PORTS = {
    "kube-apiserver": layout.API_PORT,
    "kube-controller-manager": control_plane.CONTROLLER_MANAGER_PORT,
    "kube-scheduler": control_plane.SCHEDULER_PORT,
    "etcd": layout.ETCD_PEER_PORT,
}


def begin(reading: dict[str, Any], node: str, address: str, deadline: Deadline) -> None:
    candidates = ["kubelet.service", *["etcd.service"] * reading["etcd_unit"], RENEWAL_TIMER]
    units = [unit for unit in candidates if not process.attempt(["systemctl", "is-active", unit], deadline).status]
    record = {"stage": adoption.MOVING, "reading": reading, "units": units, "node_name": node, "address": address}
    if folder := reading["etcd_folder"]:
        data = os.stat(f"{folder}/member")
        record["etcd_owner"] = f"{data.st_uid}:{data.st_gid}"
    adoption.save(record)
    if RENEWAL_TIMER in units:
        process.run(["systemctl", "disable", "--now", RENEWAL_TIMER], deadline)


def stop_members(reading: dict[str, Any], address: str, deadline: Deadline) -> None:
    """etcd comes last: an API server without it would answer with errors for as long as it takes to stop."""
    manifests = reading["manifests"]
    for programs in (manifests.keys() - {"etcd"}, manifests.keys() & {"etcd"}):
        displacing.take_away(manifests[name] for name in programs)
        for name in sorted(programs):
            _await_silence(name, address, deadline)
    if reading["etcd_unit"]:
        systemd.retire("etcd", deadline)
    if folder := reading["etcd_folder"]:
        displacing.shadow_drop_ins("etcd")
        placement.save("etcd", Placement(folder, stores.disk_for(folder, Placement(folder))))


def stop_node(reading: dict[str, Any], node: str, deadline: Deadline) -> None:
    """The kubelet runs on, since it must end kube-proxy's pod, until its new unit restarts it."""
    proxy_pod.dismiss(reading, node, deadline)
    if not os.path.lexists(link := layout.KUBELET_SERVING_CERTIFICATE):
        displacing.take_away([link, worker.RENEWED[link]])
    displacing.shadow_drop_ins("kubelet")


def _await_silence(program: str, address: str, deadline: Deadline) -> None:
    def obstacle() -> str | None:
        listening = (
            probe for each in (address, "127.0.0.1") if not (probe := Listening(each, PORTS[program])).problem()
        )
        return next((f"{probe} is still open" for probe in listening), None)

    deadline.wait(f"the static pod of {program} to stop", obstacle)
