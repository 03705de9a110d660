"""Tasks of several steps, through Ansible itself, on hosts that answer from files."""

import json

import pytest
from unit.test_task_files import ROOT, Day

REGISTERING, PUBLISHING = "Label and certify the nodes, and wait until they are Ready", "Publish cluster DNS"
ADDONS, VERIFYING = "Apply the addons", "See that etcd, the API and DNS answer"


@pytest.fixture
def day(tmp_path):
    return Day(tmp_path)


def site(day, failing=(), losing=(), **variables):
    """Returns the exit status, and the report's entries for the control-plane host by their names."""
    answers = json.loads((day.folder / "cp1").read_text())
    answers.update({name: {"failed": True, "msg": f"No {name}."} for name in failing})
    answers.update(dict.fromkeys(losing, "vanish"))
    answers["registration:reconcile_nodes"] = {"changed": True, "changes": ["label w1"]}
    (day.folder / "cp1").write_text(json.dumps(answers))
    status = day.run(None, playbook=ROOT / "playbooks/site.yml", nodes=[], maintain_tasks="", **variables)
    (host,) = (
        each for each in json.loads((day.folder / "out/report.json").read_text())["hosts"] if each["name"] == "cp1"
    )
    return status, {task["name"]: task for task in host["tasks"]}


def test_the_steps_of_one_task_keep_their_own_phases_deadlines_and_changes(day):
    status, tasks = site(day, phase_deadlines={"dns": 200})
    assert status == 0
    assert "Work on the cluster (api, nodes, dns, addons, verify)]" in day.text
    shown = [(tasks[name]["phase"], tasks[name].get("changes")) for name in (REGISTERING, PUBLISHING, VERIFYING)]
    assert shown == [("nodes", ["label w1"]), ("dns", None), ("verify", None)]
    phases = json.loads((day.folder / "out/report.json").read_text())["phases"]
    assert {phase["name"]: phase["limit"] for phase in phases if phase["limit"]} == {"dns": 200}


def test_the_critical_path_names_the_steps_of_every_task_of_the_plan(day):
    assert site(day, kubelet_args={"v": 2}, hooks=[])[0] == 0
    report = json.loads((day.folder / "out/report.json").read_text())
    tasks = {host["name"]: host["tasks"] for host in report["hosts"]}
    links = [(tasks[link["host"]][link["index"]], link["steps"]) for link in report["critical_path"]["tasks"]]
    taken = [steps for task, steps in links if task["action"] == "slipway.k8s.step" and task["outcome"] != "skipped"]
    assert len(taken) > 5 and all(taken)


def test_a_failure_that_later_steps_can_do_without_stops_none_of_them(day):
    status, tasks = site(day, failing=["module:reconcile_addons"])
    assert status == 2
    assert (tasks[ADDONS]["outcome"], tasks[ADDONS]["msg"]) == ("failed", "No module:reconcile_addons.")
    assert tasks[PUBLISHING]["outcome"] == tasks[VERIFYING]["outcome"] == "succeeded"


def test_any_other_failure_ends_the_task(day):
    status, tasks = site(day, failing=["dns:manage"])
    assert (status, tasks[PUBLISHING]["outcome"]) == (2, "failed")
    assert day.calls[-1] == "cp1 dns:manage"


def test_a_lost_connection_lets_nothing_overtake_the_rest_of_the_task(day):
    status, tasks = site(day, losing=["module:reconcile_addons"], kubelet_args={"v": 2}, hooks=[])
    assert (status, tasks[ADDONS]["outcome"]) == (2, "unreachable")
    assert day.calls[day.calls.index("cp1 module:reconcile_addons") + 1 :] == ["cp1 lease:keep absent"]
