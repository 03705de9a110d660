import json

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.agents import dns_endpoints, routes

PODS = "10.244.0.0/16"


def node(ranges, *addresses):
    listed = [{"type": "Hostname", "address": "n"}, *({"type": "InternalIP", "address": each} for each in addresses)]
    return {"spec": {"podCIDRs": ranges}, "status": {"addresses": listed}}


def endpoints(**ready):
    return [{"addresses": [name], "nodeName": name, "conditions": {"ready": state}} for name, state in ready.items()]


def test_a_dual_stack_node_is_placed_in_the_clusters_family():
    both = node(["fd00::/64", "10.244.1.0/24"], "2001:db8::1", "192.0.2.1")
    assert routes.placement(both, PODS) == ["10.244.1.0/24", "192.0.2.1"]


@pytest.mark.parametrize(
    "unplaced",
    [
        {},
        node([], "192.0.2.1"),
        node(["10.244.1.0/24"]),
        node(["0.0.0.0/0"], "192.0.2.1"),
        node(["10.245.0.0/24"], "192.0.2.1"),
        node(["10.244.1.0/24"], "192.0.2.1\nroute flush all"),
    ],
)
def test_only_a_range_of_the_cluster_and_a_real_address_make_a_route(unplaced):
    assert routes.placement(unplaced, PODS) is None


def test_only_routes_that_differ_are_touched():
    wanted, actual = {"same": "a", "moved": "b", "new": "c"}, {"same": "a", "moved": "x", "old": "d"}
    assert routes.route_commands(wanted, actual, "211") == [
        "route del old proto 211",
        "route replace moved via b proto 211",
        "route replace new via c proto 211",
    ]


def test_only_traffic_that_leaves_the_pod_range_is_masqueraded():
    (rule,) = (" ".join(words) for _table, _chain, words in routes.firewall_rules(PODS) if "MASQUERADE" in words)
    assert rule.startswith(f"-s {PODS} ! -d {PODS} ")


def test_the_bridge_serves_the_nodes_range_with_the_links_mtu():
    bridge = json.loads(routes.cni_config(["10.244.1.0/24"], 1400, "host-local"))["plugins"][0]
    assert (bridge["mtu"], bridge["ipam"]["ranges"]) == (1400, [[{"subnet": "10.244.1.0/24"}]])


def test_a_dual_stack_pod_gets_an_address_of_each_range():
    bridge = json.loads(routes.cni_config(["10.244.1.0/24", "fd00::/64"], 1400, "host-local"))["plugins"][0]
    assert bridge["ipam"]["ranges"] == [[{"subnet": "10.244.1.0/24"}], [{"subnet": "fd00::/64"}]]


def test_a_node_at_another_site_is_no_gateway():
    places = [["10.244.1.0/24", "192.0.2.1"], ["10.244.2.0/24", "198.51.100.1"]]
    assert routes.within_site(places, ["192.0.2.7/24"]) == {"10.244.1.0/24": "192.0.2.1"}


def test_a_file_is_replaced_only_when_it_differs(tmp_path):
    path = tmp_path / "net.d" / "10.conflist"
    routes.store(str(path), "one")
    inode = path.stat().st_ino
    routes.store(str(path), "one")
    assert path.stat().st_ino == inode
    path.write_bytes(b"\xff")
    routes.store(str(path), "two")
    assert [each.read_text() for each in path.parent.iterdir()] == ["two"]


def test_only_the_first_live_host_corrects_the_endpoints():
    stale = endpoints(a=True, b=False, c=True)
    assert dns_endpoints.corrected(stale, {"b", "c"}, "b") == endpoints(a=False, b=True, c=True)
    assert dns_endpoints.corrected(stale, {"b", "c"}, "c") is None
    assert dns_endpoints.corrected(stale, {"b", "c"}, "a") is None


def test_nothing_is_written_when_all_is_right_or_nobody_answers():
    assert dns_endpoints.corrected(endpoints(a=True, b=False), {"a"}, "a") is None
    assert dns_endpoints.corrected(endpoints(a=True, b=True), set(), "a") is None
