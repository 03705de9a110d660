"""Manifest text to JSON values, read as kubectl reads it. Errors give a line and never quote the text.

Values are built from the parser's events, because PyYAML's own loader turns dates and `22:22` into other
types, fails on `=`, lets a repeated key win silently, and puts no limit on aliases.
"""

from __future__ import annotations

import codecs
import json
import math
import re
from typing import Any

from ...errors import SlipwayError

MAX_DEPTH = 150
# What aliases may add to one file, counting a value as its characters plus _VALUE_WEIGHT.
MAX_ALIAS_GROWTH = 16 * 1024 * 1024
_VALUE_WEIGHT = 16
_WORDS: dict[str, bool | None] = {
    spelling: value
    for words, value in (("true yes on", True), ("false no off", False), ("null ~", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,18}|0x[0-9a-fA-F]{1,16}|0o[0-7]{1,21}|0b[01]{1,64})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_STANDARD_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|map|seq|timestamp)")
_JSON_SPACE = re.compile(r"\s*")


class TextError(SlipwayError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def decode(content: bytes) -> str:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8")
    except UnicodeDecodeError as error:
        raise TextError(content.count(b"\n", 0, error.start) + 1, "this is not UTF-8; save it as UTF-8") from None
    # Files joined with `cat` have a byte order mark at each seam.
    text = re.sub("(?m)^\ufeff+", "", re.sub(r"\r+\n|\r", "\n", text))
    if control := re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", text):
        line = text.count("\n", 0, control.start()) + 1
        raise TextError(
            line, f"the control character U+{ord(control.group()):04X} is not allowed; save it as UTF-8 text"
        )
    return text


def parse(text: str) -> list[tuple[int, Any]]:
    """Each document with its first line."""
    import yaml

    if text.lstrip().startswith(("{", "[")) and (documents := _json_documents(text)) is not None:
        return documents
    try:
        return _Builder(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))).documents()
    except yaml.MarkedYAMLError as error:
        # Without libyaml, the problem quotes what was found.
        cause = re.sub(r"(found( [a-z ]+)?) ['\"].*['\"]", r"\1 something else", error.problem or "")
        hint = "; if this is a template, name it .j2 or set 'template: true'" if re.search(r"\{[{%]", text) else ""
        raise TextError(
            error.problem_mark.line + 1 if error.problem_mark else 1, f"bad syntax: {cause}{hint}"
        ) from None
    except (yaml.YAMLError, UnicodeError):
        raise SlipwayError("it holds a character that YAML does not allow") from None


def _json_documents(text: str) -> list[tuple[int, Any]] | None:
    """JSON values in a row. None leaves the text to the YAML reader, whose errors have lines."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError
        return dict(pairs)

    decoder, documents, position, line = json.JSONDecoder(object_pairs_hook=unique), [], 0, 1
    while (space := _JSON_SPACE.match(text, position)) and space.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, space.end())
            json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            return None
        documents.append((line + space.group().count("\n"), value))
        line += text.count("\n", space.start(), position)
    return documents


class _Builder:
    def __init__(self, events: Any) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0
        self._growth = 0

    def documents(self) -> list[tuple[int, Any]]:
        documents = []
        for event in self._events:
            if _kind(event) == "DocumentStartEvent":
                root = next(self._events)
                documents.append((_line(root), self._value(root, 0)))
        return documents

    def _value(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise TextError(_line(event), f"it is nested more than {MAX_DEPTH} levels deep")
        if _kind(event) == "AliasEvent":
            return self._alias(event)
        if event.tag and not _STANDARD_TAG.fullmatch(event.tag):
            raise TextError(_line(event), "YAML tags are not supported; quote a value that starts with '!'")
        size_before = self._size
        self._size += _VALUE_WEIGHT + len(getattr(event, "value", ""))
        if _kind(event) == "ScalarEvent":
            value = _scalar(event)
        elif _kind(event) == "SequenceStartEvent":
            value = [self._value(item, depth + 1) for item in iter(self._next_inside, None)]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _next_inside(self) -> Any:
        event = next(self._events)
        return None if _kind(event).endswith("EndEvent") else event

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise TextError(_line(event), "an alias has no complete anchor; quote a value that starts with '*'")
        value, size = self._anchors[event.anchor]
        self._size += size
        self._growth += size
        if self._growth > MAX_ALIAS_GROWTH:
            raise TextError(_line(event), "its aliases expand beyond any real manifest")
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for event in iter(self._next_inside, None):
            key = self._value(event, depth)
            key = event.value if _kind(event) == "ScalarEvent" else key
            if not isinstance(key, str):
                raise TextError(_line(event), "a key is not text; for {{ }}, name the file .j2 or set 'template: true'")
            value = self._value(next(self._events), depth)
            if key == "<<" and not getattr(event, "style", None):
                for parent in value if isinstance(value, list) else [value]:
                    if not isinstance(parent, dict):
                        raise TextError(_line(event), "'<<' can merge only maps")
                    inherited = {**parent, **inherited}
            elif own.setdefault(key, value) != value:
                raise TextError(_line(event), "a key is repeated with another value; is a '---' missing above it?")
        return {**inherited, **own}


def _scalar(event: Any) -> Any:
    text: str = event.value
    if event.tag.endswith(":str") if event.tag else event.style:
        return text
    if not text or text in _WORDS:
        return _WORDS.get(text)
    digits = text if text.startswith("_") else text.replace("_", "")
    if _OCTAL.fullmatch(digits) and len(digits) < 22:
        return int(digits, 8)
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return text


def _kind(event: Any) -> str:
    return type(event).__name__


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
