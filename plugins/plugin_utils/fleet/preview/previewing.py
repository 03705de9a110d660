"""`--check`: a pass's decisions, less those that its runs would refuse, and with what each would change."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

from ...artifacts.version_table import minor
from ...planning.model import versions
from ...settings.values import version_key
from ..running.means import Means
from ..scheduling import locks
from ..scheduling.decisions import Decision, State
from ..scheduling.passes import Pass
from ..sources.channels import Head
from ..sources.registry import Cluster
from ..status import overview
from ..status.overview import Json
from . import examining, sampling

_LEFT_ALONE = (State.SKIPPED, State.MISSING, State.DECOMMISSIONED)


def document(current: Pass, means: Means) -> Json:
    return _Previewer(current, means).document()


class _Previewer:
    def __init__(self, current: Pass, means: Means) -> None:
        self._pass = current
        self._means = means
        self._heads = current.heads
        self._steps = {name: {minor(each): each for each in current.steps(name)} for name in self._heads if name}
        self._named = functools.cache(means.snapshots.kubernetes)

    def document(self) -> Json:
        decisions = self._pass.decisions()
        due = {each.cluster.id: (each.cluster, awaited) for each in decisions if (awaited := self._awaited(each))}
        stand_ins = sampling.stand_ins(due.values())
        read = [each for name, each in due.items() if stand_ins[name] == name]
        questions = [(each, each.record, digest) for each, digests in read for digest in digests if each.record]
        found = zip(questions, examining.answers(questions, self._means), strict=True)
        answers = {(cluster.id, digest): answer for (cluster, _record, digest), answer in found}
        faults, upgrades = {}, {}
        for name, (cluster, digests) in due.items():
            own = [answers[stand_ins[name], digest] for digest in digests]
            # What is wrong with its stand-in may be that one's alone.
            problems = [problem for answer in own for problem in answer.problems] if stand_ins[name] == name else []
            jumps, upgrades[name] = self._upgrade(cluster, [answer.kubernetes for answer in own])
            faults[name] = "\n".join(dict.fromkeys([*problems, *jumps]))
        judged = [self._judged(each, faults.get(each.cluster.id)) for each in decisions]
        status = overview.document(judged, self._pass.stages(), self._heads, datetime.now(UTC))
        for entry in status["clusters"]:
            entry["upgrade"] = upgrades.get(entry["id"])
        faulty = [each.cluster.id for each in judged if _is_faulty(each)]
        return {**status, "preview": {"due": len(due), "read": len(read), "faulty": faulty}}

    def _judged(self, decision: Decision, fault: str | None) -> Decision:
        cluster = decision.cluster
        if fault:
            return Decision(cluster, State.BROKEN, fault)
        if decision.state not in (State.SKIPPED, State.BROKEN) and locks.is_running(
            self._means.store.folder(cluster.id)
        ):
            return replace(
                decision, state=State.BUSY, reason="another pass, or the run of a killed one, is working on it"
            )
        return decision

    def _awaited(self, decision: Decision) -> tuple[str, ...]:
        """The versions of its channel that have yet to run with its folder as it is now. The newest comes last."""
        cluster, record = decision.cluster, decision.cluster.record
        if not record or cluster.error or decision.state in (*_LEFT_ALONE, State.BROKEN):
            return ()
        current, head = cluster.status.current_version, self._heads.get(record.channel, Head(error="unread"))
        coming = [decision.target.channel] if decision.target else []
        if not record.wanted:
            return tuple(coming)
        coming += [] if head.error else [head.digest]
        has_run = current.channel if current and current.cluster == cluster.digest else None
        # Going back after a failed run is a change too.
        if cluster.status.next_version not in (None, current):
            has_run = None
        return tuple(digest for digest in dict.fromkeys(coming) if digest != has_run)

    def _upgrade(self, cluster: Cluster, wanted: list[str]) -> tuple[list[str], Json | None]:
        """Why it cannot take the Kubernetes versions that its coming runs name, and the change up to the last."""
        record = cluster.record
        if not record or not record.wanted or record.provider == "edge" or not wanted[-1]:
            return [], None
        of_channel = self._heads.get(record.channel, Head()).kubernetes
        running = self._running(cluster, wanted[-1], follows=wanted[-1] == of_channel)
        steps = self._steps.get(record.channel, {}) if wanted[-1] == of_channel else {}
        ways = [*((each, {}) for each in wanted[:-1] if each), (wanted[-1], steps)]
        jumps = [_jump(running, *way) for way in ways if running and not record.update_block]
        change = None if running == wanted[-1:] else {"from": ", ".join(running), "to": wanted[-1]}
        return list(filter(None, jumps)), change

    def _running(self, cluster: Cluster, wanted: str, follows: bool) -> list[str]:
        """Oldest first. If it was never seen, it is taken to run what it was last given."""
        if seen := [each for each in cluster.knowledge.kubernetes if re.fullmatch(r"[0-9]+(\.[0-9]+){2}", each)]:
            return sorted(seen, key=version_key)
        if not (current := cluster.status.current_version):
            return []
        if not follows and current.cluster == cluster.digest:
            return [wanted]
        # A lower version of its own is more likely an old pin than a way back.
        named = self._named(current.channel)
        return [named] if named and (follows or version_key(wanted) >= version_key(named)) else []


def _is_faulty(decision: Decision) -> bool:
    """No edit of the fleet's files has damaged a status or wiped a site, so neither may hold a review up."""
    cluster = decision.cluster
    finding = cluster.status.finding
    of_the_site = (cluster.status_error, cluster.knowledge.wiped, finding and finding.cause)
    return decision.state is State.BROKEN and bool(cluster.error or decision.reason not in of_the_site)


def _jump(running: list[str], wanted: str, steps: Mapping[tuple[int, ...], str]) -> str:
    """`steps` are the versions that a pass can take it through, by their minor version."""
    reached = running[0]
    while _next(reached) in steps and _next(reached) < minor(wanted):
        reached = steps[_next(reached)]
    return versions.jump("kubernetes", wanted, reached, running[-1], half_done=wanted in running)


def _next(version: str) -> tuple[int, ...]:
    return minor(version)[0], minor(version)[1] + 1
