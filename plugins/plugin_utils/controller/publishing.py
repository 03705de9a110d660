"""Leaving the plan in the run's state, where each later task finds its part."""

from __future__ import annotations

import itertools

from ..actions.base import Json
from ..declarations import CLUSTER, Operation, steps_in
from ..pki import authority
from ..pki.sealed import Sealed
from ..planning.plan import Plan, Refusal, Work
from ..planning.schedule.joining import asked_by, joined
from ..planning.specs import site_specs
from ..run import partial_runs
from ..run.progress import Progress
from ..run.rounds import Rounds
from ..run.run_state import RunState


def publish(state: RunState, plan: Plan, operation: Operation, hosts: tuple[str, ...]) -> None:
    declared = {step.name: step for step in steps_in(*operation.order)}

    def records(steps: dict[str, Work], essential: bool) -> Json:
        return {
            name: {
                **{field: getattr(work, field) for field in ("arguments", "reasons", "best_effort", "owns")},
                "halts": work.halts or (essential and not work.separable),
                **{field: getattr(declared[name], field) for field in ("closing", "after", "guards_batch")},
            }
            for name, work in steps.items()
        }

    owners = {host: records(own, plan.hosts[host].essential) for host, own in plan.host_steps.items()}
    groups = {**plan.helpers, "far": sorted(plan.far), "held": sorted(plan.held), "canaries": plan.canaries}
    Progress(state).publish({**owners, CLUSTER: records(plan.cluster_steps, True)}, groups)
    _seal_secrets(Sealed(state), plan)
    conclusion = {"shortfalls": plan.shortfalls, "advice": plan.advice, "status": bool(plan.status)}
    conclusion["refusal"] = str(Refusal(plan.refusals)) if plan.refusals else ""
    state.put({**conclusion, "is_role": operation.is_role}, "conclusion")
    state.put(True, partial_runs.UNCONCLUDED)
    alike = [list(tasks) for _title, tasks in itertools.groupby(joined(plan), lambda task: task.title)]
    Rounds(state).publish(
        [
            {
                **vars(task),
                "steps": [(s.name, s.title, s.given, s.phase if task.of_cluster else task.phase) for s in task.steps],
                "total": total,
                "on": asked_by(task),
                "file": task.steps[0].file,
                "secret": any(step.secret for step in task.steps),
            }
            for tasks in alike
            for total in [len({host for task in tasks for host in task.work})]
            for task in tasks
        ],
        hosts,
    )
    work = {
        (host, name): {"host": host, "phase": task.phase, "step": name, "reasons": plan.host_steps[host][name].reasons}
        for task in plan.tasks
        for host, names in ({} if task.of_cluster else task.work).items()
        for name in names
        if not declared[name].closing
    }
    state.note("planned", work=list(work.values()))


def _seal_secrets(sealed: Sealed, plan: Plan) -> None:
    for name in ("bootstrap_token", "hub_token"):
        sealed.put(authority.new_bootstrap_token(), name)
    for host, steps in plan.host_steps.items():
        if copies := steps["credentials"].arguments["copies"] if "credentials" in steps else []:
            files = site_specs.secret_files(plan.cluster, plan.hosts[host])
            if due := {path: files[path] for path in copies if path in files}:
                sealed.put(due, "files", host)
