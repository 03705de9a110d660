"""What systemd would make of Slipway's units, given all else in its folders. Read-only.

systemd itself tells nothing of the drop-ins of a unit that is not installed yet.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from ...data_folders import KINDS
from ..records import salvage
from ..system import files

# In the order of systemd.unit(5), in which the first wins.
UNIT_PATH = (
    *("/etc/systemd/system.control", "/run/systemd/system.control", "/run/systemd/transient"),
    *("/run/systemd/generator.early", "/etc/systemd/system", "/etc/systemd/system.attached", "/run/systemd/system"),
    *("/run/systemd/system.attached", "/run/systemd/generator", "/usr/local/lib/systemd/system"),
    *("/usr/lib/systemd/system", "/lib/systemd/system", "/run/systemd/generator.late"),
)
UNITS = tuple(salvage.UNITS.values())
# Other distributions of Kubernetes. One that is stopped holds no port now, but is back after a boot.
RIVALS = (
    *("k3s", "k3s-agent", "rke2-server", "rke2-agent", "k0scontroller", "k0sworker"),
    "snap.microk8s.daemon-kubelite",
)
OWN_START = "sets ExecStart, so Slipway's program and flags would not be the ones that run"
TRUE = ("1", "yes", "y", "true", "t", "on")


def faults(unit_path: Sequence[str] = UNIT_PATH) -> dict[str, list[dict[str, str]]]:
    """Unit -> the `path` of each file that breaks it, its `fault`, and the `missing` file if that is the fault.

    No value is quoted but a path, since a drop-in may hold a password.
    """
    folders = [folder for folder in unit_path if os.path.isdir(folder)]
    found = {unit: list(_drop_in_faults(unit, folders)) for unit in UNITS}
    for unit, path in unit_files(folders).items():
        if os.path.realpath(path) == os.devnull:
            found[unit].append({"path": path, "fault": "masks it", "missing": ""})
    return {unit: each for unit, each in found.items() if each}


def unit_files(unit_path: Sequence[str] = UNIT_PATH) -> dict[str, str]:
    """Unit -> the file that systemd takes for it."""
    paths = ((unit, f"{folder}/{unit}.service") for folder in reversed(unit_path) for unit in UNITS)
    return {unit: path for unit, path in paths if os.path.lexists(path)}


def enabled_rivals(unit_path: Sequence[str] = UNIT_PATH) -> list[str]:
    wanted = [f"{folder}/multi-user.target.wants" for folder in unit_path]
    return [name for name in RIVALS if any(os.path.exists(f"{folder}/{name}.service") for folder in wanted)]


def with_own_start(unit: str, unit_path: Sequence[str] = UNIT_PATH) -> list[str]:
    """The drop-ins in the unit's own folders that say what it runs."""
    own = files.merged_folders((f"{folder}/{unit}.service.d" for folder in unit_path), ".conf")
    return [path for path in own if re.search(r"(?m)^[ \t]*ExecStart[ \t]*=", files.read_text(path))]


def is_own_start(unit: str, fault: dict[str, str]) -> bool:
    """Whether the fault is of one of those."""
    return fault["fault"] == OWN_START and os.path.dirname(fault["path"]).endswith(f"/{unit}.service.d")


def _applying(unit: str, folders: Sequence[str]) -> list[str]:
    """The drop-ins that apply: the unit's own, those of each start of its name, and those of all services."""
    names = [unit, *(unit[: index + 1] for index in reversed(range(len(unit))) if unit[index] == "-")]
    own = [f"{folder}/{name}.service.d" for folder in folders for name in names]
    return files.merged_folders([*own, *(f"{folder}/service.d" for folder in folders)], ".conf")


def _drop_in_faults(unit: str, folders: Sequence[str]) -> Iterator[dict[str, str]]:
    # Key -> the assignments that count, each with its file.
    assigned: dict[str, list[tuple[str, str]]] = {}
    for path in _applying(unit, folders):
        text = re.sub(r"(?m)^\s*[#;].*\n", "", files.read_text(path) + "\n").replace("\\\n", " ")
        for key, value in re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(.*?)\s*?$", text):
            adds = value and key.startswith(("Exec", "Environment", "Requi", "BindsTo"))
            assigned[key] = [*(assigned.get(key, []) if adds else []), (path, value)]
    reported = set()
    for key, assignments in assigned.items():
        for path, value in assignments:
            missing = _missing_file(key, value)
            fault = f"needs {missing}, which is not there" if missing else _fault(unit, key, value, folders)
            if fault and path not in reported:
                reported.add(path)
                yield {"path": path, "fault": fault, "missing": missing}


def _missing_file(key: str, value: str) -> str:
    """A leading dash makes it optional."""
    named = key in ("EnvironmentFile", "ExecStartPre", "ExecStartPost") and re.match(r"[+!:@]*(/[\w./-]+)(\s|$)", value)
    return named.group(1) if named and not os.path.exists(named.group(1)) else ""


def _fault(unit: str, key: str, value: str, folders: Sequence[str]) -> str:
    if key == "ExecStart":
        return OWN_START
    if key == "ExecStartPre" and not value:
        return "clears ExecStartPre, by which Slipway knows what the unit has loaded"
    users = ("", "root", "0", *([KINDS[unit].user] if unit in KINDS else []))
    if (key == "User" and value not in users) or (key == "DynamicUser" and value.lower() in TRUE):
        return f"sets {key}, but the unit's files are for root alone"
    if (key in ("RootDirectory", "RootImage") and value) or (key == "PrivateNetwork" and value.lower() in TRUE):
        return f"sets {key}, which cuts the unit off from the host"
    if (unit, key) == ("containerd", "KillMode") and value not in ("process", "none"):
        return "sets KillMode, so that each restart would end all containers"
    if key in ("Requires", "Requisite", "BindsTo"):
        for name in re.findall(r"(?<!\S)([\w.-]+)\.service(?!\S)", value):
            if name not in UNITS and not any(os.path.isfile(f"{folder}/{name}.service") for folder in folders):
                return f"requires {name}.service, which is missing or masked"
    return ""
