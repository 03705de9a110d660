"""How the plan's tasks reach Ansible, which must run them in order."""

import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.progress import Progress
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.rounds import FIRST_ROUND, Rounds
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.run_state import RunState
from benchkit import rollout, through_ansible
from benchkit.surveys import Site

ROOT = Path(__file__).parents[2]
WORK = {"arguments": {}, "reasons": [], "halts": True, "best_effort": False}


def turns(folder, count):
    """A task for each of so many hosts."""
    state, hosts = RunState(folder), [f"w{number}" for number in range(count)]
    Progress(state).publish({host: {"worker": WORK} for host in hosts}, {})
    about = {"title": "Change", "phase": "turns", "secret": False, "of_cluster": False, "total": count}
    Rounds(state).publish([{**about, "file": "task.yml", "work": {host: ["worker"]}} for host in hosts], hosts)
    return Rounds(state), Progress(state)


def numbers(rounds, host, round_number=0):
    return [task["number"] for task in rounds.tasks_of(host, round_number)]


def test_the_first_host_with_work_includes_all_tasks_and_the_others_their_own(tmp_path):
    rounds, _progress = turns(tmp_path, 3)
    with ThreadPoolExecutor() as pool:
        shares = pool.map(lambda host: numbers(rounds, host), ("idle", "w1", "w2", "w0"))
    assert list(shares) == [[], [1], [2], [0, 1, 2]]


def test_another_host_leads_if_the_first_does_not_ask(tmp_path):
    rounds, _progress = turns(tmp_path, 3)
    assert [numbers(rounds, host) for host in ("w1", "w2", "w0")] == [[0, 1, 2], [2], [0]]


def test_no_host_answers_before_the_leaders_worker_has_ended(tmp_path):
    rounds, _progress = turns(tmp_path, 2)
    if not (leader := os.fork()):
        try:
            numbers(rounds, "w0")
            time.sleep(0.3)
            (tmp_path / "answered").touch()
        finally:
            os._exit(0)
    with ThreadPoolExecutor() as pool:
        pool.submit(os.waitpid, leader, 0)
        assert numbers(rounds, "w1") == [1] and (tmp_path / "answered").exists()


def test_a_long_run_has_few_rounds_and_those_after_a_halt_are_empty(tmp_path):
    rounds, progress = turns(tmp_path, 1000)
    assert len(rounds.of("w0")) < 15 and rounds.of(f"w{FIRST_ROUND}") == [1] and rounds.of("idle") == []
    progress.fail(progress.due("w0", "worker"), "no disk")
    assert numbers(rounds, f"w{FIRST_ROUND}", 1) == []


def test_an_upgrade_has_tasks_for_each_batch_and_forks_for_each_host_but_nothing_for_both():
    few, more_hosts, more_batches = (rollout.measure(*size, step_seconds=0) for size in ((6, 2), (12, 2), (12, 6)))
    assert more_hosts.tasks == few.tasks
    # Its own tasks, and the choice of them.
    assert more_hosts.forks - few.forks <= 6 * 14
    # For each batch, four tasks and the lease's renewal on three hosts; and perhaps one more round.
    assert more_batches.tasks - more_hosts.tasks <= 4 * (4 + 3) + 1
    # The leader skips them all, and the batch's first host makes the renewals.
    assert more_batches.forks - more_hosts.forks <= 4 * (4 + 3 * 2) + 15


def test_a_task_that_comes_too_early_is_refused(tmp_path):
    rounds, _progress = turns(tmp_path, 2)
    numbers(rounds, "w0")
    with pytest.raises(SlipwayError, match="before it has ended 'Change'"):
        rounds.check_order(1)
    rounds.leave("w0", 0)
    rounds.check_order(1)


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_round_that_comes_too_early_is_refused(tmp_path, has_begun):
    rounds, _progress = turns(tmp_path, 2 * FIRST_ROUND)
    if has_begun:
        numbers(rounds, "w0")
    numbers(rounds, f"w{FIRST_ROUND}", 1)
    with pytest.raises(SlipwayError, match="before it has ended 'Change'"):
        rounds.check_order(FIRST_ROUND)
    rounds.leave(f"w{FIRST_ROUND - 1}", FIRST_ROUND - 1)
    rounds.check_order(FIRST_ROUND)


@pytest.fixture
def check(tmp_path):
    """`site --check` through Ansible, of hosts that answer from files. etcd's member on cp3 is down."""
    site = Site.of(3, 2, api_access="host")
    site.controller = replace(site.controller, now=datetime.now(UTC))
    site.run().stop("cp3", "etcd")
    site.variables["etcd_args"] = {"heartbeat-interval": 200}
    inventory = through_ansible.write_inventory(site, tmp_path)

    def run(playbook=ROOT / "site.yml", **more):
        connections = str(ROOT / "tools/benchkit/connections")
        environment = {**os.environ, "HOME": str(tmp_path), "ANSIBLE_CONNECTION_PLUGINS": connections, **more}
        command = [sys.executable, "-m", "ansible", "playbook", "-i", inventory, "--check", playbook]
        return subprocess.run(command, env=environment, input="", capture_output=True, text=True, check=False)

    return run


def test_ansible_keeps_the_plans_order_and_not_the_inventorys(check):
    done = check()
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.findall(r"changed: \[(cp\d)\]", done.stdout) == ["cp3", "cp1", "cp2"]


def test_a_failure_stops_the_roll_and_is_told_in_plain_text(check, tmp_path):
    answers, died = json.loads((tmp_path / "cp1").read_text()), {"failed": True, "msg": "It died.\nIts log"}
    (tmp_path / "cp1").write_text(json.dumps({**answers, "member:manage": died}))
    done = check(ANSIBLE_STDOUT_CALLBACK="slipway.k8s.progress")
    assert done.returncode == 2
    assert re.search(
        r"\nfailed +1/3 done +1 changed .* etcd: Run the etcd member\n  cp1 failed: It died.\n  Its log\n", done.stdout
    )
    assert "Not started: etcd: 1 step on cp2" in done.stdout and "Failed hosts: cp1\n" in done.stdout


def test_a_template_that_hosts_share_is_worked_out_for_each(check, tmp_path):
    (tmp_path / "group_vars").mkdir()
    flags = "{{ {'v': 4} if inventory_hostname == 'w2' else {} }}"
    (tmp_path / "group_vars/all.yml").write_text(json.dumps({"slipway_kubelet_args": flags}))
    done = check()
    assert set(re.findall(r"changed: \[(w\d)\]", done.stdout)) == {"w2"}, done.stdout + done.stderr


def test_a_role_reads_each_hosts_variables_as_ansible_ranks_them(check, tmp_path):
    files = {
        "roles/mine/defaults/main.yml": {"slipway_kubelet_args": {}},
        "roles/mine/tasks/main.yml": [{"import_role": {"name": "slipway.k8s.worker"}}],
        "host_vars/w2.yml": {"slipway_kubelet_args": {"v": "{{ verbosity }}"}},
        "mine.yml": [{"hosts": "worker", "gather_facts": False, "vars": {"verbosity": 4}, "roles": ["mine"]}],
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))
    done = check(tmp_path / "mine.yml", ANSIBLE_COLLECTIONS_PATH=str(ROOT / "collections"))
    assert re.findall(r"changed: \[(\w+)\]", done.stdout) == ["w2"], done.stdout + done.stderr
