"""Several steps that keep components, in one call, since a call costs more than a step."""

from __future__ import annotations

import time
from typing import Any

from ..entry import Call
from ..errors import SlipwayError, reworded
from ..host.reconcile import ledger
from ..host.reconcile.reconciler import may_start_beside
from ..named_call import find, with_arguments
from .component import Change, locked, spec_of


def keep(call: Call) -> dict[str, Any]:
    """In order, until one fails. Those before it stay done, and the next run finishes any that began beside it."""
    begun: list[Change] = []
    unfinished: list[Change] = []
    outcomes: list[dict[str, Any]] = []
    # Steps may overlap, so each is given the time from the end of the one before it.
    ends = [time.monotonic()]

    def finish() -> None:
        due, unfinished[:] = list(unfinished), []
        for change in due:
            outcomes.append(change.finish())
            ends.append(time.monotonic())

    try:
        with locked(call):
            try:
                for step in call.params["steps"]:
                    change = _change(with_arguments(call, step["arguments"]), find(step["kind"]), step["owns"])
                    if not _may_begin(change, unfinished):
                        finish()
                    begun.append(change)
                    change.begin()
                    unfinished.append(change)
            finally:
                # Also after a failure. If an earlier step fails too, that is the one to report.
                finish()
    except (SlipwayError, OSError) as error:
        # Those of the step that has failed are undone, or told by its error.
        others = (change for index, change in enumerate(begun) if index != len(outcomes))
        changes = [each for change in others for each in change.reconciler.changes]
        so_far = {"steps_done": len(outcomes), "step_seconds": _between([*ends, time.monotonic()])}
        raise reworded(error, str(error), changed=bool(changes), changes=changes, **so_far) from None
    lists = {name: [each for one in outcomes for each in one[name]] for name in ("changes", "diff", "ignored_errors")}
    return {"changed": bool(lists["changes"]), "step_seconds": _between(ends), **lists}


def _between(moments: list[float]) -> list[float]:
    return [end - start for start, end in zip(moments, moments[1:])]


def _change(call: Call, kind: Any, owns: list[str]) -> Change:
    return Change(call, owns, lambda: kind.components(spec_of(kind.Spec, call.params)), call.params["marks_formed"])


def _may_begin(change: Change, unfinished: list[Change]) -> bool:
    """Whether it is a first start that needs none of those that are still awaited."""
    starting = [component for each in unfinished for component in each.reconciler.starting]
    return bool(starting and change.components) and all(
        may_start_beside(each, starting) and ledger.load(each.name) is None for each in change.components
    )
