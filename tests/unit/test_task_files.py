"""The operator's task file, through Ansible itself, on hosts that answer from files."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from benchkit import through_ansible
from benchkit.surveys import Site

ROOT = Path(__file__).parents[2]
SAY = "- {name: Say, debug: {msg: 'patched {{ inventory_hostname }}'}}\n"


class Day:
    """A control-plane host and three workers. No pod can be asked for, so each node's proof is passed over."""

    def __init__(self, folder):
        self.folder = folder
        site = Site.of(1, 3, api_access="host")
        site.controller = replace(site.controller, now=datetime.now(UTC))
        self.inventory = through_ansible.write_inventory(site.run(), folder)
        for name in site.surveys:
            given = json.loads((folder / name).read_text())
            started = {"pods": {}, "full": [], "skipped_nodes": dict.fromkeys(site.surveys, "it is simulated")}
            answers = {
                "survey:survey": given["survey"],
                "granting:grant_admins": {**given["step"], "group": ""},
                "setup": {"ansible_facts": {"ansible_os_family": "Debian"}},
                "maintenance:take_stock": {"changed": False, "changes": [], "reboot": [], "drift": []},
                "proof_pods:start": started,
            }
            (folder / name).write_text(json.dumps(answers))

    def run(self, tasks, *options, files=None, playbook=ROOT / "playbooks/maintain.yml", **variables):
        for name, text in {**({} if tasks is None else {"patch.yml": tasks}), **(files or {})}.items():
            (self.folder / "work" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / "work" / name).write_bytes(text.encode())
        (self.folder / "work").mkdir(exist_ok=True)
        own = {"nodes": "w1,w2", "maintain_tasks": "patch.yml", **variables}
        extra = {"ansible_connection": "scripted", **{f"slipway_{name}": value for name, value in own.items()}}
        environment = {
            **os.environ,
            "HOME": str(self.folder),
            "ANSIBLE_CONNECTION_PLUGINS": str(ROOT / "tests/harness/connections"),
            "ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections"),
        }
        command = [sys.executable, "-m", "ansible", "playbook", "-i", self.inventory, playbook, *options]
        done = subprocess.run(
            [*command, "-e", json.dumps(extra)],
            cwd=self.folder / "work",
            env=environment,
            input="",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
            timeout=300,
        )
        print(done.stdout)
        assert "Traceback" not in done.stdout and "DEPRECATION" not in done.stdout
        self.text = " ".join(done.stdout.split())
        self.patched = re.findall(r'"msg": "patched (\w+)', done.stdout)
        self.calls = (self.folder / "calls").read_text().splitlines()
        return done.returncode

    def assert_ended_in_good_order(self, uncordons=0):
        assert self.calls[-1] == "cp1 lease:keep absent"
        assert self.calls.count("cp1 drain:drain_nodes absent") == uncordons


@pytest.fixture
def day(tmp_path):
    return Day(tmp_path)


def test_an_ordinary_file_runs_in_each_turn_with_facts_includes_and_a_roles_handlers(day):
    tasks = """\ufeff
- block: [{fail: {msg: expected}}]
  rescue: [{import_tasks: more/first.yml}]
- include_role: {name: roles/mine}
""".replace("\n", "\r\n")
    files = {
        "more/first.yml": "- {include_tasks: second.yml, loop: [1]}",
        "more/second.yml": "- assert: {that: \"lookup('template', 'os.j2') == 'Debian 1'\"}",
        "more/templates/os.j2": "{{ ansible_facts.os_family }} {{ item }}",
        "roles/mine/tasks/main.yml": "- {debug: {msg: changed}, changed_when: true, notify: Say}",
        "roles/mine/handlers/main.yml": SAY,
    }
    assert day.run(tasks, files=files, playbook="slipway.k8s.maintain", nodes="w1,w2,w3", batch_size=2) == 0
    assert sorted(day.patched[:2]) + day.patched[2:] == ["w1", "w2", "w3"]
    assert day.text.index("patched w2") < day.text.index(
        "Reboot the host if it asks for that, and await its services] *"
    )
    assert day.calls.count("cp1 proof_pods:start") == 2 and "A batch has" not in day.text
    assert [call.split()[1] for call in day.calls if call.startswith("w3")] == [
        *("survey:survey", "maintenance:begin", "setup", "maintenance:take_stock", "reboot:reboot"),
        *("proof:look_out", "maintenance:note", "maintenance:note"),
    ]
    day.assert_ended_in_good_order(uncordons=3)


def test_a_batch_that_is_larger_than_the_forks_is_warned_of_and_still_done_in_order(day):
    assert day.run(SAY, "--forks=1", nodes="w1,w2,w3", batch_size=2) == 0
    assert "A batch has 2 hosts, but Ansible works on 1 at a time" in day.text
    assert day.patched == ["w1", "w2", "w3"]


def test_a_failure_stops_the_run_with_its_cause_and_leaves_the_cordon(day):
    assert day.run("- {name: Upgrade, fail: {msg: '{{ item }} is held'}, loop: [libc]}\n" + SAY) == 2
    assert "w1: task_file: The task 'Upgrade' failed: libc is held" in day.text
    assert "w1 stays cordoned" in day.text and not day.patched
    hosts = json.loads((day.folder / "out/report.json").read_text())["hosts"]
    assert [task["outcome"] for host in hosts for task in host["tasks"] if task["name"] == "Upgrade"] == ["failed"]
    assert [call for call in day.calls if call.startswith("w2")] == ["w2 survey:survey"]
    day.assert_ended_in_good_order()


@pytest.mark.parametrize("hiding", [{}, {"no_log": "{{ item == 1 }}", "loop": [1, 2]}])
def test_no_log_hides_the_cause(day, hiding):
    task = {"name": "Log in", "fail": {"msg": "{{ 'hunter' ~ 2 if item | default(1) == 1 else '' }}"}, **hiding}
    assert day.run(json.dumps([{"block": [task], "no_log": not hiding}])) == 2
    # Some releases of Ansible print the message of `fail` themselves.
    told = day.text.partition("See that the task file has gone well")[2]
    assert "The task 'Log in' failed" in told
    assert "hunter2" not in told + (day.folder / "out/report.json").read_text()


@pytest.mark.parametrize(("nodes", "batch_size"), [("w1", 1), ("w1,w2", 1), ("w1,w2,w3", 2)])
def test_a_host_that_is_lost_stops_the_run_and_the_others_end_it(day, nodes, batch_size):
    tasks = "- {raw: vanish, when: inventory_hostname == 'w1'}\n" + SAY
    assert day.run(tasks, nodes=nodes, batch_size=batch_size) != 0
    assert "w1: task_file: It did not come to the end of the task file" in day.text
    assert day.patched == ["w2"] * (batch_size - 1) and "before it has ended" not in day.text
    assert not any("take_stock" in call for call in day.calls)
    day.assert_ended_in_good_order()


def test_the_run_fails_if_it_loses_its_first_host(day):
    assert day.run("- raw: vanish\n", nodes="all") != 0
    assert "cp1: task_file: It did not come to the end" in day.text
    assert not any(call.endswith("begin") for call in day.calls if not call.startswith("cp1"))


@pytest.mark.parametrize("ignored", [False, True])
def test_the_file_ends_at_its_deadline(day, ignored):
    tasks = json.dumps([{"raw": "sleep 200", "ignore_errors": ignored}])
    assert day.run(tasks, maintain_timeout="3s") == 2
    assert "w1: task_file: Stopped by slipway_maintain_timeout (3 s)." in day.text
    day.assert_ended_in_good_order()


def test_an_include_that_only_the_run_finds_missing_fails_the_host(day):
    assert day.run("- include_tasks: '{{ ansible_facts.os_family }}.yml'\n" + SAY) == 2
    assert "Debian.yml" in day.text and "w1: task_file: " in day.text and not day.patched
    day.assert_ended_in_good_order()


def test_a_handler_that_fails_stops_the_run(day):
    files = {
        "mine/tasks/main.yml": "- {debug: {msg: changed}, changed_when: true, notify: Restart}",
        "mine/handlers/main.yml": "- {name: Restart, fail: {msg: it stays down}}",
    }
    assert day.run("- include_role: {name: ./mine}", files=files) == 2
    assert "w1: task_file: The task 'Restart' failed: it stays down" in day.text
    day.assert_ended_in_good_order()


def test_a_pause_that_outlasts_the_deadline_stops_the_run(day):
    assert day.run("- pause: {seconds: 200}", maintain_timeout="5s") == 2
    assert "w1: task_file: Stopped by slipway_maintain_timeout (5 s)." in day.text
    day.assert_ended_in_good_order()


def test_a_check_lists_the_tasks_and_runs_none(day):
    assert day.run(SAY + "- {name: Force, debug: {msg: patched w1}, check_mode: false}", "--check") == 0
    assert "patch.yml (Say, Force)" in day.text and not day.patched


@pytest.mark.parametrize(
    ("tasks", "words"),
    [
        (None, "patch.yml does not exist"),
        ("# nothing yet\n", "patch.yml has no tasks"),
        ("name: Upgrade\n", "is not a list of tasks"),
        ("- hosts: all\n  tasks: []\n", "is a playbook"),
        ("- name: [\n", "Ansible cannot load"),
        ("- {name: Upgrade, atp: {upgrade: dist}}", "'atp'"),
        ("- block: [{include_tasks: typo.yml}]", "'atp'"),
        ("- import_tasks: typo.yml", "'atp'"),
        ("- include_tasks: absent.yml", "absent.yml does not exist"),
        ("- import_tasks: patch.yml", "patch.yml"),
        ("- include_tasks: main.yml", "would take Slipway's own for it"),
        ("- include_role: {name: absent}", "'absent' was not found"),
        ("- {name: Write, ping: , notify: Restart}", "'Write' notifies 'Restart', but a task file has no handlers"),
        ("- meta: end_host", "`meta: end_host` would skip"),
        ("- {block: [{ping: }], run_once: true}", "has `run_once`"),
    ],
)
def test_a_faulty_file_is_refused_before_any_change(day, tasks, words):
    assert day.run(tasks, files={"typo.yml": "- atp: {}", "main.yml": SAY}) == 2
    assert "Nothing was changed. 1 problem" in day.text and words in day.text
    assert all(call.endswith("survey:survey") for call in day.calls)
