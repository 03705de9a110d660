"""Asking a joining host for the files of a document that only the other hosts have."""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import Call
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.survey import look_for
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs import second_look
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.model.cluster import Survey
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.run_state import RunState
from benchkit.surveys import Site
from benchkit.through_ansible import write_inventory

ROOT = Path(__file__).parents[2]


def test_only_a_host_that_was_not_asked_is_asked_again(tmp_path):
    state, path = RunState(tmp_path / "state"), tmp_path / "limits.yaml"
    site = Site.of(1, 0)
    site.put_file("cp1", str(path), "one")
    site.run(admission={"plugins": [{"name": "EventRateLimit", "path": str(path)}]})
    site.add("cp2", "control_plane").add("cp3", "control_plane")
    for host, survey in site.surveys.items():
        state.put({"survey": asdict(survey), "admission_files": [str(path)] * (host == "cp3")}, "survey", host)
    state.put({"reason": "Connection timed out", "unreachable": True}, "survey", "cp4")
    assert second_look.owed(state, ["cp1", "cp2", "cp3", "cp4", "cp5"]) == {"cp2": [str(path)]}

    def is_found():
        second_look.add(state, "cp2", look_for(Call({"paths": [str(path)]}, True, False, Deadline(10)))["found"])
        return str(path) in Survey.from_record(state.get("survey", "cp2")["survey"]).host.files

    assert not is_found()
    path.write_text("one")
    assert is_found()


@pytest.mark.parametrize("is_there", [True, False])
def test_the_play_takes_the_answer_to_the_plan(tmp_path, is_there):
    """The hosts are simulated. A misspelt variable ends the run at the plan in either case."""
    site, path = Site.of(1, 0), "/etc/kubernetes/limits.yaml"
    site.put_file("cp1", path, "one")
    site.run(admission={"plugins": [{"name": "EventRateLimit", "path": path}]}).add("cp2", "control_plane")
    site.variables["misspelt"] = 1
    inventory, answers = write_inventory(site, tmp_path), json.loads((tmp_path / "cp2").read_text())
    files = {path: {"digest": "d", "mode": 0o644}} if is_there else {}
    answers["survey"]["found"] = {"files": files, "directories": [], "references": {}}
    (tmp_path / "cp2").write_text(json.dumps(answers))
    environment = {
        **os.environ,
        "HOME": str(tmp_path),
        "ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections"),
        "ANSIBLE_CONNECTION_PLUGINS": str(ROOT / "tools/benchkit/connections"),
    }
    command = [sys.executable, "-m", "ansible", "playbook", "-i", inventory, "--check", ROOT / "site.yml"]
    done = subprocess.run(command, env=environment, input="", capture_output=True, text=True, timeout=120, check=False)
    output = " ".join((done.stdout + done.stderr).split())
    assert "slipway_misspelt is not a Slipway variable" in output, output
    assert (f"cp2: slipway_admission names {path}, which is not on the host" in output) != is_there, output
