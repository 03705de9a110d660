"""Who enforces NetworkPolicies, when the operator is asked, and what is said where nobody does."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.components import network_policy, worker
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.work.policy_steps import PARTLY, UNENFORCED, UNKNOWN
from benchkit.surveys import Site
from unit.planning.sites import (
    EVERYONE,
    arguments,
    deployed,
    having,
    on_controller,
    order,
    refusal,
    restarts,
    taking,
    versions,
)

LACKS = "slipway_bundle lacks kube-router"


def earlier(control_plane=3, workers=2, policies=()):
    """A cluster that has never had kube-router, and whose operator has said nothing."""
    site = deployed(control_plane, workers, bundle="old.tar")
    del site.variables["bundle"]
    site.network_policies, site.policy_warning = list(policies), ""
    return site


def enforcing(site):
    return list(versions(site, "kube-router"))


def said(plan, words):
    return any(words in each for each in plan.warnings)


@pytest.mark.parametrize("network", ["bridge", "flannel"])
def test_a_new_cluster_enforces_them_on_every_node_once_that_is_registered(network):
    site = Site.of(network=network)
    plan = site.plan()
    assert having(plan, "network_policy") == EVERYONE
    assert all(kept_by(plan, host, "network_policy", network_policy).awaits for host in EVERYONE)
    assert order(plan).index("worker") < order(plan).index("network_policy") < order(plan).index("nodes")
    again = site.apply(plan).plan()
    assert not again.host_steps and "policy_warning" not in {*plan.cluster_steps, *again.cluster_steps}
    assert not said(site.plan("status"), "NetworkPolicy")


def kept_by(plan, host, step, kind):
    return kind.components(kind.Spec(**arguments(plan, host, step)))[0]


@pytest.mark.parametrize("group", ["yurt_edge", "yurt_cloud"])
def test_a_kubelet_that_is_down_with_its_hub_need_not_report_before_the_hub_is_back(group):
    site = deployed().add("w1", group).run()
    site.stop("w1", "kubelet")
    site.stop("w1", "yurthub")
    plan = site.plan()
    assert order(plan).index("worker") < order(plan).index("yurthub")
    assert not kept_by(plan, "w1", "worker", worker).gates


def test_kube_router_awaits_its_node_also_beside_a_kubelet_that_runs():
    site = deployed()
    site.stop("w1", "kube-router")
    (awaited,) = kept_by(site.plan(), "w1", "network_policy", network_policy).awaits
    assert (awaited.name, awaited.address) == ("w1", site.address("w1"))


def test_a_live_cluster_gets_it_by_a_canary_and_nothing_restarts():
    site = earlier()
    plan = site.plan()
    assert (plan.canaries, sorted(taking(plan, "network_policy", "turns"))) == (["w1"], EVERYONE)
    assert not restarts(plan)
    assert enforcing(site.apply(plan)) == EVERYONE


def test_one_that_holds_policies_is_asked_and_either_answer_lasts():
    site = earlier(policies=["shop/deny", "shop/web"])
    assert "shop/deny, shop/web. Read docs/network-policy.md, and set slipway_network_policy" in refusal(site)
    assert said(site.plan("status"), "no NetworkPolicy is enforced there")
    for answer, nodes, warning in (("yes", EVERYONE, ""), ("no", [], UNENFORCED)):
        answered = site.copy().run(network_policy=answer)
        assert (enforcing(answered), answered.policy_warning) == (nodes, warning)
        assert not answered.plan().host_steps and "policy_warning" not in answered.plan().cluster_steps


def test_one_whose_policies_cannot_be_listed_waits_for_a_later_run():
    site = earlier(1, 1, ["shop/deny"])
    site.stop("cp1", "kube-apiserver")
    plan = site.plan()
    assert not having(plan, "network_policy") and said(plan, "no API server has said which policies")
    assert having(site.plan(network_policy=True), "network_policy") == ["cp1", "w1"]


def test_a_node_joins_as_the_others_are():
    for site, nodes in ((earlier(policies=["shop/deny"]), []), (deployed(), ["w3"])):
        assert having(site.add("w3", "worker").plan("join", nodes="w3"), "network_policy") == nodes


def test_the_api_warns_until_a_run_has_reached_every_node():
    site = earlier()
    for limit in (["w1"], ["cp1", "cp2", "cp3"]):
        assert site.apply(site.plan(limit=limit)).policy_warning == PARTLY
    assert said(site.plan("status"), "w2: no NetworkPolicy is enforced there")
    assert site.run().policy_warning == ""
    assert "policy_warning" not in site.plan(limit=["w1"]).cluster_steps


def test_false_takes_it_away_and_true_brings_it_back():
    site = deployed().run(network_policy=False)
    assert (enforcing(site), site.policy_warning) == ([], UNENFORCED)
    assert said(site.plan(), "slipway_network_policy is not set, so it stays as it is")
    assert said(site.plan("status"), "enforces no NetworkPolicy in this cluster: slipway_network_policy is false")
    assert (enforcing(site.run(network_policy=True)), site.policy_warning) == (EVERYONE, "")


def test_an_older_bundle_deploys_with_a_warning_unless_policies_are_demanded():
    site = Site.of(bundle="old.tar")
    plan = site.plan()
    assert not having(plan, "network_policy") and said(plan, LACKS)
    assert site.copy().apply(plan).policy_warning == UNENFORCED
    assert LACKS in refusal(site, network_policy=True)
    assert having(on_controller(site, held_versions={"kube_router": ["2.11.1"]}).plan(), "network_policy") == EVERYONE


def test_an_older_bundle_takes_it_from_no_node_and_spares_no_new_one():
    plan = deployed().add("w3", "worker").plan(bundle="old.tar")
    assert having(plan, "network_policy") == ["w3"]


@pytest.mark.parametrize(
    ("variables", "is_held"),
    [({}, True), ({"network_policy": False}, False), ({"network": "calico"}, False), ({"bundle": "old.tar"}, False)],
)
def test_a_bundle_holds_it_with_ipset_where_it_is_wanted_and_to_be_had(variables, is_held):
    plan = Site.of(1, 0, **variables).plan("bundle")
    bundle, packages = plan.cluster_steps["bundle"].arguments, arguments(plan, "cp1", "collect_packages")["packages"]
    assert {"kube-router" in bundle["releases"], "kube_router" in bundle["versions"], "ipset" in packages} == {is_held}


@pytest.mark.parametrize("network", ["custom", "none"])
def test_a_network_of_the_operators_is_doubted_until_they_vouch_for_it(network):
    site = deployed(network=network)
    assert (enforcing(site), site.policy_warning) == ([], UNKNOWN)
    assert said(site.plan("status"), "up to your own pod network")
    assert (enforcing(site.run(network_policy=True)), site.policy_warning) == ([], "")
    assert not site.plan().host_steps and site.run().policy_warning == ""
    assert site.run(network_policy=False).policy_warning == UNENFORCED


def test_calico_enforces_them_whatever_is_set():
    site = deployed(network="calico")
    assert (enforcing(site), site.policy_warning) == ([], "")
    assert said(site.plan(network_policy=False), "Calico enforces NetworkPolicies all the same")


@pytest.mark.parametrize(("make", "nodes"), [(deployed, EVERYONE), (earlier, [])])
def test_a_restore_onto_bare_hosts_enforces_them_if_the_saved_cluster_did(make, nodes):
    site = make()
    backup = site.backup()
    # Release 0.1.0 did not note it.
    del backup.versions["kube_router"]
    for name in EVERYONE:
        site.wipe(name)
    plan = on_controller(site, backup=backup).plan("restore", backup_file="saved", confirm="slipway")
    assert having(plan, "network_policy") == nodes


def with_rules(site, *rules):
    lines = [":INPUT ACCEPT", ":FORWARD DROP", *rules]
    site.change_facts("w1", iptables_backend="nft", packet_filters={"iptables": {"iptables-nft": lines}})
    return site


@pytest.mark.parametrize("rule", ["-A FORWARD -d 192.0.2.0/24 -j DROP", "-A INPUT -p udp -m udp --dport 161 -j REJECT"])
def test_rules_that_pods_would_no_longer_meet_are_not_passed_in_silence(rule):
    assert "w1: with kube-router, the traffic of a node's own pods no longer meets" in refusal(
        with_rules(earlier(), rule)
    )
    assert said(with_rules(earlier(), rule).plan(network_policy=True), rule)
    assert said(with_rules(Site.of(), rule).plan(), rule)
    assert not said(with_rules(deployed(), rule).plan(), rule)


def test_rules_that_never_met_pods_are_no_obstacle():
    site = with_rules(earlier(), "-A INPUT -s 192.0.2.9/32 -j DROP", "-A FORWARD -j REJECT")
    assert not said(site.plan(), "iptables")


def test_a_node_on_which_it_would_do_harm_or_fail_is_refused():
    native = {"chain": {"family": "ip", "table": "filter", "name": "input", "hook": "input", "policy": "accept"}}
    other = {"program": "kube-router", "port": 20244, "protocol": "tcp", "address": "0.0.0.0"}
    cases = {
        "table `ip filter` has rules": {"iptables_backend": "nft", "packet_filters": {"nftables": [native]}},
        "a kube-router runs there": {"listeners": [other]},
        "lacks xt_physdev": {"lacking_modules": {"names": ["xt_physdev"], "package": "", "obstacle": ""}},
    }
    for words, facts in cases.items():
        site = Site.of()
        site.change_facts("w1", **facts)
        assert words in refusal(site) and "set slipway_network_policy to false" in refusal(site)
        assert site.plan(network_policy=False).host_steps


def test_only_an_edge_node_keeps_its_rules_for_a_boot():
    site = deployed().run("convert", nodes="w1")
    assert [name for name, each in site.surveys.items() if "policy-memory" in each.host.ledger] == ["w1"]
    assert not site.run("revert", nodes="w1").surveys["w1"].serves("policy-memory")


@pytest.mark.parametrize(
    ("operation", "more"),
    [("join", {"nodes": "cp3"}), ("delete", {"nodes": "cp3"}), ("rotate_ca", {"confirm": "slipway"})],
)
def test_the_api_warns_whichever_run_takes_it_away(operation, more):
    site = on_controller(deployed(), stage="trust").run(operation, network_policy=False, **more)
    assert (enforcing(site), site.policy_warning) == ([], UNENFORCED)


@pytest.mark.parametrize(("is_on", "warning"), [(False, UNENFORCED), (True, "")])
def test_a_restore_does_not_leave_the_warning_as_the_backup_had_it(is_on, warning):
    site = deployed().run(network_policy=not is_on)
    on_controller(site, backup=site.backup()).run(network_policy=is_on)
    plan = site.plan("restore", backup_file="saved", confirm="slipway")
    assert plan.cluster_steps["policy_warning"].arguments == {"message": warning} and "policy_warning" in order(plan)


def test_the_api_does_not_call_a_policy_harmless_while_some_nodes_still_enforce_it():
    site = deployed()
    assert site.apply(site.plan(limit=["w1"], network_policy=False)).policy_warning == PARTLY
    assert site.run(network_policy=False).policy_warning == UNENFORCED


def test_a_node_that_the_first_run_left_out_does_not_lose_its_rules_unasked():
    site = with_rules(earlier(), "-A FORWARD -d 192.0.2.0/24 -j DROP")
    site.apply(site.plan(limit=["cp1"]))
    assert "w1: with kube-router, the traffic of a node's own pods no longer meets" in refusal(site)
    assert "w1" in having(site.plan(network_policy=True), "network_policy")


def test_a_first_deploy_that_was_cut_short_is_finished_in_spite_of_such_rules():
    site = with_rules(Site.of(), "-A FORWARD -d 192.0.2.0/24 -j DROP")
    plan = site.plan()
    del plan.host_steps["w1"]["network_policy"]
    site.apply(plan).change("w1", unproved=True)
    assert having(site.plan(), "network_policy") == ["w1"]
