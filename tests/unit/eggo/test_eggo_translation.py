from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.importing.eggo import document
from ansible_collections.slipway.k8s.plugins.plugin_utils.importing.eggo.translation import translate
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import inventory
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.roles import roles_by_host

SAMPLE = Path(__file__).with_name("deploy.yaml")
HOST = {"name": "cp1", "ip": "192.0.2.11", "port": "22"}
NODES = ["control_plane", "worker"]


def imported(content):
    """Whatever is imported must be an inventory that Slipway takes."""
    result = translate({"cluster-id": "shop", "username": "root", "masters": [HOST], **content}, Path("/srv/eggo.yaml"))
    problems = []
    variables = {name: {**result.variables, **own} for name, own in result.hosts.items()}
    inventory.read(roles_by_host(result.groups), variables, problems)
    assert problems == []
    return result


def installing(install, **content):
    return imported({"install": {"package-source": {"srcpath": {"amd64": "/p.tar.gz"}}, **install}, **content})


def item(kind, name, **options):
    return {"type": kind, "name": name, **options}


def dropped_keys(result):
    return [note.partition(": ")[0] for note in result.dropped]


def advice(result):
    return " ".join(result.advice)


def test_a_full_file():
    result = imported(document.load(SAMPLE))
    assert result.groups == {
        "control_plane": ["cp1", "cp2"],
        "worker": ["cp2", "w1"],
        "etcd": ["db1"],
        "loadbalance": ["lb1"],
    }
    assert result.hosts["w1"] == {"ansible_host": "192.0.2.21", "ansible_port": 2222}
    assert result.password == "0123"
    assert result.variables == {
        "ansible_user": "deploy",
        "ansible_ssh_private_key_file": "/home/deploy/.ssh/shop",
        "slipway_cluster_name": "shop",
        "slipway_pod_cidr": "10.50.0.0/16",
        "slipway_service_cidr": "10.40.0.0/16",
        "slipway_dns_address": "10.40.0.53",
        "slipway_dns_domain": "shop.local",
        "slipway_api_endpoint": "api.shop.example:9443",
        "slipway_api_sans": ["shop.example", "198.51.100.7"],
        "slipway_loadbalancer_port": 9443,
        "slipway_network": "none",
        "slipway_ca_dir": "/srv/shop/ca",
        "slipway_pause_image": "k8s.gcr.io/pause:3.2",
        "slipway_registries": {
            "docker.io": {"mirrors": ["https://mirror.shop.example"]},
            "images.shop.example:5000": {"insecure": True},
        },
        "slipway_etcd_args": {"heartbeat-interval": "250"},
        "slipway_kubelet_args": {"max-pods": "200"},
        "slipway_open_ports": {"worker": ["179/tcp", "4789/udp"]},
        "slipway_software_source": {arch: f"/srv/shop/packages-{arch}.tar.gz" for arch in ("amd64", "arm64")},
        "slipway_packaged": ["etcd"],
        "slipway_software": [
            item("image", "images.tar", roles=NODES),
            item("bin", ["etcd", "etcdctl", "etcdutl"], roles=["etcd"], dst="/usr/bin"),
            item("yaml", "calico.yaml", roles=["control_plane"]),
            item("repo", "socat", roles=["worker"]),
            item("shell", "mount-disks.sh", roles=["worker"], schedule="prejoin", timeout="1m30s"),
        ],
    }
    assert dropped_keys(result) == [
        "apiserver-timeout",
        "config-extra-args[1].extra-args.--network-plugin",
        "install.loadbalance",
        "network.plugin",
    ]


def test_the_smallest_file_keeps_eggos_ranges_and_gets_slipways_programs():
    result = imported({})
    assert result.variables == {
        "ansible_user": "root",
        "slipway_cluster_name": "shop",
        "slipway_pod_cidr": "10.244.0.0/16",
        "slipway_service_cidr": "10.32.0.0/16",
        "slipway_dns_address": "10.32.0.10",
    }
    assert (result.groups, result.dropped) == ({"control_plane": ["cp1"]}, [])
    for said in ("own releases are used for kubernetes, etcd, containerd", "bridge", "default, Docker"):
        assert said in advice(result)


def test_what_eggo_saves_for_unset_changes_nothing():
    saved = {
        "password": "",
        "workers": [],
        "etcds": [HOST],
        "loadbalance": {"name": "", "ip": "", "port": "0", "arch": "", "bind-port": "0"},
        "external-ca": "false",
        "etcd-external": "n",
        "service": {"cidr": None, "dns": {"corednstype": "", "imageversion": "", "replicas": "0"}},
        "network": {"plugin": "", "pluginargs": {}},
        "open-ports": {},
        "install": {"package-source": None, "etcd": [], "addition": {"master": [None]}},
    }
    assert imported(saved) == imported({})


def test_every_key_without_effect_is_listed_but_not_its_value():
    result = installing(
        {"package-source": {"dstpath": "/x", "srcpath": {"amd64": "/p"}}, "addition": {"node": [item("repo", "a")]}},
        **{
            "Password": "hunter2",
            "masters": [{**HOST, "labels": "a"}],
            "loadbalance": {"name": "lb"},
            "network": {"plugin-args": {"a": "b"}, "pluginargs": {"a": "b"}},
            "service": {"dnsaddress": "10.32.0.11", "dns": {"replicas": "3", "imageversion": "1.9"}},
            "external-ca-path": "/ca",
            "etcd-external": "true",
            "open-ports": {"node": [{"port": "1"}]},
            **dict.fromkeys(("etcd-token", "cni-bin-dir", "network-plugin", "enable-kubelet-serving"), "true"),
        },
    )
    assert set(dropped_keys(result)) == {
        *("Password", "masters[0].labels", "loadbalance.name", "network.plugin-args", "network.pluginargs"),
        *("service.dnsaddress", "service.dns.replicas", "service.dns.imageversion", "external-ca-path"),
        *("etcd-external", "open-ports.node", "etcd-token", "cni-bin-dir", "network-plugin", "enable-kubelet-serving"),
        *("install.package-source.dstpath", "install.package-source.srcpath", "install.addition.node"),
    }
    assert "Password: eggo ignored this unknown key; the real one is password." in result.dropped
    assert "hunter2" not in repr(result)
    assert result.variables == imported({}).variables


def test_a_repeated_host_may_leave_out_what_another_list_gives():
    result = imported({"masters": [{"ip": "192.0.2.11"}], "workers": [{**HOST, "port": "2222"}]})
    assert result.hosts == {"cp1": {"ansible_host": "192.0.2.11", "ansible_port": 2222}}


@pytest.mark.parametrize("name", ["worker", "etcd", "all", "localhost"])
def test_a_host_keeps_a_node_name_that_means_something_else_to_ansible(name):
    result = imported({"masters": [{**HOST, "name": name}]})
    assert result.hosts[result.groups["control_plane"][0]]["slipway_node_name"] == name
    assert name not in result.hosts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"cluster-id": None}, "cluster-id: it is missing"),
        ({"cluster-id": "shop // the name"}, "cluster-id: comments start with #"),
        ({"masters": []}, "masters: it must list at least one"),
        ({"masters": [HOST, HOST]}, "masters[1].ip: 192.0.2.11 is in this list twice"),
        ({"masters": [{"ip": "192.0.2.11"}]}, "masters[0].name: it is missing"),
        ({"masters": [{**HOST, "arch": "riscv64"}]}, "masters[0].arch: it must be one of"),
        ({"workers": HOST}, "workers: it must be a list"),
        ({"workers": ["192.0.2.12"]}, "workers[0]: it must be a map"),
        ({"workers": [{**HOST, "port": "23"}]}, "workers[0].port: it is 23, but an earlier list"),
        ({"workers": [{**HOST, "ip": "192.0.2.12"}]}, "cp1 is also the name of 192.0.2.11"),
        ({"external-ca": "true"}, "external-ca-path: it is missing"),
        ({"service": {"cidr": "10.32.0.0"}}, "service.cidr: it must be a range"),
        ({"service": {"dnsaddr": "10.33.0.10"}}, "service.dnsaddr: 10.33.0.10 is outside"),
        ({"runtime": "rkt"}, "runtime: it must be one of"),
        ({"username": ["a"]}, "username: it must be a single value"),
        ({"password": "hunter2\n"}, "password: it must be one line of text."),
        ({"open-ports": {"worker": [{"port": "70000"}]}}, "open-ports.worker[0].port: it must be"),
        ({"install": {"etcd": [item("bin", "etcd")]}}, "install.etcd[0].dst: it is missing"),
        ({"install": {"etcd": [item("repo", "-y")]}}, "install.etcd[0].name:"),
        ({"install": {"etcd": [item("shell", "a.sh", schedule="daily")]}}, "install.etcd[0].schedule: it must be"),
        ({"install": {"package-source": {"type": "zip"}}}, "install.package-source.type: it must be"),
    ],
)
def test_refusals_name_the_key(content, message):
    with pytest.raises(SlipwayError) as refusal:
        imported(content)
    assert message in str(refusal.value)


def test_all_problems_come_at_once():
    with pytest.raises(SlipwayError, match=r"(?s)masters\[0\].ip.*runtime.*dns-domain"):
        imported({"masters": [{**HOST, "ip": "x"}], "runtime": "rkt", "dns-domain": "a b"})


@pytest.mark.parametrize(
    ("content", "address", "dropped"),
    [
        ({"service": {"cidr": "10.9.0.0/16"}}, "10.9.0.10", []),
        ({"service": {"cidr": "10.9.0.0/16"}, "dns-vip": "10.9.0.2"}, "10.9.0.2", []),
        ({"service": {"cidr": "10.0.0.0/8"}}, "10.32.0.10", []),
        ({"service": {"dnsaddr": "10.32.0.2"}, "dns-vip": "10.32.0.10"}, "10.32.0.2", ["dns-vip"]),
    ],
)
def test_one_dns_address_comes_of_eggos_two(content, address, dropped):
    result = imported(content)
    assert (result.variables["slipway_dns_address"], dropped_keys(result)) == (address, dropped)


def test_another_gateway_is_a_name_of_the_api():
    assert imported({"service": {"gateway": "10.32.0.7"}}).variables["slipway_api_sans"] == ["10.32.0.7"]


def test_dns_in_pods_uses_the_image_in_eggos_archive():
    service = {"dns": {"corednstype": "pod", "replicas": "3"}}
    result = installing({"image": [item("image", "all.tar")], "dns": [item("pkg", "coredns")]}, service=service)
    found = [result.variables[f"slipway_{name}"] for name in ("dns_mode", "dns_replicas", "coredns_image")]
    assert found == ["pod", 3, "docker.io/coredns/coredns:1.8.4"]
    assert dropped_keys(result) == ["install.dns"]
    assert "slipway_coredns_image" not in imported({"service": service}).variables


@pytest.mark.parametrize(("given", "path"), [("keys/a", "/srv/keys/a"), ("~/.ssh/a", "~/.ssh/a")])
def test_paths_stay_right_from_another_folder(given, path):
    assert imported({"private-key-path": given}).variables["ansible_ssh_private_key_file"] == path


@pytest.mark.parametrize(
    ("content", "endpoint", "loader"),
    [
        ({"runtime": "iSulad", "runtime-endpoint": "/run/i.sock"}, "unix:///run/i.sock", "isula"),
        ({"runtime": "docker", "runtime-endpoint": "/run/docker.sock"}, "unix:///run/cri-dockerd.sock", "docker"),
        ({"runtime-endpoint": "/var/run/cri-dockerd.sock"}, "unix:///var/run/cri-dockerd.sock", "docker"),
        ({"install": {"container": [item("repo", "docker-ce,containerd")]}}, "unix:///run/cri-dockerd.sock", "docker"),
    ],
)
def test_other_runtimes_are_the_operators_own(content, endpoint, loader):
    result = imported({**content, "registry-mirrors": ["m.example"]})
    assert result.variables["slipway_runtime_endpoint"] == endpoint
    assert result.variables["slipway_image_loader"] == f"{loader} load --input"
    assert ("cri-dockerd" in advice(result)) == (loader == "docker")
    assert not {"slipway_registries", "slipway_packaged"} & set(result.variables)
    assert "registry-mirrors" in dropped_keys(result)


def test_registries_that_containerd_cannot_take_are_left_out():
    result = imported(
        {"registry-mirrors": ["https://me:hunter2@m.example"], "insecure-registries": ["10.0.0.0/8", "http://r:5000/"]}
    )
    assert result.variables["slipway_registries"] == {"r:5000": {"insecure": True}}
    assert dropped_keys(result) == ["insecure-registries", "registry-mirrors"]
    assert "hunter2" not in repr(result)


def test_default_packages_written_out_also_give_way_to_releases():
    result = installing({"etcd": [item("repo", "etcd")], "kubernetes-worker": [item("repo", "kubernetes-node, socat")]})
    assert result.variables["slipway_software"] == [item("repo", "socat", roles=NODES)]
    assert "slipway_packaged" not in result.variables


def test_packaged_projects_need_their_versions():
    result = installing(
        {
            "kubernetes-master": [item("pkg", "kubernetes-master")],
            "container": [item("bin", "containerd,runc", dst="/usr/bin")],
            "network": [item("pkg", "containernetworking-plugins")],
            "dns": [item("pkg", "coredns")],
            "etcd": [item("bin", "etcdctl", dst="/usr/bin")],
        },
        runtime="containerd",
    )
    assert result.variables["slipway_packaged"] == ["kubernetes", "containerd", "runc", "cni_plugins", "coredns"]
    asked = [note.split()[1] for note in result.advice if note.startswith("Set ")]
    assert asked == ["slipway_kubernetes_version", "slipway_containerd_version"]
    other_half = item("repo", ["kubernetes-client", "kubernetes-node", "kubernetes-kubelet"], roles=NODES)
    assert other_half in result.variables["slipway_software"]


def test_scripts_keep_their_order_and_their_role():
    def script(name):
        return [item("shell", name, schedule="postjoin")]

    result = installing({"addition": {"worker": script("c")}, "container": script("b"), "loadbalance": script("a")})
    found = [(each["name"], each["roles"]) for each in result.variables["slipway_software"]]
    assert found == [("a", ["loadbalance"]), ("b", ["worker"]), ("c", ["worker"])]


def test_items_that_eggo_never_used_are_left_out():
    worker = [item("yaml", "a.yaml"), item("shell", "a.sh"), item("binary", "a")]
    master = [item("image", "a.tar"), item("shell", "b.sh", schedule="prejoin", TimeOut="5m", dst="/tmp")]
    result = installing({"addition": {"worker": worker, "master": master}})
    assert result.variables["slipway_software"] == [item("shell", "b.sh", roles=["control_plane"], schedule="prejoin")]
    assert "slipway_network" not in result.variables
    places = ["master[0]", "master[1].TimeOut", "master[1].dst", "worker[0]", "worker[1]", "worker[2]"]
    assert set(dropped_keys(result)) == {f"install.addition.{place}" for place in places}


def test_a_missing_archive_is_named_unless_nothing_needs_it():
    arm = [{**HOST, "arch": "aarch64"}]
    assert "archive for arm64" in advice(installing({"addition": {"master": [item("yaml", "a.yaml")]}}, masters=arm))
    remote = installing({"addition": {"master": [item("yaml", "https://a.example/a.yaml")]}}, masters=arm)
    assert "archive" not in advice(remote)


def test_flags_are_kept_unless_obsolete_or_slipways_own():
    given = {
        "etcd": {"ETCD_DATA_DIR": "/d", "ETCD_UNSUPPORTED_ARCH": "arm64", "GOGC": "50", "ETCD_LOG_LEVEL": "warn"},
        "kube-apiserver": {"--insecure-port": "0", "--secure-port": "443", "--feature-gates": "A=true", "--v": None},
        "kubelet": {"--address": "0.0.0.0", "--logtostderr": "true", "--cgroup-driver": "x", "--cluster-dns": "x"},
        "container-engine": {"--bip": "x"},
        "flannel": {"--iface": "x"},
    }
    result = imported({"config-extra-args": [{"name": name, "extra-args": own} for name, own in given.items()]})
    assert {name: value for name, value in result.variables.items() if name.endswith("_args")} == {
        "slipway_etcd_args": {"log-level": "warn"},
        "slipway_apiserver_args": {"feature-gates": "A=true"},
        "slipway_kubelet_args": {"address": "0.0.0.0"},
    }
    assert len(result.dropped) == 10
    assert "use slipway_loadbalancer_port" in " ".join(result.dropped)
    assert "Check feature-gates" in advice(result)
