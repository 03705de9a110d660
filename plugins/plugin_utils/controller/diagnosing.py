"""Planning `diagnose`. Whatever would stop another operation's plan is a finding here."""

from __future__ import annotations

import contextlib
import dataclasses
import glob
import json
import traceback
from collections.abc import Iterator
from pathlib import Path

from ...module_utils.errors import SlipwayError
from ...module_utils.tasks.diagnosis import secret_values
from ..actions.base import Action, Json
from ..declarations import Operation
from ..diagnosis import pages, secret_inputs
from ..inputs.gathering import Gathering
from ..operations import SITE, STATUS
from ..pki.sealed import Sealed
from ..planning import planner
from ..planning.model import modelling
from ..planning.model.cluster import Answers, Silence, Survey
from ..planning.plan import Controller, Refusal
from ..planning.schedule.outline import outline
from ..planning.schedule.tasks import schedule
from ..planning.work import leasing
from ..report.status_table import table
from ..run.deadlines import Deadlines, Limits
from ..run.watchdog import watchdog
from ..settings.inventory import listing
from .publishing import publish

# For each part. Reading the addons may mean a download, on a day when the network is down.
PART_SECONDS = 120


@dataclasses.dataclass
class Case:
    """What the controller knows. It is not scrubbed yet, and so is kept sealed."""

    heading: str
    hosts: list[str]
    # What looks wrong: likely causes, and what `status` finds.
    first: list[str] = dataclasses.field(default_factory=list)
    wrong: list[str] = dataclasses.field(default_factory=list)
    refusals: list[str] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)
    gaps: list[str] = dataclasses.field(default_factory=list)
    pages: dict[str, str] = dataclasses.field(default_factory=dict)


def plan(run: Action, operation: Operation, chosen: set[str], of_play: Json) -> Json:
    with run.bounded("reading the inventory"):
        gathered = Gathering(run.variables, run._task, run.templates.render, run.state, operation)
    inventory, answers = gathered.inventory, gathered.answers(chosen)
    settings, (folder, why_there) = inventory.settings, gathered.output_dir(answers)
    limits = Limits(settings.deadline, settings.phase_deadlines)
    Deadlines(run.state, limits).announce_run(
        operation=operation.name, cluster=settings.cluster_name, output_dir=str(folder)
    )
    surveys = {name: each for name, each in answers.items() if isinstance(each, Survey)}
    asked = f"{len(surveys)} of {len(answers)} hosts answered"
    if left_out := inventory.hosts.keys() - chosen:
        asked += f"; --limit leaves out the logs of {listing(left_out, 4)}"
    case = Case(f"The cluster {settings.cluster_name} at {gathered.now:%F %T} UTC: {asked}.", list(inventory.hosts))
    case.warnings += filter(None, [why_there])

    secrets = set(secret_inputs.of_inventory(inventory, surveys.values()))
    secrets.update(secret_values.of_settings(f"{glob.escape(str(folder))}/*.conf"))
    with run.bounded("reading the variables"):
        play = {name: run.variables[name] for name in run.variables if name.startswith("ansible_play_")}
        values = {host: secret_inputs.read_variables(host, run._task, play, secrets) for host in inventory.hosts}
    controller = Controller(gathered.now, "", output_dir=str(folder), **of_play)
    with _noting(run, case, "reading the addons"):
        gathered.manifests(answers)
        secrets.update(secret_inputs.of_addons(gathered.addons), secret_inputs.of_addons(gathered.network))
    with _noting(run, case, "reading your files"):
        controller = gathered.controller(answers, folder, **of_play)
    _add_plans(run, case, gathered, answers, chosen, controller)
    with _noting(run, case, "describing the hosts"):
        case.first += pages.of_surveys(surveys, gathered.now)
        case.pages["variables.txt"] = pages.variables(values)
        case.pages["versions.txt"] = pages.versions(surveys)
        case.pages["certificates.txt"] = pages.certificate_dates(surveys)

    cluster = modelling.build(inventory, {}, chosen, controller)
    with _noting(run, case, "reading the hosts' records"):
        cluster = modelling.build(inventory, answers, chosen, controller)
    result = operation.planner(cluster, answers, controller, [])
    # It takes none. If another run has it, what looks wrong may be that run's unfinished work, so this comes first.
    leasing.add_lease(result, controller, [])
    case.first[:0] = result.warnings
    case.warnings = [each for each in case.warnings if each not in result.warnings]
    result.tasks = schedule(result, operation.order, list(controller.in_play))
    run.state.put(dataclasses.asdict(limits), "limits")
    Sealed(run.state).put({**dataclasses.asdict(case), "secrets": sorted(secrets)}, "case")
    publish(run.state, result, operation, controller.in_play)
    return {"changed": False, "hosts_to_change": []}


def _add_plans(
    run: Action, case: Case, gathered: Gathering, answers: Answers, chosen: set[str], controller: Controller
) -> None:
    """Those of `status` and of `site --check`."""
    given = gathered.inventory, answers, chosen, dataclasses.replace(controller, check_mode=True, left_out=frozenset())
    # These stand in if `status` cannot be worked out.
    case.wrong = [f"{name}: not reached: {each.reason}" for name, each in answers.items() if isinstance(each, Silence)]
    case.refusals += gathered.problems
    with _noting(run, case, "working out the status"):
        found = planner.plan(STATUS, *given, gathered.problems)
        assert found.status is not None
        case.wrong = list(found.status["attention"])
        case.warnings += found.warnings
        case.pages.update({"status.txt": table(found.status) + "\n", "status.json": json.dumps(found.status, indent=1)})
    with _noting(run, case, "working out the plan"):
        intended = planner.plan(SITE, *given, gathered.problems)
        case.warnings += intended.warnings
        case.pages["plan.txt"] = outline(intended, True, len(gathered.addons.objects), len(gathered.addons.charts))
    if case.refusals:
        case.pages["plan.txt"] = f"`site` would refuse. {Refusal(case.refusals)}"
    case.wrong = [each for each in case.wrong if each not in case.refusals]


@contextlib.contextmanager
def _noting(run: Action, case: Case, doing: str) -> Iterator[None]:
    try:
        with watchdog(min(PART_SECONDS, run.deadline.remaining()), doing):
            yield
    except Refusal as refusal:
        case.refusals += refusal.problems
    except (SlipwayError, OSError) as error:
        case.gaps.append(f"While {doing}: {error}")
    except Exception as error:  # a fault of Slipway's own is what a bug report is for
        where = traceback.extract_tb(error.__traceback__)[-1]
        case.gaps.append(
            f"Slipway failed while {doing}: {type(error).__name__} at {Path(where.filename).name}:{where.lineno}"
        )
