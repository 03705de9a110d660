"""Loads the operator's kernel modules, sets the sysctls, and puts back those that are no longer listed.

With the argument `undo`, it puts all of them back.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

# The start of a sysctl's name -> the module that it comes with. At a boot, nothing else may have loaded that yet.
OWNERS = {
    "net.bridge.": "br_netfilter",
    "net.netfilter.nf_conntrack_": "nf_conntrack",
    "net.nf_conntrack_max": "nf_conntrack",
    "net.ipv4.vs.": "ip_vs",
}
MODPROBE_SECONDS = 60


def path_of(name: str) -> Path:
    """In a name, a slash stands for a dot."""
    return Path("/proc/sys", name.translate(str.maketrans("./", "/.")))


def read(name: str) -> str | None:
    """None if the kernel lacks it, or it is a trigger that holds no value."""
    try:
        return path_of(name).read_text(errors="replace").strip()
    except OSError:
        return None


def is_same(one: str | None, other: str | None) -> bool:
    return one is not None and other is not None and _meaning(one) == _meaning(other)


def _meaning(value: str) -> object:
    """The kernel prints numbers in decimal with tabs between, and joins neighbouring ports into ranges."""
    if re.fullmatch(r"\d{1,5}(-\d{1,5})?(,\d{1,5}(-\d{1,5})?)*", value, re.ASCII) and re.search("[,-]", value):
        spans = [part.split("-") for part in value.split(",")]
        return {number for span in spans for number in range(int(span[0]), int(span[-1]) + 1)}
    return [str(int(word, 16)) if re.fullmatch("0[xX][0-9a-fA-F]+", word) else word for word in value.split()]


def owner_of(name: str) -> str:
    return next((module for start, module in OWNERS.items() if name.startswith(start)), "")


def modules_in(listing: str) -> set[str]:
    """`listing` is `dep` for those that the running kernel can load, and `builtin` for those that it has anyway."""
    with contextlib.suppress(OSError):
        text = Path(f"/lib/modules/{os.uname().release}/modules.{listing}").read_text()
        return {name.replace("-", "_") for name in re.findall(r"(?m)^(?:[^\s:]*/)?([^\s:/]+)\.ko", text)}
    return set()


def is_loaded(module: str) -> bool:
    # One that is built in shows in /sys only if it has parameters.
    shows = os.path.isdir(f"/sys/module/{module}") or (
        module == "br_netfilter" and os.path.isdir("/proc/sys/net/bridge")
    )
    return shows or module in modules_in("builtin") or module in Path("/proc/filesystems").read_text().split()


def _load(module: str) -> str:
    """Why it could not."""
    if is_loaded(module):
        return ""
    try:
        done = subprocess.run(
            ["modprobe", module], capture_output=True, text=True, timeout=MODPROBE_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return "" if is_loaded(module) else done.stderr.strip() or "a file in modprobe.d bars it, or that is only an alias"


def _write(name: str, value: str) -> str:
    """Why it could not."""
    if is_same(read(name), value):
        return ""
    try:
        path_of(name).write_text(value + "\n")
    except OSError as error:
        return f"the kernel rejects {name} = {value}: {error.strerror}"
    return "" if is_same(read(name), value) else f"the kernel makes {read(name)} of {name} = {value}"


class Earlier:
    """Each sysctl's value `before` it was first set, and the value that was `left` there. It outlasts a reboot."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self.values: dict[str, dict[str, str | None]] = {}
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            self.values = dict(json.loads(self._path.read_text())["sysctls"])
        self._saved = json.dumps(self.values)

    def save(self) -> None:
        if not self.values:
            self._path.unlink(missing_ok=True)
        elif json.dumps(self.values) != self._saved:
            draft = self._path.with_suffix(".new")
            with draft.open("w") as file:
                json.dump({"format": 1, "sysctls": self.values}, file)
                file.flush()
                os.fsync(file)
            draft.replace(self._path)
        self._saved = json.dumps(self.values)


def put_back(settings: dict[str, Any], staying: list[str]) -> list[str]:
    """Returns what could not be: the kernel lets some switches go only one way."""
    earlier, needed, faults = Earlier(settings["earlier"]), [], []
    with contextlib.suppress(FileNotFoundError):
        needed = Path(settings["needed"]).read_text().split()
    for name in [name for name in reversed(earlier.values) if name not in staying]:
        record = earlier.values.pop(name)
        # What another has set since is that one's.
        is_ours = name not in needed and read(name) is not None and record["left"] in (None, read(name))
        if is_ours and (fault := _write(name, record["before"] or "")):
            faults.append(f"{name} stays as it is until the next boot, since {fault}.")
    earlier.save()
    return faults


def apply(settings: dict[str, Any]) -> list[str]:
    """Returns what failed. It goes on past a failure, so that at a boot one bad entry does not cost the others."""
    sysctls = dict(settings["sysctls"])
    for note in put_back(settings, list(sysctls)):
        print(note)
    faults = [f"the module {name} cannot be loaded: {why}" for name in settings["modules"] if (why := _load(name))]
    for name in sysctls:
        if read(name) is None and owner_of(name):
            _load(owner_of(name))
    found = {name: value for name in sysctls if (value := read(name)) is not None}
    faults += [f"the kernel has no sysctl {name}" for name in sysctls if name not in found]
    earlier = Earlier(settings["earlier"])
    for name, value in found.items():
        if name not in earlier.values or not is_same(value, sysctls[name]):
            earlier.values[name] = {"before": earlier.values.get(name, {}).get("before", value), "left": None}
    earlier.save()
    faults += filter(None, [_write(name, sysctls[name]) for name in found])
    for name in found:
        earlier.values[name]["left"] = read(name)
    earlier.save()
    return faults


def main() -> None:
    settings = json.loads(Path(sys.argv[1]).read_text())
    faults = put_back(settings, []) if sys.argv[2:] == ["undo"] else apply(settings)
    sys.exit("\n".join(f"Error: {fault}" for fault in faults) or None)
