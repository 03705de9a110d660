"""Several steps that keep components, in one call, since a call costs more than a step."""

from __future__ import annotations

import time
from typing import Any

from ..entry import Call
from ..errors import SlipwayError, reworded
from ..named_call import find, with_arguments
from .component import reconcile, spec_of


def keep(call: Call) -> dict[str, Any]:
    """In order, until one fails. Those before it stay done."""
    lists: dict[str, list[Any]] = {"changes": [], "diff": [], "ignored_errors": []}
    seconds: list[float] = []
    for done, step in enumerate(call.params["steps"]):
        started = time.monotonic()
        try:
            outcome = _keep(with_arguments(call, step["arguments"]), find(step["kind"]), step["owns"])
        except (SlipwayError, OSError) as error:
            changes = lists["changes"]
            so_far = {"steps_done": done, "step_seconds": [*seconds, time.monotonic() - started]}
            raise reworded(error, str(error), changed=bool(changes), changes=changes, **so_far) from None
        seconds.append(time.monotonic() - started)
        lists = {name: items + outcome[name] for name, items in lists.items()}
    return {"changed": bool(lists["changes"]), "step_seconds": seconds, **lists}


def _keep(call: Call, kind: Any, owns: list[str]) -> dict[str, Any]:
    return reconcile(call, owns, lambda: kind.components(spec_of(kind.Spec, call.params)), call.params["marks_formed"])
