import json
import threading
from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.agents import guard, members, passes, port_rules
from ansible_collections.slipway.k8s.plugins.module_utils.agents.members import NODES, PASSES, PODS, Members
from ansible_collections.slipway.k8s.plugins.module_utils.components import yurthub
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError

RANGES = ["10.244.0.0/16"]


def link(name, kind="", address="", master=None):
    local, _, prefix = address.partition("/")
    own = [{"local": local, "prefixlen": int(prefix), "scope": "global"}] if address else []
    return {"ifname": name, "kind": kind, "addr_info": own, "master": master}


def test_a_bridge_or_veth_that_leads_to_other_machines_is_no_pods():
    links = [
        *(link("eth0", "veth", "192.0.2.1/32"), link("eth1", "veth", "198.51.100.1/24")),
        *(link("br-lan", "bridge", "203.0.113.1/24"), link("enp3s0", master="br-lan")),
        *(link("cni0", "bridge", "10.244.1.1/24"), link("veth1", "veth", master="cni0")),
        *(link("cali1", "veth"), link("ptp1", "veth", "10.244.1.1/32")),
    ]
    assert port_rules.outer_links(links, "192.0.2.1") == ["eth0", "eth1", "br-lan"]


def test_a_node_counts_with_all_its_addresses_and_ranges_but_brings_no_text():
    listed = ["192.0.2.1", "2001:db8::1", "w1", "1.1.1.1 } accept", "fe80::1%} accept", "0.0.0.0/0"]
    node = {"spec": {"podCIDRs": ["10.9.0.0/24"]}, "status": {"addresses": [{"address": each} for each in listed]}}
    assert members.addresses_of(NODES, node, RANGES) == ["10.9.0.0/24", "192.0.2.1", "2001:db8::1"]


@pytest.mark.parametrize(("host_network", "counted"), [(False, ["192.168.7.7"]), (True, [])])
def test_a_pod_counts_by_its_own_addresses_outside_the_known_ranges(host_network, counted):
    pod = {"spec": {"hostNetwork": host_network}, "status": {"podIPs": [{"ip": "10.244.0.5"}, {"ip": "192.168.7.7"}]}}
    assert members.addresses_of(PODS, pod, RANGES) == counted


@pytest.fixture
def known(tmp_path):
    found = Members(str(tmp_path / "memory"), lambda: None)
    found.learn(NODES, {"w1": ["192.0.2.1"], "w2": ["192.0.2.2"]})
    return found


def test_a_pass_outlasts_a_boot_but_not_its_node(known, tmp_path):
    known.admit("w1", "203.0.113.1", 0)
    known.save()
    after = Members(str(tmp_path / "memory"), lambda: None)
    assert after.addresses(NODES, PASSES) == ["192.0.2.1", "192.0.2.2", "203.0.113.1"]
    after.learn(NODES, {"w2": ["192.0.2.2"]})
    after.admit("w1", "203.0.113.1", 1)
    assert after.addresses(NODES, PASSES) == ["192.0.2.2"]


def test_a_node_that_has_moved_loses_its_old_pass(known):
    known.admit("w1", "203.0.113.1", 0)
    known.admit("w1", "203.0.113.2", 1)
    assert known.addresses(PASSES) == ["203.0.113.1", "203.0.113.2"]
    known.admit("w1", "192.0.2.1", members.PASS_SECONDS + 0.5)
    assert known.addresses(PASSES) == ["203.0.113.2"]


@pytest.mark.parametrize(
    "text", ["", "[]", '{"nodes": 3}', '{"nodes": {"w1": ["nonsense"]}}', '{"nodes": {"w1": [1]}}']
)
def test_a_damaged_memory_counts_as_none(tmp_path, text):
    (tmp_path / "memory").write_text(text)
    assert not Members(str(tmp_path / "memory"), lambda: None).knows(NODES)


@pytest.mark.parametrize(
    ("group", "name", "node"),
    [("system:nodes", "system:node:w1", "w1"), ("users", "system:node:w1", ""), ("system:nodes", "w1", "")],
)
def test_only_a_kubelets_certificate_names_a_node(group, name, node):
    assert passes.node_of({"subject": ((("organizationName", group),), (("commonName", name),))}) == node


def hub_rules(**flags):
    first, *_ = yurthub.components(yurthub.Spec("n1", "192.0.2.1", ["https://a:6443"], extra_args=flags))
    return json.loads(next(file.content for file in first.files if file.path.endswith("settings.json")))["rules"]


def roots(rules):
    return {(port["address"], port["number"]) for port in rules["ports"] if port["users"] == port_rules.ROOT}


def test_the_guard_follows_the_hubs_ports_wherever_flags_move_them():
    moved = {"bind-proxy-address": "0.0.0.0", "proxy-port": 1, "--proxy-secure-port": 2, "dummy-if-ip": "169.254.9.9"}
    rules = hub_rules(**moved)
    assert roots(rules) == {("", 1), ("169.254.9.9", 1), ("169.254.9.9", 2), ("127.0.0.1", 10267), ("192.0.2.1", 10269)}
    assert [(each["number"], each["to"]) for each in rules["diversions"]] == [(2, "169.254.9.9:10270")]


def test_a_hub_without_an_address_for_pods_is_guarded_on_the_loopback():
    rules = hub_rules(**{"enable-dummy-if": False})
    assert (("127.0.0.1", 10268) in roots(rules), rules["diversions"]) == (True, [])


@pytest.mark.parametrize("flags", [{"proxy-port": "http"}, {"bind-address": "localhost"}])
def test_a_flag_that_the_guard_cannot_follow_is_refused(flags):
    with pytest.raises(SlipwayError, match="yurthub's"):
        hub_rules(**flags)


class NoticeError(Exception):
    pass


@pytest.mark.parametrize(
    ("failure", "outcome"),
    [
        (OSError("HTTP 403"), SystemExit),
        (FileNotFoundError("coredns.crt"), NoticeError),
        (OSError("HTTP 401"), NoticeError),
    ],
)
def test_no_rule_comes_before_the_first_list_unless_the_server_lacks_credentials(
    monkeypatch, tmp_path, failure, outcome
):
    class Table:
        def __init__(self, _name):
            pass

        def watch(self, _touched):
            pass

        def keep(self, _body):
            raise NoticeError

    def api():
        raise failure

    pausing = threading.Semaphore(0)

    def sleep(_seconds):
        pausing.release()
        threading.Event().wait()

    for module in (guard, members):
        monkeypatch.setattr(module, "time", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(guard, "Table", Table)
    monkeypatch.setattr(guard, "_links", list)
    monkeypatch.setattr(guard, "FIRST_LIST_SECONDS", 0.1 if outcome is SystemExit else 60)
    monkeypatch.setattr(members, "Api", api)
    rules = {"ports": [{"number": 1053, "protocol": "udp", "address": "", "users": port_rules.CLUSTER}]}
    with pytest.raises(outcome):
        guard.Guard(guard.Settings("t", str(tmp_path / "memory"), "192.0.2.1", rules, follows=[NODES])).serve()
    # Both of its threads must have stopped before the stand-ins go.
    assert all(pausing.acquire(timeout=60) for _ in range(2))
