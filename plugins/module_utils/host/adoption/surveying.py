"""The fields of a survey that concern an adoption. Read-only."""

from __future__ import annotations

import contextlib
from typing import Any

from ...agents import api
from ...deadline import Deadline
from ...errors import SlipwayError
from ..inspection import stores
from ..records import adoption
from . import access, cluster_reading, reading


def survey(is_ours: bool, in_full: bool, deadline: Deadline) -> dict[str, Any]:
    """`is_ours`: the host has a record of a cluster."""
    record = adoption.load()
    has_kubeadm = not (record or is_ours) and reading.is_there()
    found: dict[str, Any] = {"adoption": record["stage"] if record else "", "has_kubeadm": has_kubeadm}
    if not (in_full and (record or has_kubeadm)):
        return found
    own = record["reading"] if record else reading.read(deadline)
    if own is None:
        return found
    if "kube-apiserver" in own["manifests"]:
        with contextlib.suppress(*api.FAILURES, SlipwayError), access.admin_api(own["address"]) as client:
            found["kubeadm_cluster"] = cluster_reading.read(client)
    if has_kubeadm and (folder := own["etcd_folder"]):
        obstacle = stores.obstacle_in_place("etcd", folder)
        found["folder_obstacles"] = {"etcd": {folder: obstacle} if obstacle else {}}
    return {**found, "kubeadm": own}
