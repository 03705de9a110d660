import datetime
import json

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import values
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.inventory import parse_variable

ACCEPTED = [
    ("disable_swap", "true", True),
    ("disable_swap", " No ", False),
    ("disable_swap", 0, False),
    ("loadbalancer_port", "6443", 6443),
    ("kubernetes_version", "v1.34.3", "1.34.3"),
    ("kubernetes_version", "1.30.0\n", "1.30.0"),
    ("network", "Bridge", "bridge"),
    ("address", "2001:DB8:0::1", "2001:db8::1"),
    ("pod_cidr", "10.244.0.0/16, fd00:10::/56", "10.244.0.0/16,fd00:10::/56"),
    ("cluster_name", 2024, "2024"),
    ("dns_domain", "Cluster.Local.", "cluster.local"),
    ("deadline", 90, 90),
    ("deadline", "1m30s", 90),
    ("deadline", "1h 30 m", 5400),
    ("deadline", "500ms", 0.5),
    ("phase_deadlines", "{etcd: 2m, dns: ''}", {"etcd": 120}),
    ("pod_cidr", " 10.8.0.0/14", "10.8.0.0/14"),
    ("api_endpoint", "API.example.com", ("api.example.com", None)),
    ("api_endpoint", "https://192.0.2.1:8443/", ("192.0.2.1", 8443)),
    ("api_endpoint", "[2001:DB8:0::1]:443", ("2001:db8::1", 443)),
    ("api_sans", "a.example, *.B.example\n192.0.2.1,", ["a.example", "*.b.example", "192.0.2.1"]),
    ("api_sans", '["a.example", "b.example"]', ["a.example", "b.example"]),
    ("etcd_endpoints", "[2001:db8::1]:2379 e2", ["https://[2001:db8::1]:2379", "https://e2:2379"]),
    ("mirror", "https://me:p%2Fw@mirror.example:8443/k8s/", "https://me:p%2Fw@mirror.example:8443/k8s"),
    ("addons", "my app.yml, b.yml\r\nc.yml\r\n", ["my app.yml", "b.yml", "c.yml"]),
    ("addons", "- a.yml\n- {path: b.yml}", ["a.yml", {"path": "b.yml"}]),
    ("addons", {"path": "a.yml"}, [{"path": "a.yml"}]),
    ("haproxy_args", "-n 500", ["-n", "500"]),
    ("apiserver_args", {"--v": 2, "profiling": None}, {"v": 2, "profiling": None}),
    ("apiserver_args", "cors-allowed-origins: https://.*", {"cors-allowed-origins": "https://.*"}),
    ("apiserver_args", {"emulated-version": "1.30"}, {"emulated-version": "1.30"}),
    ("scheduler_args", {"kube-api-qps": 50.5}, {"kube-api-qps": 50.5}),
    ("kubelet_config", '{"maxPods": 50}', {"maxPods": 50}),
    ("node_labels", {"example.com/gpu": True, "n": 7, "e": None}, {"example.com/gpu": "true", "n": "7", "e": ""}),
    ("node_taints", "a=b:NoSchedule", [{"key": "a", "value": "b", "effect": "NoSchedule"}]),
    ("node_taints", [{"key": "a", "effect": "NoExecute"}], [{"key": "a", "value": "", "effect": "NoExecute"}]),
]
REFUSED = [
    ("disable_swap", "maybe", "true or false"),
    ("loadbalancer_port", "65536", "1 to 65535"),
    ("loadbalancer_port", True, "whole number"),
    ("kubernetes_version", 1.30, "YAML reads 1.30 as 1.3"),
    ("kubernetes_version", "1.34", "full version"),
    ("kubernetes_version", "1.034.3", "full version"),
    ("network", "weave", "one of bridge"),
    ("cluster_name", False, "text"),
    ("cluster_name", "my_cluster", "DNS name"),
    ("output_dir", "a\nb", "one line"),
    ("deadline", "0", "above zero"),
    ("deadline", "-5", "duration"),
    ("deadline", "1 30", "duration"),
    ("deadline", "1m30", "duration"),
    ("phase_deadlines", {"ectd": 5}, "keys are phases"),
    ("address", "127.0.0.1", "others can reach"),
    ("address", "255.255.255.255", "others can reach"),
    ("address", "::1", "others can reach"),
    ("address", "fe80::1%eth0", "an IP address"),
    ("pod_cidr", "10.1.0.0/16,10.2.0.0/16", "an IPv4 and an IPv6 one"),
    ("pod_cidr", "10.244.1.0/16", "first address: 10.244.0.0/16"),
    ("pod_cidr", "10.244.0.0", "/8 to /28"),
    ("api_endpoint", "192.0.2.256", "valid IP address"),
    ("api_endpoint", "api.example:0", "1 to 65535"),
    ("api_sans", ["good.example", "b_d"], "for 'b_d'"),
    ("addons", '["a.yml", "b.yml"', "a list"),
    ("mirror", "mirror.example", "http:// or https://"),
    ("mirror", "https://mirror.example:80a", "URL"),
    ("mirror", "https://mirror.example/?token=1", "URL"),
    ("mirror", "https://mirror.example/my files", "URL"),
    ("pause_image", "pause 3.10", "image name"),
    ("apiserver_args", "--v=2", "a map"),
    ("apiserver_args", {"--secure_port": 1}, "use slipway_loadbalancer_port"),
    ("apiserver_args", {"v=2": None}, "is no name"),
    ("apiserver_args", {"emulated-version": 1.30}, "in quotes"),
    ("kubelet_config", "{a: &x [1], b: it's, c: *x, d: it's}", "a map"),
    ("kubelet_config", "since: 2026-13-45", "a map"),
    ("node_labels", {"version": 1.10}, "in quotes"),
    ("node_labels", {"/a": "b"}, "valid Kubernetes keys"),
    ("node_labels", {"a": "b c"}, "valid values"),
    ("node_taints", "a=b", "effect is one of"),
]


@pytest.mark.parametrize(("name", "typed", "meant"), ACCEPTED)
def test_values_are_read_as_they_were_meant(name, typed, meant):
    assert parse_variable(f"slipway_{name}", typed) == meant


@pytest.mark.parametrize(("name", "typed", "advice"), REFUSED)
def test_a_refusal_says_what_was_expected(name, typed, advice):
    with pytest.raises(ValueError, match=advice):
        parse_variable(f"slipway_{name}", typed)


@pytest.mark.parametrize("blank", ["", " \n", None])
def test_a_blank_gives_the_default(blank):
    assert parse_variable("slipway_disable_swap", blank) is True
    parse_variable("slipway_api_sans", blank).append("not shared")
    assert parse_variable("slipway_api_sans", blank) == []


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("etcd_endpoints", "https://me:hunter2@etcd.example"),
        ("etcd_endpoints", "me:p@ss/hunter2@etcd.example"),
        ("api_sans", [{"password": "hunter2"}]),
        ("mirror", "https://me:hunter2/x@mirror.example"),
        ("mirror", "https://me:12/hunter2@mirror.example"),
        ("mirror", "https://me:[hunter2]@mirror.example"),
    ],
)
def test_a_refusal_does_not_repeat_a_password(name, typed):
    with pytest.raises(ValueError, match="it must be") as refusal:
        parse_variable(f"slipway_{name}", typed)
    assert "hunter2" not in str(refusal.value)


def test_a_login_is_left_out_however_it_was_typed():
    assert values.without_login("https://me:p@s/s://@mirror.example/a") == "https://mirror.example/a"
    assert values.without_login("me:pass@mirror.example") == "mirror.example"
    assert values.without_login("https://mirror.example/a") == "https://mirror.example/a"


def test_what_ansible_loaded_becomes_plain_json():
    loaded = DataLoader().load("{a: [x, 1, 1.5, true, null], 2: 2026-01-02}")
    assert isinstance(loaded[2], datetime.date)
    plain = values.mapping(loaded)
    assert json.dumps(plain) == '{"a": ["x", 1, 1.5, true, null], "2": "2026-01-02"}'
    assert [type(item) for item in plain["a"]] == [str, int, float, bool, type(None)]


def test_versions_sort_by_number():
    assert values.version_key("1.9.12") < values.version_key("1.10.0")
