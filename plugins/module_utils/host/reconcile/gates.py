"""The checks before and after a member restarts."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...deadline import Deadline
from ...errors import SlipwayError
from ..system import systemd
from .probes import Probe, first_problem, from_record
from .resources import Peers

PEERS_SECONDS = 20
HEALTH_SECONDS = 120
CRASHES_ALLOWED = 1
# That costs more than a probe, and takes the processor from the unit that is starting.
ASK_SYSTEMD_SECONDS = 1


def await_peers(name: str, peers: Peers, deadline: Deadline) -> None:
    def shortfall() -> str | None:
        problems = [problem for probe in peers.probes if (problem := probe.problem())]
        healthy = len(peers.probes) - len(problems)
        if healthy >= peers.needed:
            return None
        return f"it needs {peers.needed} healthy on other hosts and has {healthy} ({'; '.join(problems)})"

    seconds = deadline.own_limit(PEERS_SECONDS)
    if obstacle := _outlasting(shortfall, seconds, f"the other members of {name}", deadline):
        raise SlipwayError(f"{name} was left as it is, since the cluster cannot spare it: {obstacle}.")


def await_spared(peers: Mapping[str, Any], deadline: Deadline) -> None:
    """Before a change of the whole host. `peers` has the `probes` and the count `needed` for each of its members."""
    for name, gate in peers.items():
        await_peers(name, Peers([from_record(record) for record in gate["probes"]], gate["needed"]), deadline)


def await_before_start(name: str, probes: Sequence[Probe], deadline: Deadline, seconds: float) -> None:
    seconds = deadline.own_limit(seconds)
    if obstacle := _outlasting(lambda: first_problem(list(probes)), seconds, f"what {name} needs", deadline):
        raise SlipwayError(f"{name} has waited {seconds:g} s for {obstacle}")


def await_health(unit: str, probes: Sequence[Probe], deadline: Deadline, seconds: float = HEALTH_SECONDS) -> None:
    await_running(unit, lambda: first_problem(list(probes)), deadline, seconds)


def await_probes(name: str, probes: Sequence[Probe], deadline: Deadline, seconds: float) -> None:
    """For what has no unit."""
    _await(name, lambda: first_problem(list(probes)), deadline, seconds)


def await_running(unit: str, obstacle_of: Callable[[], str | None], deadline: Deadline, seconds: float) -> None:
    """Wait until the unit runs and nothing is in the way. A unit that keeps crashing fails at once."""
    restarts: list[int] = []
    quiet = Deadline(ASK_SYSTEMD_SECONDS)

    def problem() -> str | None:
        nonlocal quiet
        fault = obstacle_of()
        if fault and quiet.remaining():
            return fault
        quiet = Deadline(ASK_SYSTEMD_SECONDS)
        state = systemd.state(unit, deadline.with_time_to_explain())
        restarts.append(state.restarts)
        if state.state == "failed" or state.restarts > restarts[0] + CRASHES_ALLOWED:
            raise SlipwayError(f"{unit} does not stay running.")
        return fault if state.active else f"the unit is {state.state}"

    _await(unit, problem, deadline, seconds)


def _await(name: str, problem: Callable[[], str | None], deadline: Deadline, seconds: float) -> None:
    is_usual = seconds == HEALTH_SECONDS
    seconds = deadline.own_limit(seconds) if is_usual else seconds
    if obstacle := _outlasting(problem, seconds, f"{name} to be healthy", deadline):
        way_out = "\nThat is the limit for health unless slipway_task_timeout is set." * is_usual
        raise SlipwayError(f"{name} was not healthy after {seconds:g} s: {obstacle}{way_out}")


def _outlasting(obstacle: Callable[[], str | None], seconds: float, awaited: str, deadline: Deadline) -> str | None:
    """The obstacle if it is still there after `seconds`. Only the caller's deadline counts as a missed one."""
    patience = Deadline(seconds)
    last: str | None = None

    def unless_out_of_patience() -> str | None:
        nonlocal last
        last = obstacle()
        return last if patience.remaining() else None

    deadline.wait(awaited, unless_out_of_patience)
    return last
