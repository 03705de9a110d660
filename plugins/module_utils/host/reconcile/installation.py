"""Putting one component's packages and files in place, with the ledger always a step ahead."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping

from ...deadline import Deadline
from ..system import accounts, files, kernel, packages, selinux, systemd
from . import ledger, moving, probes, provisions, staging, start_record
from .changes import Changes
from .ledger import Entry
from .observation import Observation
from .resources import Component, Delivered, File
from .snapshot import Snapshot
from .unit_file import files_on_host


def install(
    component: Component, changes: Changes, host: Observation, arriving: Mapping[str, str], deadline: Deadline
) -> None:
    before = moving.located(component, host.ledger.get(component.name))
    replaced = [file.path for file in changes.write] + [item.path for item in changes.promote]
    Snapshot(component.name).take(before, [*replaced, *changes.remove])
    entry = _announce(component, changes, before or provisions.first_entry(component.name), arriving)
    provisions.hand_over(component, deadline)
    if not component.package_files:
        _install_packages(component, entry, changes, deadline)
    moving.announce(entry, deadline)
    for path, mode in component.directories.items():
        files.make_directory(path, mode)
    for file in changes.write:
        files.write(file.path, file.content, file.mode)
    for item in changes.promote:
        files.place(staging.path_for(item.path), item.path, item.mode, accounts.ids(item.owner) if item.owner else None)
    for each in changes.permissions:
        os.chown(each.path, *accounts.ids(each.owner))
        os.chmod(each.path, each.mode)
    for path in changes.remove:
        ledger.give_back(path)
        del entry.files[path]
    # Not only `changes.labels`: a policy may have been installed since the host was observed.
    for path in entry.files:
        selinux.label(path)
    _place_bootstrap(component, arriving)
    for item in component.delivered:
        if item in changes.hold:
            os.chown(staging.path_for(item.path), *accounts.ids(item.owner))
            os.chmod(staging.path_for(item.path), item.mode)
        else:
            staging.discard(item.path)
    for path in [*replaced, *(each.path for each in changes.permissions)]:
        entry.files[path]["stamp"] = files.stamp(path) if path in replaced else None
    ledger.save(entry)
    ledger.drop_originals(changes.remove)
    start_record.note_program(entry, component.program, replaced)
    if component.package_files:
        _install_packages(component, entry, changes, deadline)
    _load_unit(changes, host, deadline)
    moving.move(component.name, component.store, deadline)


def _load_unit(changes: Changes, host: Observation, deadline: Deadline) -> None:
    # A package may have brought a unit of the same name since the host was observed.
    if changes.enable and not (host.units[changes.enable].exists or changes.packages or changes.package_files):
        systemd.introduce(changes.enable, deadline)
        return
    if changes.enable:
        systemd.enable(changes.enable, deadline)
    if changes.reload or changes.enable:
        systemd.reload(deadline)


def settle(component: Component) -> None:
    """The component is healthy as it is now: there is no going back from here."""
    _settle_entry(component)
    if component.store:
        moving.finish(component.name, component.store)


def _settle_entry(component: Component) -> None:
    entry = ledger.load(component.name)
    if entry is None or entry.settled:
        return
    # A kubelet that bootstraps overwrites its kubeconfig with an equivalent of its own.
    for file in component.files:
        if files.read_text(file.path) != file.content:
            files.write(file.path, file.content, file.mode)
    for path in entry.bootstrap:
        files.remove(path)
    ledger.save(dataclasses.replace(entry, settled=True, bootstrap=[], previous_version=""))
    Snapshot(component.name).drop()


def _announce(component: Component, changes: Changes, before: Entry, arriving: Mapping[str, str]) -> Entry:
    digests = {file.path: file.digest for file in files_on_host(component, before.files)}
    digests.update({item.path: arriving[item.path] for item in changes.promote})
    owned = dict(before.files)
    for path, digest in digests.items():
        if path not in owned and not before.salvaged:
            ledger.keep_original(path)
        if owned.get(path, {}).get("digest") != digest:
            owned[path] = {"digest": digest, "stamp": None}
    folders = [*component.directories, *map(os.path.dirname, digests)]
    folders += [component.store] if component.store else []
    created = {path for folder in folders for path in files.missing_directories(folder)}
    entry = Entry(
        name=component.name,
        version=component.version,
        previous_version=before.previous_version or (before.version if before.version != component.version else ""),
        files=owned,
        reads=[path for path in component.watched if path not in owned],
        bootstrap=sorted({*before.bootstrap, *(item.path for item in component.bootstrap if not _link_of(item))}),
        directories=sorted({*before.directories, *created}),
        data={**{path: ledger.names_in(path) for path in component.data}, **before.data},
        data_modes={**ledger.modes_of(set(component.data) - set(before.data)), **before.data_modes},
        sysctls={**kernel.read_all(component.sysctls), **before.sysctls},
        needs_directories=sorted(component.directories),
        packages=sorted({*before.packages, *changes.packages}),
        needs_packages=list(component.packages),
        unit=component.unit.name if component.unit else "",
        ports=[dataclasses.asdict(port) for port in component.ports],
        probes=[probes.to_record(probe) for probe in component.probes],
        teardown=list(component.teardown),
        afterwards=list(component.afterwards),
        folder=component.store if component.store else "",
        found_as=dict(before.found_as),
        accounts=before.accounts,
    )
    ledger.save(entry)
    return entry


def _install_packages(component: Component, entry: Entry, changes: Changes, deadline: Deadline) -> None:
    if component.package_files:
        entry.needs_packages += [packages.name_in(path, deadline) for path in component.package_files]
        ledger.save(entry)
    if not (wanted := [*changes.packages, *changes.package_files]):
        return

    def announce(names: list[str]) -> None:
        entry.packages = sorted({*entry.packages, *names})
        ledger.save(entry)

    packages.install(wanted, deadline, announce)
    provisions.displace_vendors(provisions.vendors(component, changes.packages), deadline)


def _link_of(item: File | Delivered) -> str:
    return item.link if isinstance(item, Delivered) else ""


def _place_bootstrap(component: Component, arriving: Mapping[str, str]) -> None:
    for item in component.bootstrap:
        if isinstance(item, File):
            files.write(item.path, item.content, item.mode)
        elif item.path in arriving:
            files.place(staging.path_for(item.path), item.path, item.mode)
            if item.link:
                files.point(item.link, item.path)
            staging.discard(item.path)
