"""Putting a host back as kubeadm had it, from wherever its move has come to. It is safe to repeat."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ... import layout
from ...components import control_plane, etcd, trust, worker
from ...deadline import Deadline
from ...errors import SlipwayError
from ...host.adoption import displacing
from ...host.reconcile import gates, ledger, removal
from ...host.reconcile.named_files import FILES
from ...host.reconcile.unit_file import RUN_DIR
from ...host.records import adoption, lease, state
from ...host.system import files, mounts, process, systemd
from . import members, proxy_pod

# These stand in the way of kubeadm's programs. The others may be slow to remove, and go once those run again.
IN_THE_WAY = (*control_plane.NAMES[::-1], *etcd.NAMES, *worker.NAMES[::-1], FILES, trust.NAME, displacing.NAME)


def require_images(reading: dict[str, Any], deadline: Deadline) -> None:
    """The kubelet may have deleted those that no pod has used since the move, and may be unable to pull them."""
    texts = [files.read_text(ledger.original(path)) for path in reading["manifests"].values()]
    if wanted := re.findall(r"""(?m)^[\s-]*["']?image["']?:\s*["']?([^\s"',]+)""", "\n".join(texts)):
        listing = [reading["runtime"]["ctr"], "--namespace=k8s.io", "images", "list", "--quiet"]
        held = process.run(listing, deadline).split()
        # One that is named by a tag and a digest is listed by the digest.
        ends = {image: image.rpartition("@")[2] for image in wanted}
        if lacking := [image for image, end in ends.items() if not any(name.endswith(end) for name in held)]:
            raise SlipwayError(
                f"The host was left as it is, since kubeadm's pods need images that it no longer has. Pull or import "
                f"{', '.join(lacking)}, and run again."
            )


def swap(record: dict[str, Any], deadline: Deadline) -> list[str]:
    """Returns the errors that were tolerated."""
    adoption.save({**record, "stage": adoption.MOVING})
    tolerated = _remove(IN_THE_WAY, deadline)
    if (owner := record.get("etcd_owner")) and os.path.isdir(data := f"{record['reading']['etcd_folder']}/member"):
        process.run(["chown", "--recursive", "--no-dereference", owner, data], deadline)
    systemd.reload(deadline)
    if record["units"]:
        process.run(["systemctl", "enable", *record["units"]], deadline)
        # Without waiting, since Kubespray's etcd counts as started only once it has a quorum.
        process.run(["systemctl", "start", "--no-block", *record["units"]], deadline)
    return tolerated


def settle(record: dict[str, Any], peers: members.Members, deadline: Deadline) -> list[str]:
    """Returns the errors that were tolerated."""
    reading = record["reading"]
    if reading["has_kubelet"]:
        gates.await_probes("kubelet", [worker.KUBELET_HEALTH], deadline, gates.HEALTH_SECONDS)
    members.await_own(reading, record["address"], peers, deadline)
    proxy_pod.recall(reading, record["node_name"], deadline)
    tolerated = _remove(ledger.load_all(), deadline)
    _forget()
    return tolerated


def _remove(names: Iterable[str], deadline: Deadline) -> list[str]:
    tolerated = []
    for name in names:
        if entry := ledger.load(name):
            # Swap stays off, since kubeadm's kubelet does not start with it.
            tolerated += removal.remove(replace(entry, teardown=[]) if name == "preparation" else entry, deadline)
    return tolerated


def _forget() -> None:
    """The record goes last, so that the next run knows of a host on which this was cut short."""
    mounts.remove_directory(RUN_DIR)
    staying = [os.path.basename(path) for path in (adoption.PATH, lease.PATH, layout.BACKUP_DIR)]
    mounts.empty_directory(f"{files.STATE_DIR}/{state.COPIES}", keep=staying)
    mounts.empty_directory(files.STATE_DIR, keep=[*staying, state.COPIES])
    adoption.forget()
    os.rmdir(f"{files.STATE_DIR}/{state.COPIES}")
    if not os.listdir(files.STATE_DIR):
        os.rmdir(files.STATE_DIR)
