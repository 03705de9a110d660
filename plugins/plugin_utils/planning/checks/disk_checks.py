"""Refusals of file systems that cannot take what a run would put on them."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ....module_utils import layout
from ....module_utils.host.inspection import places
from ....module_utils.host.reconcile.resources import UNIT_DIR, Component, Delivered, File
from ....module_utils.host.system import files
from ..model.cluster import Host
from ..specs import data_folders

MEGABYTE = 1_000_000
# For ledgers, units and certificates.
MARGIN = 2 * MEGABYTE
# etcd allocates two log files of 64 MB as it first starts.
ETCD_START = 130 * MEGABYTE
# Steps that write nothing to speak of.
LIGHT_STEPS = frozenset(
    {"drain", "reboot", "remove_services", "remove_etcd", "clean", "prehooks", "posthooks", "record"}
)
PACKAGE_FOLDERS = ("/usr/sbin", "/var/cache")


def of_new_components(host: Host, components: list[Component]) -> Iterator[str]:
    if not any(place["obstacle"] or place["noexec"] for place in host.seen.facts.places.values()):
        return
    new = [each for each in components if each.name not in host.seen.host.ledger]
    items: list[File | Delivered] = [item for each in new for item in each.files]
    items += [item for each in new for item in each.delivered]
    folders = [
        *(os.path.dirname(item.path) for item in items),
        *(path for each in new for path in (*each.directories, *each.data[:1])),
        *([files.STATE_DIR] if new else []),
        *(UNIT_DIR for each in new if each.unit),
    ]
    if any(name not in host.seen.host.packages for each in new for name in each.packages):
        folders += PACKAGE_FOLDERS
    yield from _unwritable(host, folders)
    yield from _noexec(host, [item.path for item in items if item.mode & 0o100])


def of_steps(host: Host, steps: Mapping[str, Any], sizes: Mapping[str, int], uploaded: int) -> Iterator[str]:
    """`sizes` are those of the files that the host is sent, by path. `uploaded` bytes go by way of Ansible's folder."""
    if not host.seen.facts.places or steps.keys() <= LIGHT_STEPS:
        return
    # Every path that a step is about to change is in its reasons.
    changed = [
        reason.partition(" ")[2]
        for step in steps.values()
        for reason in step.reasons
        if reason.startswith(("write /", "install /"))
    ]
    blocked = list(_unwritable(host, [files.STATE_DIR, *map(os.path.dirname, [*sizes, *changed])]))
    yield from blocked
    yield from _noexec(host, [path for path in sizes if path.startswith((layout.BIN_DIR, layout.CNI_BIN_DIR))])
    upload = _upload_place(host) if uploaded else None
    if upload and upload["obstacle"]:
        yield f"programs cannot be uploaded, since {upload['obstacle']}, or set ansible_remote_tmp to another folder."
    elif not blocked and sizes:
        yield from _shortages(host, _needs(host, steps, sizes), upload, uploaded)


def _place(host: Host, folder: str) -> dict[str, Any]:
    unknown = {"mount": "/", "device": 0, "free": None, "noexec": False, "obstacle": ""}
    return places.nearest(host.seen.facts.places, folder) or unknown


def _upload_place(host: Host) -> dict[str, Any] | None:
    folder = host.seen.facts.upload_folder
    if folder.startswith(("~/", "$HOME/")):
        return host.seen.facts.places.get(places.HOME)
    return _place(host, folder) if folder.startswith("/") else None


def _unwritable(host: Host, folders: Iterable[str]) -> Iterator[str]:
    found = defaultdict(list)
    for folder in sorted(set(folders)):
        found[_place(host, folder)["obstacle"]].append(folder)
    for obstacle, affected in found.items():
        if obstacle:
            yield f"Slipway must write to {affected[0]}, but {obstacle}."


def _noexec(host: Host, programs: Iterable[str]) -> Iterator[str]:
    # A program of the operator's that waits in Slipway's own folder runs from elsewhere.
    running = (path for path in sorted(programs, reverse=True) if not path.startswith(files.STATE_DIR))
    barred = {place["mount"]: path for path in running if (place := _place(host, os.path.dirname(path)))["noexec"]}
    for mount, path in barred.items():
        folder = os.path.dirname(path)
        yield (
            f"{path} could not run, since {mount} is mounted noexec. Take that option out of /etc/fstab and run "
            f"`mount -o remount,exec {mount}`, or give {folder} a mount of its own."
        )


def _needs(host: Host, steps: Mapping[str, Any], sizes: Mapping[str, int]) -> Iterator[tuple[str, int]]:
    """Folder and bytes, at the fullest moment. A file that is replaced is taken to be as large as its successor."""
    observed, staging = host.seen.host, _place(host, files.STATE_DIR)
    replaced = {path: size for path, size in sizes.items() if path in observed.files}
    yield files.STATE_DIR, sum(size for path, size in sizes.items() if path not in observed.staged)
    # The copies for a rollback.
    yield files.STATE_DIR, sum(replaced.values())
    # Within one mount, a staged file is linked into place.
    copied = [path for path in sizes if _place(host, os.path.dirname(path))["mount"] != staging["mount"]]
    yield from ((os.path.dirname(path), sizes[path]) for path in copied if path not in replaced)
    # An old program keeps its room until its unit restarts, and units take turns.
    largest = {os.path.dirname(path): sizes[path] for path in sorted(replaced.keys() & copied, key=sizes.__getitem__)}
    yield from largest.items()
    if not host.settings.runtime_endpoint:
        # containerd keeps an image both as it came and unpacked.
        images = sum(size for path, size in sizes.items() if path.startswith(layout.IMAGE_DIR))
        yield data_folders.wanted(host, "containerd"), 2 * images
    if steps.keys() & {"etcd", "etcd_join"} and not host.seen.has_etcd_data:
        yield data_folders.wanted(host, "etcd"), ETCD_START


def _shortages(
    host: Host, needs: Iterable[tuple[str, int]], upload: dict[str, Any] | None, uploaded: int
) -> Iterator[str]:
    totals: Counter[int] = Counter()
    users: dict[int, dict[str, dict[str, Any]]] = defaultdict(dict)
    for folder, size in ((folder, size) for folder, size in needs if size):
        place = _place(host, folder)
        totals[place["device"]] += size
        users[place["device"]][folder] = place
    # On the staging area's file system, an upload is only renamed.
    if upload and upload["device"] != _place(host, files.STATE_DIR)["device"]:
        totals[upload["device"]] += uploaded
        users[upload["device"]][f"{host.seen.facts.upload_folder} (ansible_remote_tmp)"] = upload
    for device, total in totals.items():
        place = next(iter(users[device].values()))
        if place["free"] is not None and place["free"] < total + MARGIN:
            yield (
                f"{place['mount']} has {place['free'] // MEGABYTE} MB free, but this run needs "
                f"{(total + MARGIN) // MEGABYTE + 1} MB there, for {', '.join(users[device])}. Make room."
            )
