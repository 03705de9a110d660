"""What a node may do after its conversion and its deletion: with a dead host, a restore, a namesake and a new CA."""

import json

import pytest
from harness import hubs, mirrors, node_rights, programs
from harness.lab import eventually, restarted

LAB_OPTIONS = ("--control-plane", "3", "--workers", "2")
SERVERS = ("cp1", "cp2", "cp3")
KUBELET_CERTIFICATE = "/var/lib/kubelet/pki/kubelet-client-current.pem"
pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    folder = mirrors.copy_of_releases(lab, tmp_path_factory.mktemp("edge") / "releases")
    mirrors.add_yurthub(folder, hubs.program(["w1"]))
    lab.set(bundle=str(folder), backup_plaintext=True, yurthub_bootstrap="token" if hubs.REAL else None)
    lab.arrange(control_plane=SERVERS, yurt_edge=["w1"], worker=["w2"])
    lab.play("site")


def test_a_label_gives_no_rights_and_an_earlier_binding_goes_without_the_edge_node(lab, cluster):
    node_rights.assert_hub_rights(lab, converted=["w1"], plain=["w2", "cp1"])
    everyone = json.dumps({"subjects": [{"kind": "Group", "name": "system:nodes"}]})
    for kind in ("clusterrolebinding", "rolebinding"):
        lab.kubectl("patch", kind, "slipway:yurthub", "--namespace=kube-system", "--type=merge", f"--patch={everyone}")
    node_rights.assert_hub_rights(lab, converted=["w1", "w2"])
    lab.kubectl("label", "node", "w2", "openyurt.io/is-edge-worker=false")
    lab.play("site", "--limit", "w2")
    node_rights.assert_hub_rights(lab, converted=["w1"], plain=["w2", "cp1"])
    lab.kubectl("label", "node", "w2", "openyurt.io/is-edge-worker-")


def test_a_converted_node_whose_kubelet_and_hub_are_down_is_repaired(lab, cluster):
    programs.release("kube_router", "2.11")
    units = ("kubelet", "yurthub", "kube-router")
    lab.ssh("w1", f"systemctl stop {' '.join(units)}")
    lab.play("site")
    assert [lab.ssh("w1", f"systemctl is-active {unit}") for unit in units] == ["active"] * len(units)
    assert "w1" in lab.ready_nodes()


def test_an_operators_taint_still_evicts_from_an_edge_node_that_is_offline(lab, cluster):
    node_rights.start_impatient_pod(lab, "moved", "w1")
    node_rights.start_impatient_pod(lab, "tolerant", "w1", [{"key": "mine", "operator": "Exists"}])
    node_rights.go_offline(lab, "w1")
    eventually(lambda: node_rights.was_to_be_evicted(lab, "moved"), "the attempt to evict")
    assert not node_rights.is_ending(lab, "moved")
    lab.kubectl("taint", "node", "w1", "mine:NoExecute")
    eventually(lambda: node_rights.is_ending(lab, "moved"), "the eviction")
    node_rights.come_back(lab, "w1")
    assert not node_rights.is_ending(lab, "tolerant")
    lab.kubectl("taint", "node", "w1", "mine:NoExecute-")
    lab.kubectl("delete", "pod", "tolerant")


@pytest.fixture(scope="module")
def archive(lab, cluster, tmp_path_factory):
    return str(tmp_path_factory.mktemp("backup") / "backup")


@pytest.fixture(scope="module")
def kept(lab, archive, tmp_path_factory):
    credentials = node_rights.keep_credentials(lab, "w1", tmp_path_factory.mktemp("kept"))
    lab.play("backup", backup_file=archive)
    return credentials


def test_a_dead_control_plane_host_changes_nothing(lab, kept):
    lab.power("stop", "cp3")
    node_rights.assert_outage(lab, "w2", evicts=True)
    node_rights.assert_outage(lab, "w1", evicts=False)
    lab.power("stop", "w1")
    lab.play("delete", nodes="w1", drain_force=True)
    node_rights.assert_refused(lab, kept, "cp1", "cp2")
    assert "slipway:yurthub" not in lab.kubectl("get", "clusterrolebindings")
    lab.power("start", "cp3")
    eventually(lambda: lab.kubectl("get", "--raw=/readyz", server="cp3") == "ok", "cp3 serves again")
    node_rights.assert_refused(lab, kept, "cp3")


def test_a_restore_of_an_earlier_day_does_not_let_it_back(lab, kept, archive):
    lab.arrange(control_plane=SERVERS, worker=["w2"])
    lab.play("restore", backup_file=archive, confirm="slipway")
    assert lab.get("node", "w1")
    for server in SERVERS:
        assert node_rights.REVOKED in kept.reads(lab, "kubelet", server).stderr
    lab.play("delete", nodes="w1")
    node_rights.assert_refused(lab, kept, *SERVERS)


def test_a_namesake_joins_and_the_old_certificates_stay_dead(lab, kept):
    before = lab.pids(*SERVERS)
    lab.power("replace", "w1")
    lab.arrange(control_plane=SERVERS, yurt_edge=["w1"], worker=["w2"])
    lab.play("join", nodes="w1")
    node_rights.give_a_secret(lab, "w1")
    node_rights.assert_refused(lab, kept, *SERVERS)
    assert not restarted(before, lab.pids(*SERVERS))
    assert not lab.play("site").changed


def test_a_node_that_kubectl_deleted_registers_again(lab, cluster):
    lab.kubectl("delete", "node", "w2")
    lab.ssh("w2", "systemctl restart kubelet")
    eventually(lambda: "w2" in lab.ready_nodes(), "w2 is back")


def test_a_name_that_came_back_renews_its_certificates(lab, cluster, tmp_path):
    lab.play("delete", nodes="w2")
    lab.play("join", nodes="w2")
    # As the kubelet does by itself, months later and with no run.
    own = node_rights.keep_credentials(lab, "w2", tmp_path)
    renewed = node_rights.renew(lab, own, tmp_path)
    eventually(lambda: renewed.reads(lab, "kubelet", "cp2").returncode == 0, "the renewed certificate is accepted", 20)
    # And as the controller does.
    lab.ssh("w2", f"truncate --size=100 {KUBELET_CERTIFICATE}; rm /etc/kubernetes/pki/kube-proxy.crt")
    lab.play("site", "--limit", "w2")
    node_rights.keep_credentials(lab, "w2", tmp_path)


def test_a_name_that_came_back_follows_a_new_ca(lab, cluster, tmp_path):
    lab.play("rotate_ca", confirm="slipway")
    node_rights.keep_credentials(lab, "w2", tmp_path)


def test_a_converted_machine_that_was_deleted_while_off_is_joined_again(lab, cluster):
    lab.power("stop", "w1")
    lab.play("delete", nodes="w1")
    # Without a cache, as on a cloud node, the hub serves no kubelet until it has its rights.
    lab.power("start", "w1")
    lab.ssh("w1", "systemctl stop yurthub; rm -rf /etc/kubernetes/cache/*; systemctl start yurthub")
    lab.play("join", nodes="w1")
    node_rights.assert_hub_rights(lab, converted=["w1"], plain=["w2"])
