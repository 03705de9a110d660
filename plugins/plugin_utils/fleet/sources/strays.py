"""Records in a place where no pass would act on them."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...settings.inventory import listing
from . import records, trees

_DEPTH = 6
_LONGEST = 65536
# An addon, a playbook or a group's variables may well be called cluster.yml too.
_LIFECYCLE = re.compile(rb"""(?im)(^|\A\W{0,3}|[{,]\s*)["']?lifecycle["']?\s*:\s*["']?(request|ready|decommission)""")


def is_record(path: Path) -> bool:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return bool(_LIFECYCLE.search(file.read(_LONGEST).replace(b"\0", b"")))
    return False


def below(folder: Path, depth: int = _DEPTH) -> Iterator[str]:
    """The files of a folder that is no cluster's. It may hold anything, so what cannot be read is passed over."""
    with contextlib.suppress(OSError):
        for entry in (entry for entry in os.scandir(folder) if trees.counts(entry.name)):
            if not os.path.isdir(entry):
                yield entry.name
            elif depth:
                yield from (f"{entry.name}/{name}" for name in below(Path(entry), depth - 1))


def among(folder: Path, names: Iterable[str]) -> list[str]:
    named = (name for name in names if name not in records.FILES and _is_named_so(name.rpartition("/")[2]))
    return [f"{folder.name}/{name}" for name in named if is_record(folder / name)]


def refusal(names: Iterable[str]) -> str:
    return (
        f"No pass reads {listing(names, 3)}: a record must be ID/{records.FILES[0]}, directly in slipway_fleet_dir. "
        "Move it there, or remove it."
    )


def _is_named_so(name: str) -> bool:
    return name.lower().removesuffix(".txt") in records.FILES
