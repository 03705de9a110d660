"""What the host has, and would take, of the things that its variables ask for. Read-only."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ... import containerd_config, layout
from ...agents import tuning
from ..reconcile.observation import Observation
from ..records import identity, kept
from ..services import containerd, handlers
from ..system import kernel

# Without their prefix.
VARIABLES = ("sysctls", "kernel_modules", "containerd_config", "runtime_classes")


def survey(settings: Mapping[str, Any], host: Observation, ufw_enabled: bool) -> dict[str, Any]:
    """`settings` has the parsed VARIABLES."""
    sysctls, modules, config, classes = (settings.get(name, {}) for name in VARIABLES)
    return {**_of_kernel(list(sysctls), list(modules), ufw_enabled), **_of_runtime(config, classes, host)}


def _of_kernel(sysctls: list[str], modules: list[str], ufw_enabled: bool) -> dict[str, Any]:
    if not (sysctls or modules):
        return {}
    loadable = tuning.modules_in("dep")
    return {
        "sysctls": {name: tuning.read(name) for name in sysctls},
        "later_sysctls": kernel.later_settings(ufw_enabled, names=sysctls) if sysctls else {},
        "modules": {
            name: "loaded" if tuning.is_loaded(name) else "loadable" if name in loadable else "missing"
            for name in {*modules, *filter(None, map(tuning.owner_of, sysctls))}
        },
        "barred_modules": kernel.bars_on([name for name in modules if name in loadable]),
    }


def _of_runtime(config: Mapping[str, Any], classes: Mapping[str, Any], host: Observation) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if classes:
        found["programs"] = {
            name: containerd.finds(name) for name in map(containerd_config.program_of, classes.values())
        }
    entry, program = host.ledger.get("containerd"), layout.binary("containerd")
    if config and entry and host.intact(program) and os.access(program, os.X_OK):
        found["containerd_config"] = list(containerd.objections(program, entry.version, config))
    had = (kept.load("containerd") or {}).get("runtime_classes", {})
    # Only when there is a change to judge, since an edge node may be far from the API.
    if had.keys() != classes.keys() and "kubelet" in host.ledger and (record := identity.load()):
        found["handlers"] = handlers.survey(record["node_name"], had.keys() - classes.keys())
    return found
