"""Planning the run once, on the controller."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path

from ...module_utils.errors import SlipwayError
from ..actions.base import Action, Json
from ..ansible_compat.plays import strategy_of, tags_by_level
from ..ansible_compat.templating import Templates
from ..ansible_compat.variable_sources import variables_on
from ..declarations import Operation
from ..fleet.running import arrival
from ..inputs import output_folder
from ..inputs.collecting import collect
from ..inputs.fetching import fetch_programs
from ..inputs.gathering import Gathering
from ..operations import OPERATIONS
from ..pki.sealed import Sealed
from ..planning import planner
from ..planning.plan import Plan
from ..planning.schedule import groups
from ..planning.schedule.outline import outline
from ..report.status_table import table
from ..requirements import unmet
from ..run import collector, partial_runs
from ..run.deadlines import Deadlines, Limits
from ..run.rounds import Rounds
from ..run.run_state import RunState
from ..settings import values
from . import diagnosing
from .publishing import publish


def plan(run: Action) -> Json:
    operation = OPERATIONS[run.variables["_slipway_operation"]]
    run.seconds, run.awaits = operation.planning_seconds, "the download of programs"
    # One command may plan several times.
    Rounds(run.state).forget()
    Sealed(run.state).forget()
    run.state.forget("api", "lease", "token", "verdict", *run.state.keys("issued/"))
    try:
        return run.within_deadline(lambda _arguments: _plan(run, operation), {})
    finally:
        run.state.forget(*(key for kind in ("survey/", "entered/", "start/phase/") for key in run.state.keys(kind)))


def in_play(state: RunState, variables: Json) -> list[str]:
    """The hosts that Ansible will give the later tasks to."""
    is_role = OPERATIONS[variables["_slipway_operation"]].is_role
    return [str(host) for host in variables["ansible_play_batch"] if not is_role or state.get("entered", host)]


def selected(state: RunState, variables: Json) -> set[str]:
    """A playbook also answers for the hosts that Ansible has dropped."""
    is_role = OPERATIONS[variables["_slipway_operation"]].is_role
    return set(in_play(state, variables) if is_role else variables["ansible_play_hosts_all"])


def _plan(run: Action, operation: Operation) -> Json:
    state, of_play = run.state, _of_play(run)
    if operation.diagnoses:
        return diagnosing.plan(run, operation, selected(state, run.variables), of_play)
    with run.bounded("planning"), collector.paused(), arrival.planning():
        gathered = Gathering(run.variables, run._task, run.templates.render, state, operation)
        settings, chosen = gathered.inventory.settings, selected(state, run.variables)
        limits = Limits(settings.deadline, settings.phase_deadlines)
        answers = gathered.answers(chosen)
        folder, why_there = gathered.output_dir(answers)
        Deadlines(state, limits).announce_run(
            operation=operation.name, cluster=settings.cluster_name, output_dir=str(folder)
        )
        arrival.surveyed(operation, gathered.inventory, answers, lambda host: _is_shared(run, host))
        manifests = gathered.manifests(answers)
        controller = gathered.controller(answers, folder, **of_play)
        result = planner.plan(operation, gathered.inventory, answers, chosen, controller, gathered.problems)
        _require_client(result)
        for host, files in fetch_programs(result, gathered.supplies.store).items():
            state.put(files, "files", host)
    if "bundle" in result.cluster_steps and not run.check_mode:
        with run.bounded("collecting the bundle"):
            wanted = result.cluster_steps["bundle"].arguments
            contents = collect(gathered, manifests, wanted, state.path("bundle"), run.warn)
        state.put(dataclasses.asdict(contents), "bundle_manifest")
    state.put(dataclasses.asdict(limits), "limits")
    state.put(manifests, "manifests")
    for step, read in (("addons", gathered.addons), ("network_objects", gathered.network)):
        Sealed(state).put([chart.as_json() for chart in read.charts], "charts", step)
    Sealed(state).put(dataclasses.asdict(gathered.supplies.tools), "tools")
    state.put(controller.backup_file, "backup_file")
    state.put(gathered.supplied_sources, "supplied")
    state.put(gathered.script_contents, "scripts")
    if controller.foreign:
        state.put({"on_controller": True, "kubeconfig": controller.foreign.kubeconfig, "server": None}, "api")
    publish(state, result, operation, controller.in_play)
    arrival.planned(result, controller.foreign)
    kept = [output_folder.keep_if_anothers(path, gathered.addresses()) for path in _replaced(result, folder)]
    for warning in filter(
        None, [why_there, *kept, *gathered.network.warnings, *gathered.addons.warnings, *result.warnings]
    ):
        run.warn(warning)
    if advice := _lack_of_forks(result, run.variables["ansible_forks"]):
        run.warn(advice)
    if result.status:
        (folder / "status.json").write_text(json.dumps(result.status, indent=1) + "\n")
        run.say(table(result.status))
        return {"changed": False, "hosts_to_change": [], "status": result.status}
    addon_objects = len(manifests.get("addons", {}).get("objects", []))
    run.say(outline(result, run.check_mode or run._display.verbosity > 0, addon_objects, len(gathered.addons.charts)))
    return {"changed": False, "hosts_to_change": list(result.host_steps)}


def _of_play(run: Action) -> Json:
    variables, strategy = run.variables, strategy_of(run._task)
    if not strategy.endswith(("linear", "debug")):
        raise SlipwayError(
            f"Nothing was changed. The play has the strategy {strategy}, but Slipway's gates need the hosts to keep in "
            "step. Give the play `strategy: linear`."
        )
    if run.target != run.host:
        raise SlipwayError("Nothing was changed. Slipway's roles work on their play's hosts. Take `delegate_to` away.")
    only, skipped = variables["ansible_run_tags"], variables["ansible_skip_tags"]
    ours = set(partial_runs.TAGS).difference(skipped)
    own = {tag for tags in tags_by_level(run._task) if not tags >= ours for tag in tags}
    return {
        "check_mode": run.check_mode,
        "shows_diffs": bool(run._task.diff),
        "stage": variables.get("_slipway_stage", ""),
        "in_play": tuple(in_play(run.state, variables)),
        "is_batch": set(variables["ansible_play_batch"]) != set(variables["ansible_play_hosts"]),
        "forks": int(variables["ansible_forks"]),
        "left_out": partial_runs.left_out(only, skipped, own),
    }


def _is_shared(run: Action, host: str) -> bool:
    """Among the clusters of a fleet."""
    templates = Templates(run._task.get_loader(), variables_on(host, run._task))
    return values.boolean(templates.value("fleet_shared") or False)


def _require_client(plan: Plan) -> None:
    """Now, since the first step on the API comes after hosts have changed."""
    may_run_here = "api_access" in plan.cluster_steps and plan.cluster.settings.api_access != "host"
    if may_run_here and (problem := unmet("kubernetes")):
        raise SlipwayError(f"Nothing was changed. Unless slipway_api_access is host, {problem}")


def _lack_of_forks(plan: Plan, forks: int) -> str:
    size = max(map(len, [*groups.near_turns(plan), *groups.far_turns(plan)]), default=0)
    if size <= forks:
        return ""
    return (
        f"A batch has {size} hosts, but Ansible works on {forks} at a time, so their turn takes longer. "
        f"Run with --forks {size}, or lower slipway_batch_size."
    )


def _replaced(plan: Plan, folder: Path) -> list[Path]:
    """The files in the output folder that this operation is for."""
    if "bundle" in plan.cluster_steps and not (plan.cluster.settings.bundle_file or plan.check_mode):
        return [Path(plan.cluster_steps["bundle"].arguments["file"])]
    return [folder / "status.json"] if plan.status else []
