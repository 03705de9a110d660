"""Each private interface of Ansible that Slipway uses. If one fails here, this release of ansible-core has moved it."""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMPAT = """from ansible_collections.slipway.k8s.plugins.plugin_utils.ansible_compat import (
    connections, engine, plays, results, variable_sources, vault
)"""
ACTION = f"""
import os
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import connection_loader
{COMPAT}

def ssh(action):
    connection = connection_loader.get("ssh", action._play_context)
    connection.set_options(direct={{"port": 2222}})
    return "Port=2222" in connections.ssh_arguments(connection, "ssh", "somewhere")

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        tries = {{
            "id_of": lambda: plays.id_of(self._task),
            "strategy_of": lambda: plays.strategy_of(self._task),
            "tags_by_level": lambda: sorted(plays.tags_by_level(self._task)[-1]),
            "variables_on": lambda: len(variable_sources.variables_on("here", self._task)["sum"]),
            "vault_secrets": lambda: [len(secret.bytes) for _name, secret in vault.vault_secrets(self._loader)],
            "remote_folder": lambda: os.path.isdir(connections.remote_folder(self)),
            "rehearse_call": lambda: connections.rehearse_call("slipway.k8s.step") is None,
            "ssh_arguments": lambda: ssh(self),
        }}
        found = {{}}
        for name, attempt in tries.items():
            try:
                found[name] = attempt()
            except Exception as error:
                found[name] = repr(error)
        return {{"found": found, results.VERBOSE: True}}
"""
CALLBACK = f"""
import json, os
from ansible.plugins.callback import CallbackBase
{COMPAT}

class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "probe"

    def v2_playbook_on_start(self, playbook):
        self.engine = engine.Engine.calling()
        name = os.path.basename(plays.file_of(playbook))
        self.found = {{"file_of": name, "Engine": self.engine.is_first_copy(self)}}

    def v2_runner_on_ok(self, result):
        ended = results.Ended.of(result)
        self.found.update(ended.result["found"], just_counted=self.engine.just_counted("ok", "here"))
        self.found["id_of"] = self.found["id_of"] == plays.id_of(ended.task)
        with open("found.json", "w") as file:
            json.dump(self.found, file)
"""
PLAY = "[{hosts: all, gather_facts: false, tags: [outer], tasks: [{probe: , tags: [inner]}]}]"
EXPECTED = {
    "id_of": True,
    "file_of": "play.yml",
    "strategy_of": "linear",
    "tags_by_level": ["outer"],
    "variables_on": len("{{ 1 + 1 }}"),
    "vault_secrets": [len("word")],
    "remote_folder": True,
    "rehearse_call": True,
    "ssh_arguments": True,
    "Engine": True,
    "just_counted": True,
}
# What the developer guide gives plugins, and the attributes of other libraries and of Slipway's own classes.
OFFERED = {"_task", "_templar", "_connection", "_display", "_loader", "_play_context", "_transfer_file", "_asdict"}
OTHERS = {"_entry", "_replace", "_more_headers", "_awaits_webhooks", "_create_temp_file_with_content"}


def python(folder, *arguments):
    environment = {**os.environ, "HOME": str(folder), "ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections")}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=environment, input="", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compat")
    for kind, source in (("action", ACTION), ("callback", CALLBACK)):
        (folder / f"{kind}_plugins").mkdir()
        (folder / f"{kind}_plugins/probe.py").write_text(source)
    local = f"ansible_connection=local ansible_python_interpreter={sys.executable}"
    (folder / "hosts").write_text(f"here {local} sum='{{{{ 1 + 1 }}}}' slipway_cluster_name='c{{{{ sum }}}}'")
    (folder / "play.yml").write_text(PLAY)
    (folder / "password").write_text("word")
    output = python(folder, "-m", "ansible", "playbook", "-i", "hosts", "play.yml", "--vault-password-file=password")
    (folder / "output").write_text(output)
    return folder


@pytest.mark.parametrize("name", EXPECTED)
def test_the_interface_is_where_it_was(folder, name):
    assert json.loads((folder / "found.json").read_text())[name] == EXPECTED[name]


def test_a_result_can_ask_for_several_lines(folder):
    assert re.search(r'(?m)^ok: \[here\] => \{\n +"changed"', (folder / "output").read_text())


def test_an_inventory_can_be_listed_with_its_templates_worked_out(folder):
    resolver = ROOT / "plugins/plugin_utils/fleet/sources/resolver.py"
    assert json.loads(python(folder, "-P", resolver, "-i", "hosts", "--list"))["hosts"]["here"]["cluster"] == "c2"


def test_a_module_is_told_of_diff_mode(folder):
    script = (
        f"import sys; sys.path.insert(0, {str(ROOT / 'collections')!r})\n"
        "from ansible_collections.slipway.k8s.plugins.module_utils.entry import run_module\n"
        "run_module({}, lambda call: {'diffs': call.diff_mode})"
    )
    (folder / "arguments").write_text(json.dumps({"ANSIBLE_MODULE_ARGS": {"_ansible_diff": True}}))
    assert json.loads(python(folder, "-c", script, "arguments"))["diffs"] is True


def test_no_other_file_reaches_into_ansible():
    found = {
        (path.parent.name if path.parent.name == "ansible_compat" else path.name, node.attr)
        for path in ROOT.glob("plugins/**/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr) and ast.unparse(node.value) != "self"
    }
    assert {name for name, attribute in found if attribute not in OFFERED | OTHERS} == {"ansible_compat", "entry.py"}
