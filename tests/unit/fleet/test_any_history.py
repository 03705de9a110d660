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
    def __init__(self, world):
        self.world, self.breaches, self.budget = world, [], 1
        self.inhabited, self.released, self.entered, self.proved = set(), set(), set(), set()
        self.since, self.tried, self.updated = {}, defaultdict(set), defaultdict(set)
        # The budget counts what the fleet remembers, and lets a second cluster follow one that went dark.
        self.counts_budget = True
        world.during = self.see

    def see(self, event):
        place, running = (event.release, event.environment), self.since.get(event.cluster)
        if event.what == "run":
            self._check_evidence(event, place)
            self._check_budget(event, place, running)
            self.inhabited.add(event.environment)
            self.entered.add(place)
            self.tried[place].add(event.cluster)
        elif event.what == "ran" and not (running and running[0] == place):
            self.since[event.cluster] = place, event.at
        elif event.what == "healthy" and running and event.at >= running[1] + timedelta(seconds=SOAK - 1):
            self.proved.add(running[0])
        elif event.what == "down":
            self.since.pop(event.cluster, None)

    def _check_evidence(self, event, place):
        wanted = {each["environment"] for each in self.world.records.values() if each["lifecycle"] == "requested"}
        order = self.world.variables["environments"]
        for earlier in order[: order.index(event.environment)]:
            needed = earlier in self.inhabited | wanted and place not in self.entered | self.released
            if needed and (event.release, earlier) not in self.proved:
                self.breaches.append(f"{event} without evidence from {earlier}")

    def _check_budget(self, event, place, running):
        if running and running[0][0] != event.release and event.cluster not in self.tried[place]:
            self.updated[place].add(event.cluster)
            if self.counts_budget and place not in self.proved and len(self.updated[place]) > self.budget:
                self.breaches.append(f"{event} beyond the budget, after {self.updated[place]}")


class Chance:
    """The operator and the weather. Every other history is a mild one, in which the budget is judged too."""

    def __init__(self, world, judge, seed):
        self.world, self.judge, self.random = world, judge, random.Random(seed)
        self.releases, self.born = ["v1"], 0
        self.moves = [self.publish] * 3 + [self.revert, self.move, self.block, self.decommission, self.add, self.kill]
        self.moves += [self.release, self.select, self.mend, self.edit]
        judge.counts_budget = seed % 2 == 0
        judge.budget = world.variables["max_failures"] = self.random.choice([1, 1, 2])
        if not judge.counts_budget:
            self.moves += [self.outage, self.mistype, self.damage, self.damage, self.lose, self.relist, self.remove]

    def any(self):
        names = sorted(self.world.records)
        return self.random.choice([*names, *(name for name in names if name[0] == "t")])

    def publish(self):
        self.releases.append(f"v{len(self.releases) + 1} {self.random.choice(['', '', 'fails', 'crashes'])}")
        self.world.publish(self.releases[-1])

    def revert(self):
        self.world.publish(self.random.choice(self.releases[-3:]))

    def move(self):
        self.world.cluster(self.any(), environment=self.random.choice(ORDER))

    def block(self):
        self.world.cluster(self.any(), update_block=True)

    def decommission(self):
        self.world.cluster(self.any(), lifecycle="decommission-requested")

    def add(self):
        self.born += 1
        self.world.cluster(f"{self.random.choice('tsp')}-{self.born}")

    def edit(self):
        self.world.write(f"clusters/{self.any()}/group_vars/all.yml", {"own": self.random.random()})

    def kill(self):
        self.world.writes_left = self.random.randrange(6)

    def select(self):
        self.world.reconcile(only=self.any())

    def release(self):
        self.world.reconcile(only=self.any())
        if not self.random.randrange(3) and (self.world.root / "status/rollouts/stable").is_dir():
            snapshot = self.random.choice(sorted(self.world.root.glob("status/channels/*")))
            name = next(each for each in self.releases if f"release: {each.strip()}" in _unquoted(snapshot))
            environment = self.random.choice(self.world.variables["environments"])
            if _is_whole(self.world.root / f"status/rollouts/stable/{snapshot.name}.json"):
                self.judge.released.add((name, environment))
                self.world.reconcile(release=f"{snapshot.name}:{environment}")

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
        self.world.variables["environments"] = self.random.choice([ORDER, ORDER, ["test", "production"]])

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
        world.reconcile()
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
        world.cluster(name, update_block=False, lifecycle="requested")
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


def has_no_budget(monkeypatch):
    monkeypatch.setattr(Standing, "has_canary", True)


@pytest.mark.parametrize(
    "fault",
    [
        keeps_its_version_when_moved,
        forgets_an_emptied_environment,
        overlooks_a_cluster_that_is_damaged_twice,
        has_no_budget,
    ],
)
def test_these_histories_would_show_a_scheduler_that(fault, tmp_path, monkeypatch):
    fault(monkeypatch)
    assert any(live(World(tmp_path / str(seed), monkeypatch), seed)[0].breaches for seed in SEEDS)
