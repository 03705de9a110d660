"""Plans the run once, on the controller, and hands each later task its slice."""

from __future__ import annotations

import dataclasses

from ..module_utils.errors import SlipwayError
from ..plugin_utils.actions.base import Action, Json
from ..plugin_utils.actions.gathering import Gathering
from ..plugin_utils.deadlines import Deadlines, Limits
from ..plugin_utils.planning import planner
from ..plugin_utils.planning.outline import outline
from ..plugin_utils.planning.plan import Plan, Refusal, Step
from ..plugin_utils.planning.stages import PHASE_STEPS
from ..plugin_utils.progress import CLUSTER


class ActionModule(Action):
    _requires_connection = False
    _VALID_ARGS = frozenset({"operation", "timeout"})

    def perform(self, arguments: Json) -> Json:
        operation = arguments.get("operation")
        if operation not in planner.OPERATIONS:
            raise SlipwayError(f"operation must be one of {', '.join(planner.OPERATIONS)}.")
        with self.bounded("planning"):
            gathered = Gathering(self.variables, self._templar, self.state, operation)
            settings = gathered.inventory.settings
            limits = Limits(settings.deadline, settings.phase_deadlines)
            Deadlines(self.state, limits).announce_run(
                operation=operation, cluster=settings.cluster_name, output_dir=str(gathered.output_dir())
            )
            addons = gathered.addons()
            selected = set(self.variables["ansible_play_hosts_all"])
            answers = gathered.answers(selected)
            controller = gathered.controller(answers, self._task.check_mode)
            plan = planner.plan(operation, gathered.inventory, answers, selected, controller, gathered.problems)
            _fetch_programs(plan, gathered)
        self.state.put(dataclasses.asdict(limits), "limits")
        self.state.put(addons, "addons")
        self.state.put(gathered.supplied_sources, "supplied")
        self.state.put(gathered.script_contents, "scripts")
        self.state.put({"shortfalls": plan.shortfalls, "advice": plan.advice}, "conclusion")
        self.state.forget("api", "lease", *self.state.keys("survey/"))
        self._publish(plan)
        for warning in plan.warnings:
            self._display.warning(warning)
        self._display.display(outline(plan, complete=self._task.check_mode or self._display.verbosity > 0))
        return {"changed": False, "hosts_to_change": list(plan.host_steps)}

    def _publish(self, plan: Plan) -> None:
        def slices(steps: dict[str, Step], essential: bool) -> Json:
            return {
                name: {
                    "arguments": step.arguments,
                    "reasons": step.reasons,
                    "halts": essential and not step.separable,
                    "best_effort": step.best_effort,
                }
                for name, step in steps.items()
            }

        owners = {host: slices(own, plan.hosts[host].essential) for host, own in plan.host_steps.items()}
        self.progress.publish({**owners, CLUSTER: slices(plan.cluster_steps, True)}, plan.plays)
        phases = {name: phase for phase, names in PHASE_STEPS.items() for name in names}
        work = [
            {"host": host, "phase": phases[name], "step": name, "reasons": step.reasons}
            for host, steps in plan.host_steps.items()
            for name, step in steps.items()
            if name in phases
        ]
        self.state.note("planned", work=work)


def _fetch_programs(plan: Plan, gathered: Gathering) -> None:
    """Now, so that a missing release or a wrong checksum stops the run before any host has changed."""
    problems = []
    for step in (steps["binaries"] for steps in plan.host_steps.values() if "binaries" in steps):
        for path, release in step.arguments.pop("programs").items():
            try:
                artifact = gathered.store.programs(*release)[path]
            except SlipwayError as error:
                problems.append(str(error))
            else:
                step.arguments["files"].append({"path": path, **dataclasses.asdict(artifact)})
    if problems:
        raise Refusal(problems)
