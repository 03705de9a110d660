"""`recover`, and what every run makes of the members that it or a restore has left behind."""

from datetime import timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.plan import Refusal
from benchkit.surveys import NOW, Site, machine
from unit.planning.sites import SERVERS, arguments, deployed, having, on_controller, order, refusal, started, taking

EPOCH = int(NOW.timestamp())
MIB = 1 << 20
OLD, NEW = {"cluster": "1", "epoch": 0, "outdated_by": 0}, {"cluster": "2", "epoch": EPOCH, "outdated_by": 0}


def log(term, index, lacks_room=""):
    return {"end": [term, index], "written": EPOCH - 60, "lacks_room": lacks_room}


def with_logs(site):
    for name in site.etcd_members.values():
        site.change(name, etcd_origin=OLD, etcd_log=log(2, 100))
    return on_controller(site, new_cluster_id="this-run")


def without_quorum(site, bare=(), silent=()):
    with_logs(site).unreachable.update(silent)
    for name in bare:
        site.wipe(name)
    for name in set(site.etcd_members.values()) - {*bare, *silent}:
        site.change(name, problems={"etcd": "no leader"})
    return site


def recovered(site, survivor, confirm):
    plan = site.plan("recover", confirm=confirm)
    site.apply(plan).change(
        survivor, etcd_origin={**NEW, "epoch": arguments(plan, survivor, "recover_unpack")["epoch"]}
    )
    return site


@pytest.fixture
def left_behind():
    return recovered(without_quorum(deployed(), silent=["cp2", "cp3"]), "cp1", "slipway,cp2,cp3")


def test_the_survivor_founds_a_cluster_that_bare_replacements_join():
    site = without_quorum(deployed(), bare=["cp2", "cp3"])
    assert refusal(site).endswith("Use `recover`.")
    plan = site.plan("recover", confirm="slipway")
    assert (started(plan, "etcd"), taking(plan, "etcd_join")) == (["cp1"], ["cp2", "cp3"])
    assert arguments(plan, "cp1", "recover_unpack")["members"] == {"cp1": site.address("cp1")}
    assert not any(arguments(plan, host, "etcd_join")["bootstrap"] for host in ("cp2", "cp3"))
    steps = ["recover_hold", "recover_unpack", "recover_stop", "recover_swap", "record", "etcd", "etcd_join"]
    assert [step for step in dict.fromkeys(order(plan)) if step in steps] == steps
    assert "epoch" not in arguments(plan, "cp2", "credentials")["identity"]
    assert arguments(plan, "w1", "record")["identity"]["epoch"] == EPOCH
    assert "2025-12-31 23:59:00 UTC. Any write that only cp2, cp3 had is lost" in plan.advice[0]
    assert not plan.cluster_steps["api_access"].arguments["anew"] and having(plan, "backup_take") == ["cp2"]
    assert recovered(site, "cp1", "slipway").plan().host_steps == {}


@pytest.mark.parametrize(
    ("confirm", "words"),
    [
        ("", "cp2, cp3: the data of these etcd members cannot be reached"),
        ("slipway,cp2", "cp3: the data of these"),
        ("cp2,cp3", "To go on, add `-e slipway_confirm=slipway,cp2,cp3`"),
        ("slipway,cp2,cp3,cp9", "names cp9, which is neither"),
    ],
)
def test_the_cluster_and_each_silent_member_must_be_named(confirm, words):
    assert words in refusal(without_quorum(deployed(), silent=["cp2", "cp3"]), "recover", confirm=confirm)


def test_a_later_term_beats_a_longer_log_and_sound_data_beats_both():
    site = without_quorum(deployed(5, 0), bare=["cp1", "cp2", "cp3"])
    site.change("cp4", etcd_log=log(2, 500))
    site.change("cp5", etcd_log=log(3, 400))
    plan = site.plan("recover", confirm="slipway")
    assert (having(plan, "recover_swap"), having(plan, "recover_hold")) == (["cp5"], ["cp4", "cp5"])
    assert "cp4" in having(plan, "etcd_join")
    site.change("cp5", etcd_damage="invalid database")
    assert having(site.plan("recover", confirm="slipway"), "recover_swap") == ["cp4"]


def test_status_names_the_keys_that_replaced_hosts_held():
    site = recovered(without_quorum(deployed(), bare=["cp2", "cp3"]), "cp1", "slipway")
    held = [each.split()[0] for each in site.plan("status").warnings if "it held these keys" in each]
    assert held == ["cp2", "cp3"]


@pytest.mark.parametrize(
    ("operation", "stages"),
    [("rotate_ca", ("trust", "reissue", "drop")), ("rotate_keys", ("accept", "switch", "retire"))],
)
@pytest.mark.parametrize("reached", [["cp1"], ["cp2", "cp3", "w1"]])
@pytest.mark.parametrize("done", range(3))
def test_a_rotation_that_was_under_way_stays_where_the_survivor_has_it(operation, stages, reached, done):
    site = deployed()
    for stage in stages[:done]:
        on_controller(site, stage=stage).run(operation, confirm="slipway")
    before = site.keys
    site.apply(on_controller(site, stage=stages[done]).plan(operation, confirm="slipway"), only=reached)
    site.keys = site.keys if "cp1" in reached else before
    mark = site.surveys["cp1"].rotation
    recovered(without_quorum(on_controller(site, stage=""), bare=["cp2", "cp3"]), "cp1", "slipway")
    assert [site.surveys[host].rotation for host in SERVERS] == [mark] * 3
    assert site.plan().host_steps == {}


def test_a_survivor_whose_certificates_have_expired_gets_new_ones_before_it_starts():
    site = without_quorum(deployed(), bare=["cp2", "cp3"])
    site.wait(timedelta(days=400))
    plan = site.plan("recover", confirm="slipway")
    issued = {leaf["name"] for leaf in arguments(plan, "cp1", "credentials")["leaves"]}
    assert issued >= {"etcd/server", "etcd/peer", "etcd/healthcheck-client", "apiserver"}
    assert recovered(site, "cp1", "slipway").plan().host_steps == {}


def test_a_member_with_an_alarm_is_passed_over_also_once_it_is_stopped():
    site = without_quorum(deployed(5, 0), bare=["cp1", "cp2", "cp3"])
    site.change("cp4", etcd_status={"id": "4", "alarms": [], "revision": 1})
    site.change("cp5", etcd_status={"id": "5", "alarms": [{"member": "4", "alarm": "CORRUPT"}], "revision": 1})
    plan = site.plan("recover", confirm="slipway")
    for host in ("cp4", "cp5"):
        site.change(host, etcd_status=None, etcd_log={**log(2, 100), **arguments(plan, host, "recover_hold")["known"]})
    assert having(plan, "recover_swap") == having(site.plan("recover", confirm="slipway"), "recover_swap") == ["cp5"]


def test_a_member_whose_name_has_gone_to_another_address_must_be_named_by_its_own():
    site = without_quorum(deployed(), bare=["cp2", "cp3"])
    old = site.address("cp2")
    site.nodes.clear()
    site.change("cp2", facts=machine(77))
    site.host_variables["cp2"]["address"] = site.address("cp2")
    assert f"slipway_confirm=slipway,{old}`" in refusal(site, "recover", confirm="slipway")
    assert site.plan("recover", confirm=f"slipway,{old}").advice[-1].startswith(f"Keep {old} off")


def test_no_other_operation_takes_outdated_members_for_healthy_ones(left_behind):
    left_behind.unreachable.clear()
    assert "cp2, cp3: etcd's data there is from before" in refusal(left_behind, "reboot", nodes="all")
    on_controller(left_behind, backup_file="/backup").stop("cp1", "kube-apiserver")
    assert left_behind.plan("backup", backup_plaintext=True).helpers["backup_host"] == ["cp1"]
    left_behind.unreachable.add("cp1")
    assert "is from before a restore or a recovery" in refusal(left_behind, "backup", backup_plaintext=True)


def test_one_of_two_has_every_write():
    plan = without_quorum(deployed(2, 0), bare=["cp1"]).plan("recover", confirm="slipway")
    assert plan.advice[0].startswith("No acknowledged write is lost")


def test_a_learner_makes_no_quorum_and_may_be_the_survivor():
    site = without_quorum(deployed(), bare=["cp1"])
    assert "enough for a quorum" in refusal(site, "recover", confirm="slipway")
    members = {site.address(name): {"name": name, "learner": name == "cp3"} for name in SERVERS}
    site.change("cp3", etcd_members=members, etcd_log=log(2, 101))
    assert having(site.plan("recover", confirm="slipway"), "recover_swap") == ["cp3"]


@pytest.mark.parametrize(
    ("host", "seen", "words"),
    [
        ("cp1", {"etcd_quorums": {"198.18.0.2": OLD}}, "etcd has a quorum (cp1 finds it at cp2)"),
        ("w1", {"reaches_api": True}, "w1 reaches an API server that is ready"),
        ("cp1", {"etcd_log": log(2, 9, "/data has 1 MiB free")}, "no room for the copy: /data has 1 MiB"),
        ("cp1", {"etcd_log": {"fault": "a record"}}, "cp1's log is damaged: a record. Bring back one of cp2, cp3"),
        ("cp1", {"unfinished_restore": "its backup"}, "run `restore` again"),
    ],
)
def test_what_stands_in_the_way(host, seen, words):
    site = without_quorum(deployed(), silent=["cp2", "cp3"])
    site.change(host, **seen)
    assert words in refusal(site, "recover", confirm="slipway,cp2,cp3")


def test_nothing_points_at_lost_members_and_they_stay_on_record(left_behind):
    assert left_behind.surveys["cp1"].identity["members"]["cp2"]["lost"]
    plan = left_behind.plan()
    assert plan.host_steps == {} and plan.shortfalls == ["cp2, cp3: unreachable, and so not brought up to date."]
    assert [host.name for host in plan.cluster.essential] == ["cp1"]
    left_behind.stop("cp1", "etcd")
    assert started(left_behind.plan(), "etcd") == ["cp1"]


def test_a_lost_member_can_be_deleted(left_behind):
    left_behind.unlist("cp2")
    plan = left_behind.plan("delete", nodes="cp2")
    assert sorted(arguments(plan, "cp1", "record")["identity"]["members"]) == ["cp1", "cp3"]


def test_api_servers_forget_lost_members_of_a_dedicated_etcd():
    site = Site.of(2, 0)
    for name in ("e1", "e2", "e3"):
        site.add(name, "etcd")
    plan = without_quorum(site.run(), silent=["cp1", "e1", "e2"]).plan("recover", confirm="slipway,e1,e2")
    assert arguments(plan, "cp2", "control_plane")["etcd_endpoints"] == [f"https://{site.address('e3')}:2379"]
    assert arguments(plan, "e3", "recover_unpack")["lenders"] == ["cp2"]
    assert plan.shortfalls[0].startswith("cp1: unreachable") and plan.advice[-1].startswith("Keep e1, e2 off")


def test_old_members_that_serve_are_stopped_first_and_join_again(left_behind):
    left_behind.unreachable.clear()
    old = {left_behind.address(name): {"name": name, "learner": False} for name in SERVERS}
    for name in ("cp2", "cp3"):
        left_behind.change(name, etcd_members=old, identity={**left_behind.surveys[name].identity, "revision": 99})
    plan = left_behind.plan()
    assert order(plan)[:2] == ["lease", "etcd_outdate"] and "etcd_prune" not in plan.cluster_steps
    assert taking(plan, "etcd_outdate") == taking(plan, "etcd_join") == ["cp2", "cp3"]
    assert plan.helpers["api_server"] == ["cp1"]
    assert list(arguments(plan, "w1", "local_proxy")["backends"]) == SERVERS

    plan = left_behind.plan(limit=["cp1", "cp2", "w1"])
    assert list(arguments(plan, "w1", "local_proxy")["backends"]) == ["cp1", "cp2"]


def test_a_worker_is_enough_to_tell_that_they_are_outdated_and_recover_is_the_last_resort(left_behind):
    left_behind.unreachable = {"cp1"}
    left_behind.change("cp2", etcd_quorums={left_behind.address("cp3"): OLD}, etcd_log=log(3, 7))
    with pytest.raises(Refusal, match="Bring them into the run; only if they are lost, use `recover`"):
        left_behind.plan()
    plan = left_behind.plan("recover", confirm="slipway,cp1")
    assert "cp2's data is from before the cluster was last restored or recovered" in plan.advice[0]
    assert arguments(plan, "cp2", "recover_unpack")["epoch"] == EPOCH + 1


def test_a_member_that_has_not_noted_the_epoch_yet_is_current():
    site = recovered(without_quorum(deployed(), bare=["cp2", "cp3"]), "cp1", "slipway")
    site.change("cp2", etcd_origin={**NEW, "epoch": 0})
    assert site.plan().host_steps == {}


def test_a_run_that_was_killed_before_the_swap_has_given_up_no_member():
    site = without_quorum(deployed(), silent=["cp2", "cp3"])
    site.change(
        "cp1", identity=arguments(site.plan("recover", confirm="slipway,cp2,cp3"), "cp1", "credentials")["identity"]
    )
    site.stop("cp1", "etcd")
    assert "only if they are lost, use `recover`" in refusal(site)
    assert "cp2, cp3: the data of these" in refusal(site, "recover", confirm="slipway")
    assert having(site.plan("recover", confirm="slipway,cp2,cp3"), "recover_unpack") == ["cp1"]


@pytest.mark.parametrize("is_in_place", [True, False])
def test_a_run_that_was_killed_in_the_swap_goes_on_with_the_same_data(is_in_place):
    site = without_quorum(deployed(), silent=["cp2", "cp3"])
    site.change("cp1", etcd_origin=NEW, etcd_log=log(1, 1), unfinished_recovery=True, has_etcd_data=is_in_place)
    assert "Run `recover` again" in refusal(site)
    plan = site.plan("recover", confirm="slipway,cp2,cp3")
    assert (having(plan, "recover_unpack"), having(plan, "recover_swap")) == ([], ["cp1"] * (not is_in_place))
    assert started(plan, "etcd") == having(plan, "restore_finish") == ["cp1"]
    assert list(arguments(plan, "w1", "local_proxy")["backends"]) == ["cp1"]


def test_a_run_that_was_killed_later_replaces_no_data(left_behind):
    left_behind.change("cp1", unfinished_recovery=True, etcd_quorums={left_behind.address("cp1"): NEW})
    plan = left_behind.plan("recover", confirm="slipway,cp2,cp3")
    assert {host: list(steps) for host, steps in plan.host_steps.items()} == {"cp1": ["restore_finish"]}
    assert not plan.shortfalls


def test_a_restore_begins_an_epoch_too():
    site = with_logs(deployed())
    site.variables.update(confirm="slipway", backup_file="backup.tar.gz")
    plan = on_controller(site, backup=site.backup()).plan("restore")
    assert arguments(plan, "cp1", "restore_unpack")["epoch"] == arguments(plan, "w2", "record")["identity"]["epoch"]
    assert order(plan).index("record") == order(plan).index("restore_swap") + 1


def test_status_names_every_alarm_and_a_database_near_its_quota():
    site = deployed()
    alarms = [
        {"member": "2", "alarm": "CORRUPT"},
        {"member": "", "alarm": "CORRUPT"},
        {"member": "255", "alarm": "NOSPACE"},
    ]
    for number, size in enumerate((10, 1700, 1700), 1):
        status = {"id": str(number), "alarms": alarms, "size": size * MIB, "out_of_space": False, "revision": 1}
        site.change(f"cp{number}", etcd_status={**status, "in_use": (size if number < 3 else 1000) * MIB})
    said = "\n".join(site.plan("status").status["attention"])
    assert (
        "cp2, the cluster: etcd has raised the alarm CORRUPT" in said
        and "the member ff: etcd has raised the alarm NOSPACE" in said
    )
    assert "cp2: etcd's database takes 1700 MiB of its quota of 2048 MiB, at which all writes stop. Raise" in said
    assert "stop. Run `site` to defragment it" in said and "cp1: etcd's database" not in said
