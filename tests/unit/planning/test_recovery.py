"""Records rebuilt from real unit files, and keys and passphrases that differ between hosts."""

from dataclasses import replace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.resources import UNIT_DIR
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.unit_file import all_files
from ansible_collections.slipway.k8s.plugins.module_utils.host.records import salvage
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.specs import host_specs
from benchkit.surveys import Site
from unit.planning.sites import (
    arguments,
    deployed,
    having,
    refusal,
    refusals,
    restarts,
)
from unit.planning.test_damage import ENCRYPTION, lose_record, set_file

RANGES = {
    "ipv4": {},
    "ipv6": {"pod_cidr": "fd00:1::/56", "service_cidr": "fd00:2::/112"},
    "dual": {"pod_cidr": "10.244.0.0/16,fd00:1::/56", "service_cidr": "10.96.0.0/16,fd00:2::/112"},
}


def remains_of(site, name, folder, monkeypatch):
    cluster = site.plan().cluster
    for part in host_specs.slices(cluster, cluster.hosts[name], site.controller):
        for file in (file for component in part.components for file in all_files(component)):
            if file.path.rpartition("/")[0] == UNIT_DIR:
                (folder / file.path.rpartition("/")[2]).write_text(file.content)
    monkeypatch.setattr(salvage, "UNIT_DIR", str(folder))
    monkeypatch.setattr(salvage, "ETCD_MEMBERSHIP", str(folder / "none"))
    return salvage.identity()


@pytest.mark.parametrize(
    ("group", "ranges"),
    [*((group, "ipv4") for group in ("loadbalance", "yurt_edge", "yurt_cloud")), ("etcd", "ipv6"), ("worker", "dual")],
)
def test_the_record_of_any_kind_of_host_is_rebuilt(group, ranges, tmp_path, monkeypatch):
    site = Site.of(1, 1, **RANGES[ranges]).add("x1", group).run()
    record = site.surveys["x1"].identity
    site.change("x1", identity=None, remains=remains_of(site, "x1", tmp_path, monkeypatch))
    plan = site.plan(clean_failed_hosts=True)
    assert {host: list(steps) for host, steps in plan.host_steps.items()} == {"x1": ["credentials"]}
    assert arguments(plan, "x1", "credentials")["identity"] == record


def test_a_control_plane_of_the_operators_playbook_is_not_taken_for_a_cluster_that_lost_its_record():
    site = deployed(1, 0)
    lose_record(site, "cp1")
    host = site.surveys["cp1"].host
    site.change("cp1", host=replace(host, ledger={name: it for name, it in host.ledger.items() if name != "trust"}))
    assert having(site.plan("cleanup", confirm="slipway"), "clean") == []


def lose_pki(site, name):
    lost = [path for path in site.surveys[name].host.files if path.startswith(f"{layout.PKI_DIR}/")]
    for path in lost:
        set_file(site, name, path, None)
    site.change(
        name, certificates={path: it for path, it in site.surveys[name].certificates.items() if path not in lost}
    )
    return site


def test_a_server_without_its_whole_pki_folder_gets_the_clusters_keys_and_keeps_its_data():
    site = lose_pki(deployed(), "cp1")
    site.change("cp1", problems=dict.fromkeys(("etcd", "kube-apiserver"), "no such file"))
    plan = site.plan()
    assert (plan.cluster_steps["authority"].arguments["source"], plan.helpers["key_holder"]) == ("host", ["cp2"])
    assert (list(plan.host_steps), having(plan, "etcd_join")) == (["cp1"], [])
    assert site.apply(plan).plan().host_steps == {}


def test_no_new_keys_are_made_for_a_lone_server_without_its_pki_folder():
    assert all("Put it back from a backup" in problem for problem in refusals(lose_pki(deployed(1, 1), "cp1")))


def test_a_ca_that_was_replaced_on_one_server_is_put_back():
    site, other = deployed(), deployed(cluster_id="cluster-2")
    for path in (layout.CA, layout.key("ca")):
        site.put_file("cp1", path, other.keys[path])
    site.change("cp1", certificates={**site.surveys["cp1"].certificates, layout.CA: other.keys[layout.CA]})
    plan = site.plan()
    assert (list(plan.host_steps), plan.cluster.ca()) == (["cp1"], site.keys[layout.CA])
    assert arguments(plan, "cp1", "credentials")["copies"] == [layout.CA, layout.key("ca")]


def accepted_on(*hosts):
    site = deployed()
    site.keys[ENCRYPTION] += "# with a new key\n"
    for host in ("cp1", "cp2", "cp3"):
        site.put_file(host, ENCRYPTION, site.keys[ENCRYPTION])
    return site.apply(site.plan(confirm=ENCRYPTION), only=hosts)


def test_a_server_that_is_back_from_a_snapshot_does_not_spread_its_old_encryption_key():
    site = accepted_on("cp1", "cp2", "cp3")
    site.surveys["cp1"] = deployed().surveys["cp1"]
    assert f"{ENCRYPTION} was changed, and not in the same way" in refusal(site, confirm=ENCRYPTION)
    set_file(site, "cp1", ENCRYPTION, None)
    plan = site.plan()
    assert (having(plan, "credentials"), restarts(plan)) == (["cp1"], {"cp1": {"kube-apiserver"}})


def test_an_acceptance_that_was_cut_short_is_finished():
    assert having(accepted_on("cp2").plan(), "credentials") == ["cp1", "cp3"]
