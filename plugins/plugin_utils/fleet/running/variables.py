"""The variables of a cluster's run: the channel's below the inventory's, and the fleet's own above them."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ....module_utils.errors import SlipwayError
from ...settings import values
from ...settings.inventory import FIELDS
from ...settings.kinds import LINES
from ..sources import channel_files, inventories
from ..sources.documents import Tagged
from ..sources.records import Record
from .credentials import Credentials

# The lists that a cluster adds to, with the key of an entry's path and what separates entries in a text.
ADDITIVE = {"slipway_addons": ("src", LINES), "slipway_hooks": ("script", r"\n")}
_OTHER_PATHS = {"slipway_network_manifests": "src", "slipway_files": "src", "slipway_images": ""}
_OF_ADDONS = ("slipway_addons", "slipway_network_manifests")
_NOT_RELATIVE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://|[/~]|\{[{%]")
CONFIRMED = {"slipway_confirm": "{{ slipway_cluster_name | default('slipway') }}"}

Variables = dict[str, Any]


def of_channel(checkout: Path) -> Variables:
    """With absolute paths, since a run counts relative ones from the inventory's folder."""
    # A list that is left blank is unset. An empty one would remove all that it had.
    written = channel_files.read(checkout).items()
    shared = {name: value for name, value in written if name not in ADDITIVE or not values.is_unset(value)}
    always, if_there = functools.partial(_always, checkout), functools.partial(_if_there, checkout)
    for name, value in shared.items():
        if name in ADDITIVE:
            shared[name] = [_anchored(entry, ADDITIVE[name][0], always) for entry in _entries(name, value)]
        elif name in _OTHER_PATHS:
            shared[name] = _anchored(value, _OTHER_PATHS[name], if_there)
        elif name == "slipway_registries" and isinstance(value, dict):
            shared[name] = {host: _anchored(each, "ca_file", if_there) for host, each in value.items()}
        elif name == "slipway_software_source" and isinstance(value, dict):
            shared[name] = {machine: _anchored(each, "", if_there) for machine, each in value.items()}
        elif name in FIELDS and FIELDS[name].metadata["kind"].name == "path":
            shared[name] = _anchored(value, "", if_there)
    for name in (name for name in _OF_ADDONS if name in shared):
        shared[name] = _with_charts_anchored(checkout, shared[name])
    return shared


def added(shared: Variables, inventory: Path, credentials: Credentials) -> Variables:
    return merged(shared, inventories.host_variables(inventory, credentials) if any(map(shared.get, ADDITIVE)) else [])


def merged(shared: Variables, hosts: list[Variables]) -> Variables:
    """The channel's addons and hooks followed by the cluster's. Ansible alone would let one replace the other."""
    lists: Variables = {}
    for name in filter(shared.get, ADDITIVE):
        own = [host[name] for host in hosts if not values.is_unset(host.get(name))]
        if any(each != own[0] for each in own):
            raise SlipwayError(f"{name} differs between hosts. It is one for the whole cluster: set it for `all`.")
        lists[f"_{name}"] = [*shared[name], *_entries(name, own[0] if own else None)]
        # An entry may be a template that gives a whole list.
        lists[name] = f"{{{{ _{name} | flatten(levels=1) }}}}"
    return lists


def of_fleet(record: Record, checkout: Path, output: Path) -> Variables:
    described = ("id", "alias", "account", "environment", "provider", "channel")
    own: Variables = {
        "fleet_cluster": {key: Tagged("!unsafe", getattr(record, key)) for key in described},
        "fleet_channel_dir": Tagged("!unsafe", str(checkout)),
        "slipway_output_dir": Tagged("!unsafe", str(output)),
    }
    # The record's request is the confirmation.
    return own if record.wanted else {**own, **CONFIRMED}


def _entries(name: str, value: Any) -> list[Any]:
    if values.is_unset(value):
        return []
    is_template = isinstance(value, str) and re.search(r"\{[{%]", value)
    if is_template or isinstance(value, Tagged):
        return [value]
    try:
        return values.list_of(lambda entry: entry, ADDITIVE[name][1])(value)
    except ValueError as error:
        raise SlipwayError(f"{name} is not valid: {error}.") from None


def _always(checkout: Path, path: str) -> str:
    return path if _NOT_RELATIVE.match(path) else os.path.join(checkout, path)


def _if_there(checkout: Path, path: str) -> str:
    return _always(checkout, path) if os.path.exists(checkout / path) else path


def _with_charts_anchored(checkout: Path, entry: Any) -> Any:
    """A chart beside a `repo` is a name, and a kustomization may be a URL without a scheme."""
    if isinstance(entry, list):
        return [_with_charts_anchored(checkout, each) for each in entry]
    if not isinstance(entry, dict):
        return entry
    anchors = {"values": _always, "ca_file": _always, "kustomization": _if_there}
    anchors.update({} if entry.get("repo") else {"chart": _if_there})
    return {
        key: _anchored(value, None, functools.partial(anchors[key], checkout)) if key in anchors else value
        for key, value in entry.items()
    }


def _anchored(value: Any, key: str | None, anchor: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_anchored(item, key, anchor) for item in value]
    if isinstance(value, dict) and key in value:
        return {**value, key: _anchored(value[key], key, anchor)}
    if isinstance(value, Tagged) and value.tag == "!unsafe":
        return Tagged(value.tag, _anchored(value.value, key, anchor))
    return anchor(value.strip()) if isinstance(value, str) and value.strip() else value
