"""What a proof has found of each node so far, and what that comes to."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from .run_state import RunState

Json = dict[str, Any]


@dataclass
class Finding:
    pod: Json | None = None  # its uid and addresses, once it runs
    service_address: str = ""
    dns_name: str = ""
    listen: bool = False  # another node's pod must reach it
    stays_owed: bool = False  # a later run must try again
    looked_out: bool = False
    reached: bool = False
    problem: str = ""
    # Witness -> why it did not reach the pod.
    missed: dict[str, str] = field(default_factory=dict)
    # The parts that cannot apply, each with the reason.
    skipped: list[str] = field(default_factory=list)
    events: list[str] = field(default_factory=list)

    @property
    def awaits_call(self) -> bool:
        return self.listen and self.looked_out and not (self.problem or self.reached)

    def verdict(self) -> str | None:
        """None only if each part has passed or cannot apply."""
        if self.problem:
            return self.problem
        if self.awaits_call and self.missed:
            return f"A pod on it is not reached from {' or '.join(self.missed)}: {next(iter(self.missed.values()))}"
        return None if self.looked_out and not self.awaits_call else "Its proof was not finished."


def first_finding(plan: Json, node: Json, witnesses: list[str], started: Json) -> Finding:
    """Once the pods have had their time to start. `witnesses` are the other nodes that could call it."""
    name = node["name"]
    if plan["canary"] and name in started["full"]:
        return Finding(problem="A pod does not start on it, since it runs as many pods as it may (maxPods).")
    if reason := started["skipped_nodes"].get(name):
        return Finding(skipped=[f"that a pod works, since {reason}"], stays_owed=name in started["full"])
    if name not in started["pods"]:
        return Finding(problem=started["problems"][name])
    unreached, unserved = node["why_unreached"], node["why_no_service"]
    if not unreached and not any(each in started["pods"] for each in witnesses):
        # The others may be waiting for the very change that the canary has.
        broken = [each for each in witnesses if each not in started["skipped_nodes"] and not plan["canary"]]
        if broken:
            return Finding(
                problem=f"No other node has a pod to reach it from. {broken[0]}: {started['problems'][broken[0]]}"
            )
        unreached = "no other node in this run can start a pod"
    unresolved = (
        "cluster DNS has no server yet" if plan["canary"] and (plan["dns_is_down"] or not started["has_dns"]) else ""
    )
    parts = {"is reached from another node": unreached, "reaches a Service": unserved, "resolves a name": unresolved}
    return Finding(
        pod=started["pods"][name],
        service_address="" if unserved else plan["service_address"],
        dns_name="" if unresolved else plan["dns_name"],
        listen=not unreached,
        skipped=[f"that its pod {part}, since {reason}" for part, reason in parts.items() if reason],
    )


class Findings:
    def __init__(self, state: RunState) -> None:
        self._state = state

    def forget(self) -> None:
        self._state.forget(*self._state.keys("finding/"), *self._state.keys("witness/"))

    def begin(self, plan: Json, nodes: dict[str, Json], witnesses: dict[str, str], started: Json) -> None:
        for host, name in witnesses.items():
            self._state.put(started["pods"].get(name), "witness", host)
        for host, node in nodes.items():
            others = [name for name in witnesses.values() if name != node["name"]]
            self.keep(host, first_finding(plan, node, others, started))

    def witness_pod(self, host: str) -> Json | None:
        pod: Json | None = self._state.get("witness", host)
        return pod

    def of(self, host: str) -> Finding | None:
        return Finding(**fields) if (fields := self._state.get("finding", host)) else None

    def keep(self, host: str, finding: Finding) -> None:
        self._state.put(dataclasses.asdict(finding), "finding", host)
