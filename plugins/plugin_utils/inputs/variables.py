"""Reading the inventory as Ansible has it."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ansible.errors import AnsibleError

from ..ansible_compat.plays import as_written
from ..ansible_compat.templating import Templates
from ..ansible_compat.variable_sources import variables_on
from ..ansible_compat.vault import is_vaulted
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
    notice: Callable[[str, set[str], Mapping[str, Any]], None],
) -> inventory.Inventory:
    """`variables` are the current task's. `more_hosts` count though they are in none of the groups.

    `unmatched` gains the lists that a pattern has left empty, which count as unset. `notice` is shown each host's
    roles and all its variables, as they were written.
    """
    of_play = {name: variables[name] for name in variables if name.startswith("ansible_play_")}
    roles = {**{host: set[str]() for host in more_hosts}, **roles_by_host(variables["groups"])}
    problems += [
        f"The group {group} gives its hosts no role. Name it {alias}, or unlike any of Slipway's groups."
        for group, alias in misspelt(variables["groups"])
    ]

    vaulted: set[str] = set()

    # By the id of a value that has no template. Hosts share it, and it may be long, as slipway_nodes.
    constants: dict[int, tuple[Any, Any]] = {}

    def value_of(name: str, written: Any, scoped: Templates) -> Any:
        if id(written) not in constants:
            if not all(map(_is_constant, _leaves(written))):
                return scoped.value(name)
            constants[id(written)] = written, scoped.value(name)
        return constants[id(written)][1]

    def resolved(host: str) -> dict[str, Any]:
        raw = variables_on(host, task)
        notice(host, roles[host], raw)
        scoped = Templates(task.get_loader(), {**raw, **of_play})
        values: dict[str, Any] = dict.fromkeys(filter(inventory.wrong_prefix, raw))
        for name in (name for name in raw if name.startswith(PREFIX) or name == "ansible_host"):
            try:
                values[name] = value_of(name, raw[name], scoped)
            except AnsibleError as error:
                problems.append(f"{host}: {name} cannot be worked out: {error.message}")
        for name in REMOVING:
            if values.get(name) == [] and _has_pattern(name, raw):
                unmatched.add(name)
                del values[name]
        if values.get("slipway_files"):
            vaulted.update(vaulted_texts("{{ slipway_files }}", raw, scoped, numbers=False))
        return values

    read = inventory.read(roles, {host: resolved(host) for host in roles}, problems)
    hosts = {name: _with_secrets_marked(host, vaulted) for name, host in read.hosts.items() if vaulted}
    return dataclasses.replace(read, hosts={**read.hosts, **hosts})


def vaulted_texts(template: str, raw: Mapping[str, Any], scoped: Templates, numbers: bool = True) -> Iterator[str]:
    """Those that a template is worked out from. The values of a whole encrypted file show only by a customary name."""
    for source in _sources(_named(template, raw), raw):
        with contextlib.suppress(AnsibleError):  # it may stand in a branch that is not taken
            if source.startswith("vault_"):
                kinds = (str, int) if numbers else str
                leaves = (leaf for leaf in _leaves(scoped.value(source)) if not isinstance(leaf, bool))
                yield from (str(leaf) for leaf in leaves if isinstance(leaf, kinds))
            else:
                yield from map(str, filter(is_vaulted, _leaves(raw[source])))


def vaulted_in_task(task: Any, raw: Mapping[str, Any], scoped: Templates) -> Iterator[str]:
    """Those that its arguments hold, or are worked out from."""
    for leaf in _leaves(as_written(task)):
        yield from (
            [str(leaf)] if is_vaulted(leaf) else vaulted_texts(leaf, raw, scoped) if isinstance(leaf, str) else ()
        )


def _with_secrets_marked(host: inventory.Listed, vaulted: set[str]) -> inventory.Listed:
    files = [
        dataclasses.replace(file, secret=True) if any(map(file.holds, vaulted)) else file
        for file in host.settings.files
    ]
    return dataclasses.replace(host, settings=dataclasses.replace(host.settings, files=files))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    else:
        yield value


def _is_constant(leaf: Any) -> bool:
    return not re.search(r"\{[{%]|#jinja2:", leaf) if isinstance(leaf, str) else isinstance(leaf, int | float | None)


def _has_pattern(name: str, raw: Mapping[str, Any]) -> bool:
    return any("fileglob" in _words(raw[source]) for source in _sources([name], raw))


def _sources(names: Iterable[str], raw: Mapping[str, Any]) -> list[str]:
    """The variables, and those that their templates name, at any remove."""
    found = list(names)
    for source in found:
        found += _named(raw[source], raw).difference(found)
    return found


def _named(value: Any, raw: Mapping[str, Any]) -> set[str]:
    return _words(value).intersection(raw.keys()).difference(("groups", "hostvars", "vars"))


def _words(value: Any) -> set[str]:
    texts = (leaf for leaf in _leaves(value) if isinstance(leaf, str) and re.search(r"\{[{%]", leaf))
    return {word for text in texts for word in re.findall(r"\w+", text)}
