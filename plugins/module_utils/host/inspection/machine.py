"""What tells this machine from all others, by whichever address it is reached."""

from __future__ import annotations

import contextlib
import glob
import hashlib
from collections.abc import Iterable


def mark(routes: Iterable[dict[str, str]]) -> str:
    """Machines from one image often share their machine ID, so the hardware counts too. Empty if there is none."""
    cards = {path.split("/")[-2] for path in glob.glob("/sys/class/net/*/device")}
    cards |= {route["interface"] for route in routes if route["destination"] == "default"}
    hardware = [
        _read("/sys/class/dmi/id/product_uuid"),
        *sorted(_read(f"/sys/class/net/{card}/address") for card in cards),
    ]
    if not any(hardware):
        return ""
    return hashlib.sha256("\n".join(["slipway", _read("/etc/machine-id"), *hardware]).encode()).hexdigest()[:24]


def _read(path: str) -> str:
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        return file.read().strip()
    return ""
