"""The files for another installer's inventory."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from .. import output
from .scope import opaque_in
from .source import Password, Source
from .translation import IDLE, TRANSLATED, UNSUPPORTED, Imported, Value

VAULT = "group_vars/all/vault{}.yml"
# Even if there is only one host, these stay with it.
PERSONAL = ("ansible_host", "slipway_address", "slipway_second_address", "slipway_node_name")


def render(imported: Imported, source: Source) -> dict[str, output.File]:
    vault = _Vault({} if source.sealed else source.vaulted, source.names)
    hosts = {host: vault.written(own) for host, own in imported.hosts.items()}
    variables = {**_in_common(hosts, list(hosts), imported), **vault.written(imported.cluster)}
    hosts = {
        host: {name: own[name] for name in own if name not in variables or own[name] != variables[name]}
        for host, own in hosts.items()
    }
    shared = {role: _in_common(hosts, members, imported) for role, members in imported.roles.items()}
    for role, members in imported.roles.items():
        for host in members:
            hosts[host] = {name: value for name, value in hosts[host].items() if name not in shared[role]}
    groups = {
        group: {"hosts": dict.fromkeys(members), **({"vars": shared[group]} if shared.get(group) else {})}
        for group, members in {**imported.roles, **imported.groups}.items()
    }
    content = {
        "all": {"vars": variables, "hosts": {host: own or None for host, own in hosts.items()}, "children": groups}
    }
    text = output.document(content, [f"Imported from an inventory of {imported.tool}.", *notes(imported)])
    body = re.sub(r"(?m)^#.*", "", text)
    is_private = bool(source.sealed or output.has_login(body) or re.search(r"(?i)pass|secret|token|key\b|!vault", body))
    files = {output.INVENTORY: output.File(text, is_private, source.sealed)}
    for number, (password, secrets) in enumerate(vault.contents.items(), 1):
        name = VAULT.format(f"-{number}" if number > 1 else "")
        files[name] = output.File(output.document(secrets, []), private=True, vault=password)
    return files


def lists(imported: Imported) -> dict[str, list[str]]:
    """By kind. Variables that had the same end share a line."""
    found = {}
    for kind, fates in imported.fates.items():
        names = defaultdict(list)
        for name, reasons in fates.items():
            names[(", " if kind == TRANSLATED else "; ").join(reasons)].append(name)
        found[kind] = [f"{', '.join(own)}: {reason}." for reason, own in names.items()]
    return found


def notes(imported: Imported) -> list[str]:
    parts = lists(imported)
    ordered = {kind: parts[kind] for kind in (UNSUPPORTED, TRANSLATED, IDLE)}
    return output.notes({"Before you deploy:": imported.advice, **ordered})


def _in_common(hosts: Mapping[str, Mapping[str, Any]], members: list[str], imported: Imported) -> dict[str, Any]:
    """Every member has exactly these, so no precedence between groups can change what a host gets."""
    personal = {name for each in members for name, value in imported.hosts[each].items() if value.is_personal}
    own = {name: value for name, value in hosts[members[0]].items() if name not in personal.union(PERSONAL)}
    return {name: value for name, value in own.items() if all(hosts[each].get(name, own) == value for each in members)}


class _Vault:
    """What comes from an encrypted file goes into one with the same password. The inventory only names it."""

    def __init__(self, vaulted: Mapping[str, Password], taken: set[str]) -> None:
        self._vaulted, self._taken = vaulted, set(taken)
        self._names: dict[tuple[str, str], str] = {}
        self.contents: dict[Password, dict[str, Any]] = {}

    def written(self, variables: Mapping[str, Value]) -> dict[str, Any]:
        return {name: self._shown(name, each) for name, each in _with_needs(variables)}

    def _shown(self, name: str, given: Value) -> Any:
        if not (secret := sorted(given.sources & self._vaulted.keys())):
            return given.value
        key = name, repr(given.value)
        if key not in self._names:
            new = f"vault_{name}"
            while new in self._taken:
                new = f"{new}_{len(self._names) + 1}"
            self._taken.add(new)
            self._names[key] = new
            self.contents.setdefault(self._vaulted[secret[0]], {})[new] = given.value
        return output.Verbatim(f"{{{{ {self._names[key]} }}}}")


def _with_needs(variables: Mapping[str, Value]) -> Iterator[tuple[str, Value]]:
    """And the variables that their remaining templates name."""
    for name, given in variables.items():
        yield name, given
        for opaque in opaque_in(given.value):
            yield from _with_needs(
                {need: Value(value, given.sources) for need, value in opaque.needs.items() if need not in variables}
            )
