"""Sites and a clock for whole passes. The records, the status folder and the locks are real; only the visit is not."""

import json
import os
import shutil
import threading
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet import configuration
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running.credentials import Credentials
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running.outcome import Outcome, Result
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling import board, loop, passes, turns
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling.stopping import Stop
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status import knowledge, ledger, store
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.cluster_status import Identity
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.encoding import to_json
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.store import replace_json

SOAK = 600
MONDAY = datetime(2030, 1, 7, 12, tzinfo=UTC)
PLAYBOOKS = ("provision", "decommission", "health", "backup", "maintain", "rotate_ca", "rotate_keys")


class Killed(BaseException):
    """The pass's process has ended, so nothing more is written."""


@dataclass
class Site:
    release: str = ""  # what it runs
    dark: bool = False
    wiped: bool = False
    fails: bool = False  # whatever is run on it
    sick: bool = False
    since: datetime = MONDAY


@dataclass(frozen=True)
class Event:
    what: str  # "run", "ran", "failed", "healthy", "unhealthy", "dark", "down", or an operation's name
    cluster: str
    environment: str
    release: str
    at: datetime


class World:
    """A word in a release's name says what is wrong with it.

    `fails`: it cannot be deployed. `odd`: not where the cluster's name ends in an odd digit.
    `crashes`: it is unhealthy. `late`: only after three soaks.
    `cuts`: it ends SSH after its run. `severs`: during its run.
    """

    def __init__(self, root, monkeypatch):
        self.root, self.now, self.dead, self.writes_left = root, MONDAY, False, None
        self.sites, self.records, self.events, self.said = defaultdict(Site), {}, [], []
        self.during = lambda _event: None
        self._seen, self._written, self._ticking = 0, {}, threading.Lock()
        self.variables = {
            "dir": str(root / "clusters"),
            "status_dir": str(root / "status"),
            "channels": {"stable": {"folder": str(root / "channel")}},
            "providers": {"files": dict.fromkeys(PLAYBOOKS, "any.yml")},
            "environments": ["test", "staging", "production"],
            "soak": SOAK,
            "resync": "300d",
            "watch": 0,
        }
        self.write("clusters/any.yml", [])
        self.publish("v1")
        self._replace_visits_time_and_writes(monkeypatch)

    def _replace_visits_time_and_writes(self, monkeypatch):
        world = self

        class Clock(datetime):
            @classmethod
            def now(cls, _zone=None):
                with world._ticking:
                    world.now += timedelta(microseconds=10)
                    return world.now

        def write(path, value):
            if self.writes_left is not None:
                self.dead, self.writes_left = self.dead or not self.writes_left, self.writes_left - 1
            if self.dead:
                raise Killed
            replace_json(path, value)

        for module in (board, loop, passes, turns):
            monkeypatch.setattr(module, "datetime", Clock)
        for module in (ledger, store):
            monkeypatch.setattr(module, "replace_json", write)
        monkeypatch.setattr(os, "fsync", lambda _descriptor: None)
        # So that a second pass can begin within a run, which is not in the main thread.
        monkeypatch.setattr(Stop, "deferring_signals", lambda _stop: nullcontext())
        monkeypatch.setattr(turns, "Visit", lambda means, _owners, _cluster, record: Visit(self, means, record))

    def write(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))

    def publish(self, release, kubernetes="1.33.4"):
        self.write("channel/channel.yml", {"release": release, "slipway_kubernetes_version": kubernetes})

    def cluster(self, name, **record):
        """Edits its record. A new one is in the environment that its name starts like."""
        environment = {"t": "test", "s": "staging"}.get(name[0], "production")
        usual = {"environment": environment, "provider": "files", "channel": "stable", "lifecycle": "requested"}
        self.records[name] = self.records.get(name, usual) | record
        self._written[name] = yaml.safe_dump(self.records[name])
        self.write(f"clusters/{name}/cluster.yml", self._written[name])
        self.write(f"clusters/{name}/hosts.ini", name)

    def is_intact(self, name):
        return (self.root / f"clusters/{name}/cluster.yml").read_text() == self._written[name]

    def remove(self, name):
        del self.records[name]
        for folder in ("clusters", "status/clusters"):
            shutil.rmtree(self.root / folder / name, ignore_errors=True)

    def build(self, *names):
        for name in names:
            self.cluster(name)
        assert set(self.settle().values()) == {"up-to-date"}
        self.taken()

    def wait(self, seconds=SOAK):
        self.now += timedelta(seconds=seconds)

    def reconcile(self, dry=False, **variables):
        given = {f"slipway_fleet_{name}": value for name, value in (self.variables | variables).items()}
        try:
            return loop.reconcile(configuration.read(given, Path), Credentials(), dry, self.said.append)
        except Killed:
            return None
        finally:
            self.dead, self.writes_left = False, None

    def states(self, **variables):
        """After a pass."""
        self.reconcile(**variables)
        return {entry["id"]: entry["state"] for entry in self.overview()["clusters"]}

    def settle(self, **variables):
        """After passes a soak apart, enough for a first cluster and then the others in each environment."""
        for _ in range(8):
            states = self.states(**variables)
            self.wait()
        return states

    def overview(self):
        return json.loads((self.root / "status/fleet.json").read_text())

    def reason(self, name):
        return next(entry["reason"] for entry in self.overview()["clusters"] if entry["id"] == name)

    def head(self):
        """The digest of the channel's newest version, as the operator would find it."""
        files = (json.loads(path.read_text()) for path in self.root.glob("status/rollouts/stable/*.json"))
        return max(files, key=lambda each: each["seen_at"])["digest"]

    def taken(self, what="run"):
        """Since the last call, each cluster with its release."""
        events, self._seen = self.events[self._seen :], len(self.events)
        return [(each.cluster, each.release) for each in events if each.what == what]

    def touched(self, release):
        return sorted({each.cluster for each in self.events if (each.what, each.release) == ("run", release)})


class Visit:
    def __init__(self, world, means, record):
        self._world, self._means, self._record, self._site = world, means, record, world.sites[record.id]

    def run(self, target, begin):
        site, file = self._site, self._means.snapshots.folder / target.channel / "channel.yml"
        release = yaml.safe_load(file.read_text())["release"] if target.channel else ""
        begin(Identity(self._record.id))
        site.wiped = site.wiped and self._record.wanted and self._record.rebuild.lower() != "anew"
        if obstacle := self._obstacle():
            return obstacle
        if not self._record.wanted:
            site.release = ""
            self._note("down", release)
            return Outcome(Result.SUCCEEDED, touched=True)
        self._note("run", release)
        if "fails" in release or site.fails or ("odd" in release and self._record.id[-1] in "13579"):
            self._note("failed", release)
            return Outcome(Result.FAILED, f"{release} cannot be deployed.", touched=True)
        if "severs" in release:
            site.dark = True
            return replace(self._obstacle(), touched=True)
        site.since = site.since if site.release == release else self._world.now
        site.release, site.dark = release, "cuts" in release
        self._note("ran", release)
        return Outcome(Result.SUCCEEDED, touched=True)

    def look(self):
        if obstacle := self._obstacle():
            return obstacle
        is_late = "late" in self._site.release and self._world.now > self._site.since + timedelta(seconds=3 * SOAK)
        sick = "crashes" in self._site.release or self._site.sick or is_late
        self._note("unhealthy" if sick else "healthy", self._site.release)
        return Outcome(Result.FAILED, "The addon keeps restarting.") if sick else Outcome(Result.SUCCEEDED)

    def operate(self, name, begin):
        begin(Identity(self._record.id))
        if obstacle := self._obstacle():
            return obstacle
        self._note(name, self._site.release)
        result, reason = (Result.FAILED, "The disk is full.") if self._site.fails else (Result.SUCCEEDED, "")
        return Outcome(result, reason, touched=True)

    def _obstacle(self):
        if self._site.dark:
            self._note("dark", "")
            return Outcome(Result.UNREACHABLE, "No host answers.")
        if not self._site.wiped:
            return None
        known = knowledge.Knowledge(word="anew")
        stored = {"format": knowledge.FORMAT, **to_json(known)}
        self._world.write(self._means.store.folder(self._record.id) / knowledge.FILE, json.dumps(stored))
        return Outcome(Result.WIPED, "It was wiped. Set `rebuild: anew`.", knowledge=known)

    def _note(self, what, release):
        if self._world.dead:
            raise Killed
        event = Event(what, self._record.id, self._record.environment, release, self._world.now)
        self._world.events.append(event)
        self._world.during(event)
