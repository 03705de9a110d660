"""The claim of one run on the cluster. It expires by this host's clock, so controllers' clocks do not matter."""

from __future__ import annotations

import time
from typing import Any

from ...errors import SlipwayError
from ..system import files
from . import state

PATH = f"{files.STATE_DIR}/lease.json"


def load() -> dict[str, Any] | None:
    lease = state.load(PATH)
    # The clock may have been set back since it was released.
    return lease and {**lease, "remaining": 0.0 if lease["released"] else max(0.0, lease["expires"] - time.time())}


def take(holder: dict[str, Any], seconds: float, seen: str) -> None:
    """`seen` is the lease that the run's survey found. After any other, the run's plan is out of date."""
    current = load()
    if current and current["holder"]["id"] not in (holder["id"], seen):
        doing = "has worked on" if current["released"] else "is working on"
        raise SlipwayError(f"Another run {doing} the cluster since this one was planned: {describe(current)}.")
    state.save(PATH, {"holder": holder, "expires": time.time() + seconds, "released": False})


def release(holder: dict[str, Any]) -> None:
    current = load()
    if current and current["holder"]["id"] == holder["id"]:
        state.save(PATH, {"holder": holder, "expires": time.time(), "released": True})


def describe(lease: dict[str, Any]) -> str:
    return "{operation} by {user} on {machine}, process {pid}, since {since}".format(**lease["holder"])
