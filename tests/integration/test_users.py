"""Kubeconfigs of users, and the administrator's: what each may do, and that access stays away once it is taken."""

import json
import shutil
import stat

import pytest
from harness.inspection import secrets_in
from harness.lab import OUTPUT, eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "0")
ADMIN, ALICE = OUTPUT / "admin.conf", OUTPUT / "alice.conf"
READER = {"user": "alice", "user_role": "pod-lister", "user_namespace": "shop"}


@pytest.fixture(scope="module", autouse=True)
def cluster(lab):
    lab.play("site")
    lab.kubectl("create", "namespace", "shop")
    lab.kubectl("create", "role", "pod-lister", "--namespace=shop", "--verb=list", "--resource=pods")


@pytest.fixture
def copy(tmp_path):
    return lambda path: shutil.copy(path, tmp_path / f"{len(list(tmp_path.iterdir()))}.conf")


def may(lab, file, *words):
    done = lab.run("kubectl", f"--kubeconfig={file}", *(words or ("get", "pods")), check=False)
    assert done.returncode == 0 or "Forbidden" in done.stderr, done.stderr
    return done.returncode == 0


def groups(lab, file):
    answer = lab.kubectl(f"--kubeconfig={file}", "auth", "whoami", "--output=json")
    return json.loads(answer)["status"]["userInfo"]["groups"]


def bindings(lab):
    found = lab.get("clusterrolebindings,rolebindings", "--all-namespaces", "--selector=slipway.k8s/kubeconfig=user")
    return {(each["metadata"]["name"], each["roleRef"]["name"]) for each in found["items"]}


def test_bad_requests_and_check_mode_leave_nothing(lab):
    saying = ["slipway_user is '../x'", "`system:`", "slipway_user_namespace names no namespace"]
    lab.fail(
        "kubeconfig", saying=saying, user="../x", user_groups="system:masters", user_role="view", user_namespace=""
    )
    saying = ["Nothing was changed", "shp, which does not exist", "The nearest is view."]
    lab.fail("kubeconfig", saying=saying, user="alice", user_role="veiw", user_namespace="shp")
    run = lab.play("kubeconfig", "--check", "--diff", **READER)
    assert run.changed and "would create RoleBinding shop/slipway:user:alice" in run.text
    assert "pod-lister" in run.text
    assert not ALICE.exists() and not bindings(lab)


def test_a_user_can_list_pods_in_its_namespace_and_nothing_else(lab):
    run = lab.play("kubeconfig", "-vvv", "--diff", **READER)
    assert stat.S_IMODE(ALICE.stat().st_mode) == 0o600 and run.report["run"]["kubeconfig"] == str(ALICE)
    assert secrets_in(ALICE.read_text())
    assert not secrets_in(run.output + (OUTPUT / "report.json").read_text() + (OUTPUT / "report.html").read_text())
    assert may(lab, ALICE)
    others = ["get pods --namespace=default", "get pods --all-namespaces", "get secrets", "get nodes", "delete pod x"]
    assert [words for words in others if may(lab, ALICE, *words.split())] == []


def test_a_renewal_leaves_the_earlier_file_and_a_smaller_role_does_not(lab, copy):
    first = copy(ALICE)
    lab.play("kubeconfig", **READER, user_life="1d", user_groups="night shift, ops")
    assert may(lab, first) and may(lab, ALICE) and {"night shift", "ops"} < set(groups(lab, ALICE))
    lab.fail("kubeconfig", saying="alice has the role pod-lister in shop", user="alice")
    lab.play("kubeconfig", user="alice", user_role="cluster-admin")
    larger = copy(ALICE)
    assert may(lab, larger, "get", "nodes") and not may(lab, first)
    assert "would lose the role cluster-admin" in lab.play("kubeconfig", "--check", **READER).text
    assert may(lab, larger, "get", "nodes")
    assert "have lost the role cluster-admin in the whole cluster" in lab.play("kubeconfig", **READER).text
    assert bindings(lab) == {("slipway:user:alice", "pod-lister")}
    assert may(lab, ALICE) and not may(lab, ALICE, "get", "nodes")
    assert not may(lab, larger, "get", "pods", "--namespace=shop") and not may(lab, first)


def test_the_controller_keeps_its_file_and_a_second_one_shares_the_binding(lab, tmp_path):
    before = ADMIN.read_text()
    assert not lab.play("site").changed and ADMIN.read_text() == before
    assert "system:masters" not in groups(lab, ADMIN)
    assert not lab.play("site", output_dir=str(tmp_path)).changed
    assert groups(lab, tmp_path / "admin.conf") == groups(lab, ADMIN) and may(lab, ADMIN)


def test_removed_access_stays_dead_through_site_and_a_restore(lab, copy, tmp_path):
    lab.play("backup", backup_file=str(tmp_path / "backup"), backup_plaintext=True)
    admin, alice = copy(ADMIN), copy(ALICE)
    assert lab.play("kubeconfig", user="alice", user_role="none").changed
    lab.kubectl("delete", "clusterrolebinding", "slipway:admins")
    eventually(lambda: not may(lab, admin) and not may(lab, alice), "both files are dead", 20)

    run = lab.play("site", "--check")
    assert "would create ClusterRoleBinding slipway:admins" in run.text and "not compared" not in run.text
    assert not may(lab, ADMIN)
    assert lab.play("site").changed
    assert may(lab, ADMIN) and not may(lab, admin)

    run = lab.play("restore", backup_file=str(tmp_path / "backup"), confirm="slipway")
    assert "alice has lost the role pod-lister in shop" in run.text
    assert may(lab, ADMIN) and not may(lab, admin) and not may(lab, alice)


def test_an_earlier_releases_file_is_replaced(lab):
    ADMIN.write_text(lab.ssh("cp1", "kubectl --kubeconfig /etc/kubernetes/admin.conf config view --flatten --raw"))
    assert "only `rotate_ca` revokes them" in lab.play("site").text
    assert may(lab, ADMIN) and "system:masters" not in groups(lab, ADMIN)


def test_a_rotation_ends_every_file_and_writes_a_working_one(lab, copy):
    lab.play("kubeconfig", **READER)
    earlier = [copy(ADMIN), copy(ALICE)]
    lab.play("rotate_ca", confirm="slipway")
    assert may(lab, ADMIN) and "system:masters" not in groups(lab, ADMIN)
    for file in earlier:
        done = lab.run("kubectl", f"--kubeconfig={file}", "--insecure-skip-tls-verify", "get", "pods", check=False)
        assert "must be logged in" in done.stderr
    lab.play("kubeconfig", **READER)
    assert may(lab, ALICE)
