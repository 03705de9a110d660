"""The `components` module's work: several of a node's steps in one call, since a call costs more than a step."""

from __future__ import annotations

import dataclasses
from typing import Any

from ..components import backup_schedule, loadbalance, network, preparation, runtime, worker
from ..entry import Call
from ..errors import SlipwayError, reworded
from .component import options_of, reconcile, spec_of

# Step -> its module in `components`.
KINDS: dict[str, Any] = {
    "preparation": preparation,
    "runtime": runtime,
    "local_proxy": loadbalance,
    "worker": worker,
    "network": network,
    "backup_schedule": backup_schedule,
}


def run_steps(call: Call) -> dict[str, Any]:
    """In order, until one fails. Those before it stay done."""
    done: list[str] = []
    lists: dict[str, list[Any]] = {"changes": [], "diff": [], "ignored_errors": []}
    for step in call.params["steps"]:
        try:
            outcome = run_step(step, call, (call.params["arguments"] or {}).get(step) or {})
        except (SlipwayError, OSError) as error:
            changes = lists["changes"]
            raise reworded(error, str(error), done=done, changed=bool(changes), changes=changes) from None
        done.append(step)
        lists = {name: items + outcome[name] for name, items in lists.items()}
    return {"changed": bool(lists["changes"]), "done": done, **lists}


def run_step(step: str, call: Call, arguments: dict[str, Any]) -> dict[str, Any]:
    kind = KINDS[step]
    defaults = {**dict.fromkeys(options_of(kind.Spec)), "state": "present", "from_plan": call.params["from_plan"]}
    params = {**defaults, **arguments}
    return reconcile(
        dataclasses.replace(call, params=params),
        _names(step, params),
        lambda: kind.components(spec_of(kind.Spec, params)),
        marks_formed=step == "worker",
    )


def _names(step: str, params: dict[str, Any]) -> tuple[str, ...]:
    if step == "local_proxy":
        return loadbalance.names(local=True)
    return worker.names(params["only"]) if step == "worker" else tuple(KINDS[step].NAMES)
