"""Whatever is edited, fails, goes dark, is killed or is damaged, no version gets past its gates.

The judge sees only what happened at the sites, and never the status folder. SLIPWAY_FLEET_SEEDS tries more histories.
"""

import os
import random
from collections import defaultdict
from datetime import timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling.courses import Courses
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling.rollout import Rollout
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling.standing import Standing
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.cluster_status import Version
from unit.fleet.world import SOAK, World

SEEDS = range(int(os.environ.get("SLIPWAY_FLEET_SEEDS", "30")))
ORDER = ["test", "staging", "production"]
STEPS = 60


class Judge:
    """A place is a release and an environment. Where the judge cannot know what the fleet knows, it is lenient."""

    def __init__(self, world):
        self.world, self.breaches, self.budget = world, [], 1
        self.inhabited, self.released, self.entered, self.complete = set(), set(), set(), set()
        self.since, self.was_dark, self.edited = {}, set(), set()
        self.tried, self.updated, self.passed, self.failed = (defaultdict(set) for _ in range(4))
        self.fresh_failures = []
        # The budget counts only what the fleet remembers.
        self.counts_budget = True

    def see(self, event):
        name, place, running = event.cluster, (event.release, event.environment), self.since.get(event.cluster)
        if event.what == "run":
            self._check(event, place, is_update=bool(running and running[0][0] != event.release))
        elif event.what == "ran":
            self.entered.add(place)
            self.since[name] = running if running and running[0] == place else (place, event.at)
        elif event.what == "healthy" and running:
            self.failed[running[0]].discard(name)
            if event.at >= running[1] + timedelta(seconds=SOAK - 1):
                self.passed[running[0]].add(name)
        elif event.what == "failed" and name not in self.passed[place] and not (running and running[0] == place):
            self._note_failure(place, name)
        elif event.what == "unhealthy" and running:
            self._note_failure(running[0], name)
        elif event.what == "dark":
            self.was_dark.add(name)
        elif event.what == "down":
            self.since.pop(name, None)
            self.edited.add(name)
        self.take_stock()

    def _note_failure(self, place, name):
        if name in self.updated[place] and name not in self.failed[place]:
            self.failed[place].add(name)
            self.fresh_failures.append((place, name))

    def watch(self, **variables):
        """One pass. If it is killed, it may not have stored its failures."""
        self.take_stock()
        outer, self.fresh_failures = self.fresh_failures, []
        if self.world.reconcile(**variables) is None:
            for place, name in self.fresh_failures:
                self.failed[place].discard(name)
        self.fresh_failures = outer

    def members(self, environment):
        """Those whose record is as the operator meant it."""
        records = self.world.records.items()
        wanted = (
            name for name, each in records if (each["lifecycle"], each["environment"]) == ("requested", environment)
        )
        return {name for name in wanted if self.world.is_intact(name)}

    def take_stock(self):
        is_certain = all(map(self.world.is_intact, self.world.records))
        for place in [each for each, passed in self.passed.items() if passed and each not in self.complete]:
            members, passed = self.members(place[1]), self.passed[place]
            excused = self.was_dark | {name for name in members if self.world.records[name].get("update_block")}
            has_quorum = len(members & passed) >= max(1, len(members) * 8 // 10) or not is_certain
            if has_quorum and members <= passed | excused:
                self.complete.add(place)

    def _is_spent(self, place):
        return self.counts_budget and len(self.failed[place] - self.edited) >= self.budget

    def _check(self, event, place, is_update):
        if event.cluster in self.tried[place]:
            return
        for earlier in ORDER[: ORDER.index(event.environment)] if place not in self.entered | self.released else ():
            had, has = earlier in self.inhabited, bool(self.members(earlier))
            counts = (had or has) if earlier in self.world.variables["environments"] else (had and has)
            evidence = event.release, earlier
            if counts and (evidence not in self.complete or self._is_spent(evidence)):
                self.breaches.append(f"{event} without evidence from {earlier}")
        if self._is_spent(place) and place not in self.complete:
            self.breaches.append(f"{event} after it failed on {self.failed[place]}")
        if is_update:
            self.updated[place].add(event.cluster)
            unproved = self.updated[place] - self.was_dark - self.edited
            if self.counts_budget and not self.passed[place] and len(unproved) > self.budget:
                self.breaches.append(f"{event} before it has passed on one of {unproved}")
        self.inhabited.add(event.environment)
        self.tried[place].add(event.cluster)


class Chance:
    """The operator and the weather. Every other history is a mild one, in which the budget is judged too."""

    def __init__(self, world, judge, seed):
        self.world, self.judge, self.random = world, judge, random.Random(seed)
        self.releases, self.born = ["v1"], 0
        self.moves = [self.publish] * 3 + [self.revert, self.move, self.block, self.decommission, self.add, self.kill]
        self.moves += [self.release, self.select, self.mend, self.edit, self.outage, self.window, self.overlap]
        self.moves += [self.relist]
        self.overlaps, world.during = False, self.during
        judge.counts_budget = seed % 2 == 0
        judge.budget = world.variables["max_failures"] = self.random.choice([1, 1, 2])
        if not judge.counts_budget:
            self.moves += [self.mistype, self.damage, self.damage, self.damage, self.lose, self.remove]

    def during(self, event):
        self.judge.see(event)
        if self.overlaps and event.what == "ran" and self.world.writes_left is None:
            self.overlaps = False
            self.judge.watch()

    def overlap(self):
        self.overlaps = True

    def window(self):
        self.world.cluster(self.any(), window=self.random.choice(["daily UTC", "13:00-16:00 UTC", "16:00-19:00 UTC"]))

    def changed(self):
        """A cluster whose failures may from now on be its own."""
        name = self.any()
        self.judge.edited.add(name)
        return name

    def any(self):
        names = sorted(self.world.records)
        return self.random.choice([*names, *(name for name in names if name[0] == "t")])

    def publish(self):
        self.releases.append(
            f"v{len(self.releases) + 1} {self.random.choice(['', '', 'fails', 'crashes', 'odd', 'late'])}"
        )
        self.world.publish(self.releases[-1])

    def revert(self):
        self.world.publish(self.random.choice(self.releases[-3:]))

    def move(self):
        self.world.cluster(self.changed(), environment=self.random.choice(ORDER))

    def block(self):
        self.world.cluster(self.any(), update_block=True)

    def decommission(self):
        self.world.cluster(self.any(), lifecycle="decommission-requested")

    def add(self):
        self.born += 1
        self.world.cluster(f"{self.random.choice('tsp')}-{self.born}")

    def edit(self):
        self.world.write(f"clusters/{self.changed()}/group_vars/all.yml", {"own": self.random.random()})

    def kill(self):
        self.world.writes_left = self.random.randrange(6)

    def select(self):
        self.judge.watch(only=self.any())

    def release(self):
        self.judge.watch(only=self.any())
        if not self.random.randrange(3) and (self.world.root / "status/rollouts/stable").is_dir():
            snapshot = self.random.choice(sorted(self.world.root.glob("status/channels/*")))
            name = next(each for each in self.releases if f"release: {each.strip()}" in _unquoted(snapshot))
            environment = self.random.choice(self.world.variables["environments"][1:])
            if _is_whole(self.world.root / f"status/rollouts/stable/{snapshot.name}.json"):
                self.judge.released.add((name, environment))
                self.judge.watch(release=f"{snapshot.name}:{environment}")

    def mend(self):
        name = self.any()
        self.world.cluster(name, update_block=False, lifecycle="requested")
        site = self.world.sites[name]
        site.dark = site.fails = site.sick = site.wiped = False
        for path in self.world.root.glob("status/**/*.json"):
            if not _is_whole(path):
                path.unlink()

    def outage(self):
        setattr(self.world.sites[self.any()], self.random.choice(["dark", "dark", "fails", "sick", "wiped"]), True)

    def mistype(self):
        name = self.any()
        text = (self.world.root / f"clusters/{name}/cluster.yml").read_text()
        typos = [("environment: ", "environment: x"), ("stable", "stabel"), ("lifecycle", "lifecyle")]
        self.world.write(f"clusters/{name}/cluster.yml", text.replace(*self.random.choice(typos)))

    def damage(self):
        name = self.any()
        evidence = sorted(self.world.root.glob("status/rollouts/stable/*.json"))
        both = [f"clusters/{name}/cluster.yml", f"status/clusters/{name}/status.json"]
        for path in self.random.choice([both, both, both[:1], both[1:], evidence and [self.random.choice(evidence)]]):
            self.world.write(path, "{")

    def lose(self):
        files = [
            *self.world.root.glob("status/rollouts/stable/*.json"),
            *self.world.root.glob("status/*/*/status.json"),
        ]
        for path in self.random.sample(sorted(files), min(2, len(files))):
            path.unlink()

    def relist(self):
        self.world.variables["environments"] = self.random.choice(
            [ORDER, ORDER, ORDER, ORDER[::2], ["tset", *ORDER[1:]]]
        )

    def remove(self):
        if len(self.world.records) > 2:
            self.world.remove(self.any())


def _unquoted(snapshot):
    return (snapshot / "channel.yml").read_text().replace("'", "").replace(" \n", "\n")


def _is_whole(path):
    return path.exists() and path.read_text() != "{"


def live(world, seed):
    judge = Judge(world)
    chance = Chance(world, judge, seed)
    world.variables |= {"concurrency": 1, "resync": "2h", "watch": "1h"}
    for name in ["t1", "p1", "p2", "p3", *chance.random.sample(["t2", "s1", "s2"], chance.random.randrange(3))]:
        world.cluster(name)
    for step in range(STEPS):
        if step > 3 and chance.random.random() < 0.7:
            chance.random.choice(chance.moves)()
        judge.watch()
        world.wait(chance.random.choice([1, SOAK / 2, SOAK, SOAK, SOAK]))
        if judge.breaches:
            break
    return judge, chance


@pytest.mark.parametrize("seed", SEEDS)
def test_no_version_gets_past_its_gates_and_a_mended_fleet_recovers(world, seed):
    judge, chance = live(world, seed)
    assert not judge.breaches

    world.variables |= {"environments": ORDER, "resync": "300d"}
    for name in [*world.records, "t-last", "s-last"]:
        world.cluster(name, update_block=False, lifecycle="requested", window="daily UTC")
        world.sites[name] = type(world.sites[name])(world.sites[name].release)
    chance.mend()
    world.publish("good")
    world.settle()
    assert set(world.settle().values()) == {"up-to-date"} and not judge.breaches
    assert {world.sites[name].release for name in world.records} == {"good"}


def keeps_its_version_when_moved(monkeypatch):
    def own(_courses, cluster, _record):
        had = cluster.status.next_version or cluster.status.current_version
        return had and Version(had.channel, cluster.digest)

    monkeypatch.setattr(Courses, "_own", own)


def passes_over(monkeypatch, is_overlooked):
    lacks = Rollout._lacks

    def mutant(rollout, entry, environment):
        return "" if is_overlooked(rollout.standing(entry, environment).members) else lacks(rollout, entry, environment)

    monkeypatch.setattr(Rollout, "_lacks", mutant)


def forgets_an_emptied_environment(monkeypatch):
    passes_over(monkeypatch, lambda members: not members)


def overlooks_a_cluster_that_is_damaged_twice(monkeypatch):
    passes_over(monkeypatch, lambda members: members and all(e.status_error and not e.record for e in members.values()))


def ignores_the_budget(monkeypatch):
    monkeypatch.setattr(Standing, "_spent_by", lambda _standing, _failed: "")


def is_content_with_one_cluster(monkeypatch):
    monkeypatch.setattr(Standing, "unproven", property(lambda each: each.halted or ("" if each.passed else "no")))


def trusts_a_mistyped_list(monkeypatch):
    monkeypatch.setattr(Rollout, "_unlisted", lambda _rollout, _entry: "")


def has_no_first_cluster(monkeypatch):
    monkeypatch.setattr(Standing, "has_canary", True)


@pytest.mark.parametrize(
    "fault",
    [
        keeps_its_version_when_moved,
        forgets_an_emptied_environment,
        overlooks_a_cluster_that_is_damaged_twice,
        ignores_the_budget,
        is_content_with_one_cluster,
        trusts_a_mistyped_list,
        has_no_first_cluster,
    ],
)
def test_these_histories_would_show_a_scheduler_that(fault, tmp_path, monkeypatch):
    fault(monkeypatch)
    assert any(live(World(tmp_path / str(seed), monkeypatch), seed)[0].breaches for seed in SEEDS)
