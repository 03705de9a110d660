"""Refusals of a run that would drop a protection only because its variable is no longer set."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ....module_utils.host.inspection import lasting
from ....module_utils.host.reconcile.resources import Component
from ...settings.inventory import listing
from ..model.cluster import Host
from ..specs.named_files import CONFIGS, VARIABLES
from . import orphans


def refusals(host: Host, components: list[Component]) -> Iterator[str]:
    for component in (each for each in components if each.name in lasting.PROTECTIONS):
        for variable, names in _forgotten(host, component).items():
            yield (
                f"{host.name}: {component.name} runs with your {listing(names)}, but slipway_{variable} is not set. "
                "Set it again, or to `{}` to do without."
            )


def _forgotten(host: Host, component: Component) -> dict[str, list[str]]:
    running = host.seen.host.settings.get(component.name, {})
    found = defaultdict(list)
    for setting in lasting.PROTECTIONS[component.name]:
        variable, value = (CONFIGS if setting.key else VARIABLES)[component.name], running.get(setting.flag)
        is_forgotten = value not in (None, setting.default) and variable not in host.given
        if is_forgotten and value != orphans.wanted(component)[setting.flag]:
            found[variable].append(setting.key or f"--{setting.flag}")
    return found
