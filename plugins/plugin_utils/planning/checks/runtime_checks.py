"""What the settings of the runtime would do on a host, or could not."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from ....module_utils import containerd_config as config
from ....module_utils import flags, layout
from ....module_utils.components import runtime
from ....module_utils.host.reconcile.resources import Component
from ...settings.inventory import grouped, listing
from ..model.cluster import Cluster, Host
from ..specs import runtime_specs

# The cluster's variables that only Slipway's containerd follows.
OF_OUR_RUNTIME = ("registries", "http_proxy", "no_proxy", "confine_pods", "containerd_version", "runc_version")


def refusals(cluster: Cluster, host: Host, components: list[Component]) -> Iterator[str]:
    if not host.is_node:
        return
    problems = [*_in_use(host), *_loader(host, components)]
    if used := [f"slipway_{name}" for name in ("containerd_config", "runtime_classes") if getattr(host.settings, name)]:
        problems += _without_effect(host, " and ".join(used))
        problems += [*_config(cluster, host), *_classes(cluster, host, components)] if host.has_our_runtime else []
    yield from (f"{host.name}: {problem}" for problem in problems)


def warnings(cluster: Cluster) -> Iterator[str]:
    """Those of the whole cluster may be meant for its other nodes."""
    return grouped(
        (
            host.name,
            f"Slipway does not configure or upgrade the runtime in slipway_runtime_endpoint, so these have no effect "
            f"there: {', '.join(idle)}. See docs/registries.md.",
        )
        for host in cluster.surveyed
        if host.is_node and host.selected and not host.has_our_runtime and (idle := _idle(cluster, host))
    )


def _idle(cluster: Cluster, host: Host) -> list[str]:
    names = [*OF_OUR_RUNTIME, *(["cni_plugins_version"] if runtime_specs.keeps_plugins(cluster, host) else [])]
    used = [name for name in names if name in cluster.given and getattr(cluster.settings, name)]
    return [f"slipway_{name}" for name in (*used, *(["containerd_args"] if host.settings.containerd_args else []))]


def _loader(host: Host, components: list[Component]) -> Iterator[str]:
    endpoint = host.settings.runtime_endpoint
    has_way = host.settings.image_loader or not endpoint or endpoint.endswith("/containerd.sock")
    if not has_way and any(each.name == "images" for each in components):
        yield (
            f"it is to load image archives, but Slipway does not know how the runtime at {endpoint} does that. Set "
            "slipway_image_loader, such as to `podman load --input`."
        )


def _without_effect(host: Host, used: str) -> Iterator[str]:
    arguments = flags.given("containerd", host.settings.containerd_args)
    if not host.has_our_runtime:
        yield f"{used} cannot configure the runtime in slipway_runtime_endpoint. Give this host `{{}}` there."
    elif own := next(
        (path for path in map(arguments.get, ("config", "c")) if path not in (None, runtime.CONFIG)), None
    ):
        yield f"containerd would not read {used}, since slipway_containerd_args gives it {own}. Use only one of them."
    if ("debug", "level") in config.flat(host.settings.containerd_config) and arguments.keys() & {"log-level", "l"}:
        yield "--log-level in slipway_containerd_args would win over debug.level in slipway_containerd_config. Set one."


def _config(cluster: Cluster, host: Host) -> Iterator[str]:
    version, keys = cluster.version_on(host, "containerd"), config.flat(host.settings.containerd_config)
    # A version that is not on the host yet is asked as it arrives, before the restart.
    if version == host.seen.version_of("containerd"):
        for objection in host.seen.requested.get("containerd_config", ()):
            yield f"slipway_containerd_config is not valid: {objection}."
    if keys.get(("imports",)) and not config.is_second(version):
        yield (
            f"slipway_containerd_config has imports, and containerd {version} lets an imported file replace a plugin's "
            "whole section. Put that file's settings in the variable."
        )
    of_classes = config.of_classes(host.settings.runtime_classes)
    for key in keys:
        is_handlers = config.starts(key, config.HANDLERS) and key[4:5] and key[4] in host.settings.runtime_classes
        if is_handlers and (key[5:6] in ((), ("options",)) or of_classes.get(key, keys[key]) != keys[key]):
            yield f"slipway_containerd_config has {config.spelled(key)}, which slipway_runtime_classes sets. Move it."
    # An imported file may define any handler.
    if not keys.get(("imports",)):
        yield from _undefined_handlers(host, keys)


def _undefined_handlers(host: Host, keys: dict[config.Key, Any]) -> Iterator[str]:
    """As when a class is taken away, and the configuration, which may only be kept, still builds on it."""
    own = [key[len(config.HANDLERS) :] for key in keys if config.starts(key, config.HANDLERS)]
    typed = (key[0] for key in own if key[1:] in (("runtime_type",), ("runtime_path",)))
    defined = {"runc", *host.settings.runtime_classes, *typed}
    start = "slipway_containerd_config" + ("" if "containerd_config" in host.given else ", which stays while unset,")
    way = "Put it in slipway_runtime_classes, or set slipway_containerd_config without it."
    if (default := str(keys.get(config.DEFAULT_HANDLER, "runc"))) not in defined:
        yield f"{start} has the default_runtime_name {default!r}, but the node would have no such handler. {way}"
    for name in sorted({key[0] for key in own if key} - defined):
        yield f"{start} has settings for the handler {name}, which nothing gives a runtime_type. {way}"


def _classes(cluster: Cluster, host: Host, components: list[Component]) -> Iterator[str]:
    found, observed = host.seen.requested, host.seen.host
    coming = {file.path for each in components for file in each.files}
    coming |= {item.path for each in components for item in each.delivered}
    stated = [observed.ledger.get(name) for name in {"software", "files"} & (cluster.given | host.given)]
    leaving = {path for entry in stated if entry for path in entry.files} - coming
    # What a package holds is not known here, so the host looks again before containerd restarts.
    software = [each for each in components if each.name == "software"]
    may_bring = any(
        not set(each.packages) <= set(observed.packages) or not all(map(observed.intact, each.package_files))
        for each in software
    )
    for name, each in host.settings.runtime_classes.items():
        program = config.program_of(each)
        places = {os.path.join(folder, program) for folder in layout.SYSTEM_PATH.split(":")}
        if found.get("programs", {}).get(program) is False and not (may_bring or places & coming):
            yield (
                f"slipway_runtime_classes has {name}, but the host has no program {program}. Bring it with "
                "slipway_software or slipway_files, or set the variable only for the nodes that have it."
            )
        elif places & leaving and not places & coming:
            yield f"slipway_runtime_classes has {name}, but this run would remove its program {program}. Keep that."
        if (handler := (found.get("handlers") or {}).get("classes", {}).get(name, name)) != name:
            yield (
                f"slipway_runtime_classes has {name}, but the cluster's RuntimeClass of that name has the handler "
                f"{handler}. Delete it, or use another name."
            )


def _in_use(host: Host) -> Iterator[str]:
    """Without its handler, containerd could not restart a pod's containers."""
    staying = {key[4:5] for key in config.flat(host.settings.containerd_config) if config.starts(key, config.HANDLERS)}
    had = host.seen.kept.get("containerd", {}).get("runtime_classes", {})
    answer = host.seen.requested.get("handlers", {})
    for name in (name for name in had if name not in host.settings.runtime_classes and (name,) not in staying):
        start = f"slipway_runtime_classes no longer has {name}, but"
        if answer is None:
            yield f"{start} the node cannot ask the API whether pods use it. Keep it until the node is Ready."
        elif pods := answer.get("users", {}).get(name):
            yield f"{start} these pods use it there: {listing(pods)}. Delete them first, or drain the node."
