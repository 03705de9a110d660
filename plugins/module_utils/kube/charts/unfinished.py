"""A revision that Helm has begun and not ended."""

from __future__ import annotations

from ..api.changes import Changes
from ..api.client import Client
from .history import UNFINISHED, History

# Helm's default for --timeout. Until then, somebody's own `helm` may still be at work.
OTHERS_SECONDS = 300


def settled(client: Client, changes: Changes, past: History, was_abandoned: bool) -> History:
    """`was_abandoned`: a run was killed while it worked on the set's releases."""
    if past.last is None or past.last.status not in UNFINISHED:
        return past

    def obstacle() -> str | None:
        last = History(client, past.release).last
        if last is None or last.status not in UNFINISHED or last.is_slipways or was_abandoned:
            return None
        is_old = (client.server_time() - last.created).total_seconds() > OTHERS_SECONDS
        return None if is_old else f"somebody's revision {last.number} is {last.status}"

    if not client.dry_run:
        client.wait(f"Helm to finish with {past.release}", obstacle)
        past = History(client, past.release)
    if (last := past.last) is None or last.status not in UNFINISHED:
        return past
    done = "would be" if client.dry_run else "was"
    changes.warn(f"Revision {last.number} of {past.release} was left {last.status}, and {done} marked as failed.")
    if client.dry_run:
        return past
    past.mark_failed(last, f"Left {last.status} by a run that did not finish")
    return History(client, past.release)
