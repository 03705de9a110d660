"""Plans the run once, on the controller, and hands each later task its slice."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path

from ..module_utils.errors import SlipwayError
from ..module_utils.host.reconcile.resources import digest_of
from ..plugin_utils.actions.base import Action, Json
from ..plugin_utils.inputs import output_folder
from ..plugin_utils.inputs.fetching import fetch_programs
from ..plugin_utils.inputs.gathering import Gathering
from ..plugin_utils.pki import authority
from ..plugin_utils.planning import planner
from ..plugin_utils.planning.outline import outline
from ..plugin_utils.planning.plan import Plan, Step
from ..plugin_utils.planning.specs import site_specs
from ..plugin_utils.planning.stages import PHASE_STEPS
from ..plugin_utils.report.status_table import table
from ..plugin_utils.requirements import unmet
from ..plugin_utils.run import collector
from ..plugin_utils.run.deadlines import Deadlines, Limits
from ..plugin_utils.run.progress import CLUSTER


class ActionModule(Action):
    _requires_connection = False
    _VALID_ARGS = frozenset({"operation", "stage", "timeout"})

    def perform(self, arguments: Json) -> Json:
        operation = arguments.get("operation")
        if operation not in planner.OPERATIONS:
            raise SlipwayError(f"operation must be one of {', '.join(planner.OPERATIONS)}.")
        with self.bounded("planning"), collector.paused():
            gathered = Gathering(self.variables, self._templar, self.state, operation)
            settings = gathered.inventory.settings
            limits = Limits(settings.deadline, settings.phase_deadlines)
            selected = set(self.variables["ansible_play_hosts_all"])
            answers = gathered.answers(selected)
            folder, why_there = gathered.output_dir(answers)
            Deadlines(self.state, limits).announce_run(
                operation=operation, cluster=settings.cluster_name, output_dir=str(folder)
            )
            manifests = gathered.manifests()
            controller = gathered.controller(answers, self._task.check_mode, arguments.get("stage") or "", folder)
            if network := manifests.get("network_objects", {}).get("objects"):
                controller = dataclasses.replace(controller, network_digest=digest_of(json.dumps(network)))
            plan = planner.plan(operation, gathered.inventory, answers, selected, controller, gathered.problems)
            _require_client(plan)
            fetch_programs(plan, gathered.supplies.store)
        self.state.put(dataclasses.asdict(limits), "limits")
        self.state.put(manifests, "manifests")
        self.state.put(controller.backup_file, "backup_file")
        self.state.put(authority.new_bootstrap_token(), "hub_token")
        self.state.put(plan.batches, "batches")
        self.state.put(gathered.supplied_sources, "supplied")
        self.state.put(gathered.script_contents, "scripts")
        self.state.put(
            {"shortfalls": plan.shortfalls, "advice": plan.advice, "status": bool(plan.status)}, "conclusion"
        )
        self.state.forget("api", "lease", *self.state.keys("survey/"), *self.state.keys("start/phase/"))
        if controller.foreign:
            self.state.put({"on_controller": True, "kubeconfig": controller.foreign.kubeconfig, "server": None}, "api")
        self._publish(plan)
        kept = [output_folder.keep_if_anothers(path, gathered.addresses()) for path in self._replaced(plan, folder)]
        for warning in filter(None, [why_there, *kept, *plan.warnings]):
            self._display.warning(warning)
        if plan.status:
            (folder / "status.json").write_text(json.dumps(plan.status, indent=1) + "\n")
            self._display.display(table(plan.status))
            return {"changed": False, "hosts_to_change": [], "status": plan.status}
        self._display.display(outline(plan, complete=self._task.check_mode or self._display.verbosity > 0))
        return {"changed": False, "hosts_to_change": list(plan.host_steps)}

    def _replaced(self, plan: Plan, folder: Path) -> list[Path]:
        """The files in the output folder that this operation is for."""
        if "bundle" in plan.cluster_steps and not (plan.cluster.settings.bundle_file or self._task.check_mode):
            return [Path(plan.cluster_steps["bundle"].arguments["file"])]
        return [folder / "status.json"] if plan.status else []

    def _publish(self, plan: Plan) -> None:
        def slices(steps: dict[str, Step], essential: bool) -> Json:
            return {
                name: {
                    "arguments": step.arguments,
                    "reasons": step.reasons,
                    "halts": step.halts or (essential and not step.separable),
                    "best_effort": step.best_effort,
                }
                for name, step in steps.items()
            }

        owners = {host: slices(own, plan.hosts[host].essential) for host, own in plan.host_steps.items()}
        self.progress.publish({**owners, CLUSTER: slices(plan.cluster_steps, True)}, plan.plays)
        for host, steps in plan.host_steps.items():
            if copies := steps["credentials"].arguments["copies"] if "credentials" in steps else []:
                secrets = site_specs.secret_files(plan.cluster, plan.hosts[host])
                self.state.put({path: secrets[path] for path in copies if path in secrets}, "secrets", host)
        phases = {name: phase for phase, names in PHASE_STEPS.items() for name in names}
        work = [
            {"host": host, "phase": phases[name], "step": name, "reasons": step.reasons}
            for host, steps in plan.host_steps.items()
            for name, step in steps.items()
            if name in phases
        ]
        self.state.note("planned", work=work)


def _require_client(plan: Plan) -> None:
    """Now, since the first step on the API comes after hosts have changed."""
    may_run_here = "api_access" in plan.cluster_steps and plan.cluster.settings.api_access != "host"
    if may_run_here and (problem := unmet("kubernetes")):
        raise SlipwayError(f"Nothing was changed. Unless slipway_api_access is host, {problem}")
