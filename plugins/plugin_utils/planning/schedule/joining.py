"""Steps of the cluster that follow each other on one host are one task, since no host waits for another in between."""

from __future__ import annotations

import itertools
from dataclasses import replace

from ...declarations import API
from ..plan import Plan, Task


def joined(plan: Plan) -> list[Task]:
    """The plan's tasks as Ansible gets them. Each step keeps its own phase and deadline."""
    runs = itertools.groupby(enumerate(plan.tasks), lambda pair: _runner(plan, pair[1]) or pair[0])
    return [_as_one([task for _number, task in run]) for _runner, run in runs]


def asked_by(task: Task) -> str:
    """The list that names the task's host. A step on the API needs no connection while it runs on the controller."""
    return next((step.on for step in task.steps if step.on != API), API)


def _runner(plan: Plan, task: Task) -> list[str]:
    step = task.steps[0]
    # Keys would hide what the other steps say, and a closing step must start even if an earlier one loses its host.
    return plan.helpers.get(step.on, [])[:1] if task.of_cluster and not (step.secret or step.closing) else []


def _as_one(tasks: list[Task]) -> Task:
    if len(tasks) == 1:
        return tasks[0]
    steps = tuple(step for task in tasks for step in task.steps)
    work = {host: [step.name for step in steps] for host in tasks[0].work}
    phases = ", ".join(dict.fromkeys(step.phase for step in steps))
    return replace(tasks[0], title=f"Work on the cluster ({phases})", steps=steps, work=work)
