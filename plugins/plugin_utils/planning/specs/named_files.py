"""The files that flags and configurations name: which to survey, which wait for their reader, and which are lacking."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import Any

from ....module_utils import flags
from ....module_utils.components import worker
from ....module_utils.components.pieces.api_documents import ADMISSION_VARIABLE
from ....module_utils.host.reconcile.named_files import FILES, LINGERING, SOFTWARE
from ....module_utils.host.reconcile.resources import Component
from ....module_utils.host.reconcile.unit_file import all_files
from ...artifacts.software import Piece
from ...settings.inventory import grouped, listing
from ..model.cluster import Cluster, Host
from . import placed_files

# Program -> the variable with its flags.
VARIABLES = {
    "etcd": "etcd_args",
    "kube-apiserver": "apiserver_args",
    "kube-controller-manager": "controller_manager_args",
    "kube-scheduler": "scheduler_args",
    "kubelet": "kubelet_args",
    "kube-proxy": "kube_proxy_args",
    "containerd": "containerd_args",
    "coredns": "coredns_args",
    "keepalived": "keepalived_args",
}
CONFIGS = {"kubelet": "kubelet_config", "kube-proxy": "kube_proxy_config"}
# What ProtectHome hides.
HOMES = ("/home/", "/root/", "/run/user/")
# With a configuration file, kube-proxy takes only these, and those about logging, from its command line.
PROXY_FLAGS = ("config", "hostname-override", "init-only", "master", "v", "vmodule")


def to_survey(setting: Callable[[str], Any]) -> list[str]:
    """`setting` gives a host's variable, by its name without the prefix."""
    found = list(flags.named_for_haproxy(setting("haproxy_args")))
    for program, variable in VARIABLES.items():
        found += worker.named_by(program, setting(variable), setting(CONFIGS[program]) if program in CONFIGS else {})
    return sorted({each.path for each in found if each.path.isprintable()})


def referred(host: Host, pieces: list[Piece]) -> list[str]:
    """By the API server's configurations, as they will be."""
    known = {**host.seen.host.references, **{piece.path: list(piece.references) for piece in pieces}}
    known.update(placed_files.references(host))
    named = flags.named("kube-apiserver", host.settings.apiserver_args)
    return sorted({path for each in named if each.by in flags.REFERRING for path in known.get(each.path, ())})


def held(host: Host, components: list[Component], paths: Collection[str]) -> list[str]:
    """Those of the operator's files that an installed unit reads, so that they must not change before its turn."""
    observed = host.seen.host
    installed = [each for each in components if each.name in observed.ledger]
    read = {path for each in installed for path in (*each.also_reads, *observed.ledger[each.name].reads)}
    return sorted(path for path in paths if path in read and path in observed.files)


def refusals(cluster: Cluster, host: Host, components: list[Component]) -> Iterator[str]:
    naming = [(component, each) for component in components for each in component.named if each.required]
    if not naming:
        return
    observed = host.seen.host
    coming = {file.path for component in components for file in all_files(component)}
    coming.update(item.path for component in components for item in component.delivered)
    coming.update(path for component in components for path in (*component.reads, *component.directories))
    stated = {SOFTWARE: "software" in cluster.given, FILES: "files" in host.given}
    stated[LINGERING] = any(stated.values())
    entries = [observed.ledger[name] for name, is_stated in stated.items() if is_stated and name in observed.ledger]
    leaving = {path for entry in entries for path in entry.files} - coming
    for component, each in naming:
        path, start = each.path, f"{host.name}: {_where(component, each)} names"
        is_coming = path in coming or any(other.startswith(f"{path}/") for other in coming)
        is_there = path in observed.files or path in observed.directories
        if not path.isprintable() or "\\" in path:
            yield f"{start} {path!r}. Use a path without a backslash or a control character."
        elif component.unit and component.unit.settings.get("ProtectHome") and f"{path}/".startswith(HOMES):
            yield f"{start} {path}, but {component.name} cannot see home folders. Put the file under /etc."
        elif path in leaving:
            variable = "files" if any(each.name == FILES and path in each.files for each in entries) else "software"
            yield f"{start} {path}, which has left slipway_{variable} and would be removed. List it, or drop the flag."
        elif not (is_coming or is_there or _may_be_made(cluster, host, components)):
            yield f"{start} {path}, {_lack(cluster, host, each)}"


def _lack(cluster: Cluster, host: Host, named: flags.Named) -> str:
    is_kept = named.by == ADMISSION_VARIABLE and "admission" not in cluster.given
    # The backup is read only after the survey.
    if is_kept and cluster.restoring and not any("kube-apiserver" in each.seen.kept for each in cluster.surveyed):
        return (
            "as the backup has it. Deliver that file with slipway_files; or, if it is on the host already, set "
            "slipway_admission again."
        )
    return "which is not on the host. Put it there, or deliver it with slipway_files."


def _where(component: Component, named: flags.Named) -> str:
    if named.by.startswith("slipway_"):
        return named.by
    variables = VARIABLES if named.by.startswith("-") else CONFIGS
    return f"{named.by} in slipway_{variables.get(component.name, 'haproxy_args')}"


def _may_be_made(cluster: Cluster, host: Host, components: list[Component]) -> bool:
    """By a package or a prehook of this run. The host then looks for itself, before it touches the unit."""
    observed = host.seen.host
    own = [each for each in components if each.name == SOFTWARE]
    installs = any(name not in observed.packages for each in own for name in each.packages) or any(
        path not in observed.files for each in own for path in each.package_files
    )
    is_arriving = not host.seen.formed or any(event["type"] == "prehook" for event in host.seen.pending_hooks)
    hooks = (hook for hook in cluster.settings.hooks if hook.type.endswith("prehook") and hook.roles & host.roles)
    return installs or (is_arriving and any({"deploy", "join"} & set(hook.operations) for hook in hooks))


def warnings(cluster: Cluster) -> Iterator[str]:
    return grouped((host.name, doubt) for host in cluster.surveyed if host.selected for doubt in _doubts(host))


def _doubts(host: Host) -> Iterator[str]:
    given = flags.given("kube-proxy", host.settings.kube_proxy_args) if host.is_node else {}
    names = [name for name, value in given.items() if value is not None and not name.startswith("log")]
    if ignored := [f"--{name}" for name in names if name not in PROXY_FLAGS]:
        yield (
            f"kube-proxy ignores {listing(ignored)} in slipway_kube_proxy_args, since it has a configuration file. "
            "Use slipway_kube_proxy_config."
        )
    for path in to_survey(lambda name: getattr(host.settings, name)):
        if path.startswith(("/tmp/", "/var/tmp/", "/dev/shm/")):
            yield f"{path} may be gone after a reboot, and the program that reads it would not start. Put it in /etc."
