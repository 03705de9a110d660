"""Conversions that Kubespray's and kubeasz's tables share."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from ...artifacts import version_table
from ...settings import values
from .. import flags
from .scope import HIDDEN, Opaque, Scope, Unknown
from .table import Unsupported, is_empty

Convert = Callable[[Any, Scope], Any]


def parsed(parse: Callable[[Any], Any]) -> Convert:
    return lambda value, _scope: value if isinstance(value, Opaque) or is_empty(value) else parse(value)


def listed(value: Any) -> list[Any]:
    if isinstance(value, Opaque):
        raise Unknown(HIDDEN)
    return [] if is_empty(value) else values.list_of(lambda item: item)(value)


def mapped(value: Any) -> dict[str, Any]:
    if isinstance(value, Opaque):
        raise Unknown(HIDDEN)
    return {} if is_empty(value) else value if isinstance(value, dict) else values.mapping(value)


def items(value: Any, _scope: Scope) -> list[Any]:
    return listed(value)


def _number(value: Any) -> int:
    values.expect(re.fullmatch(r"-?[0-9]+", str(value).strip()), "a whole number")
    return int(value)


NUMBER, SWITCH = parsed(_number), parsed(values.boolean)


def version(project: str) -> Convert:
    def convert(value: Any, _scope: Scope) -> str:
        number, oldest = values.version(value), version_table.OLDEST.get(project, "0.0.0")
        if values.version_key(number) < values.version_key(oldest):
            raise Unsupported(f"the oldest {project} that Slipway runs is {oldest}, so a new cluster gets its default")
        return number

    return convert


def kubernetes_version(value: Any, scope: Scope) -> str | None:
    # In kubeasz's example, a placeholder stands for the version until `ezctl new` fills it in.
    if is_empty(value) or str(value).startswith("__"):
        scope.advice.append(
            "The inventory names no version of Kubernetes, so a new cluster gets Slipway's default. "
            "For another, set slipway_kubernetes_version."
        )
        return None
    return str(version("kubernetes")(value, scope))


def network(value: Any, scope: Scope) -> str:
    name = values.text(value).lower()
    if name not in ("calico", "flannel"):
        raise Unsupported(
            "Slipway does not install this network, so slipway_network is none and the nodes will not be Ready. "
            "Set it to custom, with the network's chart or manifests in slipway_network_manifests",
            instead="none",
        )
    scope.advice.append(
        "The network is upstream's manifest, in which Calico uses BGP with IP-in-IP and Flannel uses VXLAN. "
        "For other settings, put your own copy in slipway_network_manifests."
    )
    return name


def policies(plugin: str) -> Convert:
    def convert(_value: Any, scope: Scope) -> bool | None:
        if str(scope.get(plugin)).lower() != "flannel":
            return None
        scope.advice.append(
            "NetworkPolicies had no effect beside Flannel, so slipway_network_policy is false. "
            "Set it to true to enforce them."
        )
        return False

    return convert


def proxy_mode(value: Any, scope: Scope) -> str:
    if (mode := values.text(value).lower()) == "ipvs":
        scope.advice.append(
            "kube-proxy keeps the mode ipvs, which Kubernetes has deprecated in 1.35. For a new cluster, set "
            "slipway_proxy_mode to nftables or iptables."
        )
    return mode


def runtime(_value: Any, _scope: Scope) -> None:
    raise Unsupported("the nodes get containerd. For a runtime that you install, set slipway_runtime_endpoint")


def api_port(_value: Any, _scope: Scope) -> None:
    raise Unsupported("the API servers listen on 6443. For another port, put a balancer in front of them")


def kept_flags(component: str, name: str, given: Mapping[str, Any], scope: Scope) -> dict[str, Any]:
    """`name` is the variable that they come from."""
    kept, variable = {}, flags.VARIABLES[component]
    for key, value in given.items():
        flag = str(key).strip().lstrip("-")
        if reason := flags.why_not(component, variable, flag):
            scope.lost.append((name, f"--{flag} is left out: {reason}"))
        else:
            kept[flag] = value
            if isinstance(value, str) and value.startswith("/"):
                scope.advice.append(f"If {flag} in {variable} names a file, put it on the hosts with slipway_files.")
            scope.advice += filter(None, [flags.advice(variable, flag)])
    return kept


def registry(url: Any) -> str:
    return re.sub(r"^https?://|/.*", "", values.text(url))


def addon(name: str, **options: str) -> Convert:
    """From the catalogue, if the row's variable is on. Each option comes from the variable that is named."""

    def convert(value: Any, scope: Scope) -> list[dict[str, Any]] | None:
        if not values.boolean(value):
            return None
        given = {option: scope.take(variable) for option, variable in options.items()}
        given = {option: item for option, item in given.items() if not is_empty(item)}
        return [{"catalogue": name, **{k: str(item).lower() if k == "reclaim" else item for k, item in given.items()}}]

    return convert


def on(name: str) -> Callable[[Scope], bool]:
    return lambda scope: scope.is_on(name)


def chosen(name: str, *wanted: str) -> Callable[[Scope], bool]:
    return lambda scope: str(scope.get(name)).lower() in wanted
