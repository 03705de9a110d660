"""Telling a site that cannot be reached from one at which something went wrong. No I/O."""

from __future__ import annotations

from collections.abc import Mapping

from ...settings.inventory import grouped
from ..status.reports import MOST_CAUSES
from .arrival import concerns
from .attempt import Ending
from .sighting import Stage

# How the planner says that the API server of a cluster which Slipway did not build is out of reach.
_SILENT_API = "while reading the API servers' addresses", "does not answer"


def why_unreachable(ending: Ending) -> str:
    """Empty unless the silence of hosts is all that has kept the playbook from succeeding.

    A host that falls silent after the run has changed it does not count: the run may have cut it off.
    """
    seen, failures = ending.sighting, ending.account.failures if ending.account else []
    others = [each for each in failures if not each.is_silence]
    if not (ending.error and failures):
        return ""
    if seen is None:
        return "" if others else ending.error
    if seen.stage == Stage.OWING:
        return described(seen.silent)
    if seen.touched:
        return ""
    if seen.is_dark:
        return described(seen.silent)
    if seen.stage != Stage.SURVEYED:
        return ""
    problems = [line for each in others for line in each.text.split("\n- ")[1:]]
    if seen.lacks_members or (problems and all(concerns(seen.silent, each) for each in problems)):
        return f"{described(seen.silent)}\n{ending.error}"
    return ending.error if all(sign in ending.error for sign in _SILENT_API) else ""


def described(silent: Mapping[str, str]) -> str:
    causes = list(grouped((host, " ".join(reason.split())) for host, reason in silent.items()))
    more = len(causes) - MOST_CAUSES
    return "\n".join(causes[:MOST_CAUSES]) + (f"\nand {more} more" if more > 0 else "")


def has_touched(ending: Ending) -> bool:
    """Whether a host may have been changed."""
    if not ending.started or ending.account is None:
        return ending.started
    if ending.sighting:
        return ending.sighting.touched or ending.account.changed
    # A task that fails may have done half of its work.
    return ending.account.changed or not why_unreachable(ending)
