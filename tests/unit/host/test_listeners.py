from ansible_collections.slipway.k8s.plugins.module_utils.host.inspection.facts import leads_to_pods, parse_listeners

LISTING = """\
udp UNCONN 0      0        127.0.0.53%lo:53    0.0.0.0:* users:(("systemd-resolve",pid=5,fd=13))
udp UNCONN 0      0       [fe80::1]%eth0:546      [::]:*
tcp LISTEN 0      4096           0.0.0.0:22    0.0.0.0:* users:(("sshd",pid=7,fd=3),("systemd",pid=1,fd=9))
tcp LISTEN 0      64             0.0.0.0:2049  0.0.0.0:*
tcp LISTEN 0      4096                 *:6443        *:* users:(("kube-apiserver",pid=8,fd=3))
tcp LISTEN 0      511               [::]:80       [::]:* users:(("nginx: master",pid=9,fd=6))
Cannot open netlink socket: Protocol not supported
"""


def test_each_form_of_address_is_read_with_its_own_program():
    assert [
        (each["protocol"], each["address"], each["port"], each["program"]) for each in parse_listeners(LISTING)
    ] == [
        ("udp", "127.0.0.53", 53, "systemd-resolve"),
        ("udp", "fe80::1", 546, ""),
        ("tcp", "0.0.0.0", 22, "sshd"),
        ("tcp", "0.0.0.0", 2049, ""),
        ("tcp", "*", 6443, "kube-apiserver"),
        ("tcp", "::", 80, "nginx: master"),
    ]


def test_routes_that_grow_with_the_cluster_are_told_from_the_hosts_own():
    of_pods = [{"protocol": "211", "dev": "eth0"}, {"dev": "flannel.1"}, {"protocol": "bird", "dev": "tunl0"}]
    assert all(map(leads_to_pods, of_pods))
    assert not any(map(leads_to_pods, [{"protocol": "bird", "dev": "eth0"}, {"type": "blackhole"}]))
