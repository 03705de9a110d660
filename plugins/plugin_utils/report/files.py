"""Write `report.json` and `report.html`."""

from __future__ import annotations

import json
import os
import re
import tempfile
from pathlib import Path

from .document import Json


def write(report: Json, folder: Path) -> list[str]:
    data = json.dumps(report, separators=(",", ":"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    contents = {folder / "report.json": data + "\n", folder / "report.html": _page(data)}
    for path, text in contents.items():
        _replace(path, text.encode())
    return [str(path) for path in contents]


def _page(data: str) -> str:
    here = Path(__file__).with_name("page")
    parts = {
        "style": (here / "page.css").read_text("utf-8"),
        "script": (here / "page.js").read_text("utf-8"),
        # Without "<", no text from a host can end the element that holds it.
        "report": data.replace("<", "\\u003c"),
    }
    return re.sub(r"/\* (\w+) \*/", lambda slot: parts[slot[1]], (here / "page.html").read_text("utf-8"))


def _replace(path: Path, content: bytes) -> None:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        # No buffered file: a worker forked just now would inherit the buffer and could flush it again.
        rest = memoryview(content)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        os.replace(draft, path)
    finally:
        os.close(descriptor)
        Path(draft).unlink(missing_ok=True)
