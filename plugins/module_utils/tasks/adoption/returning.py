"""Putting a host back as kubeadm had it, from wherever its move has come to. It is safe to repeat."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ... import layout
from ...components import control_plane, etcd, trust, worker
from ...deadline import Deadline
from ...host.adoption import displacing
from ...host.reconcile import ledger, removal
from ...host.reconcile.named_files import FILES
from ...host.reconcile.unit_file import RUN_DIR
from ...host.records import adoption, lease, state
from ...host.system import files, mounts, process, systemd
from . import members, proxy_pod

# These stand in the way of kubeadm's programs. The others may be slow to remove, and go once those run again.
IN_THE_WAY = (*control_plane.NAMES[::-1], *etcd.NAMES, *worker.NAMES[::-1], FILES, trust.NAME, displacing.NAME)


def put_back(record: dict[str, Any], peers: members.Members, deadline: Deadline) -> list[str]:
    """Returns the errors that were tolerated."""
    reading = record["reading"]
    adoption.save({**record, "stage": adoption.MOVING})
    tolerated = _remove(IN_THE_WAY, deadline)
    systemd.reload(deadline)
    if record["units"]:
        process.run(["systemctl", "enable", "--now", *record["units"]], deadline)
    members.await_own(reading, record["address"], peers, deadline)
    proxy_pod.recall(reading, record["node_name"], deadline)
    tolerated += _remove(ledger.load_all(), deadline)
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
