"""Making what a host has had from kubeadm Slipway's own, so that a cleanup removes it and gives none of it back."""

from __future__ import annotations

import os
import re
from typing import Any

from ... import layout
from ...components import control_plane, etcd, trust, worker
from ...data_folders import KINDS
from ...deadline import Deadline
from ...host.adoption import displacing
from ...host.reconcile import ledger
from ...host.reconcile.resources import digest_of
from ...host.records import adoption
from ...host.system import files, packages, process

TAKEN_OVER = (*control_plane.NAMES, *etcd.NAMES, *worker.NAMES, trust.NAME)
# For the operator to look things up in.
OLD_MANIFESTS = f"{files.STATE_DIR}/kubeadm-manifests"
# It opens the cluster, and so must not outlast it.
SUPER_ADMIN = f"{layout.CONFIG_DIR}/super-admin.conf"
PACKAGES = ("kubeadm", "kubelet")
# A folder -> the names in it that are the program's. What else it held stays the operator's.
OWN_DATA = {
    layout.ETCD_DATA_DIR: KINDS["etcd"].own,
    layout.KUBELET_DIR: r"pki|pods|plugins(_registry)?|device-plugins|pod-resources|checkpoints|image_manager|"
    r"\w+_state|kubeadm-flags\.env|(instance-)?config\.yaml",
    "/var/log/pods": ".*",
    "/var/log/containers": ".*",
}


def commit(record: dict[str, Any], is_server: bool, deadline: Deadline) -> None:
    adoption.save({**record, "stage": adoption.COMMITTED})
    for entry in filter(None, map(ledger.load, TAKEN_OVER)):
        for folder in entry.data.keys() & OWN_DATA.keys():
            others = [name for name in entry.data[folder] or () if not re.fullmatch(OWN_DATA[folder], name)]
            entry.data[folder] = others or None
        ledger.save(entry)
        # A program that the operator had put there is harmless, and comes back.
        ledger.drop_originals([path for path in entry.files if os.path.dirname(path) != layout.BIN_DIR])
    if not is_server and (key := record["reading"]["keys"].get(layout.key("etcd/ca"))):
        files.remove(key["path"])
    _keep_shadows(record["reading"], deadline)


def _other_copies(reading: dict[str, Any]) -> list[str]:
    """Of the cluster's secrets, which a host that is deleted must not take along."""
    secret = {own: key["path"] for own, key in reading["keys"].items() if not own.endswith((".crt", ".pub"))}
    return [path for own, path in secret.items() if os.path.realpath(path) != os.path.realpath(own)]


def _keep_shadows(reading: dict[str, Any], deadline: Deadline) -> None:
    entry = ledger.load(displacing.NAME) or ledger.Entry(displacing.NAME, settled=True)
    for path in set(reading["manifests"].values()) & entry.files.keys():
        files.preserve(ledger.original(path), f"{OLD_MANIFESTS}/{os.path.basename(path)}")
    earlier, shadow = list(entry.files), digest_of(displacing.SHADOW)
    entry.files = {path: known for path, known in entry.files.items() if known["digest"] == shadow}
    for path in filter(os.path.isfile, [SUPER_ADMIN, *_other_copies(reading)]):
        entry.files[path] = {"digest": files.file_digest(path), "stamp": None}
    is_apt = packages.manager() == "apt-get"
    loose = sorted(packages.installed(deadline).intersection(PACKAGES) - packages.held().keys()) if is_apt else []
    if loose:
        entry.afterwards = ["apt-mark", "unhold", *sorted({*loose, *entry.afterwards[2:]})]
    ledger.save(entry)
    ledger.drop_originals(earlier)
    if loose:
        process.run(["apt-mark", "hold", *loose], deadline)
