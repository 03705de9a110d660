"""The plans of `adopt`, for simulated hosts whose files the real kubeadm has written."""

from dataclasses import replace
from datetime import timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.host.records.adoption import COMMITTED, MOVED, MOVING
from ansible_collections.slipway.k8s.plugins.module_utils.host.system.systemd import UnitState
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import authority
from benchkit.surveys import Site
from harness import kubeadm_roots
from unit.planning.sites import EVERYONE, SERVERS, arguments, deployed, on_controller, order, refusal, taking

pytestmark = pytest.mark.full
GROUPS = {"control_plane": SERVERS, "worker": ["w1", "w2"]}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return kubeadm_roots.build(kubeadm_roots.bare_hosts(tmp_path_factory.mktemp("hosts"), GROUPS), GROUPS)


@pytest.fixture(scope="module")
def surveys(built):
    return built.surveys()


@pytest.fixture
def site(built, surveys):
    site = Site.of(3, 2)
    for name, survey in surveys.items():
        held = survey.kubeadm["keys"]
        programs = [("kubelet", 10250), *([("etcd", 2379), ("kube-apiserver", 6443)] if name in SERVERS else [])]
        listeners = [{"protocol": "tcp", "address": "*", "port": port, "program": each} for each, port in programs]
        site.surveys[name] = replace(
            survey,
            facts=replace(survey.facts, listeners=listeners),
            host=replace(survey.host, units={**survey.host.units, "kubelet": UnitState(True, "active", True)}),
            certificates={
                layout.CA: built.hosts[name].path(layout.CA).read_text(),
                layout.KUBELET_CLIENT_CERTIFICATE: survey.kubeadm["kubelet"]["certificate"],
            },
            has_etcd_data=name in SERVERS,
        )
        if name == "cp1":
            site.keys = authority.adopted({path: built.hosts[name].path(path).read_text() for path in held})
    return site


def one_pass(site, stage, **variables):
    return on_controller(site, stage=stage).plan("adopt", **{"confirm": "slipway", **variables})


def described(site):
    """The operator adds adopted.yml."""
    content = one_pass(site, "move").cluster_steps["description"].arguments["content"]["all"]
    site.variables.update({name.removeprefix("slipway_"): value for name, value in content["vars"].items()})
    for host, own in content.get("hosts", {}).items():
        site.host_variables[host].update({name.removeprefix("slipway_"): value for name, value in own.items()})
    return site


def moved(site, *hosts):
    site.apply(one_pass(site, "move"), only=hosts)
    for host in hosts:
        site.change(host, adoption=MOVED, has_kubeadm=False)
        site.change_facts(host, listeners=[])
    return site


def test_site_points_to_adopt(site):
    assert "run `adopt`" in refusal(site)


def test_at_first_it_only_writes_the_description(site):
    plan = one_pass(site, "move")
    assert (plan.read_only, order(plan)) == (True, ["description"])
    (owed,) = plan.refusals
    assert "adopted.yml" in owed


def test_check_mode_passes_without_the_description_or_a_confirmation(site):
    plan = one_pass(on_controller(site, check_mode=True), "move", confirm="")
    assert (plan.refusals, plan.advice[0]) == ([], "Nothing stands in the way.")
    assert {note.partition(":")[0] for note in plan.notes} == {"Keeps", "Replaces", "Moves, one at a time"}


def test_what_would_refuse_a_later_site_is_an_obstacle_now(site):
    site.change_facts("w2", listeners=[{"protocol": "tcp", "address": "*", "port": 10249, "program": "nginx"}])
    plan = one_pass(described(site), "move")
    assert plan.read_only
    assert "w2: kube-proxy needs port 10249" in plan.refusals[0]


def test_a_silent_host_or_no_confirmation_moves_nothing(site):
    assert "slipway_confirm=slipway" in one_pass(described(site), "move", confirm="").refusals[0]
    site.unreachable.add("w2")
    assert refusal(site, "adopt", confirm="slipway").startswith("w2: it gave no answer")


def test_each_host_has_a_whole_turn_after_the_backup(site):
    plan = one_pass(described(site), "move")
    steps = order(plan)
    assert steps.index("adoption_backup") < steps.index("spare_proxy") < steps.index("begin_move")
    assert taking(plan, "begin_move") == taking(plan, "end_move") == taking(plan, "worker") == EVERYONE
    marks = [step for step in steps if step in ("begin_move", "stop_members", "etcd", "canary_end", "end_move")]
    assert marks[:7] == ["begin_move", "stop_members", "etcd", "canary_end", "canary_end", "end_move", "begin_move"]
    assert {task.delegate for task in plan.tasks if task.work.get("w2") == ["canary"]} == {"", *SERVERS}
    assert taking(plan, "put_back") == EVERYONE
    assert not any(arguments(plan, host, "etcd")["bootstrap"] for host in SERVERS)
    assert not any(arguments(plan, host, "credentials")["bootstrap_endpoint"] for host in EVERYONE)
    assert plan.cluster_steps["authority"].arguments["source"] == "kubeadm"


def test_in_the_mixed_state_only_adopt_runs_and_it_goes_on_with_the_same_keys(site):
    cluster_id = one_pass(described(site), "move").cluster.id
    moved(site, "cp1")
    for operation in ("site", "cleanup", "delete", "backup", "rotate_ca", "reboot"):
        assert "slipway_adopt_back" in refusal(site, operation, confirm="slipway")
    plan = one_pass(site, "move")
    assert (plan.refusals, taking(plan, "begin_move")) == ([], EVERYONE[1:])
    assert (plan.cluster.id, plan.cluster_steps["authority"].arguments["source"]) == (cluster_id, "host")
    assert not one_pass(site, "finish").tasks


def test_going_back_takes_the_half_moved_host_first_and_the_control_plane_last(site):
    moved(described(site), "cp1", "cp2", "cp3", "w1")
    assert not one_pass(site, "back").tasks
    site.change("cp3", adoption=MOVING)
    assert taking(one_pass(site, "back"), "go_back") == ["cp3"]
    plan = one_pass(site, "back", adopt_back=True)
    assert (taking(plan, "go_back"), order(plan)[-2]) == (["cp3", "w1", "cp2", "cp1"], "return_objects")
    assert not one_pass(site, "move", adopt_back=True).tasks
    assert "slipway_confirm" in refusal(on_controller(site, stage="back"), "adopt", adopt_back=True)


def test_kubelets_are_verified_and_secrets_encrypted_only_once_all_have_moved(site):
    flags = arguments(one_pass(described(site), "move"), "cp1", "control_plane")["apiserver_args"]
    assert flags["kubelet-certificate-authority"] is None
    plan = one_pass(moved(site, *EVERYONE), "finish")
    assert "kubelet-certificate-authority" not in arguments(plan, "cp1", "control_plane")["apiserver_args"]
    assert plan.cluster_steps["authority"].arguments["encrypt"]
    steps = list(dict.fromkeys(order(plan)))
    marks = ["commit", "retire_objects", "control_plane", "dns", "rewrite", "close_adoption"]
    assert [step for step in steps if step in marks] == marks


def test_there_is_no_way_back_once_a_host_has_committed(site):
    moved(described(site), *EVERYONE).change("w2", adoption=COMMITTED)
    assert "no way back" in refusal(on_controller(site, stage="back"), "adopt", adopt_back=True, confirm="slipway")
    assert not one_pass(site, "move").tasks
    assert taking(one_pass(site, "finish"), "commit") == EVERYONE


def test_bare_hosts_are_refused_and_a_cluster_of_slipways_is_left_alone():
    assert "none to adopt" in refusal(on_controller(Site.of(1, 1), stage="move"), "adopt")
    assert not any(one_pass(deployed(), stage).tasks for stage in ("back", "move", "finish"))
    assert "no way back" in refusal(on_controller(deployed(), stage="back"), "adopt", adopt_back=True)


def test_a_cluster_that_is_down_goes_back_without_waiting_and_says_what_is_left(site):
    moved(described(site), "cp1", "cp2")
    for host in SERVERS:
        site.change(host, kubeadm_cluster=None)
    plan = one_pass(site, "back", adopt_back=True)
    assert all(arguments(plan, host, "go_back")["cluster_is_down"] for host in ("cp1", "cp2"))
    assert "return_objects" not in order(plan)
    assert "Repair the cluster" in plan.shortfalls[0]


def test_a_host_whose_old_certificates_have_expired_does_not_go_back(site):
    moved(described(site), "cp1").wait(timedelta(days=36500))
    assert "have expired" in refusal(on_controller(site, stage="back"), "adopt", adopt_back=True, confirm="slipway")


def test_a_later_attempt_pushes_out_no_backup(site):
    assert arguments(one_pass(described(site), "move"), "cp1", "adoption_backup")["keep"]
    assert arguments(one_pass(moved(site, "cp1"), "move"), "cp1", "adoption_backup")["keep"] is None


def test_once_any_host_has_committed_a_backup_can_be_taken(site):
    moved(described(site), *EVERYONE).change("w2", adoption=COMMITTED)
    plan = on_controller(site, backup_file="/backups").plan("backup", backup_plaintext=True)
    assert "backup" in order(plan)
    assert "slipway_adopt_back" not in refusal(site)
