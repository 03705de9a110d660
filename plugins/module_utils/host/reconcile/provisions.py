"""The packages of all of a new host's components in one transaction, ahead of those components.

Until a component comes, a ledger entry of another name holds its share, so that a cleanup finds it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from ...deadline import Deadline
from ...errors import DeadlineExceeded, SlipwayError
from ..system import packages, systemd
from . import ledger
from .ledger import Entry
from .resources import Component


def needs_of(components: Iterable[Component]) -> list[dict[str, Any]]:
    """As the plan sends them."""
    return [
        {"name": each.name, "packages": each.packages, "displaces": each.displaces, "data": each.data}
        for each in components
        if each.packages
    ]


def provide(needs: Sequence[dict[str, Any]], deadline: Deadline) -> list[str]:
    """Returns the changes. If the transaction fails, each component tries for its own packages, and says why not."""
    components = {each["name"]: Component(**each) for each in needs if ledger.load(each["name"]) is None}
    present = packages.installed(deadline)
    lacking = {name: [one for one in each.packages if one not in present] for name, each in components.items()}

    def announce(name: str, share: list[str]) -> None:
        # A package may make a folder that its program fills.
        data = {path: ledger.names_in(path) for path in components[name].data}
        held = ledger.load(_holder(name)) or Entry(_holder(name), data=data, data_modes=ledger.modes_of(data))
        ledger.save(dataclasses.replace(held, packages=sorted({*held.packages, *share}), settled=True))

    changes = []
    try:
        if any(lacking.values()):
            packages.install_together(lacking, deadline, announce)
            changes = list(dict.fromkeys(f"install package {one}" for own in lacking.values() for one in own))
    except DeadlineExceeded:
        raise
    except SlipwayError:
        pass
    displace_vendors([unit for each in components.values() for unit in _vendors_of_share(each)], deadline)
    return changes


def first_entry(name: str) -> Entry:
    """What a component that is not in the ledger begins with."""
    return dataclasses.replace(ledger.load(_holder(name)) or Entry(name), name=name, settled=False, salvaged=False)


def hand_over(component: Component, deadline: Deadline) -> None:
    """Once the component's own entry is saved."""
    if ledger.load(_holder(component.name)):
        # Again, since the next transaction finishes one that has failed, and then starts its services.
        displace_vendors(_vendors_of_share(component), deadline)
        ledger.forget(_holder(component.name))


def _vendors_of_share(component: Component) -> list[str]:
    """By the ledger, which also knows what a killed run has installed."""
    added = sorted(set(component.packages) & set(first_entry(component.name).packages))
    return vendors(component, added) if added else []


def vendors(component: Component, installed: list[str]) -> list[str]:
    return installed if component.displaces is None else list(component.displaces)


def displace_vendors(units: list[str], deadline: Deadline) -> None:
    """Debian starts what it installs; Slipway runs the programs under units of its own."""
    ours = {each.unit for each in ledger.load_all().values()}
    systemd.displace(sorted(set(units) - ours), deadline)


def _holder(name: str) -> str:
    return f"packages-for-{name}"
