"""What `adopt` makes of hosts that the real kubeadm has filled. It needs no lab."""

import json
import re
from dataclasses import replace

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils import flags
from ansible_collections.slipway.k8s.plugins.module_utils.components import control_plane
from ansible_collections.slipway.k8s.plugins.module_utils.host.adoption.cluster_reading import APPS, CORE
from ansible_collections.slipway.k8s.plugins.module_utils.host.adoption.running import flags_in
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import certificates
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.adoption import describing
from benchkit.surveys import NAME_SERVER, NOW
from harness import kubeadm_roots, kubespray_roots
from harness.kubeadm_roots import PKI, VERSION

GROUPS = {"control_plane": ["cp1", "cp2"], "worker": ["w1"]}
API, MANAGER = "kube-apiserver", "kube-controller-manager"
pytestmark = pytest.mark.full
KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
KUBELET_UNIT = "/etc/systemd/system/kubelet.service"
SECRET = "hunter2hunter2"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    def config(host):
        return kubeadm_roots.usual_config(host, controlPlaneEndpoint="api.example:8443")

    return kubeadm_roots.build(kubeadm_roots.bare_hosts(tmp_path_factory.mktemp("hosts"), GROUPS), GROUPS, config)


@pytest.fixture
def cluster(original, tmp_path):
    return original.copy(tmp_path)


def on_servers(cluster, program, *words, files=None, **options):
    for host in cluster.having("control_plane"):
        for path, text in (files or {}).items():
            host.write(path, text)
        host.edit_pod(program, *words, **options)


def on_kubelets(cluster, *words, **config):
    for host in cluster.hosts.values():
        host.units["kubelet"][0].extend(words)
        host.edit(KUBELET_CONFIG, lambda document: document.update(config))


def on_proxy(cluster, **config):
    data = cluster.objects[f"{CORE}/configmaps/kube-proxy"]["data"]
    data["config.conf"] = yaml.safe_dump({**yaml.safe_load(data["config.conf"]), **config})


def dns_pod(cluster):
    return cluster.objects[f"{APPS}/deployments/coredns"]["spec"]["template"]["spec"]


def adopted(cluster, **variables):
    """The content of adopted.yml, once it is seen that nothing else is needed and that a second run writes the same."""
    first = cluster.describe(**variables)
    assert first.obstacles == []
    content = json.loads(json.dumps(first.work("/out")["content"]))
    listed = cluster.inventory(content, **variables)
    second = describing.describe(listed, cluster.surveys())
    assert (second.obstacles, second.missing(listed), second.disagreements(listed)) == ([], [], [])
    assert second.work("/out")["content"] == content
    for each in (cluster.inventory(**variables), listed):
        assert [
            line for line in cluster.plan(each).refusals if not re.search("adopted.yml|slipway_confirm", line)
        ] == []
    return content


def common(cluster, **variables):
    return {
        name.removeprefix("slipway_"): value for name, value in adopted(cluster, **variables)["all"]["vars"].items()
    }


def obstacle(cluster, **variables):
    (found,) = cluster.describe(**variables).obstacles
    return found


def test_a_plain_cluster_needs_no_flag(cluster):
    content = adopted(cluster)
    found = content["all"]["vars"]
    assert [name for name in found if name.endswith(("_args", "_config", "_files"))] == []
    assert found["slipway_kubernetes_version"] == VERSION
    assert (found["slipway_api_endpoint"], found["slipway_service_cidr"]) == ("api.example:8443", "10.96.0.0/12")
    assert (found["slipway_network"], found["slipway_dns_mode"], found["slipway_dns_port"]) == ("existing", "pod", 53)
    assert content["all"]["hosts"]["w1"] == {
        "slipway_address": cluster.hosts["w1"].address,
        "slipway_runtime_endpoint": "unix:///run/containerd/containerd.sock",
        "slipway_image_loader": ["/usr/bin/ctr", "--namespace=k8s.io", "images", "import"],
    }


def test_the_filled_inventory_is_as_with_the_file(cluster):
    on_servers(cluster, API, "--event-ttl=2h")
    bare, written = cluster.inventory(), cluster.inventory(adopted(cluster))
    filled = cluster.describe().filled(bare)
    assert filled.settings == written.settings
    assert filled.hosts["cp1"].settings == written.hosts["cp1"].settings
    assert "slipway_apiserver_args" in cluster.describe().missing(bare)


def test_hosts_that_have_moved_change_nothing(cluster):
    on_servers(cluster, API, "--event-ttl=2h")
    surveys = cluster.surveys()
    members = surveys["cp1"].kubeadm["etcd_members"]
    moved = {**surveys, "cp1": replace(surveys["cp1"], adoption="moved", has_kubeadm=False, etcd_members=members)}
    after, before = (describing.describe(cluster.inventory(), each) for each in (moved, surveys))
    assert (after, after.work("/out")) == (before, before.work("/out"))
    # A member that has been removed since.
    stored = {**surveys["cp1"].kubeadm, "etcd_members": {**members, "198.18.0.9": {"name": "cp9", "learner": False}}}
    moved["cp1"] = replace(moved["cp1"], kubeadm=stored)
    moved["cp2"] = replace(moved["cp2"], adoption="moved", has_kubeadm=False, etcd_members=members)
    assert describing.describe(cluster.inventory(), moved).obstacles == []


def test_every_server_must_answer_to_its_own_kubeconfig(cluster):
    surveys = cluster.surveys()
    surveys["cp1"] = replace(surveys["cp1"], kubeadm_cluster=None)
    (found,) = describing.describe(cluster.inventory(), surveys).obstacles
    assert found.startswith("cp1: its API server does not answer to its /etc/kubernetes/admin.conf.")


def test_the_api_server_gets_the_flags_that_it_had(cluster):
    words = [
        "--service-account-issuer=https://old.example",
        "--api-audiences=one",
        "--api-audiences=two",
        "--enable-admission-plugins=AlwaysPullImages",
        "--oidc-required-claim=a=1,2",
        "--oidc-required-claim=b=3",
        "--event-ttl=2h",
        "--event-ttl",
        "3h",
        "--service-account-key-file=/keys/old.pub",
        "--requestheader-allowed-names=aggregator",
        "--tls-sni-cert-key=/keys/a.crt,/keys/a.key:a.example,b.example",
    ]
    files = {f"/srv/keys/{name}": name for name in ("old.pub", "a.crt", "a.key")}
    on_servers(cluster, API, *words, files=files, mounts={"/keys": "/srv/keys"})
    found = common(cluster)
    spec = control_plane.Spec(VERSION, "192.0.2.1", "", [], "", "10.96.0.0/12", apiserver_args=found["apiserver_args"])
    (unit,) = (each.unit for each in control_plane.components(spec) if each.name == API)
    rendered = flags_in(unit.commands[0][1:])
    assert rendered["service-account-issuer"] == ["https://kubernetes.default.svc.cluster.local", "https://old.example"]
    assert rendered["api-audiences"] == ["one,two"]
    assert rendered["enable-admission-plugins"] == ["AlwaysPullImages,NodeRestriction"]
    assert rendered["oidc-required-claim"] == ["a=1,2", "b=3"]
    assert rendered["event-ttl"] == ["3h"]
    assert rendered["service-account-key-file"] == ["/srv/keys/old.pub", f"{PKI}/sa.pub"]
    assert rendered["requestheader-allowed-names"] == ["aggregator,front-proxy-client"]
    assert rendered["tls-sni-cert-key"] == ["/srv/keys/a.crt,/srv/keys/a.key:a.example,b.example"]
    assert "authorization-config" in rendered
    assert sorted(each["dest"] for each in found["files"]) == sorted(files)


def test_what_slipway_would_add_stays_off(cluster):
    on_servers(cluster, API, without=("enable-admission-plugins", "requestheader-allowed-names", "allow-privileged"))
    on_servers(cluster, MANAGER, without=("allocate-node-cidrs", "bind-address"))
    found = common(cluster)
    assert found["apiserver_args"] == {
        "allow-privileged": False,
        "disable-admission-plugins": "NodeRestriction",
        "requestheader-allowed-names": None,
    }
    assert found["controller_manager_args"] == {"allocate-node-cidrs": False, "bind-address": "0.0.0.0"}
    assert not flags.words(API, {"enable-admission-plugins": "NodeRestriction"}, found["apiserver_args"])[2:]


def test_an_audit_policy_at_slipways_own_path_moves(cluster):
    policy = "/etc/kubernetes/audit-policy.yaml"
    words = f"--audit-policy-file={policy}", "--audit-log-path=/log/a.log", "--audit-log-maxage=400"
    on_servers(cluster, API, *words, files={policy: "kind: Policy\n"}, mounts={policy: policy, "/log": "/srv/log"})
    found, moved = common(cluster), "/etc/kubernetes/adopted/audit-policy.yaml"
    assert found["apiserver_args"] == {
        "audit-log-maxage": 400,
        "audit-log-maxbackup": None,
        "audit-log-maxsize": None,
        "audit-log-path": "/srv/log/a.log",
        "audit-policy-file": moved,
    }
    description = cluster.describe()
    (file,) = description.work("/out")["files"]
    assert (file["paths"], found["files"][0]["src"]) == ([policy, moved], f"/out/{file['name']}")
    surveys = cluster.surveys()
    assert moved in description.seen(surveys["cp2"]).host.files
    assert description.seen(surveys["w1"]) == surveys["w1"]
    # Once it is to be delivered, it must not seem to be there.
    listed = describing.describe(cluster.inventory(adopted(cluster)), surveys)
    assert moved not in listed.seen(surveys["cp2"]).host.files


def test_the_files_that_a_configuration_names_go_along(cluster):
    files = {
        "/etc/admit/all.yaml": "kind: AdmissionConfiguration\nplugins:\n- name: ImagePolicyWebhook\n  path: "
        "image.yaml\n",
        "/etc/admit/image.yaml": "imagePolicy:\n  kubeConfigFile: /etc/admit/hook.conf\n",
        "/etc/admit/hook.conf": f"certificate-authority: {PKI}/ca.crt\nclient-key: hook.key\ntoken: {SECRET}\n",
        "/etc/admit/hook.key": "key",
    }
    word = "--admission-control-config-file=/etc/admit/all.yaml"
    on_servers(cluster, API, word, files=files, mounts={"/etc/admit": "/etc/admit"})
    cluster.hosts["cp2"].write("/etc/admit/hook.key", "another", 0o600)
    content = adopted(cluster)["all"]
    assert [each["dest"] for each in content["vars"]["slipway_files"]] == sorted(files.keys() - {"/etc/admit/hook.key"})
    (own,) = (each for each in content["hosts"]["cp2"]["slipway_files"] if each["dest"].endswith(".key"))
    assert (own["src"], own["mode"]) == ("/out/adopted-files/cp2/etc/admit/hook.key", "0600")
    assert SECRET not in json.dumps([survey.kubeadm for survey in cluster.surveys().values()])


def test_a_name_that_holds_only_in_the_container_is_mended_by_a_link(cluster):
    files = {"/srv/admit/all.yaml": "plugins:\n- path: /admit/one.yaml\n", "/srv/admit/one.yaml": "{}"}
    on_servers(
        cluster, API, "--admission-control-config-file=/admit/all.yaml", files=files, mounts={"/admit": "/srv/admit"}
    )
    assert "`ln -s /srv/admit/one.yaml /admit/one.yaml`" in obstacle(cluster)
    for host in cluster.having("control_plane"):
        host.path("/admit").symlink_to("srv/admit")
    assert [each["dest"] for each in common(cluster)["files"]] == ["/admit/one.yaml", "/srv/admit/all.yaml"]


def test_the_keys_are_found_wherever_they_lie_and_stay_secret(cluster):
    files = {"/srv/enc/e.yaml": f"kind: EncryptionConfiguration\nsecret: {SECRET}\n"}
    on_servers(cluster, API, "--encryption-provider-config=/enc/e.yaml", files=files, mounts={"/enc": "/srv/enc"})
    reading = cluster.surveys()["cp1"].kubeadm
    assert reading["keys"]["/etc/kubernetes/encryption-config.yaml"]["path"] == "/srv/enc/e.yaml"
    assert len(reading["keys"]) == 9
    assert [word for word in (SECRET, "PRIVATE KEY") if word in json.dumps(reading)] == []
    assert cluster.describe().work("/out")["files"] == []
    assert "apiserver_args" not in common(cluster)


def test_etcd_keeps_its_folder_its_environment_and_its_scrapers(cluster):
    def quota(spec):
        spec["containers"][0]["env"] = [{"name": "ETCD_QUOTA_BACKEND_BYTES", "value": "8589934592"}]

    for host in cluster.having("control_plane"):
        word = f"--listen-metrics-urls=http://{host.address}:2381"
        host.edit_pod("etcd", word, "--data-dir=/data", mounts={"/data": "/srv/etcd"}, change=quota)
    content = adopted(cluster)["all"]
    assert content["vars"]["slipway_etcd_args"] == {"quota-backend-bytes": 8589934592}
    assert content["vars"]["slipway_etcd_data_dir"] == "/srv/etcd"
    urls = content["hosts"]["cp2"]["slipway_etcd_args"]["listen-metrics-urls"]
    assert urls == f"http://{cluster.hosts['cp2'].address}:2381,http://127.0.0.1:2381"


def test_an_external_etcd_is_only_connected_to(cluster):
    on_servers(cluster, API, "--etcd-servers=https://db1:2379,https://db2:2379", without=("etcd-servers",))
    for host in cluster.having("control_plane"):
        host.path("/etc/kubernetes/manifests/etcd.yaml").unlink()
        host.path(f"{PKI}/etcd/ca.key").unlink()
    found = common(cluster)
    assert found["etcd_endpoints"] == ["https://db1:2379", "https://db2:2379"]
    assert found["etcd_key_file"] == f"/out/adopted-files/cp1{PKI}/apiserver-etcd-client.key"
    assert cluster.describe().filled(cluster.inventory()).hosts["cp1"].roles == {"control_plane"}


def test_the_kubelet_keeps_its_settings_from_all_three_places(cluster):
    words = (
        "--config-dir=/etc/kubelet.d",
        "--read-only-port=10255",
        "--node-labels=a=b",
        "--pod-infra-container-image=p",
    )
    on_kubelets(cluster, *words, cgroupDriver="cgroupfs", evictionHard={"memory.available": "1Gi"}, maxPods=50)
    for host in cluster.hosts.values():
        host.write("/etc/kubelet.d/20.conf", "maxPods: 200\nenforceNodeAllocatable: []\nresolvConf: /etc/pods.conf\n")
        host.write("/etc/pods.conf", "nameserver 192.0.2.99\n")
    content = adopted(cluster)["all"]
    assert content["vars"]["slipway_kubelet_args"] == {"node-labels": "a=b"}
    shared = {
        "enforceNodeAllocatable": [],
        "evictionHard": {"memory.available": "1Gi"},
        "maxPods": 200,
        "readOnlyPort": 10255,
        "resolvConf": "/etc/pods.conf",
    }
    assert content["vars"]["slipway_kubelet_config"] == shared
    assert content["hosts"]["w1"]["slipway_kubelet_config"] == {**shared, "cgroupDriver": "cgroupfs"}
    assert content["vars"]["slipway_dns_upstreams"] == ["192.0.2.99"]
    assert content["vars"]["slipway_files"][0]["roles"] == ["control_plane", "worker"]


def test_kube_proxy_keeps_its_mode_and_its_zeros(cluster):
    on_proxy(
        cluster, mode="ipvs", ipvs={"strictARP": True}, conntrack={"maxPerCore": 0}, metricsBindAddress="0.0.0.0:10249"
    )
    cluster.hosts["w1"].has_proxy = False
    found = common(cluster)
    assert found["proxy_mode"] == "ipvs"
    assert found["kube_proxy_config"] == {
        "conntrack": {"maxPerCore": 0},
        "ipvs": {"strictARP": True},
        "metricsBindAddress": "0.0.0.0:10249",
    }


def test_a_cluster_without_kube_proxy_or_pod_ranges_stays_so(cluster):
    del cluster.objects[f"{APPS}/daemonsets/kube-proxy"], cluster.objects[f"{CORE}/configmaps/kubeadm-config"]
    on_servers(cluster, MANAGER, without=("allocate-node-cidrs", "cluster-cidr", "service-cluster-ip-range"))
    found = common(cluster)
    assert (found["proxy_mode"], found["controller_manager_args"]) == ("none", {"allocate-node-cidrs": False})
    assert "pod_cidr" not in found


def test_names_and_workloads_on_the_control_plane(cluster):
    cluster.node("cp1")["spec"]["taints"] = []
    cluster.hosts["Second"] = cluster.hosts.pop("cp2")
    cluster.groups = {"control_plane": ["cp1", "Second"], "worker": ["w1", "Second"]}
    content = adopted(cluster)
    assert content["worker"] == {"hosts": {"cp1": None}}
    own = content["all"]["hosts"]["Second"]
    assert own["slipway_node_name"] == "cp2"
    assert own["slipway_node_taints"] == ["node-role.kubernetes.io/control-plane:NoSchedule"]
    assert "cp1 in the group worker" in cluster.describe().missing(cluster.inventory())


def test_the_inventorys_own_settings_are_written_along(cluster):
    on_servers(
        cluster,
        API,
        "--event-ttl=2h",
        "--v=2",
        "--oidc-ca-file=/etc/ssl/certs/a.pem",
        files={"/etc/ssl/certs/a.pem": "a"},
    )
    own = {"apiserver_args": {"v": None, "goaway-chance": 0.001}, "files": [{"dest": "/etc/motd", "content": "Hello"}]}
    found = common(cluster, **own, dns_replicas=5)
    assert found["apiserver_args"].keys() == {"event-ttl", "goaway-chance", "oidc-ca-file", "v"}
    assert (found["apiserver_args"]["v"], found["dns_replicas"]) == (None, 5)
    assert [each["dest"] for each in found["files"]] == ["/etc/motd", "/etc/ssl/certs/a.pem"]
    hidden = {"files": [{"dest": "/etc/key", "content": SECRET, "secret": True}]}
    description = cluster.describe(**hidden)
    assert SECRET not in json.dumps(description.work("/out"))
    assert "Add /etc/ssl/certs/a.pem to it yourself" in description.disagreements(cluster.inventory(**hidden))[0]


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        (
            {"service_cidr": "10.97.0.0/16"},
            "slipway_service_cidr is '10.97.0.0/16', but the cluster has '10.96.0.0/12'",
        ),
        ({"api_endpoint": "api.example"}, "is 'api.example:6443', but the cluster has 'api.example:8443'"),
        ({"apiserver_args": {}}, "cp1, cp2: slipway_apiserver_args lacks the cluster's --event-ttl."),
        ({"apiserver_args": {"event-ttl": "1h"}}, "other values than the cluster for --event-ttl."),
        (
            {"apiserver_args": {"event_ttl": "2h", "service-account-issuer": "x"}},
            "would change --service-account-issuer",
        ),
    ],
)
def test_an_inventory_that_contradicts_the_cluster(cluster, variables, said):
    on_servers(cluster, API, "--event-ttl=2h")
    (found,) = cluster.describe(**variables).disagreements(cluster.inventory(**variables))
    assert said in found


@pytest.mark.parametrize(
    ("program", "word", "variable", "said"),
    [
        (API, "--token-auth-file=/tokens.csv", "apiserver_args", "/tokens.csv is only inside its container"),
        (API, "--bind-address=198.18.0.1", "apiserver_args", "also reaches it at 127.0.0.1"),
        (API, f"--audit-log-path={PKI}/a.log", "apiserver_args", "the unit cannot write"),
        (API, f"--oidc-issuer-url=https://me:{SECRET}@sso.example", "apiserver_args", "may be secret"),
        (MANAGER, "--bind-address=198.18.0.1", "controller_manager_args", "checks its health at 127.0.0.1"),
        ("etcd", "--peer-cert-allowed-cn=peer", "etcd_args", "other names"),
    ],
)
def test_a_flag_is_in_the_way_until_the_inventory_decides(cluster, program, word, variable, said):
    on_servers(cluster, program, word)
    found, flag = obstacle(cluster), word[2:].partition("=")[0]
    assert found.startswith(f"cp1, cp2: --{flag} of ")
    assert said in found
    assert SECRET not in json.dumps(cluster.surveys()["cp1"].kubeadm)
    assert common(cluster, **{variable: {flag: None}})[variable][flag] is None


def _append(host, path, text):
    host.write(path, host.path(path).read_text() + text)


def _set(name, value):
    return lambda spec: spec["containers"][0].update(env=[{"name": name, "value": value}])


def _kube_vip(cluster, *paths, name="vip"):
    mounts = [{"name": f"v{at}", "mountPath": path} for at, path in enumerate(paths)]
    volumes = [{"name": f"v{at}", "hostPath": {"path": path}} for at, path in enumerate(paths)]
    spec = {"containers": [{"name": "vip", "image": "vip", "volumeMounts": mounts}], "volumes": volumes}
    for host in cluster.having("control_plane"):
        host.write(f"/etc/kubernetes/manifests/{name}.yaml", yaml.safe_dump({"metadata": {"name": name}, "spec": spec}))


def _other_image(spec):
    spec["containers"][0]["image"] = "registry.k8s.io/kube-scheduler:v1.33.0"


FAULTS = {
    "super-admin.conf, which Slipway does not renew": lambda c: _kube_vip(
        c, "/etc/kubernetes/super-admin.conf", PKI, name="first"
    ),
    "cp1: Slipway's unit for the kubelet lacks your IPAddressDeny": lambda c: c.hosts["cp1"].write(
        KUBELET_UNIT, "IPAddressDeny=any\n"
    ),
    "a required podAntiAffinity": lambda c: dns_pod(c)["affinity"]["podAntiAffinity"].update(
        requiredDuringSchedulingIgnoredDuringExecution=[{}]
    ),
    "No host has the key of the cluster's CA": lambda c: [
        h.path(f"{PKI}/ca.key").unlink() for h in c.having("control_plane")
    ],
    "No host has the key of etcd's CA": lambda c: [
        h.write(f"{PKI}/etcd/ca.key", certificates.new_ca("x", NOW)[1]) for h in c.having("control_plane")
    ],
    f"cp1, cp2: {PKI}/front-proxy-ca.crt holds 2 certificates": lambda c: [
        _append(h, f"{PKI}/front-proxy-ca.crt", h.path(f"{PKI}/ca.crt").read_text()) for h in c.having("control_plane")
    ],
    f"cp2: its {PKI}/sa.key differs from that of cp1": lambda c: c.hosts["cp2"].write(f"{PKI}/sa.key", "other"),
    "w1: its runtime is cri-o://1.34.0": lambda c: c.node("w1")["status"]["nodeInfo"].update(
        containerRuntimeVersion="cri-o://1.34.0"
    ),
    "cp2: its etcd member is not healthy (HTTP 503)": lambda c: c.sick.update(cp2="HTTP 503"),
    "cp2: its etcd member is only a learner": lambda c: setattr(c, "learners", ("cp2",)),
    "etcd has a member cp9 at 198.18.0.9": lambda c: c.members.update({"198.18.0.9": "cp9"}),
    "w1: its Node is not Ready": lambda c: c.node("w1")["status"].update(conditions=[]),
    "w1: its Node also has 203.0.113.1": lambda c: c.node("w1")["status"]["addresses"].append(
        {"type": "ExternalIP", "address": "203.0.113.1"}
    ),
    "1.33.0 for kube-scheduler on cp2;": lambda c: c.hosts["cp2"].edit_pod("kube-scheduler", change=_other_image),
    "Nodes that are not in the inventory: w1": lambda c: (c.groups.pop("worker"), c.hosts.pop("w1")),
    "cp2: it runs the cluster's etcd, but is not in the group etcd": lambda c: c.groups.update(etcd=["cp1"]),
    "w1: it is in the group loadbalance": lambda c: c.groups.update(loadbalance=["w1"]),
    "w1: neither kubeadm nor Kubespray has set it up": lambda c: (
        c.hosts["w1"].path("/etc/kubernetes/kubelet.conf").unlink()
    ),
    "w1: the kubelet does not run": lambda c: c.hosts["w1"].units.clear(),
    "the Node has 198.18.0.2 and the API server has 198.18.9.9": lambda c: c.hosts["cp2"].edit_pod(
        API, "--advertise-address=198.18.9.9"
    ),
    "the API server listens on port 443": lambda c: on_servers(c, API, "--secure-port=443"),
    "etcd has --wal-dir": lambda c: on_servers(c, "etcd", "--wal-dir=/var/lib/etcd/wal"),
    "the API server reaches etcd at db.example": lambda c: on_servers(c, API, "--etcd-servers=https://db.example:2379"),
    "has HTTPS_PROXY in its environment": lambda c: on_servers(
        c, API, change=_set("HTTPS_PROXY", f"http://a:{SECRET}@p")
    ),
    "w1: the kubelet has GOGC in its environment": lambda c: (
        c.hosts["w1"].units["kubelet"][1].update(GOGC="50", LANG="C")
    ),
    "the pod of etcd also has backup": lambda c: on_servers(
        c, "etcd", change=lambda spec: spec["containers"].append({"name": "backup", "image": "b"})
    ),
    "etcd.yaml.bak": lambda c: c.hosts["cp1"].write(
        "/etc/kubernetes/manifests/etcd.yaml.bak",
        c.hosts["cp1"].path("/etc/kubernetes/manifests/etcd.yaml").read_text(),
    ),
    "cp1, cp2: the pod kube-system/vip mounts /etc/kubernetes/admin.conf": lambda c: _kube_vip(
        c, "/etc/kubernetes/admin.conf"
    ),
    "the kubelet's --root-dir is /data": lambda c: on_kubelets(c, "--root-dir=/data"),
    "the kubelet has healthzPort: 0": lambda c: on_kubelets(c, healthzPort=0),
    "w1: the kubelet's configuration has a staticPodURLHeader": lambda c: _append(
        c.hosts["w1"], KUBELET_CONFIG, f"staticPodURLHeader: {{a: [{SECRET}]}}\n"
    ),
    "The Deployment coredns has imagePullSecrets": lambda c: dns_pod(c).update(imagePullSecrets=[{"name": "a"}]),
    "a memory limit of 1Gi": lambda c: dns_pod(c)["containers"][0]["resources"].update(limits={"memory": "1Gi"}),
    "The Service kube-dns can be reached from outside": lambda c: c.objects[f"{CORE}/services/kube-dns"]["spec"].update(
        type="NodePort"
    ),
    "The PodDisruptionBudget dns covers CoreDNS": lambda c: kubeadm_roots.put(
        c,
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": "dns"},
            "spec": {"selector": {}},
        },
    ),
    "Slipway takes over DNS from the Deployment coredns": lambda c: c.objects.pop(f"{APPS}/deployments/coredns"),
}


@pytest.mark.parametrize("said", FAULTS)
def test_an_obstacle_is_named_once(cluster, said):
    FAULTS[said](cluster)
    assert said in obstacle(cluster)
    assert SECRET not in json.dumps([survey.kubeadm for survey in cluster.surveys().values()])


def test_obstacles_are_found_all_at_once(cluster):
    chosen = [
        said for said in FAULTS if not said.startswith(("Nodes that", "w1: neither", "w1: the kubelet does", "Slipway"))
    ]
    for said in chosen:
        FAULTS[said](cluster)
    description = cluster.describe()
    assert [said for said in chosen if not any(said in each for each in description.obstacles)] == []
    assert description.work("/out")["content"]["all"]["vars"]


def test_the_ways_out_work(cluster):
    variables = [{"name": name, "value": "x"} for name in ("HTTPS_PROXY", "no_proxy")]
    on_servers(cluster, API, change=lambda spec: spec["containers"][0].update(env=variables))
    on_servers(cluster, MANAGER, change=_set("NO_PROXY", "alone"))
    _kube_vip(cluster, "/etc/kubernetes/admin.conf", PKI)
    cluster.hosts["w1"].write(KUBELET_UNIT, "[Unit]\nWants=iscsid.service\n[Service]\nIPAddressDeny=any\n")
    cluster.hosts["w1"].write(f"{KUBELET_UNIT}.d/mine.conf", "[Service]\nIPAddressDeny=any\n")
    drop_in = f"/etc/systemd/system/{API}.service.d/environment.conf"
    for host in cluster.having("control_plane"):
        host.write(drop_in, "[Service]\nEnvironment=HTTPS_PROXY=x\n")
    assert "has no_proxy in its environment" in obstacle(cluster)
    for host in cluster.having("control_plane"):
        _append(host, drop_in, "Environment=no_proxy=x\n")
    description = cluster.describe()
    assert description.obstacles == []
    assert "cp1, cp2: the other static pods stay as they are: kube-system/vip." in "".join(description.keeps)
    assert "w1: Slipway's unit for the kubelet lacks your Wants." in "".join(description.replaces)


def test_one_of_the_servers_is_no_way_to_all(cluster):
    first = f"{cluster.hosts['cp1'].address}:6443"
    cluster.objects[f"{CORE}/configmaps/kubeadm-config"]["data"]["ClusterConfiguration"] = (
        f"controlPlaneEndpoint: {first}"
    )
    cluster.hosts["w1"].write("/etc/kubernetes/kubelet.conf", f"server: https://{first}\n")
    assert "api_endpoint" not in common(cluster)
    assert f"Kubeconfigs that name {first} work while that host does." in cluster.describe().keeps


def test_what_coredns_loses_is_named(cluster):
    dns_pod(cluster)["topologySpreadConstraints"] = [{"topologyKey": "zone"}]
    cluster.objects[f"{CORE}/services/kube-dns"]["spec"]["internalTrafficPolicy"] = "Local"
    replaces = "".join(cluster.describe().replaces)
    assert "lose their topologySpreadConstraints" in replaces
    assert "loses its internalTrafficPolicy" in replaces


def test_a_value_that_a_group_may_hold_is_written_for_its_hosts(cluster):
    on_servers(cluster, API, "--event-ttl=2h")
    content = adopted(cluster, apiserver_args={"v": 2})["all"]
    both = {"event-ttl": "2h", "v": 2}
    assert content["vars"]["slipway_apiserver_args"] == content["hosts"]["cp1"]["slipway_apiserver_args"] == both


@pytest.mark.parametrize("members", [["cp1", "cp2", "w1"], ["db"]])
def test_kubesprays_defaults_get_through(tmp_path, members):
    groups = {"control_plane": ["cp1", "cp2"], "worker": ["cp2", "w1"], "etcd": members}
    cluster = kubespray_roots.build(tmp_path, groups)
    content = adopted(cluster)["all"]
    found = {name.removeprefix("slipway_"): value for name, value in content["vars"].items()}
    assert (found["proxy_mode"], found["dns_address"], found["dns_upstreams"]) == ("ipvs", "10.233.0.3", [NAME_SERVER])
    assert found.keys().isdisjoint({"api_endpoint", "apiserver_args", "dns_extra", "kube_proxy_config"})
    assert {"cp1", "cp2", "::1", cluster.hosts["cp1"].address} <= set(found["api_sans"])
    assert found["etcd_args"].items() >= {"election-timeout": 5000, "heartbeat-interval": 250}.items()
    assert [flag for flag in found["etcd_args"] if "experimental" in flag or flag == "proxy"] == []
    assert found["controller_manager_args"].items() >= {"allocate-node-cidrs": False, "bind-address": "::"}.items()
    assert found["scheduler_args"]["config"] == found["files"][0]["dest"]
    assert found["kubelet_config"]["clusterDNS"] == ["169.254.25.10"]
    assert content["hosts"]["w1"]["slipway_kubelet_args"]["address"] == cluster.hosts["w1"].address
    reading = cluster.surveys()[members[0]].kubeadm
    assert (reading["etcd_unit"], reading["keys"][f"{PKI}/etcd/ca.key"]["path"]) == (
        True,
        "/etc/ssl/etcd/ssl/ca-key.pem",
    )
    replaces = "\n".join(cluster.describe().replaces)
    assert "dns-autoscaler is deleted" in replaces
    assert "lacks your" not in replaces
    assert "resolvConf" not in found["kubelet_config"]
    assert content["hosts"]["w1"]["slipway_kubelet_args"]["resolv-conf"] == "/etc/resolv.conf"
    assert "send that to 127.0.0.1:6444" in "".join(cluster.describe().keeps)
    assert f"{members[-1]}: /etc/ssl/etcd/ssl/ca-key.pem is deleted" in replaces


def test_kubesprays_common_options_get_through(tmp_path):
    options = {
        "loadbalancer_apiserver": {"address": "198.18.9.1", "port": 8443},
        "kubeadm_config_api_fqdn": "lb.example",
        "kubernetes_audit": True,
        "upstream_dns_servers": ["192.0.2.7"],
        "dns_etchosts": "192.0.2.8 git.example",
        "coredns_external_zones": [{"zones": ["corp.example"], "nameservers": ["192.0.2.9"]}],
        "kube_network_plugin": "flannel",
        "kube_network_node_prefix": 25,
    }
    cluster = kubespray_roots.build(tmp_path, {**GROUPS, "etcd": ["cp1"]}, **options)
    for host in cluster.hosts.values():
        host.write("/etc/kubernetes/audit-policy/apiserver-audit-policy.yaml", "kind: Policy\n")
        host.write("/etc/kubernetes/kubelet.conf", "clusters:\n- cluster:\n    server: https://lb.example:8443\n")
    found = common(cluster)
    assert (found["api_endpoint"], found["node_prefix"]) == ("lb.example:8443", 25)
    assert found["apiserver_args"]["audit-log-path"] == "/var/log/kubernetes/audit/kube-apiserver-audit.log"
    assert (found["dns_upstreams"], found["dns_hosts"]) == (["192.0.2.7"], {"git.example": ["192.0.2.8"]})
    assert "forward . 192.0.2.9" in found["dns_extra"]


@pytest.mark.parametrize(("plugin", "stated"), [("calico", True), ("flannel", None)])
def test_only_a_plugin_that_enforces_policies_is_said_to(cluster, plugin, stated):
    configs = [{"path": "/etc/cni/net.d/10-own.conflist", "plugins": [plugin, "portmap"], "missing": []}]
    surveys = {
        name: replace(each, facts=replace(each.facts, network_configs=configs))
        for name, each in cluster.surveys().items()
    }
    found = describing.describe(cluster.inventory(), surveys)
    assert found.work("/out")["content"]["all"]["vars"].get("slipway_network_policy") is stated
    assert any("slipway_network_policy" in line for line in found.keeps) != bool(stated)
