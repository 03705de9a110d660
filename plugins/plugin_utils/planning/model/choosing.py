"""Which versions a cluster is to have: those named, else those that it has, else the best that are on offer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ....module_utils.host.inspection import lasting
from ...artifacts import version_table as table
from ...artifacts.releases import RELEASES
from ...artifacts.version_table import minor
from ...settings.values import version_key
from ...settings.variables import ClusterSettings
from ..plan import Controller
from .cluster import Survey

# Project -> the versions that the operator's bundle and image archives hold.
Held = Mapping[str, Sequence[str]]


def versions(
    settings: ClusterSettings,
    surveys: Collection[Survey],
    record: dict[str, Any] | None,
    controller: Controller,
    may_change: bool,
    has_hubs: bool,
) -> dict[str, str]:
    held = {**controller.held_versions}
    if settings.dns_mode == "pod" and (tags := _loaded_tags(controller, table.COREDNS_REPOSITORY)):
        held["coredns"] = tags
    given = {project: _given(project, settings, surveys, may_change) for project in table.DEFAULTS}
    # In pods, CoreDNS is in no host's ledger.
    if record and settings.dns_mode == "pod" and not running_versions(surveys, "coredns"):
        unrecorded = _offered(held, "coredns", table.UNRECORDED["coredns"])
        kept = record.get("kept", {}).get("coredns")
        given["coredns"] = (may_change and given["coredns"]) or kept or given["coredns"] or unrecorded
    chosen = {project: given[project] or _offered(held, project, each) for project, each in table.DEFAULTS.items()}
    if not given["kubernetes"]:
        chosen["kubernetes"] = _offered(held, "kubernetes", _fitting_kubernetes(chosen, has_hubs))
    if may_change and not settings.containerd_version and "containerd" not in settings.packaged:
        chosen["containerd"] = _brought_along(chosen, surveys, held)
    return chosen


def pause_image(settings: ClusterSettings, surveys: Collection[Survey], controller: Controller) -> str:
    """Nothing if neither the inventory, a node nor an archive says."""
    in_use = Counter(survey.host.settings.get("containerd", {}).get(lasting.PAUSE_IMAGE) for survey in surveys)
    running = next((image for image, _nodes in in_use.most_common() if image), "")
    return settings.pause_image or running or loaded_pause_image(controller)


def loaded_pause_image(controller: Controller) -> str:
    tags = _loaded_tags(controller, table.PAUSE_REPOSITORY, prefix="")
    return f"{table.PAUSE_REPOSITORY}:{max(tags, key=version_key)}" if tags else ""


def running_versions(surveys: Collection[Survey], project: str) -> set[str]:
    """With those that an interrupted change was about to leave."""
    names = [name for name, release in RELEASES.items() if release.project == project]
    names += ["yurthub-pod"] if project == "yurthub" else []
    entries = filter(None, (survey.host.ledger.get(name) for survey in surveys for name in names))
    return {version for entry in entries for version in (entry.version, entry.previous_version) if version}


def is_raised(survey: Survey, kubernetes: str) -> bool:
    """Whether the host's kubelet goes to a later series, or was going there when a run was cut short."""
    entry = survey.host.ledger.get("kubelet")
    had = (entry.previous_version or entry.version) if entry else ""
    return bool(had) and minor(had) < minor(kubernetes)


def _given(project: str, settings: ClusterSettings, surveys: Collection[Survey], may_change: bool) -> str:
    named: str = getattr(settings, f"{project}_version")
    if not may_change and project in ("kubernetes", "etcd"):
        # What joins must not be ahead of any member.
        lead = {"kubernetes": "kube-apiserver", "etcd": "etcd"}[project]
        return min({survey.version_of(lead) for survey in surveys} - {""}, key=version_key, default=named)
    return named or max(running_versions(surveys, project), key=version_key, default="")


def _offered(held: Held, project: str, wanted: str) -> str:
    """Of those at hand, the newest up to the wanted series; or, if all are later, the oldest."""
    ranked = sorted(held.get(project) or [wanted], key=version_key)
    return next((each for each in reversed(ranked) if minor(each) <= minor(wanted)), ranked[0])


def _fitting_kubernetes(chosen: Mapping[str, str], has_hubs: bool) -> str:
    """The default, or else the newest before it that goes with the runtime and the hubs."""
    last = minor(table.DEFAULTS["kubernetes"])
    if has_hubs:
        last = min(last, minor(table.nearest("yurthub", chosen["yurthub"]).kubernetes))
    fitting = [
        series.newest
        for series in table.of("kubernetes")
        if minor(series.newest) <= last and version_key(series.containerd) <= version_key(chosen["containerd"])
    ]
    return fitting[-1] if fitting else table.of("kubernetes")[0].newest


def _brought_along(chosen: Mapping[str, str], surveys: Collection[Survey], held: Held) -> str:
    """The containerd that a later Kubernetes needs, if it is one safe step away. Otherwise the checks ask for one."""
    now, least = chosen["containerd"], version_key(table.nearest("kubernetes", chosen["kubernetes"]).containerd)
    if version_key(now) >= least or not any(is_raised(survey, chosen["kubernetes"]) for survey in surveys):
        return now
    known = [
        each.newest for each in table.of("containerd") if minor(each.newest) <= minor(table.DEFAULTS["containerd"])
    ]
    fitting = [
        each
        for each in held.get("containerd") or known
        if version_key(each) >= least and table.is_safe_step("containerd", now, each)
    ]
    return max(fitting, key=version_key, default=now)


def _loaded_tags(controller: Controller, repository: str, prefix: str = "v") -> list[str]:
    """The versions of an official image among the archives that nodes get."""
    start = f"{repository}:{prefix}"
    names = {name for pieces in controller.payload.values() for piece in pieces for name in piece.image_names}
    tags = (name.removeprefix(start) for name in names if name.startswith(start))
    return [tag for tag in tags if all(part.isdecimal() for part in tag.split("."))]
