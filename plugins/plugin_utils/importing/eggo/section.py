"""A map of the eggo file that knows which of its keys were read, so that none is lost in silence."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ...settings import values


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    # What the operator must do or know, and the keys that were left out.
    advice: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)


def is_blank(value: Any) -> bool:
    """eggo saves what is unset as "", [] or {}."""
    return values.is_unset(value) or value in ([], {})


class Section:
    def __init__(self, content: dict[str, Any], findings: Findings, path: str = "") -> None:
        self.findings = findings
        self.path = path
        self._content = content
        self._read: set[str] = set()
        self._children: list[Section] = []

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._content))

    def has(self, key: str) -> bool:
        return not is_blank(self.raw(key))

    def raw(self, key: str) -> Any:
        self._read.add(key)
        return self._content.get(key)

    def get(self, key: str, parse: Callable[[Any], Any] = values.text, default: Any = "") -> Any:
        """The default also stands in for a value that is refused, so that the other problems are found too."""
        return self._parsed(key, self.raw(key), parse, default) if self.has(key) else default

    def require(self, key: str, parse: Callable[[Any], Any] = values.text) -> Any:
        if not self.has(key):
            self.refuse(key, "it is missing")
        return self.get(key, parse)

    def secret(self, key: str) -> str:
        """Exactly as written, and never shown."""
        try:
            return values.secret(self.raw(key) or "")
        except ValueError as error:
            self.refuse(key, str(error))
            return ""

    def number(self, key: str, most: int, default: int = 0) -> int:
        """eggo saves an unset number as 0."""
        if self.raw(key) == "0":
            return default
        return int(self.get(key, values.whole(1, most).parse, default))

    def texts(self, key: str, parse: Callable[[Any], Any] = values.text) -> list[Any]:
        parsed = (self._parsed(place, item, parse, None) for place, item in self._items(key))
        return [item for item in parsed if item is not None]

    def section(self, key: str) -> Section:
        return self._child(key, self.raw(key))

    def sections(self, key: str) -> list[Section]:
        children = [(self._child(place, item), item) for place, item in self._items(key)]
        return [child for child, item in children if isinstance(item, dict)]

    def refuse(self, key: str, reason: str) -> None:
        self.findings.problems.append(f"{self._name(key)}: {reason}.")

    def drop(self, key: str, reason: str) -> None:
        if self.has(key):
            self.findings.dropped.append(f"{self._name(key)}: {reason}.")

    def drop_whole(self, reason: str) -> None:
        self._read.update(self._content)
        self.findings.dropped.append(f"{self.path}: {reason}.")

    def advise(self, advice: str) -> None:
        self.findings.advice.append(advice)

    def drop_unread(self) -> None:
        known = sorted(self._read)
        for key in self._content.keys() - self._read:
            nearest = difflib.get_close_matches(key[:64].lower(), known, 1, 0.7)
            self.drop(key, "eggo ignored this unknown key" + "".join(f"; the real one is {each}" for each in nearest))
        for child in self._children:
            child.drop_unread()

    def _name(self, key: str) -> str:
        shown = key if key.isprintable() else ascii(key)
        return f"{self.path}.{shown}" if self.path else shown

    def _parsed(self, key: str, value: Any, parse: Callable[[Any], Any], default: Any) -> Any:
        if not isinstance(value, str):
            self.refuse(key, "it must be a single value, not a list or a map")
        elif re.search(r"\s//", value):
            self.refuse(key, "comments start with #, not //")
        else:
            try:
                return parse(value)
            except ValueError as error:
                self.refuse(key, f"{error}, not {values.without_login(value)[:100]!r}")
        return default

    def _items(self, key: str) -> list[tuple[str, Any]]:
        if not self.has(key):
            return []
        if not isinstance(items := self.raw(key), list):
            self.refuse(key, "it must be a list, with '- ' before each item")
            return []
        return [(f"{key}[{index}]", item) for index, item in enumerate(items) if not is_blank(item)]

    def _child(self, key: str, content: Any) -> Section:
        if not (is_blank(content) or isinstance(content, dict)):
            self.refuse(key, "it must be a map of keys to values")
        child = Section(content if isinstance(content, dict) else {}, self.findings, self._name(key))
        self._children.append(child)
        return child
