"""YAML as maps, lists and scalars, within limits. Errors give a line and never quote the text, which may be secret.

Values are built from the parser's events, because PyYAML's own loader turns dates and `22:22` into other
types, fails on `=`, lets a repeated key win silently, and puts no limit on aliases.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import yaml

from ..module_utils.errors import SlipwayError

LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_VALUE_WEIGHT = 16
_STANDARD_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|map|seq|timestamp)")
# Files joined with `cat` have a byte-order mark at each seam. PyYAML would take it for an indent, or for a letter.
_SEAM = re.compile(rb"(?m)^(\xef\xbb\xbf)+|(?<=\n\0)\xff\xfe|(?<=\0\n)\xfe\xff")


@dataclass(frozen=True)
class Dialect:
    scalar: Callable[[Any], Any]  # the value of a scalar's event
    depth: int
    growth: int  # what aliases may add, counting a value as its characters plus _VALUE_WEIGHT
    values: float = math.inf  # with aliases expanded
    repeatable: tuple[type, ...] = (object,)  # a key may come again with an equal value of these types
    last_wins: bool = False  # or with any value, as in Helm
    tags: tuple[str, ...] = ()  # besides the standard ones


class TextError(SlipwayError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


class BadSyntax(TextError):
    """Its reader may know a likely reason."""

    def __init__(self, mark: Any, cause: str) -> None:
        super().__init__(mark.line + 1, f"bad syntax: {cause}")
        self.place = f"line {mark.line + 1}, column {mark.column + 1}"


def documents(content: bytes, dialect: Dialect) -> list[tuple[int, Any]]:
    """Each document with its first line."""
    with reading(content) as stream:
        return _Builder(yaml.parse(stream, LOADER), dialect).documents()


@contextmanager
def reading(content: bytes) -> Iterator[bytes]:
    """Gives the bytes to hand to a library, and words that library's errors."""
    stream = _SEAM.sub(b"", content).replace(b"\r\r\n", b"\r\n")

    def bad_character(position: int, cause: str = "this is not UTF-8") -> TextError:
        return TextError(stream.count(b"\n", 0, position) + 1, f"{cause}; save the file as UTF-8 text")

    try:
        yield stream
    except UnicodeDecodeError as error:
        raise bad_character(error.start) from None
    except yaml.reader.ReaderError as error:
        if "not allowed" not in error.reason:
            raise bad_character(error.position) from None
        raise bad_character(error.position, f"the control character U+{error.character:04X} is not allowed") from None
    except yaml.MarkedYAMLError as error:
        # The parts of PyYAML that are written in Python quote what they found.
        cause = re.sub(r"(found( [a-z ]+)?|for the tag) ['\"].*['\"]", r"\1 (not shown)", error.problem or "")
        raise BadSyntax(error.problem_mark, cause) from None


def refusal(event: Any, cause: str) -> TextError:
    return TextError(event.start_mark.line + 1, cause)


class _Builder:
    """Stops at a limit before the rest is even parsed."""

    def __init__(self, events: Iterator[Any], dialect: Dialect) -> None:
        self._events = events
        self._dialect = dialect
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = self._size = self._growth = 0

    def documents(self) -> list[tuple[int, Any]]:
        roots = (next(self._events) for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        return [(root.start_mark.line + 1, self._value(root, 0)) for root in roots]

    def _value(self, event: Any, depth: int) -> Any:
        if depth > self._dialect.depth:
            raise refusal(event, f"it is nested more than {self._dialect.depth} levels deep")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if event.tag and event.tag not in self._dialect.tags and not _STANDARD_TAG.fullmatch(event.tag):
            raise refusal(event, "YAML tags are not supported; put a value that starts with '!' in quotes")
        values, size = self._values, self._size
        self._count(event, 1, _VALUE_WEIGHT + len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            value = self._dialect.scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._members()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            # An anchor is known only once its value is complete, so there are no circles.
            self._anchors[event.anchor] = value, self._values - values, self._size - size
        return value

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise refusal(event, "an alias has no complete anchor; put a value that starts with '*' in quotes")
        value, values, size = self._anchors[event.anchor]
        self._growth += size
        self._count(event, values, size)
        return value

    def _count(self, event: Any, values: int, size: int) -> None:
        self._values += values
        self._size += size
        if self._values > self._dialect.values or self._growth > self._dialect.growth:
            raise refusal(event, "its values and aliases expand beyond any real file")

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for event in self._members():
            key = self._value(event, depth)
            key = event.value if isinstance(event, yaml.ScalarEvent) else key
            if not isinstance(key, str):
                raise BadSyntax(event.start_mark, "a key is not text")
            value = self._value(next(self._events), depth)
            if key == "<<" and not getattr(event, "style", None):
                for parent in value if isinstance(value, list) else [value]:
                    if not isinstance(parent, dict):
                        raise refusal(event, "'<<' can merge only maps")
                    inherited = {**parent, **inherited}
            elif self._dialect.last_wins:
                own[key] = value
            elif key in own and not (isinstance(value, self._dialect.repeatable) and own[key] == value):
                raise refusal(event, "a key is repeated; keep one, or add the '---' that is missing above it")
            else:
                own.setdefault(key, value)
        return {**inherited, **own}
