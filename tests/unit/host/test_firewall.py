from ansible_collections.slipway.k8s.plugins.module_utils.host.system.firewall import removal
from ansible_collections.slipway.k8s.plugins.module_utils.pod_networks import EXISTING, UPSTREAM

FILTER = """\
*filter
:INPUT DROP [0:0]
:OPERATOR - [0:0]
:KUBE-FIREWALL - [0:0]
:KUBE-SERVICES - [0:0]
-A INPUT -p tcp -m tcp --dport 22 -j ACCEPT
-A INPUT -m comment --comment "before KUBE-FIREWALL" -j OPERATOR
-A INPUT -m conntrack --ctstate NEW -m comment --comment "kubernetes service portals" -j KUBE-SERVICES
-A OPERATOR -g KUBE-FIREWALL
-A KUBE-SERVICES -j KUBE-FIREWALL
COMMIT
"""


def mappings(*networks):
    chains = "".join(f":CNI-DN-{name} - [0:0]\n" for name in networks)
    rules = "".join(f"-A {jump(name)}\n" for name in networks)
    return f"*nat\n:CNI-HOSTPORT-DNAT - [0:0]\n{chains}-A PREROUTING -j CNI-HOSTPORT-DNAT\n{rules}COMMIT\n"


def jump(name):
    return f'CNI-HOSTPORT-DNAT -p tcp -m comment --comment "dnat name: \\"{name}\\" id: \\"1\\"" -j CNI-DN-{name}'


def test_the_clusters_chains_and_jumps_go_but_no_policy_or_rule_of_the_operators():
    assert removal(FILTER).splitlines() == [
        "*filter",
        '-D INPUT -m conntrack --ctstate NEW -m comment --comment "kubernetes service portals" -j KUBE-SERVICES',
        "-D OPERATOR -g KUBE-FIREWALL",
        "-F KUBE-FIREWALL",
        "-F KUBE-SERVICES",
        "-X KUBE-FIREWALL",
        "-X KUBE-SERVICES",
        "COMMIT",
    ]


def test_a_table_with_nothing_of_ours_is_not_touched():
    other = "*raw\n:PREROUTING ACCEPT [0:0]\n:DOCKER - [0:0]\n-A PREROUTING -j DOCKER\nCOMMIT\n"
    assert removal("") == removal(other) == ""
    assert removal(f"# Generated\n{other}{FILTER}") == removal(FILTER)


def test_a_comment_that_reads_like_a_jump_is_none():
    rule = '-A INPUT -m comment --comment "must come before -j KUBE-SERVICES does" -j ACCEPT\n'
    assert removal(FILTER.replace("COMMIT", f"{rule}COMMIT")) == removal(FILTER)


def test_the_port_mapping_chains_go_with_the_last_mapping():
    lines = removal(mappings("slipway")).splitlines()
    assert {"-D PREROUTING -j CNI-HOSTPORT-DNAT", "-X CNI-HOSTPORT-DNAT", "-X CNI-DN-slipway"} <= set(lines)


def test_another_runtimes_port_mappings_stay():
    assert removal(mappings("podman", "slipway")).splitlines() == [
        "*nat",
        f"-D {jump('slipway')}",
        "-F CNI-DN-slipway",
        "-X CNI-DN-slipway",
        "COMMIT",
    ]


PLUGINS = """\
*filter
:FLANNEL-FWD - [0:0]
:cali-FORWARD - [0:0]
-A FORWARD -m comment --comment "cali:a1" -j cali-FORWARD
-A FORWARD -m comment --comment "flanneld forward" -j FLANNEL-FWD
-A FORWARD -m comment --comment "cali:b2" -m mark --mark 0x10000/0x10000 -j ACCEPT
-A FORWARD -m comment --comment "not cali:b2" -j ACCEPT
-A cali-FORWARD -m comment --comment "cali:c3" -j DROP
COMMIT
"""


def test_only_the_rules_of_the_clusters_own_network_go():
    assert removal(PLUGINS) == ""
    assert removal(PLUGINS, UPSTREAM["flannel"]).splitlines()[1:-1] == [
        '-D FORWARD -m comment --comment "flanneld forward" -j FLANNEL-FWD',
        "-F FLANNEL-FWD",
        "-X FLANNEL-FWD",
    ]
    assert removal(PLUGINS, UPSTREAM["calico"]).splitlines()[1:-1] == [
        '-D FORWARD -m comment --comment "cali:a1" -j cali-FORWARD',
        '-D FORWARD -m comment --comment "cali:b2" -m mark --mark 0x10000/0x10000 -j ACCEPT',
        "-F cali-FORWARD",
        "-X cali-FORWARD",
    ]


def test_port_mappings_go_by_the_name_of_the_clusters_network():
    saved = mappings("cbr0", "k8s-pod-network")
    assert removal(saved) == ""
    assert removal(saved, UPSTREAM["flannel"]).splitlines()[-2:] == ["-X CNI-DN-cbr0", "COMMIT"]
    assert removal(saved, UPSTREAM["calico"]).splitlines()[-2:] == ["-X CNI-DN-k8s-pod-network", "COMMIT"]


def test_an_existing_kube_router_keeps_its_chains():
    saved = FILTER.replace("COMMIT", ":KUBE-ROUTER-INPUT - [0:0]\n-A INPUT -j KUBE-ROUTER-INPUT\nCOMMIT")
    assert removal(saved, EXISTING) == removal(FILTER) != removal(saved)
