"""What a node needs of its distribution: packages, kernel modules and settings."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ....module_utils import pod_networks
from ....module_utils.components import preparation
from ....module_utils.host.system import kernel_modules
from ...artifacts.software import Piece
from ...settings.inventory import listing
from ..model import enforcement
from ..model.cluster import Cluster, Host
from ..plan import Controller

REPOSITORIES = "/etc/yum.repos.d/"


def spec(cluster: Cluster, host: Host) -> preparation.Spec:
    facts = host.seen.facts
    # Both in any mode: the CNI plugins use iptables, and the guards nftables.
    packages = ["iptables", "nftables", *(["ipset"] if cluster.proxy_mode_on(host) == "ipvs" else [])]
    if _lacking(cluster, host) and (package := facts.lacking_modules["package"]):
        packages.append(package)
    ipv6 = ":" in cluster.settings.pod_cidr
    advertised = {route["interface"] for route in facts.routes if ipv6 and route["protocol"] == "ra"}
    interfaces = sorted(advertised - {"", *facts.ignoring_routers})
    return preparation.Spec(packages, host.settings.disable_swap, ipv6, interfaces, facts.network_manager)


def refusals(cluster: Cluster, host: Host, controller: Controller) -> Iterator[str]:
    """A node that runs already is no obstacle to an operation that does not prepare it."""
    is_examined = "kubelet" not in host.seen.host.ledger or (cluster.changes_versions and not cluster.restoring)
    if host.is_node and is_examined and (names := _lacking(cluster, host)) and (why := _obstacle(host, controller)):
        release = host.seen.facts.kernel_release
        if cluster.proxy_mode_on(host) == "ipvs" and set(names) & set(kernel_modules.IPVS):
            without = " Or choose another slipway_proxy_mode than ipvs." * (set(names) <= set(kernel_modules.IPVS))
        else:
            without = " Or set slipway_network_policy to false." * (set(names) <= set(kernel_modules.POLICIES))
        yield f"{host.name}: its kernel {release} lacks {listing(names)}, which a node needs. {why}{without}"


def _lacking(cluster: Cluster, host: Host) -> list[str]:
    settings, facts = cluster.settings, host.seen.facts
    mode = cluster.proxy_mode_on(host)
    needed = {*kernel_modules.ALWAYS, *(kernel_modules.IPVS if mode == "ipvs" else ())}
    if mode in ("iptables", "ipvs") or settings.network not in pod_networks.OPERATORS:
        needed.update(kernel_modules.MATCHES, [kernel_modules.TRANSLATOR] if facts.iptables_backend == "nft" else [])
    needed.update(kernel_modules.POLICIES if enforcement.runs_on(cluster, host) else ())
    return [name for name in facts.lacking_modules.get("names", []) if name in needed]


def _obstacle(host: Host, controller: Controller) -> str:
    """And the way out. Nothing if the run will install them."""
    found = host.seen.facts.lacking_modules
    if not (package := found["package"]):
        return "Install the modules of that kernel, or boot one that has them."
    return obstacle_to_package(
        package,
        found["obstacle"],
        controller.payload.get(host.name, []),
        bundling_host="runs this kernel",
        way_out=", or run `dnf install kernel-modules-extra` and reboot into the kernel that this brings",
    )


def obstacle_to_package(package: str, obstacle: str, pieces: list[Piece], bundling_host: str, way_out: str = "") -> str:
    """Nothing if the run can install this RPM. `obstacle` is what the host's own repositories have said."""
    names = (name for each in pieces for name in (os.path.basename(each.path), *each.members))
    if any(re.fullmatch(rf"{re.escape(package)}(-\d.*)?\.rpm", name) for name in names):
        return ""
    if any(each.kind == "offline" for each in pieces):
        return (
            f"The bundle lacks {package}. Make it again with a host that {bundling_host}, or give that file as a "
            "`pkg` in slipway_software."
        )
    # The operator's software comes first, and may bring the repository that has it.
    if not obstacle or any(each.path.startswith(REPOSITORIES) for each in pieces):
        return ""
    return f"{package} has them, but {obstacle.rstrip('.')}. Enable a repository that has it{way_out}."
