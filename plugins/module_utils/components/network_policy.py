"""kube-router's policy controller, which enforces NetworkPolicies beside the bridge network or Flannel."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .. import layout
from ..agents import policy_memory, policy_rules
from ..host.reconcile.probes import PolicyRules
from ..host.reconcile.resources import Component, Unit
from ..host.services.kubelet import NodeRegistered
from .pieces import parts
from .pieces.agent import Agent

PROGRAM, MEMORY = "kube-router", "policy-memory"
# They are removed in reverse, or the second would put back the rules of the first.
NAMES = (PROGRAM, MEMORY)
MEMORY_FILE = "/var/lib/slipway/policy-rules.json"
# kube-router insists on being root.
RIGHTS = {**parts.HARDENED, "CapabilityBoundingSet": "CAP_NET_ADMIN CAP_NET_RAW"}


@dataclass(frozen=True)
class Spec:
    # None takes it away.
    version: str = ""
    node_name: str = ""
    address: str = ""
    endpoint: str = ""
    service_cidr: str = ""
    python: str = ""
    extra_args: dict[str, Any] = field(default_factory=dict)
    # On an edge node: the bridge of its pods, and whether they get their old addresses after a boot.
    edge_bridge: str = ""
    keeps_addresses: bool = False

    @property
    def families(self) -> list[str]:
        return sorted("IPv6" if ":" in each else "IPv4" for each in self.service_cidr.split(","))


def components(spec: Spec) -> list[Component]:
    return [_controller(spec), *([_memory(spec)] if spec.edge_bridge else [])] if spec.version else []


def _controller(spec: Spec) -> Component:
    kubeconfig = parts.kubeconfig(PROGRAM, spec.endpoint)
    rules = Agent(policy_rules, spec.python, {"families": spec.families}, imports=())
    flags = {
        "run-firewall": True,
        "run-router": False,
        "run-service-proxy": False,
        "enable-cni": False,
        "kubeconfig": kubeconfig.path,
        "hostname-override": spec.node_name,
        "service-cluster-ip-range": spec.service_cidr,
        "enable-ipv4": "IPv4" in spec.families,
        "enable-ipv6": "IPv6" in spec.families,
        # How long a firewall's reload, or a rule that is put before its own, can keep policies from holding.
        "iptables-sync-period": "1m",
        # No listener. It tries the address all the same, and by default that is every one.
        "health-port": 0,
        "health-addr": "127.0.0.1",
    }
    return Component(
        name=PROGRAM,
        version=spec.version,
        packages=("ipset", "iptables"),
        # On RHEL, the units of these names load the operator's own rules.
        displaces=(),
        files=(kubeconfig, *rules.files),
        delivered=(parts.program(PROGRAM), *parts.key_pair(PROGRAM)),
        reads=(layout.CA,),
        unit=Unit(
            PROGRAM,
            "Enforce NetworkPolicies",
            [parts.command(layout.binary(PROGRAM), flags, spec.extra_args)],
            after=("slipway-prepare.service", "kube-proxy.service"),
            settings=RIGHTS,
            before_start=([*rules.command, "--starting"],),
        ),
        # It reads its Node once, as it starts, and ends if there is none.
        awaits=(NodeRegistered(spec.node_name, spec.address, spec.endpoint, PROGRAM),),
        probes=(PolicyRules(spec.families),),
        teardown=(*rules.command, "--remove"),
    )


def _memory(spec: Spec) -> Component:
    settings = {
        "families": spec.families,
        "memory": MEMORY_FILE,
        "bridge": spec.edge_bridge,
        "keeps_addresses": spec.keeps_addresses,
    }
    agent = Agent(policy_memory, spec.python, settings, imports=(policy_rules,))
    return Component(
        name=MEMORY,
        files=agent.files,
        unit=Unit(
            f"slipway-{MEMORY}",
            "Keep NetworkPolicies in force while this node is offline",
            [agent.command],
            after=("slipway-prepare.service",),
            settings=RIGHTS,
            before_start=([*agent.command, "--once"],),
            before=("kubelet.service", f"{PROGRAM}.service"),
        ),
        teardown=("rm", "-f", MEMORY_FILE),
    )
