"""The way from the pod network to the metrics of programs that go on listening only on the loopback."""

from __future__ import annotations

from dataclasses import dataclass, field

from .. import layout
from ..agents import members, metrics_relay, passes, tls
from ..agents.port_rules import CLUSTER
from ..host.reconcile.probes import Exists, Http, Listening, Probe
from ..host.reconcile.resources import Component, Port, Unit
from ..scraping import TARGETS
from .pieces import guard, parts
from .pieces.agent import Agent

GUARD, RELAY = "metrics-guard", "metrics-relay"
NAMES = (GUARD, RELAY)


@dataclass(frozen=True)
class Spec:
    address: str
    # Names in `TARGETS`.
    programs: list[str]
    endpoint: str
    pod_cidr: str
    python: str = ""
    # Those of `programs` that have a serving certificate of the operator's.
    own_certificates: list[str] = field(default_factory=list)


def components(spec: Spec) -> list[Component]:
    relay = _relay(spec)
    return [_guard(spec, relay), relay]


def _guard(spec: Spec, relay: Component) -> Component:
    """A pod reaches another host from its node's address."""
    has_proxy = "kube-proxy" in spec.programs
    component = guard.component(
        GUARD,
        "Keep metrics to the cluster's nodes and pods",
        spec.python,
        spec.address,
        rules={"ports": guard.restricted(relay.ports)},
        pod_ranges=spec.pod_cidr.split(","),
        follows=[members.NODES],
        api=guard.access(spec.endpoint, "kube-proxy" if has_proxy else GUARD),
    )
    return component if has_proxy else guard.with_own_certificate(component)


def _relay(spec: Spec) -> Component:
    ports = [TARGETS[name].port for name in spec.programs]
    agent = Agent(metrics_relay, spec.python, {"address": spec.address, "ports": ports}, (passes, tls))
    listed = Exists(guard.memory_of(GUARD), f"its guard cannot list the Nodes at {spec.endpoint}")
    return Component(
        name=RELAY,
        files=agent.files,
        unit=Unit(
            f"slipway-{RELAY}",
            "Relay metrics to the cluster's nodes and pods",
            [agent.command],
            settings={**parts.HARDENED, "CapabilityBoundingSet": ""},
            guard=guard.unit_of(GUARD),
        ),
        ports=tuple(Port(port, "tcp", spec.address, CLUSTER) for port in ports),
        probes=tuple(Listening(spec.address, port) for port in ports),
        gates=(listed, *(_answer(spec, name) for name in spec.programs)),
    )


def _answer(spec: Spec, name: str) -> Probe:
    """As a scraper comes."""
    target = TARGETS[name]
    if not target.authenticates:
        return Http(spec.address, target.port, "/metrics")
    return Http(spec.address, target.port, "/healthz", True, "" if name in spec.own_certificates else layout.CA)
