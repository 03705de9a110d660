"""The difference between a component and a host. Pure: the plan and the reconciler both ask here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...data_folders import KINDS
from ..system.systemd import UnitState
from .observation import Observation, StoreState
from .resources import Component, Delivered, File
from .unit_file import definition_digest, files_on_host

# The digest of a file that is on its way and whose content is not known yet.
UNKNOWN = "unknown"


@dataclass
class Changes:
    packages: list[str] = field(default_factory=list)
    package_files: list[str] = field(default_factory=list)
    directories: list[str] = field(default_factory=list)
    write: list[File] = field(default_factory=list)
    promote: list[Delivered] = field(default_factory=list)
    # What is left in the staging area for its reader, and what this one takes from there as such a reader.
    hold: list[Delivered] = field(default_factory=list)
    take: list[str] = field(default_factory=list)
    permissions: list[File | Delivered] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    remove: list[str] = field(default_factory=list)
    # Of its data's folder and its user, in words.
    store: list[str] = field(default_factory=list)
    reload: bool = False
    enable: str = ""
    restart: str = ""  # the reason

    def describe(self) -> list[str]:
        return [
            # First and as one, since a plan in short shows only the first few.
            *([f"remove {', '.join(self.remove)}"] if self.remove else []),
            *self.store,
            *(f"install package {name}" for name in self.packages),
            *(f"install the package in {path}" for path in self.package_files),
            *(f"create {path}" for path in self.directories),
            *(f"write {file.path}" for file in self.write),
            *(f"install {item.path}" for item in self.promote),
            *(f"hold {item.path} for the turn of the unit that reads it" for item in self.hold),
            *(f"install {path}" for path in self.take),
            *(f"reset owner and mode of {item.path}" for item in self.permissions),
            *(f"reset the SELinux label of {path}" for path in self.labels),
            *([f"enable {self.enable}"] if self.enable else []),
            *([self.restart] if self.restart else []),
        ]


def compare(component: Component, host: Observation, arriving: Mapping[str, str]) -> Changes:
    """`arriving` maps each path that a delivery is about to replace to its digest."""
    entry = host.ledger.get(component.name)
    owned = entry.files if entry else {}
    texts = files_on_host(component, owned)
    wanted: list[File | Delivered] = [*texts, *component.delivered]
    desired = {**arriving, **{file.path: file.digest for file in texts}}
    found = host.files
    differing = {path for path, digest in desired.items() if path not in found or found[path].digest != digest}
    kept = [item for item in wanted if item.path in owned and item.path in found and item.path not in differing]
    changes = Changes(
        packages=[name for name in component.packages if name not in host.packages],
        directories=[path for path in component.directories if path not in host.directories],
        write=[file for file in texts if file.path in differing],
        promote=[item for item in component.delivered if item.path in arriving and not item.held],
        hold=[item for item in component.delivered if item.path in arriving and item.held],
        take=[path for path in component.also_reads if path in arriving and path in found],
        permissions=[item for item in kept if not found[item.path].has(item.mode, item.owner)],
        labels=[item.path for item in kept if found[item.path].mislabelled],
        remove=sorted(set(owned) - {item.path for item in wanted}),
    )
    installed = entry is not None and entry.settled and set(entry.needs_packages) <= set(host.packages)
    if not installed or any(path in arriving for path in component.package_files):
        changes.package_files = list(component.package_files)
    if component.unit:
        unit = component.unit
        running = host.units.get(unit.name, UnitState())
        changes.reload = running.needs_reload or not running.exists or unit.path in differing
        changes.enable = "" if running.enabled else unit.name
        loaded = {path: desired.get(path) or host.digest(path) for path in [unit.path, *component.watched]}
        stale = [path for path, digest in loaded.items() if running.started.get(path) != digest]
        stale += [item.path for item in component.bootstrap if item.path in arriving]
        if not running.active:
            changes.restart = f"start {unit.name}"
        elif stale or running.started.get("definition") != definition_digest(unit):
            changes.restart = f"restart {unit.name} to load {', '.join(stale or [unit.path])}"
    if component.store and (store := host.stores.get(component.name)):
        changes.store = _of_store(component.name, component.store, store)
        if store.folder != component.store:
            changes.restart = changes.restart or f"restart {component.name}"
    return changes


def _of_store(name: str, folder: str, found: StoreState) -> list[str]:
    changes = [f"create the user {KINDS[name].user}"] * found.lacks_user
    if found.folder != folder:
        return [*changes, f"move the data of {name} from {found.folder} to {folder}"]
    changes += [f"delete what a move has left in {found.other}"] * bool(found.other)
    return changes + [f"let {name} start only while {found.new_disk} is mounted"] * bool(found.new_disk)
