"""The operator's own sysctls and kernel modules, now and after every boot."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..agents import tuning
from ..host.reconcile import probes
from ..host.reconcile.resources import Component, File, Unit
from ..host.system import files, kernel
from .pieces.agent import Agent

NAME = "kernel"
NAMES = (NAME,)
# Read just before the file with what a node needs, and so after a distribution's and a baseline's.
SYSCTL_FILE = "/etc/sysctl.d/zz-slipway-inventory.conf"
MODULES_FILE = "/etc/modules-load.d/slipway.conf"
EARLIER = f"{files.STATE_DIR}/sysctls-before"
# These set sysctls of their own at a boot.
AFTER = ("systemd-sysctl.service", "ufw.service", "slipway-prepare.service")
BEFORE = ("containerd", "etcd", "kube-apiserver", "kubelet", "slipway-haproxy", "slipway-keepalived")


@dataclass(frozen=True)
class Spec:
    # Names with their values, in the order in which they are set.
    sysctls: list[tuple[str, str]] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    python: str = ""
    # The probes of what the host serves, which a change must not break.
    serving: list[dict[str, Any]] = field(default_factory=list)


def components(spec: Spec) -> list[Component]:
    if not (spec.sysctls or spec.modules):
        return []
    settings = {
        "sysctls": spec.sysctls,
        "modules": spec.modules,
        "earlier": EARLIER,
        "needed": kernel.SYSCTL_FILE,
    }
    agent = Agent(tuning, spec.python, settings, imports=())
    # The unit would do without these two. With them, a boot has the values early, and `sysctl --system` keeps them.
    lines = {
        MODULES_FILE: spec.modules,
        SYSCTL_FILE: [f"{name} = {value}" for name, value in spec.sysctls],
    }
    return [
        Component(
            name=NAME,
            files=(*(File(path, "\n".join(own) + "\n") for path, own in lines.items() if own), *agent.files),
            unit=Unit(
                "slipway-kernel",
                "The inventory's kernel modules and sysctls",
                [agent.command],
                after=AFTER,
                before=tuple(f"{name}.service" for name in BEFORE),
                settings={"Type": "oneshot"},
            ),
            probes=(*map(probes.Module, spec.modules), *(probes.Sysctl(*each) for each in spec.sysctls)),
            earlier_ways=tuple(map(probes.from_record, spec.serving)),
            health_seconds=5,
            teardown=(*agent.command, "undo"),
            dispensable=True,
        )
    ]
