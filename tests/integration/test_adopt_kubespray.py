"""Taking over a cluster that is laid out as Kubespray does it, with etcd on a host of its own."""

import pytest
from harness import workloads
from harness.foreign import moving
from harness.foreign.kubespray import cluster, dns, etcd
from harness.foreign.tenant import HIDDEN, Tenant
from harness.inspection import existing

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1", "--spare", "1")
CLUSTER = cluster.Cluster()
CONTAINERD = "systemctl show --property=MainPID containerd; cksum /usr/local/bin/containerd /usr/local/bin/runc"


@pytest.fixture(scope="module", autouse=True)
def tenant(lab):
    cluster.build(lab, CLUSTER)
    # The description must bring it.
    lab.drop_default("kube_proxy_config")
    return Tenant(lab, CLUSTER, polling_from=CLUSTER.nodes)


@pytest.fixture(scope="module", autouse=True)
def at_first(lab, tenant):
    return moving.setups(lab, *CLUSTER.hosts)


@pytest.fixture(scope="module", autouse=True)
def runtimes_at_first(lab, tenant):
    return runtimes(lab)


def runtimes(lab):
    return [lab.ssh(host, CONTAINERD) for host in CLUSTER.nodes]


def left_alone(lab):
    pods = lab.get("pods", "--namespace=kube-system", "--selector=k8s-app in (node-local-dns,kube-nginx)")["items"]
    return {pod["metadata"]["name"]: pod["status"]["containerStatuses"][0]["containerID"] for pod in pods}


def test_check_mode_changes_nothing(lab, at_first):
    assert "NodeLocal DNS" in lab.play("adopt", "--check").text
    moving.describe(lab)
    moving.assert_as_they_were(lab, at_first, *CLUSTER.hosts)


def test_a_failure_on_the_last_host_is_taken_back_to_kubesprays_own_units(lab, tenant, at_first):
    with tenant.undisturbed(may_miss_writes=True):
        moving.fail_on(lab, "w1")
        assert moving.has_moved(lab, "cp1")
        moving.assert_as_they_were(lab, at_first, "w1")
        lab.play("adopt", adopt_back=True, confirm="slipway")
    moving.assert_as_they_were(lab, at_first, *CLUSTER.hosts)


def test_it_is_adopted_and_pods_go_on_asking_their_nodes_cache(lab, tenant, runtimes_at_first):
    before = left_alone(lab)
    with tenant.undisturbed(may_miss_writes=True):
        lab.play("adopt", confirm="slipway")
    assert all(moving.has_moved(lab, host) for host in CLUSTER.nodes)
    assert (CLUSTER.etcd, "etcd") in lab.pids(CLUSTER.etcd)
    assert lab.etcd_members(CLUSTER.etcd) in ([etcd.MEMBER], [CLUSTER.etcd])
    assert (len(before), left_alone(lab), runtimes(lab)) == (3, before, runtimes_at_first)
    workloads.start_pod(lab, "later", "w1")
    assert dns.LOCAL_ADDRESS in lab.kubectl("exec", "later", "--", "cat", "/etc/resolv.conf")
    workloads.reaches(lab, "later", "later")


def test_kubeadm_renews_no_more_certificates(lab):
    state = lab.ssh("cp1", "systemctl show --property=ActiveState,UnitFileState k8s-certs-renew.timer")
    assert "ActiveState=inactive" in state and "UnitFileState=enabled" not in state


def test_secrets_are_now_encrypted(lab, tenant):
    name = tenant.write_secret("cp1")
    for each in ("kept", name):
        stored = lab.etcdctl(CLUSTER.etcd, f"get /registry/secrets/default/{each} | tr -cd '[:print:]'")
        assert "k8s:enc:" in stored and HIDDEN not in stored


def test_site_then_changes_nothing(lab):
    assert not lab.play("site").changed


def test_the_backup_from_before_the_move_is_restored(lab, tenant):
    later = tenant.write_secret("cp1")
    name = lab.ssh("cp1", "cd /var/lib/slipway/backups; ls before-adoption-*").split()[-1]
    lab.play("restore", backup_file=name, confirm="slipway")
    assert later not in lab.kubectl("get", "secrets").split()
    assert "kube-proxy" not in lab.kubectl("get", "daemonsets", "--namespace=kube-system")
    assert "k8s:enc:" in lab.etcdctl(CLUSTER.etcd, "get /registry/secrets/default/kept | tr -cd '[:print:]'")
    workloads.reaches(lab, "daemonset/everywhere", "web")
    tenant.assert_served()


def test_cleanup_leaves_containerd(lab, runtimes_at_first):
    lab.play("cleanup", confirm="slipway")
    assert runtimes(lab) == runtimes_at_first
    assert [moving.homes(lab, host) for host in CLUSTER.hosts] == [{}] * 3
    assert not existing(lab, "cp1", "/etc/kubernetes/ssl/ca.key")
    assert not existing(lab, CLUSTER.etcd, "/etc/ssl/etcd/ssl/ca-key.pem", "/var/lib/etcd/member")
