"""Act while Ansible sends no events: during a long task, and when the process is made to end."""

from __future__ import annotations

import atexit
import os
import signal
import threading
from collections.abc import Callable
from types import FrameType

_TICK_SECONDS = 0.5


def keep_ticking(tick: Callable[[], None]) -> None:
    """Call `tick` from a thread until the process ends. Forked workers do not inherit the thread."""
    ending = threading.Event()

    def loop() -> None:
        while not ending.wait(_TICK_SECONDS):
            tick()

    def stop() -> None:
        # Python aborts if a thread still holds standard output when it shuts down.
        ending.set()
        thread.join(timeout=5)

    thread = threading.Thread(target=loop, name="slipway-history", daemon=True)
    thread.start()
    on_exit(stop)


def on_exit(action: Callable[[], None]) -> None:
    """Exit handlers run last to first, so Ansible's temporary folder is still there for this one."""
    atexit.register(_unless_forked(action))


def on_interrupt(action: Callable[[], None]) -> None:
    """Act before Ansible's own handlers do: after SIGTERM, they end the process without exit handlers."""
    if threading.current_thread() is not threading.main_thread():
        return
    act = _unless_forked(action)
    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def handle(number: int, _frame: FrameType | None) -> None:
        # Put back first, so that a second signal need not wait for the report.
        signal.signal(number, previous[signal.Signals(number)])
        try:
            act()
        finally:
            signal.raise_signal(number)

    for number, handler in previous.items():
        if handler not in (None, signal.SIG_IGN):
            signal.signal(number, handle)


def _unless_forked(action: Callable[[], None]) -> Callable[[], None]:
    owner = os.getpid()

    def guarded() -> None:
        if os.getpid() == owner:
            action()

    return guarded
