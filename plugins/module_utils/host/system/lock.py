"""One module at a time on a host, so that one left over from a killed run does no harm."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Iterator

from ...deadline import Deadline
from ...errors import DeadlineExceeded, SlipwayError

PATH = "/run/slipway.lock"
# Apart, so that a second run hears of the first at once, and not after the module that is at work.
LEASE_PATH = "/run/slipway-lease.lock"
# The service that renews certificates holds it while it changes the host. It is there for as long as that runs.
RENEWAL_PATH = "/run/slipway-renewal/lock"


@contextlib.contextmanager
def host_lock(deadline: Deadline, path: str = PATH) -> Iterator[None]:
    if os.geteuid():
        raise SlipwayError("This module must run as root. Set `become: true`.")
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)

    def holder() -> str | None:
        return None if takes(descriptor, fcntl.LOCK_EX) else "another Slipway module is still at work"

    try:
        deadline.wait("this host's lock", holder)
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def between_renewals(deadline: Deadline, only_reads: bool = False) -> Iterator[None]:
    """Waits for the end of a renewal on this host, and keeps the next from starting.

    One that `only_reads` goes on after half of its time, since a renewal that hangs is a thing to look at.
    """
    patience = Deadline(deadline.remaining() / 2) if only_reads else deadline
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(FileNotFoundError, PermissionError, *[DeadlineExceeded] * only_reads):
            held = stack.enter_context(open(RENEWAL_PATH, "rb")).fileno()
            busy = "slipway-renewal is restarting a service; its journal says which"
            patience.wait("a renewal of certificates", lambda: None if takes(held, fcntl.LOCK_SH) else busy)
        yield


def takes(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
