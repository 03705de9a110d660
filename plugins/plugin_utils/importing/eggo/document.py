"""An eggo file as maps, lists and text. Every scalar stays as written, as in eggo: a password 007 is not 7."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ....module_utils.errors import SlipwayError

MOST_BYTES = 1 << 20
# With aliases expanded. A file without any cannot reach the first.
MOST_CHARACTERS = 4 * MOST_BYTES
MOST_VALUES = 200_000
MOST_DEPTH = 32
NULLS = ("", "~", "null", "Null", "NULL")
TAGS = (None, *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "map", "seq")))
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
QUOTE = "Put a value that starts with a special character in quotes."


class _Malformed(Exception):
    """Its message never quotes the file, which holds a password."""

    def __init__(self, event: Any, message: str) -> None:
        super().__init__(f"line {event.start_mark.line + 1}: {message}")


def load(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise SlipwayError(f"{path} is not a file. Name eggo's deploy file, such as /etc/eggo/ID/deploy.yaml.")
    with path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise SlipwayError(f"{path} is over 1 MiB, which no eggo deploy file is.")
    try:
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise SlipwayError(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None
    try:
        documents = _Builder(yaml.parse(text, LOADER)).documents()
    except _Malformed as error:
        raise SlipwayError(f"{path}, {error}") from None
    except yaml.YAMLError as error:
        raise SlipwayError(f"{path}{_syntax_error(error, text)}") from None
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise SlipwayError(f"{path} is not an eggo deploy file, which is one YAML map with cluster-id and masters.")
    return documents[0]


def _syntax_error(error: yaml.YAMLError, text: str) -> str:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return " holds a control character, which YAML does not allow."
    if re.search(r"(?m)(^|\s)//", text):
        advice = "Comments start with #, not //."
    elif "\N{NO-BREAK SPACE}" in text:
        advice = "The file has no-break spaces, as text from a web page does: replace them with plain ones."
    else:
        advice = f"Indent evenly, with spaces. {QUOTE}"
    return f", line {mark.line + 1}, column {mark.column + 1}: this is not valid YAML. {advice}"


@dataclass(frozen=True)
class _Anchored:
    value: Any
    values: int
    characters: int


class _Builder:
    """Works on the parser's events, so that it can stop at a limit before the rest is even parsed."""

    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, _Anchored] = {}
        self._values = 0
        self._characters = 0

    def documents(self) -> list[Any]:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        return [value for _ in starts if (value := self._value(next(self._events), 0)) is not None]

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            # An anchor is known only once its value is complete, so there are no circles.
            if (anchored := self._anchors.get(event.anchor or "")) is None:
                raise _Malformed(event, f"this alias refers to nothing before it. {QUOTE}")
            self._count(event, anchored.values, anchored.characters)
            return anchored.value
        if event.tag not in TAGS:
            raise _Malformed(event, f"eggo files have no such tag. {QUOTE}")
        if depth > MOST_DEPTH:
            raise _Malformed(event, f"values are nested more than {MOST_DEPTH} deep.")
        values, characters = self._values, self._characters
        self._count(event, 1, len(getattr(event, "value", "")))
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            is_null = event.tag.endswith(":null") if event.tag else not event.style and event.value in NULLS
            if event.anchor and is_null and not event.value:
                raise _Malformed(event, f"this anchor has no value. {QUOTE}")
            value = None if is_null else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(each, depth + 1) for each in self._members()]
        else:
            value = self._map(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, self._values - values, self._characters - characters)
        return value

    def _map(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for event in self._members():
            key, value = self._value(event, depth), self._value(next(self._events), depth)
            if not isinstance(key, str):
                raise _Malformed(event, f"a key must be text. {QUOTE}")
            if key == "<<":
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _Malformed(event, "only maps can be merged with <<.")
                    inherited.update(source)
            elif key in own and (isinstance(value, (list, dict)) or own[key] != value):
                raise _Malformed(event, "this key is given twice. Keep one.")
            else:
                own[key] = value
        return {**inherited, **own}

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _count(self, event: Any, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > MOST_VALUES or self._characters > MOST_CHARACTERS:
            raise _Malformed(event, "the file expands to more than any cluster needs. Check its aliases.")
