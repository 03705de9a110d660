"""Which of another installer's flags can be kept."""

from __future__ import annotations

from ..artifacts import retired_flags
from ..settings.inventory import parse_variable

VARIABLES = {
    "etcd": "slipway_etcd_args",
    "kube-apiserver": "slipway_apiserver_args",
    "kube-controller-manager": "slipway_controller_manager_args",
    "kube-scheduler": "slipway_scheduler_args",
    "kubelet": "slipway_kubelet_args",
    "kube-proxy": "slipway_kube_proxy_args",
}
# The kubelet's flags that would set it at odds with the runtime or DNS.
REPLACED = {
    "container-runtime-endpoint": "slipway_runtime_endpoint",
    "pod-infra-container-image": "slipway_pause_image",
    "cluster-dns": "slipway_dns_address",
    "cluster-domain": "slipway_dns_domain",
}
VERSION_BOUND = ("feature-gates", "enable-admission-plugins", "disable-admission-plugins", "runtime-config")


def why_not(component: str, variable: str, name: str, has_our_runtime: bool = True) -> str:
    if retired_flags.is_long_gone(component, name):
        return f"{component} no longer has this flag"
    if component == "kubelet" and name in REPLACED:
        return f"use {REPLACED[name]}"
    if (component, name) == ("kubelet", "cgroup-driver") and has_our_runtime:
        return "the kubelet and Slipway's containerd both use systemd"
    try:
        parse_variable(variable, {name: ""})
    except ValueError as error:
        return str(error)
    return ""


def advice(variable: str, name: str) -> str:
    is_bound = name in VERSION_BOUND
    return f"Check {name} in {variable}: a name that Kubernetes has retired stops it." if is_bound else ""
