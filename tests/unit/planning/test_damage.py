from dataclasses import replace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.observation import FileState
from ansible_collections.slipway.k8s.plugins.module_utils.host.records import identity, pending_hooks, salvage
from ansible_collections.slipway.k8s.plugins.module_utils.tasks import survey
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import authority
from benchkit.surveys import Site
from unit.planning.sites import (
    SERVERS,
    arguments,
    deployed,
    having,
    on_controller,
    refusal,
    refusals,
    restarts,
)

ENCRYPTION = layout.ENCRYPTION_CONFIG


def set_file(site, name, path, digest):
    """None removes it."""
    host = site.surveys[name].host
    files = {each: state for each, state in host.files.items() if each != path}
    site.change(name, host=replace(host, files={**files, **({path: FileState(digest, 0o600)} if digest else {})}))
    if path == layout.ROTATION:
        site.change(name, rotation=None)


def lose_record(site, name):
    record = site.surveys[name].identity
    own = {"id": record["id"], "name": record["name"], "fixed": {"slipway_service_cidr": "10.96.0.0/16"}}
    known = own if name in SERVERS else {"id": "", "name": "", "fixed": {}}
    site.change(name, identity=None, remains={**known, "node_name": name, "address": record["address"]})
    return record


def scattered():
    site = deployed()
    lost = layout.key("ca"), layout.SERVICE_ACCOUNT_PUBLIC_KEY, layout.key("front-proxy-ca")
    for host, path in zip(SERVERS, lost, strict=True):
        set_file(site, host, path, None)
    return site


def edited(servers=3):
    site = deployed(servers, 1)
    for host in SERVERS[:servers]:
        set_file(site, host, ENCRYPTION, "edited")
    return site


def test_a_damaged_state_file_is_mended_on_its_host_alone():
    site = deployed()
    site.change("w1", damaged={"/ledger/kubelet.json": True, pending_hooks.PATH: False})
    plan = site.plan()
    assert (list(plan.host_steps), restarts(plan)) == (["w1"], {})
    assert plan.host_steps["w1"]["credentials"].reasons[0] == "put back /ledger/kubelet.json from its copy"
    assert "still owed a hook" in plan.warnings[0]


@pytest.mark.parametrize("hosts", [["w1"], ["cp1"], ["cp1", "cp2", "cp3"], ["cp1", "cp2", "cp3", "w1", "w2"]])
def test_a_lost_record_is_rebuilt_and_the_host_is_no_newcomer(hosts):
    site = deployed()
    records = {host: lose_record(site, host) for host in hosts}
    plan = on_controller(site, new_cluster_id="another").plan(clean_failed_hosts=True)
    assert (having(plan, "credentials"), having(plan, "etcd_join"), having(plan, "undo")) == (hosts, [], [])
    assert restarts(plan) == {}
    for host, record in records.items():
        assert {**arguments(plan, host, "credentials")["identity"], "revision": 0} == {**record, "revision": 0}
        assert identity.PATH in plan.host_steps[host]["credentials"].reasons[0]


def test_a_lone_host_without_its_record_still_keeps_its_ranges():
    site = deployed(1, 0)
    lose_record(site, "cp1")
    assert "cannot change from 10.96.0.0/16" in refusal(site, service_cidr="10.97.0.0/16")


def test_another_clusters_host_that_has_lost_its_record_is_neither_taken_nor_wiped():
    site = deployed()
    site.surveys["w2"] = deployed(cluster_id="cluster-2").surveys["w2"]
    lose_record(site, "w2")
    assert refusals(site)[0].startswith("w2: ")
    for operation in ("delete", "cleanup"):
        plan = site.plan(operation, nodes="w2", confirm="slipway")
        assert "w2" not in plan.host_steps
        assert "w2: the machine is no member of this cluster" in plan.warnings[0]


def test_every_unit_can_be_salvaged():
    site = Site.of(virtual_ip="198.18.9.9", backup_schedule="daily").add("lb1", "loadbalance").add("w1", "yurt_edge")
    entries = [
        entry for each in (site.run(), deployed()) for s in each.surveys.values() for entry in s.host.ledger.values()
    ]
    assert {entry.name: entry.unit for entry in entries if entry.unit}.items() <= salvage.UNITS.items()
    assert set(salvage.KEYS) == set(authority.paths(manages_etcd=True))


def test_each_key_comes_from_a_host_that_has_it():
    site = scattered()
    plan = site.plan()
    assert (plan.helpers["key_holder"], plan.helpers["key_lenders"]) == (["cp1"], ["cp2"])
    assert plan.cluster_steps["lend_keys"].arguments["paths"] == {"cp2": [layout.key("ca")]}
    assert arguments(plan, "cp2", "credentials")["copies"] == [layout.SERVICE_ACCOUNT_PUBLIC_KEY]
    assert site.apply(plan).plan().host_steps == {}


def test_a_backup_borrows_the_keys_that_its_host_lacks():
    plan = on_controller(scattered(), backup_file="/backups").plan("backup", backup_plaintext=True)
    assert plan.cluster_steps["backup"].arguments["lent"] == [layout.key("ca")]


def test_the_host_with_the_last_copy_of_a_key_is_not_deleted():
    site = scattered()
    set_file(site, "cp3", layout.key("ca"), None)
    assert "no other control-plane host has /etc/kubernetes/pki/ca.key" in refusal(site, "delete", nodes="cp2")


@pytest.mark.parametrize("stages", [[], ["trust"], ["trust", "reissue"]])
def test_the_mark_of_a_rotation_is_worked_out_from_the_ledger(stages):
    site = deployed(1, 0)
    for stage in stages:
        on_controller(site, stage=stage).run("rotate_ca", confirm="slipway")
    set_file(site, "cp1", layout.ROTATION, "damaged")
    plan = site.plan()
    assert plan.cluster_steps["authority"].arguments["rebuilt"] == {layout.ROTATION: site.keys[layout.ROTATION]}
    assert plan.cluster.keys.stage == ["idle", *stages][-1]


def test_a_key_file_that_was_changed_on_its_only_host_is_named_and_can_be_accepted():
    site = edited(servers=1)
    for confirm in ("", "slipway"):
        problem = refusal(site, confirm=confirm)
        assert problem.startswith(f"cp1: {ENCRYPTION} was changed") and f"slipway_confirm={ENCRYPTION}" in problem
    plan = site.plan(confirm=ENCRYPTION)
    assert plan.cluster_steps["authority"].arguments["accepted"] == [ENCRYPTION]
    assert restarts(plan) == {"cp1": {"kube-apiserver"}}


def test_a_changed_key_file_stops_no_backup_and_no_removal_of_a_worker():
    site = on_controller(edited(), backup_file="/backups")
    assert "is saved as it is now" in site.plan("backup", backup_plaintext=True).warnings[0]
    assert "clean" in site.plan("delete", nodes="w1").host_steps["w1"]


def test_a_change_is_accepted_only_if_all_hosts_answer_and_agree():
    site = edited()
    site.unreachable.add("cp3")
    assert "cp3 may have it" in refusal(site)
    assert "needs every control-plane host" in refusal(site, confirm=ENCRYPTION)
    site.unreachable.clear()
    set_file(site, "cp3", ENCRYPTION, "otherwise")
    assert "not in the same way" in refusal(site, confirm=ENCRYPTION)


def test_a_key_that_no_host_has_is_named():
    site = deployed(1, 1)
    set_file(site, "cp1", layout.key("ca"), None)
    assert refusal(site, confirm=layout.key("ca")).startswith(f"cp1: {layout.key('ca')} is missing or empty")


@pytest.mark.parametrize("path", [layout.KUBELET_CLIENT_CERTIFICATE, layout.KUBELET_SERVING_CERTIFICATE])
def test_a_kubelets_damaged_certificate_is_issued_by_the_controller(path):
    site = deployed()
    site.change("w1", certificates={**site.surveys["w1"].certificates, path: survey.DAMAGED})
    plan = site.plan()
    assert plan.host_steps["w1"]["credentials"].reasons[0].endswith("it is damaged")
    assert ("bootstrap_token" in plan.cluster_steps, restarts(plan)) == (False, {"w1": {"kubelet"}})


def corrupt(site, host, **more):
    site.change_unit(host, "etcd", state="activating")
    site.change(host, etcd_damage="invalid database", **more)
    return site


def test_a_corrupt_member_joins_anew():
    site = corrupt(deployed(), "cp2")
    plan = site.plan()
    assert plan.cluster_steps["etcd_prune"].arguments["names"] == {site.address("cp2"): "cp2"}
    assert "its data is damaged (invalid database)" in plan.host_steps["cp2"]["etcd_join"].reasons[0]


def test_no_member_is_rebuilt_without_a_quorum_or_room():
    assert refusal(corrupt(deployed(1, 0), "cp1")).endswith("is damaged (invalid database)). Use `restore`.")
    site = corrupt(deployed(), "cp2")
    site.unreachable.add("cp3")
    assert "cp3 is unreachable). Bring them into the run" in refusal(site)
    assert "make room: 3 MiB free" in refusal(corrupt(deployed(), "cp2", etcd_lacks_room="3 MiB free"))


@pytest.mark.parametrize("operation", ["site", "join", "delete", "backup", "rotate_ca", "convert"])
def test_an_unfinished_restore_blocks_other_runs(operation):
    site = on_controller(deployed(), backup_file="/backups", stage="trust")
    site.variables["backup_plaintext"] = True
    site.change("cp1", unfinished_restore="the backup of today")
    site.stop("cp1", "etcd")
    problem = refusal(site, operation, nodes="w1", confirm="slipway")
    assert problem.startswith("cp1: a restore is unfinished") and "with the backup of today" in problem


def test_an_unfinished_restore_is_shown_and_can_be_finished_or_cleaned_up():
    site = deployed()
    on_controller(site, backup=site.backup()).change("cp1", unfinished_restore="its backup")
    assert "a restore is unfinished" in site.plan("status").status["attention"][0]
    assert having(site.plan("restore", confirm="slipway", backup_file="x"), "restore_finish") == SERVERS
    assert "cp1" in having(site.plan("cleanup", confirm="slipway"), "clean")


def test_hosts_of_another_cluster_raise_no_alarm_about_the_quorum():
    site = deployed()
    for host in ("cp1", "cp2"):
        site.surveys[host] = deployed(cluster_id="cluster-2", cluster_name="other").surveys[host]
    assert all("belongs to another cluster" in problem for problem in refusals(site))
