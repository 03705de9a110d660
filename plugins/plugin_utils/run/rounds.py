"""Giving the plan's tasks to Ansible, within one play.

Each host includes only its own tasks, so an idle host costs nothing. Ansible runs included tasks in the order in
which it first hears of them; so the hosts ask one at a time, and the first that has any task includes all of them
and skips the others'. The tasks come in rounds, each chosen as it starts, so that little is left to skip after a halt.
"""

from __future__ import annotations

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


class Rounds:
    def __init__(self, state: RunState) -> None:
        self._state = state
        self._progress = Progress(state)

    def forget(self) -> None:
        self._state.forget(*self._state.keys("rounds/"))
        TaskFiles(self._state).forget()

    def publish(self, tasks: list[Json]) -> None:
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
        self._state.put(rounds, "rounds/all")

    def task(self, number: int) -> Json:
        return dict(self._state.get("rounds/task", str(number)))

    def concern_only(self, host: str) -> bool:
        return all(each["hosts"] == [host] for each in self._all())

    def of(self, host: str) -> list[int]:
        """All up to its last, so that Ansible hears of them in order, whichever host answers first."""
        own = [number for number, each in enumerate(self._all()) if host in each["hosts"]]
        return list(range(max(own, default=-1) + 1))

    def tasks_of(self, host: str, round_number: int) -> list[Json]:
        key = ("rounds/chosen", str(round_number))
        if self._state.get(*key) is None:
            self._state.put_once(self._choose(self._all()[round_number]), *key)
        chosen = self._state.get(*key)
        own = self._share(host, {at: each.pop("hosts") for at, each in enumerate(chosen)}, round_number)
        return [chosen[at] for at in own]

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

    def _share(self, host: str, hosts_of: dict[int, list[str]], round_number: int) -> list[int]:
        """The host's own numbers; or all of them, if it is the first to ask that has any."""
        own = [number for number, hosts in hosts_of.items() if host in hosts]
        key = ("rounds/first", str(round_number))
        if own:
            self._state.put_once(host, *key)
        return list(hosts_of) if self._state.get(*key) == host else own

    def _choose(self, round_: Json) -> list[Json]:
        chosen: list[Json] = []
        for number in range(round_["first"], round_["end"]):
            task = self.task(number)
            if hosts := [host for host, names in task["work"].items() if self._may_come(task, host, names)]:
                if chosen:
                    self._state.put([chosen[-1]["number"], chosen[-1]["hosts"]], "rounds/before", str(number))
                chosen.append({"number": number, "hosts": hosts, **{key: task[key] for key in TOLD}})
        return chosen

    def _may_come(self, task: Json, host: str, names: list[str]) -> bool:
        owner = CLUSTER if task["of_cluster"] else host
        if self._progress.is_stopped(owner):
            return any(self._progress.due(owner, name) for name in names)
        return any(self._progress.planned(owner, name) for name in names)
