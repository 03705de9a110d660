from dataclasses import replace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.components.backup_schedule import PASSPHRASE
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import encryption
from benchkit.surveys import Site
from unit.planning.sites import SERVERS, deployed, on_controller, order, refusal, restarts, rolled

STAGES = ("accept", "switch", "retire", "idle")
CA_STAGES = ("trust", "reissue", "drop", "idle")
CONFIG, SIGNING = layout.ENCRYPTION_CONFIG, layout.SERVICE_ACCOUNT_KEY
OWN = (CONFIG, SIGNING, layout.SERVICE_ACCOUNT_PUBLIC_KEY)
AUTHORITIES = {layout.key(name) for name in ("ca", "front-proxy-ca", "etcd/ca")}


def one_pass(site, stage, operation="rotate_keys", **variables):
    return on_controller(site, stage=stage).plan(operation, confirm="slipway", **variables)


def rotated(site, stages=STAGES, operation="rotate_keys"):
    for stage in stages:
        site.apply(one_pass(site, stage, operation))
    return site


def restore(site, backup):
    return on_controller(site, backup=backup).plan("restore", confirm="slipway", backup_file="/backup")


def own(site):
    return {path: site.keys[path] for path in OWN}


def exposed(site):
    lines = [line for line in site.plan("status").status["warnings"] if "without being wiped" in line]
    return {path for line in lines for path in line.partition("in use: ")[2].partition(". If")[0].split(", ")}


def losing(site, host="cp3"):
    site.unreachable.add(host)
    site.run("delete", nodes=host).unlist(host)
    return site


def test_each_stage_restarts_only_what_reads_the_files_that_it_changes():
    site, both = deployed(), {"kube-apiserver", "kube-controller-manager"}
    old = own(site)
    for stage, units in zip(STAGES, (both, both, {"kube-apiserver"}, None), strict=True):
        plan = one_pass(site, stage)
        assert restarts(plan) == (dict.fromkeys(SERVERS, units) if units else {})
        assert rolled(plan, "control_plane") == (SERVERS if units else [])
        later = [step for step in order(plan) if step in ("rewrite", "stale_tokens", "tokens_gone")]
        assert later == (["rewrite", "stale_tokens", "tokens_gone"] if stage == "switch" else [])
        assert ("rewrite_first" in order(plan)) == (stage == "retire")
        assert ("foresee_tokens" in order(plan)) == (stage == "accept")
        assert site.apply(plan).plan().host_steps == {}
    assert not set(old.values()) & set(own(site).values())
    assert site.plan("status").status["attention"] == []


@pytest.mark.parametrize("resumed", [False, True])
def test_the_tokens_to_replace_are_those_of_the_old_key(resumed):
    site = deployed()
    (old,) = site.surveys["cp1"].token_keys
    plan = one_pass(rotated(site, STAGES[: 1 + resumed]), "accept" if resumed else "switch")
    arguments = plan.cluster_steps["stale_tokens"].arguments
    assert [arguments["signer"], *arguments["old"]] == site.apply(plan).surveys["cp1"].token_keys
    assert arguments["old"] == plan.cluster_steps["tokens_gone"].arguments["old"] == [old]
    assert plan.helpers["token_nodes"] == [*SERVERS, "w1", "w2"]


@pytest.mark.parametrize("done", range(4))
def test_a_stage_that_was_cut_short_is_finished_and_no_second_rotation_begins(done):
    site = rotated(deployed(), STAGES[:done])
    site.apply(one_pass(site, STAGES[done]), only=["cp2"])
    plan = one_pass(site, "accept")
    assert (plan.cluster_steps["authority"].arguments["advance"], list(plan.host_steps)) == (None, ["cp1", "cp3"])
    rotated(site.apply(plan), STAGES[1:])
    assert [site.surveys[host].rotation["serial"] for host in SERVERS] == [4] * 3


@pytest.mark.parametrize("done", range(4))
def test_a_check_shows_every_stage_that_is_left(done):
    site = on_controller(rotated(deployed(), STAGES[:done]), check_mode=True)
    assert [stage for stage in STAGES if one_pass(site, stage).host_steps] == list(STAGES[done:])


@pytest.mark.parametrize("stage", STAGES[1:])
def test_no_stage_is_skipped(stage):
    assert one_pass(deployed(), stage).tasks == []


def test_the_two_rotations_do_not_tangle():
    site = on_controller(rotated(deployed(), ["accept"]), stage="trust")
    assert "Finish it with `rotate_keys`" in refusal(site, "rotate_ca", confirm="slipway")
    assert "`rotate_keys` finishes it" in site.plan("status").status["attention"][0]
    rotated(rotated(site, STAGES[1:]), ["trust"], "rotate_ca")
    assert "Finish it with `rotate_ca`" in refusal(
        on_controller(site, stage="accept"), "rotate_keys", confirm="slipway"
    )


@pytest.mark.parametrize("done", range(1, 4))
def test_a_damaged_mark_is_worked_out(done):
    site = rotated(deployed(1, 0), STAGES[:done])
    site.put_file("cp1", layout.ROTATION, "damaged")
    site.change("cp1", rotation=None)
    assert site.plan().cluster.keys.rebuilt == {layout.ROTATION: site.keys[layout.ROTATION]}


def test_it_needs_confirmation_and_every_control_plane_host():
    site = on_controller(deployed(), stage="accept")
    assert "-e slipway_confirm=slipway" in refusal(site, "rotate_keys")
    assert "without --limit" in refusal(site, "rotate_keys", limit=["cp1"], confirm="slipway")
    site.unreachable.add("cp2")
    assert refusal(site, "rotate_keys", confirm="slipway").startswith("cp2: unreachable")


@pytest.mark.parametrize("listed", [True, False])
def test_a_silent_node_holds_up_only_the_end_of_the_old_signing_key(listed):
    site = deployed()
    site.unreachable.add("w2")
    if not listed:
        site.unlist("w2")
    plan = one_pass(site, "accept")
    assert not plan.shortfalls
    plan = one_pass(site.apply(plan), "switch")
    assert ("rewrite" in order(plan), "stale_tokens" in order(plan)) == (True, False)
    assert plan.shortfalls[0].startswith("w2: unreachable")
    assert refusal(on_controller(site.apply(plan), stage="retire"), "rotate_keys", confirm="slipway").startswith("w2")


def test_so_does_an_etcd_member_that_has_missed_the_rewriting():
    site = Site.of(2, 0)
    for name in ("e1", "e2", "e3"):
        site.add(name, "etcd")
    site.run().unreachable.add("e3")
    assert one_pass(rotated(site, ["accept"]), "switch").shortfalls[0].startswith("e3: unreachable")


def test_the_operators_own_files_are_followed_and_left():
    flags = {
        "encryption-provider-config": "/etc/mine",
        "service-account-signing-key-file": "/etc/key",
        "etcd-prefix": "/k",
    }
    site = Site.of(1, 0, apiserver_args=flags)
    for path in ("/etc/mine", "/etc/key"):
        site.put_file("cp1", path, "theirs")
    plan = one_pass(site.run(), "accept")
    assert sum("not replaced" in warning for warning in plan.warnings) == 2
    steps = one_pass(site.apply(plan), "switch").cluster_steps
    assert "stale_tokens" not in steps
    assert (steps["rewrite"].arguments["config"], steps["rewrite"].arguments["root"]) == ("/etc/mine", "/k")


def test_a_restore_with_the_same_keys_has_no_more_to_do():
    site = deployed()
    assert not {"rewrite", "give_back", "reload_keys", "token_secrets"} & set(order(restore(site, site.backup())))


@pytest.mark.parametrize("done", range(1, 5))
@pytest.mark.parametrize("revision", [0, 9], ids=["backup", "undoing"])
def test_an_earlier_backup_lends_its_key_until_its_data_is_rewritten(done, revision):
    site = deployed()
    backup = replace(site.backup(), revision=revision)
    keys = own(rotated(site, STAGES[:done]))
    plan = restore(site, backup)
    steps = [step for step in order(plan) if step in ("restore_finish", "rewrite", "give_back", "reload_keys")]
    assert steps == ["restore_finish", "rewrite", "give_back", *["reload_keys"] * 3]
    assert ("token_secrets" in order(plan)) == (done >= 3)
    assert not plan.cluster.set_aside
    assert own(site.apply(plan)) == keys
    assert (site.plan().host_steps, site.plan().cluster.keys.stage) == ({}, STAGES[done - 1])


@pytest.mark.parametrize("only", [["cp2"], [*SERVERS, "w1", "w2"]], ids=["sending", "rewriting"])
def test_a_restore_that_was_cut_short_while_it_borrows_is_finished_by_another(only):
    site = deployed()
    backup = site.backup()
    keys = own(rotated(site))
    site.apply(restore(site, backup), only=only)
    assert own(site.apply(restore(site, backup))) == keys


def test_rotate_keys_takes_away_what_a_restore_has_left_borrowed():
    site = deployed()
    backup = site.backup()
    site.apply(restore(rotated(site), backup), only=[*SERVERS, "w1", "w2"])
    assert "keys of a backup that was restored" in site.plan("status").status["attention"][0]
    assert site.plan().host_steps == {}
    steps = order(one_pass(site, "accept"))
    assert steps.index("rewrite_first") < steps.index("credentials")
    (rule,) = encryption.described(rotated(site).keys[CONFIG])
    assert (len(rule["prefixes"]), site.plan("status").status["attention"]) == (2, [])


@pytest.mark.parametrize("lost", [layout.key("ca"), layout.SERVICE_ACCOUNT_PUBLIC_KEY])
def test_the_loss_of_another_file_brings_no_retired_key_back(lost):
    site = deployed()
    backup = site.backup()
    keys = own(rotated(site))
    for host in SERVERS:
        site.put_file(host, lost, "")
    plan = restore(site, backup)
    assert set(plan.cluster_steps["authority"].arguments["lent"]) == set(OWN) - {lost}
    assert own(site.apply(plan)) == keys
    assert site.plan().host_steps == {}


def test_new_hosts_get_the_backups_keys_and_the_workers_remember_who_held_them():
    site = deployed()
    backup, keys = site.backup(), own(site)
    rotated(losing(site))
    for host in ("cp1", "cp2"):
        site.wipe(host)
    plan = restore(site, backup)
    assert any("If `rotate_keys` has run since" in warning for warning in plan.warnings)
    assert own(site.apply(plan)) == keys
    assert exposed(site) == {*AUTHORITIES, CONFIG, SIGNING}


@pytest.mark.parametrize("operation", ["site", "join", "delete"])
def test_a_host_that_has_missed_a_restore_does_not_bring_its_later_keys(operation):
    site = deployed()
    backup = site.backup()
    rotated(site).unlist("cp3")
    for host in ("cp1", "cp2"):
        site.wipe(host)
    site.apply(restore(site, backup)).add("cp3", "control_plane")
    plan = site.plan(operation, **({} if operation == "site" else {"nodes": "cp3"}))
    assert [host.name for host in plan.cluster.key_holders] == ["cp1", "cp2"]
    assert plan.cluster.keys.digests[CONFIG] == backup.keys.digests[CONFIG]


def test_each_key_of_a_lost_host_is_named_until_it_is_replaced():
    site = losing(deployed(backup_passphrase="the first"))
    backup = site.backup()
    assert exposed(site) == {*AUTHORITIES, CONFIG, SIGNING, PASSPHRASE}
    site.variables["backup_passphrase"] = "the second"
    assert exposed(rotated(site.run(), STAGES[:2])) == {*AUTHORITIES, CONFIG, SIGNING}
    assert exposed(rotated(site, STAGES[2:])) == AUTHORITIES
    assert exposed(site.apply(restore(site, backup))) == AUTHORITIES
    assert exposed(rotated(site, CA_STAGES[:2], "rotate_ca")) == AUTHORITIES
    assert exposed(rotated(site, CA_STAGES[2:], "rotate_ca")) == set()


def test_a_host_that_was_lost_during_a_rotation_held_the_new_keys_too():
    site = rotated(losing(rotated(deployed(), STAGES[:1])), STAGES[1:])
    assert exposed(site) == {*AUTHORITIES, CONFIG, SIGNING}
    assert exposed(rotated(site)) == AUTHORITIES


def test_a_host_that_was_wiped_or_held_none_exposes_no_key():
    site = losing(deployed(), "w2").run("delete", nodes="cp3")
    site.unlist("cp3")
    assert exposed(site) == set()


def test_a_restore_without_a_dead_host_names_its_keys():
    site = deployed()
    backup = site.backup()
    site.unlist("cp3")
    assert exposed(site.apply(restore(site, backup))) == {*AUTHORITIES, CONFIG, SIGNING}
