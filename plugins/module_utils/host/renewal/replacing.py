"""Putting a renewed certificate in place, so that the ledger, a rollback and the program all take it as right."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Mapping
from typing import Any

from ...deadline import Deadline
from ...errors import SlipwayError
from ..reconcile import gates, probes
from ..reconcile.resources import digest_of
from ..reconcile.unit_file import start_record_path
from ..records import state
from ..services.ways import Reaches
from ..system import files, systemd
from .memory import Memory

# It reads its certificates for each connection, from copies that its user may read.
REREADS = {"etcd": "/run/slipway-etcd"}
STEP_SECONDS = 180
RECOVERY_SECONDS = 5
WAY_SECONDS = 20


class Undone(SlipwayError):
    """The program was healthy before its restart, and not after it."""


def replace(memory: Memory, path: str, new: str) -> None:
    old = files.read_text(path)
    memory.begun[path] = {"old": old, "new": new}
    memory.save()
    _record(path, old, new)
    files.write(path, new, 0o644)


def resume(memory: Memory) -> None:
    """After a kill or a power cut, the ledger may be one step ahead of the file."""
    for path, pair in list(memory.begun.items()):
        current = files.read_text(path)
        if current in pair.values():
            _record(path, pair["old" if current == pair["new"] else "new"], current)
        else:
            del memory.begun[path]


def _record(path: str, old: str, new: str) -> None:
    """Only where the old one is on record, so that a file which somebody has changed stays known as that."""
    for pattern in (state.LEDGER, "previous/*/index.json"):
        for place in state.matching(f"{files.STATE_DIR}/{pattern}"):
            entry = state.load(place)
            if entry and entry["files"].get(path, {}).get("digest") == digest_of(old):
                entry["files"][path] = {"digest": digest_of(new), "stamp": None}
                state.save(place, entry)


def holders_of(paths: list[str]) -> dict[str, list[str]]:
    """Component -> those of the paths that it has. First come those that need no restart, and then as the paths do."""
    entries = filter(None, map(state.load, state.matching(f"{files.STATE_DIR}/{state.LEDGER}")))
    held = {entry["name"]: own for entry in entries if (own := [path for path in paths if path in entry["files"]])}
    return dict(sorted(held.items(), key=lambda item: (item[0] not in REREADS, paths.index(item[1][0]))))


class Holder:
    """A component that has certificates, as it runs now."""

    def __init__(self, name: str, paths: list[str]) -> None:
        self.name, self._paths = name, paths
        self._entry = state.load(f"{files.STATE_DIR}/ledger/{name}.json") or {"unit": "", "probes": []}
        self.unit: str = self._entry["unit"]
        self._running = systemd.state(self.unit, Deadline(STEP_SECONDS)) if self.unit else systemd.UnitState()
        self._probes = [probes.from_record(record) for record in self._entry["probes"]]

    @property
    def is_starting(self) -> bool:
        return self._running.state == "activating"

    def has_loaded(self, path: str) -> bool:
        return self._running.active and path in self._running.started

    def is_behind(self, path: str) -> bool:
        return self.has_loaded(path) and self._running.started[path] != digest_of(files.read_text(path))

    def is_healthy(self) -> bool:
        if not self.unit:
            return True
        try:
            gates.await_health(self.unit, self._probes, Deadline(STEP_SECONDS), RECOVERY_SECONDS)
        except SlipwayError:
            return False
        return True

    def require_unchanged(self) -> None:
        """Nobody is there to see what a restart makes of an edit, or of a run's unfinished change."""
        if self.name in REREADS:
            return
        started = {path: digest for path, digest in self._running.started.items() if path.startswith("/")}
        changed = [
            path
            for path, digest in started.items()
            if path not in self._paths and not (os.path.isfile(path) and files.file_digest(path) == digest)
        ]
        if changed or not self._entry["settled"]:
            what = f"{', '.join(changed)} has changed since it started" if changed else "a run's change is unfinished"
            raise SlipwayError(f"{self.unit} was not restarted, since {what}. Run `site`.")

    def take_up(self, memory: Memory, gate: Mapping[str, Any], new: Mapping[str, str], was_healthy: bool) -> None:
        """Replaces the files in `new`, and has the program load all that it is behind with."""
        if was_healthy and gate:
            gates.await_spared({self.name: gate}, Deadline(STEP_SECONDS))
        ways = [way for way in (Reaches(**each) for each in gate.get("ways", ())) if was_healthy and not way.problem()]
        for path, pem in new.items():
            replace(memory, path, pem)
        try:
            self._load(was_healthy)
            gates.await_probes(self.name, ways, Deadline(STEP_SECONDS), WAY_SECONDS)
        except SlipwayError as failure:
            if not (was_healthy and new):
                raise
            raise Undone(f"{failure} {self._put_back(memory, list(new))}") from None

    def _put_back(self, memory: Memory, paths: list[str]) -> str:
        for path in paths:
            replace(memory, path, memory.begun[path]["old"])
        try:
            self._load(True)
        except SlipwayError as failure:
            return f"Its previous certificates did not bring health back: {failure}"
        return "It has its previous certificates again, and is healthy."

    def _load(self, wait: bool) -> None:
        deadline = Deadline(STEP_SECONDS)
        if self.name in REREADS:
            self._hand_over()
        else:
            systemd.restart(self.unit, deadline)
        if wait:
            gates.await_health(self.unit, self._probes, deadline)

    def _hand_over(self) -> None:
        started = dict(self._running.started)
        for path in filter(self.has_loaded, self._paths):
            with contextlib.suppress(FileNotFoundError), tempfile.TemporaryDirectory() as folder:
                copy = os.stat(REREADS[self.name] + path)
                files.write(f"{folder}/copy", files.read_text(path), 0o400)
                files.place(f"{folder}/copy", REREADS[self.name] + path, 0o400, (copy.st_uid, copy.st_gid))
            started[path] = digest_of(files.read_text(path))
        lines = "".join(f"{digest}  {path}\n" for path, digest in started.items())
        files.write(start_record_path(self.unit), lines, 0o644)
