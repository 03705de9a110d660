"""Which cluster holds a machine, by the mark that the machine itself gives. An address cannot tell that."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from pathlib import Path

from ....module_utils import layout
from ....module_utils.errors import SlipwayError
from ...pki import admin
from ...planning.model.cluster import Cluster
from ...settings.inventory import listing
from ..status.store import Store, replace_json
from . import locks

FILE = "machines.json"


def claim(store: Store, name: str, marks: Mapping[str, str], found: Cluster) -> str:
    """`marks` gives the host of each mark. Returns the refusal, if another cluster holds any."""
    own = _read(store.folder(name))
    if not (new := marks.keys() - own.keys()):  # so that a resync or an update reads no other cluster's files
        return ""
    with locks.held(store.root / "hosts.lock", wait=True):
        for other in sorted(set(store.clusters()) - {name}):
            theirs = _read(store.folder(other))
            common = {f"{marks[mark]} (its {theirs[mark]})" for mark in new.intersection(theirs)}
            if not theirs and _is_known_by_login(store, other, name, found):
                common = {host.name for host in found.surveyed if host.seen.formed}
            if common and _holds_hosts(store, other):
                return (
                    f"The cluster {other} holds the machine of {listing(common)} by another address, so nothing was "
                    f"changed. Give this cluster its own hosts. To hand them over, set `lifecycle: decommissioned` "
                    f"for {other}; that removes nothing."
                )
        replace_json(store.folder(name) / FILE, {**own, **marks})
    return ""


def keep_only(folder: Path, marks: Collection[str], hosts: Collection[str]) -> None:
    """After a run has succeeded with these marks. Those `hosts` that did not answer keep theirs."""
    own = _read(folder)
    if (kept := {mark: host for mark, host in own.items() if mark in marks or host in hosts}) != own:
        replace_json(folder / FILE, kept)


def release(folder: Path) -> None:
    (folder / FILE).unlink(missing_ok=True)


def _read(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / FILE).read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def _holds_hosts(store: Store, name: str) -> bool:
    try:
        status = store.read(name)
    except SlipwayError:  # damaged, which gives nothing away
        return True
    return bool(status.identity.name) if status.identity else status.has_run


def _is_known_by_login(store: Store, other: str, name: str, found: Cluster) -> bool:
    """For a cluster that no run has visited since marks are kept. Clusters may share a CA, or a name, but not both."""
    if not (found.formed and found.record) or (store.output(name) / "admin.conf").exists():
        return False
    login = admin.read(store.output(other) / "admin.conf")
    trusted = [host.seen.certificates.get(layout.CA, "").split() for host in found.surveyed]
    if not (login and login.authorities.split() in trusted):
        return False
    try:
        identity = store.read(other).identity
    except SlipwayError:
        return True
    return identity is None or identity.name == found.record["name"]
