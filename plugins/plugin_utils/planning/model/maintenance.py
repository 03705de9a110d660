"""Which hosts an unfinished `maintain` has done, by their own records.

A *job* is one task file on some hosts. It takes one run, or more if a run stops. In doubt a host is done again.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from ....module_utils.host.records.maintenance import BEGUN, CLOSED, DONE
from ..plan import Controller, Plan, TaskFile
from .cluster import Cluster, Host

# Longer than a weekend, and shorter than the time to the next weekly run.
RESUME_SECONDS = 72 * 3600


@dataclass(frozen=True)
class Job:
    # As its hosts keep it.
    record: dict[str, Any]
    # Those that have done it, in this run's selection or not.
    finished: list[Host]


def job_for(cluster: Cluster, hosts: list[Host], file: TaskFile, controller: Controller) -> Job:
    records = [(host, record) for host in cluster.surveyed if (record := host.seen.maintenance)]
    # One host's word will do, since the run that closed it may have been killed before it told the others.
    closed = {record["job"]["id"] for _host, record in records if record["stage"] == CLOSED}
    names = {host.name for host in hosts}
    current = [
        (host, record)
        for host, record in records
        if 0 <= record["age"] <= RESUME_SECONDS
        and record["job"]["id"] not in closed
        and _is_of(record["job"], file)
        and not cluster.settings.maintain_anew
    ]
    overlapping = (record for _host, record in current if names.intersection(record["job"]["hosts"]))
    newest = min(overlapping, key=lambda record: float(record["age"]), default=None)
    anew = {"id": controller.holder["id"], "file": file.name, "digest": file.digest, "hosts": sorted(names)}
    if newest is None:
        return Job(anew, [])
    own = [(host, record) for host, record in current if record["job"]["id"] == newest["job"]["id"]]
    everyone = names.union(name for _host, record in own for name in record["job"]["hosts"] if name in cluster.hosts)
    finished = [host for host, record in own if record["stage"] == DONE]
    done = {host.name for host in finished}
    # Whoever names only hosts that are done wants them done again, unless just the job's last step was cut off.
    if names <= done and not (everyone <= done and newest["job"]["digest"] == file.digest):
        return Job(anew, [])
    return Job({**anew, "id": newest["job"]["id"], "hosts": sorted(everyone)}, finished)


def is_cut_short(host: Host) -> bool:
    return bool(host.seen.maintenance and host.seen.maintenance["stage"] == BEGUN)


def notices(plan: Plan) -> Iterator[str]:
    """For any run but the one that goes on with them. A node that has been proved since is back in service."""
    for host in filter(is_cut_short, plan.cluster.surveyed):
        record, steps = host.seen.maintenance or {}, plan.host_steps.get(host.name, {})
        is_open = host.seen.unproved if host.is_node else record["age"] <= RESUME_SECONDS
        if is_open and "task_file" not in steps:
            takes_nodes = host.is_node and host.selected and "nodes" in plan.cluster_steps and not plan.status
            yield (
                f"{host.name}: `maintain` stopped there with {record['job']['file']}, so it may be half patched. "
                + ("This run puts it back in service. " if takes_nodes or "uncordon" in steps else "")
                + "Run `maintain` again to finish it."
            )


def _is_of(job: dict[str, Any], file: TaskFile) -> bool:
    """The file may have been mended since, or lie elsewhere on this controller."""
    is_copy = job["digest"] == file.digest and PurePath(job["file"]).name == PurePath(file.name).name
    return bool(job["file"] == file.name or is_copy)
