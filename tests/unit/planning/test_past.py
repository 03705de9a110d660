"""Which findings of the survey are refused, and for which operations."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.host.inspection import drop_ins
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.checks import disk_checks, past_checks
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.plan import Work
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.specs import host_specs
from benchkit.surveys import Site, link, route
from unit.planning.sites import deployed, refusal

MB = 1_000_000
KUBEADM = {
    "path": "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf",
    "fault": "sets ExecStart",
    "missing": "",
}
SERVER = [":INPUT ACCEPT", ":FORWARD ACCEPT", "-A INPUT -i lo -j ACCEPT", "-A INPUT -p tcp -m tcp --dport 22 -j ACCEPT"]
REJECT = "-A INPUT -j REJECT --reject-with icmp-host-prohibited"


def config(name, *plugins, there=()):
    missing = [each for each in plugins if each not in there]
    return {"path": f"/etc/cni/net.d/{name}", "plugins": list(plugins), "missing": missing}


def place(mount, free=10_000, device=1, noexec=False, obstacle=""):
    return {"mount": mount, "device": device, "free": free * MB, "noexec": noexec, "obstacle": obstacle}


def rules(*lines, program="iptables-nft"):
    return {"packet_filters": {"iptables": {program: list(lines)}}}


def nftables(hook, *statements):
    where = {"family": "inet", "table": "own"}
    chain = {"chain": {**where, "name": "guard", "hook": hook, "policy": "drop"}}
    listed = [{"rule": {**where, "chain": "guard", "handle": 2, "expr": each}} for each in statements]
    return {"packet_filters": {"nftables": [chain, *listed]}}


def match(header, name, right):
    left = {header: {"key": name}} if header in ("meta", "ct") else {"payload": {"protocol": header, "field": name}}
    return {"match": {"op": "==", "left": left, "right": right}}


def with_facts(site, name="w1", **facts):
    site.change_facts(name, **facts)
    return site


ACCEPT = {"accept": None}
LOOPBACK = [match("meta", "iif", "lo"), ACCEPT]
PODS = {"prefix": {"addr": "10.0.0.0", "len": 8}}
IN_EFFECT = [
    ({"unit_faults": {"kubelet": [KUBEADM]}}, "10-kubeadm.conf applies to kubelet.service and sets ExecStart"),
    ({"network_configs": [config("10-calico.conflist", "calico")]}, "10-calico.conflist comes before"),
    ({"network_configs": [config("00-empty.conf")]}, "is not a valid network configuration"),
    ({"later_sysctls": {"net.ipv4.ip_forward": ["/etc/sysctl.conf", "0"]}}, "/etc/sysctl.conf sets net.ipv4.ip_for"),
    ({"later_sysctls": {"net.ipv4.conf.*.forwarding": ["/etc/sysctl.d/zzz.conf", "0"]}}, "zzz.conf sets"),
    ({"barred_modules": {"overlay": "/etc/modprobe.d/cis.conf"}}, "cis.conf keeps the kernel module overlay"),
    (rules(*SERVER, REJECT), f"drops port 10250/tcp from cp1, cp2, cp3. The cause is `{REJECT}`"),
    (rules(":INPUT DROP", "-A INPUT -i eth+ -j ACCEPT"), "drops the loopback"),
    (rules(":FORWARD DROP", program="iptables-legacy"), "`-P FORWARD DROP` in `iptables-legacy -S`"),
    (rules(":FORWARD ACCEPT", "-A FORWARD ! -i docker0 -j DROP"), "`-A FORWARD ! -i docker0 -j DROP`"),
    (rules(":FORWARD ACCEPT", ":END -", "-A FORWARD -j END", "-A END -j LOG", "-A END -j DROP"), "`-A END -j DROP`"),
    (nftables("forward", [match("ct", "state", "established"), ACCEPT]), "in `nft -a list table inet own`"),
    (nftables("input", LOOPBACK, [match("tcp", "dport", {"set": [22, 80]}), ACCEPT]), "port 10250/tcp"),
]
ONLY_WHEN_NEW = [
    ({"network_configs": [config("00-multus.conf", "multus", there=["multus"])]}, "would join that network instead"),
    ({"network_configs": [config("87-own.conflist", "bridge", "portmap")]}, "until the cluster's 10-slipway.conflist"),
    ({"rivals": ["k3s"]}, "`systemctl disable --now k3s`"),
    ({"kubelet_state": ["/var/lib/kubelet/cpu_manager_state"]}, "cpu_manager_state"),
    ({"packet_filters": {"with_services": ["iptables-legacy", "iptables-nft"]}}, "`iptables-legacy-save` shows"),
    (
        {"places": {"/usr/local": place("/usr/local", obstacle="it is read-only")}},
        "/usr/local/bin, but it is read-only",
    ),
    ({"places": {"/opt": place("/opt", noexec=True)}}, "since /opt is mounted noexec"),
]
FINE = [
    {"unit_faults": {"etcd": [KUBEADM]}},
    {"unit_faults": {"kubelet": [{**KUBEADM, "missing": "/usr/local/bin/ctr"}]}},
    {"network_configs": [config("87-podman.conflist", "bridge", "firewall"), config("99-loopback.conf", "loopback")]},
    {"later_sysctls": {"net.ipv4.ip_forward": ["f", "1"], "net.ipv6.conf.all.forwarding": ["f", "0"]}},
    {"held_back": ["kubeadm"]},
    {"runtime_lacks_cri": True},
    {"places": {"/": place("/"), "/var": place("/var", noexec=True), "/boot": place("/boot", obstacle="read-only")}},
    rules(":FORWARD DROP", ":DOCKER-USER -", "-A FORWARD -j DOCKER-USER", "-A DOCKER-USER -j RETURN"),
    rules(":FORWARD ACCEPT", "-A FORWARD -j REJECT --reject-with icmp-port-unreachable"),
    rules(":FORWARD DROP", program="ip6tables-legacy"),
    rules(*SERVER, "-A INPUT -s 198.18.0.0/16 -j ACCEPT", REJECT),
    rules(*SERVER, "-A INPUT -p tcp -m multiport --dports 80,10000:11000 -j ACCEPT", REJECT),
    rules(*SERVER, "-A INPUT -m set --match-set friends src -j ACCEPT", REJECT),
    rules(*SERVER, "-A INPUT -j cali-INPUT", REJECT),
    rules(*SERVER, "-A INPUT -m conntrack --ctstate INVALID -j DROP", "-A INPUT -m limit --limit 1/sec -j DROP"),
    nftables("forward", [match("ip", "saddr", PODS), {"counter": {}}, ACCEPT]),
    nftables("input", LOOPBACK, [match("ip", "saddr", "@friends"), ACCEPT]),
    nftables("input", LOOPBACK, [match("ether", "saddr", "02:00:00:00:00:01"), ACCEPT]),
    nftables("input", LOOPBACK, [match("tcp", "dport", {"range": [10000, 11000]}), ACCEPT]),
    nftables("input", [{"vmap": {"key": {"meta": {"key": "l4proto"}}, "data": {"set": [["*", ACCEPT]]}}}]),
    nftables("input", LOOPBACK, [{"jump": {"target": None}}]),
    nftables("input", LOOPBACK, [{"jump": None}]),
    nftables("input", LOOPBACK, [{"match": {"of": "a later nft"}}, ACCEPT]),
    rules(":INPUT DROP", ":A -", "-A INPUT -j A", "-A A -j A"),
]


@pytest.mark.parametrize(("facts", "words"), [*IN_EFFECT, *ONLY_WHEN_NEW, ({"held_back": ["iptables"]}, "unhold")])
def test_a_new_host_is_refused_with_the_cause(facts, words):
    problem = refusal(with_facts(Site.of(), **facts))
    assert problem.startswith("w1: ")
    assert words in problem


@pytest.mark.parametrize("facts", FINE)
def test_a_host_that_is_fine_is_not_refused(facts):
    assert "w1" in with_facts(Site.of(), **facts).plan().host_steps


@pytest.mark.parametrize(("facts", "words"), IN_EFFECT)
def test_on_a_member_it_stops_site_and_nothing_else(facts, words):
    site = with_facts(deployed(), **facts)
    assert words in refusal(site)
    assert any(words in each for each in site.plan("status").shortfalls)
    site.plan(limit=["w2"])
    site.plan("reboot", nodes="w1")
    site.plan("cleanup", confirm="slipway")
    for name in ("w1", "cp3"):
        site.plan("delete", nodes=name)


@pytest.mark.parametrize("facts", [facts for facts, _words in ONLY_WHEN_NEW])
def test_what_only_a_new_node_would_suffer_from_leaves_a_member_alone(facts):
    assert not with_facts(deployed(), **facts).plan().host_steps


def test_a_join_is_refused_by_the_firewall_of_a_member():
    site = deployed().add("w3", "worker")
    known = (f"-A INPUT -s {site.address(name)}/32 -j ACCEPT" for name in site.surveys if name != "w3")
    with_facts(site, "cp1", **rules(*SERVER, "-A INPUT -i slipway0 -j ACCEPT", *known, REJECT))
    assert "cp1: its firewall drops port 6443/tcp from w3; port 1053/udp from w3." in refusal(site, "join", nodes="w3")


def test_a_chain_that_many_ways_lead_to_is_followed_once():
    """There are 20 to the power of 15 ways to the last one."""
    jumps = [f"-A C{depth} -m mark --mark {mark} -j C{depth + 1}" for depth in range(15) for mark in range(20)]
    lines = [*SERVER, "-A INPUT -j C0", *jumps, "-A C15 -j DROP", REJECT]
    assert f"The cause is `{REJECT}`" in refusal(with_facts(Site.of(), **rules(*lines)))


def test_only_the_bridge_network_gets_ahead_of_a_reject_rule():
    site = with_facts(Site.of(network="flannel"), **rules(":FORWARD ACCEPT", "-A FORWARD -j REJECT"))
    assert "`-A FORWARD -j REJECT`" in refusal(site)


def test_a_network_may_find_its_own_configuration():
    facts = {"network_configs": [config("10-calico.conflist", "calico")]}
    for network in ("calico", "none"):
        assert "w1" in with_facts(Site.of(network=network), **facts).plan().host_steps


def test_dockers_containerd_is_refused_as_the_runtime():
    site = Site.of(runtime_endpoint="unix:///run/containerd/containerd.sock")
    assert "has cri in disabled_plugins" in refusal(with_facts(site, runtime_lacks_cri=True))


def test_the_remains_of_a_pod_network_are_not_taken_for_the_sites_own():
    site = Site.of()
    facts = site.surveys["w1"].facts
    with_facts(site, addresses=[*facts.addresses, link("10.244.1.1", 24, "cni0")])
    assert "`ip link delete cni0`" in refusal(site)
    with_facts(site, addresses=facts.addresses, routes=[*facts.routes, route("10.244.7.0/26", "", "", "bird")])
    assert "`ip route flush proto bird`" in refusal(site)


def test_only_flannel_minds_a_bridge_of_its_name_in_another_range():
    addresses = [*Site.of().surveys["w1"].facts.addresses, link("10.42.0.1", 24, "cni0")]
    assert "`ip link delete cni0`" in refusal(with_facts(Site.of(network="flannel"), addresses=addresses))
    assert "w1" in with_facts(Site.of(), addresses=addresses).plan().host_steps


def test_anothers_unit_is_named_by_its_file():
    site = with_facts(Site.of(), unit_files={"kubelet": "/usr/lib/systemd/system/kubelet.service"})
    site.change_unit("w1", "kubelet", exists=True)
    assert "will not touch, /usr/lib/systemd/system/kubelet.service." in refusal(site)


def test_a_containerd_that_docker_shares_is_named_before_it_goes():
    hosts = with_facts(deployed(), runtime_guests=["moby"]).plan().hosts
    assert [name for name, host in hosts.items() if any(past_checks.of_leaving(host))] == ["w1"]


def test_the_survey_knows_every_unit():
    site = Site.of(virtual_ip="198.18.9.9", backup_schedule="daily").add("lb", "loadbalance").add("e", "yurt_edge")
    cluster = site.plan().cluster
    slices = [each for host in cluster.surveyed for each in host_specs.slices(cluster, host, site.controller)]
    assert {each.unit.name for part in slices for each in part.components if each.unit} <= set(drop_ins.UNITS)


def shortages(site, places, upload_folder="~/.ansible/tmp"):
    """For the two programs of a worker's upgrade."""
    with_facts(site, places={"/": place("/"), "~": place("/"), **places}, upload_folder=upload_folder)
    sizes = {"/usr/local/bin/kubelet": 80 * MB, "/usr/local/bin/kube-proxy": 60 * MB}
    return list(disk_checks.of_steps(site.plan().hosts["w1"], {"binaries": Work({})}, sizes, 140 * MB))


@pytest.mark.parametrize(
    ("folder", "is_upgrade", "needed"),
    [
        ("/usr/local/bin", True, 83),
        ("/usr/local/bin", False, 143),
        ("/var/lib/slipway", True, 283),
        ("/var/lib/slipway", False, 143),
        ("~", True, 143),
    ],
)
def test_each_file_system_needs_room_for_its_part(folder, is_upgrade, needed):
    site = deployed() if is_upgrade else Site.of()
    (problem,) = shortages(site, {folder: place("/small", 23, device=2)})
    assert problem.startswith(f"/small has 23 MB free, but this run needs {needed} MB there")
    assert shortages(site, {folder: place("/small", needed, device=2)}) == []


def test_an_upload_folder_of_the_operators_stands_in_for_the_home():
    homeless = {"~": place("/", obstacle="the home does not exist. Create it")}
    assert "ansible_remote_tmp" in shortages(Site.of(), homeless)[0]
    assert shortages(Site.of(), homeless, "/var/tmp/ansible") == []


def test_an_upgrade_on_a_read_only_file_system_is_refused():
    (problem,) = shortages(deployed(), {"/usr": place("/usr", obstacle="/usr is mounted read-only")})
    assert problem == "Slipway must write to /usr/local/bin, but /usr is mounted read-only."
