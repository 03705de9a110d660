"""A cluster's list of problems, oldest first."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from ...report.text import MASK, clean

MOST = 25
TITLE_LENGTH = 2000
TOO_MANY = "too-many-problems"

_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_ASSIGNED = re.compile(
    r"""(?ix)
    ((?:password|passphrase|_pass|secret|token|api[_-]?key)(?:["']?=|["']:[ ]?)
     |\w_pass(?:word|phrase)?:[ ]|\bauthorization:[ ]\w+[ ])
    ("[^"\n]*"|'[^'\n]*'|[^\s&,]+)"""
)
# Ansible quotes the lines around an error, whatever they hold: numbered since 2.19, and before that above a pointer.
_EXCERPT = re.compile(
    r"(?m)(^Origin: .*\n)\n?(?:^ *\d+ .*\n?)+|The\s+offending\s+line\s+appears\s+to\s+be:(?s:.*?)(?:\^\s+here|\Z)"
)
# What differs between two occurrences of one problem: dates, times, durations, process ids, temporary names.
_PASSING = re.compile(
    r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d[.\d]*|\b\d+(?:\.\d+)? ?(?:ms|s|seconds)\b|\[\d+\]|process \d+|ansible-tmp-[-.\d]+"
)


@dataclass(frozen=True)
class Problem:
    type: str  # "configuration", "ownership", "run", "deadline", "operation", a `Found`, or TOO_MANY
    title: str
    count: int
    first_at: datetime
    last_at: datetime
    report: str = ""


def without_secrets(text: str, known: Iterable[str] = (), limit: int = TITLE_LENGTH) -> str:
    text = _EXCERPT.sub(r"\1", text)
    for secret in sorted(filter(None, known), key=len, reverse=True):
        text = text.replace(secret, MASK)
    return clean(_ASSIGNED.sub(rf"\1{MASK}", _LOGIN.sub(f"{MASK}@", text)), limit)


def add(problems: Sequence[Problem], kind: str, title: str, now: datetime, report: str = "") -> tuple[Problem, ...]:
    new = Problem(kind, without_secrets(title), 1, now, now, report)
    earlier = next((each for each in problems if _likeness(each) == _likeness(new)), None)
    if earlier:
        new = replace(new, count=earlier.count + 1, first_at=earlier.first_at)
    listed = [*(each for each in problems if each is not earlier), new]
    if len(listed) <= MOST:
        return tuple(listed)
    # An earlier marker is the first of the oldest, so the new one stands for all that it stood for.
    oldest, newest = listed[: 1 - MOST], listed[1 - MOST :]
    marker = Problem(
        TOO_MANY,
        "too many problems",
        sum(each.count for each in oldest),
        min(each.first_at for each in oldest),
        max(each.last_at for each in oldest),
    )
    return (marker, *newest)


def _likeness(problem: Problem) -> tuple[str, str]:
    return problem.type, _PASSING.sub("", problem.title)
