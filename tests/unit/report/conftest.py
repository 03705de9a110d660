import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]

# Stands in for Slipway's action plugin: writes the given journal records and returns the given result.
SCRIPTED_ACTION = """
import time
from ansible.plugins.action import ActionBase
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.run_state import RunState

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        here = {"host": task_vars["inventory_hostname"], "task": self._task._uuid, "started": time.time()}
        for record in self._task.args.get("notes", []):
            RunState.current().note(**{**here, **record})
        time.sleep(self._task.args.get("sleep", 0))
        return dict(self._task.args.get("result", {}))
"""


class Project:
    """A folder laid out like a clone, with scratch playbooks. Hosts a and b are local; gone refuses connections."""

    def __init__(self, root, closed_port):
        self.root, self.out = root, root / "out"
        (root / "playbooks/action_plugins").mkdir(parents=True)
        (root / "playbooks/action_plugins/scripted.py").write_text(SCRIPTED_ACTION)
        (root / "playbooks/callback_plugins").symlink_to(ROOT / "playbooks/callback_plugins")
        (root / "collections").symlink_to(ROOT / "collections")
        (root / "site.yml").write_text("- import_playbook: playbooks/site.yml\n")
        local = f"ansible_connection=local ansible_python_interpreter={sys.executable}"
        (root / "hosts").write_text(
            f"[up]\na {local}\nb {local}\n[down]\ngone ansible_host=127.0.0.1 ansible_port={closed_port}\n"
            f"[all:vars]\nslipway_output_dir={{{{ inventory_dir }}}}/out\n"
        )
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE", "SLIPWAY"))}
        self.env |= {"ANSIBLE_HOME": str(root / "home"), "ANSIBLE_GATHERING": "explicit"}
        self.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def write(self, plays):
        (self.root / "playbooks/site.yml").write_text(plays)

    def run(self, *command, **env):
        return subprocess.run(
            command,
            cwd=self.root,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )

    def play(self, plays, *arguments, **env):
        self.write(plays)
        return self.run("ansible-playbook", "-i", "hosts", "site.yml", *arguments, **env)

    def report(self):
        return json.loads((self.out / "report.json").read_text())

    def tasks(self, host):
        (found,) = (entry for entry in self.report()["hosts"] if entry["name"] == host)
        return {task["name"]: task for task in found["tasks"]}


@pytest.fixture
def project(tmp_path):
    with socket.socket() as bound_but_not_listening:
        bound_but_not_listening.bind(("127.0.0.1", 0))
        yield Project(tmp_path, bound_but_not_listening.getsockname()[1])
