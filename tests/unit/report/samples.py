"""Histories for tests."""

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.history import History, Task

TOKEN = "abc123.0123456789abcdef"


def ran(history, host, name, start, end, **fields):
    history.start(name, Task(host, name, "slipway.k8s.example", start, **fields))
    if end is not None:
        history.finish(host, name, end)


def with_a_slow_host(name):
    """One task of several steps, from 1 s to 25 s. The host is slow in the first, and alone has the third."""
    history = History(0.0)
    for host in ("w0", "w1"):
        ran(history, host, "Set up", 1, 6, starts=(("Send programs", 1.1), ("Run the kubelet", 3)))
    ran(
        history,
        name,
        "Set up",
        1,
        25,
        starts=(("Send programs", 1.1), ("Run the kubelet", 15), ("Run the balancer", 18)),
    )
    return history


def assert_path_adds_up(report):
    path, hosts = report["critical_path"], {host["name"]: host["tasks"] for host in report["hosts"]}
    parts = [path["after"], *(task[name] for task in path["tasks"] for name in ("before", "queued", "seconds"))]
    assert min(parts) >= 0
    for total in (sum(parts), path["working"] + path["queued"] + path["between"]):
        assert total == pytest.approx(report["run"]["seconds"], abs=0.0011)
    for task in path["tasks"]:
        assert hosts[task["host"]][task["index"]]["name"] == task["name"]
        steps = [step["seconds"] for step in task["steps"] or [task]]
        assert min(steps) >= 0 and sum(steps) == pytest.approx(task["seconds"])


def deploy(host_count):
    """Ten tasks on each host in three phases, ending at 100 s, with one problem of several kinds."""
    history = History(0.0, "site.yml", operation="site", cluster="demo", kubeconfig="/out/admin.conf")
    hook = {"script": "pre.sh", "type": "prehook", "rc": 3, "timed_out": False, "seconds": 0.2, "output": "no disk"}
    problems = {
        (1, 2): {"details": {"ignored_errors": ["umount: busy"]}},
        (2, 9): {"cause": "failed", "details": {"msg": "The hook failed.", "hooks": [hook]}},
        (3, 9): {"cause": "failed", "stopped_by": "task", "worked": True, "awaiting": "the kubelet"},
        (4, 4): {"cause": "failed", "handling": "rescued", "details": {"hidden": True}},
    }
    for step in range(10):
        history.enter_phase(("prepare", "etcd", "nodes")[step // 4])
        for host in range(host_count):
            start = step * 10 + 4 * host / host_count
            fields = problems.get((host, step), {"changed": step % 3 > 0, "details": {"changes": ["wrote a file"]}})
            ran(history, f"node{host}", f"step {step}", start, start + 1 + (host * 7 + step) % 5, **fields)
    history.absorb({"kind": "planned", "work": [{"host": "node2", "phase": "dns", "step": "coredns", "reasons": []}]})
    return history
