"""A guard keeps ports to the `users` that they declare. It is a component of its own, ahead of the one that listens."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any

from ... import layout
from ...agents import api, guard, members, nft, passes, port_rules, tls
from ...host.reconcile.resources import Component, Delivered, File, Port, Unit
from ...host.system.files import STATE_DIR
from . import parts
from .agent import Agent

IMPORTS = (api, members, nft, passes, port_rules, tls)


def unit_of(name: str) -> str:
    return f"slipway-{name}"


def memory_of(name: str) -> str:
    return f"{STATE_DIR}/{name}.json"


def access(endpoint: str, identity: str) -> dict[str, str]:
    return {
        "server": endpoint,
        "ca": layout.CA,
        "certificate": layout.certificate(identity),
        "key": layout.key(identity),
    }


def with_own_certificate(own: Component) -> Component:
    """For a guard on a host without kube-proxy, whose certificate the others use. It is read anew for each request."""
    pair = (Delivered(item.path, item.mode, watched=False) for item in parts.key_pair(own.name))
    return dataclasses.replace(own, delivered=tuple(pair))


def restricted(ports: Iterable[Port]) -> list[dict[str, Any]]:
    return [dataclasses.asdict(port) for port in ports if port.users]


def component(
    name: str, description: str, python: str, address: str, files: tuple[File, ...] = (), **fields: Any
) -> Component:
    """`name` is SUBJECT-guard, and `fields` are those of the agent's `Settings`."""
    settings = guard.Settings(f"slipway-{name.removesuffix('-guard')}", memory_of(name), address, **fields)
    agent = Agent(guard, python, vars(settings), IMPORTS, name)
    return Component(
        name=name,
        packages=("nftables",),
        # To stop the package's own unit would flush every rule on the host.
        displaces=(),
        files=(*agent.files, *files),
        unit=Unit(
            unit_of(name),
            description,
            [agent.command],
            before=("kubelet.service", "kube-proxy.service"),
            settings={"Type": "notify", "RestartSec": "500ms", "OOMScoreAdjust": "-999", "NoNewPrivileges": "yes"},
            after_stop=([*agent.command, "--stopped"],) if settings.mark else (),
        ),
        ports=(Port(settings.pass_port, address=address),) if settings.pass_port else (),
        starts_beside=("kubelet",),
        teardown=(*agent.command, "--remove"),
    )
