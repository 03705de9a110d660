"""An inventory means the same on every ansible-core, and text that is no template never becomes one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

ROOT = Path(__file__).parents[2]
BRACES = "{{ 6 * 7 }}"
# A variable as the inventory has it -> its value.
VALUES = {
    "'{{ 1 + 1 }}'": 2,
    "'{{ pods * 2 }}'": 220,
    "{maxPods: '{{ pods | int }}'}": {"maxPods": 110},
    "'{{ pods > 1 }}'": True,
    "'{{ pods | string }}'": "110",
    "'{{ pods }}{{ pods }}'": "110110",
    "'{{ none }}'": None,
    "'a{{ none }}'": "a",
    "'{{ [1, 2] | map(\"string\") }}'": ["1", "2"],
    "'{{ like_a_list }}'": "[1,  2]",
    "'{{ like_a_truth }}'": "True",
    "'{{ like_a_number }}'": "1.30",
    "{kept: 1, dropped: '{{ omit }}'}": {"kept": 1},
    "[1, '{{ omit }}']": [1],
    f"!unsafe '{BRACES}'": BRACES,
    "VAULTED": BRACES,
    "{password: VAULTED}": {"password": BRACES},
    "'{{ vaulted }}'": BRACES,
    "'{{ [vaulted] }}'": [BRACES],
    "'{{ vaulted }}!'": f"{BRACES}!",
    "'{{ from_host.stdout }}'": BRACES,
    "'{{ from_file }}'": BRACES,
    "'{{ lookup(\"list\", from_file | trim) }}'": BRACES,
    '\'{{ lookup("vars", "own") }}\'': "of other",
    "'{{ hostvars.here.own }}'": "of here",
    # Never with the text of a secret.
    "'{{ missing }}'": "refused",
    "'{{ [missing] }}'": "refused",
    "'{{ omit }}'": "refused",
    "'{{ incomplete_login }}'": "refused",
    "'{{ broken_login }}'": "refused",
    "'6 * 7{{'": "refused",
}
# A manifest's text -> what it renders to.
RENDERED = {
    "a: {{ pods }}\n": "a: 110\n",
    '{"a": {{ pods }}, "b": true}': '{"a": 110, "b": true}',
    "a: {{ given }} {{ nested.given }}\n": f"a: {BRACES} {BRACES}\n",
    "a: {{ vaulted }} {{ from_host.stdout }} {{ from_file }}": f"a: {BRACES} {BRACES} {BRACES}",
    "a: {{ lookup('vars', 'given') }}": f"a: {BRACES}",
    "{% for n in [1, 2] %}\n- {{ n }}\n{% endfor %}\n": "- 1\n- 2\n",
    "{% macro m(n) %}{{ n }}{% endmacro %}a: {{ m(1) }}{{ m(2) }}": "a: 12",
    "{% if false %}a{% endif %}": "",
}
ACTION = f"""
import json, pathlib
from ansible.errors import AnsibleError
from ansible_collections.slipway.k8s.plugins.plugin_utils.ansible_compat import results, templating, variable_sources
from ansible_collections.slipway.k8s.plugins.plugin_utils.actions.base import Action

def value(templates, name):
    try:
        return templates.value(name)
    except AnsibleError as error:
        return "refused" + " aloud" * ("6 * 7" in error.message)

class ActionModule(Action):
    def work(self, arguments):
        if "refuse" in arguments:
            return results.fail_in_lines("No.", {{"failed": True, "msg": arguments["refuse"]}})
        other = templating.Templates(self._loader, variable_sources.variables_on("other", self._task) | {{
            name: self.variables[name] for name in ("from_host", "hostvars")
        }})
        more = {{"given": {BRACES!r}, "nested": {{"given": {BRACES!r}}}}}
        found = {{
            "values": [value(other, f"v{{number}}") for number in range({len(VALUES)})],
            "rendered": [self.templates.render(text, more) for text in {list(RENDERED)!r}],
            "arguments": [arguments["secret"], pathlib.Path(arguments["name"]).name],
            "pipelining": self._connection.get_option("pipelining"),
        }}
        pathlib.Path(self.host + ".json").write_text(json.dumps(found))
        return {{}}
"""
PLAY = """
- hosts: all
  gather_facts: false
  tasks:
    - {command: cat braces, register: from_host, delegate_to: localhost}
    - probe: {secret: VAULTED, name: "{{ from_host.stdout }}"}
    - block: [probe: {refuse: "{{ from_host.stdout | replace('6', '5') }}"}]
      rescue: [debug: {msg: "Rescued from {{ ansible_failed_result.msg }}"}]
"""
VARIABLES = """
pods: 110
like_a_list: "[1,  2]"
like_a_truth: "True"
like_a_number: "1.30"
vaulted: VAULTED
incomplete_login: {password: VAULTED, username: "{{ missing }}"}
broken_login: {password: VAULTED, username: "{{ 1 / 0 }}"}
from_file: "{{ lookup('file', 'braces') }}"
own: of {{ inventory_hostname }}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("templating")
    vaulted = "!vault " + json.dumps(VaultLib().encrypt(BRACES, VaultSecret(b"word")).decode())
    files = {
        "action_plugins/probe.py": ACTION,
        "group_vars/all.yml": VARIABLES + "".join(f"v{number}: {each}\n" for number, each in enumerate(VALUES)),
        # The probe never connects.
        "hosts": "here ansible_host=127.0.0.1\nother ansible_host=127.0.0.1 ansible_pipelining=false\n",
        "play.yml": PLAY,
        "braces": BRACES,
        "password": "word",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text.replace("VAULTED", vaulted))
    environment = {**os.environ, "HOME": str(folder), "ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections")}
    command = [sys.executable, "-m", "ansible", "playbook", "-i", "hosts", "play.yml", "--vault-password-file=password"]
    done = subprocess.run(command, cwd=folder, env=environment, input="", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    (folder / "output").write_text(done.stdout)
    return folder


def found(folder, host="here"):
    return json.loads((folder / f"{host}.json").read_text())


@pytest.mark.parametrize("written", VALUES)
def test_a_variable_has_one_value(folder, written):
    assert repr(found(folder)["values"][list(VALUES).index(written)]) == repr(VALUES[written])


@pytest.mark.parametrize("text", RENDERED)
def test_a_manifest_is_rendered_once(folder, text):
    assert found(folder)["rendered"][list(RENDERED).index(text)] == RENDERED[text]


def test_a_tasks_arguments_are_ordinary_text(folder):
    assert found(folder)["arguments"] == [BRACES, BRACES]


def test_a_refusal_stays_text_in_the_operators_rescue(folder):
    # Unlike the vaulted text, which 2.22 masks.
    assert "Rescued from {{ 5 * 7 }}" in (folder / "output").read_text()


def test_pipelining_is_on_unless_the_inventory_turns_it_off(folder):
    assert [found(folder, host)["pipelining"] for host in ("here", "other")] == [True, False]
