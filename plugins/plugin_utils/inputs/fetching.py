"""Getting the programs that a plan sends to hosts."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from typing import Any

from ...module_utils.errors import SlipwayError
from ..artifacts.releases import BUILDS
from ..artifacts.store import Store
from ..planning.checks import disk_checks
from ..planning.plan import Plan, Refusal

# Host -> all that it is sent.
Files = dict[str, list[dict[str, Any]]]


def fetch_programs(plan: Plan, store: Store) -> Files:
    """Now, so that a missing release, a wrong checksum or a full disk stops the run before any host has changed."""
    sent: Files = {}
    settings, problems = plan.cluster.settings, []
    if settings.pull_from_mirror and (settings.bundle or "@" in settings.mirror):
        problems.append("slipway_pull_from_mirror needs a slipway_mirror without a login, and no slipway_bundle.")
    for host, step in ((host, steps["binaries"]) for host, steps in plan.host_steps.items() if "binaries" in steps):
        sent[host] = list(step.arguments["files"])
        for path, release in step.arguments["programs"].items():
            try:
                file = {"path": path, **vars(store.programs(*release)[path])}
            except SlipwayError as error:
                problems.append(f"{error} {BUILDS[release[0]].without}".rstrip())
                continue
            if settings.pull_from_mirror:
                file.update(url=store.url_of(*release), member=BUILDS[release[0]].programs[path])
            sent[host].append(file)
    if problems := problems or list(lack_of_room(plan, sent)):
        raise Refusal(problems)
    return sent


def lack_of_room(plan: Plan, files: Files) -> Iterator[str]:
    size_of = functools.cache(os.path.getsize)
    # A worker that fails then stops no other host, and must not hold up a removal or a restore.
    is_urgent = bool(plan.leaving) or plan.cluster.restoring
    for name, steps in plan.host_steps.items():
        if plan.read_only or (is_urgent and not plan.hosts[name].essential):
            continue
        sent = files.get(name, [])
        sizes = {file["path"]: size_of(file["source"]) for file in sent}
        uploaded = sum(sizes[file["path"]] for file in sent if "url" not in file)
        yield from (f"{name}: {each}" for each in disk_checks.of_steps(plan.hosts[name], steps, sizes, uploaded))
