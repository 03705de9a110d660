"""The settings that a component was made with, for a later run in which their variables are not set.

They are in a file of the component's own, so that they change, and are rolled back, together with it.
"""

from __future__ import annotations

import dataclasses
import functools
import json
from collections.abc import Iterable, Mapping
from typing import Any

from ...errors import SlipwayError
from ..reconcile.resources import Component, File
from ..system import files

FORMAT = 1
# Beside the units and configurations that they explain, so that they outlast a loss of the state folder.
FOLDER = "/etc/slipway"


def path_of(component: str) -> str:
    return f"{FOLDER}/{component}.kept"


def text_of(settings: Mapping[str, Any]) -> str:
    return json.dumps({"format": FORMAT, "settings": settings}, indent=1) + "\n"


def attached(components: Iterable[Component], texts: Mapping[str, str] | None) -> list[Component]:
    """`texts` are by the names of the components that have any."""
    return [_with_file(each, texts[each.name]) if texts and each.name in texts else each for each in components]


# Hosts that share a component go on sharing it.
@functools.lru_cache(maxsize=64)
def _with_file(component: Component, text: str) -> Component:
    return dataclasses.replace(component, files=(*component.files, File(path_of(component.name), text, 0o600, False)))


def load(component: str) -> dict[str, Any] | None:
    """None if there is no such file, or it is damaged."""
    try:
        stored = json.loads(files.read_text(path_of(component)))
        is_newer, settings = stored["format"] > FORMAT, dict(stored["settings"])
    except (ValueError, KeyError, TypeError):
        return None
    if is_newer:
        raise SlipwayError(f"{path_of(component)} is from a newer Slipway. Use that one.")
    return settings
