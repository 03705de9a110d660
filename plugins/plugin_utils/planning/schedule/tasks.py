"""An operation's order and a plan's work -> the tasks of the run."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ...declarations import Entry, For, Step, Together, When
from ..plan import Plan, Task
from . import groups


def schedule(plan: Plan, order: Iterable[Entry], in_play: list[str]) -> list[Task]:
    """`in_play` are the hosts that Ansible can give a task to."""
    return list(_Scheduler(plan, in_play).tasks(order))


def expanded(entry: Entry) -> tuple[Entry, ...]:
    """A step that rolls, as the groups that take it."""
    if not (isinstance(entry, Step) and entry.rolls):
        return (entry,)
    start = [For(groups.down(entry), (entry.at_once(only_if_down=True),))] if entry.gate else []
    return (*start, For(groups.rolling(entry), (entry,)))


class _Scheduler:
    def __init__(self, plan: Plan, in_play: list[str]) -> None:
        self._plan, self._in_play = plan, set(in_play)
        # A host takes a step at the first place in the order that admits it.
        self._taken: dict[str, set[str]] = defaultdict(set)
        # It only lends its name to the steps of the whole cluster, so one that is down will do if there is no other.
        members = [name for name in in_play if name in plan.hosts and plan.hosts[name].survey]
        staying = [name for name in members if name in plan.cluster.hosts and plan.cluster.hosts[name].selected]
        self._driver = (plan.helpers.get("driver") or staying or members or in_play)[:1]

    def tasks(self, entries: Iterable[Entry]) -> Iterator[Task]:
        for entry in itertools.chain.from_iterable(map(expanded, entries)):
            if isinstance(entry, When):
                yield from self.tasks(entry.entries if entry.condition(self._plan) else ())
            elif isinstance(entry, For):
                for hosts in entry.groups(self._plan):
                    for each in entry.entries:
                        yield from self._of_hosts(each, hosts, entry.phase, entry.in_turn)
            else:
                yield from self._of_hosts(entry, sorted(self._plan.host_steps))
                if isinstance(entry, Step) and self._is_for_cluster(entry):
                    yield from self._of_cluster(entry)

    def _is_for_cluster(self, step: Step) -> bool:
        return step.name in self._plan.cluster_steps and (step.name, step.phase) not in self._plan.skipped

    def _of_hosts(
        self, entry: Step | Together, hosts: list[str], phase: str = "", turn: bool = False
    ) -> Iterator[Task]:
        plan, steps = self._plan, entry.steps if isinstance(entry, Together) else (entry,)
        work: dict[str, list[str]] = {}
        for step in steps:
            due = [host for host in hosts if step.name in plan.host_steps.get(host, ())]
            taken = self._taken[repr((step.name, step.title, step.rolls, step.given))] if due else set()
            for host in (host for host in due if host not in taken and plan.waits(host, step.name) == turn):
                work.setdefault(host, []).append(step.name)
                taken.add(host)
        work = {host: work[host] for host in hosts if host in work}
        if isinstance(entry, Together) and (extra := entry.meanwhile):
            others = {host: [extra.name] for host, own in sorted(plan.host_steps.items()) if extra.name in own}
            steps, work = (*steps, extra), {**work, **others}
        work = dict(itertools.islice(work.items(), 1)) if steps[0].once else work
        parts = [{host: names} for host, names in work.items()] if steps[0].rolls else [work] if work else []
        for part, delegate in itertools.product(parts, self._delegates(steps[0])):
            yield Task(entry.title, phase or steps[0].phase, steps, part, delegate)

    def _of_cluster(self, step: Step) -> Iterator[Task]:
        def task(hosts: list[str], delegate: str = "") -> Task:
            return Task(step.title, step.phase, (step,), {host: [step.name] for host in hosts}, delegate, True)

        hosts = self._plan.helpers.get(step.hosts, [])
        if inside := [host for host in hosts if host in self._in_play]:
            yield task(inside)
        # A task asks its hosts all at once, but only those of the play can be in one.
        for delegate in [host for host in hosts if host not in self._in_play] if step.hosts else self._delegates(step):
            yield task(self._driver, delegate)

    def _delegates(self, step: Step) -> list[str]:
        return self._plan.helpers.get(step.on_each, []) if step.on_each else [""]
