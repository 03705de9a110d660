"""Which changes of version a live cluster can take."""

from __future__ import annotations

from collections.abc import Iterator

from ...artifacts import version_table
from ...artifacts.releases import RELEASES
from ...artifacts.version_table import minor
from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE, ETCD
from ...settings.values import version_key
from .choosing import running_versions
from .cluster import Cluster, Host

KUBELET_LAG = 3


def running(cluster: Cluster, project: str, hosts: list[Host] | None = None) -> set[str]:
    members = [host.seen for host in (cluster.surveyed if hosts is None else hosts) if host.survey]
    return running_versions([each for each in members if each.formed or each.has_etcd_data], project)


def changes_on(cluster: Cluster, host: Host) -> list[str]:
    """The components of a host that are to get another version, or were getting one when a run was cut short."""
    entries = (entry for name, entry in host.seen.host.ledger.items() if name in RELEASES and entry.version)
    wanted = (
        entry for entry in entries if entry.previous_version or entry.version != cluster.version_on(host, entry.name)
    )
    return [entry.name for entry in wanted] if cluster.changes_versions and not cluster.restoring else []


def backs_out(cluster: Cluster) -> bool:
    return any(
        version_key(each) > version_key(cluster.versions["kubernetes"]) for each in running(cluster, "kubernetes")
    )


def refusals(cluster: Cluster) -> Iterator[str]:
    for project, oldest in version_table.OLDEST.items():
        if version_key(cluster.versions[project]) < version_key(oldest):
            yield f"slipway_{project}_version is {cluster.versions[project]}, but Slipway needs {oldest} or later."
    if cluster.changes_versions and not cluster.restoring:
        yield from _path(cluster, "kubernetes", CONTROL_PLANE, "kube-apiserver")
        yield from _path(cluster, "etcd", ETCD, "etcd")
        yield from _skew(cluster)
        yield from _left_ahead(cluster)


def _path(cluster: Cluster, project: str, role: str, lead: str) -> Iterator[str]:
    variable, wanted, now = f"slipway_{project}_version", cluster.versions[project], running(cluster, project)
    if now <= {wanted}:
        return
    members = cluster.having(role)
    leads = {version for host in members if host.survey and (version := host.seen.version_of(lead))} or {wanted}
    oldest, newest = min(leads, key=version_key), max(now, key=version_key)
    # An edge node that was offline for long is no sign of an upgrade under way.
    half_done = wanted in running(cluster, project, [host for host in cluster.surveyed if host.yurt_mode != "edge"])
    series = version_table.exact(project, wanted)
    stone = series.comes_from[0] if series and series.comes_from else None
    if not getattr(cluster.settings, f"{project}_version"):
        yield f"The cluster runs {project} {listing(now)}. Set {variable} to the one to finish with, or to go back to."
    elif refusal := jump(project, wanted, oldest, newest, half_done):
        yield refusal
    elif stone and version_key(oldest) < version_key(stone):
        yield f"{variable} is {wanted}, but every member must first run {stone} or later, and one runs {oldest}."
    elif leads != {wanted} and (absent := [host.name for host in members if not (host.survey and host.selected)]):
        yield (
            f"{listing(absent)}: unreachable or left out by --limit, but a change of {variable} needs every "
            f"{role} host."
        )


def jump(project: str, wanted: str, oldest: str, newest: str, half_done: bool) -> str:
    """Why a cluster that runs these cannot go straight to `wanted`. Empty if it can."""
    variable = f"slipway_{project}_version"
    if version_key(wanted) < version_key(newest) and not (half_done and minor(newest) <= _after(wanted)):
        return f"{variable} is {wanted}, but the cluster runs {newest} and cannot go back. Name that, or use `restore`."
    if minor(wanted) > _after(oldest):
        return (
            f"{variable} is {wanted}, but from {oldest} no minor version may be skipped. Go to "
            f"{_spelled(_after(oldest))} first."
        )
    return ""


def _skew(cluster: Cluster) -> Iterator[str]:
    """The API servers go first, so no kubelet may be too old for them even for that while."""
    wanted = cluster.versions["kubernetes"]
    if running(cluster, "kubernetes", cluster.having(CONTROL_PLANE)) <= {wanted}:
        return
    kubelets = {host.name: host.seen.version_of("kubelet") for host in cluster.surveyed}
    if late := [name for name, each in kubelets.items() if each and minor(wanted)[1] - minor(each)[1] > KUBELET_LAG]:
        yield (
            f"{listing(late)}: their kubelets would be more than {KUBELET_LAG} minor versions behind {wanted}. "
            "First run `site` with the control plane's version."
        )


def _left_ahead(cluster: Cluster) -> Iterator[str]:
    """A worker outside --limit is not surveyed, so its kubelet may already have the version that is given up."""
    wanted, servers = cluster.versions["kubernetes"], cluster.having(CONTROL_PLANE)
    left_out = [host.name for host in cluster.hosts.values() if host.is_node and not (host.selected or host.essential)]
    if left_out and any(minor(each) > minor(wanted) for each in running(cluster, "kubernetes", servers)):
        yield (
            f"{listing(left_out)}: --limit leaves these out, and their kubelets may be newer than the API servers "
            f"would be at {wanted}. Go back without --limit."
        )


def warnings(cluster: Cluster) -> Iterator[str]:
    named = cluster.settings.kubernetes_version
    if named and named != cluster.versions["kubernetes"]:
        yield (
            f"slipway_kubernetes_version is {named}, but only `site` upgrades: this run keeps "
            f"{cluster.versions['kubernetes']}."
        )


def _after(version: str) -> tuple[int, ...]:
    return minor(version)[0], minor(version)[1] + 1


def _spelled(numbers: tuple[int, ...]) -> str:
    return ".".join(map(str, numbers))
