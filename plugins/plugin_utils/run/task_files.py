"""Which hosts are inside the operator's task file.

Ansible takes a host out of the play if it loses it there, and tells nobody. So whoever comes to a later task sees that
each host has left the file.
"""

from __future__ import annotations

import math
import time

from ...module_utils.deadline import UNDO_SECONDS
from .deadlines import Allowance
from .progress import DueStep, Progress
from .run_state import RunState

LOST = "It did not come to the end of the task file, so any cordon stays. If it was unreachable, see why above."


class TaskFiles:
    def __init__(self, state: RunState) -> None:
        self._state = state

    def forget(self) -> None:
        self._state.forget(*self._state.keys("file/"))

    def enter(self, step: DueStep, number: int, allowance: Allowance) -> None:
        """`number` is that of the plan's task."""
        stay = {"step": step.name, "ends": time.monotonic() + allowance.seconds, "limit": allowance.name}
        self._state.put(stay, "file/inside", step.owner)
        self._state.put(step.arguments["path"], "file/path")
        self._state.append("file/entered", [step.owner, number])

    def path(self) -> str:
        return str(self._state.get("file/path"))

    def has_entered(self, host: str) -> bool:
        return any(name == host for name, _number in self._state.appended("file/entered"))

    def is_inside(self, host: str) -> bool:
        return self._state.get("file/inside", host) is not None

    def seconds_left(self, host: str) -> int:
        """For the next of its tasks. After the deadline, the file's `rescue` and `always` get time to undo."""
        stay = self._state.get("file/inside", host)
        left = stay["ends"] - time.monotonic() if stay else 0
        return max(1, math.ceil(left if left > 0 else left + UNDO_SECONDS))

    def note_failure(self, host: str, cause: str) -> None:
        self._state.put(cause, "file/failure", host)

    def leave(self, host: str) -> str:
        """Returns why the file has failed on the host, if it has."""
        stay, cause = self._state.get("file/inside", host), self._state.get("file/failure", host) or ""
        if time.monotonic() >= stay["ends"]:
            cause = f"Stopped by {stay['limit']}. {cause}".strip()
        if cause:
            self._fail(host, stay["step"], cause)
        self._state.forget(f"file/inside/{host}")
        return cause

    def note_losses(self, before: float = math.inf) -> None:
        """Fails the hosts that are still inside the file of an earlier task than this one."""
        for host, number in self._state.appended("file/entered"):
            if number < before and (stay := self._state.get("file/inside", host)):
                # Other workers may be here too. None of them must go on before the halt is stored.
                Progress(self._state).halt()
                if self._state.put_once(True, "file/lost", host):
                    self._fail(host, stay["step"], LOST)

    def is_lost(self, host: str) -> bool:
        return self._state.get("file/lost", host) is not None

    def _fail(self, host: str, step: str, message: str) -> None:
        Progress(self._state).fail(DueStep(step, host, {}, [], halts=True, best_effort=False), message)
