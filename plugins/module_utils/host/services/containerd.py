"""Asking containerd's program what it makes of a configuration. No daemon is started or asked."""

from __future__ import annotations

import difflib
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ... import containerd_config as config
from ...containerd_config import Key
from ...deadline import for_answer
from ..reconcile.probes import Probe
from ..system import process

SECONDS = 20
UNKNOWN_KEY = r'(?m)Ignoring unknown key in TOML.* key=(?:"([^"]*)"|(\S+))(?: plugin=(\S+))?'


@dataclass(frozen=True)
class Takes(Probe):
    program: str
    version: str
    settings: dict[str, Any]

    def __str__(self) -> str:
        return "slipway_containerd_config"

    def _fault(self) -> str | None:
        return "; ".join(objections(self.program, self.version, self.settings)) or None


@dataclass(frozen=True)
class HasProgram(Probe):
    handler: str
    program: str

    def __str__(self) -> str:
        return f"{self.handler} in slipway_runtime_classes"

    def _fault(self) -> str | None:
        return None if finds(self.program) else f"the host has no program {self.program}"


def finds(program: str) -> bool:
    """By its path, or by its name as a unit would."""
    return shutil.which(program, path=process.SYSTEM_PATH) is not None


def objections(program: str, version: str, settings: Mapping[str, Any]) -> Iterator[str]:
    """containerd itself starts with a key that it does not know: 1.7 without a word, and 2 with a line in its log."""
    keys = config.flat(settings)
    # In the one CRI plugin of 1.7, such a key would pass for another.
    for key in [key for key in keys if config.modern(config.for_version(key, version)) != key]:
        del keys[key]
        yield f"containerd {version} has no {config.spelled(key)}"
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".toml") as file:
        file.write(config.text(keys, version))
        file.flush()
        dump = process.run_for(for_answer(SECONDS), [program, "--config", file.name, "config", "dump"])
    if dump.status != 0:
        reason = (dump.output.strip().splitlines() or ["it gave no answer"])[-1].replace(file.name, "the file")
        yield f"containerd {version} rejects it: {reason.removeprefix('containerd: ')[:400]}"
        return
    defaults = set(config.keys_in(process.run_for(for_answer(SECONDS), [program, "config", "default"]).output))
    taken = set(config.keys_in(dump.output))
    unknown = [
        " ".join([*(["plugins", plugin] if plugin else []), quoted or bare, ""])
        for quoted, bare, plugin in re.findall(UNKNOWN_KEY, dump.output)
    ]
    for key in (config.for_version(key, version) for key in keys):
        # 2 leaves out of its dump what is empty or has moved, so there its log decides.
        is_dropped = " ".join([*key, ""]).startswith(tuple(unknown)) if config.is_second(version) else key not in taken
        # Any name passes in these two tables.
        if is_dropped or (key[0] in ("plugins", "timeouts") and key[:2] not in defaults):
            yield f"containerd {version} would ignore {config.spelled(key)}{_nearest(key, defaults)}"


def _nearest(key: Key, known: set[Key]) -> str:
    """A key of the same name in another table, or else the one that is spelled most like it."""
    if key[-4:-2] == config.HANDLERS[-2:]:
        known = {(*key[:-1], each[-1]) for each in known if each[:-1] == (*key[:-2], "runc")}
    namesakes = {each for each in known if each[-1] == key[-1]}
    last = difflib.get_close_matches(key[-1], {each[-1] for each in namesakes or known}, 1, 0.7)
    spellings = [config.spelled(each) for each in known if each[-1] in last]
    return "".join(
        f" (the nearest is {each})" for each in difflib.get_close_matches(config.spelled(key), spellings, 1, 0)
    )
