"""Who may prune what from a set. Each member is on record with the variable that listed it."""

from __future__ import annotations

from collections.abc import Collection

ADDONS = "slipway_addons"
SOFTWARE = "slipway_software"
# Members that the module was given, and those of a record without notes.
UNKNOWN = ""


def kept_by_site(given: Collection[str]) -> dict[str, str]:
    """The module's option `keep`. `given` has the variables that are set, without their prefix."""
    keep = {}
    for name in (SOFTWARE, ADDONS):
        if name.removeprefix("slipway_") not in given:
            # Not "[]": that is then the value of `objects`, which Ansible blanks out of a module's warnings.
            advice = f"{name}, which is not set. To remove them, set it to an empty list."
            keep.update({name: f"They came from {advice}", UNKNOWN: f"They may have come from {advice}"})
    return keep


def kept_by_module() -> dict[str, str]:
    """A task without `name` shares the set of `site`."""
    return {name: f"They belong to {name}. Give this task a set of its own with 'name'." for name in (ADDONS, SOFTWARE)}
