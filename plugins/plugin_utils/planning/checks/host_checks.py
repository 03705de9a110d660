"""Refusals that concern one machine."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from urllib.parse import quote

from ....module_utils import layout
from ....module_utils.components import coredns, yurthub
from ....module_utils.components.pieces.checks import is_address, is_dns_name
from ....module_utils.host.reconcile.named_files import PROVIDERS, SOFTWARE
from ....module_utils.host.reconcile.resources import Component, Port
from ....module_utils.host.reconcile.unit_file import all_files
from ....module_utils.host.records import salvage
from ...settings.inventory import listing
from ...settings.roles import ETCD, YURT_MODES
from ...settings.values import version_key
from ..model import addresses
from ..model.cluster import Cluster, Host, Silence, Survey
from ..specs import data_folders
from . import disk_checks, past_checks

# Fresh certificates are backdated by five minutes, so this leaves a wide margin.
MAX_CLOCK_OFFSET = 60
EVERY_ADDRESS = ("", "*", "0.0.0.0", "::")
SUDOERS = "`sudo -l` shows it, and /etc/sudoers or a file in /etc/sudoers.d has it"
# What a failed survey says -> the way out.
SUDO_ADVICE = {
    "must have a tty|terminal is required to run": (
        f"sudo's policy has requiretty ({SUDOERS}). Add `Defaults:USER !requiretty` for the login user."
    ),
    "sudo password|password is required": "Give the login user's password with --ask-become-pass.",
    "not in the sudoers|not allowed to (execute|run)|may not run sudo": "Allow the login user all commands in sudoers.",
    r"python[\d.]*: Permission denied": (
        f"sudo's policy may have noexec ({SUDOERS}). Add `Defaults:USER !noexec` for the login user."
    ),
}


def refusals(cluster: Cluster, answers: Mapping[str, Survey | Silence]) -> Iterator[str]:
    yield from unfit(cluster, answers)
    for host in cluster.surveyed:
        if host.roles and not any(_unsupported(host.seen)):
            problems = [*_address(cluster, host), *_clock(host.seen), *_strangers(host), *_runtime(host)]
            yield from (f"{host.name}: {problem}" for problem in problems)
            yield from edge(cluster, host)
    yield from _names(cluster)


def unfit(cluster: Cluster, answers: Mapping[str, Survey | Silence]) -> Iterator[str]:
    for name, answer in sorted(answers.items()):
        if isinstance(answer, Silence) and not answer.unreachable and name in cluster.hosts:
            yield f"{name}: the survey failed: {explained(answer.reason)}"
    for host in cluster.surveyed:
        yield from (f"{host.name}: {problem}" for problem in _unsupported(host.seen))


def explained(reason: str) -> str:
    """Why a survey failed, with the way out if sudo is the cause."""
    advice = (text for sign, text in SUDO_ADVICE.items() if re.search(sign, reason))
    return f"{reason.rstrip('.')}. {way_out}" if (way_out := next(advice, "")) else reason


def edge(cluster: Cluster, host: Host) -> Iterator[str]:
    if host.listed_roles >= YURT_MODES.keys():
        yield f"{host.name}: it is in both yurt_edge and yurt_cloud. Keep it in one."
    elif host.yurt_mode == "edge" and host.essential:
        yield f"{host.name}: a control-plane, etcd or balancer host cannot be an edge node. Use the mode cloud."
    is_new = host.seen.host.ledger.keys().isdisjoint(yurthub.FORMS)
    if host.yurt_mode and is_new and [] < (kernel := host.seen.facts.kernel_version) < yurthub.LEAST_KERNEL:
        yield (
            f"{host.name}: it runs Linux {kernel[0]}.{kernel[1]}, where a firewall's reload would let every user act "
            "as the node through yurthub. Install Linux 5.12 or later, or keep it a plain node."
        )
    published = version_key(cluster.versions["yurthub"]) >= (1, 7)
    if host.yurt_mode and host.settings.yurthub_form == "service" and not published:
        yield (
            f"{host.name}: yurthub {cluster.versions['yurthub']} is published only as an image. Set "
            "slipway_yurthub_form to pod."
        )


def left_without_dns(cluster: Cluster, server: Host) -> Iterator[str]:
    """A node on another subnet may come by NAT or a second link, and then gets DNS only with a guard of its own."""
    ledger = server.seen.host.ledger
    if (
        cluster.settings.dns_mode != "binary"
        or "coredns" not in ledger
        or coredns.GUARD in ledger
        or server.yurt_mode == "edge"
    ):
        return
    if (link := server.link()) is None:
        return
    subnet = addresses.subnet(link)
    left = []
    for host in (each for each in cluster.hosts.values() if each.is_node and not each.selected):
        # Those outside the limit are mostly not surveyed.
        address = host.address or (cluster.nodes or {}).get(host.node_name, {}).get("address", "")
        if is_address(address) and addresses.address(address) not in subnet and host.yurt_mode != "edge":
            left.append(host.name)
    if left:
        yield (
            f"{server.name}: its CoreDNS is to answer only the cluster, and {listing(left)} may reach it from an "
            "address that it does not know yet. First run `site` once without --limit."
        )


def _runtime(host: Host) -> Iterator[str]:
    if host.settings.runtime_endpoint and "containerd" in host.seen.host.ledger:
        yield "it runs Slipway's containerd, which has its pods. To set slipway_runtime_endpoint, first `delete` it."


def _unsupported(survey: Survey) -> Iterator[str]:
    facts = survey.facts
    if facts.system != "Linux":
        yield f"it runs {facts.system}, but Slipway needs Linux."
        return
    if not facts.systemd:
        yield "it does not run systemd, which Slipway needs."
    if not survey.architecture:
        yield f"its architecture is {facts.machine}, but Slipway supports amd64 and arm64."
    if not facts.package_manager:
        yield "it has neither apt-get nor dnf, one of which Slipway needs."
    if facts.missing_tools:
        yield f"it lacks {', '.join(facts.missing_tools)}. Install iproute2 and coreutils."
    if not facts.root:
        yield "tasks do not run as root there. Give the user sudo, and do not set ansible_become to false."


def _address(cluster: Cluster, host: Host) -> Iterator[str]:
    own = ", ".join(each["address"] for each in host.seen.facts.addresses) or "none"
    if not host.address:
        yield f"its address cannot be detected (it has {own}). Set slipway_address."
    elif host.link() is None:
        yield f"its address in the cluster is {host.address}, but its interfaces have {own}. Check slipway_address."
    elif (":" in host.address) != (cluster.service_range.version == 6):
        yield f"its address {host.address} is not of the family of slipway_service_cidr {cluster.service_range}."
    elif host.is_node and "," in cluster.settings.pod_cidr:
        usable = host.second_address and host.link(host.second_address)
        if not usable or (":" in host.second_address) == (":" in host.address):
            yield f"a dual stack needs an address of each family, and it has {own}. Check slipway_second_address."


def _clock(survey: Survey) -> Iterator[str]:
    if abs(survey.clock_offset) > MAX_CLOCK_OFFSET:
        side = "ahead of" if survey.clock_offset > 0 else "behind"
        yield (
            f"its clock is {abs(survey.clock_offset):.0f} s {side} the controller's, so fresh certificates may be "
            "invalid. Synchronise both clocks."
        )


def _strangers(host: Host) -> Iterator[str]:
    """Parts of a cluster that Slipway did not make."""
    survey = host.seen
    if host.is_node and survey.identity is None and layout.CA in survey.certificates:
        yield f"{layout.CA} is from a cluster that Slipway did not build. Remove that cluster from the host first."
    is_ours = survey.identity is not None and ("etcd" in survey.host.ledger or survey.has_kubeadm)
    if ETCD in host.roles and survey.has_etcd_data and not is_ours:
        store = survey.host.stores.get("etcd")
        yield f"{store.folder if store else layout.ETCD_DATA_DIR} holds the data of another etcd. Move it away first."


def _names(cluster: Cluster) -> Iterator[str]:
    by_name, by_address = defaultdict(list), defaultdict(list)
    for host in cluster.hosts.values():
        by_name[host.node_name].append(host.name)
        by_address[host.address].append(host.name)
        if not is_dns_name(host.node_name) or len(host.node_name) > 63:
            yield (
                f"{host.name}: {host.node_name!r} is not a valid node name (at most 63 letters, digits, '-' and '.'). "
                "Set slipway_node_name."
            )
    for name, hosts in by_name.items():
        if len(hosts) > 1:
            yield f"{listing(hosts)}: these would all be the node {name}. Give each its own slipway_node_name."
    for address, hosts in by_address.items():
        if address and len(hosts) > 1:
            yield f"{listing(hosts)}: each has the address {address}. List a machine once, or set slipway_address."


def conflicts(host: Host, components: list[Component], packaged: Collection[str]) -> Iterator[str]:
    """Units, ports and files that the components need and someone else has."""
    yield from _clashing_files(host, components)
    yield from data_folders.refusals(host, components)
    for checks in (past_checks, disk_checks):
        yield from (f"{host.name}: {problem}" for problem in checks.of_new_components(host, components))
    observed = host.seen.host
    running = [entry for entry in observed.ledger.values() if not entry.unit or observed.units[entry.unit].active]
    ours = {(port["number"], port["protocol"]) for entry in running for port in entry.ports}
    # A program of ours may have ports that its entry does not list.
    programs = {entry.name.removesuffix("-pod") for entry in running if entry.ports}
    claimed: dict[tuple[int, str], dict[str, str]] = {}
    for component in components:
        unit = observed.units.get(component.unit.name) if component.unit else None
        # The package that brings a program may bring a unit too, which ours replaces.
        is_taken = unit is not None and (unit.active or (unit.exists and component.name not in packaged))
        if component.unit and is_taken and component.name not in observed.ledger and not _is_masked(host, component):
            path = host.seen.facts.unit_files.get(component.unit.name)
            yield (
                f"{host.name}: it has a {component.unit.name}.service that Slipway did not install and will not touch"
                + (f", {path}. " if path else ". ")
                + (
                    "Set slipway_runtime_endpoint to use it, or remove it."
                    if component.name == "containerd"
                    else "Remove it, or use another host."
                )
            )
            continue
        for port in component.ports:
            key = (port.number, port.protocol)
            others = claimed.setdefault(key, {})
            rivals = (
                name for address, name in others.items() if not (address and port.address) or address == port.address
            )
            rival = next((name for name in rivals if name != component.name), None)
            others[port.address] = component.name
            if rival:
                yield (
                    f"{host.name}: {rival} and {component.name} would both use port {port.number}. "
                    "Change slipway_loadbalancer_port."
                )
            elif key not in ours and (program := _listener(host.seen, port)) and program not in programs:
                yield (
                    f"{host.name}: {component.name} needs port {port.number}/{port.protocol}, "
                    f"but {program} listens there. Stop it, or move it to another port."
                )


def _is_masked(host: Host, component: Component) -> bool:
    """That has a refusal of its own."""
    faults = host.seen.facts.unit_faults.get(component.unit.name, []) if component.unit else []
    return any(each["path"].endswith(".service") for each in faults)


def _clashing_files(host: Host, components: list[Component]) -> Iterator[str]:
    own = {item.path: each.name for each in components if each.name in PROVIDERS for item in each.delivered}
    for component in components if own else ():
        taken = {
            item.path for items in (all_files(component), component.delivered, component.bootstrap) for item in items
        }
        for path in (path for path in own.keys() & taken if own[path] != component.name):
            way = "See slipway_packaged." if own[path] == SOFTWARE else "Choose another place."
            yield f"{host.name}: slipway_{own[path]} has {path}, which belongs to {component.name}. {way}"
    for path in own.keys() & salvage.KEYS:
        yield f"{host.name}: slipway_{own[path]} has {path}, which is one of the cluster's keys. Choose another place."
    # The staging area names a file after its whole path.
    yield from (f"{host.name}: the path {path} is too long." for path in own if len(quote(path, safe="")) > 240)


def _listener(survey: Survey, port: Port) -> str | None:
    # A unit of ours may be starting or stopping, as after a run that was killed, and then does not count as running.
    own = {entry.unit for entry in survey.host.ledger.values() if entry.unit}
    for each in (each for each in survey.facts.listeners if each.get("unit") not in own):
        overlaps = not port.address or each["address"] in (*EVERY_ADDRESS, port.address)
        if overlaps and (each["port"], each["protocol"]) == (port.number, port.protocol):
            return str(each["program"] or "another program")
    return None
