"""Failures that are shown to the operator as a message, without a traceback."""

from __future__ import annotations


class SlipwayError(Exception):
    """The message names the cause and, where there is one, the way out."""

    def __init__(self, message: str, **details: object) -> None:
        super().__init__(message)
        self.details = details  # for the task's result


class DeadlineExceeded(SlipwayError):
    """Time ran out; the message says what was awaited."""


def reworded(cause: Exception, message: str, **details: object) -> SlipwayError:
    """A missed deadline stays one."""
    return (DeadlineExceeded if isinstance(cause, DeadlineExceeded) else SlipwayError)(message, **details)
