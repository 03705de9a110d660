"""Which hosts an unfinished `maintain` has done, by their own records.

A *job* is one task file on some hosts. It takes one run, or more if a run stops. In doubt a host is done again.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from ....module_utils.host.records.maintenance import BEGUN, CLOSED, DONE
from ..plan import Controller, TaskFile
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
    job_id = newest["job"]["id"] if newest else controller.holder["id"]
    own = [(host, record) for host, record in current if record["job"]["id"] == job_id]
    names.update(name for _host, record in own for name in record["job"]["hosts"] if name in cluster.hosts)
    return Job(
        {"id": job_id, "file": file.name, "digest": file.digest, "hosts": sorted(names)},
        [host for host, record in own if record["stage"] == DONE],
    )


def is_cut_short(host: Host) -> bool:
    return bool(host.seen.maintenance and host.seen.maintenance["stage"] == BEGUN)


def _is_of(job: dict[str, Any], file: TaskFile) -> bool:
    """The file may have been mended since, or lie elsewhere on this controller."""
    is_copy = job["digest"] == file.digest and PurePath(job["file"]).name == PurePath(file.name).name
    return bool(job["file"] == file.name or is_copy)
