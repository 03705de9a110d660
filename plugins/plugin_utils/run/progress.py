"""The run's plan as its tasks see it, and how far they have come.

Each host's steps are in a file of their own, so that a task's cost does not grow with the cluster.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..declarations import CLUSTER, FAILURE
from .run_state import RunState


@dataclass(frozen=True)
class DueStep:
    name: str
    owner: str
    arguments: dict[str, Any]
    reasons: list[str]
    halts: bool  # its failure ends the run
    best_effort: bool
    owns: tuple[str, ...] = ()
    # As in the step's declaration.
    closing: bool = False
    after: str = ""
    guards_batch: bool = False


@dataclass(frozen=True)
class Failure:
    owner: str
    step: str
    message: str


class Progress:
    def __init__(self, state: RunState) -> None:
        self._state = state

    def publish(self, steps: Mapping[str, Mapping[str, Any]], helpers: Mapping[str, list[str]]) -> None:
        """`steps` maps each owner to its steps, and each step to the fields of a `DueStep`."""
        self._state.forget("halted", "failures", *(f"steps/{owner}" for owner in self._state.get("owners") or []))
        self._state.forget(
            *(key for kind in ("failed/", "helpers/", "began/", "done/") for key in self._state.keys(kind))
        )
        for owner, own in steps.items():
            # The cluster's steps name all nodes, and every host asks whether one of them is due.
            self._state.put(dict.fromkeys(own) if owner == CLUSTER else own, "steps", owner)
        for name, step in steps.get(CLUSTER, {}).items():
            self._state.put(step, "cluster_step", name)
        self._state.put(list(steps), "owners")
        closing = {name for own in steps.values() for name, step in own.items() if step.get("closing")}
        self._state.put(sorted(closing), "closing")
        for name, hosts in helpers.items():
            self.assign(name, hosts)

    def assign(self, name: str, hosts: list[str]) -> None:
        self._state.put(hosts, "helpers", name)

    def cancel(self, *names: str) -> None:
        """Take steps of the whole cluster out of the plan."""
        steps = self._state.get("steps", CLUSTER)
        self._state.put({name: step for name, step in steps.items() if name not in names}, "steps", CLUSTER)

    def assigned(self, name: str) -> list[str]:
        return list(self._state.get("helpers", name) or [])

    def planned(self, owner: str, name: str) -> DueStep | None:
        steps = self._state.get("steps", owner) or {}
        return DueStep(name, owner, **(steps[name] or self._state.get("cluster_step", name))) if name in steps else None

    def due(self, owner: str, name: str) -> DueStep | None:
        """The step, if it is to be done now."""
        step = self.planned(owner, name)
        if step is None or not step.closing:
            return None if self.is_stopped(CLUSTER if step and step.guards_batch else owner) else step
        is_owed = self.has_failed(owner) if step.after == FAILURE else self._state.get("began", owner, step.after)
        return step if is_owed or not step.after else None

    def is_stopped(self, owner: str) -> bool:
        return self.halted or (owner != CLUSTER and self.has_failed(owner))

    def begin(self, step: DueStep) -> None:
        self._state.put(True, "began", step.owner, step.name)

    @property
    def halted(self) -> bool:
        return self._state.get("halted") is not None

    def has_failed(self, host: str) -> bool:
        return self._state.get("failed", host) is not None

    def done_with(self, step: str) -> set[str]:
        return set(self._state.appended(f"done/{step}"))

    def succeed(self, step: DueStep) -> None:
        self._state.append(f"done/{step.name}", step.owner)

    def leave(self, step: DueStep, leftovers: list[str]) -> None:
        """What a step that went on past its errors could not remove."""
        self._add_failure(step, "left behind: " + "; ".join(leftovers))

    def blame(self, host: str, step: str, message: str) -> None:
        """For a host on whose account a step of the whole cluster failed."""
        self.fail(DueStep(step, host, {}, [], halts=False, best_effort=False), message)

    def fail(self, step: DueStep, message: str, halts: bool = False) -> None:
        self._add_failure(step, message)
        self._state.put(True, "failed", step.owner)
        if step.halts or halts or self._holds_up_others(step.owner):
            self.halt()

    def halt(self) -> None:
        self._state.put(True, "halted")

    def _add_failure(self, step: DueStep, message: str) -> None:
        self._state.append("failures", vars(Failure(step.owner, step.name, message)))

    def _holds_up_others(self, host: str) -> bool:
        """Whatever a canary fails at before it is proved, the other nodes must not get its change."""
        return host in self.assigned("canaries") and host not in self.done_with("proof")

    def failures(self) -> list[Failure]:
        return [Failure(**each) for each in self._state.appended("failures")]

    def unfinished(self) -> list[str]:
        """The owners of steps that have no outcome, as when Ansible fails a task before it starts."""
        closing = set(self._state.get("closing") or ())
        done_with, failed = functools.cache(self.done_with), {(each.owner, each.step) for each in self.failures()}
        return [
            owner
            for owner in self._state.get("owners") or []
            if any(
                owner not in done_with(name) and (owner, name) not in failed
                for name in self._state.get("steps", owner).keys() - closing
            )
        ]
