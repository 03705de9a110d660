"""The controller's uses of Ansible's private interfaces. Each has a test that fails on a release that moves it."""

from __future__ import annotations

from typing import Any

# In a result: the stock callback prints it on several lines.
VERBOSE = "_ansible_verbose_always"


def strategy_of(task: Any) -> str:
    return str(task.get_play().strategy)


def tags_by_level(task: Any) -> list[set[str]]:
    """Those of the task itself, and of each block, role and play around it."""
    levels = (getattr(level, "_tags", None) for level in task._get_all_taggable_objects())
    return [set(map(str, tags)) for tags in levels if isinstance(tags, list)]
