import dataclasses
from dataclasses import replace
from datetime import timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.components import preparation, worker
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.observation import FileState
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.component import spec_of
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.software import Piece
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Artifact
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.schedule.outline import outline
from benchkit.surveys import NAME_SERVER, Site, link, route
from unit.planning.sites import (
    EVERYONE,
    SERVERS,
    arguments,
    deployed,
    having,
    on_controller,
    refusal,
    refusals,
    restarts,
    rolled,
    started,
)

DUAL_STACK = {"pod_cidr": "10.244.0.0/16,fd00:10::/56", "service_cidr": "10.96.0.0/16,fd00:96::/112"}
IPV6 = {"pod_cidr": "fd00:10::/56", "service_cidr": "fd00:96::/112"}


def leaves(plan, host):
    return {leaf["name"]: leaf for leaf in arguments(plan, host, "credentials")["leaves"]}


def test_a_first_deploy_starts_all_members_together():
    plan = Site.of().plan()
    assert started(plan, "etcd") == started(plan, "control_plane") == SERVERS
    assert all(arguments(plan, host, "etcd")["bootstrap"] for host in SERVERS)
    assert {arguments(plan, host, "credentials")["identity"]["state"] for host in EVERYONE} == {"forming"}
    assert plan.cluster_steps["authority"].arguments["source"] == "new"


def test_a_new_nodes_preparation_provides_the_packages_of_its_other_components():
    plan = Site.of().plan()
    for host, more in (("cp1", {"openssl"}), ("w1", set())):
        needs = arguments(plan, host, "preparation")["provides"]
        assert needs[0]["name"] == "preparation"
        wanted = {name for each in needs for name in each["packages"]}
        assert wanted == {"iptables", "nftables", "haproxy", "ipset", *more}


@pytest.mark.parametrize(
    "variables",
    [
        {},
        DUAL_STACK,
        IPV6,
        {"network": "flannel", "dns_mode": "pod", "proxy_mode": "nftables"},
        {"backup_schedule": "daily", "backup_passphrase": "open sesame"},
        {"http_proxy": "http://proxy.example:3128", "containerd_version": "2.1.4", "etcd_version": "3.6.5"},
        {"registries": {"registry.example": {"username": "ann", "password": "hunter2"}}},
    ],
    ids=lambda variables: ",".join(variables) or "defaults",
)
def test_a_second_run_has_nothing_to_do(variables):
    plan = Site.of(**variables).run().plan()
    assert plan.host_steps == {}
    assert not plan.cluster_steps.keys() & {"authority", "lease"}
    assert outline(plan, complete=True).endswith("no host needs a change")


def test_dedicated_etcd_and_balancers_converge():
    site = Site.of(2, 1, virtual_ip="198.18.9.9").add("e1", "etcd").add("lb1", "ex_lb").add("lb2", "ex_lb")
    plan = site.plan()
    assert (having(plan, "etcd"), having(plan, "local_proxy")) == (["e1"], [])
    assert arguments(plan, "w1", "worker")["endpoint"] == "https://198.18.9.9:8443"
    assert site.apply(plan).plan().host_steps == {}


def test_ca_keys_go_only_to_the_control_plane():
    plan = Site.of(1, 1).add("e1", "etcd").plan()
    assert layout.key("ca") in arguments(plan, "cp1", "credentials")["copies"]
    assert arguments(plan, "w1", "credentials")["copies"] == [layout.CA]
    assert arguments(plan, "e1", "credentials")["copies"] == [layout.CA, layout.ETCD_CA]


def test_no_step_holds_a_secret():
    site = Site.of(
        registries={"registry.example": {"username": "ann", "password": "hunter2"}},
        http_proxy="http://ann:hunter2@proxy.example",
        backup_schedule="daily",
        backup_passphrase="hunter2",
    )
    site.add("e1", "yurt_edge", yurthub_bootstrap="token", yurthub_token="abcdef.hunter2hunter2hu")
    plan = site.plan()
    assert "hunter2" not in repr([plan.host_steps, plan.cluster_steps, plan.warnings])


def test_the_keys_of_a_live_cluster_come_from_a_host_that_has_them_intact():
    site = deployed()
    host = site.surveys["cp1"].host
    site.change("cp1", host=replace(host, files={**host.files, layout.ENCRYPTION_CONFIG: FileState("edited", 0o600)}))
    plan = site.plan()
    assert (plan.cluster_steps["authority"].arguments["source"], plan.helpers["key_holder"]) == ("host", ["cp2"])
    assert arguments(plan, "cp1", "credentials")["copies"] == [layout.ENCRYPTION_CONFIG]


def test_keys_are_never_made_anew_while_a_worker_remembers_the_cluster():
    site = deployed()
    for host in SERVERS:
        site.wipe(host)
    assert "never makes new keys" in refusal(site)


@pytest.mark.parametrize(("offset", "text"), [(300, "300 s ahead of"), (-61, "61 s behind")])
def test_a_wrong_clock_is_named_with_its_offset(offset, text):
    site = Site.of()
    site.change("w1", clock_offset=60)
    site.change("w2", clock_offset=offset)
    assert refusal(site).startswith(f"w2: its clock is {text}")


@pytest.mark.parametrize("disabled", [True, False])
def test_the_swap_decision_holds_after_a_boot(disabled):
    plan = Site.of(1, 1, disable_swap=disabled).plan()
    (prepared,) = preparation.components(spec_of(preparation.Spec, arguments(plan, "w1", "preparation")))
    kubelet, *_ = worker.components(worker.Spec(**arguments(plan, "w1", "worker")))
    assert (["-swapoff", "--all"] in prepared.unit.commands) == disabled
    assert "swap.target" in prepared.unit.after
    assert '"failSwapOn": false' in kubelet.files[0].content


@pytest.mark.parametrize(
    ("variables", "text"),
    [
        ({"pod_cidr": "198.18.0.0/15"}, "slipway_pod_cidr 198.18.0.0/15 overlaps the host's network 198.18.0.0/16"),
        ({"service_cidr": "198.18.7.0/24"}, "slipway_service_cidr 198.18.7.0/24 overlaps the host's network"),
        ({"service_cidr": "10.244.8.0/24"}, "overlaps slipway_service_cidr 10.244.8.0/24"),
        ({"pod_cidr": "10.244.0.0/22"}, "too small to give 5 nodes a /24"),
        ({"service_cidr": "10.0.0.0/11"}, "too large for the API server"),
        ({"dns_address": "10.97.0.10"}, "must be inside slipway_service_cidr"),
        ({"dns_upstreams": "10.96.0.10"}, "would ask itself"),
        ({"virtual_ip": "198.18.9.9"}, "no host to hold it"),
        ({"pod_cidr": DUAL_STACK["pod_cidr"]}, "the same families, in the same order"),
        ({"kubernetes_version": 1.30}, "quote"),
    ],
)
def test_settings_that_cannot_work(variables, text):
    assert text in refusal(Site.of(**variables))


def test_a_route_to_a_range_is_an_overlap_but_a_catch_all_is_not():
    site = Site.of()
    for host, destination in (("w1", "10.0.0.0/8"), ("w2", "10.244.7.0/24")):
        site.change_facts(host, routes=[*site.surveys[host].facts.routes, route(destination, "198.18.0.200")])
    assert refusal(site).startswith("w2: slipway_pod_cidr 10.244.0.0/16 overlaps the host's network 10.244.7.0/24")


def test_a_nodes_own_pod_bridge_is_no_overlap():
    site = deployed()
    site.change_facts("w1", addresses=[*site.surveys["w1"].facts.addresses, link("10.244.3.1", 24, "slipway0")])
    assert site.plan().host_steps == {}


def test_all_problems_come_at_once():
    site = Site.of(service_cidr="10.244.8.0/24", netwrok="calico")
    site.change("cp2", clock_offset=900)
    site.change_facts("w1", machine="riscv64")
    found = refusals(site)
    assert len(found) == 4
    for text in ("nearest is slipway_network", "cp2: its clock", "w1: its architecture is riscv64", "overlaps"):
        assert text in "\n".join(found)


def test_names_that_differ_only_in_case_are_duplicates():
    assert refusal(Site.of().add("W1", "worker")).startswith("W1, w1: these would all be the node w1.")


def test_one_machine_under_two_names_is_refused():
    assert refusal(Site.of().add("again", "worker", number=1)).startswith("again, cp1: each has the address 198.18.0.1")


def test_a_name_that_kubernetes_rejects_is_refused():
    assert "'db_1' is not a valid node name" in refusal(Site.of().add("db_1", "worker"))


def test_an_uppercase_name_is_lowered_for_join_certificates_drain_and_removal():
    site = Site.of(1, 1).add("Big", "control_plane")
    plan = site.plan()
    assert arguments(plan, "Big", "worker")["node_name"] == arguments(plan, "Big", "etcd")["name"] == "big"
    assert leaves(plan, "Big")["etcd/peer"]["common_name"] == "big"
    site.apply(plan)
    assert arguments(site.plan("reboot", nodes="BIG"), "Big", "drain") == {"nodes": ["big"], "force": False}
    steps = site.plan("delete", nodes="Big").cluster_steps
    assert steps["drain"].arguments["nodes"] == steps["delete_nodes"].arguments["nodes"] == ["big"]


def test_the_chosen_address_is_used_everywhere():
    site = Site().add("cp1", "control_plane", "worker", address="192.168.7.1")
    site.change_facts("cp1", addresses=[*site.surveys["cp1"].facts.addresses, link("192.168.7.1", 24, "eth1")])
    plan = site.plan()
    assert {arguments(plan, "cp1", step)["address"] for step in ("control_plane", "worker", "network")} == {
        "192.168.7.1"
    }
    assert "192.168.7.1" in leaves(plan, "cp1")["apiserver"]["names"]
    assert "198.18.0.1" not in repr([plan.host_steps, plan.cluster_steps])


def test_an_address_that_the_host_lacks_is_refused():
    assert "but its interfaces have 198.18.0.1" in refusal(Site().add("cp1", "control_plane", address="198.18.0.9"))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("pod_cidr", "10.244.0.0/16", "10.245.0.0/16"),
        ("service_cidr", "10.96.0.0/16", "10.97.0.0/16"),
        ("node_prefix", 24, 25),
        ("dns_domain", "cluster.local", "corp.local"),
        ("dns_address", "10.96.0.10", "10.96.0.53"),
        ("network", "bridge", "calico"),
        ("cluster_name", "slipway", "other"),
    ],
)
def test_a_fixed_setting_is_refused_with_both_values(name, old, new):
    assert refusal(deployed(), **{name: new}).startswith(f"slipway_{name} cannot change from {old} to {new}")


def test_a_cluster_without_a_network_may_gain_one():
    assert having(deployed(network="none").plan(network="bridge"), "network") == EVERYONE


def test_a_member_cannot_be_renamed():
    assert "cannot change from w1 to other" in refusal(deployed().add("w1", node_name="other"))


def test_a_new_san_restarts_only_the_api_servers_and_is_verified():
    plan = deployed().plan(api_sans="API.example.com")
    assert [list(leaves(plan, host)) for host in plan.host_steps] == [["apiserver"]] * 3
    assert restarts(plan) == {host: {"kube-apiserver"} for host in SERVERS}
    assert (rolled(plan, "control_plane"), started(plan, "control_plane")) == (SERVERS, [])
    assert "api.example.com" in plan.cluster_steps["verify"].arguments["names"]


@pytest.mark.parametrize("stub", ["127.0.0.53", "10.96.0.10"])
def test_dns_never_forwards_to_itself(stub):
    site = Site.of(1, 0)
    site.change_facts("cp1", resolvers={"/etc/resolv.conf": [stub], "/run/systemd/resolve/resolv.conf": [NAME_SERVER]})
    plan = site.plan()
    assert arguments(plan, "cp1", "coredns")["upstreams"] == [NAME_SERVER]
    assert plan.cluster_steps["dns"].arguments["upstreams"] == [NAME_SERVER]
    assert arguments(plan, "cp1", "worker")["resolv_conf"] == "/run/systemd/resolve/resolv.conf"
    assert any("resolver names the cluster's DNS" in each for each in plan.warnings) == (stub == "10.96.0.10")
    assert "/etc/resolv.conf" not in site.apply(plan).surveys["cp1"].host.files


def test_a_runtime_of_the_operators_is_refused_or_used_but_never_replaced():
    site = Site.of()
    site.change_unit("w1", "containerd", exists=True, state="active")
    assert refusal(site).startswith("w1: it has a containerd.service that Slipway did not install")
    site.add("w1", runtime_endpoint="/run/containerd/containerd.sock").run()
    assert not site.surveys["w1"].host.ledger.keys() & {"containerd", "runc"}


def test_a_port_in_use_names_its_program():
    site = Site.of()
    site.change_facts("cp2", listeners=[{"protocol": "tcp", "address": "*", "port": 6443, "program": "nginx"}])
    assert refusal(site).startswith("cp2: kube-apiserver needs port 6443/tcp, but nginx listens there")


@pytest.mark.parametrize("state", ["activating", "deactivating"])
def test_a_unit_that_is_restarting_does_not_take_its_own_port(state):
    site = deployed()
    host = site.surveys["cp2"].host
    units = {**host.units, "kube-apiserver": dataclasses.replace(host.units["kube-apiserver"], state=state)}
    site.change("cp2", host=dataclasses.replace(host, units=units))
    listener = {"protocol": "tcp", "address": "*", "port": 6443, "program": "kube-apiserver"}
    site.change_facts("cp2", listeners=[{**listener, "unit": "kube-apiserver"}])
    assert "control_plane" in site.plan().host_steps["cp2"]
    site.change_facts("cp2", listeners=[{**listener, "unit": ""}])
    assert "kube-apiserver listens there" in refusal(site)


def test_a_unit_that_runs_an_older_file_than_the_disk_has_is_restarted():
    site = deployed()
    started = site.surveys["cp2"].host.units["etcd"].started
    site.change_unit("cp2", "etcd", started={**started, layout.binary("etcd"): "the one before"})
    assert restarts(site.plan()) == {"cp2": {"etcd"}}


def test_an_image_that_was_collected_is_imported_again():
    archive = Piece(
        kind="image",
        path="/images/pause.tar",
        artifact=Artifact("pause.tar", "digest"),
        image_names=("a.example/pause:1",),
    )
    site = on_controller(Site.of(1, 1), payload={"w1": [archive]}).run()
    assert site.plan().host_steps == {}
    site.change("w1", problems={"images": "images missing or not pinned"})
    steps = site.plan().host_steps["w1"]
    assert {name: step.reasons for name, step in steps.items()} == {
        "runtime": ["repair images: images missing or not pinned"]
    }


@pytest.mark.parametrize(("days", "renewed"), [(240, []), (245, EVERYONE), (400, EVERYONE)])
def test_certificates_are_renewed_in_their_last_third_and_after_their_end(days, renewed):
    site = deployed(renew_certificates=days > 365)
    site.wait(timedelta(days=days))
    plan = site.plan()
    assert having(plan, "credentials") == renewed
    assert all(set(worker.RENEWED.values()) <= leaves(plan, host).keys() for host in renewed)
    assert "bootstrap_token" not in plan.cluster_steps
    assert site.apply(plan).plan().host_steps == {}


def test_each_host_gets_the_programs_of_its_architecture():
    site = Site.of()
    for host in ("cp2", "w1"):
        site.change_facts(host, machine="aarch64")
    plan = site.plan()
    sent = {host: {each[2] for each in arguments(plan, host, "binaries")["programs"].values()} for host in EVERYONE}
    assert sent == {"cp1": {"amd64"}, "cp2": {"arm64"}, "cp3": {"amd64"}, "w1": {"arm64"}, "w2": {"amd64"}}
    bundling = site.plan("bundle")
    assert bundling.cluster_steps["bundle"].arguments["architectures"] == ["amd64", "arm64"]
    assert sorted(arguments(bundling, host, "collect_packages")["member"] for host in bundling.host_steps) == [
        "packages/debian-13-amd64.tar",
        "packages/debian-13-arm64.tar",
    ]


def test_a_dual_stack_node_has_an_address_of_each_family():
    plan = Site.of(1, 1, **DUAL_STACK).plan()
    kubelet, *_ = worker.components(worker.Spec(**arguments(plan, "w1", "worker")))
    assert "--node-ip=198.18.0.2,2001:db8::2" in kubelet.unit.commands[0]
    assert plan.cluster_steps["nodes"].arguments["nodes"]["w1"]["second_address"] == "2001:db8::2"
    assert arguments(plan, "w1", "preparation")["ipv6"]


def test_a_dual_stack_refuses_a_node_with_one_family():
    site = Site.of(**DUAL_STACK)
    site.change_facts("w2", addresses=site.surveys["w2"].facts.addresses[:1])
    assert refusal(site).startswith("w2: a dual stack needs an address of each family")


def test_an_ipv6_cluster_uses_ipv6_addresses_in_brackets():
    plan = Site.of(1, 1, **IPV6).plan()
    agents = arguments(plan, "w1", "worker")
    assert (agents["endpoint"], agents["dns_address"]) == ("https://[2001:db8::1]:6443", "fd00:96::a")
    assert "fd00:96::1" in leaves(plan, "cp1")["apiserver"]["names"]


def test_the_bridge_needs_one_subnet_but_flannel_does_not():
    site = Site.of()
    site.change_facts("w2", addresses=[link("192.168.7.5", 24)], routes=[])
    assert "w2 (192.168.7.5) is outside its subnet" in refusal(site)
    assert "network_objects" in site.plan(network="flannel").cluster_steps


def test_status_reports_drift_and_silence_without_refusing():
    site = deployed()
    assert site.plan("status").shortfalls == []
    site.stop("w1", "kubelet")
    site.unreachable.add("w2")
    plan = site.plan("status")
    assert plan.host_steps == plan.cluster_steps == {}
    assert plan.shortfalls == [
        "w1: kubelet: inactive",
        "w1: `site` would start kubelet",
        "w2: not reached: Connection timed out",
    ]
