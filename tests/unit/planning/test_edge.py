import json
from dataclasses import replace
from datetime import timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.components import worker, yurthub
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.plan import ForeignCluster
from benchkit.surveys import Site, link
from unit.planning.sites import arguments, deployed, having, on_controller, refusal, restarts

HUB = {"yurthub_start", "yurthub", "kubelet_redirect"}


def marks(plan):
    return {name: node["mode"] for name, node in plan.cluster_steps["edge_nodes"].arguments["nodes"].items()}


@pytest.mark.parametrize(
    ("mode", "more"), [("edge", {"edge_proxy", "edge_dns", "edge_network", "network_policy"}), ("cloud", set())]
)
@pytest.mark.parametrize(("version", "kubelet"), [("1.34.3", set()), ("1.36.0", {"worker"})])
def test_convert_changes_only_its_node_and_site_keeps_it(mode, more, version, kubelet):
    site = deployed(kubernetes_version=version)
    plan = site.plan("convert", nodes="w1", yurt_mode=mode)
    assert {host: set(steps) for host, steps in plan.host_steps.items()} == {
        "w1": {"credentials", "binaries", *HUB, *more, *kubelet}
    }
    assert not having(plan, "drain")
    assert marks(plan) == {"w1": mode}
    assert list(plan.cluster_steps["hub_certificates"].arguments["nodes"]) == ["w1"]
    assert arguments(plan, "w1", "yurthub")["servers"] == [f"https://198.18.0.{each}:6443" for each in (1, 2, 3)]
    again = site.apply(plan).plan()
    assert (again.host_steps, marks(again)) == ({}, {"w1": mode})


def test_convert_revert_convert():
    site = deployed()
    before = site.surveys["w1"].host
    plan = site.run("convert", nodes="w1").plan("revert", nodes="w1")
    assert {"unredirect", "retire_yurthub", "retire_coredns"} <= plan.host_steps["w1"].keys()
    assert marks(plan) == {"w1": "none"}
    assert site.apply(plan).surveys["w1"].host.ledger == before.ledger
    assert site.plan("convert", nodes="w1").host_steps["w1"].keys() >= HUB


def test_reverting_a_plain_node_only_clears_its_marks():
    plan = deployed().plan("revert", nodes="w1")
    assert (plan.host_steps, marks(plan)) == ({}, {"w1": "none"})


def test_site_finishes_a_revert_that_was_cut_short():
    site = deployed()
    record = site.surveys["w1"].identity
    site.run("convert", nodes="w1").change("w1", identity=record)
    plan = site.plan()
    assert (having(plan, "retire_yurthub"), marks(plan)) == (["w1"], {"w1": "none"})


def test_revert_names_the_inventory_entries_that_would_undo_it():
    (advice,) = deployed().add("w1", "yurt_edge").run().plan("revert").advice
    assert advice.endswith("`site` will convert them again: w1.")


def test_a_new_edge_node_may_be_on_another_network_and_is_awaited_after_its_hub():
    site = deployed().add("far", "yurt_edge")
    site.change_facts("far", addresses=[link("192.168.7.5", 24)], routes=[])
    plan = site.plan()
    assert arguments(plan, "far", "worker")["only"] == "kubelet"
    assert arguments(plan, "far", "edge_proxy")["through_hub"]
    assert [
        name for name, each in plan.cluster_steps["nodes"].arguments["nodes"].items() if not each["wait_ready"]
    ] == ["far"]
    assert site.apply(plan).plan().host_steps == {}


def test_a_hub_follows_the_control_plane_without_new_certificates():
    plan = deployed().run("convert", nodes="w1").add("cp4", "control_plane").plan()
    assert "yurthub" in restarts(plan)["w1"]
    assert having(plan, "yurthub_start") == []


def test_a_hubs_certificate_is_renewed():
    site = deployed().run("convert", nodes="w1")
    site.wait(timedelta(days=340))
    assert "last twelfth" in site.plan().host_steps["w1"]["yurthub_start"].reasons[0]


@pytest.mark.parametrize("token", ["", "abcdef.0123456789abcdef"])
def test_a_token_is_made_and_dropped_only_if_none_is_given(token):
    plan = deployed().plan("convert", nodes="w1", yurthub_bootstrap="token", yurthub_token=token)
    assert (
        ("hub_token" in plan.cluster_steps) == plan.cluster_steps["edge_nodes"].arguments["drop_tokens"] == (not token)
    )


@pytest.mark.parametrize(
    ("change", "joins"),
    [
        ({"yurthub_args": {"v": 3}}, False),
        ({"yurthub_form": "pod"}, False),
        ({"yurthub_servers": "https://api.example:6443,https://198.18.0.1:6443/"}, False),
        ({"yurthub_servers": "https://198.18.0.2:6443"}, True),
        ({"yurthub_servers": "https://198.18.0.1:443"}, True),
    ],
)
def test_a_token_hub_joins_again_only_when_it_loses_the_server_that_it_joined_at(change, joins):
    site = deployed().run("convert", nodes="w1", yurthub_bootstrap="token")
    plan = site.plan(yurthub_bootstrap="token", **change)
    assert "yurthub" in plan.host_steps["w1"]
    assert ("yurthub_start" in plan.host_steps["w1"]) == ("hub_token" in plan.cluster_steps) == joins


@pytest.mark.parametrize("form", ["service", "pod"])
def test_a_token_hub_joins_again_if_a_run_ended_after_its_host_got_a_new_ca(form):
    site = deployed(yurthub_bootstrap="token", yurthub_form=form).run("convert", nodes="w1")
    site.change("w1", hub_has_old_ca=True)
    plan = site.plan()
    assert (having(plan, "yurthub_start"), "hub_token" in plan.cluster_steps) == (["w1"], True)
    assert site.apply(plan).plan().host_steps == {}


@pytest.mark.parametrize(
    ("bootstrap", "path"), [("token", layout.HUB_CLIENT_CERTIFICATE), ("kubelet", layout.HUB_SERVING_CERTIFICATE)]
)
def test_a_hub_does_not_keep_the_certificate_of_another_name(bootstrap, path):
    site = deployed(yurthub_bootstrap=bootstrap).run("convert", nodes="w1,w2")
    site.change("w1", certificates={**site.surveys["w1"].certificates, path: site.surveys["w2"].certificates[path]})
    plan = site.plan()
    assert having(plan, "yurthub_start") == ["w1"]
    assert "another name" in plan.host_steps["w1"]["yurthub_start"].reasons[0]


@pytest.mark.parametrize("has_certificates", [True, False])
def test_an_interrupted_change_keeps_the_certificates_that_a_hub_has(has_certificates):
    site = deployed(yurthub_bootstrap="token").run("convert", nodes="w1")
    site.change_entry("w1", "yurthub", settled=False)
    if not has_certificates:
        held = site.surveys["w1"].certificates
        site.change("w1", certificates={path: held[path] for path in held if not path.startswith(layout.HUB_DIR)})
    steps = site.plan().host_steps["w1"]
    assert "yurthub" in steps
    assert ("yurthub_start" not in steps) == has_certificates


def test_a_hub_that_changes_to_a_token_joins():
    assert having(deployed().run("convert", nodes="w1").plan(yurthub_bootstrap="token"), "yurthub_start") == ["w1"]


def test_a_hub_that_becomes_a_pod_leaves_no_service():
    site = deployed().run("convert", nodes="w1").run(yurthub_form="pod")
    assert site.surveys["w1"].host.ledger.keys() & {"yurthub", "yurthub-pod"} == {"yurthub-pod"}


@pytest.mark.parametrize(
    ("variables", "text"),
    [
        ({"nodes": ""}, "slipway_nodes is not set"),
        ({"nodes": "w9"}, "w9, which is not in the inventory"),
        ({"nodes": "cp1"}, "cannot be an edge node"),
        ({"nodes": "w1", "limit": ["w2"]}, "which --limit leaves out"),
        ({"nodes": "w1", "yurthub_version": "1.6.1"}, "published only as an image"),
        ({"nodes": "w1", "yurthub_servers": "http://127.0.0.1:10261"}, "an https:// URL"),
        ({"nodes": "w1", "yurthub_servers": "https://198.18.0.4:10268"}, "not the hub's own"),
    ],
)
def test_a_conversion_is_refused(variables, text):
    assert text in refusal(deployed(), "convert", **variables)


def test_a_node_must_be_a_ready_member_in_one_mode():
    site = deployed()
    site.change("cp1", nodes={"w1": {"address": site.address("w1"), "ready": False}})
    assert "not Ready" in refusal(site, "convert", nodes="w1")
    assert "not a node of this cluster" in refusal(deployed().add("w3", "worker"), "convert", nodes="w3")
    assert "in both yurt_edge and yurt_cloud" in refusal(deployed().add("w1", "yurt_edge", "yurt_cloud"))


def foreign(version="1.34.3", address="198.18.0.1"):
    site = Site().add("n1", "yurt_edge")
    kubelet = {"obstacles": [], "static_pod_dir": "/etc/kubernetes/manifests", "server": "https://198.18.0.9:6443"}
    site.change("n1", kubelet=kubelet)
    nodes = {"n1": {"address": address, "ready": True}}
    return on_controller(site, foreign=ForeignCluster("admin.conf", version, ["https://api.example:6443"], nodes))


def test_on_a_foreign_cluster_only_the_hub_and_the_redirect_are_ours():
    plan = foreign().plan("convert")
    assert plan.host_steps["n1"].keys() == {"binaries", *HUB}
    assert arguments(plan, "n1", "yurthub")["servers"] == ["https://198.18.0.9:6443", "https://api.example:6443"]


def test_on_a_foreign_cluster_a_run_every_three_months_renews_the_hub_in_time():
    own = deployed().run("convert", nodes="w1").surveys["w1"]
    site = foreign()
    hub = {name: entry for name, entry in own.host.ledger.items() if name in yurthub.NAMES}
    site.change("n1", host=replace(site.surveys["n1"].host, ledger=hub, units=own.host.units))
    site.change("n1", certificates=own.certificates)
    site.wait(timedelta(days=365 - 92))
    assert "last third" in site.plan("convert").host_steps["n1"]["yurthub_start"].reasons[0]


def test_a_foreign_cluster_must_be_recent_and_have_this_host_as_its_node():
    assert "needs 1.28 or later" in refusal(foreign(version="1.27.9"), "convert")
    assert "which is not this host" in refusal(foreign(address="198.18.0.7"), "convert")


@pytest.mark.parametrize("mode", ["edge", "cloud"])
def test_a_kubelet_stops_streaming_lists_in_the_restart_that_upgrades_it(mode):
    site = Site.of(1, 2, kubernetes_version="1.34.3").run().run("convert", nodes="w1", yurt_mode=mode)
    plan = site.plan(kubernetes_version="1.35.0")
    kubelets = {name: worker.components(worker.Spec(**arguments(plan, name, "worker")))[0] for name in ("w1", "w2")}
    gates = {name: json.loads(each.files[0].content).get("featureGates") for name, each in kubelets.items()}
    assert gates == {"w1": {"WatchListClient": False}, "w2": None}
