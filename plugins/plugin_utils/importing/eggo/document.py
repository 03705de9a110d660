"""An eggo file as maps, lists and text. Every scalar stays as written, as in eggo: a password 007 is not 7."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ....module_utils.errors import SlipwayError
from ... import bounded_yaml

MOST_BYTES = 1 << 20
NULLS = ("", "~", "null", "Null", "NULL")


def load(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise SlipwayError(f"{path} is not a file. Name eggo's deploy file, such as /etc/eggo/ID/deploy.yaml.")
    with path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise SlipwayError(f"{path} is over 1 MiB, which no eggo deploy file is.")
    eggo = bounded_yaml.Dialect(_scalar, depth=32, growth=3 * MOST_BYTES, values=200_000, repeatable=(str, type(None)))
    try:
        documents = [value for _line, value in bounded_yaml.documents(content, eggo) if value is not None]
    except bounded_yaml.BadSyntax as error:
        raise SlipwayError(f"{path}, {error.place}: this is not valid YAML. {_advice(content)}") from None
    except bounded_yaml.TextError as error:
        raise SlipwayError(f"{path}, {error}.") from None
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise SlipwayError(f"{path} is not an eggo deploy file, which is one YAML map with cluster-id and masters.")
    return documents[0]


def _scalar(event: Any) -> str | None:
    is_null = event.tag.endswith(":null") if event.tag else not event.style and event.value in NULLS
    if event.anchor and is_null and not event.value:
        raise bounded_yaml.refusal(event, "this anchor has no value; put a value that starts with '&' in quotes")
    return None if is_null else str(event.value)


def _advice(content: bytes) -> str:
    if re.search(rb"(?m)(^|\s)//", content):
        return "Comments start with #, not //."
    if "\N{NO-BREAK SPACE}".encode() in content:
        return "The file has no-break spaces, as text from a web page does: replace them with plain ones."
    return "Indent evenly, with spaces. Put a value that starts with a special character in quotes."
