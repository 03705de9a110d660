"""What the plan makes of Helm releases: refusals, the removals by name, the lease, and the time that charts get."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ....module_utils.kube.charts.history import foreign
from ....module_utils.kube.charts.model import Release
from ..model.cluster import Cluster
from ..plan import Controller, ListedCharts, Plan

# The steps that apply a set: the tag of each, and the variable that lists its charts.
SETS = {"addons": ("addons", "slipway_addons"), "network_objects": ("api", "slipway_network_manifests")}


def surveyed(cluster: Cluster) -> dict[Release, dict[str, Any]]:
    """As an API server has told them, if one was asked."""
    told = (host.seen.releases for host in cluster.essential if host.survey)
    return {Release(each["namespace"], each["name"]): each for each in next(filter(None, told), [])}


def add(plan: Plan, controller: Controller, problems: list[str]) -> None:
    found = surveyed(plan.cluster)
    for step, listed in controller.charts.items():
        if (work := plan.cluster_steps.get(step)) is None:
            continue
        (phase, variable), set_name = SETS[step], work.arguments.get("name", "addons")
        if phase not in controller.left_out:
            problems += (f"{variable}: {refusal}" for refusal in _foreign(listed, found, set_name))
        reasons = [
            f"remove {release}" if each["installed"] else f"forget {release}, which Slipway did not install"
            for release, each in found.items()
            if each["set"] == set_name and release not in listed.take_over and each["variable"] not in listed.keep
        ]
        if listed.seconds or reasons:
            arguments = {**work.arguments, "variable": variable, "ready_seconds": listed.seconds}
            leased = bool(listed.take_over or reasons)
            plan.cluster_steps[step] = replace(work, arguments=arguments, reasons=reasons, leased=leased)


def _foreign(listed: ListedCharts, found: dict[Release, dict[str, Any]], set_name: str) -> Iterator[str]:
    for release, takes_over in listed.take_over.items():
        if release in found and found[release]["set"] != set_name and not takes_over:
            yield foreign(release, found[release]["set"])
