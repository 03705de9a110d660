"""CoreDNS as a service of a control-plane host, and the Corefile that pods use too."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .. import layout
from ..agents import dns_endpoints
from ..flags import named
from ..host.probes import Resolves
from ..host.resources import Component, File, Port, Unit
from . import checks, parts
from .agent import Agent

NAMES = ("coredns", "dns-endpoints")
COREFILE = "/etc/coredns/Corefile"
EDGE_RULES = "/etc/coredns/redirect.nft"
# Not 53, which a host's own resolver may hold, nor 5353, which is multicast DNS.
HOST_PORT = 1053
POD_PORT = 5353
METRICS_PORT = 9153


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
    # For `edge`.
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
        elif self.mode == "edge":
            checks.addresses("address", self.address)
            checks.networks("pod_cidr", self.pod_cidr)
        elif self.mode == "pod":
            checks.require(bool(self.image), "image", self.image, "a CoreDNS image")
        else:
            checks.require(bool(self.servers), "servers", self.servers, "at least one address")


def pod_corefile(spec: Spec) -> str:
    serving = ["health :8080 {", "    lameduck 5s", "}", "ready :8181", f"prometheus :{METRICS_PORT}"]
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
        return [_edge_server(spec)]
    return [_server(spec), *([_watcher(spec)] if len(spec.servers) > 1 else [])]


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
        ),
        ports=(
            Port(HOST_PORT, "udp", spec.address),
            Port(HOST_PORT, "tcp", spec.address),
            Port(METRICS_PORT, "tcp", spec.address),
        ),
        probes=(Resolves(spec.address, HOST_PORT, f"kubernetes.default.svc.{spec.domain}"),),
    )


def _edge_server(spec: Spec) -> Component:
    """Reads through yurthub. Requests for the DNS Service are turned to it, so that no pod has to know."""
    family = "ip6" if ":" in spec.address else "ip"
    match = f"{family} daddr {spec.service_address} meta l4proto {{ tcp, udp }} th dport 53"
    target = layout.host_port(spec.address, HOST_PORT)
    # Ahead of kube-proxy's rules, whichever of the two starts first.
    chains = "".join(
        f"  chain {hook} {{\n    type nat hook {hook} priority -130\n    {match} dnat to {target}\n  }}\n"
        for hook in ("prerouting", "output")
    )
    table = [family, "slipway-dns"]
    rules = File(
        EDGE_RULES, "table {0} {1}\nflush table {0} {1}\n".format(*table) + f"table {' '.join(table)} {{\n{chains}}}\n"
    )
    clients = " ".join([spec.address, *spec.pod_cidr.split(",")])
    serving = [f"bind {spec.address}", "acl {", f"    allow net {clients}", "    block", "}"]
    return Component(
        name="coredns",
        version=spec.version,
        packages=("nftables",),
        files=(File(COREFILE, _corefile(spec, HOST_PORT, serving, [f"endpoint {layout.HUB_URL}"])), rules),
        delivered=(parts.program("coredns"),),
        named=named("coredns", spec.extra_args),
        unit=Unit(
            "coredns",
            "CoreDNS for this edge node",
            [parts.command(layout.binary("coredns"), {"conf": COREFILE}, spec.extra_args)],
            after=("yurthub.service",),
            settings={**parts.HARDENED, "CapabilityBoundingSet": ""},
            before_start=(["+nft", "--file", EDGE_RULES],),
            after_stop=(["-+nft", "delete", "table", *table],),
        ),
        ports=(Port(HOST_PORT, "udp", spec.address), Port(HOST_PORT, "tcp", spec.address)),
        probes=(Resolves(spec.address, HOST_PORT, f"kubernetes.default.svc.{spec.domain}"),),
    )


def _watcher(spec: Spec) -> Component:
    """Nothing in Kubernetes takes a dead server out of a selectorless Service."""
    api = {
        "server": spec.endpoint,
        "ca": layout.CA,
        "certificate": layout.certificate("dns-endpoints"),
        "key": layout.key("dns-endpoints"),
    }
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
