"""One module at a time on a host, so that one left over from a killed run does no harm."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from ...deadline import Deadline
from ...errors import SlipwayError

PATH = "/run/slipway.lock"
# Apart, so that a second run hears of the first at once, and not after the module that is at work.
LEASE_PATH = "/run/slipway-lease.lock"


@contextmanager
def host_lock(deadline: Deadline, path: str = PATH) -> Iterator[None]:
    if os.geteuid():
        raise SlipwayError("This module must run as root. Set `become: true`.")
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)

    def holder() -> str | None:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return "another Slipway module is still at work"
        return None

    try:
        deadline.wait("this host's lock", holder)
        yield
    finally:
        os.close(descriptor)
