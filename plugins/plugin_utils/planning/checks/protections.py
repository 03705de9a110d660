"""Refusals of a run that would drop a protection only because its variable is no longer set."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ....module_utils import flags, layout
from ....module_utils.components.pieces import api_documents, hardening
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
        if value in (None, setting.default) or variable in host.given:
            continue
        staying = [orphans.wanted(component)[setting.flag], *_slipways_own(host, component.name, setting)]
        is_set = setting.flag in flags.PROGRAMS.get(component.name, flags.Known()).additive
        if not (set(value.split(",")) <= set(",".join(staying).split(",")) if is_set else value in staying):
            found[variable].append(setting.key or f"--{setting.flag}")
    return found


def _slipways_own(host: Host, component: str, setting: lasting.Setting) -> Iterator[str]:
    """The values that came from a kept variable. That goes only when the operator says so."""
    # Of all components, since one may have lost its file.
    kept = {name: value for each in host.seen.kept.values() for name, value in each.items()}
    if setting.flag in ("authentication-config", "admission-control-config-file"):
        yield from (layout.AUTHENTICATION_CONFIG, layout.ADMISSION_CONFIG)
    if setting.flag == "enable-admission-plugins" and kept:
        yield from (
            api_documents.POD_SECURITY,
            *(each["name"] for each in kept.get("admission", {}).get("plugins", ())),
        )
    if kept.get("hardening"):
        if (value := hardening.SETTINGS.get(component, {}).get(setting.flag)) is not None:
            yield lasting.spelled(value) if setting.key else flags.spelled(value)
        if setting.flag == "enable-admission-plugins":
            yield from hardening.ADMISSION_PLUGINS
