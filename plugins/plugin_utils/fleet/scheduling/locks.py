"""File locks, which the kernel releases however their holder ends."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import survivors

# `is_held` has a lock for an instant, which must not pass for work.
_PAUSES = (0.001, 0.005, 0.02, 0.05)


class Busy(Exception):
    """Another process holds the lock."""


@contextmanager
def held(path: Path, wait: bool = False) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        _take(descriptor, wait)
        try:
            yield
        finally:
            # Closing is not enough while a child that another thread has just forked shares the descriptor.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
    finally:
        os.close(descriptor)


def _take(descriptor: int, wait: bool) -> None:
    for pause in (*_PAUSES, 0):
        with suppress(BlockingIOError):
            return fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        time.sleep(pause)
    raise Busy


def is_held(path: Path) -> bool:
    """It creates nothing."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        fcntl.flock(descriptor, fcntl.LOCK_UN)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False


def is_running(folder: Path) -> bool:
    """Whether a pass, a playbook or one of its commands is at work on the cluster whose folder this is."""
    return is_held(folder / "lock") or is_held(folder / "run.lock") or bool(survivors.of(folder))
