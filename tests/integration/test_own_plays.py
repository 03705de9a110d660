"""The roles in a user's own plays, tags, and the compact output."""

import re

import pytest
import yaml
from harness import hubs, mirrors, workloads
from harness.inspection import secrets_in
from harness.lab import ROOT, call, restarted

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "3", "--spare", "1")
NODES = ("cp1", "w1", "w2")
PROGRESS = "ANSIBLE_STDOUT_CALLBACK=slipway.k8s.progress"


@pytest.fixture(autouse=True)
def collection(monkeypatch):
    monkeypatch.setenv("ANSIBLE_COLLECTIONS_PATH", str(ROOT / "collections"))


@pytest.fixture
def mine(tmp_path):
    """Writes a playbook beside two roles of the user's, each of which leaves a mark on its hosts."""
    for role in ("before", "after"):
        (tmp_path / f"roles/{role}/tasks").mkdir(parents=True)
        tasks = [
            {"fail": {"msg": "my own fault"}, "when": f"inventory_hostname == (break_{role} | default(''))"},
            {"copy": {"dest": f"/tmp/{role}", "content": "{{ hostvars | string }}"}},
        ]
        (tmp_path / f"roles/{role}/tasks/main.yml").write_text(yaml.safe_dump(tasks))

    def write(*plays):
        (tmp_path / "mine.yml").write_text(yaml.safe_dump([{"gather_facts": False, **play} for play in plays]))
        return tmp_path / "mine.yml"

    return write


def example(role):
    (play,) = yaml.safe_load(re.search(r"```yaml\n(.*?)```", (ROOT / f"roles/{role}/README.md").read_text(), re.S)[1])
    return play


def between(role="slipway.k8s.worker", **keywords):
    return {"hosts": "worker", "roles": ["before", role, "after"], **keywords}


def went_on(lab, *hosts):
    return {host for host in hosts if lab.ssh(host, "if rm /tmp/after 2>/dev/null; then echo yes; fi")}


def test_the_examples_build_a_cluster_type_by_type(lab, mine, tmp_path_factory):
    releases = mirrors.copy_of_releases(lab, tmp_path_factory.mktemp("own") / "releases")
    mirrors.add_yurthub(releases, hubs.program(["w3"]))
    lab.set(bundle=str(releases))
    lab.arrange(control_plane=["cp1"], loadbalance=["spare1"], worker=["w1"])
    lab.fail(mine({**example("etcd"), "hosts": "cp1"}), saying="spare1: not in the play of the role etcd")
    lab.fail(mine({**example("etcd"), "serial": 1}), saying="has `serial`")
    assert lab.play(mine({**example("control_plane"), "hosts": "cp1:spare1"})).changed == {"cp1", "spare1"}
    assert lab.ready_nodes() == {"cp1"}
    run = lab.play(mine(*map(example, ("etcd", "loadbalance", "control_plane", "worker"))))
    assert (run.changed, lab.ready_nodes()) == ({"w1"}, {"cp1", "w1"})


def test_a_failure_fails_its_host_and_the_run(lab, mine, tmp_path):
    lab.arrange(control_plane=["cp1"], loadbalance=["spare1"], worker=["w1", "w2", "w3"])
    (tmp_path / "hook.sh").write_text("#!/bin/sh\nexit 3\n")
    hooks = [{"script": str(tmp_path / "hook.sh"), "type": "prehook", "operations": ["join"], "roles": ["worker"]}]
    playbook = mine(between(), {"hosts": "all", "tasks": [{"debug": {"msg": "{{ inventory_hostname }} goes on"}}]})
    run = lab.fail(playbook, "-e", "break_before=w3", saying=["my own fault", "w2: prehooks"], hooks=hooks)
    assert went_on(lab, "w1", "w2", "w3") == {"w1"}
    assert set(re.findall(r"(\w+) goes on", run.output)) == {"cp1", "spare1", "w1"}
    assert set(re.findall(r"(?m)^(\w+) .* failed=1 ", run.output)) == {"w2", "w3"}
    assert lab.ssh("w3", "test -e /var/lib/slipway || echo bare") == "bare"


def test_a_worker_joins_between_the_users_roles_and_leaves_them_no_key(lab, mine):
    role = {"role": "slipway.k8s.worker", "when": "inventory_hostname == 'w2'", "tags": ["nodes"]}
    lab.play(mine(between(role, hosts="all", tags=["nodes"])), "--tags", "nodes", hooks=[])
    assert lab.ready_nodes() == set(NODES)
    assert not secrets_in(lab.ssh("w2", "cat /tmp/after"))
    workloads.prove_pods(lab, "w1", "w2")
    lab.arrange(control_plane=["cp1"], loadbalance=["spare1"], worker=["w1", "w2"])
    assert not lab.play("site").changed
    lab.fail(mine(between(hosts="all")), saying="cp1, spare1: in the play of the role worker")
    lab.fail(mine(between(strategy="free")), saying="strategy: linear")


def test_workers_in_batches_change_behind_their_gate(lab, mine):
    went_on(lab, "w1", "w2")
    before = lab.pids("w2")
    lab.fail(mine(between(serial=1)), saying="w1: worker", kubelet_args={"no-such-flag": 1})
    assert (lab.pids("w2"), went_on(lab, "w1", "w2")) == (before, set())
    assert lab.ssh("w1", "systemctl is-active kubelet") == "active"


def test_a_tag_does_its_part_and_names_the_rest(lab):
    lab.play("site")
    before = lab.pids(*NODES)
    lab.set(kubelet_args={"v": 2}, coredns_args={"quiet": True}, scheduler_args={"v": 2})
    run = lab.play("site", "--tags", "dns")
    assert restarted(before, lab.pids(*NODES)) == {("cp1", "coredns")}
    assert "Left pending by the tags: nodes on cp1, w1, w2." in run.text
    run = lab.play("site", "--skip-tags", "control_plane,addons")
    assert restarted(before, lab.pids(*NODES)) == {("cp1", "coredns"), *((host, "kubelet") for host in NODES)}
    assert "prove it with a pod" in run.text and "Apply the addons" not in {task["name"] for task in run.tasks()}
    lab.fail("site", "--tags", "nodes", saying="nodes cannot run alone", loadbalancer_port=9443)
    lab.fail("delete", "--skip-tags", "drain", saying="safe only as a whole", nodes="w2")
    assert lab.play("site").changed == {"cp1"}


def test_the_edge_example_and_a_terminal(lab, mine):
    lab.arrange(control_plane=["cp1"], loadbalance=["spare1"], worker=["w1", "w2"], yurt_edge=["w3"])
    command = " ".join([PROGRESS, *lab.command(mine(example("edge")))[:4]])
    screen = call("script", "--quiet", "--return", "--command", command, "/dev/null").stdout
    assert lab.get("node", "w3")["metadata"]["labels"]["openyurt.io/is-edge-worker"] == "true"
    assert len(re.findall(r"\x1b\[Krunning .* edge: Bring up the node", screen)) > 2
    assert len(re.findall(r"changed +1/1 done +1 changed .* edge: Bring up the node", screen)) == 1
