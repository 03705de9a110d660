"""What a node's kernel, tools and NetworkManager must be like, now and after every boot."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..agents.routes import BRIDGE
from ..host.reconcile.probes import Sysctl
from ..host.reconcile.resources import Component, File, Unit
from ..host.system.kernel import SYSCTL_FILE
from ..pod_networks import IPVS_LINK, UPSTREAM
from .yurthub import DUMMY_INTERFACE

NAMES = ("preparation",)
SYSCTLS = {"net.ipv4.ip_forward": "1", "net.bridge.bridge-nf-call-iptables": "1"}
IPV6_SYSCTLS = {"net.ipv6.conf.all.forwarding": "1", "net.bridge.bridge-nf-call-ip6tables": "1"}
# Named to be read last, and it adds to the operator's list.
NETWORK_MANAGER_FILE = "/etc/NetworkManager/conf.d/zz-slipway.conf"
# The node's end of a pod's link. As narrow as these names allow, so that none of the host's own is among them.
POD_LINKS = ("veth????????", "cali???????????")
# Those of every network, since a `custom` one is often Flannel or Calico too.
INTERFACES = (
    *(BRIDGE, DUMMY_INTERFACE, IPVS_LINK, *POD_LINKS),
    *(name for network in UPSTREAM.values() for name in (*network.links, network.tunnel) if name),
)
# A full reload would also write resolv.conf anew.
REREAD = ("/bin/sh", "-c", "! systemctl is-active --quiet NetworkManager || nmcli general reload conf")


@dataclass(frozen=True)
class Spec:
    packages: list[str] = field(default_factory=list)
    disable_swap: bool = True
    ipv6: bool = False
    advertised_interfaces: list[str] = field(default_factory=list)
    network_manager: bool = False


def sysctls_of(spec: Spec) -> dict[str, str]:
    # A host that forwards would stop taking its default route from the router's advertisements.
    # In a setting's name, a slash stands for a dot.
    adverts = {f"net.ipv6.conf.{name.replace('.', '/')}.accept_ra": "2" for name in spec.advertised_interfaces}
    return {**SYSCTLS, **adverts, **(IPV6_SYSCTLS if spec.ipv6 else {})}


def components(spec: Spec) -> list[Component]:
    sysctls = sysctls_of(spec)
    # A leading dash tolerates failure: a module may be built in, and the probes test for the feature.
    commands = [["-modprobe", "overlay"], ["-modprobe", "br_netfilter"], ["/lib/systemd/systemd-sysctl", SYSCTL_FILE]]
    if spec.disable_swap:
        commands.append(["-swapoff", "--all"])
    files = [File(SYSCTL_FILE, "".join(f"{name} = {value}\n" for name, value in sysctls.items()))]
    if spec.network_manager:
        devices = ";".join(f"interface-name:{name}" for name in INTERFACES)
        files.append(File(NETWORK_MANAGER_FILE, f"[keyfile]\nunmanaged-devices+={devices}\n"))
        commands.append(list(REREAD))
    return [
        Component(
            name="preparation",
            packages=tuple(spec.packages),
            files=tuple(files),
            unit=Unit(
                "slipway-prepare", "Kernel settings for Kubernetes", commands, ("swap.target",), {"Type": "oneshot"}
            ),
            sysctls=tuple(sysctls),
            teardown=("swapon", "--all") if spec.disable_swap else (),
            afterwards=REREAD if spec.network_manager else (),
            probes=tuple(Sysctl(name, value) for name, value in sysctls.items()),
        )
    ]
