"""The variables as an inventory. What the hosts share goes to `all`, so that one that joins later gets it too."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

from ....declarations import CLUSTER
from ....settings.inventory import FIELDS
from ....settings.roles import WORKER
from . import comparing
from .draft import Json

# Variables, flags and keys that are about the machine. One that joins has Slipway's containerd.
OF_THE_MACHINE = {
    *("address", "second_address", "node_name", "node_taints", "runtime_endpoint", "image_loader", "disable_swap"),
    *("cgroupDriver", "imageServiceEndpoint", "image-service-endpoint", "providerID", "provider-id", "resolv-conf"),
}


def content(
    values: Mapping[str, Json],
    files: Mapping[str, list[Json]],
    addresses: Mapping[str, str],
    workers: list[str],
    pinned: Collection[tuple[str, str]],
) -> Json:
    """`values` has each host's variables, with None for one that it leaves unset.

    `pinned` are pairs of a host and a variable that the operator has set, perhaps for a group, which wins over `all`.
    """
    common = {name: value for name, value in values.get(CLUSTER, {}).items() if value is not None}
    hosts: dict[str, Json] = {host: {} for host in sorted({*values, *files} - {CLUSTER})}
    by_name: dict[str, Json] = {"files": dict(files)} if files else {}
    for host in hosts:
        for name, value in values.get(host, {}).items():
            by_name.setdefault(name, {})[host] = value
    for name, own in by_name.items():
        shared = None if name in OF_THE_MACHINE else _shared(name, own, addresses)
        if shared:
            common[name] = shared
        for host, value in own.items():
            if (value != shared or (host, name) in pinned) and value not in (None, {}, []):
                hosts[host][name] = value
    found = {"vars": _named(common), "hosts": {host: _named(own) for host, own in hosts.items() if own}}
    groups = {WORKER: {"hosts": dict.fromkeys(workers)}} if workers else {}
    return {"all": {key: value for key, value in found.items() if value}, **groups}


def _shared(name: str, values: Json, addresses: Mapping[str, str]) -> Any:
    (host, first), *others = values.items()
    if name == "files":
        return [entry for entry in first if all(entry in own for _host, own in others)]
    if not comparing.has_parts(name):
        return first if all(own == first for _host, own in others) else None
    every = [comparing.parts(name, own) for own in values.values()]
    address = re.compile(rf"(?<![\w.]){re.escape(addresses.get(host, host))}(?![\w.])")
    shared = {
        key: value
        for key, value in every[0].items()
        if key[0] not in OF_THE_MACHINE and (others or not address.search(str(value)))
        if all(key in own and own[key] == value for own in every)
    }
    return comparing.whole(name, shared)


def _named(values: Json) -> Json:
    """In the order of the manual."""
    return {variable: values[field.name] for variable, field in FIELDS.items() if field.name in values}
