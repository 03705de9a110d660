"""Judging the operator's files without a download: what needs one, or an archive unpacked, is passed over."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Not a context variable, which the threads that read addons would not inherit.
_is_on = threading.Event()


class LeftUnread(Exception):
    """No fault of the operator's, and so no SlipwayError."""


@contextmanager
def staying() -> Iterator[None]:
    _is_on.set()
    try:
        yield
    finally:
        _is_on.clear()


def stop_here() -> None:
    if _is_on.is_set():
        raise LeftUnread
