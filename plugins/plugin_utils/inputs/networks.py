"""Flannel and Calico: their upstream manifests, with this cluster's ranges and interface filled in."""

from __future__ import annotations

import copy
import json
import re
from typing import Any

from ...module_utils.components.runtime import CNI_PLUGINS
from ...module_utils.errors import SlipwayError
from ...module_utils.kube.api.objects import Json
from ...module_utils.pod_networks import UPSTREAM, is_interface_name
from ..settings.variables import ClusterSettings

SKIPPED = "SKIP_CNI_BINARIES"


def fill_in(objects: list[Json], settings: ClusterSettings) -> list[Json]:
    filled = copy.deepcopy(objects)
    ranges = {6 if ":" in cidr else 4: cidr for cidr in settings.pod_cidr.split(",")}
    if settings.network in UPSTREAM:
        try:
            (_flannel if settings.network == "flannel" else _calico)(filled, ranges, settings)
        except (KeyError, StopIteration, ValueError, TypeError):
            raise SlipwayError(
                f"these are not the manifests of {settings.network} as Slipway knows them. "
                "To apply them as they are, set slipway_network to custom."
            ) from None
    return filled


def _flannel(objects: list[Json], ranges: dict[int, str], settings: ClusterSettings) -> None:
    data = _named(objects, "ConfigMap", "kube-flannel-cfg")["data"]
    config = {name: value for name, value in json.loads(data["net-conf.json"]).items() if name != "Network"}
    config.update({"Network": ranges[4]} if 4 in ranges else {"EnableIPv4": False})
    config.update({"EnableIPv6": True, "IPv6Network": ranges[6]} if 6 in ranges else {})
    data["net-conf.json"] = json.dumps(config, indent=2)
    pod = _pod(objects, "kube-flannel-ds")
    # It is not privileged, and SELinux lets no confined pod write to the host's folders. Other hosts ignore this.
    pod.setdefault("securityContext", {}).setdefault("seLinuxOptions", {"type": "spc_t"})
    container = _container(pod, "kube-flannel")
    # Left alone, Flannel takes the interface of the default route.
    container["env"].append({"name": "NODE_ADDRESS", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}})
    container["args"].append(f"--iface={settings.network_interface or '$(NODE_ADDRESS)'}")
    # On a dual stack, it looks an IPv6 address up only under this flag.
    if list(ranges) == [6, 4] and not settings.network_interface:
        container["args"].append("--public-ipv6=$(NODE_ADDRESS)")


def _calico(objects: list[Json], ranges: dict[int, str], settings: ClusterSettings) -> None:
    # Calico searches for a pattern, so a bare eth1 would also find eth10.
    named = settings.network_interface
    pattern = f"^{re.escape(named)}$" if is_interface_name(named) else named
    method = f"interface={pattern}" if pattern else "kubernetes-internal-ip"
    # Without a range, it would make an IPv4 pool of its own.
    variables = {"IP": "none", "CALICO_ROUTER_ID": "hash", "CALICO_IPV4POOL_CIDR": "none"}
    if 4 in ranges:
        variables = {"CALICO_IPV4POOL_CIDR": ranges[4], "IP_AUTODETECTION_METHOD": method}
    if 6 in ranges:
        variables.update(IP6="autodetect", IP6_AUTODETECTION_METHOD=method, FELIX_IPV6SUPPORT="true")
        variables.update(CALICO_IPV6POOL_CIDR=ranges[6], CALICO_IPV6POOL_NAT_OUTGOING="true")
        data = _named(objects, "ConfigMap", "calico-config")["data"]
        # Text with placeholders, not JSON.
        assigning = f'"type": "calico-ipam", "assign_ipv4": "{str(4 in ranges).lower()}", "assign_ipv6": "true"'
        data["cni_network_config"] = data["cni_network_config"].replace('"type": "calico-ipam"', assigning)
    pod = _pod(objects, "calico-node")
    _set(_container(pod, "calico-node"), variables)
    # At every start, it would replace Slipway's plugins with its own builds.
    installer = _container(pod, "install-cni")
    skipped = [each["value"] for each in installer["env"] if each["name"] == SKIPPED]
    _set(installer, {SKIPPED: ",".join([*skipped, *CNI_PLUGINS])})


def _set(container: Json, variables: dict[str, str]) -> None:
    kept = [each for each in container["env"] if each["name"] not in variables]
    container["env"] = [*kept, *({"name": name, "value": value} for name, value in variables.items())]


def _named(objects: list[Json], kind: str, name: str) -> Json:
    return next(each for each in objects if (each["kind"], each["metadata"]["name"]) == (kind, name))


def _pod(objects: list[Json], daemon_set: str) -> Any:
    return _named(objects, "DaemonSet", daemon_set)["spec"]["template"]["spec"]


def _container(pod: Json, name: str) -> Any:
    return next(each for each in (*pod["containers"], *pod.get("initContainers", ())) if each["name"] == name)
