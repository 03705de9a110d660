"""A manifest's bytes as JSON values, read as kubectl reads them."""

from __future__ import annotations

import json
import math
import re
from typing import Any

from ..module_utils.errors import SlipwayError
from . import bounded_yaml

_WORDS: dict[str, bool | None] = {
    spelling: value
    for words, value in (("true yes on", True), ("false no off", False), ("null ~", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,18}|0x[0-9a-fA-F]{1,16}|0o[0-7]{1,21}|0b[01]{1,64})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_JSON_SPACE = re.compile(r"\s*")
# Likely causes of bad syntax that an editor does not show.
_UNSEEN = {r"(?m)^ *\t": "a tab in its indent, where YAML takes only spaces", r"(?m)(^ *|[:-])\xa0": "a no-break space"}


def text_of(content: bytes) -> str:
    with bounded_yaml.reading(content) as stream:
        return stream.decode(json.detect_encoding(stream))


def parse(content: bytes, may_render: bool = True) -> list[tuple[int, Any]]:
    """Each document with its first line."""
    text = text_of(content)
    if text.lstrip().startswith(("{", "[")) and (documents := _json_documents(text)) is not None:
        return documents
    try:
        return bounded_yaml.documents(content, bounded_yaml.Dialect(_scalar, depth=150, growth=16 * 2**20))
    except bounded_yaml.BadSyntax as error:
        way = "name it .j2 or set 'template: true'" if may_render else "read it with lookup('template', ...)"
        hint = f"; if this is a template, {way}" if re.search(r"\{[{%]", text) else ""
        unseen = (
            f"; line {text.count(chr(10), 0, found.start()) + 1} has {what}"
            for pattern, what in _UNSEEN.items()
            if (found := re.search(pattern, text))
        )
        raise SlipwayError(f"{error}{hint or next(unseen, '')}") from None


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
