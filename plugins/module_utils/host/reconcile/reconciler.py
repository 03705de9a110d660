"""Makes the host match a list of components, as one change that either passes its gates or is undone."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...deadline import Deadline
from ...errors import DeadlineExceeded, SlipwayError, reworded
from ..system import files, systemd
from . import gates, installation, ledger, moving, named_files, probes, removal, staging
from .changes import UNKNOWN, Changes, compare
from .named_files import NamedFiles
from .observation import Observation, observe
from .resources import Component, Delivered
from .rollback import roll_back
from .snapshot import Snapshot

# How long a running unit that is up to date may be unhealthy before a restart is tried.
RECOVERY_SECONDS = 15
# A balancer notices a server within a few seconds, and a virtual address moves as fast.
WAY_SECONDS = 20
HIDDEN = "(hidden: it may hold a secret)\n"


@dataclass
class Reconciler:
    deadline: Deadline
    check_mode: bool = False
    wait: bool = True
    only_if_down: bool = False
    changes: list[str] = field(default_factory=list)
    diffs: list[dict[str, str]] = field(default_factory=list)
    tolerated: list[str] = field(default_factory=list)

    # Those that have had their first start, and are not known to be healthy yet.
    starting: list[Component] = field(default_factory=list)
    _begun: list[Component] = field(default_factory=list)

    def ensure(self, components: Sequence[Component]) -> None:
        self.begin(components)
        self.finish()

    def begin(self, components: Sequence[Component]) -> None:
        """If all of them are new to the host, there is nothing to go back to, and `finish` awaits the last ones."""
        for component in (each for each in components if each.store):
            moving.require(component.name, component.store)
        host = observe(self.deadline, components)
        work = [(component, self._arriving(component, host)) for component in components]
        with self._undoing():
            for component, arriving in work:
                if not may_start_beside(component, self.starting):
                    self._await_starting()
                changes = compare(component, host, arriving)
                if changes.restart and component.peers and not self.check_mode and self._is_healthy(component):
                    if self.only_if_down:
                        break
                    gates.await_peers(component.name, component.peers, self.deadline)
                self._begun.append(component)
                self._apply(component, changes, host, arriving)

    def finish(self) -> None:
        with self._undoing():
            self._await_starting()
        begun, self._begun = self._begun, []
        if self.wait and not self.check_mode:
            for component in begun:
                NamedFiles(component.name).keep(component.also_reads)
                installation.settle(component)
                NamedFiles(component.name).keep_only(component.also_reads)
            self._remove_unused()

    def remove(self, names: Sequence[str], with_data: bool = False) -> None:
        for name in names:
            if entry := ledger.load(name):
                self.changes += removal.describe(entry) or [f"forget {name}"]
                if not self.check_mode:
                    self.tolerated += removal.remove(entry, self.deadline, with_data)
                    self._remove_unused()

    @contextlib.contextmanager
    def _undoing(self) -> Iterator[None]:
        try:
            yield
        except (SlipwayError, OSError) as failure:
            begun, self._begun, self.starting = self._begun, [], []
            notes = [] if self.check_mode else roll_back([component.name for component in begun], self.deadline)
            notes += [note for each in begun if each.dispensable for note in self._withdraw(each.name)]
            raise reworded(failure, "\n".join([str(failure), *notes])) from None

    def _withdraw(self, name: str) -> list[str]:
        """After a rollback, only a component that has never been healthy is unsettled and without a snapshot."""
        entry = None if self.check_mode else ledger.load(name)
        if entry is None or entry.settled or entry.salvaged or Snapshot(name).exists():
            return []
        try:
            return [
                *removal.remove(entry, self.deadline.for_undoing()),
                f"{name} was rolled back: it is removed again.",
            ]
        except (SlipwayError, OSError) as failure:
            return [f"{name} could not be removed again: {failure}"]

    def _remove_unused(self) -> None:
        if emptied := named_files.remove_unused():
            removal.remove(emptied, self.deadline)

    def result(self) -> dict[str, Any]:
        return {
            "changed": bool(self.changes),
            "changes": self.changes,
            "diff": self.diffs,
            "ignored_errors": self.tolerated,
        }

    def _is_healthy(self, component: Component) -> bool:
        running = component.unit is None or systemd.state(component.unit.name, self.deadline).active
        return running and probes.first_problem(component.probes) is None

    def _arriving(self, component: Component, host: Observation) -> dict[str, str]:
        """The digests of what is staged for the component. Refuses if a file that it needs is nowhere."""
        expected = [item.path for item in (*component.delivered, *component.bootstrap) if isinstance(item, Delivered)]
        arriving = {path: staging.digest(path) for path in [*expected, *_held_for(component)] if path in host.staged}
        needed = [*(item.path for item in component.delivered), *component.reads]
        missing = [path for path in needed if path not in arriving and not os.path.isfile(path)]
        if missing and not self.check_mode:
            raise SlipwayError(
                f"{component.name} needs {', '.join(missing)}. Put each there first; "
                "slipway.k8s.binaries delivers programs."
            )
        return {**arriving, **dict.fromkeys(missing, UNKNOWN)}

    def _apply(self, component: Component, changes: Changes, host: Observation, arriving: dict[str, str]) -> None:
        self.changes += changes.describe()
        self.diffs += _diffs(changes)
        if self.check_mode:
            return
        entry = host.ledger.get(component.name)
        settled = entry is not None and entry.settled and entry.version == component.version
        is_gated = self.wait and bool(changes.restart or not settled)
        ways = [*component.ways, *(way for way in component.earlier_ways if not way.problem())] if is_gated else []
        held = [path for path in _held_for(component) if path in host.files and os.path.exists(staging.path_for(path))]
        self._keep_named(component, host)
        if changes.describe() or changes.reload or arriving or not settled:
            installation.install(component, changes, host, arriving, self.deadline)
        for path in held:
            named_files.take(path)
        if lacking := [each for each in component.named if each.required and not os.path.exists(each.path)]:
            listed = ", ".join(f"{each.path} (by {each.by})" for each in lacking)
            raise SlipwayError(f"{component.name} would read {listed}, which this host lacks. Put each there first.")
        if changes.restart and (obstacle := probes.first_problem(component.prerequisites)):
            raise SlipwayError(f"{component.name} was not started with its new files, because of {obstacle}.")
        if component.awaits and self.wait:
            gates.await_before_start(component.name, component.awaits, self.deadline, component.health_seconds)
        if component.unit:
            with _explained(component.unit.name):
                if self.wait and changes.restart and not (host.ledger or ways):
                    systemd.restart(component.unit.name, self.deadline)
                    self.starting.append(component)
                else:
                    self._run(component.unit.name, component, bool(changes.restart), settled)
                    gates.await_probes(component.name, ways, self.deadline, self.deadline.own_limit(WAY_SECONDS))
        elif component.probes and self.wait:
            gates.await_probes(component.name, component.probes, self.deadline, component.health_seconds)

    def _await_starting(self) -> None:
        while self.starting:
            component = self.starting.pop(0)
            if unit := component.unit:
                with _explained(unit.name):
                    self._run(unit.name, component, restart=False, settled=False)

    def _keep_named(self, component: Component, host: Observation) -> None:
        """Those that have no copy yet, and those that the operator has edited and restarted the unit with."""
        entry, named = host.ledger.get(component.name), NamedFiles(component.name)
        if not (component.also_reads and component.unit and entry):
            return
        if entry.settled or Snapshot(component.name).exists():
            named.keep(set(component.also_reads) - set(named.kept()))
        if entry.settled and self._is_healthy(component):
            started = systemd.state(component.unit.name, self.deadline).started
            named.keep(path for path in component.also_reads if started.get(path) == host.digest(path))

    def _run(self, unit: str, component: Component, restart: bool, settled: bool) -> None:
        if settled and self.wait and not restart:
            if self._recovers(unit, component):
                return
            self.changes.append(f"restart {unit}, which is unhealthy")
            restart = True
        if restart:
            systemd.restart(unit, self.deadline)
        if self.wait:
            gates.await_health(unit, [*component.probes, *component.gates], self.deadline, component.health_seconds)

    def _recovers(self, unit: str, component: Component) -> bool:
        seconds = 0 if component.unit and component.unit.oneshot else RECOVERY_SECONDS
        try:
            gates.await_health(unit, component.probes, self.deadline, seconds)
        except DeadlineExceeded:
            raise
        except SlipwayError:
            return False
        return True


def may_start_beside(component: Component, starting: Sequence[Component]) -> bool:
    return all(each.name in component.starts_beside for each in starting)


@contextlib.contextmanager
def _explained(unit: str) -> Iterator[None]:
    try:
        yield
    except SlipwayError as failure:
        raise type(failure)(f"{failure}\n{systemd.last_log(unit)}") from None


def _held_for(component: Component) -> list[str]:
    """Where the software may have left a new content for it: what it reads, and what it has read until now."""
    return named_files.operators(sorted({*component.also_reads, *NamedFiles(component.name).kept()}))


def _diffs(changes: Changes) -> list[dict[str, str]]:
    """Only text that Slipway renders: delivered files are binaries or secrets."""
    return [
        {
            "before_header": file.path,
            "after_header": file.path,
            "before": _showable(files.read_text(file.path)),
            "after": file.content,
        }
        for file in changes.write
    ]


def _showable(text: str) -> str:
    """Someone may have pasted a credential into a file of ours."""
    return HIDDEN if may_hold_secret(text) else text


def may_hold_secret(text: str) -> bool:
    return any(marker in text for marker in ("PRIVATE KEY", "client-key-data", "token:", '"token"', "password"))
