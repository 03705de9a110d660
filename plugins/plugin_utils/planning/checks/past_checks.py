"""Refusals of what an earlier Kubernetes, a container engine or a hardening baseline has left in effect on a host.

What is about to be installed is always checked. What runs already is checked only by `site` and `status`, so that no
such finding stands in the way of a `delete`, a `reboot` or a `restore`.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from ipaddress import ip_address, ip_network

from ....module_utils import layout
from ....module_utils.components import network, preparation, runtime
from ....module_utils.host.reconcile.resources import Component
from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE, WORKER
from ..model.cluster import Cluster, Host
from . import firewall_checks

# The file that each network writes for itself.
OWN_CONFIGS = {"bridge": network.CNI_CONFIG, "flannel": "10-flannel.conflist", "calico": "10-calico.conflist"}
# Another name of the same switch.
SYSCTL_ALIASES = {"net.ipv4.conf.all.forwarding": "1"}


def refusals(cluster: Cluster) -> Iterator[str]:
    audits = cluster.changes_versions and not cluster.restoring
    examined = [host for host in cluster.surveyed if host.selected and host.roles and (audits or is_new(host))]
    for host in examined:
        problems = list(_units(host, (entry.unit for entry in host.seen.host.ledger.values())))
        if host.is_node:
            problems += [*_network_configs(cluster, host), *_sysctls(cluster, host)]
        if host.is_node and is_new(host):
            problems += [*_other_cluster(host), *_flannel_links(cluster, host)]
            problems += () if _may_get_runtime(cluster) else _runtime(host)
        yield from (f"{host.name}: {problem}" for problem in problems)
    yield from firewall_checks.refusals(cluster, {host.name for host in examined})


def warnings(cluster: Cluster) -> Iterator[str]:
    for host in cluster.surveyed if _may_get_runtime(cluster) else ():
        for problem in _runtime(host) if host.selected and host.is_node and is_new(host) else ():
            yield f"{host.name}: unless your software or hooks see to this, its kubelet will fail: {problem}"


def of_new_components(host: Host, components: list[Component]) -> Iterator[str]:
    facts = host.seen.facts
    if facts.unit_faults:
        coming = {file.path for each in components for file in each.files}
        coming |= {item.path for each in components for item in each.delivered}
        new = (each.unit.name for each in components if each.unit and each.name not in host.seen.host.ledger)
        yield from _units(host, new, coming)
    if facts.held_back and (held := {name for each in components for name in each.packages} & set(facts.held_back)):
        names = " ".join(sorted(held))
        yield f"it needs {listing(held)}, which apt is told not to install. Run `apt-mark unhold {names}`."


def is_new(host: Host) -> bool:
    """To the cluster, or as a node."""
    had = set((host.seen.identity or {}).get("roles", ()))
    return "kubelet" not in host.seen.host.ledger and not (had & {CONTROL_PLANE, WORKER} if host.is_node else had)


def _is_ours(host: Host, path: str) -> bool:
    """Also a file of the operator's software, which only a run can correct."""
    return any(path in entry.files for entry in host.seen.host.ledger.values())


def _units(host: Host, units: Iterable[str], coming: Collection[str] = ()) -> Iterator[str]:
    for unit in units if host.seen.facts.unit_faults else ():
        for each in host.seen.facts.unit_faults.get(unit, []):
            path, missing = each["path"], each["missing"]
            if path.endswith(".service"):
                switch = "--runtime " if path.startswith("/run/") else ""
                yield f"{unit}.service is masked by {path}. Run `systemctl unmask {switch}{unit}`."
            elif not (path in coming or missing in coming or _is_ours(host, path) or _is_ours(host, missing)):
                yield (
                    f"{path} applies to {unit}.service and {each['fault']}. Remove that setting, the file or its "
                    "package, and run `systemctl daemon-reload`."
                )


def _network_configs(cluster: Cluster, host: Host) -> Iterator[str]:
    """A runtime uses the first file by name, and no other."""
    own = os.path.basename(OWN_CONFIGS.get(cluster.settings.network, ""))
    for position, config in enumerate(host.seen.facts.network_configs):
        path, name = config["path"], os.path.basename(config["path"])
        missing = [each for each in config["missing"] if each not in runtime.CNI_PLUGINS]
        if not own or name == own or _is_ours(host, path):
            continue
        if config["plugins"]:
            flaw = f"names the plugin {listing(missing)}, which is not in {layout.CNI_BIN_DIR}" if missing else ""
        else:
            flaw = "is not a valid network configuration"
        # On a node, a sound one is an addon's, such as Multus.
        if name < own and (is_new(host) or (flaw and not position)):
            consequence = f"It {flaw}, so no pod could start" if flaw else "Pods would join that network instead"
            yield f"{path} comes before the cluster's {own}. {consequence}. Move it out of {layout.CNI_CONFIG_DIR}."
        elif is_new(host) and not position and not flaw and config["plugins"] != ["loopback"]:
            yield (
                f"{path} is another network's, which pods would join until the cluster's {own} is written. Move it "
                f"out of {layout.CNI_CONFIG_DIR} until the host is a node."
            )


def _sysctls(cluster: Cluster, host: Host) -> Iterator[str]:
    ipv6 = preparation.IPV6_SYSCTLS if ":" in cluster.settings.pod_cidr else {}
    for pattern, (path, value) in host.seen.facts.later_sysctls.items():
        for name, wanted in {**preparation.SYSCTLS, **SYSCTL_ALIASES, **ipv6}.items():
            if fnmatchcase(name, pattern) and value != wanted and not _is_ours(host, path):
                yield (
                    f"{path} sets {pattern} to {value} and is applied after Slipway's settings, which would cut off "
                    f"the pods. Remove that line, or set it to {wanted}."
                )
    for module, path in host.seen.facts.barred_modules.items():
        yield f"{path} keeps the kernel module {module} from loading, and a node needs it. Remove its `install` line."


def _other_cluster(host: Host) -> Iterator[str]:
    facts = host.seen.facts
    for unit in facts.rivals:
        yield (
            f"{unit}.service is enabled, and two kubelets cannot share a host. Uninstall it, or run "
            f"`systemctl disable --now {unit}` and reboot."
        )
    if facts.kubelet_state:
        yield f"its kubelet would take up what an earlier one has left: {', '.join(facts.kubelet_state)}. Move it away."
    for program in facts.packet_filters.get("with_services", []):
        if not program.endswith(facts.iptables_backend):
            yield (
                f"`{program}-save` shows the KUBE- chains of an earlier cluster, which would still divert Services, "
                f"since iptables now uses {facts.iptables_backend}. Delete them, or reboot."
            )


def _flannel_links(cluster: Cluster, host: Host) -> Iterator[str]:
    """One that is within the cluster's ranges is refused as an overlap, whatever the network."""
    for link in host.seen.facts.addresses if cluster.settings.network == "flannel" else ():
        name, address = link["interface"], ip_address(link["address"])
        if name == "cni0" and not any(address in ip_network(each) for each in cluster.settings.pod_cidr.split(",")):
            yield f"Flannel needs cni0, which another network has at {address}. Run `ip link delete cni0`."


def _may_get_runtime(cluster: Cluster) -> bool:
    """The operator's software or hooks may be about to install or configure it."""
    return bool(cluster.settings.hooks or cluster.settings.software)


def _runtime(host: Host) -> Iterator[str]:
    if not host.settings.runtime_endpoint.endswith(layout.RUNTIME_SOCKET):
        return
    if host.seen.facts.runtime_lacks_cri:
        yield (
            f"{runtime.CONFIG} has cri in disabled_plugins, as Docker's package does, so no kubelet can use "
            "that containerd. Take it out, set SystemdCgroup = true for runc, and restart containerd."
        )
    elif host.seen.facts.lacks_containerd_socket:
        yield (
            f"slipway_runtime_endpoint names {layout.RUNTIME_SOCKET}, but no containerd runs there. Start yours; or, "
            "for Slipway's, take slipway_runtime_endpoint and slipway_image_loader away from this host."
        )


def of_leaving(host: Host) -> Iterator[str]:
    """For a host that is about to be cleaned."""
    if host.survey and "containerd" in host.seen.host.ledger and (guests := host.seen.facts.runtime_guests):
        yield (
            f"{host.name}: Slipway's containerd, which would be deleted with its data, also has containers or images "
            f"in the namespace {listing(guests)} (Docker's is moby). Remove them, or move them to another runtime."
        )
