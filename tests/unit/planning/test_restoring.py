from dataclasses import replace
from datetime import timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from benchkit.surveys import Site
from unit.planning.sites import (
    EVERYONE,
    SERVERS,
    arguments,
    deployed,
    having,
    on_controller,
    order,
    refusal,
    refusals,
    started,
    taking,
)


def restoring(site, backup=None):
    site.variables.update(confirm="slipway", backup_file="backup.tar.gz")
    return on_controller(site, backup=backup or site.backup(), new_cluster_id="this-restore")


def test_a_restore_in_place_unpacks_before_it_stops_and_starts_all_together():
    site = restoring(deployed())
    plan = site.plan("restore")
    assert taking(plan, "restore_unpack") == taking(plan, "restore_finish") == SERVERS
    assert taking(plan, "restore_swap") == EVERYONE
    assert started(plan, "etcd") == started(plan, "control_plane") == SERVERS
    assert not arguments(plan, "cp1", "etcd")["bootstrap"]
    assert site.apply(plan).plan().host_steps == {}


def test_only_a_restore_replaces_the_bindings_of_kubeconfigs():
    plans = deployed().plan(), restoring(deployed()).plan("restore")
    assert [plan.cluster_steps["api_access"].arguments["anew"] for plan in plans] == [False, True]


def test_a_restore_needs_no_quorum():
    site = restoring(deployed())
    site.wipe("cp1")
    site.lose_etcd_data("cp2")
    plan = site.plan("restore")
    assert (started(plan, "etcd"), having(plan, "etcd_join")) == (SERVERS, [])
    assert plan.helpers["key_holder"] == ["cp2"]


def test_a_restore_onto_other_hosts_takes_keys_and_versions_from_the_archive():
    site = restoring(deployed(kubernetes_version="1.33.4"))
    for number, host in enumerate(SERVERS, 1):
        site.unlist(host)
        site.add(f"new{number}", "control_plane")
    plan = site.plan("restore")
    members = {"new1": "198.18.0.6", "new2": "198.18.0.7", "new3": "198.18.0.8"}
    assert plan.cluster_steps["authority"].arguments["source"] == "backup"
    assert arguments(plan, "new1", "restore_unpack")["members"] == members
    assert arguments(plan, "w1", "local_proxy")["backends"] == members
    assert arguments(plan, "new1", "control_plane")["version"] == "1.33.4"
    assert plan.cluster_steps["delete_nodes"].arguments == {"nodes": SERVERS}
    assert site.apply(plan).plan().host_steps == {}


def test_a_restore_onto_bare_hosts_keeps_the_protections_whose_variables_are_forgotten():
    site = restoring(deployed().run(pod_security="restricted", hardening="cis"))
    for host in EVERYONE:
        site.wipe(host)
    plan = site.plan("restore", hardening="default")
    assert "These are not set, so they get the backup's values: slipway_pod_security." in plan.warnings
    assert "restricted" in repr(arguments(plan, "cp1", "control_plane"))
    assert not arguments(plan, "cp1", "control_plane")["hardened"]


def test_a_restore_in_place_keeps_the_hosts_settings():
    site = restoring(deployed().run(pod_security="restricted")).run(pod_security=False)
    assert "restricted" not in repr(arguments(site.plan("restore"), "cp1", "control_plane"))


def test_a_restore_onto_bare_hosts_is_the_same_cluster():
    site = restoring(Site.of(1, 1), deployed(kubernetes_version="1.33.4").backup())
    plan = site.plan("restore")
    record = arguments(plan, "cp1", "credentials")["identity"]
    assert (record["id"], record["state"], list(record["members"])) == ("cluster-1", "formed", ["cp1"])
    assert plan.cluster.versions["kubernetes"] == "1.33.4"
    assert not arguments(plan, "cp1", "etcd")["bootstrap"]


def test_a_later_restore_of_the_same_archive_ends_at_a_higher_revision():
    site = restoring(deployed())
    first = arguments(site.plan("restore"), "cp1", "restore_unpack")["revision"]
    site.wait(timedelta(hours=1))
    assert arguments(site.plan("restore"), "cp1", "restore_unpack")["revision"] > first > 0


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"confirm": ""}, "-e slipway_confirm=slipway"),
        ({"backup_file": ""}, "slipway_backup_file is not set"),
        ({"limit": SERVERS}, "without --limit"),
        ({"kubernetes_version": "1.33.4"}, "whose data 1.33.4 cannot take"),
        ({"kubernetes_version": "1.36.0"}, "whose data 1.36.0 cannot take"),
        ({"etcd_version": "3.5.9"}, "needs etcd 3.5.10"),
        ({"pod_cidr": "10.245.0.0/16"}, "cannot change from 10.244.0.0/16"),
    ],
)
def test_a_restore_is_refused(options, text):
    site = restoring(deployed(kubernetes_version="1.34.3", etcd_version="3.5.26"))
    assert text in refusal(site, "restore", **options)


def test_a_restore_refuses_the_archive_of_another_cluster_or_of_an_external_etcd():
    site = restoring(deployed(), deployed(cluster_id="cluster-2").backup())
    assert "the archive is from another cluster, slipway (cluster-2)" in refusal(site, "restore")
    backup = deployed().backup()
    site = restoring(deployed(), replace(backup, record={**backup.record, "manages_etcd": False}))
    assert "etcd is external" in refusal(site, "restore")


def test_a_restore_waits_for_a_silent_member_until_it_is_unlisted():
    site = restoring(deployed())
    site.unreachable.add("cp3")
    assert refusal(site, "restore").startswith("cp3: unreachable")
    site.unlist("cp3")
    assert list(arguments(site.plan("restore"), "cp1", "restore_unpack")["members"]) == ["cp1", "cp2"]


def test_a_backup_comes_from_a_host_that_serves():
    site = on_controller(deployed(backup_plaintext=True), backup_file="/backups")
    site.stop("cp1", "kube-apiserver")
    plan = site.plan("backup")
    assert (plan.helpers["backup_host"], plan.host_steps) == (["cp2"], {})
    assert "nothing to back up" in refusal(
        on_controller(Site.of(backup_plaintext=True), backup_file="/backups"), "backup"
    )


def rotation(site, stage, **variables):
    return on_controller(site, stage=stage).plan("rotate_ca", **{"confirm": "slipway", **variables})


def rotated(site, *stages):
    for stage in stages:
        site.apply(rotation(site, stage))
    return site


def advance(plan):
    return plan.cluster_steps["authority"].arguments.get("advance")


def reissued(plan):
    return [host for host in having(plan, "credentials") if arguments(plan, host, "credentials")["leaves"]]


def trusted(site):
    return {site.surveys[host].certificates[layout.CA].count("BEGIN CERTIFICATE") for host in EVERYONE}


def test_a_rotation_trusts_both_then_reissues_then_drops():
    site = deployed().add("w1", "yurt_edge").run()
    old = site.keys[layout.CA]
    for stage, hosts, cas in (("trust", [], 2), ("reissue", EVERYONE, 2), ("drop", [], 1), ("idle", [], 1)):
        plan = rotation(site, stage)
        assert (advance(plan), reissued(plan)) == (stage, hosts)
        assert ("stale_pods" in plan.cluster_steps) == (stage == "trust")
        assert having(plan, "yurthub_start") == ([] if stage == "idle" else ["w1"])
        assert trusted(site.apply(plan)) == {cas}
        assert site.plan().host_steps == {}
    assert old not in repr(site.surveys).replace("\\n", "\n")


@pytest.mark.parametrize("stages", [["trust"], ["trust", "reissue"], ["trust", "reissue", "drop"]], ids="-".join)
def test_a_stage_that_was_cut_short_is_finished_before_the_next(stages):
    site = rotated(deployed(), *stages[:-1])
    site.apply(rotation(site, stages[-1]), only=["cp2"])
    plan = rotation(site, "trust")
    assert (advance(plan), plan.helpers["key_holder"]) == (None, ["cp2"])
    assert list(plan.host_steps) == ["cp1", "cp3", "w1", "w2"]
    assert f"at its stage `{stages[-1]}`" in site.plan().warnings[0]
    rotated(site.apply(plan), "reissue", "drop", "idle")
    assert (site.surveys["cp1"].rotation["serial"], trusted(site)) == (4, {1})


def test_a_rotation_whose_end_was_cut_short_does_not_begin_another():
    site = rotated(deployed(), "trust", "reissue", "drop")
    site.apply(rotation(site, "idle"), only=["cp1"])
    plan = rotation(site, "trust")
    assert (advance(plan), list(plan.host_steps)) == (None, ["cp2", "cp3"])


@pytest.mark.parametrize("stage", ["reissue", "drop", "idle"])
def test_no_stage_is_skipped(stage):
    plan = rotation(deployed(), stage)
    assert plan.host_steps == plan.cluster_steps == {}


@pytest.mark.parametrize("stages", [["trust", "reissue"], ["trust", "reissue", "drop"]], ids="-".join)
@pytest.mark.parametrize("listed", [True, False])
def test_the_old_cas_stay_while_a_node_is_out_of_reach(stages, listed):
    site = on_controller(rotated(deployed(), *stages[:-1]), stage=stages[-1])
    site.unreachable.add("w2")
    if not listed:
        site.unlist("w2")
    assert refusal(site, "rotate_ca", confirm="slipway").startswith("w2: unreachable or not in the inventory")


def test_a_rotation_is_refused_without_confirmation_a_cluster_or_a_new_ca():
    site = on_controller(deployed(), stage="trust")
    assert "-e slipway_confirm=slipway" in refusal(site, "rotate_ca")
    assert "Run `site` first" in refusal(on_controller(Site.of(), stage="trust"), "rotate_ca", confirm="slipway")
    on_controller(
        site, supplied={path: site.surveys["cp1"].host.digest(path) for path in (layout.CA, layout.key("ca"))}
    )
    assert "still has the cluster's ca.crt" in refusals(site, "rotate_ca", confirm="slipway")[0]


def test_site_never_replaces_the_clusters_ca_with_a_supplied_one():
    site = on_controller(deployed(), supplied={layout.CA: "another", layout.key("ca"): "another"})
    assert "or run `rotate_ca`" in refusal(site)


def test_only_the_backup_from_before_an_adoption_has_its_objects_taken_over_again():
    site = deployed()
    backup = site.backup()
    assert "retire_objects" not in order(restoring(site, backup).plan("restore"))
    earlier = replace(backup, record={**backup.record, "adopting": True})
    names = order(restoring(site, earlier).plan("restore"))
    assert names.index("control_plane") < names.index("retire_objects") < names.index("worker")
    assert names.index("hand_over_dns") < names.index("dns")
