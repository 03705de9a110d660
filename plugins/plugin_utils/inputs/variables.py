"""Reading the inventory as Ansible has it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ansible.errors import AnsibleError

from ..ansible_compat import Templates, variables_on
from ..settings import inventory
from ..settings.roles import misspelt, roles_by_host
from ..settings.variables import PREFIX

# An empty one of these removes all that it had.
REMOVING = ("slipway_addons", "slipway_files", "slipway_software")


def read_inventory(
    variables: Mapping[str, Any],
    task: Any,
    more_hosts: Iterable[str],
    problems: list[str],
    unmatched: set[str],
) -> inventory.Inventory:
    """`variables` are the current task's. `more_hosts` count though they are in none of the groups.

    `unmatched` gains the lists that a pattern has left empty, which count as unset.
    """
    of_play = {name: variables[name] for name in variables if name.startswith("ansible_play_")}
    roles = {**{host: set[str]() for host in more_hosts}, **roles_by_host(variables["groups"])}
    problems += [
        f"The group {group} gives its hosts no role. Name it {alias}, or unlike any of Slipway's groups."
        for group, alias in misspelt(variables["groups"])
    ]

    def resolved(host: str) -> dict[str, Any]:
        raw = variables_on(host, task)
        scoped = Templates(task.get_loader(), {**raw, **of_play})
        values = {}
        for name in (name for name in raw if name.startswith(PREFIX) or name == "ansible_host"):
            try:
                values[name] = scoped.value(name)
            except AnsibleError as error:
                problems.append(f"{host}: {name} cannot be worked out: {error.message}")
        for name in REMOVING:
            if values.get(name) == [] and _has_pattern(name, raw, {"hostvars", "vars"}):
                unmatched.add(name)
                del values[name]
        return values

    return inventory.read(roles, {host: resolved(host) for host in roles}, problems)


def _has_pattern(name: str, raw: Mapping[str, Any], seen: set[str]) -> bool:
    """Whether it is worked out with `fileglob`, itself or through the variables that it names."""
    seen.add(name)
    text = str(raw[name])
    words = set(re.findall(r"\w+", text)) if re.search(r"\{[{%]", text) else set()
    return "fileglob" in words or any(_has_pattern(word, raw, seen) for word in words & raw.keys() if word not in seen)
