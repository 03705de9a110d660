"""All that one run reads, in a private folder: the cluster's folder, the channel, and the fleet's variables."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ....module_utils.errors import SlipwayError
from ..sources import documents, identities, records, trees
from ..sources.records import Record
from ..sources.registry import Cluster
from ..status.cluster_status import Identity
from . import operations, pinning, providers, variables
from .means import Means

PINNED = "intent"


@dataclass(frozen=True)
class Workspace:
    digest: str  # of the copy, whatever has become of the cluster's folder
    identity: Identity
    arguments: list[str]


@contextmanager
def private(work: Path) -> Iterator[None]:
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(mode=0o700)
    try:
        yield
    finally:
        shutil.rmtree(work, ignore_errors=True)


def fill(work: Path, means: Means, cluster: Cluster, record: Record, channel: str, purpose: str = "") -> Workspace:
    """`channel` is the digest of a snapshot, or empty. `purpose` names one of the provider's further playbooks."""
    folder = pinning.pin(cluster.inventory.parent, work / PINNED)
    digest = trees.digest(folder, record.versioned(), records.FILES)
    inventory = folder / cluster.inventory.name
    provider = providers.named(record.provider, means.settings)
    checkout, shared = work / "channel", {}
    if channel:
        means.snapshots.check_out(channel, checkout)
        shared = variables.of_channel(checkout)
    if purpose and purpose not in provider.more:
        raise SlipwayError(f"The provider {record.provider} has no playbook for {purpose}.")
    playbook = provider.more[purpose] if purpose else provider.provision if record.wanted else provider.decommission
    # Through the copy, for a playbook that is kept in the cluster's folder.
    playbook = providers.locate(playbook, [checkout, folder.parent])
    # Variables of `all` in the first inventory file are the weakest that a host can have.
    named = {"slipway_cluster_name": record.id} if provider.names_cluster else {}
    documents.write(work / "shared.yml", {"all": {"vars": {**named, **operations.defaults(purpose, means), **shared}}})
    own = variables.of_fleet(record, checkout, means.store.output(cluster.id))
    own |= operations.variables(purpose, means, cluster.id)
    documents.write(work / "fleet.yml", variables.added(shared, inventory, means.credentials) | own)
    sources = [f"--inventory={work / 'shared.yml'}", f"--inventory={inventory}", f"--extra-vars=@{work / 'fleet.yml'}"]
    beside = [f"--playbook-dir={os.path.dirname(playbook)}"] if os.path.isabs(playbook) else []
    return Workspace(
        digest,
        identities.resolve([*sources, *beside], means.credentials, work),
        [*sources, *means.credentials.options, *means.credentials.vault_options, playbook],
    )


def with_real_paths(text: str, work: Path) -> str:
    """People need the file to mend, not its copy, which is gone."""
    return text.replace(f"{work / PINNED}/", "/")
