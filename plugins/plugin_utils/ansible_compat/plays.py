"""What Ansible knows of a task, and of the play around it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any


def id_of(task: Any) -> str:
    """The same in a worker and in a callback."""
    return str(task._uuid)


def file_of(playbook: Any) -> str:
    return str(playbook._file_name)


def strategy_of(task: Any) -> str:
    return str(task.get_play().strategy)


def tags_by_level(task: Any) -> list[set[str]]:
    """Those of the task itself, and of each block, role and play around it. Inner ones may have the outer's too."""
    levels = (getattr(level, "_tags", None) for level in _levels(task))
    return [set(map(str, tags)) for tags in levels if isinstance(tags, list)]


def _levels(task: Any) -> Iterator[Any]:
    level = task
    while level is not None:
        yield from (level, getattr(level, "_role", None))
        level = level._parent
    yield task.get_play()


def as_written(task: Any) -> Any:
    """The task before its templates were worked out."""
    return task.get_ds()


def tasks_in(entries: Iterable[Any]) -> Iterator[Any]:
    for each in entries:
        if hasattr(each, "rescue"):
            yield from tasks_in([*each.block, *each.rescue, *each.always])
        elif not each.implicit:
            yield each
