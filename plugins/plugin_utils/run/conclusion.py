"""The run's exit status: 0 only if all that was planned has been done."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from ..declarations import CLUSTER
from ..settings.inventory import listing
from .progress import Progress
from .rounds import Rounds
from .run_state import RunState
from .task_files import TaskFiles


def verdict(state: RunState) -> dict[str, Any]:
    """The `message`, if the run has failed, and the `hosts` that Ansible is to fail. The first of those tells it."""
    if state.get("verdict") is None:
        files = TaskFiles(state)
        files.note_losses()
        in_play = [host for host in Rounds(state).in_play() if not files.is_lost(host)]
        state.put_once(_judge(Progress(state), state.get("conclusion"), in_play), "verdict")
    return dict(state.get("verdict"))


def _judge(progress: Progress, conclusion: dict[str, Any], in_play: list[str]) -> dict[str, Any]:
    failures, alike = progress.failures(), defaultdict(set)
    for failure in failures:
        alike[f"{failure.step}: {failure.message.splitlines()[0]}"].add(_name(failure.owner))
    lines = [*(f"{listing(owners, 100)}: {what}" for what, owners in alike.items()), *conclusion["shortfalls"]]
    failed = {failure.owner for failure in failures}
    if unfinished := set(progress.unfinished()) - failed:
        lines.append(f"{listing(map(_name, unfinished), 100)}: not finished.")
    hosts = [host for host in in_play if host in failed]
    # The user's later tasks must not count on a host that the role has not finished.
    if conclusion["is_role"]:
        is_everyones = progress.halted or failed == {CLUSTER}
        hosts += [host for host in in_play if host not in failed and (is_everyones or host in unfinished)]
    incomplete = "The run is incomplete. Remove the cause, and run it again."
    heading = "The cluster needs attention." if conclusion["status"] else incomplete
    return {
        "message": "\n".join(
            filter(None, ["\n- ".join([heading, *lines]) if lines else "", conclusion.get("refusal")])
        ),
        "hosts": hosts or in_play[:1],
        "failed_hosts": sorted(failed - {CLUSTER}),
    }


def _name(owner: str) -> str:
    return "the cluster" if owner == CLUSTER else owner
