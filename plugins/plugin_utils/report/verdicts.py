"""Give each task, phase and run an outcome, and a reason that says what its deadline had to do with it."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from .history import Budget, Task


class Outcome(StrEnum):
    SUCCEEDED = "succeeded"
    SKIPPED = "skipped"
    IGNORED = "ignored"
    RESCUED = "rescued"
    FAILED = "failed"
    UNREACHABLE = "unreachable"
    TIMED_OUT = "timed_out"
    NOT_STARTED = "not_started"
    INTERRUPTED = "interrupted"
    UNFINISHED = "unfinished"


class Reason(StrEnum):
    NOT_EXCEEDED = "NodeDeadlineNotExceed"
    EXCEEDED = "NodeDeadlineExceed"
    PARENT_EXCEEDED = "ParentNodeDeadlineExceed"
    OMITTED = "NodeDeadlineOmitted"


class Verdict(NamedTuple):
    outcome: Outcome
    reason: Reason
    parent: str | None = None


# In what follows, `now` is the end of the run or the time of a checkpoint, and `cut` is the outcome
# of whatever was under way at that time.


def judge_task(task: Task, phase: str, now: float, cut: Outcome) -> Verdict:
    outcome = cut if task.ended is None else _task_outcome(task)
    if task.stopped_by in ("phase", "run"):
        return Verdict(outcome, Reason.PARENT_EXCEEDED, "run" if task.stopped_by == "run" else f"phase {phase}")
    if task.stopped_by == "task":
        return Verdict(outcome, Reason.EXCEEDED)
    # Ansible reports a result a moment late, so a task that its deadline did not stop ended in time.
    return Verdict(outcome, _reason_by_clock(task.budget, None if task.ended is None else task.started, now))


def judge_phase(tasks: Sequence[Task], budget: Budget, now: float, cut: Outcome | None) -> Verdict:
    """`cut` is None for a phase that is over."""
    attempted = [task for task in tasks if not task.skipped]
    stopped = [task for task in attempted if task.stopped_by in ("phase", "run")]
    if stopped:
        outcome = Outcome.NOT_STARTED if all(task.refused for task in attempted) else Outcome.TIMED_OUT
        if any(task.stopped_by == "phase" for task in stopped):
            return Verdict(outcome, Reason.EXCEEDED)
        return Verdict(outcome, Reason.PARENT_EXCEEDED, "run")
    if cut:
        return Verdict(cut, _reason_by_clock(budget, None, now))
    reason = _reason_by_clock(budget, _last_end(attempted), now)
    if any(task.fatal for task in attempted):
        return Verdict(Outcome.FAILED, reason)
    return Verdict(Outcome.SUCCEEDED if attempted else Outcome.SKIPPED, reason)


def judge_run(tasks: Sequence[Task], budget: Budget, now: float, cut: Outcome | None) -> Verdict:
    """`cut` is None for a run that reached its recap."""
    if any(task.stopped_by == "run" for task in tasks):
        return Verdict(cut or Outcome.TIMED_OUT, Reason.EXCEEDED)
    if cut:
        return Verdict(cut, _reason_by_clock(budget, None, now))
    failed = any(task.fatal or task.stopped_by == "phase" for task in tasks)
    reason = _reason_by_clock(budget, _last_end([task for task in tasks if not task.skipped]), now)
    return Verdict(Outcome.FAILED if failed else Outcome.SUCCEEDED, reason)


def judge_unstarted(phase: str, *, phase_expired: bool, run_expired: bool) -> Verdict:
    if phase_expired or run_expired:
        return Verdict(Outcome.NOT_STARTED, Reason.PARENT_EXCEEDED, f"phase {phase}" if phase_expired else "run")
    return Verdict(Outcome.NOT_STARTED, Reason.NOT_EXCEEDED)


def _task_outcome(task: Task) -> Outcome:
    if task.refused:
        return Outcome.NOT_STARTED
    if task.cause:
        return Outcome(task.handling or ("timed_out" if task.stopped_by else task.cause))
    if task.stopped_by or task.details.get("ignored_errors"):
        return Outcome.IGNORED
    return Outcome.SKIPPED if task.skipped else Outcome.SUCCEEDED


def _reason_by_clock(budget: Budget, ended: float | None, now: float) -> Reason:
    deadline = budget.deadline
    if deadline is None or now < deadline:
        return Reason.NOT_EXCEEDED
    return Reason.OMITTED if ended is not None and ended <= deadline else Reason.EXCEEDED


def _last_end(tasks: Sequence[Task]) -> float:
    return max((task.ended or task.started for task in tasks), default=0.0)
