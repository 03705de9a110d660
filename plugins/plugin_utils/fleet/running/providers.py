"""A provider's playbooks: one to provision a cluster, one to decommission it, and others that it may have."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ....module_utils.errors import SlipwayError
from ...settings import values
from ...settings.fleet import FleetSettings

# Not resolved: in a clone, only the path through the links lies under `ansible_collections`.
COLLECTION = Path(os.path.abspath(__file__)).parents[4]
_IN_A_COLLECTION = re.compile(r"\w+\.\w+(\.\w+)+")
HEALTH = "health"
OPERATIONS = ("backup", "maintain", "rotate_ca", "rotate_keys")


@dataclass(frozen=True)
class Provider:
    provision: str
    decommission: str
    names_cluster: bool = True  # not if the cluster was there before
    more: Mapping[str, str] = field(default_factory=dict)  # for HEALTH and the OPERATIONS

    @property
    def health(self) -> str:
        return self.more.get(HEALTH, "")

    @property
    def looks_by_status(self) -> bool:
        return self.health in (_own("status"), "slipway.k8s.status")


def _own(name: str) -> str:
    return str((COLLECTION / "playbooks").resolve() / f"{name}.yml")


BUILT_IN = {
    "slipway": Provider(
        _own("site"), _own("cleanup"), more={HEALTH: _own("status"), **{name: _own(name) for name in OPERATIONS}}
    ),
    "edge": Provider(_own("convert"), _own("revert"), names_cluster=False, more={HEALTH: _own("status")}),
}


def known(settings: FleetSettings) -> list[str]:
    return list({**BUILT_IN, **settings.fleet_providers})


def enabled(settings: FleetSettings) -> list[str]:
    return settings.fleet_enabled_providers or known(settings)


def named(name: str, settings: FleetSettings) -> Provider:
    if name not in settings.fleet_providers:
        return BUILT_IN[name]
    keys = ("provision", "decommission")
    try:
        given = values.entry(settings.fleet_providers[name], (*keys, HEALTH, *OPERATIONS))
        values.expect(given.keys() >= set(keys), "given both a provision and a decommission playbook")
        more = {key: values.field(given, key, values.text) for key in given}
        return Provider(more.pop("provision"), more.pop("decommission"), more=more)
    except ValueError as error:
        raise SlipwayError(f"The provider {name} in slipway_fleet_providers: {error}.") from None


def can_look(name: str, settings: FleetSettings) -> bool:
    """Also if its entry is not valid: the look then fails with the cause, and nothing passes unseen."""
    try:
        return name in known(settings) and bool(named(name, settings).health)
    except SlipwayError:
        return True


def locate(playbook: str, folders: Sequence[Path]) -> str:
    for folder in folders:
        if (path := folder / os.path.expanduser(playbook)).is_file():
            return str(path)
    if _IN_A_COLLECTION.fullmatch(playbook) and not playbook.endswith((".yml", ".yaml")):
        return playbook
    raise SlipwayError(f"The provider's playbook {playbook} is neither in the channel nor in slipway_fleet_dir.")
