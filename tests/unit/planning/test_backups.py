"""Which backups are in force, where they lie, and what may leave the hosts."""

from dataclasses import replace
from datetime import timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.components.backup_schedule import PASSPHRASE
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.resources import digest_of
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.backups.restore import DISPLACED
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.model import unset
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.schedule.outline import outline
from benchkit.surveys import Site
from unit.planning.sites import (
    SERVERS,
    arguments,
    deployed,
    having,
    on_controller,
    refusal,
    taking,
)

BOTH_WAYS = ("slipway_backup_passphrase", "slipway_backup_plaintext")
UPGRADE, SCHEDULED = "before-upgrade-20250101T000000Z.tar.gz", "scheduled-20250101T000000Z.tar.gz"
KEPT = "before-restore-20260101T000000Z.tar.gz"


def timer(plan, host):
    return arguments(plan, host, "backup_schedule")


def holders(site, name):
    return [host for host, survey in site.surveys.items() if name in survey.backups]


def test_every_control_plane_host_backs_up_daily_in_its_nodes_call():
    plan = Site.of().plan()
    assert [timer(plan, host)["schedule"] for host in having(plan, "backup_schedule")] == ["daily"] * 3
    call = ["worker", "network", "backup_schedule", "renewal", "network_policy"]
    assert call in [task.work.get("cp1") for task in plan.tasks]
    assert not taking(plan, "backup_offer")


@pytest.mark.parametrize("schedule", ["hourly", "never"])
def test_a_host_that_joins_gets_the_schedule_that_the_others_remember(schedule):
    site = Site.of(1, 0).run(backup_schedule=schedule)
    assert not site.plan().host_steps
    assert timer(site.add("cp2", "control_plane").plan("join", nodes="cp2"), "cp2")["schedule"] == schedule


def test_a_host_that_missed_a_change_does_not_undo_it():
    site = deployed()
    site.wait(timedelta(hours=1))
    site.apply(site.plan(limit=["cp3"], backup_schedule="never"))
    plan = site.plan()
    assert having(plan, "backup_schedule") == ["cp1", "cp2"] and timer(plan, "cp1")["schedule"] == "never"


def test_a_time_that_systemd_does_not_know_is_refused():
    site = deployed()
    site.change("cp1", schedule_fault="Failed to parse")
    assert "slipway_backup_schedule is 'dayly'" in refusal(site, backup_schedule="dayly")


def encrypted():
    return Site.of(3, 0).run(backup_passphrase="words", backup_command="copy away", backup_keep=3)


@pytest.mark.parametrize("change", [{"backup_schedule": "hourly"}, {"etcd_version": "3.6.99"}])
def test_all_that_is_unset_stays_while_something_else_changes(change):
    site = encrypted()
    assert not (plan := site.plan()).host_steps
    assert ["slipway_backup_command" in each for each in unset.warnings(plan.cluster)] == [True, False]
    spec = timer(plan := site.plan(**change), "cp1")
    assert (spec["encrypted"], spec["command"], spec["keep"], plan.shortfalls) == (True, ["copy", "away"], 3, [])
    assert timer(site.plan(backup_command=[]), "cp1")["command"] == []


@pytest.mark.parametrize("fate", ["replaced", "changed"])
def test_a_host_without_the_passphrase_gets_it_from_another(fate):
    site = encrypted()
    site.wipe("cp1") if fate == "replaced" else site.put_file("cp1", PASSPHRASE, "other")
    plan = site.plan()
    assert plan.cluster_steps["lend_keys"].arguments["paths"] == {"cp2": [PASSPHRASE]}
    assert (timer(plan, "cp1")["encrypted"], timer(plan, "cp1")["command"]) == (True, ["copy", "away"])
    assert site.apply(plan).surveys["cp1"].host.digest(PASSPHRASE) == digest_of("words")
    assert not site.plan().host_steps


def test_a_passphrase_that_no_host_has_is_asked_for_but_holds_up_no_restore():
    site = encrypted()
    backup = site.backup()
    for host in SERVERS:
        site.put_file(host, PASSPHRASE, "other")
    assert f"no host has {PASSPHRASE} intact" in refusal(site)
    assert PASSPHRASE in arguments(site.plan(backup_passphrase="words"), "cp1", "credentials")["copies"]
    assert not having(restore(on_controller(site, backup=backup)), "backup_schedule")
    assert not timer(site.run(backup_schedule="never").plan(backup_schedule="daily"), "cp1")["encrypted"]


def test_backup_needs_one_of_the_two_ways():
    site = on_controller(deployed(), backup_file="/backups")
    assert all(way in refusal(site, "backup") for way in BOTH_WAYS)
    names = [
        site.plan("backup", **way).cluster_steps["backup"].arguments["name"]
        for way in ({"backup_passphrase": "words"}, {"backup_plaintext": True})
    ]
    assert [name.endswith(".enc") for name in names] == [True, False]


def test_a_new_cluster_is_refused_a_command_that_would_get_plain_archives():
    assert all(way in refusal(Site.of(), backup_command="copy") for way in BOTH_WAYS)
    assert timer(Site.of().plan(backup_command="copy", backup_plaintext=True), "cp1")["command"] == ["copy"]


@pytest.mark.parametrize("variables", [{}, {"backup_command": "copy"}, {"backup_command": "another"}])
def test_a_live_clusters_plain_command_is_left_as_it_is_and_site_says_so(variables):
    site = Site.of(1, 0).run(backup_command="copy", backup_plaintext=True).add("cp2", "control_plane")
    site.wait(timedelta(hours=1))
    plan = site.plan(backup_keep=2, **variables)
    assert [timer(plan, host)["command"] for host in ("cp1", "cp2")] == [["copy"], []]
    (shortfall,) = plan.shortfalls
    assert all(way in shortfall for way in BOTH_WAYS)
    site.apply(plan).change("cp2", backup_policy={**site.surveys["cp2"].backup_policy, "age": -9999})
    assert shortfall in site.plan("status").status["attention"]
    plan = site.plan(backup_passphrase="words")
    assert (timer(plan, "cp2")["command"], plan.shortfalls) == (["copy"], [])


def test_a_troubled_backup_needs_attention():
    site = deployed()
    assert not site.plan("status").status["attention"]
    site.change("cp2", backup_trouble="the backups are stale")
    assert site.plan("status").status["attention"] == ["cp2: backup-schedule: the backups are stale"]


def test_every_control_plane_host_makes_the_backup_before_an_upgrade():
    plan = encrypted().plan(etcd_version="3.6.99")
    assert taking(plan, "upgrade_backup") == SERVERS and not taking(plan, "backup_offer")
    assert arguments(plan, "cp3", "upgrade_backup")["name"].endswith(".enc")


def test_the_backup_before_an_upgrade_is_made_only_where_the_passphrase_is():
    site = encrypted()
    site.put_file("cp1", PASSPHRASE, "other")
    assert taking(site.plan(etcd_version="3.6.99"), "upgrade_backup") == ["cp2", "cp3"]


def test_site_copies_the_newest_backup_that_lies_on_one_host():
    site = deployed()
    site.change("cp2", backups=[UPGRADE.replace("2025", "2024"), UPGRADE, SCHEDULED, "notes.txt"])
    assert not site.plan(limit=["cp1"]).host_steps
    assert "take a copy" in site.plan("status").status["attention"][0]
    assert site.run().surveys["cp1"].backups == [UPGRADE]
    assert not site.plan().host_steps


def test_a_host_that_joins_a_lone_one_gets_its_scheduled_backup():
    site = deployed(1, 0).add("cp2", "control_plane")
    site.change("cp1", backups=[SCHEDULED])
    assert holders(site.run("join", nodes="cp2"), SCHEDULED) == ["cp1", "cp2"]


def test_delete_first_copies_the_newest_backups_of_the_host():
    site = deployed()
    site.change("cp1", backups=[UPGRADE, SCHEDULED])
    plan = site.plan("delete", nodes="cp1")
    assert plan.host_steps["cp1"]["backup_offer"].halts and plan.host_steps["cp2"]["backup_take"].halts
    assert holders(site.apply(plan), UPGRADE) == holders(site, SCHEDULED) == ["cp2", "cp3"]


def test_cleanup_names_the_backups_before_it_removes_them():
    site = deployed()
    site.change("cp2", backups=[UPGRADE, SCHEDULED])
    for text in (refusal(site, "cleanup"), outline(site.plan("cleanup", confirm="slipway"), complete=False)):
        assert UPGRADE in text and SCHEDULED in text


@pytest.mark.parametrize("is_awx_job", [True, False])
def test_under_awx_the_hosts_keep_a_backup_and_the_run_names_it(is_awx_job):
    site = on_controller(deployed(), backup_file="/srv/slipway", is_awx_job=is_awx_job)
    plan = site.plan("backup", backup_passphrase="words")
    step = plan.cluster_steps["backup"].arguments
    assert ("keep" in step, bool(having(plan, "backup_take"))) == (is_awx_job, is_awx_job)
    assert (f"cp1 keeps its copy: {layout.BACKUP_DIR}/{step['name']}" in "".join(plan.advice)) == is_awx_job


def restore(site, file="backup", **variables):
    return site.plan("restore", confirm="slipway", backup_file=file, **variables)


def described(site, revision, **keys):
    backup, keys = site.backup(), {**site.keys, **keys}
    manifest = {"cluster": backup.record, "versions": backup.versions, "created": 7, "revision": revision}
    manifest["sha256"] = {f"keys{path}": digest_of(text) for path, text in keys.items()}
    public = {path: text for path, text in keys.items() if path.endswith((".crt", ".json"))}
    return {"manifest": manifest, "public": public, "by_own": False}


def test_a_restore_keeps_what_it_replaces_and_names_the_versions_that_undo_it():
    backup = deployed(kubernetes_version="1.33.4").backup()
    site = on_controller(deployed(kubernetes_version="1.34.3"), backup=backup)
    plan = restore(site, kubernetes_version="1.33.4")
    undoing = {"slipway_backup_file": KEPT, "slipway_kubernetes_version": "1.34.3", "slipway_confirm": "slipway"}
    assert arguments(plan, "cp1", "restore_swap")["undoing"] == undoing
    assert holders(site.apply(plan), KEPT) == SERVERS


def test_the_only_data_that_is_left_is_kept_on_two_hosts():
    site = on_controller(site := deployed(), backup=site.backup())
    site.wipe("cp1")
    site.wipe("cp2")
    assert holders(site.apply(restore(site)), KEPT) == ["cp1", "cp3"]


def test_a_resumed_restore_keeps_its_first_name():
    site = on_controller(site := deployed(), backup=site.backup())
    first = arguments(restore(site), "cp1", "restore_swap")["keep_as"]
    site.wait(timedelta(hours=1))
    site.change("cp2", unfinished_restore="its backup", before_restore=first)
    assert [arguments(restore(site), host, "restore_swap")["keep_as"] for host in SERVERS] == [first] * 3


def test_a_restore_copies_from_whichever_member_turns_out_furthest():
    site = Site.of(1, 0).add("e1", "etcd").add("e2", "etcd").add("e3", "etcd").run()
    plan = restore(on_controller(site, backup=site.backup()))
    assert (
        arguments(plan, "cp1", "backup_take")["copies"][0]["hosts"]
        == having(plan, "backup_offer")
        == ["e1", "e2", "e3"]
    )


def test_a_lost_ledger_entry_does_not_end_the_encryption():
    site = Site.of(1, 0).run(backup_passphrase="words", backup_command="copy")
    site.change_entry("cp1", "backup-schedule", files={}, salvaged=True)
    site.change("cp1", backup_policy={**site.surveys["cp1"].backup_policy, "encrypted": True})
    assert "the scheduled backups are encrypted" in refusal(site)


def test_the_passphrase_of_an_old_archive_does_not_become_the_schedules():
    site = on_controller(site := encrypted(), backup=site.backup())
    plan = restore(site, backup_passphrase="older words")
    assert not having(plan, "credentials")
    assert PASSPHRASE in arguments(plan, "cp1", "restore_keys")["paths"]


def test_a_backup_on_the_hosts_comes_from_the_member_that_had_come_furthest():
    site = deployed()
    assert "neither on the controller nor on a host" in refusal(site, "restore", confirm="slipway", backup_file=KEPT)
    site.change("cp1", named_backup={"fault": "It is truncated."})
    assert refusal(site, "restore", confirm="slipway", backup_file=KEPT) == "cp1: It is truncated."
    site.change("cp2", named_backup=described(site, 8))
    site.change("cp3", named_backup=described(site, 9))
    site.change("w1", named_backup=described(site, 10))
    plan = restore(site, f"{layout.BACKUP_DIR}/{KEPT}")
    assert taking(plan, "restore_offer") == ["cp3"]
    assert "cp1: It is truncated. The copy on cp3 is restored." in plan.warnings
    assert arguments(plan, "cp1", "restore_unpack")["origin"] == {"host": "cp3", "name": KEPT}


def test_a_lone_members_backup_does_not_leave_it():
    site = deployed(1, 0)
    site.change("cp1", named_backup=described(site, 9))
    assert not having(restore(site, KEPT), "restore_offer")


def test_the_key_that_a_restore_displaces_is_kept_and_comes_back():
    site, path = deployed(), layout.ENCRYPTION_CONFIG
    backup = site.backup()
    assert DISPLACED not in arguments(restore(on_controller(site, backup=backup)), "cp1", "restore_keys")["paths"]
    edited = site.copy()
    for host in SERVERS:
        edited.put_file(host, path, "edited")
    plan = restore(edited)
    assert arguments(plan, "cp1", "credentials")["set_aside"] == {path: DISPLACED}
    assert DISPLACED in arguments(plan, "cp1", "restore_keys")["paths"]
    site.controller = replace(site.controller, backup=None)
    site.change("cp1", named_backup=described(site, 9, **{path: "edited"}))
    plan = restore(site, KEPT)
    assert plan.cluster_steps["authority"].arguments["archived"] == "take"
    assert arguments(plan, "cp2", "credentials")["copies"] == [path]
