"""Hiding a release's secret values in diffs and messages, wherever its templates have put them."""

from __future__ import annotations

import base64
import contextlib
import json
import math
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from ..api.objects import Json

HIDDEN, CHANGED = "(hidden)", "(hidden, changed)"
# A shorter one is hidden only where it is a whole value: elsewhere, that would garble messages and show what it is.
SHORTEST = 4
SHORTEST_LINE = 8
_SECRET_KEY = re.compile(r"passw|passphrase|secret|token|credential|(api|access|private|license|encryption).?key", re.I)
_NAMES_ANOTHER = re.compile(r"^existing|(name|namespace|ref|path|file)$", re.I)
_SECRET_TEXT = re.compile(r"PRIVATE KEY-----|://[^/\s:@]*:[^/\s@]+@")
_GO_JSON = {ord(each): f"\\u{ord(each):04x}" for each in "&<>\u2028\u2029"}

Path = tuple[str, ...]


class Secrecy:
    def __init__(self, values: Json, vaulted: Iterable[str], paths: Iterable[list[str]]) -> None:
        self._paths = [tuple(path) for path in paths]
        self._present = {path for path, _text in _leaves(values)}
        self._old: set[str] = set()
        self._new = forms_of([*vaulted, *evident(values)])

    def add_former(self, values: Json, bodies: Iterable[Json]) -> None:
        """Of a stored revision. Nothing says any more whether a value that has gone came from a vault."""
        texts = [
            text
            for path, text in _leaves(values)
            if _looks_secret(path, text) or path not in self._present or any(path[: len(p)] == p for p in self._paths)
        ]
        self._old |= forms_of([*texts, *_secret_data(bodies)])

    def add_rendered(self, bodies: Iterable[Json]) -> None:
        self._new |= forms_of(_secret_data(bodies))

    def text(self, text: str) -> str:
        return self._hide(text, ())

    def body(self, body: Json | None, *, is_update: bool = False) -> Any:
        """`is_update`: it stands beside its former self, from which it must be seen to differ."""
        return self._walk(body, self._new - self._old if is_update else ())

    def _walk(self, value: Any, changed: Collection[str]) -> Any:
        if isinstance(value, dict):
            return {self._hide(key, ()): self._walk(inner, changed) for key, inner in value.items()}
        if isinstance(value, list):
            return [self._walk(inner, changed) for inner in value]
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str) and (value in self._new or value in self._old):
            return CHANGED if value in changed else HIDDEN
        hidden = self._hide(str(value), changed)
        return value if hidden == str(value) else hidden

    def _hide(self, text: str, changed: Collection[str]) -> str:
        found = [each for known in (self._new, self._old) for each in known if len(each) >= SHORTEST and each in text]
        if not found:
            return text
        pattern = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))
        return re.sub(pattern, lambda match: CHANGED if match.group() in changed else HIDDEN, text)


def evident(values: Json) -> set[str]:
    """The values that are secret by their keys or their form."""
    return {text for path, text in _leaves(values) if _looks_secret(path, text)}


def _looks_secret(path: Path, text: str) -> bool:
    is_named_so = any(map(_SECRET_KEY.search, path)) and not _NAMES_ANOTHER.search(path[-1])
    return is_named_so or bool(_SECRET_TEXT.search(text))


def _leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """A list's items have the list's path. A variable such as {name: DB_PASSWORD, value: ...} counts by its name."""
    if isinstance(value, dict):
        for key, inner in value.items():
            named = (str(value["name"]),) if key == "value" and "name" in value else ()
            yield from _leaves(inner, (*path, key, *named))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, path)
    elif value not in (None, "") and not isinstance(value, bool):
        yield path, str(value)


def _secret_data(bodies: Iterable[Json]) -> Iterator[str]:
    for body in (body for body in bodies if body.get("kind") == "Secret"):
        yield from (text for _path, text in _leaves(body.get("stringData")))
        for _path, text in _leaves(body.get("data")):
            yield text
            with contextlib.suppress(ValueError):
                yield base64.b64decode(text).decode()


def forms_of(texts: Iterable[str]) -> set[str]:
    """As it is, encoded, quoted, and line by line, since templates indent."""
    forms = set()
    for text in filter(None, texts):
        forms |= {text, text.strip() or text, base64.b64encode(text.encode(errors="replace")).decode()}
        raw, quoted = text.encode(errors="replace"), json.dumps(text, ensure_ascii=False)[1:-1]
        forms |= {quoted, quoted.translate(_GO_JSON), text.replace("'", "''"), text.replace("'", "\\'")}
        forms |= {quote_plus(raw), quote(raw, safe=""), *_within_base64(raw)}
        forms |= {line.strip() for line in text.splitlines() if len(line.strip()) >= SHORTEST_LINE}
    return forms


def _within_base64(raw: bytes) -> Iterator[str]:
    """As part of a longer text, such as `user:password`, it may start at any of a group's three bytes."""
    for before in range(3):
        coded = base64.b64encode(bytes(before) + raw).decode()
        if len(inner := coded[math.ceil(before * 4 / 3) : (before + len(raw)) * 4 // 3]) >= SHORTEST_LINE:
            yield inner
