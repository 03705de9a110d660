"""Where an object is not as its manifest says. Only paths are named: a value may be a secret."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from ..api.changes import some_of
from ..api.objects import Json, Ref
from . import fields
from .fields import MISSING

_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)([numkMGTPE]|[KMGTPE]i)?")
_FACTORS = {
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)},
    **{f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
}


def explanations(body: Json, before: Json | None, after: Json, manager: str) -> Iterator[str]:
    ref, unmet = Ref.of(body), dict(differences(body, after))
    if dropped := [path for path, is_dropped in unmet.items() if is_dropped]:
        yield (
            f"{ref} lacks {some_of(dropped)}, which the API server has dropped. "
            "A feature may be off in this cluster, or admission control removes it."
        )
    if altered := [path for path, is_dropped in unmet.items() if not is_dropped]:
        yield f"{ref} differs from its manifest in {some_of(altered)}: the API server or a webhook sets another value."
    for holder, paths in fields.unwanted(before, after, body, manager).items():
        yield (
            f"{ref} also has {some_of(paths)}, which its manifest has not. That stays, since {holder} has set it: "
            "remove it with 'kubectl edit', or add it to the manifest."
        )


def differences(wanted: Any, live: Any, path: str = "") -> Iterator[tuple[str, bool]]:
    """Each path, and whether it is missing rather than different. What the server adds does not count."""
    if isinstance(wanted, dict):
        inner = live if isinstance(live, dict) else {}
        for key, value in wanted.items():
            # These ask the server to choose.
            if value not in (None, "") and (key, value) != ("nodePort", 0):
                yield from differences(value, inner.get(key, MISSING), f"{path}.{key}" if path else key)
    elif isinstance(wanted, list):
        yield from _item_differences(wanted, live if isinstance(live, list) else [], path)
    elif not _is_same(wanted, live):
        yield path, live is MISSING


def is_as_applied(body: Json, live: Json, manager: str) -> bool:
    """Whether an apply would surely change nothing, for when the server cannot be asked."""
    held = fields.held_by(live, manager)
    if not held or any(fields.surplus(held, body)) or any(differences(body, live)):
        return False
    return all(_is_same(fields.value_at(body, path), fields.value_at(live, path)) for path in fields.leaves(held))


def _item_differences(wanted: list[Any], live: list[Any], path: str) -> Iterator[tuple[str, bool]]:
    """Admission may put items, such as a sidecar, before ours."""
    for index, item in enumerate(wanted):
        likely = live[index : index + 1]
        if any(not any(differences(item, each)) for each in (*likely, *live)):
            continue
        name = item.get("name") if isinstance(item, dict) else None
        if name:
            likely = [each for each in live if isinstance(each, dict) and each.get("name") == name]
        here = f"{path}[{name or index}]"
        yield from differences(item, likely[0], here) if likely else [(here, True)]


def _is_same(wanted: Any, live: Any) -> bool:
    """The server leaves out empty values, and has its own way to write quantities and base64."""
    if wanted == live or (live is MISSING and not wanted):
        return True
    if isinstance(wanted, str) and wanted.replace("\n", "") == live:
        return True
    amount = _amount(wanted)
    return amount is not None and amount == _amount(live)


def _amount(value: Any) -> Decimal | None:
    parts = _QUANTITY.fullmatch(str(value)) if isinstance(value, (str, int, float)) else None
    return Decimal(parts[1]) * _FACTORS[parts[2] or ""] if parts else None
