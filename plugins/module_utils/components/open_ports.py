"""Openings in firewalld or ufw, as a policy or a profile of Slipway's own. The operator's zones and rules stay."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ..agents import firewalld, iptables, ufw
from ..host.reconcile.resources import Component, File, Unit
from .pieces import checks
from .pieces.agent import Agent

NAMES = ("firewalld-ports", "ufw-ports")
UFW_PYTHON = "/usr/bin/python3"
# Only the Python that firewalld itself runs on is sure to have its library.
ON_FIREWALLDS_PYTHON = 'program=$(command -v firewall-cmd) || exit 0; read -r line < "$program"; exec ${line#??} "$@"'


@dataclass(frozen=True)
class Spec:
    firewall: str
    ports: list[str] = field(default_factory=list)
    trusted: list[str] = field(default_factory=list)
    protocols: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        checks.require(self.firewall in ("firewalld", "ufw", "none"), "firewall", self.firewall, "firewalld or ufw")
        for port in self.ports:
            checks.require(bool(re.fullmatch(r"\d+(-\d+)?/(tcp|udp)", port)), "ports", port, "like 53/udp")
        for network in self.trusted:
            checks.network("trusted", network)
        for protocol in self.protocols:
            checks.word("protocols", protocol)


def components(spec: Spec) -> list[Component]:
    return {"firewalld": [_firewalld(spec)], "ufw": [_ufw(spec)], "none": []}[spec.firewall]


def _firewalld(spec: Spec) -> Component:
    def document(kind: str, name: str, target: str, lines: list[str]) -> File:
        body = "".join(f"  {line}\n" for line in lines)
        return File(firewalld.path_of(name), f'<{kind} target="{target}">\n{body}</{kind}>\n')

    def policy(name: str, egress: str, target: str, rules: list[str]) -> File:
        zones = ['<ingress-zone name="ANY"/>', f'<egress-zone name="{egress}"/>']
        return document("policy", name, target, [*zones, *rules])

    ports = ['<port port="{}" protocol="{}"/>'.format(*port.split("/")) for port in spec.ports]
    protocols = [f'<protocol value="{protocol}"/>' for protocol in spec.protocols]
    # Pods need a zone of their own, since policies do not apply within one.
    sources = [f'<source address="{network}"/>' for network in spec.trusted]
    pods = document("zone", firewalld.ZONE, "ACCEPT", sources), policy(firewalld.POD_POLICY, "slipway", "ACCEPT", [])
    host = {"ports": [port.split("/") for port in spec.ports], "protocols": spec.protocols}
    of_pods = {firewalld.ZONE: {"sources": spec.trusted}, firewalld.POD_POLICY: {}} if sources else {}
    agent = Agent(firewalld, "python", {firewalld.HOST_POLICY: host, **of_pods}, [iptables])
    command = ["/bin/sh", "-c", ON_FIREWALLDS_PYTHON, *(word for word in agent.command if word != "-S")]
    return Component(
        name="firewalld-ports",
        files=(
            policy(firewalld.HOST_POLICY, "HOST", "CONTINUE", [*ports, *protocols]),
            *(pods if sources else ()),
            *agent.files,
        ),
        unit=Unit(
            "slipway-firewalld",
            "Load Slipway's firewalld policies",
            [command],
            ("firewalld.service",),
            {"Type": "oneshot"},
        ),
        teardown=(*command, "remove"),
    )


def _ufw(spec: Spec) -> Component:
    ports = "|".join(port.replace("-", ":") for port in spec.ports)
    profile = f"[slipway]\ntitle=Slipway\ndescription=Kubernetes\nports={ports}\n"
    rules = [
        *([["allow", "slipway"]] if ports else []),
        *(["allow", "proto", protocol, "from", "any"] for protocol in spec.protocols),
        *(["allow", "from", network] for network in spec.trusted),
    ]
    routes = [["allow", side, network] for network in spec.trusted for side in ("from", "to")]
    deletions = [*(["ufw", "delete", *rule] for rule in rules), *(["ufw", "route", "delete", *rule] for rule in routes)]
    agent = Agent(ufw, UFW_PYTHON, {}, [iptables])
    python, *arguments = agent.command
    return Component(
        name="ufw-ports",
        files=(*([File("/etc/ufw/applications.d/slipway", profile)] if ports else []), *agent.files),
        unit=Unit(
            "slipway-ufw",
            "Open Slipway's ports in ufw",
            [*(["ufw", *rule] for rule in rules), *(["ufw", "route", *rule] for rule in routes)],
            ("ufw.service",),
            {"Type": "oneshot"},
            after_stop=([f"-{python}", *arguments, *map(" ".join, deletions)],),
        ),
    )
