import json
import tomllib

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.components import coredns, etcd, runtime, worker, yurthub
from ansible_collections.slipway.k8s.plugins.module_utils.components.pieces import registries
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError

CRI, IMAGES, RUNTIME = (f"io.containerd.{name}" for name in ("grpc.v1.cri", "cri.v1.images", "cri.v1.runtime"))
PAUSE = "near:5000/pause:3.10"


def containerd(version, **options):
    spec = runtime.Spec("1.8.0", version, "1.3.3", PAUSE, **options)
    return {file.path: file.content for each in runtime.components(spec) for file in each.files}


def flags(command):
    return dict(word.removeprefix("--").split("=", 1) for word in command[1:])


def test_containerd_1_has_one_cri_plugin():
    config = tomllib.loads(containerd("1.7.29")[runtime.CONFIG])
    assert (config["version"], list(config["plugins"])) == (2, [CRI])
    cri = config["plugins"][CRI]
    assert (cri["sandbox_image"], cri["registry"]) == (PAUSE, {"config_path": registries.HOSTS_DIR})
    assert cri["cni"] == {"bin_dir": "/opt/cni/bin", "conf_dir": "/etc/cni/net.d"}
    assert cri["containerd"]["runtimes"]["runc"]["options"]["SystemdCgroup"] is True


@pytest.mark.parametrize(
    ("version", "programs"),
    [
        ("2.0.6", {"bin_dir": "/opt/cni/bin"}),
        ("2.1.0", {"bin_dirs": ["/opt/cni/bin"]}),
        ("2.10.1", {"bin_dirs": ["/opt/cni/bin"]}),
    ],
)
def test_containerd_2_splits_images_from_the_runtime(version, programs):
    config = tomllib.loads(containerd(version, restrict_oom_score=True)[runtime.CONFIG])
    plugins = config["plugins"]
    assert (config["version"], set(plugins)) == (3, {IMAGES, RUNTIME})
    assert plugins[IMAGES] == {"pinned_images": {"sandbox": PAUSE}, "registry": {"config_path": registries.HOSTS_DIR}}
    assert plugins[RUNTIME]["cni"] == {**programs, "conf_dir": "/etc/cni/net.d"}
    assert plugins[RUNTIME]["restrict_oom_score_adj"] is True
    assert plugins[RUNTIME]["containerd"]["runtimes"]["runc"]["options"]["SystemdCgroup"] is True


@pytest.mark.parametrize(("version", "plugin"), [("1.7.29", CRI), ("2.1.4", IMAGES)])
def test_logins_can_be_appended_to_the_configuration(version, plugin):
    password = 'a"b\\c\n🔑'
    text = containerd(version)[runtime.CONFIG] + registries.logins(version, {"docker.io": ("ann", password)})
    assert tomllib.loads(text)["plugins"][plugin]["registry"]["configs"] == {
        "registry-1.docker.io": {"auth": {"username": "ann", "password": password}}
    }


def test_mirrors_keep_their_order_and_their_own_trust():
    files = containerd(
        "1.7.29",
        registries={
            "docker.io": {"mirrors": ["https://z.example", "https://near:5000"], "insecure": False, "ca": ""},
            "z.example": {"mirrors": [], "insecure": False, "ca": "the CA"},
            "near:5000": {"mirrors": [], "insecure": True, "ca": ""},
        },
    )
    hub, near = (
        tomllib.loads(files[f"{registries.HOSTS_DIR}/{name}/hosts.toml"]) for name in ("docker.io", "near:5000")
    )
    first, second = hub.pop("host").values()
    assert hub == {"server": "https://registry-1.docker.io"}
    assert (files[first["ca"]], "skip_verify" in first, second["skip_verify"]) == ("the CA", False, True)
    assert list(near["host"]) == ["https://near:5000", "http://near:5000"]


def test_loaded_images_are_pinned():
    loader = runtime.components(runtime.Spec("1.8.0", "1.7.29", images=["/a.tar"], image_names=[PAUSE]))[-1]
    assert [command[3:] for command in loader.unit.commands] == [
        ["import", "/a.tar"],
        ["label", PAUSE, "io.cri-containerd.pinned=pinned"],
    ]


@pytest.mark.parametrize(("version", "snapshot_count"), [("3.5.26", "10000"), ("3.6.5", None)])
def test_etcd_gets_only_flags_that_its_version_needs(version, snapshot_count):
    (member,) = etcd.components(etcd.Spec("a", {"a": "2001:db8::1"}, version))
    given = flags(member.unit.commands[0])
    assert given.get("snapshot-count") == snapshot_count
    assert given["listen-peer-urls"] == "https://[2001:db8::1]:2380"
    assert not [name for name in given if name.startswith(("experimental-", "enable-v2", "proxy"))]


@pytest.mark.parametrize(("size", "needed"), [(1, 0), (2, 1), (3, 2), (4, 3), (5, 3)])
def test_an_etcd_member_restarts_only_with_enough_healthy_peers(size, needed):
    members = {f"m{number}": f"192.0.2.{number + 1}" for number in range(size)}
    (member,) = etcd.components(etcd.Spec("m0", members, "3.5.26", bootstrap=False))
    assert (member.peers.needed, len(member.peers.probes), member.bootstrap) == (needed, size - 1, ())


def hub(**options):
    usual = {"node_name": "n1", "address": "192.0.2.1", "servers": ["https://a:6443", "https://b:6443"]}
    return yurthub.components(yurthub.Spec(**{**usual, **options}))[-1]


@pytest.mark.parametrize(("version", "node_ip"), [("1.6.1", None), ("1.7.0", "192.0.2.1")])
def test_yurthub_gets_only_flags_and_ports_that_its_version_has(version, node_ip):
    pod = hub(version=version, form="pod", image="hub", static_pod_dir="/pods")
    given = flags(json.loads(pod.files[0].content)["spec"]["containers"][0]["command"])
    assert given == flags(hub(version=version).unit.commands[0])
    assert (given.get("node-ip"), given["server-addr"]) == (node_ip, "https://a:6443,https://b:6443")
    assert (yurthub.MULTIPLEXER_PORT in [port.number for port in pod.ports]) == bool(node_ip)


def test_without_a_dummy_interface_pods_are_not_sent_to_the_hub():
    assert "disabled-resource-filters" not in flags(hub().unit.commands[0])
    assert "masterservice" in flags(hub(dummy_interface=False).unit.commands[0])["disabled-resource-filters"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"version": "1.5.0"}, "1.6.0 or later"),
        ({"servers": []}, "at least one"),
        ({"servers": ["http://a:6443"]}, "https://"),
        ({"servers": ["https://127.0.0.1:10261"]}, "not the hub's own"),
        ({"form": "pod", "image": "hub"}, "static_pod_dir"),
    ],
)
def test_a_hub_that_cannot_work_is_refused(options, cause):
    with pytest.raises(SlipwayError, match=cause):
        hub(**options)


@pytest.mark.parametrize(
    ("version", "bootstrap", "waived"),
    [("1.7.0", "token", None), ("1.8.0", "token", "true"), ("1.8.0", "kubelet", None)],
)
def test_a_newer_hub_with_a_bootstrap_file_is_not_left_asking_for_a_hash(version, bootstrap, waived):
    given = flags(hub(version=version, bootstrap=bootstrap).unit.commands[0])
    assert given.get("discovery-token-unsafe-skip-ca-verification") == waived
    assert ("bootstrap-file" in given) == (bootstrap == "token")


def node_configs(version, **options):
    """The kubelet's and kube-proxy's."""
    spec = worker.Spec(version, "n1", "192.0.2.1", "https://a:6443", "10.244.0.0/16", "10.96.0.10", **options)
    files = {file.path: file.content for each in worker.components(spec) for file in each.files}
    return json.loads(files[layout.KUBELET_CONFIG]), json.loads(files[worker.PROXY_CONFIG])


@pytest.mark.parametrize("version", ["1.32.0", "1.35.0", "1.37.0"])
def test_nothing_rests_on_a_default_that_kubernetes_is_changing(version):
    kubelet, proxy = node_configs(version, cgroup_version=1)
    assert (kubelet["failCgroupV1"], proxy["mode"]) == (False, "iptables")
    assert "failCgroupV1" not in node_configs(version)[0]


@pytest.mark.parametrize(("version", "ours"), [("1.34.9", {}), ("1.35.0", {"WatchListClient": False})])
def test_node_agents_ask_a_hub_only_for_lists_that_it_can_answer_offline(version, ours):
    theirs = {"featureGates": {"Mine": True}}
    configs = node_configs(version, has_hub=True, through_hub=True, kubelet_config=theirs, kube_proxy_config=theirs)
    assert [each["featureGates"] for each in configs] == [{"Mine": True, **ours}] * 2
    assert not [each for each in node_configs(version) if "featureGates" in each]


@pytest.mark.parametrize(("version", "variable"), [("1.14.1", None), ("1.14.2", "KUBE_FEATURE_WatchListClient=false")])
def test_an_edge_nodes_dns_does_so_too(version, variable):
    spec = coredns.Spec("edge", version=version, address="192.0.2.1", pod_cidr="10.244.0.0/16")
    assert coredns.components(spec)[-1].unit.settings.get("Environment") == variable
