"""The clusters of a fleet: each one's record, inventory and status, or why they cannot be read."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ....module_utils.errors import SlipwayError
from ..status import knowledge
from ..status.cluster_status import Status
from ..status.knowledge import Knowledge
from ..status.store import Store
from . import records, strays, trees
from .records import Record

INVENTORIES = tuple(stem + end for stem in ("hosts", "inventory") for end in (".yml", ".yaml", ".ini", ".json", ""))


@dataclass(frozen=True)
class Cluster:
    id: str
    record: Record | None = None
    status: Status = field(default_factory=Status)
    record_file: Path = Path()
    inventory: Path = Path()
    digest: str = ""
    error: str = ""
    status_error: str = ""
    knowledge: Knowledge = field(default_factory=Knowledge, compare=False)


def read_all(fleet: Path, store: Store) -> dict[str, Cluster]:
    """Also those whose folder has gone, since they may still be running somewhere."""
    entries = {entry.name for entry in os.scandir(fleet) if not entry.name.startswith(".")}
    clusters = (read(fleet, store, name) for name in sorted({*entries, *store.clusters()}))
    return {
        each.id: each for each in clusters if each.record or each.error or each.status_error or _matters(each.status)
    }


def read(fleet: Path, store: Store, name: str) -> Cluster:
    cluster = replace(_intent(fleet / name), knowledge=knowledge.read(store.folder(name)))
    try:
        return replace(cluster, status=store.read(name))
    except SlipwayError as error:
        return replace(cluster, status_error=str(error))


def _intent(folder: Path) -> Cluster:
    cluster = Cluster(folder.name)
    try:
        trees.refuse_dangling(folder, folder.name)
        if not folder.is_dir():
            is_stray = folder.suffix.lower() in (".yml", ".yaml") and strays.is_record(folder)
            return replace(cluster, error=strays.refusal([folder.name])) if is_stray else cluster
        present = set(os.listdir(folder))
        if present.isdisjoint(records.FILES):
            _refuse_strays(folder, strays.below(folder))
            if present.isdisjoint(INVENTORIES):
                return cluster
        record_file = folder / _one("record", records.FILES, present)
        trees.refuse_dangling(record_file, record_file.name)
        record = records.read(record_file)
        cluster = Cluster(folder.name, record, record_file=record_file)
        inventory, files = folder / _one("inventory", INVENTORIES, present), trees.files(folder)
        _refuse_strays(folder, files)
        return replace(cluster, inventory=inventory, digest=trees.digest_of(files, record.versioned(), records.FILES))
    except SlipwayError as error:
        return replace(cluster, error=str(error))
    except OSError as error:
        return replace(cluster, error=f"{error.filename}: {error.strerror}.")


def _refuse_strays(folder: Path, names: Iterable[str]) -> None:
    if found := strays.among(folder, names):
        raise SlipwayError(strays.refusal(found))


def _one(what: str, names: tuple[str, ...], present: set[str]) -> str:
    found = [name for name in names if name in present]
    if not found:
        raise SlipwayError(f"The cluster's folder has no {what}. Add {names[0]}.")
    if len(found) > 1:
        raise SlipwayError(f"The cluster's folder has more than one {what}: {', '.join(found)}. Keep one.")
    return found[0]


def _matters(status: Status) -> bool:
    return bool(status.current_version or status.next_version or status.failed_channel)
