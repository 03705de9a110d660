"""Whether the versions go with each other, with each host, and with today's date.

A misfit that the run would bring about is refused. One that the cluster already lives with is a warning.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from ....module_utils import layout
from ...artifacts import version_table as table
from ...artifacts.version_table import minor
from ...settings.inventory import grouped, listing
from ...settings.values import version_key
from ..model import choosing
from ..model.cluster import Cluster, Host, Survey
from ..plan import Controller

# From this Linux on, an AppArmor profile without an ABI denies Unix sockets.
STRICT_APPARMOR = [6, 17]
# containerd has announced that this series no longer reads the logins of registries, but its prereleases still do.
WITHOUT_LOGINS = (2, 4)


@dataclass(frozen=True)
class Misfit:
    text: str
    is_refused: bool = False


def refusals(cluster: Cluster, controller: Controller) -> Iterator[str]:
    yield from _said(cluster, refused=True)
    yield from _missing_pause_image(cluster, controller)
    for project in () if cluster.formed else cluster.settings.packaged:
        is_known = project in controller.held_versions or choosing.running_versions(_surveys(cluster), project)
        if not (getattr(cluster.settings, f"{project}_version") or is_known):
            yield f"slipway_packaged has {project}. Set slipway_{project}_version to the version in your packages."


def warnings(cluster: Cluster, today: date) -> Iterator[str]:
    used = _used(cluster)
    ended = [
        f"{project} {series.name} on {series.ends}"
        for project, version in used.items()
        if (series := table.exact(project, version)) and series.ends and series.ends < today
    ]
    if ended:
        yield f"These have ended, and get no more security fixes: {', '.join(ended)}. See docs/versions.md to upgrade."
    for project, version in used.items():
        if fault := table.FAULTY.get((project, version)):
            yield f"{project} {version} {fault[0]}. Set slipway_{project}_version to {fault[1]} or later."
        if project in table.OLDEST and minor(version) > minor(table.of(project)[-1].newest):
            yield f"{project} {version} is newer than any that this Slipway was checked against."
    certified = table.exact("yurthub", used["yurthub"]) if "yurthub" in used else None
    if certified and minor(used["kubernetes"]) > minor(certified.kubernetes):
        yield f"OpenYurt certifies yurthub {used['yurthub']} only up to Kubernetes {certified.kubernetes}."
    yield from _said(cluster, refused=False)


def _surveys(cluster: Cluster) -> list[Survey]:
    return [host.seen for host in cluster.surveyed]


def _used(cluster: Cluster) -> dict[str, str]:
    """Without those that the cluster does not get from Slipway."""
    nodes = [host for host in cluster.hosts.values() if host.is_node]
    has_containerd = any(host.has_our_runtime for host in nodes)
    is_used = {
        "etcd": cluster.manages_etcd,
        "containerd": has_containerd,
        "runc": has_containerd,
        "yurthub": any(host.yurt_mode for host in nodes),
    }
    return {project: version for project, version in cluster.versions.items() if is_used.get(project, True)}


def _said(cluster: Cluster, refused: bool) -> Iterator[str]:
    is_usual = choosing.lives_with(_surveys(cluster), cluster.versions["kubernetes"])
    return grouped(
        (host.name, misfit.text)
        for host in cluster.surveyed
        if host.is_node
        for misfit in (*_of_kernel(cluster, host), *_of_runtime(cluster, host, is_usual))
        if (misfit.is_refused and host.selected) == refused
    )


def _of_kernel(cluster: Cluster, host: Host) -> Iterator[Misfit]:
    kubelet = cluster.version_on(host, "kubelet")
    if host.seen.facts.cgroup_version == 1:
        way_out = "Boot with systemd.unified_cgroup_hierarchy=1, for cgroup v2"
        if table.runs_on_cgroup_v1(kubelet):
            yield Misfit(f"Kubernetes has deprecated cgroup v1, and is to refuse it. {way_out}.")
        else:
            text = f"the kubelet {kubelet} does not run on cgroup v1. {way_out}, or set an older Kubernetes."
            yield Misfit(text, not (host.seen.version_of("kubelet") == kubelet and host.serves("kubelet")))


def _of_runtime(cluster: Cluster, host: Host, is_usual: bool) -> Iterator[Misfit]:
    kubelet, facts = cluster.version_on(host, "kubelet"), host.seen.facts
    least, is_raised = table.nearest("kubernetes", kubelet).containerd, choosing.is_raised(host.seen, kubelet)
    if host.settings.runtime_endpoint:
        if host.settings.runtime_endpoint.endswith(layout.RUNTIME_SOCKET) and (own := facts.containerd_version):
            if version_key(own) < version_key(least):
                text = f"Kubernetes {kubelet} needs containerd {least} or later, not {own}. Upgrade it yourself."
                yield Misfit(text, is_raised and not is_usual)
        elif is_raised and least != table.nearest("kubernetes", host.seen.version_of("kubelet")).containerd:
            yield Misfit(f"if the runtime there is containerd, Kubernetes {kubelet} needs {least} or later.")
        return
    now, wanted = host.seen.version_of("containerd"), cluster.version_on(host, "containerd")
    variable = "slipway_containerd_version"
    if version_key(wanted) < version_key(least):
        was_fit = bool(now) and version_key(now) >= version_key(least)
        # Within the table, a kubelet still starts on a runtime that nobody supports with it.
        may_not_start = not now and table.exact("kubernetes", kubelet) is None
        yield Misfit(
            f"Kubernetes {kubelet} needs containerd {least} or later, not {wanted}. Set {variable} to "
            f"{_next_runtime(now or wanted)}, and have it in slipway_bundle if you use one.",
            (is_raised and not is_usual) or was_fit or may_not_start,
        )
    if now and not table.is_safe_step("containerd", now, wanted):
        yield Misfit(f"containerd does not support going from {now} to {wanted} in one step. See docs/versions.md.")
    series = table.exact("containerd", wanted)
    fixed = series.apparmor_fixed if series else ""
    if (
        fixed
        and version_key(wanted) < version_key(fixed)
        and facts.apparmor
        and facts.kernel_version >= STRICT_APPARMOR
    ):
        yield Misfit(
            f"from Linux 6.17 on, the AppArmor profile of containerd {wanted} denies pods their Unix sockets. Set "
            f"{variable} to {table.nearest('containerd', wanted).newest} or later.",
            now != wanted,
        )
    if minor(wanted) >= WITHOUT_LOGINS and any(each.username for each in cluster.settings.registries.values()):
        yield Misfit(
            f"containerd {wanted} may ignore the logins in slipway_registries. If pulls fail, set {variable} to "
            f"{table.DEFAULTS['containerd']}, or give pods imagePullSecrets."
        )


def _next_runtime(version: str) -> str:
    safe = [each.newest for each in table.of("containerd") if table.is_safe_step("containerd", version, each.newest)]
    return safe[-1] if safe else table.DEFAULTS["containerd"]


def _missing_pause_image(cluster: Cluster, controller: Controller) -> Iterator[str]:
    """A newer bundle may hold another than the cluster keeps, and a new node has only what the bundle holds."""
    loaded = choosing.loaded_pause_image(controller)
    if cluster.settings.pause_image or not cluster.settings.bundle or not loaded:
        return
    lacking = [
        host.name
        for host in cluster.surveyed
        if host.has_our_runtime and host.selected and not host.seen.version_of("containerd")
        if not any(cluster.pause_image in piece.image_names for piece in controller.payload.get(host.name, []))
    ]
    if lacking:
        yield (
            f"{listing(lacking)}: the cluster's pause image is {cluster.pause_image}, but slipway_bundle holds "
            f"{loaded}. Set slipway_pause_image to the one that all nodes are to use."
        )
