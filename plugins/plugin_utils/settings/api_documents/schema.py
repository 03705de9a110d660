"""Holding a Kubernetes document against its fields. The API server would overlook some misspelt ones."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Fields:
    """A shape is one of these, a list of one shape, or a parser of a single value."""

    shapes: Mapping[str, Any]
    required: tuple[str, ...] = ()
    # What is wrong between its fields, once each is sound by itself.
    faults: Callable[[dict[str, Any]], Iterable[str]] = lambda _given: ()


def checked(value: Any, shape: Any) -> Any:
    """The value without its nulls, or a ValueError with all of its faults."""
    faults: list[str] = []
    result = _walk(value, shape, "", faults)
    if faults:
        raise ValueError("; ".join(faults))
    return result


def nearest(word: str, known: Collection[str], cutoff: float = 0.6) -> str:
    by_letters = {each.lower(): each for each in known}
    return next((by_letters[each] for each in difflib.get_close_matches(word.lower(), by_letters, 1, cutoff)), "")


def text(value: Any) -> str:
    """Not converted, since YAML has already changed a number such as 007."""
    if not isinstance(value, str):
        raise ValueError("it must be text" + ", so put it in quotes" * isinstance(value, int | float))
    return value


def one_of(*options: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if found := nearest(str(value).strip(), options, cutoff=1):
            return found
        raise ValueError(f"{str(value)[:60]!r} is not one of {', '.join(options)}")

    return parse


def repeated(items: Iterable[str]) -> list[str]:
    listed = list(items)
    return sorted({item for item in listed if listed.count(item) > 1})


def _walk(value: Any, shape: Any, path: str, faults: list[str]) -> Any:
    try:
        if isinstance(shape, Fields):
            return _fields(value, shape, path, faults)
        if not isinstance(shape, list):
            return shape(value)
        items = [value] if isinstance(value, str | Mapping) else value
        if not isinstance(items, list):
            raise ValueError("it must be a list")
        return [_walk(item, shape[0], f"{path}[{position}]", faults) for position, item in enumerate(items)]
    except ValueError as error:
        faults.append(_at(path, str(error)))
        return None


def _fields(value: Any, shape: Fields, path: str, faults: list[str]) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(f"it must be a map, with some of {', '.join(shape.shapes)}")
    before, given, meant = len(faults), {}, set()
    for name, item in value.items():
        if name not in shape.shapes:
            meant.add(near := nearest(name, shape.shapes))
            hint = f"the nearest is {near}" if near else f"there are {', '.join(shape.shapes)}"
            faults.append(_at(path, f"{name[:60]!r} is no field ({hint})"))
        elif item is not None:
            given[name] = _walk(item, shape.shapes[name], f"{path}.{name}".lstrip("."), faults)
    lacking = [name for name in shape.required if name not in meant and given.get(name, "") in ("", [])]
    faults += [_at(path, f"{name} is missing or empty") for name in lacking]
    if len(faults) == before:
        faults += [_at(path, fault) for fault in shape.faults(given)]
    return given


def _at(path: str, fault: str) -> str:
    return f"at {path}, {fault}" if path else fault
