"""Keeping Python's cycle collector out of work that makes many objects and no cycles."""

from __future__ import annotations

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


def relax() -> None:
    """For the whole of a run, most of whose objects are code and variables that last until its end."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


@contextmanager
def paused() -> Iterator[None]:
    """It would go through every host's survey again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
