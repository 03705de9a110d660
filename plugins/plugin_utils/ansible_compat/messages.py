"""Ansible's warnings and errors as text."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from .version import BEFORE_2_19


@contextlib.contextmanager
def warnings_caught() -> Iterator[list[str]]:
    from ansible.utils.display import Display

    caught: list[str] = []

    def catch(msg: str | None = None, exception: BaseException | None = None, *_more: Any, **_options: Any) -> None:
        caught.append(f"{msg or ''} {described(exception) if isinstance(exception, BaseException) else ''}".strip())

    own, catchers = vars(Display()), {"warning": catch, "error_as_warning": catch}
    outer = {name: own[name] for name in catchers if name in own}
    own.update(catchers)
    try:
        yield caught
    finally:
        del own["warning"], own["error_as_warning"]
        own.update(outer)


def described(error: BaseException) -> str:
    """With its place, which from 2.19 on is not in the message. It may quote a line of the file."""
    cause: BaseException | None = error
    while cause is not None and not BEFORE_2_19:
        if getattr(origin := getattr(cause, "obj", None), "line_num", None):
            return f"{origin}: {error}"
        cause = cause.__cause__ or cause.__context__
    return str(error)
