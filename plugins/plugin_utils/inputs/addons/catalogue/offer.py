"""What the catalogue offers: one file each in `offers`. CONTRIBUTING.md explains their keys."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import yaml
from jinja2 import StrictUndefined
from jinja2.sandbox import SandboxedEnvironment

from .....module_utils import layout
from ....artifacts.source_folders import Source
from ....settings import pools, values

Json = dict[str, Any]
FOLDER = Path(__file__).with_name("offers")
POOL = "pool"
_EXPRESSION = re.compile(r"\{\{(.*)\}\}", re.DOTALL)
_JINJA = SandboxedEnvironment(undefined=StrictUndefined)


def _folder(value: Any) -> str:
    path = PurePosixPath(values.text(value))
    values.expect(
        path.is_absolute() and path.name and ".." not in path.parts, "a folder's full path, such as /srv/data"
    )
    return str(path)


def _name_servers(value: Any) -> list[str]:
    def with_port(server: Any) -> str:
        is_bare_ipv6 = str(server).count(":") > 1 and "[" not in str(server)
        host, port = (values.address(server), None) if is_bare_ipv6 else values.endpoint(server)
        return layout.url(host, port or 53).removeprefix("https://")

    return values.list_of(with_port)(value)


KINDS: dict[str, Callable[[Any], Any]] = {
    "boolean": values.boolean,
    "count": values.whole(1, 100).parse,
    "folder": _folder,
    "name": values.dns_name,
    "name servers": _name_servers,
    POOL: pools.parse,
}


@dataclass(frozen=True)
class Option:
    # One of `KINDS`, or the words to choose from.
    kind: str | list[str]
    # Without one, the option is required.
    default: Any = None

    def parse(self, value: Any) -> Any:
        return (KINDS[self.kind] if isinstance(self.kind, str) else values.choice(*self.kind).parse)(value)


@dataclass(frozen=True)
class Offer:
    sources: dict[str, Source]
    chart: Json
    options: dict[str, Option] = field(default_factory=dict)
    before: dict[str, Json] = field(default_factory=dict)
    afterwards: dict[str, Json] = field(default_factory=dict)
    follows: dict[str, str] = field(default_factory=dict)
    images: list[str] = field(default_factory=list)


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yml"))


@functools.cache
def load(name: str) -> Offer:
    data = yaml.safe_load((FOLDER / f"{name}.yml").read_text(encoding="utf-8"))
    sources = {key: Source(**fields) for key, fields in data["sources"].items()}
    options = {key: Option(**fields) for key, fields in data.get("options", {}).items()}
    return Offer(**{**data, "sources": sources, "options": options})


def filled(data: Any, context: Mapping[str, Any]) -> Any:
    """A text that is one `{{ expression }}` becomes its value, and its key goes if that is none.

    The operator's words are only ever the values of expressions, so they stay data.
    """
    if isinstance(data, dict):
        return {key: item for key, given in data.items() if (item := filled(given, context)) is not None}
    if isinstance(data, list):
        return [filled(item, context) for item in data]
    if isinstance(data, str) and (found := _EXPRESSION.fullmatch(data)):
        return _JINJA.compile_expression(found[1], undefined_to_none=False)(context)
    return data
