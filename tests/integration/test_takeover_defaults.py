"""One `site` gives a cluster of commit 58ef809, with an edge node, all the safe defaults, and restarts no pod."""

import pytest
from harness import backups, hubs, mirrors, node_rights, ports, secrecy, workloads
from harness.lab import eventually, restarted

pytestmark = pytest.mark.full

LAB_OPTIONS = ("--control-plane", "3", "--workers", "2")
SERVERS = ("cp1", "cp2", "cp3")
EDGE, PLAIN = "w1", "w2"
HOSTS = (*SERVERS, EDGE, PLAIN)


def containers(lab, *hosts):
    """Sandboxes too, each with its process."""
    lines = (line for host in hosts for line in lab.ssh(host, "ctr --namespace k8s.io tasks list").splitlines())
    return {tuple(line.split()) for line in lines if "RUNNING" in line}


@pytest.fixture(scope="module", autouse=True)
def cluster(old, lab, tmp_path_factory):
    folder = mirrors.copy_of_releases(lab, tmp_path_factory.mktemp("edge") / "releases")
    mirrors.add_yurthub(folder, hubs.program([EDGE]))
    lab.set(bundle=str(folder))
    lab.arrange(control_plane=SERVERS, worker=[PLAIN], yurt_edge=[EDGE])
    lab.drop_default("network_policy")
    lab.play(f"{old}/site.yml")
    workloads.prove_pods(lab, EDGE, PLAIN)
    workloads.start_pod(lab, "asker", PLAIN)
    ports.give_secret(lab, EDGE)


def test_the_release_has_the_faults(lab):
    assert "a2VwdA==" in ports.ask(lab, EDGE, ports.secret_requests(lab, EDGE)[0], prefix=ports.NOBODY)[0]
    assert all(ports.ask(lab, None, *ports.dns_requests(lab.address("cp1"))))
    node_rights.assert_hub_rights(lab, converted=[EDGE, PLAIN])
    assert not backups.schedule(lab, "cp1")


def test_one_run_restarts_no_pod_and_the_next_changes_nothing(lab):
    before, pids = containers(lab, EDGE, PLAIN), lab.pids(*HOSTS)
    assert len(before) == 8
    lab.play("site")
    eventually(lambda: containers(lab, EDGE, PLAIN) == before, "the proof's pods are gone, and the others as they were")
    assert not {unit for _host, unit in restarted(pids, lab.pids(*HOSTS))} & {"containerd", "kubelet"}
    workloads.reaches(lab, "client", "server")
    workloads.reaches(lab, "asker", "client")
    assert not lab.play("site").changed


def test_its_secrets_stay_in_the_cluster(lab, tmp_path):
    ports.assert_as_listed(lab, *HOSTS)
    ports.assert_hub_is_roots(lab, EDGE)
    ports.assert_pods_are_themselves(lab, EDGE)
    for server in SERVERS:
        ports.assert_dns_is_the_clusters(lab, server, PLAIN, "asker")
    node_rights.assert_hub_rights(lab, converted=[EDGE], plain=[PLAIN, "cp1"])
    backups.assert_plain_backup_is_refused(lab, tmp_path)
    assert [secrecy.exposures(lab, host) for host in ("cp1", EDGE, PLAIN)] == [[]] * 3


def test_its_data_and_workloads_stay(lab):
    backups.assert_daily(lab, *SERVERS)
    backups.assert_staleness_needs_attention(lab, "cp2")
    lab.fail("reboot", saying=["Nothing was evicted", "default/asker", "slipway_drain_force"], nodes=PLAIN)
    lab.fail("reboot", saying=["Nothing was changed", "slipway_nodes"], nodes="")


def test_its_edge_pods_outlive_an_outage_and_a_worker_that_is_deleted_meanwhile_stays_out(lab, tmp_path):
    """With Kubernetes' own times, and nothing in the pods' manifests."""
    kept, before = node_rights.keep_credentials(lab, PLAIN, tmp_path), containers(lab, EDGE)
    lab.power("cut", EDGE)
    lab.power("stop", PLAIN)
    eventually(lambda: node_rights.is_ending(lab, "server"), "the plain node's pod is evicted", 480)
    eventually(lambda: node_rights.was_to_be_evicted(lab, "client"), "the edge pod's time is up")
    lab.play("delete", nodes=PLAIN)
    node_rights.assert_refused(lab, kept, *SERVERS)
    lab.power("heal", EDGE)
    lab.power("start", PLAIN)
    node_rights.assert_stays_out(lab, PLAIN)
    lab.kubectl("wait", f"node/{EDGE}", "pod/client", "pod/keeper", "--for=condition=Ready", "--timeout=120s")
    assert not node_rights.is_ending(lab, "client") and containers(lab, EDGE) == before
