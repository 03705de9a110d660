"""Sysctls and kernel modules that the host lacks, or that Kubernetes needs otherwise."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from ....module_utils.agents import tuning
from ....module_utils.components import preparation, worker
from ...settings.inventory import listing
from ..model.cluster import Cluster, Host
from ..specs import preparation_specs
from .proxy_checks import has_strict_arp

# Besides those that `preparation` sets, these can cut off the pods.
FOR_IPV4 = {
    "net.ipv4.conf.all.forwarding": "1",
    "net.ipv4.conf.default.forwarding": "1",
    "kernel.modules_disabled": "0",
}
FOR_IPV6 = {"net.ipv6.conf.default.forwarding": "1", "net.ipv6.conf.all.disable_ipv6": "0"}
# A sysctl that kube-proxy sets as it starts -> the key under `conntrack` in its configuration. With 0, it does not.
CONNTRACK = {
    "net.nf_conntrack_max": "maxPerCore",
    "net.netfilter.nf_conntrack_max": "maxPerCore",
    "net.netfilter.nf_conntrack_tcp_timeout_close_wait": "tcpCloseWaitTimeout",
    "net.netfilter.nf_conntrack_tcp_timeout_established": "tcpEstablishedTimeout",
}
LOCALNET = "net.ipv4.conf.all.route_localnet"


def refusals(cluster: Cluster) -> Iterator[str]:
    return _by_text(cluster, lambda host: [*_clashes(cluster, host), *_lacking(cluster, host)])


def warnings(cluster: Cluster) -> Iterator[str]:
    return _by_text(cluster, lambda host: list(_rivals(host)))


def _by_text(cluster: Cluster, find: Callable[[Host], list[str]]) -> Iterator[str]:
    hosts = defaultdict(list)
    for host in cluster.surveyed:
        if host.selected and host.roles and (host.settings.sysctls or host.settings.kernel_modules):
            for text in find(host):
                hosts[text].append(host.name)
    yield from (f"{listing(names)}: {text}" for text, names in hosts.items())


def _clashes(cluster: Cluster, host: Host) -> Iterator[str]:
    if not host.is_node:
        return
    spec, proxy = preparation_specs.spec(cluster, host), host.settings.kube_proxy_config
    needed = {**preparation.sysctls_of(spec), **FOR_IPV4, **(FOR_IPV6 if spec.ipv6 else {}), **worker.KUBELET_SYSCTLS}
    if (mode := cluster.proxy_mode_on(host)) == "ipvs":
        needed.update({**worker.IPVS_SYSCTLS, **(worker.STRICT_ARP_SYSCTLS if has_strict_arp(host) else {})})
    conntrack, iptables = _section(proxy, "conntrack"), _section(proxy, "iptables")
    set_by_proxy = CONNTRACK if cluster.proxies(host) else {}
    opens_loopback = mode == "iptables" and iptables.get("localhostNodePorts") is not False
    for name, value in host.settings.sysctls.items():
        start = f"slipway_sysctls sets {name} to {value}, but"
        if name in needed and not tuning.is_same(value, needed[name]):
            yield f"{start} a node needs {needed[name]}. Take it out, or set it only on hosts that are no nodes."
        elif (key := set_by_proxy.get(name)) and not re.fullmatch("(0[hms]?)+", str(conntrack.get(key))):
            yield (
                f"{start} kube-proxy sets that whenever it starts. To keep it from doing so, put "
                f"`conntrack: {{{key}: {'0' if key == 'maxPerCore' else '0s'}}}` in slipway_kube_proxy_config."
            )
        elif name == LOCALNET and value != "1" and opens_loopback:
            yield (
                f"{start} kube-proxy sets it to 1. To keep it from doing so, put "
                "`iptables: {localhostNodePorts: false}` in slipway_kube_proxy_config."
            )


def _section(config: dict[str, Any], key: str) -> dict[str, Any]:
    return config[key] if isinstance(config.get(key), dict) else {}


def _lacking(cluster: Cluster, host: Host) -> Iterator[str]:
    """What the run may yet bring is left to the host's gate."""
    found, kernel = host.seen.requested, f"the kernel {host.seen.facts.kernel_release}".strip()
    states = found.get("modules", {})
    may_get_modules = host.is_node and bool(host.seen.facts.lacking_modules.get("package"))
    may_get_modules |= any(item.roles & host.roles for item in cluster.settings.software if item.type != "image")
    for name in host.settings.kernel_modules:
        if states.get(name) == "missing" and not may_get_modules:
            yield f"slipway_kernel_modules has {name}, which {kernel} lacks. Correct the name, or install the module."
        elif path := found.get("barred_modules", {}).get(name):
            yield f"slipway_kernel_modules has {name}, which {path} keeps from loading. Remove its `install` line."
    is_loading = any(states.get(name) != "loaded" for name in host.settings.kernel_modules)
    for name, current in found.get("sysctls", {}).items():
        value = host.settings.sysctls.get(name)
        if value is None:
            continue
        if current is None and not is_loading and states.get(tuning.owner_of(name), "loaded") == "loaded":
            yield (
                f"slipway_sysctls has {name}, which {kernel} lacks. Correct the name, or list the module that it comes "
                "with in slipway_kernel_modules."
            )
        elif current and re.fullmatch(r"[-\d\t]+", current) and _count_differs(name, current, value):
            yield (
                f"slipway_sysctls sets {name} to `{value}`, but that takes {len(current.split())} number(s), and is "
                f"now `{' '.join(current.split())}`."
            )


def _count_differs(name: str, current: str, value: str) -> bool:
    # These are text, or lists of any length, that may look like a number.
    is_free = re.search("ports$|pattern$|name$|mask$", name)
    return not is_free and len(current.split()) != len(value.split())


def _rivals(host: Host) -> Iterator[str]:
    for name, (path, value) in host.seen.requested.get("later_sysctls", {}).items():
        if name in host.settings.sysctls and not tuning.is_same(value, host.settings.sysctls[name]):
            yield (
                f"{path} sets {name} to {value}. slipway_sysctls wins at a boot and in every run, but not when that "
                "file is applied again in between. Remove that line."
            )
