"""Turn a history into the document that is stored as `report.json`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from .critical_path import critical_path
from .history import Budget, History, Phase, Step, Task
from .verdicts import Outcome, Reason, Verdict, judge_phase, judge_run, judge_task, judge_unstarted

FORMAT = 1

Json = dict[str, Any]

_TALLIES = {
    Outcome.SUCCEEDED: "success",
    Outcome.IGNORED: "ignore",
    Outcome.RESCUED: "ignore",
    Outcome.FAILED: "fail",
    Outcome.UNREACHABLE: "fail",
    Outcome.TIMED_OUT: "fail",
    Outcome.INTERRUPTED: "fail",
    Outcome.UNFINISHED: "unfinished",
}


def build(history: History, now: float, cut: Outcome | None = None) -> Json:
    """`cut` says why the run has no recap: it was interrupted, it failed outside a task, or it is unfinished."""
    tasks = [task for phase in history.phases for task in phase.tasks]
    run = judge_run(tasks, history.budget, now, cut)
    cut_task = Outcome.UNFINISHED if cut is Outcome.UNFINISHED else Outcome.INTERRUPTED

    by_host: dict[str, list[Json]] = defaultdict(list)
    for phase in history.phases:
        for task in phase.tasks:
            verdict = judge_task(task, phase.name, now, cut_task)
            by_host[task.host].append(_task(task, phase.name, verdict, history.started, now))

    unstarted = [step for steps in history.planned.values() for step in steps if not step.began]
    run_expired = any(task.stopped_by == "run" for task in tasks)
    expired = {phase.name for phase in history.phases if any(task.stopped_by == "phase" for task in phase.tasks)}
    for step in unstarted:
        verdict = judge_unstarted(step.phase, phase_expired=step.phase in expired, run_expired=run_expired)
        by_host[step.host].append(_step(step, verdict))

    # A phase with work to do that only skipped tasks has not started either.
    due = dict.fromkeys(step.phase for step in unstarted)
    phases = [
        _phase(phase, history, now, cut if phase is history.current_phase else None)
        for phase in history.phases
        if phase.name not in due or not all(task.skipped for task in phase.tasks)
    ]
    entered = {phase["name"] for phase in phases}
    never = judge_unstarted("", phase_expired=False, run_expired=run_expired)
    phases += [_unstarted(name, never) for name in due if name not in entered]

    return {
        "format": FORMAT,
        "run": {
            "playbook": history.playbook,
            "operation": history.operation,
            "cluster": history.cluster,
            "check_mode": history.check_mode,
            "started": datetime.fromtimestamp(history.started, UTC).isoformat(timespec="milliseconds"),
            "seconds": round(now - history.started, 3),
            "limit": history.budget.limit,
            **run._asdict(),
            "counts": _counts(entry for entries in by_host.values() for entry in entries),
            "kubeconfig": history.kubeconfig,
        },
        "phases": phases,
        "critical_path": critical_path(history, now, by_host),
        "hosts": [{"name": name, "counts": _counts(entries), "tasks": entries} for name, entries in by_host.items()],
    }


def tally(entry: Json) -> str | None:
    """The count that a task belongs to. Work that was skipped or only planned belongs to none."""
    if entry["outcome"] == Outcome.NOT_STARTED and entry["start"] is not None:
        return "fail"  # Refused by a deadline, which Ansible's recap counts as a failure too.
    return _TALLIES.get(entry["outcome"])


def deadline_note(entry: Json) -> str:
    """In words, the deadline that stopped a task, phase or run; empty if none did."""
    if entry["reason"] == Reason.PARENT_EXCEEDED:
        return "deadline of the run" if entry["parent"] == "run" else f"deadline of {entry['parent']}"
    return "its own deadline" if entry["reason"] == Reason.EXCEEDED else ""


def _counts(entries: Iterable[Json]) -> dict[str, int]:
    counts = Counter(filter(None, map(tally, entries)))
    return {"total": counts.total(), "success": counts["success"], "fail": counts["fail"], "ignore": counts["ignore"]}


def _task(task: Task, phase: str, verdict: Verdict, origin: float, now: float) -> Json:
    optional = {
        "cause": "timed_out" if task.stopped_by else task.cause,
        "changed": task.changed,
        "delegate": task.delegate,
        "awaiting": task.awaiting,
    }
    return {
        "name": task.name,
        "phase": phase,
        "action": task.action,
        "start": round(task.started - origin, 3),
        "seconds": round(max(0.0, (task.ended or now) - task.started), 3),
        "limit": task.budget.limit,
        **verdict._asdict(),
        **{name: value for name, value in optional.items() if value},
        **task.details,
    }


def _phase(phase: Phase, history: History, now: float, cut: Outcome | None) -> Json:
    budget = history.phase_budgets.get(phase.name, Budget())
    started = min((task.started for task in phase.tasks), default=now)
    ended = max((task.ended or now for task in phase.tasks), default=now)
    return {
        "name": phase.name,
        "start": round(started - history.started, 3),
        "seconds": round(max(0.0, ended - started), 3),
        "limit": budget.limit,
        **judge_phase(phase.tasks, budget, now, cut)._asdict(),
    }


def _step(step: Step, verdict: Verdict) -> Json:
    return {**_unstarted(step.name, verdict), "phase": step.phase, "action": None, "reasons": step.reasons}


def _unstarted(name: str, verdict: Verdict) -> Json:
    return {"name": name, "start": None, "seconds": None, "limit": None, **verdict._asdict()}
