"""`config-extra-args` as the components' flags."""

from __future__ import annotations

from ...artifacts import retired_flags
from ...settings.inventory import parse_variable
from .runtime import CONTAINERD
from .section import Section

VARIABLES = {
    "etcd": "slipway_etcd_args",
    "kube-apiserver": "slipway_apiserver_args",
    "kube-controller-manager": "slipway_controller_manager_args",
    "kube-scheduler": "slipway_scheduler_args",
    "kubelet": "slipway_kubelet_args",
    "kube-proxy": "slipway_kube_proxy_args",
    "container-engine": "slipway_containerd_args",
}
# The kubelet's flags that would set it at odds with the runtime or DNS.
REPLACED = {
    "container-runtime-endpoint": "slipway_runtime_endpoint",
    "pod-infra-container-image": "slipway_pause_image",
    "cluster-dns": "slipway_dns_address",
    "cluster-domain": "slipway_dns_domain",
}
VERSION_BOUND = ("feature-gates", "enable-admission-plugins", "disable-admission-plugins", "runtime-config")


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
        if reason := _why_not(component, name, runtime):
            given.drop(key, reason)
            continue
        flags[name] = given.get(key)
        if name in VERSION_BOUND:
            given.advise(f"Check {name} in {VARIABLES[component]}: a name that Kubernetes has retired stops it.")
    return flags


def _why_not(component: str, name: str, runtime: str) -> str:
    if retired_flags.is_long_gone(component, name):
        return f"{component} no longer has this flag"
    if component == "kubelet" and name in REPLACED:
        return f"use {REPLACED[name]}"
    if (component, name, runtime) == ("kubelet", "cgroup-driver", CONTAINERD):
        return "the kubelet and Slipway's containerd both use systemd"
    try:
        parse_variable(VARIABLES[component], {name: ""})
    except ValueError as error:
        return str(error)
    return ""
