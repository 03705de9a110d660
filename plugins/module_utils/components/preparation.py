"""What a node's kernel and tools must be like, now and after every boot."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..host.reconcile.probes import Sysctl
from ..host.reconcile.resources import Component, File, Unit
from ..host.system.kernel import SYSCTL_FILE

NAMES = ("preparation",)
SYSCTLS = {"net.ipv4.ip_forward": "1", "net.bridge.bridge-nf-call-iptables": "1"}
IPV6_SYSCTLS = {"net.ipv6.conf.all.forwarding": "1", "net.bridge.bridge-nf-call-ip6tables": "1"}


@dataclass(frozen=True)
class Spec:
    packages: list[str] = field(default_factory=list)
    disable_swap: bool = True
    ipv6: bool = False
    advertised_interfaces: list[str] = field(default_factory=list)


def components(spec: Spec) -> list[Component]:
    # A host that forwards would stop taking its default route from the router's advertisements.
    # In a setting's name, a slash stands for a dot.
    adverts = {f"net.ipv6.conf.{name.replace('.', '/')}.accept_ra": "2" for name in spec.advertised_interfaces}
    sysctls = {**SYSCTLS, **adverts, **(IPV6_SYSCTLS if spec.ipv6 else {})}
    # A leading dash tolerates failure: a module may be built in, and the probes test for the feature.
    commands = [["-modprobe", "overlay"], ["-modprobe", "br_netfilter"], ["/lib/systemd/systemd-sysctl", SYSCTL_FILE]]
    if spec.disable_swap:
        commands.append(["-swapoff", "--all"])
    return [
        Component(
            name="preparation",
            packages=tuple(spec.packages),
            files=(File(SYSCTL_FILE, "".join(f"{name} = {value}\n" for name, value in sysctls.items())),),
            unit=Unit(
                "slipway-prepare", "Kernel settings for Kubernetes", commands, ("swap.target",), {"Type": "oneshot"}
            ),
            sysctls=tuple(sysctls),
            teardown=("swapon", "--all") if spec.disable_swap else (),
            probes=tuple(Sysctl(name, value) for name, value in sysctls.items()),
        )
    ]
