"""A task's result: as an action gives it, and as a callback or a `rescue` gets it."""

from __future__ import annotations

import inspect
import re
import traceback
from collections.abc import Mapping
from typing import Any, NamedTuple

from ansible.errors import AnsibleAction

from .templating import plain
from .version import BEFORE_2_19

_TIMED_OUT = re.compile(r"Timed out after \d+ second|failed to execute in the expected time frame")
# In a result: the stock callback prints it on several lines.
VERBOSE = "_ansible_verbose_always"


def fail_in_lines(message: str, result: dict[str, Any]) -> dict[str, Any]:
    """For an action to return. Ansible prints the message as it is, where it can, and the result on several lines."""
    if BEFORE_2_19:
        # The result of an exception would not be marked unsafe.
        return {**result, VERBOSE: True}
    raise AnsibleAction(message, result={**result, VERBOSE: True})


class Ended(NamedTuple):
    """What a callback is told of a task's end on a host, or of an item's."""

    host: Any
    task: Any
    result: Any
    changed: bool
    timed_out: bool

    @classmethod
    def of(cls, told: Any) -> Ended:
        if BEFORE_2_19:
            host, task, result, error = told._host, told._task, told._result, _before_censoring(told).get("msg")
        else:
            # `no_log` removes `timedout` from a result, but leaves the error that says the same.
            host, task, result, error = told.host, told.task, told.result, told.exception
        timed_out = task.timeout and ("timedout" in result or _TIMED_OUT.search(repr(error)))
        return cls(host, task, result, bool(told.is_changed()), bool(timed_out))


def _before_censoring(told: Any) -> Any:
    """Before 2.19 only the message tells of a timeout, and `no_log` removes it from the callbacks' copy."""
    if "censored" in told._result:
        for frame, _line in traceback.walk_stack(inspect.currentframe()):
            if frame.f_code.co_name == "send_callback":
                return frame.f_locals["args"][0]._result
    return told._result


def last_failure(variables: Mapping[str, Any]) -> tuple[str, Mapping[str, Any] | None]:
    """In a `rescue`: the name of the task, and its result unless `no_log` hides that."""
    task, result = variables.get("ansible_failed_task") or {}, plain(variables.get("ansible_failed_result") or {})
    parts = [result, *(each for each in result.get("results") or () if isinstance(each, Mapping))]
    is_hidden = task.get("no_log") or any(each.get("_ansible_no_log") for each in parts)
    return str(plain(task.get("name") or task.get("action") or "")), None if is_hidden else result
