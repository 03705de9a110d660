"""The run's plan as its tasks see it, and how far they have come.

Each host's steps are in a file of their own, so that a task's cost does not grow with the cluster.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .run_state import RunState

# Stands for the host of a step that is done once for all.
CLUSTER = ""
# These end the run in good order, so neither a failure nor a deadline keeps them from starting.
CLOSING_STEPS = frozenset({"undo", "release"})


@dataclass(frozen=True)
class DueStep:
    name: str
    owner: str
    arguments: dict[str, Any]
    reasons: list[str]
    halts: bool  # its failure ends the run


@dataclass(frozen=True)
class Failure:
    owner: str
    step: str
    message: str


class Progress:
    def __init__(self, state: RunState) -> None:
        self._state = state

    def publish(self, steps: Mapping[str, Mapping[str, Any]], plays: Mapping[str, list[str]]) -> None:
        """`steps` maps each owner to its steps, and each step to the fields of a `DueStep`."""
        self._state.forget("halted", "outcomes", *(f"steps/{owner}" for owner in self._state.get("owners") or []))
        self._state.forget(*self._state.keys("failed/"))
        for owner, own in steps.items():
            self._state.put(own, "steps", owner)
        self._state.put(list(steps), "owners")
        for name, hosts in plays.items():
            self.assign(name, hosts)

    def assign(self, play: str, hosts: list[str]) -> None:
        self._state.put(hosts, "play", play)

    def cancel(self, *names: str) -> None:
        """Take steps of the whole cluster out of the plan."""
        steps = self._state.get("steps", CLUSTER)
        self._state.put({name: step for name, step in steps.items() if name not in names}, "steps", CLUSTER)

    def assigned(self, play: str) -> list[str]:
        return list(self._state.get("play", play) or [])

    def hosts(self, play: str) -> list[str]:
        """Who takes part in a play, now that it is about to start."""
        hosts = self.assigned(play)
        if play == "closing":
            # The recap blames the host that reports the outcome.
            return sorted(hosts, key=lambda host: not self.has_failed(host))[:1]
        if play in CLOSING_STEPS:
            return [host for host in hosts if self.has_failed(host)]
        if self.halted:
            return []
        # A driver only lends its name to steps that run elsewhere.
        return hosts[:1] if play == "driver" else [host for host in hosts if not self.has_failed(host)]

    def due(self, host: str, name: str) -> DueStep | None:
        for owner in (host, CLUSTER):
            if step := (self._state.get("steps", owner) or {}).get(name):
                stopped = self.halted or (owner != CLUSTER and self.has_failed(owner))
                return None if stopped and name not in CLOSING_STEPS else DueStep(name, owner, **step)
        return None

    @property
    def halted(self) -> bool:
        return self._state.get("halted") is not None

    def has_failed(self, host: str) -> bool:
        return self._state.get("failed", host) is not None

    def succeed(self, step: DueStep) -> None:
        self._state.append("outcomes", {"owner": step.owner, "step": step.name})

    def fail(self, step: DueStep, message: str, halts: bool = False) -> None:
        self._state.append("outcomes", {"owner": step.owner, "step": step.name, "message": message})
        self._state.put(True, "failed", step.owner)
        if step.halts or halts:
            self._state.put(True, "halted")

    def failures(self) -> list[Failure]:
        return [Failure(**outcome) for outcome in self._state.appended("outcomes") if "message" in outcome]

    def unfinished(self) -> list[str]:
        """The owners of steps that have no outcome, as when Ansible fails a task before it starts."""
        ended = {(outcome["owner"], outcome["step"]) for outcome in self._state.appended("outcomes")}
        return [
            owner
            for owner in self._state.get("owners") or []
            if any((owner, name) not in ended for name in self._state.get("steps", owner).keys() - CLOSING_STEPS)
        ]
