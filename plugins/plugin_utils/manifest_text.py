"""A manifest's bytes as JSON values, read as kubectl reads them."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

from ..module_utils.errors import SlipwayError
from ..module_utils.kube.api.scalars import unquoted
from . import bounded_yaml

_JSON_SPACE = re.compile(r"\s*")
# Likely causes of bad syntax that an editor does not show.
_UNSEEN = {r"(?m)^ *\t": "a tab in its indent, where YAML takes only spaces", r"(?m)(^ *|[:-])\xa0": "a no-break space"}


def text_of(content: bytes) -> str:
    with bounded_yaml.reading(content) as stream:
        return stream.decode(json.detect_encoding(stream))


def scalar(event: Any) -> Any:
    text: str = event.value
    if event.tag.endswith(":str") if event.tag else event.style:
        return text
    return unquoted(text)


def parse(content: bytes, way: str = "name it .j2 or set 'template: true'", **changes: Any) -> list[tuple[int, Any]]:
    """Each document with its first line. `way` is how to have a template rendered. `changes` are to the dialect."""
    text = text_of(content)
    if text.lstrip().startswith(("{", "[")) and (documents := _json_documents(text)) is not None:
        return documents
    try:
        return bounded_yaml.documents(content, replace(bounded_yaml.Dialect(scalar, 150, 16 * 2**20), **changes))
    except bounded_yaml.BadSyntax as error:
        hint = f"; if this is a template, {way}" if way and re.search(r"\{[{%]", text) else ""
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
