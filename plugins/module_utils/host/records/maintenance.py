"""How far `maintain` has come on this host, and as a part of which job."""

from __future__ import annotations

import time
from typing import Any

from ..system import files
from . import shapes, state

PATH = f"{files.STATE_DIR}/maintenance.json"
BEGUN, DONE, CLOSED = "begun", "done", "closed"
JOB = shapes.Fields({"id": str, "file": str, "digest": str, "hosts": shapes.NAMES})
SHAPE = shapes.Fields({"job": JOB, "stage": {BEGUN, DONE, CLOSED}, "time": shapes.NUMBER})


def load() -> dict[str, Any] | None:
    """Its `age` is by this host's clock, so controllers' clocks do not matter."""
    record = state.load(PATH, SHAPE)
    return record and {**record, "age": time.time() - record["time"]}


def save(job: dict[str, Any], stage: str) -> None:
    state.save(PATH, {"job": job, "stage": stage, "time": time.time()})
