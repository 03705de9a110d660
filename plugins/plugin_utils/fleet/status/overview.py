"""The fleet's status as JSON. The table and the page are made from it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from ..scheduling.decisions import Decision, State, queue
from ..scheduling.rollout import Stage
from ..sources.channels import Head
from .cluster_status import FORMAT
from .encoding import to_json
from .problems import without_secrets

Json = dict[str, Any]

FAILING = (State.FAILED, State.BACKING_OFF, State.BROKEN, State.UNHEALTHY, State.UNREACHABLE)


def document(decisions: Sequence[Decision], stages: Sequence[Stage], heads: Mapping[str, Head], now: datetime) -> Json:
    # A large fleet has few reasons, and masking one is slow.
    reasons = {reason: reason and without_secrets(reason) for reason in {each.reason for each in decisions}}
    return {
        "format": FORMAT,
        "time": now.isoformat(),
        "counts": dict(Counter(each.state.value for each in decisions)),
        "queue": [each.cluster.id for each in queue(decisions)],
        "stages": [_stage(each, heads.get(each.channel, Head())) for each in stages],
        "clusters": [_entry(each, reasons[each.reason], now) for each in decisions],
    }


def _stage(stage: Stage, head: Head) -> Json:
    if stage.failures >= stage.budget:
        state = "stopped"
    else:
        state = "held" if not stage.admitted else "passed" if stage.complete else "rolling"
    shown = {name: value for name, value in vars(stage).items() if name not in ("admitted", "complete")}
    return {**shown, "reason": without_secrets(stage.reason), "kubernetes": head.kubernetes, "state": state}


def _entry(decision: Decision, reason: str, now: datetime) -> Json:
    cluster, record = decision.cluster, decision.cluster.record
    known, window = record or cluster.status, record and record.window
    return {
        "id": cluster.id,
        "alias": record.alias if record else "",
        **{key: getattr(known, key) for key in ("account", "environment", "provider", "channel")},
        "labels": record.labels if record else {},
        "window": str(window or ""),
        "window_opens": window.next_open(now).isoformat() if window else None,
        "state": decision.state.value,
        "reason": reason,
        "target": to_json(decision.target),
        "upgrade": None,  # only a preview knows
        "knowledge": cluster.knowledge.shown(),
        "status": to_json(cluster.status),
    }
