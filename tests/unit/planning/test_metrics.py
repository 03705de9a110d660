"""slipway_expose_metrics, from the inventory to the relays and the Services."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.kube import metrics
from benchkit.surveys import Site
from unit.planning.sites import EVERYONE, SERVERS, arguments, deployed, having, order, refusal, restarts, rolled


def services(plan):
    return plan.cluster_steps["metrics_services"].arguments


def test_a_cluster_without_it_has_no_step_for_it():
    assert not [name for name in order(Site.of().plan()) if "metrics" in name]


def test_only_the_two_that_get_a_certificate_restart():
    plan = deployed().plan(expose_metrics=True)
    assert restarts(plan) == {host: {"kube-controller-manager", "kube-scheduler"} for host in SERVERS}
    assert rolled(plan, "control_plane") == SERVERS and having(plan, "metrics") == EVERYONE
    leaves = arguments(plan, "cp1", "credentials")["leaves"]
    assert {(leaf["name"], *leaf["usages"]) for leaf in leaves} == {
        ("controller-manager-serving", "server"),
        ("scheduler-serving", "server"),
    }


def test_an_etcd_host_that_is_no_node_gets_only_what_its_guard_needs():
    site = Site.of(1, 1, renew_certificates=False).add("etcd1", "etcd").run()
    plan = site.plan(expose_metrics=True)
    sent = arguments(plan, "etcd1", "credentials")
    assert (sent["copies"], [leaf["name"] for leaf in sent["leaves"]]) == ([layout.CA], ["metrics-guard"])
    assert services(plan)["members"]["etcd"] == {site.address("etcd1"): ""}
    assert order(plan).index("metrics_services") < order(plan).index("metrics")
    assert not site.apply(plan).plan().host_steps


def test_the_firewall_is_opened():
    site = deployed()
    site.change_facts("cp1", ufw_enabled=True)
    ports = arguments(site.plan(expose_metrics=True), "cp1", "open_ports")["ports"]
    assert {"2381/tcp", "10249/tcp", "10257/tcp", "10259/tcp"} <= set(ports)


def test_unset_it_stays_and_follows_joins_and_deletions():
    site = deployed().run(expose_metrics=True)
    assert not site.plan().host_steps and any("slipway_expose_metrics" in each for each in site.plan().warnings)
    assert services(site.plan("delete", nodes="w2"))["leaving"] == ["w2"]
    assert sorted(services(site.plan("delete", nodes="cp3"))["members"]["etcd"].values()) == ["cp1", "cp2"]
    joining = site.add("w3", "worker").plan("join", nodes="w3")
    assert having(joining, "metrics") == ["w3"] and services(joining)["exposed"]


def test_off_the_relay_frees_its_ports_before_a_program_takes_one():
    site = deployed().run(expose_metrics=True)
    plan = site.plan(expose_metrics=False, scheduler_args={"bind-address": "0.0.0.0"})
    assert having(plan, "retire_metrics") == EVERYONE and not services(plan)["exposed"]
    assert order(plan).index("retire_metrics") < order(plan).index("control_plane")
    assert not site.run(expose_metrics=False).plan().host_steps


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("etcd_args", {"listen-metrics-urls": "http://0.0.0.0:2381"}),
        ("controller_manager_args", {"bind_address": "0.0.0.0"}),
        ("scheduler_args", {"bind-address": None}),
        ("kube_proxy_config", {"metricsBindAddress": "0.0.0.0:10249"}),
    ],
)
def test_the_operators_own_way_works_alone_and_is_refused_beside_it(variable, value):
    site = deployed(1, 0)
    assert restarts(site.plan(**{variable: value}))
    assert f"cp1: slipway_{variable} sets" in refusal(site, expose_metrics=True, **{variable: value})


def test_anothers_proxy_on_one_of_the_ports_is_refused():
    site = deployed()
    listener = {"protocol": "tcp", "address": site.address("w1"), "port": 10249}
    site.change_facts("w1", listeners=[{**listener, "program": "socat"}])
    assert "needs port 10249/tcp for kube-proxy, but socat" in refusal(site, expose_metrics=True)


def test_a_large_cluster_gets_several_slices_and_coredns_pods_are_selected():
    nodes = {f"2001:db8::{number:x}": f"w{number}" for number in range(1, 1502)}
    objects = {(each["kind"], each["metadata"]["name"]): each for each in metrics.all_objects({"kube-proxy": nodes})}
    slices = [each for (kind, _name), each in objects.items() if kind == "EndpointSlice"]
    assert [(each["addressType"], len(each["endpoints"])) for each in slices] == [("IPv6", 1000), ("IPv6", 501)]
    assert objects["Service", "slipway-coredns"]["spec"]["selector"] == {"k8s-app": "kube-dns"}
    assert ("Service", "slipway-etcd") not in objects


@pytest.mark.parametrize(("before", "reached"), [(True, [*SERVERS, "w1"]), (False, ["w2"])])
def test_one_host_that_differs_never_opens_the_ports_of_the_others(before, reached):
    site = deployed().run(expose_metrics=before)
    site.apply(site.plan(expose_metrics=not before, limit=reached))
    assert "its last change is not finished: these differ: cp1, cp2, cp3; w2" in refusal(site)
    assert not site.run(expose_metrics=False).plan().host_steps
