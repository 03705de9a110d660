"""Getting the programs that a plan sends to hosts."""

from __future__ import annotations

import dataclasses

from ...module_utils.errors import SlipwayError
from ..artifacts.releases import RELEASES
from ..artifacts.store import Store
from ..planning.plan import Plan, Refusal


def fetch_programs(plan: Plan, store: Store) -> None:
    """Now, so that a missing release or a wrong checksum stops the run before any host has changed."""
    settings, problems = plan.cluster.settings, []
    if settings.pull_from_mirror and (settings.bundle or "@" in settings.mirror):
        problems.append("slipway_pull_from_mirror needs a slipway_mirror without a login, and no slipway_bundle.")
    for step in (steps["binaries"] for steps in plan.host_steps.values() if "binaries" in steps):
        for path, release in step.arguments.pop("programs").items():
            try:
                file = {"path": path, **dataclasses.asdict(store.programs(*release)[path])}
            except SlipwayError as error:
                problems.append(str(error))
                continue
            if settings.pull_from_mirror:
                file.update(url=store.url_of(*release), member=RELEASES[release[0]].programs[path])
            step.arguments["files"].append(file)
    if problems:
        raise Refusal(problems)
