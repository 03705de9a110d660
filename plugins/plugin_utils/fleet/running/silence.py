"""Telling a site that cannot be reached from one at which something went wrong. No I/O."""

from __future__ import annotations

from collections.abc import Mapping

from ...settings.inventory import grouped, listing
from ..status.reports import MOST_CAUSES
from .attempt import Ending
from .sighting import Stage

# OpenSSH's words. Ansible calls such a host unreachable, but a machine has answered.
_STRANGER = ("REMOTE HOST IDENTIFICATION HAS CHANGED", "Host key verification failed")


def why_unreachable(ending: Ending) -> str:
    """Empty unless the silence of hosts is all that has kept the playbook from succeeding.

    A host that falls silent after the run has changed it does not count: the run may have cut it off.
    """
    seen, failures = ending.sighting, ending.account.failures if ending.account else []
    if not (ending.error and failures):
        return ""
    if seen is None:
        return ending.error if all(each.is_silence for each in failures) else ""
    if seen.has_other_trouble:
        return ""
    if seen.is_dark or seen.stage == Stage.OWING:
        return _described(seen.silent)
    return f"{_described(seen.silent)}\n{ending.error}".strip() if seen.stage == Stage.WAITING else ""


def why_strange(ending: Ending) -> str:
    """Empty unless a machine has answered with a key that SSH does not know for its address."""
    silent = {each.host: each.text for each in ending.account.failures if each.is_silence} if ending.account else {}
    silent.update(ending.sighting.silent if ending.sighting else {})
    names = [host for host, reason in silent.items() if any(sign in reason for sign in _STRANGER)]
    return (
        f"{listing(names)}: SSH does not trust the machine that answers there (host key verification failed). If it "
        "is new or was replaced, put its key into known_hosts, and the next pass sees what is on it."
    ) * bool(names)


def _described(silent: Mapping[str, str]) -> str:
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
