"""Planning `maintain`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils.host.records.maintenance import CLOSED, DONE
from ...settings.inventory import listing
from ..model import maintenance
from ..model.cluster import Answers, Cluster, Host, Silence, Unreached
from ..plan import Controller, Plan, TaskFile, Work
from ..schedule import groups
from ..work import proofs, turns
from . import rebooting


def plan(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    if not cluster.settings.maintain_tasks:
        problems.append("slipway_maintain_tasks is not set. Name a task file: `-e slipway_maintain_tasks=patch.yml`.")
    result, hosts = rebooting.choose(cluster, answers, controller, problems)
    problems += _silent(result.cluster, answers)
    if not (problems or hosts):
        problems.append("None of the selected hosts is in the cluster. Run `site` to add them.")
    if problems or not (file := controller.task_file):
        return result
    job = maintenance.job_for(result.cluster, hosts, file, controller)
    finished = {host.name for host in job.finished}
    due = [host for host in hosts if host.name not in finished]
    for host in due:
        _add_turn(result, host, job, file, controller)
    _add_drains(result, due)
    # One of them may be down, and then the cluster could spare no other.
    result.canaries = [name for name in result.turns if maintenance.is_cut_short(result.hosts[name])]
    if not controller.check_mode:
        proofs.add_to_turns(result, groups.near_turns(result))
    if set(job.record["hosts"]) <= finished | {host.name for host in due}:
        reasons = [] if due else ["note that all hosts are done"]
        result.cluster_steps["close_job"] = Work({"job": job.record, "stage": CLOSED}, reasons)
        result.assign(maintained=hosts)
    result.warnings += [*_passed_over(job, file), *rebooting.outages(cluster, due)]
    return result


def _silent(cluster: Cluster, answers: Answers) -> Iterator[str]:
    """If the tasks have cut a host off, each further run would cut off one more."""
    silences = ((name, answers.get(name)) for name, host in cluster.hosts.items() if host.selected)
    if names := [name for name, answer in silences if isinstance(answer, Silence) and answer.unreachable]:
        yield Unreached(
            f"{listing(names, 100)}: unreachable. If an earlier run was rebooting it, wait until it is back. To go on "
            f"without it, add `--limit '{','.join(f'!{name}' for name in names)}'`."
        )


def _add_turn(plan: Plan, host: Host, job: maintenance.Job, file: TaskFile, controller: Controller) -> None:
    def add(name: str, arguments: dict[str, object], *reasons: str) -> None:
        plan.add(host, name, Work(arguments, list(reasons), halts=True, in_turn=True))

    own = rebooting.arguments_for(plan.cluster, host, controller)
    if own["peers"]:
        add("gate", {"peers": own["peers"]})
    running = {"path": file.path, "seconds": plan.cluster.settings.maintain_timeout}
    tasks = f" ({', '.join(file.titles)})" if controller.check_mode else ""
    add("task_file", {**running, "job": job.record, "peers": own["peers"]}, f"run {file.path}{tasks}")
    add("settle", own, "reboot it if it then asks for that")
    add("note_done", {"job": job.record, "stage": DONE})


def _add_drains(plan: Plan, hosts: list[Host]) -> None:
    turns.add_drains(plan, hosts)
    for host in hosts:
        steps = plan.host_steps[host.name]
        for name in steps.keys() & {"drain", "uncordon"}:
            # `site` may have proved it since, and put it back in service.
            is_touched = maintenance.is_cut_short(host) and host.seen.unproved
            steps[name] = replace(steps[name], arguments={**steps[name].arguments, "is_touched": is_touched})


def _passed_over(job: maintenance.Job, file: TaskFile) -> Iterator[str]:
    if records := {host.name: host.seen.maintenance or {} for host in job.finished if host.selected}:
        age = max(record["age"] for record in records.values())
        ago = f"{age / 3600:.0f} h" if age >= 7200 else f"{age / 60:.0f} min" if age >= 120 else f"{age:.0f} s"
        outdated = [name for name, record in records.items() if record["job"]["digest"] != file.digest]
        yield (
            f"{listing(records, 100)}: passed over, since an unfinished `maintain` has run {file.name} there within "
            f"the last {ago}. "
            + (f"The file has changed since it ran on {listing(outdated, 100)}. " if outdated else "")
            + "To do every host again, add `-e slipway_maintain_anew=true`."
        )
