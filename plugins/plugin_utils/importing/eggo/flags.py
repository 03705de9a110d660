"""`config-extra-args` as the components' flags."""

from __future__ import annotations

from .. import flags as shared
from .runtime import CONTAINERD
from .section import Section

VARIABLES = {**shared.VARIABLES, "container-engine": "slipway_containerd_args"}


def read(root: Section, runtime: str) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {variable: {} for variable in VARIABLES.values()}
    for entry in root.sections("config-extra-args"):
        component = entry.require("name")
        if component not in VARIABLES:
            entry.drop_whole(f"eggo ignored the unknown component {component}")
        elif component == "container-engine" and (runtime != CONTAINERD or not root.has("runtime")):
            entry.drop_whole("these flags are for a runtime that Slipway does not start")
        else:
            found[VARIABLES[component]].update(_flags(entry.section("extra-args"), component, runtime))
    if found[VARIABLES["kube-proxy"]]:
        root.advise(
            "kube-proxy ignores the flags that its configuration file covers. "
            "Move those from slipway_kube_proxy_args to slipway_kube_proxy_config."
        )
    return found


def _flags(given: Section, component: str, runtime: str) -> dict[str, str]:
    flags = {}
    for key in given:
        if given.raw(key) is None:
            continue
        name = key.strip().lstrip("-")
        if component == "etcd":
            if key == name and not key.startswith("ETCD_"):
                given.drop(key, "only variables that start with ETCD_ have a flag")
                continue
            name = name.removeprefix("ETCD_").lower().replace("_", "-")
        if reason := shared.why_not(component, VARIABLES[component], name, runtime == CONTAINERD):
            given.drop(key, reason)
            continue
        flags[name] = given.get(key)
        if advice := shared.advice(VARIABLES[component], name):
            given.advise(advice)
    return flags
