"""What the surveys show to be wrong with a cluster. Each fault has a name that outlasts changes in its wording."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from ....module_utils.components import backup_schedule
from ..model.cluster import Answers, Cluster, Host, Silence
from ..work import release_steps, upkeep
from . import notices, renewals

SILENCE, SURVEY, NODE, API, SERVICE, DRIFT = "silence", "survey", "node", "api", "service", "drift"


class Fault(NamedTuple):
    id: str
    kind: str
    text: str
    host: str = ""


def seen(cluster: Cluster, answers: Answers, now: datetime) -> list[Fault]:
    """All but drift, which takes a plan."""
    of_hosts = [fault for host in listed(cluster, answers) for fault in of_host(cluster, host, answers, cluster.nodes)]
    return [*of_hosts, *of_cluster(cluster, now)]


def listed(cluster: Cluster, answers: Answers) -> list[Host]:
    return [host for host in cluster.hosts.values() if host.name in answers or not host.listed_roles]


def of_host(cluster: Cluster, host: Host, answers: Answers, nodes: dict[str, dict[str, Any]] | None) -> Iterator[Fault]:
    def fault(name: str, kind: str, text: str) -> Fault:
        return Fault(f"{host.name}/{name}", kind, f"{host.name}: {text}", host.name)

    if host.survey is None:
        answer = answers.get(host.name)
        kind = SILENCE if isinstance(answer, Silence) and answer.unreachable else SURVEY
        yield fault("answer", kind, f"not reached: {why_silent(host, answers).splitlines()[0]}")
        return
    if nodes is not None and host.node_name in nodes and not nodes[host.node_name]["ready"]:
        yield fault("node", NODE, "its Node is not Ready")
    elif nodes is not None and host.node_name not in nodes and host.is_node and not _is_newcomer(cluster, host):
        yield fault("node", NODE, "the cluster has no Node for it")
    for name, state in units(host).items():
        if state != "healthy":
            yield fault(f"unit/{name}", SERVICE, f"{name}: {state}")


def _is_newcomer(cluster: Cluster, host: Host) -> bool:
    return cluster.formed and cluster.is_new(host)


def why_silent(host: Host, answers: Answers) -> str:
    answer = answers.get(host.name)
    return (answer.reason or "it gave no reason") if isinstance(answer, Silence) else "it is not in the inventory"


def units(host: Host) -> dict[str, str]:
    """Component -> `healthy`, or what is wrong."""
    survey, states = host.seen, host.seen.host.units
    health = {
        name: survey.problems.get(name, "healthy") if states[entry.unit].active else states[entry.unit].state
        for name, entry in survey.host.ledger.items()
        if entry.unit
    }
    return {**health, backup_schedule.NAME: survey.backup_trouble} if survey.backup_trouble else health


def of_cluster(cluster: Cluster, now: datetime) -> Iterator[Fault]:
    for host in (host for host in cluster.surveyed if host.seen.unproved):
        text = f"{host.name}: no pod has proved it since it last changed; `site` does"
        yield Fault(f"{host.name}/proof", SERVICE, text, host.name)
    if cluster.formed and cluster.nodes is None:
        yield Fault("api", API, "No API server answers.")
    for each in releases(cluster):
        if each["status"] != "deployed":
            text = "the Helm release {namespace}/{name}: its revision {revision} is {status}".format(**each)
            yield Fault("release/{namespace}/{name}".format(**each), SERVICE, text)
    for text in (*notices.about_keys(cluster, now), *renewals.failures(cluster), *upkeep.concerns(cluster)):
        # The first sentence says what is wrong. Sizes, and the details that follow, differ from one day to the next.
        yield Fault(re.sub(r"\d+ MiB", "", text.partition(". ")[0]), SERVICE, text)


def releases(cluster: Cluster) -> list[dict[str, Any]]:
    fields = ("namespace", "name", "revision", "status")
    return [{key: each[key] for key in fields} for each in release_steps.surveyed(cluster).values() if each["set"]]
