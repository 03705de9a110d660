"""Ends what does not end by itself: a transfer, a download, a connection that has gone silent."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from ...module_utils.errors import DeadlineExceeded
from .controller_process import descendants

ASK_SECONDS = 0.1


class _Overdue(BaseException):
    """Not an Exception, which Ansible's connections would catch and retry."""


@contextmanager
def watchdog(seconds: float, doing: str, is_over: Callable[[], bool] | None = None) -> Iterator[None]:
    """`is_over` can bring the deadline forward."""
    end, done, worker = time.monotonic() + seconds, threading.Event(), threading.get_ident()

    def watch() -> None:
        while not done.wait(ASK_SECONDS if is_over else seconds):
            if not is_over or is_over() or time.monotonic() >= end:
                signal.pthread_kill(worker, signal.SIGUSR1)
                return

    def interrupt(_number: int, _frame: FrameType | None) -> None:
        raise _Overdue

    # Not SIGALRM, which Ansible's own `timeout` uses.
    previous = signal.signal(signal.SIGUSR1, interrupt)
    timer = threading.Thread(target=watch, daemon=True)
    try:
        timer.start()
        try:
            yield
        finally:
            done.set()
            timer.join()
    except _Overdue:
        _end_children()
        raise DeadlineExceeded(f"The deadline passed while {doing}.") from None
    finally:
        signal.signal(signal.SIGUSR1, previous)


def _end_children() -> None:
    """Since ansible-core 2.19 each worker leads a process group of its own, which holds its ssh and sftp."""
    if os.getpgrp() == os.getpid():
        previous = signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(os.getpid(), signal.SIGTERM)
        signal.signal(signal.SIGTERM, previous)
        return
    for pid in descendants(os.getpid()):
        with suppress(OSError):  # it has just ended, or belongs to root
            os.kill(pid, signal.SIGTERM)
