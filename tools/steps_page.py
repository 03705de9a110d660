"""Prints docs/steps.md from the declarations of the steps and the operations."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ansible_collections.slipway.k8s.plugins.plugin_utils.declarations import API, Entry, For, Step, When, steps_in
from ansible_collections.slipway.k8s.plugins.plugin_utils.operations import OPERATIONS
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.schedule.tasks import expanded

INTRODUCTION = """\
# The order of steps

<!-- Made by `make derive` from plugins/plugin_utils/operations.py and steps.py. -->

Use this page to see what a run does next, or which [phase](terms.md#phase) to name in a tag or a deadline. Every run
begins with the [survey](terms.md#survey) and the [plan](terms.md#plan). It then takes the steps below in order, and
passes over those that the plan has no work for. The steps' names may change in any release; the phases' do not.

A *far host* is an edge host that needs programs, and may be behind a slow link. A *late worker* is any other worker
that needs programs and is no member. A host takes each step once, at the first row that admits it.
[Slow hosts](slow-hosts.md) says who waits for whom.
"""


def page() -> str:
    alike: dict[str, list[str]] = {}
    for operation in (each for each in OPERATIONS.values() if each.order and not each.is_role):
        alike.setdefault("".join(_rows(operation.order)), []).append(operation.name)
    header = "| Phase | Step | Where and when |\n|---|---|---|\n"
    return "\n".join([INTRODUCTION, *(f"## {', '.join(names)}\n\n{header}{rows}" for rows, names in alike.items())])


def _rows(entries: Iterable[Entry], notes: tuple[str, ...] = ()) -> Iterator[str]:
    for entry in (each for listed in entries for each in expanded(listed)):
        if isinstance(entry, When):
            yield from _rows(entry.entries, (*notes, str(entry.condition.__doc__)))
        elif isinstance(entry, For):
            for each in entry.entries:
                yield _row(entry.phase, each.title, next(steps_in(each)), (*notes, str(entry.groups.__doc__)))
        else:
            yield _row("", entry.title, next(steps_in(entry)), notes)


def _row(phase: str, title: str, step: Step, notes: tuple[str, ...]) -> str:
    place = "on the API" if step.on == API else "on one host" if step.on else ""
    where = "; ".join(filter(None, [*notes, place, "also after a failure" * step.closing]))
    return f"| `{phase or step.phase}` | {title} | {where} |\n"


if __name__ == "__main__":
    print(page(), end="")
