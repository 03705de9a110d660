"""Refusals of the settings that would cut a live host off from its containers, or a cluster from its data."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from ....module_utils.host.inspection import lasting
from ....module_utils.host.reconcile.resources import Component
from ....module_utils.host.reconcile.unit_file import all_files
from ...settings.roles import CONTROL_PLANE
from ..model.cluster import Cluster, Host
from ..specs.named_files import VARIABLES

# A flag of the API server's -> what a change would do, and the way to what was meant.
STORAGE = {
    "encryption-provider-config": "could not read the Secrets that are stored. To change keys or providers, edit that "
    "file, and keep its present key in it",
    "etcd-prefix": "would find none of the cluster's objects. Another prefix needs a new cluster",
    "etcd-servers-overrides": "would not find the objects of those resources. Only events can move",
}


def refusals(cluster: Cluster, host: Host, components: list[Component]) -> Iterator[str]:
    for component in components:
        if component.name == "kube-apiserver":
            yield from _storage(cluster, host, component)
        elif component.name in lasting.SETTINGS and _is_live(host, "kubelet"):
            yield from _containers(host, component)


# Components compare by identity, and many hosts share one.
@functools.lru_cache(maxsize=64)
def wanted(component: Component) -> dict[str, str]:
    texts = {file.path: file.content for file in all_files(component)}
    return lasting.of(component.name, lambda path: texts.get(path, ""))


def _is_live(host: Host, name: str) -> bool:
    """One that has never been healthy has nothing to lose, and its settings may be why."""
    entry = host.seen.host.ledger.get(name) if host.survey else None
    return entry is not None and bool(entry.settled or entry.salvaged or entry.previous_version or host.serves(name))


def _differences(host: Host, component: Component) -> Iterator[tuple[lasting.Setting, str, str]]:
    running = host.seen.host.settings.get(component.name, {})
    future = wanted(component) if running else {}
    for setting in lasting.SETTINGS[component.name]:
        if setting.flag in future and running[setting.flag] != future[setting.flag]:
            yield setting, running[setting.flag], future[setting.flag]


def _containers(host: Host, component: Component) -> Iterator[str]:
    for setting, old, new in _differences(host, component):
        # A store is moved, and has refusals of its own.
        if setting.flag == "root" and component.store:
            continue
        variables = f"slipway_{VARIABLES[component.name]}" + " or slipway_kubelet_config" * bool(setting.key)
        if setting.flag == "container-runtime-endpoint":
            variables = f"slipway_runtime_endpoint, {variables}"
        yield (
            f"{host.name}: {component.name}'s {setting.key or '--' + setting.flag} would change from {old or 'unset'} "
            f"to {new or 'unset'}, and the containers that run there would be orphaned. Keep it as it is, in "
            f"{variables}; or `delete` the host, which drains it, and add it again with the new value."
        )


def _storage(cluster: Cluster, host: Host, component: Component) -> Iterator[str]:
    """A server that is new must read the data as the others do."""
    is_external = not (cluster.manages_etcd or (cluster.record or {}).get("manages_etcd"))
    servers = (each for each in (host, *cluster.having(CONTROL_PLANE)) if _is_live(each, component.name))
    model = next((each for each in servers if each.seen.host.settings.get(component.name)), None)
    for setting, old, new in _differences(model, component) if model else ():
        begins_to_encrypt = setting.flag == "encryption-provider-config" and not old
        if setting.flag in STORAGE and not begins_to_encrypt:
            yield (
                f"{host.name}: --{setting.flag} in slipway_apiserver_args would be {new or 'unset'}, but the cluster "
                f"runs with {old or 'none'}. Keep it so: the API server {STORAGE[setting.flag]}."
            )
        elif setting.flag == "etcd-servers" and is_external and set(old.split(",")).isdisjoint(new.split(",")):
            yield (
                f"slipway_etcd_endpoints has none of the members that the cluster uses, {old}, so it may be another "
                "etcd, without the cluster's data. If the data has moved, keep one of those in the list for one run."
            )
