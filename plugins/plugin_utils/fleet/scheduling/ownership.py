"""A host belongs to the first cluster whose status names it. No other cluster's run may touch it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ....module_utils.errors import SlipwayError
from ...settings.inventory import listing
from ..running import workspace
from ..running.means import Means
from ..sources.channels import Head
from ..sources.records import Lifecycle, Record
from ..sources.registry import Cluster
from ..status.cluster_status import Identity
from . import locks


class Taken(Exception):
    """Another cluster holds some of the hosts."""


class Interrupted(Exception):
    """The run is not to start now, through no fault of the cluster's."""


class Owners:
    def __init__(self, means: Means, clusters: Collection[Cluster], heads: Mapping[str, Head]) -> None:
        self._means = means
        self._clusters = tuple(clusters)
        self._heads = heads
        self._presumed: dict[str, Identity] = {}
        self._presuming = threading.Lock()

    @contextmanager
    def taking(self, cluster: Cluster, record: Record, identity: Identity, work: Path) -> Iterator[None]:
        """Raises `Taken`. The caller stores the identity inside, while no other pass can take a host."""
        held = cluster.status.identity
        hosts = set(identity.hosts).difference(held.hosts if held else ())
        if not hosts:  # so that a resync or an update reads no other status
            yield
            return
        for other in self._clusters:
            if other.record and other.id != cluster.id and _has_precedence(other, cluster, record):
                _refuse(hosts, other.id, self._presume(other, other.record, work / "other"))
        store = self._means.store
        with locks.held(store.root / "hosts.lock", wait=True):
            for name in sorted(set(store.clusters()) - {cluster.id}):
                with contextlib.suppress(SlipwayError):  # it was presumed above
                    _refuse(hosts, name, store.read(name).identity)
            yield

    def _presume(self, cluster: Cluster, record: Record, work: Path) -> Identity:
        """From its inventory, once in a pass. One that cannot be read must not stop the other clusters."""
        with self._presuming:
            if reason := self._means.stop.reason():
                raise Interrupted(reason)
            if cluster.id not in self._presumed:
                self._presumed[cluster.id] = Identity()
                had = cluster.status.current_version or cluster.status.next_version
                channel = had.channel if had else self._heads.get(record.channel, Head()).digest
                with contextlib.suppress(SlipwayError, OSError, ValueError), workspace.private(work):
                    self._presumed[cluster.id] = workspace.fill(work, self._means, cluster, record, channel).identity
            return self._presumed[cluster.id]


def _has_precedence(other: Cluster, cluster: Cluster, record: Record) -> bool:
    """Whether `other` keeps the hosts of its inventory from `cluster`, though its status does not name them."""
    theirs, own = other.status, cluster.status
    if other.error or not other.record or other.record.lifecycle is Lifecycle.DECOMMISSIONED:
        return False
    if theirs.identity and theirs.identity.name:
        return False
    # With the status folder lost, the hosts of an old request may carry a cluster that has yet to run again.
    if not record.wanted and not own.has_run and other.record.wanted:
        return True
    # Both are from before identities were stored. Reading every inventory for each resync would take too long.
    if record.wanted and own.current_version and own.current_version.cluster == cluster.digest and not own.identity:
        return False
    return bool(other.status_error or theirs.current_version or (theirs.has_run and not own.has_run))


def _refuse(hosts: set[str], holder: str, identity: Identity | None) -> None:
    if identity and (common := hosts.intersection(identity.hosts)):
        raise Taken(
            f"The cluster {holder} (named {identity.name}) holds {listing(common)}, so nothing was run. "
            f"Give this cluster its own hosts. To hand them over, set `lifecycle: decommissioned` for {holder}; "
            "that removes nothing."
        )
