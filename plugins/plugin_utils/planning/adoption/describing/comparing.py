"""One variable, as the cluster has it and as an inventory does. Maps and some lists are compared part by part."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .....module_utils import flags, layout
from ....settings.inventory import FIELDS, Inventory, Listed, parse_variable
from ....settings.variables import PREFIX
from ...specs.named_files import VARIABLES
from . import carrying, configs
from .configs import Key
from .draft import Wanted

PROGRAM_OF = {variable: program for program, variable in VARIABLES.items()}
# The inventory may add to these.
SETS = ("api_sans", "node_taints")
MAPS = ("kubelet_config", "kube_proxy_config", "dns_zones", "dns_hosts")


def has_parts(name: str) -> bool:
    return name in PROGRAM_OF or name in MAPS or name in SETS


def parts(name: str, value: Any) -> dict[Key, Any]:
    if name in PROGRAM_OF:
        return {(flag,): own for flag, own in flags.given(PROGRAM_OF[name], value).items()}
    if name in SETS:
        return {(item,): item for item in written(name, parse_variable(PREFIX + name, value))}
    return dict(configs.leaves(value))


def whole(name: str, found: dict[Key, Any]) -> Any:
    """The reverse of `parts`."""
    return list(found.values()) if name in SETS else configs.tree(found)


def written(name: str, value: Any) -> Any:
    """A value with its type, as an inventory has it."""
    if name == "api_endpoint":
        return layout.host_port(value[0], value[1] or layout.API_PORT)
    if name == "node_taints":
        return [f"{each['key']}{'=' * bool(each['value'])}{each['value']}:{each['effect']}" for each in value]
    return value


def is_same(name: str, wanted: Any, given: Any) -> bool:
    ours = parse_variable(PREFIX + name, wanted)
    if name == "etcd_data_dir":
        return bool((ours or layout.ETCD_DATA_DIR) == (given or layout.ETCD_DATA_DIR))
    return sorted(ours) == sorted(given) if name == "etcd_endpoints" else written(name, ours) == written(name, given)


def goes_without_saying(name: str, wanted: Wanted) -> bool:
    default = FIELDS[PREFIX + name].default_factory()  # type: ignore[operator]
    return wanted.is_implied or parse_variable(PREFIX + name, wanted.value) == default


def _is_dropped(key: Key, given: dict[Key, Any]) -> bool:
    return any(key[:length] in given and given[key[:length]] is None for length in range(1, len(key) + 1))


def _spelled(name: str, key: Key) -> str:
    return "--" * (name in PROGRAM_OF) + ".".join(key)


def differences(name: str, wanted: Any, given: Any) -> tuple[list[str], list[str]]:
    """The parts that the inventory lacks, and those to which it gives another value."""
    theirs = parts(name, given)
    due = {key: value for key, value in parts(name, wanted).items() if not _is_dropped(key, theirs)}

    def is_equal(one: Any, other: Any) -> bool:
        return one is not None and carrying.is_same(one, other) if name in PROGRAM_OF else bool(one == other)

    other = [key for key in due if key in theirs and not is_equal(due[key], theirs[key])]
    return [_spelled(name, key) for key in due if key not in theirs], [_spelled(name, key) for key in other]


def changes(name: str, running: Mapping[str, Any], given: Any) -> list[str]:
    """Those of these flags to which the inventory gives another value."""
    theirs = parts(name, given).items() if running else ()
    both = ((flag, value) for (flag,), value in theirs if flag in running and value is not None)
    return [f"--{flag}" for flag, value in both if not carrying.is_same(value, running[flag])]


def additions(name: str, wanted: Wanted, listed: Inventory | Listed) -> list[str]:
    """The parts that the inventory adds or drops."""
    if not has_parts(name):
        return []
    ours, theirs = parts(name, wanted.value), parts(name, getattr(listed.settings, name))
    changed = (key for key, value in theirs.items() if key not in ours or (value is None and ours[key] is not None))
    return [f"{'no ' * (theirs[key] is None)}{_spelled(name, key)}" for key in changed]


def merged(name: str, wanted: Wanted, listed: Inventory | Listed) -> Any:
    """adopted.yml takes the place of the inventory's value, so it must hold what the operator has set there."""
    given = getattr(listed.settings, name)
    if not has_parts(name):
        return written(name, given) if wanted.is_free and name in listed.given else wanted.value
    theirs = parts(name, given)
    ours = {key: value for key, value in parts(name, wanted.value).items() if not _is_dropped(key, theirs)}
    return whole(name, dict(sorted({**theirs, **ours}.items())))
