import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import inventory
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.roles import roles_by_host, roles_in

GROUPS = {"control_plane": ["a"], "worker": ["a", "b"]}


def read(groups=GROUPS, **variables):
    roles, problems = roles_by_host(groups), []
    return inventory.read(roles, {host: variables.get(host, {}) for host in roles}, problems), problems


def test_the_smallest_inventory_needs_no_variables():
    found, problems = read({"control_plane": ["a"], "worker": ["a"], "databases": ["other"]})
    assert not problems
    assert {name: host.roles for name, host in found.hosts.items()} == {"a": {"control_plane", "worker", "etcd"}}
    assert (found.settings.pod_cidr, found.hosts["a"].ansible_host) == ("10.244.0.0/16", "a")


@pytest.mark.parametrize(
    ("role", "aliases"),
    [
        ("control_plane", ["master", "masters", "kube_control_plane", "kube_master"]),
        ("worker", ["workers", "kube_node"]),
        ("etcd", ["etcds"]),
        ("loadbalance", ["ex_lb"]),
    ],
)
def test_other_installers_groups_mean_the_same(role, aliases):
    for alias in aliases:
        assert roles_by_host({alias: ["a"]}) == {"a": {role}}
        assert roles_in(["all", alias]) == {role}


def test_etcd_is_on_the_control_plane_only_when_it_is_nowhere_else():
    assert "etcd" in read({**GROUPS, "etcd": []})[0].hosts["a"].roles
    assert "etcd" not in read({**GROUPS, "etcd": ["c"]})[0].hosts["a"].roles
    assert "etcd" not in read(b={"slipway_etcd_endpoints": "e.example"})[0].hosts["a"].roles


def test_an_unknown_variable_is_refused_with_the_nearest_name():
    _, problems = read(a={"slipway_pods_cidr": "", "pods_cidr": "not ours"})
    assert problems == ["a: slipway_pods_cidr is not a Slipway variable. The nearest is slipway_pod_cidr."]


def test_every_problem_is_named_once_with_its_hosts():
    hosts = [f"w{number}" for number in range(10)]
    wrong = {"slipway_kubernetes_version": 1.30, "slipway_disable_swap": "maybe"}
    _, (version, swap) = read({"worker": hosts}, **dict.fromkeys(hosts, wrong))
    assert version.startswith("w0, w1, w2, w3, w4, w5, w6, w7 and 2 more: slipway_kubernetes_version is 1.3, but")
    assert swap.endswith("slipway_disable_swap is 'maybe', but it must be true or false.")


def test_cluster_values_that_differ_are_refused():
    _, (problem,) = read(a={"slipway_pod_cidr": "10.1.0.0/16"}, b={"slipway_pod_cidr": "10.2.0.0/16"})
    assert "slipway_pod_cidr is '10.1.0.0/16' on a but '10.2.0.0/16' on b" in problem


def test_other_spellings_blanks_and_host_values_are_no_conflict():
    found, problems = read(
        a={"slipway_kubernetes_version": "v1.34.3", "slipway_cluster_name": "", "slipway_disable_swap": "no"},
        b={"slipway_kubernetes_version": "1.34.3", "slipway_cluster_name": "prod", "slipway_disable_swap": "yes"},
    )
    assert not problems
    assert (found.settings.kubernetes_version, found.settings.cluster_name) == ("1.34.3", "prod")
    assert [host.settings.disable_swap for host in found.hosts.values()] == [False, True]


@pytest.mark.parametrize(
    "variables",
    [
        {"slipway_mirror": "ftp://me:hunter2@mirror.example"},
        {"slipway_etcd_endpoints": ["https://me:hunter2@etcd.example"]},
        {"slipway_apiserver_args": {"secure-port": 1, "token": "hunter2"}},
    ],
)
def test_a_problem_shows_no_password(variables):
    _, (problem,) = read(a=variables)
    assert "hunter2" not in problem
