"""A host's variables, and where the run has got them."""

from __future__ import annotations

from typing import Any


def variables_on(host: str, task: Any) -> dict[str, Any]:
    """As the task would have them on that host, with those of its play and its roles. Templates are not worked out."""
    manager = task.get_variable_manager()
    # Ansible would list the play's hosts anew for each.
    known = {"_hosts": [host], "_hosts_all": [host]}
    return dict(manager.get_vars(play=task.get_play(), host=manager._inventory.get_host(host), task=task, **known))


def loaded_files(loader: Any) -> dict[str, Any]:
    """The files of variables that it has read, each with its content."""
    return dict(loader._FILE_CACHE)


def inventory_files(task: Any) -> list[str]:
    return [str(file) for file in task.get_variable_manager()._inventory._inventory.processed_sources if file]


def set_by_tasks(task: Any, host: str) -> set[str]:
    """The variables that the run has given the host so far, as with `include_vars` and `set_fact`."""
    manager = task.get_variable_manager()
    return {*manager._vars_cache.get(host, ()), *manager._nonpersistent_fact_cache.get(host, ())}


def extra_variables(task: Any) -> dict[str, Any]:
    return dict(task.get_variable_manager().extra_vars)


def in_groups(task: Any) -> list[dict[str, Any]]:
    """What the inventory's own files set for each of its groups."""
    return [group.vars for group in task.get_variable_manager()._inventory.groups.values()]


def in_group_vars(task: Any, group: str) -> dict[str, Any]:
    """What the files beside the run's inventory hold for a group, even if the inventory has no such group."""
    from ansible.inventory.group import Group
    from ansible.vars.plugins import get_vars_from_inventory_sources

    sources = task.get_variable_manager()._inventory._sources
    return dict(get_vars_from_inventory_sources(task.get_loader(), sources, [Group(group)], "task"))
