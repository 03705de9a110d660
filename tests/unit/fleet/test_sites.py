"""Visits to simulated hosts, with the real planner and the fleet's part of the run."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet import configuration
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running import arrival, health, sighting
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running.credentials import Credentials
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running.means import Means
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running.outcome import Result
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running.playbook_run import PlaybookRun
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running.visit import Visit
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling.ownership import Owners
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling.stopping import Stop
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources import identities, registry
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status import knowledge
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.cluster_status import Identity, Status, Version
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.knowledge import Health, Knowledge
from ansible_collections.slipway.k8s.plugins.plugin_utils.operations import OPERATIONS
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import admin
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.model.cluster import Silence
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.plan import ForeignCluster, Refusal
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.run_state import RunState
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import inventory
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.roles import roles_by_host
from benchkit.surveys import Site
from unit.planning.sites import deployed, on_controller


class Channels:
    def check_out(self, _digest, folder):
        folder.mkdir()
        (folder / "channel.yml").write_text("{}")


class Shop:
    """A cluster of the fleet. It keeps the status as simply as can be."""

    def __init__(self, fleet, site, name="shop", **record):
        self.fleet, self.site, self.name, self.record = fleet, site, name, {"provider": "slipway", **record}
        self.folder, self.workloads, self.shared = fleet.store.folder(name), [], set()
        self.after, self.refusal = lambda: None, "Connection timed out"
        self.folder.mkdir(parents=True)
        self.set()
        for host in site.surveys:
            site.change(host, machine=site.surveys[host].machine or f"{name}-{host}")

    def set(self, **record):
        self.record |= record
        self.fleet.cluster(self.name, **self.record)

    def visit(self):
        self.fleet.visited = self
        settings = configuration.read(self.fleet.prefixed(soak="10m"), Path)
        means = Means(settings, self.fleet.store, Channels(), Credentials(), Stop())
        self.cluster = registry.read(self.fleet.root / "clusters", self.fleet.store, self.name)
        return Visit(means, Owners(means, [self.cluster], {}), self.cluster, self.cluster.record)

    def run(self, channel="v1"):
        visit, status = self.visit(), self.cluster.status
        target = Version(channel, self.cluster.digest)
        outcome = visit.run(target, lambda held: self.store(replace(status, next_version=target, identity=held)))
        if outcome.result is Result.SUCCEEDED:
            self.store(Status(current_version=target, identity=outcome.identity, succeeded_at=datetime.now(UTC)))
        elif not outcome.touched:
            self.store(status)
        return outcome

    def look(self):
        return self.visit().look()

    def store(self, status):
        self.fleet.store.write(self.name, status)

    def as_an_earlier_release_left_it(self):
        for name in (knowledge.FILE, "machines.json"):
            (self.folder / name).unlink()

    def log_in(self):
        login = admin.Login(self.site.surveys["cp1"].certificates[layout.CA], "certificate", "key")
        (self.folder / "output/admin.conf").write_text(admin.kubeconfig("shop", [["cp1", "https://cp1:6443"]], login))

    def play(self, operation, work):
        """The tasks of its report that have failed or changed something."""
        site = self.site
        for host in (host for host, survey in site.surveys.items() if survey.serves("kube-apiserver")):
            site.change(host, workloads=self.workloads)
        listed = inventory.read(roles_by_host(site.groups), site.raw_variables(), [])
        failed = [(host, "unreachable", self.refusal) for host in site.unreachable if operation == "site"]
        if len(failed) == len(site.surveys):
            return failed
        try:
            with arrival.planning():
                arrival.surveyed(OPERATIONS[operation], listed, site.answers(), self.shared.__contains__)
                plan = site.plan(operation, confirm="slipway")
        except Refusal as refusal:
            return [*failed, ("cp1", "failed", str(refusal))]
        arrival.planned(plan, site.controller.foreign)
        if not plan.read_only:
            site.apply(plan)
            self.after()
        if plan.shortfalls:
            arrival.concluded(RunState(work))
        failed += [(host, "succeeded", "") for host in plan.host_steps]
        return [*failed, *(("cp1", "failed", text) for text in plan.shortfalls)]


@pytest.fixture(autouse=True)
def simulated(fleet, monkeypatch):
    def run(run, arguments, _answers, output):
        monkeypatch.setenv(sighting.VARIABLE, run.environment[sighting.VARIABLE])
        failed, run.had_hosts = fleet.visited.play(Path(arguments[-1]).stem, run.work), True
        task = {"name": "Task", "action": "task", "start": 0}
        hosts = [
            {"name": host, "tasks": [{**task, "outcome": how, "msg": text, "changed": not text}]}
            for host, how, text in failed
        ]
        (output / "report.json").write_text(json.dumps({"hosts": hosts}))
        return 2 if any(text for _host, _how, text in failed) else 0

    monkeypatch.setattr(PlaybookRun, "run", run)
    monkeypatch.setattr(identities, "resolve", lambda *_: Identity("slipway", (f"{fleet.visited.name}:22",)))


@pytest.fixture
def shop(fleet):
    shop = Shop(fleet, deployed(1, 1))
    assert shop.run().result is shop.look().result is Result.SUCCEEDED
    return shop


def workload(trouble=None, nodes=(), restarted=None):
    restart = {"pod": "web-1", "container": "main", "count": 2, "exit_status": 3, "reason": "Error"}
    restarts = [] if restarted is None else [{**restart, "seconds_ago": restarted}]
    named = {"kind": "Deployment", "namespace": "default", "name": "web"}
    return {**named, "trouble": trouble, "nodes": list(nodes), "restarts": restarts}


def wipe(shop, *hosts):
    for host in hosts or list(shop.site.surveys):
        shop.site.wipe(host)
    shop.site.etcd_members = {}


def assert_refused(shop):
    before, outcome = dict(shop.site.surveys), shop.run()
    assert (outcome.result, outcome.touched, shop.site.surveys) == (Result.WIPED, False, before)
    assert f"`rebuild: {outcome.knowledge.word}`" in outcome.reason and "cp1 no longer has it" in outcome.reason
    return outcome.knowledge.word


def test_a_first_run_builds_the_cluster_and_learns_what_is_there(fleet):
    shop = Shop(fleet, Site.of(1, 0, kubernetes_version="1.34.3"))
    outcome = shop.run()
    known = outcome.knowledge
    assert (outcome.result, known.health, known.kubernetes) == (Result.SUCCEEDED, Health.HEALTHY, ("1.34.3",))
    assert known.certificate_expiry and known.contact_at == known.seen_at <= known.checked_at
    assert knowledge.read(shop.folder) == known and "word" not in known.shown()


@pytest.mark.parametrize("evidence", ["all", "status", "knowledge", "login"])
def test_a_wiped_site_is_refused_by_whichever_file_is_left(shop, evidence):
    if evidence == "login":
        shop.log_in()
    if evidence in ("status", "login"):
        shop.as_an_earlier_release_left_it()
    if evidence in ("knowledge", "login"):
        (shop.folder / "status.json").unlink()
    wipe(shop)
    word = assert_refused(shop)
    assert assert_refused(shop) == word
    shop.set(rebuild=word.upper())
    outcome = shop.run()
    assert outcome.result is Result.SUCCEEDED and shop.site.surveys["cp1"].formed and not outcome.knowledge.wiped


def test_a_first_run_that_has_undone_itself_is_no_loss(fleet):
    def undo():
        shop.log_in()
        wipe(shop)
        raise SlipwayError("An addon has failed.")

    shop = Shop(fleet, Site.of(1, 0))
    shop.after = undo
    assert shop.run().result is Result.FAILED
    shop.after = lambda: None
    assert shop.run().result is Result.SUCCEEDED


def test_no_word_fits_before_the_loss_or_after_it_has_been_used(shop):
    shop.set(rebuild="true")
    wipe(shop)
    shop.set(rebuild=assert_refused(shop))
    shop.run()
    wipe(shop)
    assert assert_refused(shop) != shop.record["rebuild"]


def test_a_word_ends_with_a_restore(shop):
    saved = shop.site.copy()
    wipe(shop)
    found = shop.look()
    assert (found.result, found.knowledge.kubernetes) == (Result.WIPED, ())
    shop.set(rebuild=found.knowledge.word)
    assert shop.look().result is Result.WIPED
    shop.site = saved
    assert shop.look().result is Result.SUCCEEDED
    wipe(shop)
    assert_refused(shop)


def test_workers_that_still_have_the_lost_cluster_need_a_cleanup(shop):
    wipe(shop, "cp1")
    shop.set(rebuild=assert_refused(shop))
    assert_refused(shop)
    assert "It is still on w1" in knowledge.read(shop.folder).wiped


def test_a_worker_that_is_off_does_not_hide_the_loss_and_a_new_one_is_none(shop):
    shop.site.wipe("w1")
    assert shop.run().result is Result.SUCCEEDED
    wipe(shop, "cp1")
    shop.site.unreachable = {"w1"}
    assert_refused(shop)


def test_a_decommission_removes_the_login_and_ends_the_guard(shop):
    shop.log_in()
    shop.set(lifecycle="decommission-requested")
    assert shop.run().knowledge == Knowledge() and not list(shop.folder.glob("output/*.conf"))
    # As an earlier release left it.
    (shop.folder / "output/admin.conf").touch()
    shop.store(Status(lifecycle="decommissioned"))
    shop.set(lifecycle="requested")
    wipe(shop)
    assert shop.run().result is Result.SUCCEEDED


@pytest.mark.parametrize(("off", "touched"), [({"cp1", "w1"}, False), ({"cp1"}, False), ({"w1"}, True)])
def test_hosts_that_are_off_are_no_failure(shop, off, touched):
    before = knowledge.read(shop.folder)
    shop.site.unreachable = off
    assert shop.look().result is Result.UNREACHABLE
    outcome = shop.run("v2")
    assert (outcome.result, outcome.touched) == (Result.UNREACHABLE, touched)
    assert "Connection timed out" in outcome.reason and outcome.knowledge.kubernetes == before.kubernetes
    assert (outcome.knowledge.contact_at == before.contact_at) == (len(off) == 2)
    shop.site.unreachable = set()
    assert shop.run("v2").knowledge.health is Health.HEALTHY


def test_an_upgrade_that_cannot_go_back_says_so_on_its_first_line_though_a_worker_is_off(shop):
    (running,) = knowledge.read(shop.folder).kubernetes
    shop.site.variables["kubernetes_version"], shop.site.unreachable = "1.33.4", {"w1"}
    outcome = shop.run("v2")
    assert (outcome.result, outcome.touched, outcome.knowledge.kubernetes) == (Result.FAILED, False, (running,))
    assert f"the cluster runs {running} and cannot go back" in outcome.reason.splitlines()[0]


def test_only_a_fault_that_is_new_since_the_version_counts(shop):
    shop.site.change("w1", renewal={"failure": "No answer for 3 days."})
    shop.after = lambda: shop.site.change("w1", renewal={"failure": "No answer for 4 days."})
    shop.run("v2")
    found = shop.look()
    assert (found.result, found.knowledge.health) == (Result.SUCCEEDED, Health.DEGRADED)
    assert "for 4 days" in found.knowledge.cause
    shop.site.stop("w1", "kubelet")
    found = shop.look()
    assert found.result is Result.FAILED and "w1: kubelet: inactive" in found.reason and "days" not in found.reason


def test_an_old_fault_that_has_gone_is_new_when_it_returns(shop):
    shop.site.stop("w1", "kubelet")
    assert shop.run("v2").knowledge.health is Health.HEALTHY
    shop.site.stop("w1", "kubelet")
    assert shop.look().result is Result.FAILED


@pytest.mark.parametrize("between", ["looked", "unseen", "damaged"])
def test_a_version_does_not_inherit_the_faults_of_one_that_never_passed(shop, between):
    shop.run("v2")
    shop.site.change("w1", renewal={"failure": "No answer."})
    if between == "looked":
        assert shop.look().result is Result.FAILED
    if between == "damaged":
        (shop.folder / knowledge.FILE).write_text("{")
    shop.after = lambda: shop.site.change("w1", renewal={"failure": "No answer."})
    shop.run("v3")
    assert shop.look().result is Result.FAILED


def test_drift_is_a_fault_only_if_a_run_has_left_it(shop):
    shop.site.variables["kubelet_args"] = {"v": 3}
    found = shop.look()
    assert (found.result, found.knowledge.health) == (Result.SUCCEEDED, Health.DEGRADED)
    shop.after = lambda: shop.site.variables.update(kubelet_args={"v": 4})
    shop.run("v2")
    assert "`site` would" in shop.look().reason
    shop.fleet.write("clusters/shop/group_vars/all.yml", {"slipway_kubelet_args": {"v": 4}})
    assert shop.look().knowledge.health is Health.HEALTHY


def test_workloads_must_be_ready_and_readable(shop):
    shop.workloads = [workload("availableReplicas is 0 of 1", ["w1"])]
    assert shop.look().reason == "Deployment default/web is not ready: availableReplicas is 0 of 1"
    shop.site.unreachable = {"w1"}
    assert shop.look().result is Result.UNREACHABLE
    shop.workloads = [workload("availableReplicas is 0 of 2", ["cp1", "w1"])]
    assert shop.look().result is Result.FAILED
    shop.workloads, shop.site.unreachable = None, set()
    assert "could not be read" in shop.look().reason


def test_a_restart_counts_only_after_the_run(shop):
    shop.workloads = [workload(restarted=30)]
    assert shop.look().result is Result.SUCCEEDED
    shop.workloads = [workload(restarted=0)]
    assert "has been restarting: container main of web-1 ended 0 s ago with status 3" in shop.look().reason


@pytest.mark.parametrize(
    ("first", "last", "vouched", "minutes"),
    [(3, 3, False, 3), (90, 90, False, 90), (90, 1, False, 10), (90, 90, True, 10), (None, 20, False, 20)],
)
def test_how_far_back_restarts_count(first, last, vouched, minutes):
    now = datetime.now(UTC)
    known = Knowledge(since=first and now - timedelta(minutes=first), vouched=vouched)
    ages = [timedelta(minutes=minutes, seconds=seconds) for seconds in (-1, 1)]
    assert [health.restart_counts(known, now - timedelta(minutes=last), 60, now, now - age) for age in ages] == [1, 0]


def test_a_restart_during_a_later_run_that_changed_a_host_does_not_count(shop):
    def counts(at):
        return health.restart_counts(knowledge.read(shop.folder), None, 600, datetime.now(UTC), at)

    moments = []
    shop.after = lambda: moments.append(datetime.now(UTC))
    for verbosity in (3, 4, 4):
        shop.site.variables["kubelet_args"] = {"v": verbosity}
        shop.run()
    assert list(map(counts, moments)) == [False, False, True]


def test_a_node_that_is_off_hides_no_crash_on_the_others(shop):
    shop.site.unreachable = {"w1"}
    shop.workloads = [workload("numberAvailable is 1 of 2", ["w1"], restarted=0)]
    found = shop.look()
    assert found.result is Result.FAILED and "has been restarting" in found.reason.splitlines()[0]


def test_a_version_that_harms_the_hosts_which_answer_has_failed_though_a_worker_is_off(shop):
    shop.site.unreachable, shop.workloads = {"w1"}, [workload("availableReplicas is 0 of 1", ["cp1"])]
    outcome = shop.run("v2")
    assert outcome.result is Result.FAILED and "default/web is not ready" in outcome.reason


def test_a_survey_that_fails_is_no_silence_though_a_member_is_off(fleet, monkeypatch):
    shop = Shop(fleet, deployed(3, 1))
    shop.site.unreachable, answers = {"cp2"}, shop.site.answers
    monkeypatch.setattr(shop.site, "answers", lambda: {**answers(), "w1": Silence("No Python.", unreachable=False)})
    assert shop.run().result is Result.FAILED


def test_a_look_that_cannot_be_made_decides_nothing(shop, monkeypatch):
    def resolve(*_arguments):
        raise SlipwayError("hosts.yml is not YAML.")

    monkeypatch.setattr(identities, "resolve", resolve)
    found = shop.look()
    assert (found.result, found.knowledge.health) == (Result.UNDECIDED, Health.UNKNOWN) and "not YAML" in found.reason


def test_a_machine_with_another_key_needs_the_operator(shop):
    shop.site.unreachable, shop.refusal = {"cp1", "w1"}, "Failed to connect: Host key verification failed."
    outcome = shop.run()
    assert (outcome.result, outcome.knowledge.word) == (Result.WIPED, "") and "known_hosts" in outcome.reason


def test_a_wiped_site_stays_so_when_it_is_switched_off(shop):
    wipe(shop)
    word, shop.site.unreachable = assert_refused(shop), {"cp1", "w1"}
    assert assert_refused(shop) == word and shop.look().result is Result.WIPED


def test_a_word_is_only_for_the_machines_on_which_the_loss_was_found(shop):
    wipe(shop)
    shop.site.change("cp1", machine="second")
    shop.set(rebuild=assert_refused(shop))
    shop.site.change("cp1", machine="third")
    assert assert_refused(shop) != shop.record["rebuild"]


@pytest.mark.parametrize("off", [{"cp1", "w1"}, {"w1"}])
def test_retries_that_change_nothing_push_out_no_run(shop, off):
    before, shop.site.unreachable = list(shop.folder.glob("runs/*")), off
    reports = {shop.run().report for _retry in range(2)}
    assert list(shop.folder.glob("runs/*")) == before and all(map(Path.exists, map(Path, reports)))


def test_the_edge_provider_asks_only_whether_its_nodes_are_ready(fleet):
    site = Site().add("till", "yurt_edge")
    shop, nodes = Shop(fleet, site, provider="edge"), {"till": {"ready": True}, "theirs": {"ready": False}}
    on_controller(site, foreign=ForeignCluster("admin.conf", "1.31.2", [], nodes))
    shop.store(Status(current_version=Version("", "")))
    found = shop.look()
    assert (found.result, found.knowledge.kubernetes) == (Result.SUCCEEDED, ("1.31.2",))
    nodes["till"]["ready"] = False
    assert shop.look().reason == "till: its Node is not Ready"
    del nodes["till"]
    assert shop.look().reason == "till: the cluster has no Node for it"
    site.unreachable = {"till"}
    assert shop.look().result is Result.UNREACHABLE


@pytest.mark.parametrize("lifecycle", ["requested", "decommission-requested"])
@pytest.mark.parametrize("is_old", [False, True])
def test_one_machine_at_two_addresses_has_one_holder(shop, lifecycle, is_old):
    if is_old:
        shop.log_in()
        shop.as_an_earlier_release_left_it()
    twin, before = Shop(shop.fleet, shop.site, "twin", lifecycle=lifecycle), dict(shop.site.surveys)
    outcome = twin.run()
    assert (outcome.result, outcome.touched, shop.site.surveys) == (Result.TAKEN, False, before)
    assert "The cluster shop holds the machine of cp1" in outcome.reason
    shop.store(replace(shop.fleet.store.read("shop"), identity=Identity()))
    assert twin.run().result is Result.SUCCEEDED


def test_a_machine_is_free_once_it_is_shared_or_a_run_has_succeeded_without_it(shop):
    other = Shop(shop.fleet, Site.of(1, 0), "other")
    other.site.change("cp1", machine="shop-w1")
    shop.site.unreachable = {"w1"}
    shop.run()
    assert other.run().result is Result.TAKEN
    shop.site.unreachable, shop.shared = set(), {"w1"}
    shop.run()
    assert other.run().result is Result.SUCCEEDED


def test_what_the_run_of_a_killed_pass_has_seen_is_not_lost(shop):
    def kill():
        raise KeyboardInterrupt

    shop.site.change("w1", renewal={"failure": "No answer."})
    shop.after = kill
    with pytest.raises(KeyboardInterrupt):
        shop.run("v2")
    shop.after = lambda: shop.site.change("w1", renewal={"failure": "No answer."})
    shop.site.change("cp1", renewal={"failure": "The killed run has done this."})
    assert list(shop.run("v2").knowledge.old_faults) == ["w1: its certificates are not being renewed"]
