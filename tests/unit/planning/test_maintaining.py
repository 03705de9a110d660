"""Who takes a turn in `maintain`, in which order, and who is passed over."""

from dataclasses import replace

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.plan import TaskFile
from benchkit.surveys import Site
from unit.planning.sites import EVERYONE, SERVERS, arguments, deployed, on_controller, order, refusal, taking, tasks_of

FILE = TaskFile("/home/ann/site/patch.yml", "patch.yml", "first", ["Upgrade"])
HOUR = 3600


def plan(site, file=FILE, **options):
    return on_controller(site, task_file=file).plan("maintain", **{"nodes": "all", "maintain_tasks": "x", **options})


def mark(site, stage, *hosts, age=HOUR, of=EVERYONE):
    job = {"id": "earlier", "file": FILE.name, "digest": FILE.digest, "hosts": list(of)}
    for host in hosts:
        site.change(host, maintenance={"job": job, "stage": stage, "age": age}, unproved=stage == "begun")
    return site


def stopped_at_w1(age=HOUR):
    return mark(mark(deployed(), "done", *SERVERS, age=age), "begun", "w1", age=age)


def test_a_members_turn():
    assert list(dict.fromkeys(order(plan(deployed(), nodes="cp2"))))[4:] == [
        *("renew_lease", "gate", "drain", "task_file", "settle", "canary", "canary_end", "uncordon", "note_done"),
        *("close_job", "release"),
    ]


def test_members_go_alone_and_each_batch_of_workers_is_proved_together():
    made = plan(deployed(3, 3), batch_size=2)
    assert tasks_of(made, "task_file") == [["cp1"], ["cp2"], ["cp3"], ["w1", "w2"], ["w3"]]
    assert [list(task.work) for task in made.tasks if task.title == "Delete the pods"][3:] == [["w1"], ["w3"]]
    assert list(arguments(made, "w2", "canary")["nodes"]) == ["w1", "w2"] and "proof" not in made.cluster_steps


@pytest.mark.parametrize("operation", ["maintain", "reboot"])
def test_each_turn_renews_the_lease_on_all_its_hosts_for_longer_than_it_may_take(operation):
    site = on_controller(deployed(), task_file=FILE)
    made = site.plan(operation, nodes="w1,w2", maintain_tasks="x", maintain_timeout="5h", task_timeout="1h")
    renewals = [(*task.work, task.delegate) for task in made.tasks if task.steps[0].name == "renew_lease"]
    assert renewals == [(worker, server) for worker in ("w1", "w2") for server in SERVERS]
    assert arguments(made, "w2", "renew_lease")["seconds"] == (20 if operation == "maintain" else 15) * HOUR


def test_hosts_that_are_no_nodes_are_gated_and_an_edge_node_is_not_drained():
    site = Site.of(1, 2, virtual_ip="198.18.0.200").add("w2", "yurt_edge")
    for name in ("e1", "e2", "e3", "lb1", "lb2"):
        site.add(name, "etcd" if name[0] == "e" else "loadbalance")
    made = plan(site.run())
    assert taking(made, "gate") == ["e1", "e2", "e3", "lb1", "lb2"]
    assert (taking(made, "drain"), set(taking(made, "canary"))) == (["cp1", "w1"], {"cp1", "w1", "w2"})
    assert len(taking(made, "task_file")) == 8


@pytest.mark.parametrize(
    ("servers", "words"), [(1, "only 1 with the role control_plane"), (2, "only 2 with the role etcd")]
)
def test_an_outage_that_no_gate_can_prevent_is_announced(servers, words):
    assert words in " ".join(plan(deployed(servers, 1)).warnings)
    assert not plan(deployed(servers, 1), nodes="w1").warnings and not plan(deployed()).warnings


def test_the_next_run_goes_on_and_names_the_hosts_that_it_passes_over():
    made = plan(stopped_at_w1(), replace(FILE, digest="mended"))
    assert taking(made, "task_file") == ["w1", "w2"] and made.helpers["maintained"] == EVERYONE
    assert arguments(made, "w1", "drain")["is_touched"] and not arguments(made, "w2", "drain")["is_touched"]
    (warning,) = made.warnings
    assert "cp1, cp2, cp3: passed over" in warning and "has changed since it ran on cp1, cp2, cp3" in warning


def test_a_copy_of_the_file_on_another_controller_goes_on_too():
    assert taking(plan(stopped_at_w1(), replace(FILE, name="/runner/patch.yml")), "task_file") == ["w1", "w2"]


@pytest.mark.parametrize(
    ("age", "file", "options"),
    [
        (73 * HOUR, FILE, {}),
        (-HOUR, FILE, {}),
        (HOUR, replace(FILE, name="other/patch.yml", digest="other"), {}),
        (HOUR, FILE, {"maintain_anew": True}),
    ],
)
def test_progress_that_is_old_or_of_another_file_spares_no_host_and_the_half_done_one_goes_first(age, file, options):
    assert taking(plan(stopped_at_w1(age), file, **options), "task_file") == ["w1", *SERVERS, "w2"]


def test_one_host_that_has_heard_of_the_jobs_end_ends_it_for_all():
    site = mark(deployed(), "done", *EVERYONE)
    made = plan(site)
    assert (made.turns, "close_job" in made.cluster_steps, "lease" in made.cluster_steps) == ([], True, True)
    assert taking(plan(mark(site, "closed", "w2")), "task_file") == EVERYONE


def test_a_job_stays_open_until_its_last_host_is_done_by_whichever_run():
    site = stopped_at_w1()
    assert "close_job" not in plan(site, nodes="w1").cluster_steps
    assert "w1: `maintain` stopped there" in " ".join(plan(site, nodes="w2").warnings)
    assert plan(mark(site, "done", "w1"), nodes="w2").helpers["maintained"] == ["w2"]


def test_a_run_on_other_hosts_is_a_job_of_its_own():
    made = plan(mark(deployed(), "begun", "w1", of=["w1"]), nodes="w2")
    assert made.cluster_steps["close_job"].arguments["job"]["hosts"] == ["w2"]


def test_a_run_whose_hosts_are_all_done_does_them_again():
    others = [*SERVERS, "w2"]
    site = mark(deployed(), "done", *others)
    assert taking(plan(site, limit=others), "task_file") == others
    assert taking(plan(mark(site, "done", "w1"), replace(FILE, digest="urgent")), "task_file") == EVERYONE


@pytest.mark.parametrize(("operation", "uncordons"), [("site", True), ("reboot", True), ("status", False)])
def test_other_runs_tell_of_a_half_patched_node_until_it_is_proved(operation, uncordons):
    site = stopped_at_w1()
    (notice,) = [each for each in site.plan(operation, nodes="w1").warnings if "half patched" in each]
    assert notice.startswith("w1: ") and ("puts it back in service" in notice) == uncordons
    site.change("w1", unproved=False)
    assert "half patched" not in " ".join(site.plan(operation, nodes="w1").warnings)


def test_refusals():
    site = on_controller(deployed(), task_file=FILE)
    assert "slipway_maintain_tasks is not set" in refusal(site, "maintain", nodes="all")
    assert "slipway_nodes is not set" in refusal(site, "maintain", maintain_tasks="x")
    assert "w2: in slipway_nodes, but left out" in refusal(
        site, "maintain", nodes="w1,w2", maintain_tasks="x", limit=["w1"]
    )
    bare = site.copy().add("w3", "worker")
    assert "None of the selected" in refusal(bare, "maintain", nodes="all", maintain_tasks="x", limit=["w3"])
    site.unreachable.add("w1")
    assert "--limit '!w1'" in refusal(site, "maintain", nodes="all", maintain_tasks="x")
    assert taking(plan(site, limit=[*SERVERS, "w2"]), "task_file") == [*SERVERS, "w2"]
