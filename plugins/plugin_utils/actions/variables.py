"""Reading the inventory as Ansible has it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ansible.errors import AnsibleError

from ..settings import inventory
from ..settings.roles import misspelt, roles_by_host
from ..settings.variables import PREFIX


def read_inventory(
    variables: Mapping[str, Any], templar: Any, more_hosts: Iterable[str], problems: list[str]
) -> inventory.Inventory:
    """`variables` are the current task's. `more_hosts` count though they are in none of the groups."""
    hostvars = variables["hostvars"]
    roles = {**{host: set[str]() for host in more_hosts}, **roles_by_host(variables["groups"])}
    problems += [
        f"The group {group} gives its hosts no role. Name it {alias}, or unlike any of Slipway's groups."
        for group, alias in misspelt(variables["groups"])
    ]
    # `hostvars` lacks the variables of plays, such as those on an `import_playbook`.
    own = hostvars.raw_get(variables["inventory_hostname"])
    overlay = {
        name: variables[name] for name in variables if name.startswith(PREFIX) and variables[name] != own.get(name)
    }

    def resolved(host: str) -> dict[str, Any]:
        raw = {**hostvars.raw_get(host), **overlay}
        scoped = templar.copy_with_new_env(available_variables={"hostvars": hostvars, **raw})
        values = {}
        for name in (name for name in raw if name.startswith(PREFIX) or name == "ansible_host"):
            try:
                values[name] = scoped.template(raw[name])
            except AnsibleError as error:
                problems.append(f"{host}: {name} cannot be worked out: {error.message}")
        return values

    return inventory.read(roles, {host: resolved(host) for host in roles}, problems)
