"""Noticing Kubespray's or kubeasz's variables in the inventory of a run."""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Collection, Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.vault import is_encrypted_file

from ..ansible_compat.messages import warnings_caught
from ..ansible_compat.templating import Templates
from ..ansible_compat.variable_sources import in_group_vars, in_groups, inventory_files, loaded_files, set_by_tasks
from ..ansible_compat.vault import is_vaulted
from ..importing.foreign.scope import Unknown, World, is_template, leaves, names_in, opaque_in
from ..importing.foreign.table import Outcome, Reader, Tool, is_same
from ..importing.foreign.tools import TOOLS
from ..settings import values
from ..settings.claims import MADE_GROUP, Claim, Noticed
from ..settings.inventory import parse_variable
from ..settings.roles import CONTROL_PLANE, ETCD
from ..settings.variables import PREFIX


class Claims:
    def __init__(self, task: Any, groups: Mapping[str, Collection[str]]) -> None:
        self._task, self._groups = task, groups
        templates = Templates(task.get_loader(), {})
        self._readers = {tool.name: Reader(World(templates, tool.defaults)) for tool in TOOLS}
        self._seen: list[tuple[str, Tool, tuple[str, ...], Outcome]] = []
        self._tools: set[str] = set()
        self._misplaced: set[str] = set()
        self._is_unreadable = False

    def notice(self, host: str, roles: set[str], raw: Mapping[str, Any]) -> None:
        raw = self._with_made_group(raw)
        roles = roles | {ETCD} if CONTROL_PLANE in roles and not self._groups.get(ETCD) else roles
        for tool in TOOLS:
            is_marked = any(name in raw for name in tool.marks)
            self._tools.update([tool.name] if is_marked else ())
            if not is_marked and tool.own_groups.isdisjoint(self._groups):
                continue
            for row in (row for row in tool.rows if row.shapes and not roles.isdisjoint(row.roles)):
                outcome = self._readers[tool.name].outcome(row, raw)
                if (outcome.value is not None or outcome.unsupported) and (
                    names := _asking(tool, outcome, raw, is_marked)
                ):
                    self._seen.append((host, tool, names, outcome))

    @property
    def found(self) -> Noticed:
        """After the last host, when Ansible has read all of the files."""
        files = loaded_files(self._task.get_loader()) if self._seen else {}
        vaulted = {name for file, own in files.items() if isinstance(own, Mapping) and _is_vault(file) for name in own}
        is_sealed = bool(self._seen) and any(map(_is_vault, inventory_files(self._task)))
        said = functools.cache(_said)
        claims = []
        for host, tool, names, outcome in self._seen:
            wanted, shown = said(outcome)
            # Nothing tells where a task has got its values from.
            hidden = (vaulted, set_by_tasks(self._task, host))
            is_secret = is_sealed or any(not each.isdisjoint(outcome.scope.read) for each in hidden)
            is_unknown = outcome.is_unknown or bool(opaque_in(outcome.value))
            setting = outcome.row.variable.removeprefix(PREFIX)
            claims.append(Claim(host, tool.name, names, setting, wanted, "" if is_secret else shown, is_unknown))
        return Noticed(tuple(claims), frozenset(self._tools), frozenset(self._misplaced), self._is_unreadable)

    def _with_made_group(self, raw: Mapping[str, Any]) -> Mapping[str, Any]:
        made, weaker = self._made
        if not made or not {"kube_control_plane", "kube_node"}.intersection(raw["group_names"]):
            return raw
        winning = {
            name: value
            for name, value in made.items()
            if name not in raw or any(raw[name] is each for each in weaker.get(name, ()))
        }
        ours = {name for name in winning if name.startswith(PREFIX)}
        # Comparing a vaulted value would open it.
        self._misplaced.update(
            name
            for name in ours
            if name not in raw or not (_has_vault([raw[name], made[name]]) or raw[name] == made[name])
        )
        return {**raw, **{name: value for name, value in winning.items() if name not in ours}}

    @functools.cached_property
    def _made(self) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        """The variables of that group, and for each the values over which it wins."""
        if self._groups.get(MADE_GROUP) or "kube_control_plane" not in self._groups:
            return {}, {}
        try:
            with warnings_caught():
                made, of_all = (in_group_vars(self._task, group) for group in (MADE_GROUP, "all"))
        except AnsibleError:
            self._is_unreadable = True
            return {}, {}
        made = {name: value for name, value in made.items() if isinstance(name, str)}
        others = [of_all, *in_groups(self._task)]
        return made, {name: [own[name] for own in others if name in own] for name in made}


def _has_vault(value: Any) -> bool:
    return any(map(is_vaulted, leaves(value)))


def _asking(tool: Tool, outcome: Outcome, raw: Mapping[str, Any], is_marked: bool) -> tuple[str, ...]:
    """The variables that ask for this. The tool's defaults ask for nothing, nor do the operator's own names."""
    row, scope = outcome.row, outcome.scope
    if row.name in raw:
        names = [row.name]
    else:
        # It may follow from another, as the domain does from cluster_name.
        others = sorted(name for name in scope.taken if name in raw and not name.startswith(("inventory_", "ansible_")))
        names = [name for name in others if not is_same(scope.get(name), tool.defaults.get(name))]
    own = set() if is_marked else set(tool.commonest)
    if doubtful := (tool.common | tool.commonest).intersection(names) - tool.marks:
        # One that has no meaning as the tool's, or that the operator has put to use for Slipway.
        own |= doubtful if outcome.invalid and not is_marked else doubtful & _used_for_slipway(raw)
    return tuple(name for name in names if name not in own)


def _used_for_slipway(raw: Mapping[str, Any]) -> set[str]:
    used: set[str] = set()
    for leaf in (leaf for name in raw if name.startswith(PREFIX) for leaf in leaves(raw[name]) if is_template(leaf)):
        with contextlib.suppress(Unknown):
            used |= names_in(leaf)
    return used


def _said(outcome: Outcome) -> tuple[Any, str]:
    """What it asks for, as Slipway's own variable is parsed and in words."""
    value = outcome.value
    if outcome.is_unknown or opaque_in(value):
        return None, ""
    wanted = None if outcome.unsupported else parse_variable(outcome.row.variable, value)
    try:
        value = outcome.scope.get(outcome.row.name) if outcome.unsupported else value
    except Unknown:
        return None, ""
    if opaque_in(value):
        return None, ""
    return wanted, values.without_login(value if isinstance(value, str) else json.dumps(value, default=str))[:200]


def _is_vault(file: Any) -> bool:
    with contextlib.suppress(OSError), open(str(file), "rb") as stream:
        return bool(is_encrypted_file(stream, count=len("$ANSIBLE_VAULT;")))
    return False
