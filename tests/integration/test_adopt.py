"""Taking over a cluster that the real kubeadm has built, while it serves."""

import contextlib

import pytest
from harness import workloads
from harness.foreign import by_kubeadm, moving
from harness.foreign.tenant import HIDDEN, OPEN, Tenant
from harness.inspection import existing, found
from labkit import upstream

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "3", "--workers", "2", "--spare", "1")
CLUSTER = by_kubeadm.Cluster()
SERVERS, WORKERS, NODES = CLUSTER.control_plane, CLUSTER.workers, CLUSTER.nodes
OLDER, NEWER = upstream.KUBERNETES_VERSIONS
CA_KEY = "/etc/kubernetes/pki/ca.key"
FOREIGN = "systemctl show --property=Id,MainPID,UnitFileState {0}; cksum /usr/*bin/{0} /etc/{0}/*.*"


@pytest.fixture(scope="module", autouse=True)
def tenant(lab):
    by_kubeadm.build(lab, CLUSTER)
    # The description must bring it.
    lab.drop_default("kube_proxy_config")
    lab.set(images=[*lab.defaults["slipway_images"], lab.artifact("coredns.tar")])
    return Tenant(lab, CLUSTER, polling_from=("cp2", "w1"))


@pytest.fixture(scope="module", autouse=True)
def at_first(lab, tenant):
    return moving.setups(lab, *NODES)


@pytest.fixture(scope="module", autouse=True)
def foreign_at_first(lab, tenant):
    return foreign(lab)


def foreign(lab):
    services = [*((host, "containerd") for host in NODES), (CLUSTER.balancer, "haproxy")]
    return {(host, name): lab.ssh(host, FOREIGN.format(name)) for host, name in services}


def moved(lab):
    return {host for host in NODES if moving.has_moved(lab, host)}


def system_objects(lab):
    """Those that say what runs, and where."""
    objects = lab.get("daemonsets,deployments,services,configmaps", "--namespace=kube-system")["items"]
    return {
        **{(each["kind"], each["metadata"]["name"]): each.get("spec") or each.get("data") for each in objects},
        **{node["metadata"]["name"]: (node["spec"], node["metadata"]["labels"]) for node in lab.get("nodes")["items"]},
    }


@pytest.fixture(scope="module", autouse=True)
def objects_at_first(lab, tenant):
    return system_objects(lab)


def assert_encrypted_and_audited(lab, tenant, *servers):
    for server in servers:
        name = tenant.write_secret(server)
        assert lab.get("secret", name, server=SERVERS[-1])["data"] == lab.get("secret", "kept")["data"]
        assert found(server, f"grep -wF {name} {by_kubeadm.AUDIT_LOG}")
    for server in servers:
        assert tenant.on_disk(server, OPEN) and not tenant.on_disk(server, HIDDEN)


def versions(lab, program, *where):
    return {lab.ssh(host, f"/proc/$(pgrep -x {program})/exe --version").rpartition("v")[2] for host in where}


@contextlib.contextmanager
def obstacles(lab):
    for host in SERVERS:
        lab.ssh(host, f"mv {CA_KEY} /root")
    lab.arrange(control_plane=SERVERS, worker=["w1"])
    member = lab.ssh("cp3", "pgrep -x etcd")
    lab.ssh("cp3", f"kill -STOP {member}")
    try:
        yield
    finally:
        lab.ssh("cp3", f"kill -CONT {member}", check=False)
        lab.arrange(control_plane=SERVERS, worker=WORKERS)
        for host in SERVERS:
            lab.ssh(host, f"mv /root/ca.key {CA_KEY}")


def fail_on_the_second_host(lab, at_first):
    moving.fail_on(lab, "cp2")
    assert moved(lab) == {"cp1"}
    moving.assert_as_they_were(lab, at_first, "cp2", "cp3", *WORKERS)


def test_site_refuses_and_points_to_adopt(lab):
    lab.fail("site", saying=["Nothing was changed", "kubeadm", "adopt"])


def test_check_mode_says_what_it_would_keep_and_replace(lab):
    run = lab.play("adopt", "--check")
    assert [
        word for word in ("containerd", "kube-proxy", "CoreDNS", CLUSTER.endpoint(lab)) if word not in run.text
    ] == []


def test_all_obstacles_come_in_one_message(lab):
    causes = ["Nothing was changed", "ca.key", "w2", "cp3", "slipway_service_cidr", "audit-policy-file"]
    with obstacles(lab):
        lab.fail("adopt", saying=causes, confirm="slipway", service_cidr="10.97.0.0/16", apiserver_args={"v": 2})


def test_nothing_moves_without_the_description_and_a_confirmation(lab, tenant, at_first, objects_at_first):
    moving.describe(lab)
    lab.fail("adopt", saying="slipway_confirm")
    lab.play("adopt", "--check", confirm="slipway")
    moving.assert_as_they_were(lab, at_first, *NODES)
    assert [path for host in NODES for path in existing(lab, host, "/var/lib/slipway")] == []
    assert system_objects(lab) == objects_at_first
    assert_encrypted_and_audited(lab, tenant, *SERVERS)


def test_a_failure_on_the_second_host_leaves_a_working_cluster(lab, tenant, at_first):
    with tenant.undisturbed():
        fail_on_the_second_host(lab, at_first)
    assert_encrypted_and_audited(lab, tenant, *SERVERS)
    workloads.start_pod(lab, "mixed", "cp1")
    workloads.reaches(lab, "mixed", "web")
    lab.kubectl("delete", "pod,service", "mixed")
    lab.fail("site", saying=["Nothing was changed", "adopt"])


def test_one_command_takes_it_back(lab, tenant, at_first, objects_at_first):
    with tenant.undisturbed():
        lab.play("adopt", adopt_back=True, confirm="slipway")
    moving.assert_as_they_were(lab, at_first, *NODES)
    assert system_objects(lab) == objects_at_first


def test_after_a_failure_and_a_kill_in_mid_host_the_next_run_finishes(lab, tenant, at_first, foreign_at_first):
    with tenant.undisturbed():
        fail_on_the_second_host(lab, at_first)
        moving.kill_when(lab, "cp2", "systemctl is-active --quiet etcd")
        assert moving.homes(lab, "cp2").get("kube-proxy") != "unit"
        lab.play("adopt", confirm="slipway")
    assert moved(lab) == set(NODES)
    assert lab.etcd_members("cp1") == list(SERVERS)
    assert "kube-proxy" not in lab.kubectl("get", "daemonsets", "--namespace=kube-system")
    assert versions(lab, "kubelet", *NODES) == versions(lab, "kube-apiserver", *SERVERS) == {OLDER}
    assert foreign(lab) == foreign_at_first
    assert_encrypted_and_audited(lab, tenant, *SERVERS)


def test_site_then_changes_nothing(lab):
    before = lab.pids(*NODES)
    assert not lab.play("site").changed
    assert lab.pids(*NODES) == before


def test_an_upgrade_of_the_packages_harms_nothing(lab, tenant):
    command = "tr '\\0' ' ' < /proc/$(pgrep -x kubelet)/cmdline"
    for host in ("cp1", "w1"):
        assert lab.ssh(host, "apt-mark showhold").split() == ["kubeadm", "kubelet"]
        before = lab.ssh(host, command)
        by_kubeadm.upgrade_packages(lab, host, NEWER, "--allow-change-held-packages")
        assert NEWER in lab.ssh(host, "/usr/bin/kubelet --version")
        lab.ssh(host, "timeout 20 sh -c 'until ss -ltn | grep -q :10250; do sleep 0.3; done'")
        assert (lab.ssh(host, command), versions(lab, "kubelet", host)) == (before, {OLDER})
    tenant.assert_served()


def test_a_control_plane_host_joins(lab, tenant):
    lab.arrange(control_plane=[*SERVERS, "spare1"], worker=WORKERS)
    with tenant.undisturbed():
        lab.play("join", nodes="spare1")
    assert lab.etcd_members("cp1") == [*SERVERS, "spare1"]
    assert_encrypted_and_audited(lab, tenant, "spare1")
    workloads.start_pod(lab, "newcomer", "spare1")
    workloads.reaches(lab, "newcomer", "web")
    lab.kubectl("delete", "pod,service", "newcomer")


def test_it_is_upgraded(lab, tenant):
    tenant.stop_polling()
    with workloads.served(lab, SERVERS, "upgrade"):
        lab.play("site", kubernetes_version=NEWER)
    assert versions(lab, "kubelet", *NODES, "spare1") == versions(lab, "kube-apiserver", *SERVERS) == {NEWER}
    tenant.assert_served()


def test_a_backup_is_restored(lab, tenant, tmp_path):
    variables = {"backup_file": str(tmp_path / "backup"), "backup_passphrase": "words", "kubernetes_version": NEWER}
    lab.play("backup", **variables)
    later = tenant.write_secret("cp1")
    lab.play("restore", confirm="slipway", **variables)
    assert later not in lab.kubectl("get", "secrets").split()
    workloads.reaches(lab, "daemonset/everywhere", "web")
    tenant.assert_served()
    assert_encrypted_and_audited(lab, tenant, *SERVERS)


def test_cleanup_leaves_containerd_and_the_balancer(lab, foreign_at_first):
    lab.play("cleanup", confirm="slipway", kubernetes_version=NEWER)
    assert foreign(lab) == foreign_at_first
    assert [moving.homes(lab, host) for host in NODES] == [{}] * len(NODES)
    assert [path for host in NODES for path in existing(lab, host, CA_KEY, "/var/lib/etcd/member")] == []
