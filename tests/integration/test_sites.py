"""Hosts with firewalls and no network, the operator's software, a registry with a password, and an eggo file."""

import shutil
import tarfile
from pathlib import Path

import pytest
import yaml
from harness import mirrors, workloads
from harness.inspection import assert_as_portrayed, portrait
from harness.lab import call, eventually

LAB_OPTIONS = ("--control-plane", "1", "--workers", "1", "--spare", "1")
PASSWORD = 'pa"ss $word\\'
INSTALL = "apt-get -qq update; DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends"
REGISTRY = f"""
{INSTALL} docker-registry; cd /etc/docker/registry; systemctl stop docker-registry
perl -e 'print "puller:", crypt(<STDIN>, q($2b$04$abcdefghijklmnopqrstuu)), "\\n"' > passwords
printf 'version: 0.1\\nstorage: {{inmemory: {{}}}}\\nhttp: {{addr: ":5000"}}\\n' > config.yml
printf 'auth: {{htpasswd: {{realm: lab, path: /etc/docker/registry/passwords}}}}\\n' >> config.yml
systemctl start docker-registry
"""
# In effect, but not permanent.
BAN = 'rule family="ipv4" source address="192.0.2.9" reject'
SOFTWARE = [
    {"type": "repo", "name": "socat", "roles": ["worker"]},
    {"type": "pkg", "name": "greeting"},
    {"type": "bin", "name": "hello", "dst": "/usr/bin"},
    {"type": "file", "name": "motd", "dst": "/etc"},
    {"type": "dir", "name": "tree", "dst": "/opt/site"},
    {"type": "image", "name": "busybox.tar"},
    {"type": "yaml", "name": "settings.yaml"},
    {"type": "shell", "name": "mark.sh", "schedule": "postjoin", "roles": ["worker"]},
]


@pytest.fixture(scope="module")
def source(lab, tmp_path_factory):
    """In eggo's layout."""
    folder = tmp_path_factory.mktemp("source")
    control = "Package: greeting\nVersion: 1\nArchitecture: all\nMaintainer: x\nDescription: x\n"
    contents = {
        "bin/hello": "#!/bin/sh\necho hello\n",
        "file/motd": "ours\n",
        "dir/tree/deep/leaf": "leaf\n",
        "file/settings.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n",
        "file/mark.sh": 'echo "$EGGO_OPERATOR $EGGO_NODE_NAME $EGGO_CLUSTER_ID" > /run/marked\n',
        "deb/DEBIAN/control": control,
        "deb/usr/share/greeting": "packaged\n",
        "pkg/.keep": "",
        "image/.keep": "",
    }
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "dir/tree/deep/leaf").chmod(0o600)
    call("dpkg-deb", "--build", folder / "deb", folder / "pkg/greeting_1_all.deb")
    for name in ("busybox.tar", "pause.tar"):
        shutil.copy(lab.artifact(name), folder / "image")
    return folder


@pytest.fixture(scope="module")
def registry(lab):
    lab.ssh("spare1", REGISTRY, stdin=PASSWORD)
    address = f"{lab.address('spare1')}:5000"
    for name in ("bundled", "pulled"):
        push = [
            "--dest-tls-verify=false",
            f"--dest-creds=puller:{PASSWORD}",
            f"oci-archive:{lab.artifact('busybox.tar')}",
        ]
        eventually(
            lambda push=push, name=name: lab.run("skopeo", "copy", *push, f"docker://{address}/{name}:1"), "a push"
        )
    account = {"username": "puller", "password": PASSWORD}
    lab.set(registries={"images.example.test": {"mirrors": [f"http://{address}"]}, address: account})


@pytest.fixture(scope="module")
def bare(lab):
    lab.ssh("cp1", f"{INSTALL} firewalld; systemctl start firewalld; firewall-cmd --reload")
    lab.ssh("w1", f"{INSTALL} ufw; ufw allow 22/tcp; ufw --force enable; echo theirs > /etc/motd")
    lab.ssh("cp1", f"firewall-cmd --add-rich-rule='{BAN}'")
    lab.ssh("w1", "iptables -I ufw-user-input -s 192.0.2.9 -j DROP")
    return {host: portrait(lab, host) for host in ("cp1", "w1")}


def run_pod(lab, name, image):
    spec = workloads.pod_spec(nodeName="w1")
    spec["containers"][0]["image"] = image
    workloads.apply(lab, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    lab.kubectl("wait", f"pod/{name}", "--for=condition=Ready", "--timeout=60s")


def test_a_bundle_alone_deploys_behind_firewalls(lab, bare, source, registry, tmp_path_factory):
    archive = tmp_path_factory.mktemp("bundle") / "bundle.tar"
    lab.set(software=SOFTWARE, images=[lab.artifact("pause.tar")], open_ports={"worker": [8080]})
    lab.play(
        "bundle", bundle_file=str(archive), software_source=str(source), bundle_images="images.example.test/bundled:1"
    )
    for host in bare:
        lab.ssh(host, "mv /etc/apt/sources.list /run; rm -rf /var/lib/apt/lists/*")
    lab.set(bundle=str(archive))
    assert "ss $word" not in lab.play("site", "-vvv", "--diff").output
    workloads.prove_pods(lab, "w1", "cp1")
    workloads.reaches(lab, "server", "client")
    seen = "hello; cat /etc/motd /opt/site/tree/deep/leaf /usr/share/greeting /run/marked; command -v socat"
    assert lab.ssh("w1", seen).splitlines() == [
        "hello",
        "ours",
        "leaf",
        "packaged",
        "join w1 slipway",
        "/usr/bin/socat",
    ]
    assert lab.get("configmap", "settings")
    assert "8080" in lab.ssh("w1", "iptables-save")
    assert "6443/tcp" in lab.ssh("cp1", "firewall-cmd --info-policy slipway-host")
    assert lab.ssh("cp1", "firewall-cmd --list-rich-rules") == BAN


def test_images_are_pinned_and_come_back(lab):
    listing = "ctr --namespace k8s.io images list | grep bundled:1"
    lab.ssh("w1", "ctr --namespace k8s.io images remove images.example.test/bundled:1")
    assert lab.play("site").changed == {"w1"}
    assert "io.cri-containerd.pinned=pinned" in lab.ssh("w1", listing)


def test_a_pod_pulls_through_a_mirror_with_a_password(lab):
    run_pod(lab, "pulled", "images.example.test/pulled:1")
    assert "authorized request" in lab.ssh(
        "spare1", "journalctl --unit docker-registry | grep containerd | grep pulled"
    )
    assert lab.ssh("w1", "stat -c %a /etc/containerd/logins.toml /run/slipway/containerd.toml").split() == ["600"] * 2


def test_unset_variables_remove_nothing(lab):
    causes = [f"slipway_{name} is not set, so these stay" for name in ("software", "registries", "open_ports")]
    run = lab.play("site", software=None, registries=None, open_ports=None)
    assert not run.changed
    assert [cause for cause in causes if cause not in run.text] == []
    assert lab.ssh("w1", "hello; stat -c %a /opt/site/tree/deep/leaf").split() == ["hello", "600"]
    assert lab.get("configmap", "settings")


def test_cleanup_spares_the_firewalls_and_the_operators_files(lab, bare):
    lab.play("cleanup", confirm="slipway")
    for host in bare:
        lab.ssh(host, "mv /run/sources.list /etc/apt")
    assert_as_portrayed(lab, bare)
    assert lab.ssh("cp1", "firewall-cmd --list-rich-rules") == BAN


@pytest.mark.full
def test_an_eggo_file_is_imported_and_deployed_from_a_mirror(lab, source, tmp_path):
    lab.power("replace", "cp1")
    with tarfile.open(next(Path(lab.defaults["slipway_bundle"]).glob("**/etcd-*.tar.gz"))) as release:
        for member in release:
            (source / "bin" / Path(member.name).name).write_bytes(release.extractfile(member).read())
    package = shutil.make_archive(tmp_path / "packages", "gztar", source)
    connection = lab.inventory["all"]["vars"]
    host = {"name": "first", "ip": lab.address("cp1"), "port": 22, "arch": "amd64"}
    install = {
        "package-source": {"type": "tar.gz", "srcpath": {"amd64": package}},
        "etcd": [{"name": "etcd,etcdctl,etcdutl", "type": "bin", "dst": "/usr/bin"}],
        "image": [{"name": "pause.tar,busybox.tar", "type": "image"}],
        "addition": {"master": [{"name": "mark.sh", "type": "shell", "schedule": "postjoin"}]},
    }
    eggo = {"cluster-id": "moved", "username": "lab", "private-key-path": connection["ansible_ssh_private_key_file"]}
    eggo.update({"masters": [host], "workers": [host], "pause-image": lab.defaults["slipway_pause_image"]})
    (tmp_path / "deploy.yaml").write_text(yaml.safe_dump({**eggo, "runtime": "containerd", "install": install}))
    lab.play("import_eggo", eggo_config=str(tmp_path / "deploy.yaml"), output_dir=str(tmp_path / "ours"))

    (tmp_path / "ours/group_vars/all").mkdir(parents=True, exist_ok=True)
    own = {name: value for name, value in lab.defaults.items() if name not in ("slipway_bundle", "slipway_images")}
    (tmp_path / "ours/group_vars/all/lab.yml").write_text(yaml.safe_dump({**own, **connection}))
    with mirrors.serving(lab, lab.defaults["slipway_bundle"]) as url:
        lab.play("site", "--inventory", str(tmp_path / "ours/hosts.yml"), mirror=url, pull_from_mirror=True)
    assert lab.ssh("cp1", "cat /run/marked") == "join first moved"
    assert lab.get("service", "kube-dns", "--namespace=kube-system")["spec"]["clusterIP"] == "10.32.0.10"
    assert lab.ssh("cp1", "cmp /usr/bin/etcd /usr/local/bin/etcd && echo same") == "same"
    workloads.prove_pods(lab, "first", "first")
