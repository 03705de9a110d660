"""What happened in a run, as Ansible's events and the journal tell it. Nothing is judged here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .details import SHORT_TEXT, lines_of
from .text import clean

Level = Literal["task", "phase", "run"]
Cause = Literal["failed", "unreachable"]
Handling = Literal["ignored", "rescued"]


@dataclass(frozen=True, slots=True)
class Budget:
    started: float = 0.0
    limit: float | None = None

    @property
    def deadline(self) -> float | None:
        return None if self.limit is None else self.started + self.limit


@dataclass(slots=True)
class Task:
    """One task on one host, or one step of a task that has several."""

    host: str
    name: str
    action: str
    started: float
    ended: float | None = None
    budget: Budget = Budget()
    awaiting: str | None = None
    delegate: str | None = None
    skipped: bool = False
    changed: bool = False
    cause: Cause | None = None
    handling: Handling | None = None
    stopped_by: Level | None = None
    # Tells a task that a deadline stopped from one that it kept from starting.
    worked: bool = False
    details: dict[str, Any] = field(default_factory=dict)
    # Ansible's id of it, and the number of its play or of that play's batch.
    id: str = ""
    play: int = 0
    # The title of each step that it has taken, and when that began.
    starts: tuple[tuple[str, float], ...] = ()

    @property
    def refused(self) -> bool:
        return self.stopped_by is not None and not self.worked

    @property
    def fatal(self) -> bool:
        return self.cause is not None and self.handling is None


@dataclass(slots=True)
class Phase:
    name: str
    tasks: list[Task] = field(default_factory=list)


@dataclass(slots=True)
class Step:
    """Work that the plan asks of a host."""

    host: str
    phase: str
    name: str
    reasons: list[str]
    began: bool = False


@dataclass
class History:
    started: float
    playbook: str = ""
    check_mode: bool = False
    operation: str | None = None
    cluster: str | None = None
    output_dir: str | None = None
    kubeconfig: str | None = None
    budget: Budget = Budget()
    phases: list[Phase] = field(default_factory=list)
    phase_budgets: dict[str, Budget] = field(default_factory=dict)
    # The phase under way; None until a play has its first task.
    current_phase: Phase | None = None
    plays: int = 0
    running: dict[tuple[str, str], Task] = field(default_factory=dict)
    planned: dict[tuple[str, str], list[Step]] = field(default_factory=dict)

    def enter_phase(self, name: str) -> Phase:
        if not self.phases or self.phases[-1].name != name:
            self.phases.append(Phase(name))
        self.current_phase = self.phases[-1]
        return self.current_phase

    def start(self, task_id: str, task: Task) -> Task:
        (self.current_phase or self.enter_phase("")).tasks.append(task)
        self.running[task.host, task_id] = task
        task.id, task.play = task_id, self.plays
        return task

    def finish(self, host: str, task_id: str, now: float) -> Task:
        task = self.running.pop((host, task_id))
        task.ended = now
        return task

    def take_back_rescue(self, host: str) -> None:
        tasks = reversed(self.current_phase.tasks if self.current_phase else [])
        if last := next((task for task in tasks if task.host == host and task.handling == "rescued"), None):
            last.handling = None

    def absorb(self, record: Mapping[str, Any]) -> None:
        """Take in a journal record. A task's records must come before `finish`, as its id can be used again."""
        match record["kind"]:
            case "run":
                self.budget = Budget(record["started"], record.get("limit"))
                self.operation = record.get("operation")
                self.cluster = record.get("cluster")
                self.output_dir = record.get("output_dir")
            case "phase":
                self.phase_budgets[record["name"]] = Budget(record["started"], record.get("limit"))
            case "task" | "expired":
                self._absorb_for_task(record)
            case "step" | "step_end":
                self._absorb_step(record)
            case "planned":
                for work in record["work"]:
                    step = Step(work["host"], work["phase"], work["step"], lines_of(work.get("reasons") or []))
                    self.planned.setdefault((step.host, step.name), []).append(step)
            case "began":
                self._strike_off(record["host"], record["step"])
            case "kubeconfig":
                self.kubeconfig = record["path"]

    def _absorb_for_task(self, record: Mapping[str, Any]) -> None:
        task = self.running.get((record["host"], record["task"]))
        if task is None:
            return
        if record["kind"] == "task":
            task.budget = Budget(record["started"], record.get("limit"))
            task.awaiting = clean(record.get("awaiting"), SHORT_TEXT) or None
        else:
            task.stopped_by = task.stopped_by or record["deadline"]
            task.worked |= record["began"]

    def _absorb_step(self, record: Mapping[str, Any]) -> None:
        task = self.running.get((record["host"], record["task"]))
        if task is None:
            return
        if record["kind"] == "step_end":
            task.ended, task.changed, task.details = record["ended"], record["changed"], record["details"]
            task.cause, task.delegate = record["cause"], record["delegate"]
            task.starts = tuple(map(tuple, record["starts"])) or task.starts
        else:
            # The only step of a task has no phase or entry of its own, and ends with the task.
            entry = self._entry_for(record, task) if "phase" in record else task
            entry.starts = ((record["title"], record["started"]),)

    def _entry_for(self, step: Mapping[str, Any], task: Task) -> Task:
        if task.ended is None and self.current_phase and self.current_phase.name == step["phase"]:
            task.name = step["title"]
            return task
        # The steps of the phase in which the task began were cancelled.
        if task.ended is None:
            task.ended, task.skipped = step["started"], True
        self.enter_phase(step["phase"])
        return self.start(step["task"], Task(task.host, step["title"], task.action, step["started"]))

    def _strike_off(self, host: str, name: str) -> None:
        # A host can have the same step in several phases, and a loop can begin it several times in one.
        steps = self.planned.get((host, name), [])
        phase = self.current_phase.name if self.current_phase else None
        for step in [step for step in steps if step.phase == phase] or steps[:1]:
            step.began = True
