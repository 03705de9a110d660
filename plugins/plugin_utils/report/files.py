"""Write `report.json` and `report.html`, and keep those of the last runs."""

from __future__ import annotations

import json
import os
import re
import tempfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from .document import Json

NAMES = ("report.json", "report.html")
PAGE = Path(__file__).with_name("page")
RUNS_KEPT = 20
RUN = re.compile(r"\d{8}T\d{6}\.\d{3}Z")


def write(report: Json, folder: Path) -> list[str]:
    data = json.dumps(report, separators=(",", ":"))
    contents = dict(zip(NAMES, (f"{data}\n".encode(), page("report", PAGE, data).encode()), strict=True))
    started = datetime.fromisoformat(report["run"]["started"])
    run = folder / "reports" / f"{started:%Y%m%dT%H%M%S}.{started.microsecond // 1000:03}Z"
    for place, files in ((folder, contents), (run.parent, {}), (run, contents)):
        place.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, content in files.items():
            replace_file(place / name, content)
    _thin_out(run)
    return [str(folder / name) for name in NAMES]


def _thin_out(newest: Path) -> None:
    """The newest stays, even if the clock has gone back. So does whatever the operator has put there."""
    runs = {path.parent for path in newest.parent.glob(f"*/{NAMES[0]}") if RUN.fullmatch(path.parent.name)}
    for run in sorted(runs - {newest}, reverse=True)[RUNS_KEPT - 1 :]:
        for path in [path for name in NAMES for path in (run / name, *run.glob(f".{name}.*"))]:
            path.unlink(missing_ok=True)
        with suppress(OSError):
            run.rmdir()


def page(name: str, folder: Path, data: str) -> str:
    """The frame around `page.html` and `page.js` of the folder. Its `page.css` adds to the report's."""
    parts = {
        "name": name,
        "main": (folder / "page.html").read_text("utf-8").rstrip(),
        "style": "".join((each / "page.css").read_text("utf-8") for each in dict.fromkeys([PAGE, folder])),
        "script": "".join(each.read_text("utf-8") for each in (PAGE / "elements.js", folder / "page.js")),
        # Without "<", no text from a host can end the element that holds it.
        "report": data.replace("<", "\\u003c"),
    }
    return re.sub(r"/\* (\w+) \*/", lambda slot: parts[slot[1]], (PAGE / "frame.html").read_text("utf-8"))


def replace_file(path: Path, content: bytes) -> None:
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
