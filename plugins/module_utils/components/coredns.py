"""CoreDNS as a service of a control-plane host, and the Corefile that pods use too."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from .. import layout
from ..agents import dns_endpoints, members, passes
from ..agents.port_rules import CLUSTER
from ..flags import named
from ..host.reconcile.probes import Exists, Resolves
from ..host.reconcile.resources import Component, File, Port, Unit
from .pieces import checks, guard, hub_clients, parts
from .pieces.agent import Agent

GUARD = "dns-guard"
NAMES = (GUARD, "coredns", "dns-endpoints")
COREFILE = "/etc/coredns/Corefile"
SERVERS_FILE = "/etc/coredns/servers.json"
# Not 53, which a host's own resolver may hold, nor 5353, which is multicast DNS.
HOST_PORT = 1053
POD_PORT = 5353
METRICS_PORT = 9153
HEALTH_PORT, READY_PORT = 8080, 8181


@dataclass(frozen=True)
class Spec:
    mode: str = "binary"
    domain: str = "cluster.local"
    upstreams: list[str] = field(default_factory=list)
    extra_args: dict[str, Any] = field(default_factory=dict)
    # For `binary`.
    version: str = ""
    address: str = ""
    endpoint: str = ""
    python: str = ""
    # For `binary` and `edge`.
    pod_cidr: str = ""
    # For `binary` and `service`.
    servers: list[str] = field(default_factory=list)
    # For `pod` and `service`.
    service_address: str = "10.96.0.10"
    # For `pod`.
    image: str = ""
    replicas: int = 2

    def __post_init__(self) -> None:
        checks.require(checks.is_dns_name(self.domain), "domain", self.domain, "a lower-case DNS name")
        checks.addresses("upstreams", *self.upstreams)
        checks.addresses("servers", *self.servers)
        checks.addresses("service_address", self.service_address)
        if self.mode == "binary":
            checks.addresses("address", self.address)
            checks.require(self.endpoint.startswith("https://"), "endpoint", self.endpoint, "an https:// URL")
            if self.pod_cidr:
                checks.networks("pod_cidr", self.pod_cidr)
        elif self.mode == "edge":
            checks.addresses("address", self.address)
            checks.networks("pod_cidr", self.pod_cidr)
        elif self.mode == "pod":
            checks.require(bool(self.image), "image", self.image, "a CoreDNS image")
        else:
            checks.require(bool(self.servers), "servers", self.servers, "at least one address")


def pod_corefile(spec: Spec) -> str:
    serving = [
        f"health :{HEALTH_PORT} {{",
        "    lameduck 5s",
        "}",
        f"ready :{READY_PORT}",
        f"prometheus :{METRICS_PORT}",
    ]
    return _corefile(spec, POD_PORT, serving, [])


def _corefile(spec: Spec, port: int, serving: list[str], kubernetes: list[str]) -> str:
    # Upstreams are named, never read from a resolv.conf, whose loopback stub would make CoreDNS ask itself.
    forward = [f"forward . {' '.join(spec.upstreams)}"] if spec.upstreams else []
    lines = [
        "errors",
        *serving,
        f"kubernetes {spec.domain} in-addr.arpa ip6.arpa {{",
        *(f"    {line}" for line in [*kubernetes, "pods insecure", "fallthrough in-addr.arpa ip6.arpa", "ttl 30"]),
        "}",
        *forward,
        "cache 30",
        "loadbalance",
    ]
    return f".:{port} {{\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


def components(spec: Spec) -> list[Component]:
    if spec.mode == "edge":
        server = _edge_server(spec)
        return [_edge_guard(spec, server), server]
    server = _server(spec)
    return [_guard(spec, server), server, *([_watcher(spec)] if len(spec.servers) > 1 else [])]


def _guard(spec: Spec, server: Component) -> Component:
    return guard.component(
        GUARD,
        "Keep CoreDNS to the cluster's nodes and pods",
        spec.python,
        spec.address,
        # They check on each other, and need not be nodes.
        (File(SERVERS_FILE, json.dumps(sorted(spec.servers)) + "\n", watched=False),),
        more_members=SERVERS_FILE,
        rules={"ports": guard.restricted(server.ports)},
        pod_ranges=[each for each in spec.pod_cidr.split(",") if each],
        follows=[members.NODES, members.PODS],
        api=guard.access(spec.endpoint, "coredns"),
        pass_port=passes.PORT,
    )


def _server(spec: Spec) -> Component:
    kubeconfig = parts.kubeconfig("coredns", spec.endpoint)
    serving = [f"bind {spec.address}", f"prometheus {layout.host_port(spec.address, METRICS_PORT)}"]
    corefile = _corefile(spec, HOST_PORT, serving, [f"kubeconfig {kubeconfig.path} default"])
    return Component(
        name="coredns",
        version=spec.version,
        files=(kubeconfig, File(COREFILE, corefile)),
        delivered=(parts.program("coredns"), *parts.key_pair("coredns")),
        reads=(layout.CA,),
        named=named("coredns", spec.extra_args),
        unit=Unit(
            "coredns",
            "CoreDNS for the cluster",
            [parts.command(layout.binary("coredns"), {"conf": COREFILE}, spec.extra_args)],
            settings={**parts.HARDENED, "CapabilityBoundingSet": ""},
            guard=guard.unit_of(GUARD),
        ),
        ports=(*_dns_ports(spec), Port(METRICS_PORT, "tcp", spec.address, CLUSTER)),
        gates=(Exists(guard.memory_of(GUARD), "its guard cannot list the Nodes; slipway.k8s.cluster_access lets it"),),
        probes=(Resolves(spec.address, HOST_PORT, f"kubernetes.default.svc.{spec.domain}"),),
    )


def _dns_ports(spec: Spec) -> tuple[Port, ...]:
    return tuple(Port(HOST_PORT, protocol, spec.address, CLUSTER) for protocol in ("udp", "tcp"))


def _edge_guard(spec: Spec, server: Component) -> Component:
    """Requests for the DNS Service are turned to the node's own server, so that no pod has to know."""
    diversion = {"address": spec.service_address, "number": 53, "to": layout.host_port(spec.address, HOST_PORT)}
    diversions = [{**diversion, "protocol": port.protocol} for port in server.ports]
    return guard.component(
        GUARD,
        "Keep CoreDNS to this node and the cluster's pods",
        spec.python,
        spec.address,
        rules={"ports": guard.restricted(server.ports), "diversions": diversions},
        pod_ranges=spec.pod_cidr.split(","),
    )


def _edge_server(spec: Spec) -> Component:
    """Reads through yurthub."""
    corefile = _corefile(spec, HOST_PORT, [f"bind {spec.address}"], [f"endpoint {layout.HUB_URL}"])
    return Component(
        name="coredns",
        version=spec.version,
        files=(File(COREFILE, corefile),),
        delivered=(parts.program("coredns"),),
        named=named("coredns", spec.extra_args),
        unit=Unit(
            "coredns",
            "CoreDNS for this edge node",
            [parts.command(layout.binary("coredns"), {"conf": COREFILE}, spec.extra_args)],
            after=("yurthub.service",),
            settings={**parts.HARDENED, "CapabilityBoundingSet": "", **hub_clients.coredns_settings(spec.version)},
            guard=guard.unit_of(GUARD),
        ),
        ports=_dns_ports(spec),
        probes=(Resolves(spec.address, HOST_PORT, f"kubernetes.default.svc.{spec.domain}"),),
    )


def _watcher(spec: Spec) -> Component:
    """Nothing in Kubernetes takes a dead server out of a selectorless Service."""
    api = guard.access(spec.endpoint, "dns-endpoints")
    agent = Agent(dns_endpoints, spec.python, {"api": api, "address": spec.address, "port": HOST_PORT})
    return Component(
        name="dns-endpoints",
        files=agent.files,
        delivered=parts.key_pair("dns-endpoints"),
        reads=(layout.CA,),
        unit=Unit(
            "slipway-dns-endpoints",
            "Keep dead CoreDNS servers out of the DNS Service",
            [agent.command],
            settings={**parts.HARDENED, "CapabilityBoundingSet": ""},
        ),
    )
