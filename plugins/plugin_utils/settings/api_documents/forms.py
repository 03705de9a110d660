"""The forms in which a document of the API server's may be given: a map, its text, a path, or `false`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ....module_utils.errors import SlipwayError
from ... import manifest_text
from .. import values
from . import schema

# The only key of a document that is still to be read from the controller's disk.
FILE = "<file>"
HEADER = ("apiVersion", "kind")


@dataclass(frozen=True)
class Document:
    kind: str
    api_versions: tuple[str, ...]
    body: schema.Fields

    def parse(self, value: Any) -> dict[str, Any]:
        """Its body. The header is written for the version of Kubernetes that reads it."""
        if is_off(value):
            return {}
        values.expect(isinstance(value, str | Mapping), f"the {self.kind} as a map, the path of its file, or false")
        if isinstance(value, Mapping):
            return self.body_of(value)
        return self.read(value.encode()) if is_written_out(value) else {FILE: values.text(value)}

    def read(self, content: bytes) -> dict[str, Any]:
        return self.body_of(only_map(content))

    def body_of(self, value: Any) -> dict[str, Any]:
        values.expect(isinstance(value, Mapping), f"the {self.kind} as a map")
        given = values.plain(value)
        kind, version = given.get("kind") or self.kind, given.get("apiVersion") or self.api_versions[0]
        values.expect(kind == self.kind, f"of the kind {self.kind}, not {str(kind)[:60]}")
        values.expect(version in self.api_versions, f"of {' or '.join(self.api_versions)}, not {str(version)[:60]}")
        body = schema.checked({name: item for name, item in given.items() if name not in HEADER}, self.body)
        if not any(body.values()):
            raise ValueError(f"it has no {' or '.join(self.body.shapes)}; to do without, set the variable to false")
        return dict(body)


def is_off(value: Any) -> bool:
    if isinstance(value, Mapping | list | tuple):
        return not value
    return str(value).strip().lower() in ("false", "no", "off", "{}", "[]")


def is_written_out(spelled: str) -> bool:
    """A survey, or a lookup, gives a document as text."""
    return bool(re.search(r"^\{|\n|:(\s|$)", spelled.strip().lstrip("\ufeff")))


def only_map(content: bytes) -> Mapping[str, Any]:
    try:
        documents = manifest_text.parse(content, way="read it with lookup('template', ...)")
        found = [document for _line, document in documents if document is not None]
    except SlipwayError as error:
        raise ValueError(str(error)) from None
    if not found:
        raise ValueError("it is empty; to do without, set the variable to false")
    values.expect(len(found) == 1, f"one document, not {len(found)}")
    values.expect(isinstance(found[0], Mapping), "a map in YAML or JSON")
    return dict(found[0])
