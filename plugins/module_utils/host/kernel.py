"""Kernel settings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from . import files


def read_all(names: Iterable[str]) -> dict[str, str]:
    """Those that this kernel has."""
    return {name: value for name in names if (value := files.read_text(_path(name)).strip())}


def restore(values: Mapping[str, str]) -> None:
    for name, current in read_all(values).items():
        if current != values[name]:
            with open(_path(name), "w") as setting:
                setting.write(values[name] + "\n")


def _path(name: str) -> str:
    return "/proc/sys/" + name.translate(str.maketrans("./", "/."))
