"""Undoing a change that has failed, and saying truly how that went."""

from __future__ import annotations

import time
from collections.abc import Sequence

from ...deadline import Deadline
from ...errors import SlipwayError
from ..services import etcd_version
from ..system import files, systemd
from . import gates, ledger, moving, probes
from .ledger import Entry
from .named_files import NamedFiles
from .resources import UNIT_DIR
from .snapshot import Snapshot

# A leader that has lost its API server either renews its lease at its next try, 2 s on, or ends.
LEADER_SECONDS = 3
DEPENDANTS_SECONDS = 20
# A unit -> those that end when it is away for long, and that systemd starts again.
DEPENDANTS = {
    "etcd": ("kube-apiserver", "kube-controller-manager", "kube-scheduler"),
    "kube-apiserver": ("kube-controller-manager", "kube-scheduler"),
}


def roll_back(names: Sequence[str], deadline: Deadline) -> list[str]:
    allowance = deadline.for_undoing()
    notes: list[str] = []
    # All files first: if the allowance ends early, the units still come back as they were.
    restored = [entry for name in names if (entry := _restore(name, notes, allowance))]
    try:
        if any(entry.unit for entry in restored):
            systemd.reload(allowance)
        for entry in restored:
            if entry.unit:
                _return_to(entry, allowance)
            notes.append(f"{entry.name} was rolled back to its previous files{' and is healthy' * bool(entry.unit)}.")
    except (SlipwayError, OSError) as failure:
        return [*notes, f"The rollback did not bring health back: {failure}"]
    return [*notes, *_await_dependants(restored, allowance)]


def _restore(name: str, notes: list[str], allowance: Deadline) -> Entry | None:
    """The component's entry, if it had to get any file back."""
    snapshot, named = Snapshot(name), NamedFiles(name)
    was_changing = snapshot.exists()
    try:
        # First, since only a member that runs can tell, and a move stops it.
        if was_changing and (converted := _converted(name)):
            snapshot.adopt_programs(converted)
            notes.append(f"{name} stays at {converted.version}: {converted.previous_version} would refuse its data.")
        # The program may have written in the new folder, so the copy in the old one is of no use.
        if folder := snapshot.folder():
            notes += moving.take_back(name, folder, allowance)
        put_back = named.put_back()
        notes += put_back
        replaced = was_changing and snapshot.restore()
        entry = ledger.load(name)
        named.keep_only(entry.reads if entry else ())
    except (SlipwayError, OSError) as failure:
        notes.append(f"The files of {name} could not be put back as they were: {failure}. Mend that, and run again.")
        return None
    if was_changing and not (replaced or put_back):
        notes.append(f"No file of {name} had been replaced, so there was nothing to undo.")
    return entry if replaced or put_back else None


def _converted(name: str) -> Entry | None:
    """The entry of a program that its stored data can no longer do without."""
    entry = ledger.load(name) if name == "etcd" else None
    return entry if entry and entry.previous_version and etcd_version.has_outgrown(entry.previous_version) else None


def _return_to(entry: Entry, allowance: Deadline) -> None:
    """Restart a unit whose files were put back, unless it never stopped running with them."""
    running = systemd.state(entry.unit, allowance)
    loaded = dict(running.started)
    # Until the reload, systemd may have restarted the failed definition over the files that were back.
    is_defined = loaded.pop("definition", "none") in files.read_text(f"{UNIT_DIR}/{entry.unit}.service").split()
    if not (running.active and is_defined and all(_has(path, digest) for path, digest in loaded.items())):
        systemd.restart(entry.unit, allowance)
    gates.await_health(entry.unit, _probes(entry), allowance)


def _has(path: str, digest: str) -> bool:
    try:
        return files.file_digest(path) == digest
    except OSError:
        return False


def _await_dependants(restored: list[Entry], allowance: Deadline) -> list[str]:
    """Otherwise the next run would find them between two starts, and plan to repair them."""
    names = dict.fromkeys(name for entry in restored for name in DEPENDANTS.get(entry.name, ()))
    entries = [entry for name in names if (entry := ledger.load(name)) and entry.settled]
    try:
        entries = [entry for entry in entries if systemd.state(entry.unit, allowance).state != "inactive"]
        time.sleep(min(LEADER_SECONDS, allowance.remaining()) if entries else 0)
        for entry in entries:
            gates.await_probes(entry.name, _probes(entry), allowance, allowance.own_limit(DEPENDANTS_SECONDS))
    except SlipwayError as failure:
        return [f"What depends on it is not back yet: {failure}"]
    return []


def _probes(entry: Entry) -> list[probes.Probe]:
    return [probes.from_record(record) for record in entry.probes]
