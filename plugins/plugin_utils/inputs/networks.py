"""Flannel and Calico: their upstream manifests, with this cluster's ranges and interface filled in."""

from __future__ import annotations

import copy
import json
from typing import Any

from ...module_utils.errors import SlipwayError
from ...module_utils.kube.api.objects import Json
from ..settings.variables import ClusterSettings

# The place, which is also the path in a mirror, and the SHA-256.
UPSTREAM = {
    "flannel": (
        "raw.githubusercontent.com/flannel-io/flannel/v0.28.9/Documentation/kube-flannel.yml",
        "e875824be2f552b45711dbda91af81b17eb961d00025d914d9fef18fad8f09c0",
    ),
    "calico": (
        "raw.githubusercontent.com/projectcalico/calico/v3.32.1/manifests/calico.yaml",
        "a1df919d9721cf667accdc3e72848911b0cb25cfab7d2478ad0c996302c95744",
    ),
}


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
    container = _container(objects, "kube-flannel-ds", "kube-flannel")
    # Left alone, Flannel takes the interface of the default route.
    container["env"].append({"name": "NODE_ADDRESS", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}})
    container["args"].append(f"--iface={settings.network_interface or '$(NODE_ADDRESS)'}")


def _calico(objects: list[Json], ranges: dict[int, str], settings: ClusterSettings) -> None:
    method = f"interface={settings.network_interface}" if settings.network_interface else "kubernetes-internal-ip"
    variables = {"IP": "none", "CALICO_ROUTER_ID": "hash"}
    if 4 in ranges:
        variables = {"CALICO_IPV4POOL_CIDR": ranges[4], "IP_AUTODETECTION_METHOD": method}
    if 6 in ranges:
        variables.update(IP6="autodetect", IP6_AUTODETECTION_METHOD=method, FELIX_IPV6SUPPORT="true")
        variables.update(CALICO_IPV6POOL_CIDR=ranges[6], CALICO_IPV6POOL_NAT_OUTGOING="true")
        data = _named(objects, "ConfigMap", "calico-config")["data"]
        # Text with placeholders, not JSON.
        assigning = f'"type": "calico-ipam", "assign_ipv4": "{str(4 in ranges).lower()}", "assign_ipv6": "true"'
        data["cni_network_config"] = data["cni_network_config"].replace('"type": "calico-ipam"', assigning)
    container = _container(objects, "calico-node", "calico-node")
    kept = [each for each in container["env"] if each["name"] not in variables]
    container["env"] = [*kept, *({"name": name, "value": value} for name, value in variables.items())]


def _named(objects: list[Json], kind: str, name: str) -> Json:
    return next(each for each in objects if (each["kind"], each["metadata"]["name"]) == (kind, name))


def _container(objects: list[Json], daemon_set: str, name: str) -> Any:
    containers = _named(objects, "DaemonSet", daemon_set)["spec"]["template"]["spec"]["containers"]
    return next(each for each in containers if each["name"] == name)
