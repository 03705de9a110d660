"""Which entries follow which."""

from __future__ import annotations

import difflib
import graphlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Named:
    label: str
    name: str
    after: tuple[str, ...] = ()
    namespace: str = ""  # of a chart


def resolved(entries: Mapping[int, Named]) -> dict[int, tuple[int, ...]]:
    """For each position, those that it follows."""
    return {
        position: tuple(other for other, each in entries.items() if each.name in entry.after) if entry.after else ()
        for position, entry in entries.items()
    }


def faults(entries: Mapping[int, Named], are_all_named: bool = True) -> Iterator[str]:
    """Unless `are_all_named`, an entry that could not be read may have any name."""
    names = sorted({entry.name for entry in entries.values()} - {""})
    for name in names:
        spaces = [entry.namespace for entry in entries.values() if entry.name == name]
        if len(spaces) > 1 and ("" in spaces or len(set(spaces)) < len(spaces)):
            yield f"{name}: {len(spaces)} entries have this name; give each a 'name' of its own"
    for entry in entries.values() if are_all_named else ():
        for name in (name for name in entry.after if name not in names):
            yield f"{entry.label}: 'after' has {name}, but no entry has that name{_advice(name, names)}"
    try:
        graphlib.TopologicalSorter(resolved(entries)).prepare()
    except graphlib.CycleError as error:
        circle = " after ".join(entries[position].label for position in reversed(error.args[1]))
        yield f"'after' goes in a circle: {circle}"


def _advice(name: str, names: Sequence[str]) -> str:
    if near := difflib.get_close_matches(name, names, 1):
        return f"; did you mean {near[0]}?"
    return f"; the names are {', '.join(names)}" if names else "; give the one that it follows a 'name'"
