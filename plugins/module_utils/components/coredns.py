"""CoreDNS as a service of a host, and the Corefile of each mode."""

from __future__ import annotations

import ipaddress
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from .. import layout
from ..agents import dns_endpoints, members, passes
from ..agents.port_rules import CLUSTER
from ..flags import named
from ..host.reconcile.probes import Exists, Resolves
from ..host.reconcile.resources import Component, File, Port, Unit
from .pieces import checks, corefile, dns_names, guard, hub_clients, parts
from .pieces.agent import Agent

GUARD = "dns-guard"
NAMES = (GUARD, "coredns", "dns-endpoints")
COREFILE = "/etc/coredns/Corefile"
SERVERS_FILE = "/etc/coredns/servers.json"
# Not 53, which a host's own resolver may hold, nor 5353, which is multicast DNS.
HOST_PORT = 1053
POD_PORT = 5353
POD_PORTS = (53, POD_PORT)
METRICS_PORT = 9153
HEALTH_PORT, READY_PORT = 8080, 8181


@dataclass(frozen=True)
class Spec:
    mode: str = "binary"
    domain: str = "cluster.local"
    upstreams: list[str] = field(default_factory=list)
    zones: dict[str, Any] = field(default_factory=dict)
    hosts: dict[str, Any] = field(default_factory=dict)
    extra: str = ""
    pod_cidr: str = ""
    service_cidr: str = ""
    service_address: str = "10.96.0.10"
    extra_args: dict[str, Any] = field(default_factory=dict)
    # For `binary`.
    version: str = ""
    address: str = ""
    endpoint: str = ""
    python: str = ""
    # For `binary` and `service`.
    servers: list[str] = field(default_factory=list)
    # For `pod`.
    image: str = ""
    replicas: int = 2
    port: int = POD_PORT

    def __post_init__(self) -> None:
        checks.require(checks.is_dns_name(self.domain), "domain", self.domain, "a lower-case DNS name")
        checks.addresses("upstreams", *self.upstreams)
        checks.addresses("servers", *self.servers)
        checks.addresses("service_address", self.service_address)
        for option in ("pod_cidr", "service_cidr"):
            if ranges := getattr(self, option):
                checks.networks(option, ranges)
        if self.mode == "binary":
            checks.addresses("address", self.address)
            checks.require(self.endpoint.startswith("https://"), "endpoint", self.endpoint, "an https:// URL")
        elif self.mode == "edge":
            checks.addresses("address", self.address)
            checks.networks("pod_cidr", self.pod_cidr)
        elif self.mode == "pod":
            checks.require(bool(self.image), "image", self.image, "a CoreDNS image")
            checks.require(self.port in POD_PORTS, "port", self.port, "53 or 5353")
        else:
            checks.require(bool(self.servers), "servers", self.servers, "at least one address")

    @property
    def is_customised(self) -> bool:
        return bool(self.zones or self.hosts or self.extra)


def content(spec: Spec) -> corefile.Content:
    ranges = [each for each in [*spec.pod_cidr.split(","), *spec.service_cidr.split(",")] if each]
    zones, hosts = dns_names.zones(spec.zones), dns_names.hosts(spec.hosts)
    return corefile.Content(spec.domain, spec.upstreams, zones, hosts, spec.extra, ranges or [spec.service_address])


def own_servers(service_address: str, hosts: Iterable[str]) -> set[tuple[str, int]]:
    """Where the cluster's DNS is asked."""
    places = [(service_address, 53), *((host, HOST_PORT) for host in hosts if host)]
    return {(str(ipaddress.ip_address(address)), port) for address, port in places}


def pod_corefile(spec: Spec) -> str:
    serving = [f"ready :{READY_PORT}", f"prometheus :{METRICS_PORT}"]
    health = f"health :{HEALTH_PORT} {{\n    lameduck 5s\n}}"
    return corefile.text(content(spec), corefile.Place(spec.port, serving, [health]))


def host_corefile(spec: Spec, address: str, port: int) -> str:
    # A trial, at another port, keeps the line as a comment, so that CoreDNS's messages have the true line numbers.
    metrics = "# " * (port != HOST_PORT) + f"prometheus {layout.host_port(address, METRICS_PORT)}"
    serving = [f"bind {address}", *([] if spec.mode == "edge" else [metrics])]
    kubeconfig = parts.kubeconfig("coredns", spec.endpoint).path
    access = f"endpoint {layout.HUB_URL}" if spec.mode == "edge" else f"kubeconfig {kubeconfig} default"
    return corefile.text(content(spec), corefile.Place(port, serving, access=[access]))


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
    return Component(
        name="coredns",
        version=spec.version,
        files=(kubeconfig, File(COREFILE, host_corefile(spec, spec.address, HOST_PORT))),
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
    return Component(
        name="coredns",
        version=spec.version,
        files=(File(COREFILE, host_corefile(spec, spec.address, HOST_PORT)),),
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
