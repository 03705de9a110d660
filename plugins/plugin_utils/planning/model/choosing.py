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
from .cluster import Host, Survey

# Project -> the versions that the operator's bundle and image archives hold.
Held = Mapping[str, Sequence[str]]


def versions(
    settings: ClusterSettings,
    surveys: Collection[Survey],
    record: dict[str, Any] | None,
    controller: Controller,
    may_change: bool,
    hosts: Collection[Host],
) -> dict[str, str]:
    held = {**controller.held_versions}
    if settings.dns_mode == "pod" and (tags := _loaded_tags(controller, table.COREDNS_REPOSITORY)):
        held["coredns"] = tags
    given = {project: _given(project, settings, surveys, may_change) for project in table.DEFAULTS}
    for project in _unseen(settings, surveys, hosts) if record else ():
        named, kept = given[project], (record or {}).get("kept", {}).get(project)
        given[project] = (may_change and named) or kept or named or _unrecorded(project, controller, held)
    chosen = {project: given[project] or _offered(held, project, each) for project, each in table.DEFAULTS.items()}
    if not given["kubernetes"]:
        chosen["kubernetes"] = _offered(held, "kubernetes", _fitting_kubernetes(chosen, hosts))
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


def lives_with(surveys: Collection[Survey], kubernetes: str) -> bool:
    """Whether a node has settled on this series with a containerd that is too old for it."""
    least = version_key(table.nearest("kubernetes", kubernetes).containerd)
    return any(
        minor(kubelet) == minor(kubernetes) and version_key(containerd) < least and not is_raised(survey, kubernetes)
        for survey in surveys
        if (kubelet := survey.version_of("kubelet")) and (containerd := survey.version_of("containerd"))
    )


def _given(project: str, settings: ClusterSettings, surveys: Collection[Survey], may_change: bool) -> str:
    named: str = getattr(settings, f"{project}_version")
    if not may_change and project in ("kubernetes", "etcd"):
        # What joins must not be ahead of any member.
        lead = {"kubernetes": "kube-apiserver", "etcd": "etcd"}[project]
        return min({survey.version_of(lead) for survey in surveys} - {""}, key=version_key, default=named)
    return named or max(running_versions(surveys, project), key=version_key, default="")


def _unseen(settings: ClusterSettings, surveys: Collection[Survey], hosts: Collection[Host]) -> list[str]:
    """Programs that the cluster may run though no survey shows them: in pods, or on nodes that were not surveyed."""
    absent = [host for host in hosts if host.is_node and host.survey is None]
    has_runtime = any(host.has_our_runtime for host in absent)
    may_run = {
        "coredns": settings.dns_mode == "pod",
        "containerd": has_runtime,
        "runc": has_runtime,
        "yurthub": any(host.yurt_mode for host in absent),
    }
    return [project for project, may in may_run.items() if may and not running_versions(surveys, project)]


def _unrecorded(project: str, controller: Controller, held: Held) -> str:
    """Slipway 0.1.0 took its own default, or that of a bundle, which holds both the release and its image."""
    bundled = [each for each in held.get(project, ()) if each in controller.held_versions.get(project, ())]
    return bundled[0] if len(held.get(project, ())) == len(bundled) == 1 else table.UNRECORDED[project]


def _offered(held: Held, project: str, wanted: str) -> str:
    """Of those at hand, the newest up to the wanted series; or, if all are later, the oldest."""
    ranked = sorted(held.get(project) or [wanted], key=version_key)
    return next((each for each in reversed(ranked) if minor(each) <= minor(wanted)), ranked[0])


def _fitting_kubernetes(chosen: Mapping[str, str], hosts: Collection[Host]) -> str:
    """The default, or else the newest before it that goes with the runtime and the hubs."""
    last = minor(table.DEFAULTS["kubernetes"])
    if any(host.yurt_mode for host in hosts):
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
    is_asked = any(is_raised(survey, chosen["kubernetes"]) for survey in surveys)
    if version_key(now) >= least or not is_asked or lives_with(surveys, chosen["kubernetes"]):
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
