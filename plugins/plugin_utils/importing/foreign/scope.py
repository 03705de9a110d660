"""A host's variables as another installer would see them, worked out without running a lookup or opening a vault."""

from __future__ import annotations

import contextlib
import functools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

import jinja2

from ....module_utils.errors import DeadlineExceeded
from ...ansible_compat.messages import warnings_caught
from ...ansible_compat.templating import Templates, may_be_template, plain
from ...ansible_compat.vault import ciphertext, is_vaulted
from ...settings import values
from ..output import Verbatim

LOOKUPS = frozenset({"lookup", "query", "q"})
# Those that would mean something else in the imported inventory, or that reach any other variable.
WHOLE = frozenset({"groups", "group_names", "hostvars", "playbook_dir", "vars"})
OWN_HOSTVARS = re.compile(r"\bhostvars\s*\[\s*inventory_hostname\s*\]")
# The lookups that read variables which the template does not name.
REACHING = re.compile(r"""['".](vars|varnames|template)['"]""")
DEEPEST = 40
HIDDEN = "it comes from a vault or a lookup"
UNDEFINED = "its template needs a fact, a filter or a variable that only its own run has"
FAR = "its template needs other hosts, or all variables"


class Unknown(Exception):
    """Why a value cannot be told. It never quotes the value, nor Ansible's message, which might."""


@dataclass(frozen=True)
class Opaque(Verbatim):
    """A value that only a run can work out. It can be passed on, but looking at it raises Unknown."""

    # The variables that its template names, with their values.
    needs: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def _hidden(self, *_arguments: Any) -> NoReturn:
        raise Unknown(HIDDEN)

    __str__ = __bool__ = __iter__ = __getitem__ = _hidden


@dataclass(frozen=True)
class World:
    """What all hosts share."""

    templates: Templates
    defaults: Mapping[str, Any]
    # Host -> its variables as written, and group -> its hosts. Without them, a template can name no other host.
    hosts: Mapping[str, Mapping[str, Any]] | None = None
    groups: Mapping[str, list[str]] | None = None


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(item)
    else:
        yield value


def opaque_in(value: Any) -> list[Opaque]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, Opaque)]


def is_template(value: Any) -> bool:
    return isinstance(value, str) and bool(re.search(r"\{[{%#]", value)) and may_be_template(value)


@functools.lru_cache(maxsize=4096)
def names_in(text: str) -> frozenset[str]:
    # Such a header can change the delimiters, and so hide a lookup.
    if not text.startswith("#jinja2:"):
        with contextlib.suppress(jinja2.TemplateError, RecursionError):
            return frozenset(name.name for name in jinja2.Environment().parse(text).find_all(jinja2.nodes.Name))
    raise Unknown("its template is not valid")


class Scope:
    def __init__(self, raw: Mapping[str, Any], world: World, path: tuple[tuple[Any, str], ...] = ()) -> None:
        self._raw, self._world, self._path = raw, world, path
        self._known: dict[str, tuple[Any, set[str]]] = {}
        # Every variable that was looked at, and those of them whose values went into the result.
        self.read: set[str] = set()
        self.taken: set[str] = set()
        self.advice: list[str] = []
        # A variable, and what of it is left behind.
        self.lost: list[tuple[str, str]] = []

    def has(self, name: str) -> bool:
        self.read.add(name)
        return name in self._raw

    def written(self, name: str) -> Any:
        self.read.add(name)
        return self._raw.get(name)

    def get(self, name: str) -> Any:
        """The tool's default if it is not set, or else None."""
        return self._resolved(name)[0]

    def take(self, name: str) -> Any:
        value, sources = self._resolved(name)
        self.taken |= sources
        return value

    def took_opaque(self) -> bool:
        return any(opaque_in(value) for name, (value, _sources) in self._known.items() if name in self.taken)

    def is_on(self, name: str) -> bool:
        return str(self.get(name)).strip().lower() in ("true", "yes", "on", "1", "y", "t")

    def _resolved(self, name: str) -> tuple[Any, set[str]]:
        if name not in self._known:
            step, outer, sources = (self._raw.get("inventory_hostname"), name), self._path, {name}
            if step in outer or len(outer) > DEEPEST:
                raise Unknown("its template goes in a circle")
            self._path = (*outer, step)
            try:
                is_default = not self.has(name)
                written = self._world.defaults.get(name) if is_default else self._raw[name]
                self._known[name] = self._worked_out(written, sources, is_default, 0), sources
            finally:
                self._path = outer
        return self._known[name]

    def _worked_out(self, value: Any, sources: set[str], is_ours: bool, depth: int) -> Any:
        if is_vaulted(value):
            return Opaque(ciphertext(value), is_vaulted=True)
        if depth > DEEPEST:
            raise Unknown("it is nested too deeply")
        if isinstance(value, Mapping):
            return {values.plain(k): self._worked_out(item, sources, is_ours, depth + 1) for k, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._worked_out(item, sources, is_ours, depth + 1) for item in value]
        if is_template(value) or (is_ours and "{{" in str(value)):
            return self._rendered(values.plain(value), sources)
        return values.plain(plain(value))

    def _rendered(self, text: str, sources: set[str]) -> Any:
        named, given = names_in(text), {}
        for name in sorted(named - WHOLE - LOOKUPS):
            if self.has(name) or name in self._world.defaults:
                given[name], more = self._resolved(name)
                sources |= more
        if (bare := re.fullmatch(r"\{\{\s*(\w+)\s*\}\}", text)) and bare[1] in given:
            return given[bare[1]]
        if named & LOOKUPS or opaque_in(given):
            return _passed_on(text, named, given)
        if "vars" in named or ("groups" in named and self._world.groups is None):
            raise Unknown(FAR)
        if "groups" in named:
            given["groups"] = self._world.groups
        if "group_names" in named:
            given["group_names"] = self.get("group_names")
        if "hostvars" in named:
            given["hostvars"] = self._hostvars(text, sources)
        try:
            with warnings_caught():
                return values.plain(self._world.templates.result(text, given))
        except DeadlineExceeded:
            raise
        except Exception:  # before 2.19, whatever a filter or an operator raises
            raise Unknown(UNDEFINED) from None

    def _hostvars(self, text: str, sources: set[str]) -> dict[str, dict[str, Any]]:
        """Only the variables that the template spells out."""
        if not re.search(r"\bhostvars\b", OWN_HOSTVARS.sub("", text)):
            hosts: Mapping[str, Mapping[str, Any]] = {self.get("inventory_hostname"): self._raw}
        elif self._world.hosts is None:
            raise Unknown(FAR)
        else:
            hosts = self._world.hosts
        words, found = set(re.findall(r"\w+", text)) - WHOLE, {}
        for host, raw in hosts.items():
            other, own = Scope(raw, self._world, self._path), {}
            for word in filter(raw.__contains__, words):
                # As in Ansible, it fails only if the template really reaches it.
                with contextlib.suppress(Unknown):
                    own[word] = other.take(word)
            if opaque_in(own):
                raise Unknown(HIDDEN)
            found[host] = own
            sources |= other.taken
            self.read |= other.read
        return found


def _passed_on(text: str, named: frozenset[str], given: Mapping[str, Any]) -> Opaque:
    if named & WHOLE or REACHING.search(text):
        raise Unknown(f"{HIDDEN}, by way of variables that cannot go with it")
    # Ansible sets these itself, and for the imported inventory it would set them otherwise.
    own = [name for name in given if name.startswith("inventory_")]
    prefix = "".join(f"{{% set {name} = {json.dumps(given[name], ensure_ascii=False)} %}}" for name in own)
    return Opaque(prefix + text, needs={name: value for name, value in given.items() if name not in own})
