"""The default pod network: the reference bridge plugin on each node, and plain routes between nodes."""

from __future__ import annotations

import shlex
from dataclasses import dataclass

from .. import layout
from ..agents import addresses, routes
from ..host.inspection.facts import POD_ROUTE_PROTOCOL
from ..host.reconcile.probes import Exists
from ..host.reconcile.resources import Component, Delivered, File, Unit
from .pieces import checks
from .pieces.agent import Agent

NAMES = ("network",)
CNI_CONFIG = f"{layout.CNI_CONFIG_DIR}/10-slipway.conflist"
ALLOCATOR = "host-local"
KEEPING_ALLOCATOR = "slipway-addresses"


@dataclass(frozen=True)
class Spec:
    node_name: str
    address: str
    endpoint: str
    pod_cidr: str = "10.244.0.0/16"
    second_address: str = ""
    ca_file: str = layout.CA
    cert_file: str = layout.certificate("routes")
    key_file: str = layout.key("routes")
    python: str = ""
    pod_cache: str = ""

    def __post_init__(self) -> None:
        checks.addresses("address", self.address, *filter(None, [self.second_address]))
        checks.networks("pod_cidr", self.pod_cidr)
        checks.require(self.endpoint.startswith("https://"), "endpoint", self.endpoint, "an https:// URL")


def components(spec: Spec) -> list[Component]:
    settings = {
        "api": {"server": spec.endpoint, "ca": spec.ca_file, "certificate": spec.cert_file, "key": spec.key_file},
        "node_name": spec.node_name,
        "addresses": [spec.address, *filter(None, [spec.second_address])],
        "pod_cidrs": spec.pod_cidr.split(","),
        "cni_config": CNI_CONFIG,
        "allocator": KEEPING_ALLOCATOR if spec.pod_cache else ALLOCATOR,
        "memory": "/var/lib/slipway/routes.json",
        "protocol": POD_ROUTE_PROTOCOL,
    }
    agent = Agent(routes, spec.python, settings)
    return [
        Component(
            name="network",
            packages=("iptables",),
            files=(*agent.files, *(_keeping_allocator(spec) if spec.pod_cache else ())),
            delivered=(Delivered(spec.cert_file, 0o644), Delivered(spec.key_file, 0o600)),
            reads=(spec.ca_file,),
            unit=Unit(
                "slipway-routes", "Routes between the nodes' pods", [agent.command], ("slipway-prepare.service",)
            ),
            probes=(Exists(CNI_CONFIG, f"the node {spec.node_name} has no range of {spec.pod_cidr} yet"),),
            starts_beside=("kubelet", "node-guard", "kube-proxy"),
            teardown=(*agent.command, "--remove"),
        )
    ]


def _keeping_allocator(spec: Spec) -> tuple[File, ...]:
    settings = {"allocator": f"{layout.CNI_BIN_DIR}/{ALLOCATOR}", "pod_cache": spec.pod_cache}
    agent = Agent(addresses, spec.python, settings, imports=())
    launcher = f"#!/bin/sh\nexec {shlex.join(agent.command)}\n"
    return (*agent.files, File(f"{layout.CNI_BIN_DIR}/{KEEPING_ALLOCATOR}", launcher, 0o755))
