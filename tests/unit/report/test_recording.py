"""What real runs of `ansible-playbook` leave in the report."""

import os
import select
import signal
import subprocess
import time

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.controller_process import descendants
from unit.report.samples import TOKEN, assert_path_adds_up

OUTCOMES = """
- name: Everything
  hosts: a
  tasks:
    - {name: "ok on {{ inventory_hostname }}", debug: {msg: hello}, delegate_to: b, run_once: true}
    - {name: skipped, debug: , when: false}
    - {name: meta, meta: end_host, when: false}
    - {name: ignored, shell: "echo oops >&2; exit 3", ignore_errors: "{{ true }}"}
    - block:
        - {name: rescued, fail: {msg: caught}}
      rescue:
        - {name: tolerated, scripted: {result: {ignored_errors: [busy]}}}
    - name: loop
      fail: {msg: "item {{ item }}"}
      loop: [a, b]
      delegate_to: "{{ item }}"
      when: item == 'b'
      ignore_errors: true
    - {name: hidden, fail: {msg: hush-hush}, no_log: true, ignore_errors: true}
    - {name: hidden item, debug: {msg: "{{ item }}"}, loop: [open, hush-hush], no_log: "{{ item != 'open' }}"}
    - {name: slow, scripted: {sleep: 20}, timeout: 1, ignore_errors: true}
    - {name: slow and hidden, scripted: {sleep: 20}, timeout: 1, no_log: true, ignore_errors: true}
    - {name: slow item, scripted: {sleep: 20}, timeout: 1, no_log: true, loop: [1], ignore_errors: true}
- name: Away
  hosts: gone:b
  tasks:
    - {name: survey, ping: , ignore_unreachable: "{{ true }}"}
    - {name: again, ping: }
    - name: hook
      scripted:
        result: {failed: true, msg: The hook failed., hooks: [{script: a.sh, rc: 1, output: "token TOKEN"}]}
""".replace("TOKEN", TOKEN)

DEADLINE = """
- hosts: up
  tasks:
    - name: plan
      vars: {_slipway_task: {phase: plan}}
      run_once: true
      scripted:
        notes:
          - {kind: run, limit: 20, operation: site, cluster: demo, output_dir: out}
          - {kind: phase, name: plan, limit: 3600}
          - {kind: task, limit: 0.001}
          - {kind: kubeconfig, path: /out/admin.conf}
          - kind: planned
            work:
              - {host: a, phase: etcd, step: etcd, reasons: [new]}
              - {host: a, phase: nodes, step: kubelet, reasons: [new]}
- hosts: up
  serial: 1
  tasks:
    - {name: prepare, vars: {_slipway_task: {phase: etcd}}, scripted: {notes: [{kind: began, step: etcd}]}}
- hosts: up
  tasks:
    - name: start
      vars: {_slipway_task: {phase: etcd}}
      no_log: true
      scripted:
        notes: [{kind: expired, deadline: run, began: "{{ inventory_hostname == 'a' }}"}]
        result: {failed: true}
"""

WAITING = """
- hosts: a
  tasks:
    - {name: done, debug: }
    - {name: wait, scripted: {sleep: 15, notes: [{kind: task, limit: 300, awaiting: a quorum}]}}
"""


def verdict(entry):
    return entry["outcome"], entry["reason"], entry["parent"]


def test_every_outcome(project):
    run = project.play(OUTCOMES, "-e", "slipway_history_full=true")
    tasks = project.tasks("a")
    assert [(name, task["outcome"], task.get("cause")) for name, task in tasks.items()] == [
        ("ok on a", "succeeded", None),
        ("skipped", "skipped", None),
        ("meta", "skipped", None),
        ("ignored", "ignored", "failed"),
        ("rescued", "rescued", "failed"),
        ("tolerated", "ignored", None),
        ("loop", "ignored", "failed"),
        ("hidden", "ignored", "failed"),
        ("hidden item", "succeeded", None),
        ("slow", "ignored", "timed_out"),
        ("slow and hidden", "ignored", "timed_out"),
        ("slow item", "ignored", "timed_out"),
    ]
    assert (tasks["ok on a"]["delegate"], tasks["loop"].get("delegate")) == ("b", None)
    assert (tasks["ignored"]["rc"], tasks["ignored"]["stderr"], tasks["loop"]["msg"]) == (3, "oops", "item b")
    assert (tasks["slow"]["reason"], tasks["slow"]["limit"]) == ("NodeDeadlineExceed", 1)
    assert [task["outcome"] for task in project.tasks("gone").values()] == ["ignored", "unreachable"]
    assert project.tasks("b")["hook"]["hooks"][0]["output"] == "token [masked]"
    phases = [(phase["name"], phase["outcome"]) for phase in project.report()["phases"]]
    assert phases == [("Everything", "succeeded"), ("Away", "failed")]
    assert "a: total=10 success=2 fail=0 ignore=8" in run.stdout
    assert "survey on gone: unreachable, ignored" in run.stdout
    assert "Callback dispatch" not in run.stderr
    assert_path_adds_up(project.report())
    reports = [path.read_text() for path in project.out.rglob("*") if path.is_file()]
    for text in (run.stdout.partition("PLAY RECAP")[2], *reports):
        assert not [secret for secret in ("hush-hush", TOKEN, "echo oops") if secret in text]


def test_a_missed_run_deadline(project):
    run = project.play(DEADLINE)
    report, tasks = project.report(), project.tasks("a")
    assert verdict(report["run"]) == ("timed_out", "NodeDeadlineExceed", None)
    assert [(phase["name"], *verdict(phase)) for phase in report["phases"]] == [
        ("plan", "succeeded", "NodeDeadlineNotExceed", None),
        ("etcd", "timed_out", "ParentNodeDeadlineExceed", "run"),
        ("nodes", "not_started", "ParentNodeDeadlineExceed", "run"),
    ]
    assert {name: verdict(task) for name, task in tasks.items()} == {
        "plan": ("succeeded", "NodeDeadlineOmitted", None),
        "prepare": ("succeeded", "NodeDeadlineNotExceed", None),
        "start": ("timed_out", "ParentNodeDeadlineExceed", "run"),
        "kubelet": ("not_started", "ParentNodeDeadlineExceed", "run"),
    }
    assert verdict(project.tasks("b")["start"]) == ("not_started", "ParentNodeDeadlineExceed", "run")
    assert "nodes: 1 step on a (deadline of the run)" in run.stdout
    assert "Kubeconfig: /out/admin.conf" in run.stdout


def test_an_error_outside_any_task_still_leaves_a_report(project):
    run = project.play("- {hosts: a, tasks: [debug: ]}\n- {hosts: a, strategy: missing, tasks: [debug: ]}", "--check")
    assert "PLAY RECAP" not in run.stdout
    assert "in check mode: failed" in run.stdout
    report = project.report()
    assert (report["run"]["outcome"], report["run"]["check_mode"]) == ("failed", True)
    assert report["phases"][0]["outcome"] == "succeeded"


@pytest.mark.parametrize(
    ("number", "status", "outcome"),
    [(signal.SIGINT, 99, "interrupted"), (signal.SIGTERM, -15, "interrupted"), (signal.SIGKILL, -9, "unfinished")],
)
def test_a_signal_leaves_a_report(project, number, status, outcome):
    project.write(WAITING)
    log = project.root / "log"
    env = project.env | {"SLIPWAY_HISTORY_WAITING_INTERVAL": "0.1"}
    command = ["ansible-playbook", "-i", "hosts", "site.yml"]
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=project.root, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        for _ in range(600):
            announced = "on a: wait, awaiting a quorum" in log.read_text()
            if announced and (number != signal.SIGKILL or "wait" in project.tasks("a")):
                break
            time.sleep(0.1)
        process.send_signal(number)
        assert process.wait(timeout=60) == status
    finally:
        process.kill()
    assert announced
    assert project.report()["run"]["outcome"] == outcome
    assert [task["outcome"] for task in project.tasks("a").values()] == ["succeeded", outcome]
    assert_path_adds_up(project.report())
    assert project.report()["critical_path"]["tasks"][-1]["outcome"] == outcome
    assert log.read_text().count("Run site.yml: interrupted") == (outcome == "interrupted")


def test_a_terminated_run_leaves_no_worker_at_its_task(project):
    project.write(WAITING.replace("sleep: 15", "sleep: 100"))
    env = project.env | {"SLIPWAY_HISTORY_WAITING_INTERVAL": "0.1"}
    command = ["ansible-playbook", "-i", "hosts", "site.yml"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=project.root, env=env, text=True, **streams) as process:
        assert any("awaiting a quorum" in line for line in process.stdout)
        workers = [os.pidfd_open(pid) for pid in descendants(process.pid)]
        process.terminate()
    assert workers and all(select.select([worker], [], [], 60)[0] for worker in workers)
