"""`--check`: a pass's decisions, less those that its runs would refuse, and with what each would change."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from ..running.means import Means
from ..scheduling import locks
from ..scheduling.decisions import Decision, State
from ..scheduling.passes import BUSY, Pass
from ..sources.channels import Head
from ..sources.records import Record
from ..sources.registry import Cluster
from ..status import overview
from ..status.overview import Json
from . import examining, sampling, upgrades

_UNREAD = (State.SKIPPED, State.MISSING, State.DECOMMISSIONED, State.BROKEN)


@dataclass
class _Case:
    """One cluster, and what is found out about it."""

    cluster: Cluster
    record: Record
    coming: tuple[str, ...]  # the versions of its channel that it is to run; the newest is last
    is_read: bool = False
    named: list[str] = field(default_factory=list)  # the Kubernetes version that it gets with each, if any
    faults: list[str] = field(default_factory=list)
    upgrade: Json | None = None


def document(current: Pass, means: Means) -> Json:
    return _Previewer(current, means).document()


class _Previewer:
    def __init__(self, current: Pass, means: Means) -> None:
        self._pass = current
        self._means = means
        self._steps = functools.cache(current.steps)
        self._named_by = functools.cache(means.snapshots.kubernetes)

    def document(self) -> Json:
        decisions = self._pass.decisions()
        cases = {case.cluster.id: case for case in map(self._case, decisions) if case}
        self._read(cases)
        for case in cases.values():
            self._judge_upgrade(case)
        judged = [self._judged(each, cases.get(each.cluster.id)) for each in decisions]
        status = overview.document(judged, self._pass.stages(), self._pass.heads, datetime.now(UTC))
        for entry in status["clusters"]:
            entry["upgrade"] = cases[entry["id"]].upgrade if entry["id"] in cases else None
        read = sum(case.is_read for case in cases.values())
        faulty = [each.cluster.id for each in judged if each.state is State.BROKEN and not each.of_status]
        return {**status, "preview": {"read": read, "unread": len(cases) - read, "faulty": faulty}}

    def _case(self, decision: Decision) -> _Case | None:
        """Also for one that is up to date, since a file that it names outside its folder may have changed."""
        cluster, record = decision.cluster, decision.cluster.record
        if not record or cluster.error or decision.state in _UNREAD:
            return None
        coming = [decision.target.channel] if decision.target else []
        if record.wanted and not (head := self._head(record)).error:
            coming.append(head.digest)
        return _Case(cluster, record, tuple(dict.fromkeys(coming))) if coming else None

    def _read(self, cases: dict[str, _Case]) -> None:
        stand_ins = sampling.stand_ins((case.cluster, case.coming) for case in cases.values())
        asked = [(case, digest) for name, case in cases.items() if stand_ins[name] == name for digest in case.coming]
        questions = [(case.cluster, case.record, digest) for case, digest in asked]
        for (case, _digest), answer in zip(asked, examining.answers(questions, self._means), strict=True):
            case.is_read = True
            case.named.append(answer.kubernetes)
            case.faults += answer.problems
        # Not the faults, which may be the stand-in's alone.
        for name, case in cases.items():
            case.named = cases[stand_ins[name]].named

    def _judge_upgrade(self, case: _Case) -> None:
        record, current = case.record, case.cluster.status.current_version
        *on_the_way, wanted = case.named
        if not (record.wanted and wanted) or record.provider == "edge":
            return
        is_its_own = wanted != self._head(record).kubernetes
        runs = upgrades.running(case.cluster, wanted, self._named_by(current.channel) if current else "", is_its_own)
        if runs != [wanted]:
            case.upgrade = {"from": ", ".join(runs), "to": wanted}
        if runs and not record.update_block:
            steps = () if is_its_own or not record.channel else self._steps(record.channel, record.environment)
            refusals = [upgrades.refusal(runs, each) for each in on_the_way if each]
            case.faults += filter(None, [*refusals, upgrades.refusal(runs, wanted, steps)])

    def _judged(self, decision: Decision, case: _Case | None) -> Decision:
        if case and case.faults:
            return Decision(decision.cluster, State.BROKEN, "\n".join(dict.fromkeys(case.faults)))
        folder = self._means.store.folder(decision.cluster.id)
        is_busy = decision.state not in (State.SKIPPED, State.BROKEN) and locks.is_running(folder)
        return replace(decision, state=State.BUSY, reason=BUSY) if is_busy else decision

    def _head(self, record: Record) -> Head:
        return self._pass.heads[record.channel]
