"""The chain of tasks and hosts that determined a run's length."""

import random
import statistics
import time

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.report import document, terminal
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.history import History
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.peers import Peers
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.summary import summarise
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.verdicts import Outcome
from unit.report.samples import assert_path_adds_up, ran, with_a_slow_host

PLAYS = """
- hosts: up
  tasks:
    - {name: forks, scripted: {sleep: "{{ 0.3 if inventory_hostname == 'a' else 2.5 }}"}}
    - {name: include, include_tasks: "{{ playbook_dir }}/more.yml", loop: [1, 2]}
    - {name: never, debug: , when: false}
    - meta: flush_handlers
  handlers: [{name: handler, debug: }]
- hosts: up
  serial: 1
  tasks: [{name: batch, scripted: {sleep: 0.1}}]
"""


def path_of(history, now, cut=None):
    report = document.build(history, now, cut)
    assert_path_adds_up(report)
    return report["critical_path"]


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_each_barrier_gives_the_host_that_ended_last():
    history = History(0.0)
    for host, start, end in (("a", 1, 3), ("b", 1, 9), ("c", 3, 7)):
        ran(history, host, "one", start, end)
    for host, start, end in (("a", 10, 12), ("b", 10, 13), ("c", 12, 14)):
        ran(history, host, "two", start, end)
    path = path_of(history, 16)
    assert columns(path["tasks"], "name", "host", "before", "queued", "seconds", "excess", "slow") == [
        ("one", "b", 1, 0, 8, 5, True),
        ("two", "c", 1, 2, 2, -0.5, False),
    ]
    assert columns([path], "working", "queued", "between", "after") == [(10, 2, 4, 2)]
    assert path["slow_hosts"] == [{"name": "b", "excess": 5}]


def test_steps_are_compared_with_the_same_steps_of_other_hosts():
    (task,) = path_of(with_a_slow_host("w2"), 30)["tasks"]
    assert columns([task], "host", "seconds", "excess") == [("w2", 24, 12)]
    assert columns(task["steps"], "name", "seconds", "excess", "slow") == [
        ("Send programs", 14, 12, True),
        ("Run the kubelet", 3, 0, False),
        ("Run the balancer", 7, None, False),
    ]


def test_the_summary_names_the_slow_host_and_its_step():
    text = terminal.summary_text(summarise(document.build(with_a_slow_host("w2"), 30), []))
    assert "24.0s in tasks, 0.0s waiting for a fork, 6.0s between tasks\n" in text
    assert "Slower than other hosts: w2 by 12.0s\n" in text
    assert "14.0s  Send programs (w2, 12.0s longer than others)\n     7.0s  Run the balancer (w2)\n" in text


def test_hosts_that_skip_or_fail_are_no_measure():
    history = History(0.0)
    ran(history, "idle", "one", 0, 0.1, skipped=True)
    ran(history, "down", "one", 0, 0.1, cause="unreachable")
    ran(history, "a", "one", 0, 9)
    assert columns(path_of(history, 9)["tasks"], "host", "excess", "slow") == [("a", None, False)]


def test_a_roll_is_compared_within_its_own_pass():
    history, now = History(0.0), 0
    for phase, times in (("etcd", (2, 2, 9)), ("verify", (1,)), ("etcd", (20, 20, 20))):
        history.enter_phase(phase)
        for host, seconds in zip("abc", times, strict=False):
            ran(history, host, f"task {now}", now, now + seconds, starts=(("Restart", now),))
            now += seconds
    path = path_of(history, now)
    assert [task["excess"] for task in path["tasks"]] == [-3.5, -3.5, 7, None, 0, 0, 0]
    assert path["slow_hosts"] == [{"name": "c", "excess": 7}]


@pytest.mark.parametrize("cut", [Outcome.INTERRUPTED, Outcome.UNFINISHED])
def test_a_cut_run_ends_with_the_host_that_was_at_work_for_longest(cut):
    history = History(0.0)
    for host, start, end in (("a", 1, 2), ("b", 1, None), ("c", 2, None)):
        ran(history, host, "one", start, end)
    assert columns(path_of(history, 9, cut)["tasks"], "host", "seconds", "outcome") == [("b", 8, cut)]


def test_without_barriers_a_host_waits_only_for_itself():
    history = History(0.0)
    for task in (("a", "one", 0, 1), ("b", "one", 0, 8), ("a", "two", 1, 2), ("b", "two", 8, 9)):
        ran(history, *task)
    assert columns(path_of(history, 9)["tasks"], "name", "host", "queued") == [("one", "b", 0), ("two", "b", 0)]


def test_a_host_with_several_entries_for_one_task_is_followed_through_them():
    history = History(0.0)
    for phase, host, start, end in (("x", "a", 0, 1), ("x", "b", 1, 6), ("y", "a", 1, 7), ("y", "b", 6.5, 9)):
        history.enter_phase(phase)
        ran(history, host, "one", start, end, starts=((phase, start),))
    assert columns(path_of(history, 9)["tasks"], "phase", "host", "before", "queued", "excess") == [
        ("x", "b", 0, 1, 4),
        ("y", "b", 0.5, 0, -3.5),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_the_parts_add_up_whatever_the_clock_does(seed):
    chance, history = random.Random(seed), History(1.0)
    for _ in range(seed * 5):
        start, end, *steps = (chance.choice([chance.randrange(12), chance.uniform(0, 12)]) for _ in range(4))
        starts = tuple(zip("pq", steps, strict=True))
        ran(history, chance.choice("abc"), chance.choice("xy"), start, end, starts=starts)
    assert bool(path_of(history, 10)["tasks"]) == bool(seed)


def test_the_typical_time_is_the_median_of_the_others():
    for count in range(2, 8):
        peers, times = Peers(), {str(host): host * 7 % 5 for host in range(count)}
        for host, spent in times.items():
            peers.add("work", host, spent)
        for host in (*times, "another"):
            assert peers.typical("work", host) == statistics.median(t for h, t in times.items() if h != host)


def test_a_long_roll_costs_in_proportion_to_its_hosts():
    def cost(hosts):
        history = History(0.0)
        for host in range(hosts):
            ran(history, f"n{host}", f"task {host}", host, host + 1 - host % 97 / 100, starts=(("Restart", host),))
        began = time.process_time()
        assert len(document.build(history, hosts)["critical_path"]["tasks"]) == hosts
        return time.process_time() - began

    # Quadratic growth would make it 100 times as much.
    assert min(cost(5000), cost(5000)) < 40 * cost(500)


def test_a_real_run_with_one_fork_includes_handlers_and_batches(project):
    (project.root / "playbooks/more.yml").write_text("- {name: included, debug: , changed_when: true, notify: handler}")
    run = project.play(PLAYS, "--forks=1", "--check")
    assert_path_adds_up(project.report())
    tasks = project.report()["critical_path"]["tasks"]
    assert columns(tasks, "name", "host") == [
        *((name, "b") for name in ("forks", "include", "included", "included", "never", "handler")),
        *(("batch", host) for host in "ab"),
    ]
    assert tasks[0]["queued"] >= 0.3 and tasks[0]["seconds"] >= 2.5
    assert [task["queued"] for task in tasks[-2:]] == [0, 0]
    assert "Critical path:" in run.stdout
