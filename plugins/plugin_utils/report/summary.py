"""Condense a report to a size that does not grow with the cluster, for the terminal and for AWX."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator

from .document import FORMAT, Json, deadline_note, tally
from .verdicts import Outcome

MOST_GROUPS = 10
MOST_HOSTS = 5
MOST_SLOWEST = 5

# A task and how it ended -> the hosts on which it ended that way.
_Groups = dict[tuple[str, str, str, str, str], list[str]]


def summarise(report: Json, files: list[str]) -> Json:
    failures: _Groups = defaultdict(list)
    ignored: _Groups = defaultdict(list)
    unstarted: dict[tuple[str, str], list[str]] = defaultdict(list)
    slowest: dict[tuple[str, str], tuple[float, str]] = {}
    for host, task in _tasks(report):
        name, counted = task["name"], tally(task)
        if task["start"] is None:
            unstarted[task["phase"], deadline_note(task)].append(host)
        elif counted and task["outcome"] != Outcome.NOT_STARTED:
            slowest[task["phase"], name] = max(slowest.get((task["phase"], name), (0.0, "")), (task["seconds"], host))
        if counted == "fail" or (counted == "ignore" and "cause" in task):
            groups = failures if counted == "fail" else ignored
            groups[name, task["outcome"], task.get("cause", ""), deadline_note(task), message_of(task)].append(host)
        for error in task.get("ignored_errors", ()):
            ignored[name, Outcome.IGNORED, "", "", error].append(host)

    return {
        "format": FORMAT,
        **report["run"],
        "host_count": len(report["hosts"]),
        "failures": _listed(failures),
        "more_failures": max(0, len(failures) - MOST_GROUPS),
        "ignored": _listed(ignored),
        "more_ignored": max(0, len(ignored) - MOST_GROUPS),
        "not_started": [
            {"phase": phase, "deadline": deadline, "steps": len(hosts), **_some(hosts)}
            for (phase, deadline), hosts in unstarted.items()
        ],
        "slowest": [
            {"task": name, "phase": phase, "host": host, "seconds": seconds}
            for (phase, name), (seconds, host) in heapq.nlargest(MOST_SLOWEST, slowest.items(), key=lambda s: s[1])
        ],
        "critical_path": _in_brief(report["critical_path"]),
        "phases": [phase for phase in report["phases"] if phase["outcome"] != Outcome.SKIPPED],
        "reports": files,
    }


def message_of(task: Json) -> str:
    if task.get("hidden"):
        return "(hidden by no_log)"
    message = "\n".join(task[name] for name in ("msg", "stderr") if name in task)
    return message or (f"Awaiting {task['awaiting']}" if "awaiting" in task else "")


def _in_brief(path: Json) -> Json:
    steps = ((task, step) for task in path["tasks"] if tally(task) for step in task["steps"] or [task])
    return {
        **{name: value for name, value in path.items() if name != "tasks"},
        "slowest": [
            {"host": task["host"], **{name: step[name] for name in ("name", "seconds", "excess", "slow")}}
            for task, step in heapq.nlargest(MOST_SLOWEST, steps, key=lambda pair: pair[1]["seconds"])
        ],
    }


def _tasks(report: Json) -> Iterator[tuple[str, Json]]:
    return ((host["name"], task) for host in report["hosts"] for task in host["tasks"])


def _listed(groups: _Groups) -> list[Json]:
    # What went wrong comes before what was refused because of it.
    ordered = sorted(groups.items(), key=lambda group: group[0][1] == Outcome.NOT_STARTED)
    return [
        {"task": task, "outcome": outcome, "cause": cause or None, "deadline": deadline, "msg": msg, **_some(hosts)}
        for (task, outcome, cause, deadline, msg), hosts in ordered[:MOST_GROUPS]
    ]


def _some(hosts: list[str]) -> Json:
    distinct = list(dict.fromkeys(hosts))
    return {"hosts": distinct[:MOST_HOSTS], "host_count": len(distinct)}
