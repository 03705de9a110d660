"""Keeping Python's cycle collector out of work that makes many objects and no cycles."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused() -> Iterator[None]:
    """It would go through every host's survey again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
