"""Giving the plan's tasks to Ansible, within one play.

Each host includes only its own rounds, and in each its own tasks. Ansible runs what is included in the order in which
it first hears of it; so one host leads, includes all and skips the others' part, and the others answer after it.
A round's tasks are chosen as it starts, so that little is left to skip after a halt.
"""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Callable, Iterable
from typing import Any

from ...module_utils.errors import SlipwayError
from ..declarations import CLUSTER
from .progress import Progress
from .run_state import RunState
from .task_files import TaskFiles

Json = dict[str, Any]

FIRST_ROUND = 12
# What Ansible is told of a task.
TOLD = ("title", "phase", "secret", "total", "file")
# For the first host of the play, which skips the least. It may have been lost, and then another leads.
HEAD_START_SECONDS = 1.0
# For the leader's answer. After that, `check_order` still keeps a task from coming early.
LEAD_SECONDS = 120.0


class Rounds:
    def __init__(self, state: RunState) -> None:
        self._state = state
        self._progress = Progress(state)

    def forget(self) -> None:
        self._state.forget(*self._state.keys("rounds/"))
        TaskFiles(self._state).forget()

    def publish(self, tasks: list[Json], in_play: Iterable[str]) -> None:
        """Each is a planned `Task`, with its `total` of hosts, whether it is `secret`, and the `file` to include."""
        rounds, start = [], 0
        while start < len(tasks):
            # A round costs a fork for each of its hosts, so a long run has longer ones.
            end = min(len(tasks), start + max(FIRST_ROUND, start // 2))
            rounds.append(
                {"first": start, "end": end, "hosts": sorted({h for t in tasks[start:end] for h in t["work"]})}
            )
            start = end
        for number, task in enumerate(tasks):
            self._state.put(task, "rounds/task", str(number))
        self._state.put(list(in_play), "in_play")
        self._state.put(rounds, "rounds/all")

    def in_play(self) -> list[str]:
        """The hosts that Ansible could give a task to when the plan was made."""
        return list(self._state.get("in_play"))

    def task(self, number: int) -> Json:
        return dict(self._state.get("rounds/task", str(number)))

    def concern_only_first(self, host: str) -> bool:
        """Whether no other host has work, and Ansible would give this one a task that runs once."""
        return all(each["hosts"] == [host] for each in self._all()) and self.in_play()[0] == host

    def of(self, host: str) -> list[int]:
        return self._share(host, [each["hosts"] for each in self._all()], "all")

    def tasks_of(self, host: str, round_number: int) -> list[Json]:
        key = ("rounds/chosen", str(round_number))
        if self._state.get(*key) is None:
            self._state.put_once(self._choose(round_number), *key)
        chosen = self._state.get(*key)
        return [chosen[at] for at in self._share(host, [each.pop("hosts") for each in chosen], str(round_number))]

    def leave(self, host: str, number: int) -> None:
        self._state.append(f"rounds/left/{number}", host)

    def has_left(self, host: str, number: int) -> bool:
        return host in self._state.appended(f"rounds/left/{number}")

    def check_order(self, number: int) -> None:
        """The gates depend on it, and Ansible does not promise it."""
        before, hosts = self._state.get("rounds/before", str(number)) or (0, ())
        behind = set(hosts).difference(self._state.appended(f"rounds/left/{before}"))
        if not all(map(TaskFiles(self._state).is_lost, behind)):
            raise SlipwayError(f"Ansible has come to this task before it has ended {self.task(before)['title']!r}.")

    def _all(self) -> list[Json]:
        if (rounds := self._state.get("rounds/all")) is None:
            raise SlipwayError("Nothing was changed. Slipway's survey and plan were skipped, and its steps need them.")
        return list(rounds)

    def _share(self, host: str, hosts_of: list[list[str]], name: str) -> list[int]:
        """The places in the list that have the host; or all of them, if it leads."""
        if not (own := [at for at, hosts in enumerate(hosts_of) if host in hosts]):
            return []
        key = ("rounds/leader", name)
        if self._state.get(*key) is None:
            working = set().union(*hosts_of)
            if host != next((each for each in self.in_play() if each in working), host):
                _wait(lambda: self._state.get(*key) is not None, HEAD_START_SECONDS)
            self._state.put_once([host, os.getpid()], *key)
        leader, worker = self._state.get(*key)
        if leader == host:
            return list(range(len(hosts_of)))
        # A worker ends once it has sent its result.
        _wait(lambda: not _is_another_process(worker), LEAD_SECONDS)
        return own

    def _choose(self, round_number: int) -> list[Json]:
        chosen = self._coming(round_number)
        for before, task in itertools.pairwise([*self._last_before(round_number), *chosen]):
            self._state.put([before["number"], before["hosts"]], "rounds/before", str(task["number"]))
        return chosen

    def _last_before(self, round_number: int) -> list[Json]:
        """The task, if there is one. It may be in a round that Ansible has not come to."""
        for earlier in reversed(range(round_number)):
            chosen = self._state.get("rounds/chosen", str(earlier))
            if tasks := self._coming(earlier) if chosen is None else chosen:
                return tasks[-1:]
        return []

    def _coming(self, round_number: int) -> list[Json]:
        round_, coming = self._all()[round_number], []
        for number in range(round_["first"], round_["end"]):
            task = self.task(number)
            if hosts := [host for host, names in task["work"].items() if self._may_come(task, host, names)]:
                coming.append({"number": number, "hosts": hosts, **{key: task[key] for key in TOLD}})
        return coming

    def _may_come(self, task: Json, host: str, names: list[str]) -> bool:
        owner = CLUSTER if task["of_cluster"] else host
        if self._progress.is_stopped(owner):
            return any(self._progress.due(owner, name) for name in names)
        return any(self._progress.planned(owner, name) for name in names)


def _wait(is_over: Callable[[], bool], seconds: float) -> None:
    end = time.monotonic() + seconds
    while not is_over() and time.monotonic() < end:
        time.sleep(0.003)


def _is_another_process(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return pid != os.getpid()
