"""Charts as the real Ansible hands them over, with its templates and vaults, and their bundle. This needs no lab."""

import json
import os
import subprocess
import sys

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret
from harness.chart_servers import chart, publish, web_server, write
from harness.lab import ROOT
from labkit import artifacts, upstream

pytestmark = pytest.mark.full

ACTION = """
import json, pathlib
from ansible_collections.slipway.k8s.plugins.plugin_utils.actions.base import Action
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import bundle
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.collecting import collect
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.gathering import Gathering
from ansible_collections.slipway.k8s.plugins.plugin_utils.operations import OPERATIONS

class ActionModule(Action):
    def work(self, arguments):
        operation = OPERATIONS[self.variables["operation"]]
        gathered = Gathering(self.variables, self._task, self.templates.render, self.state, operation)
        sets, warnings, folder = gathered.manifests({}), [], self.state.path("bundle")
        if operation.name == "bundle":
            wanted = {"versions": {}, "archives": [], "images": [], "releases": [], "architectures": []}
            bundle.write(folder, collect(gathered, sets, wanted, folder, warnings.append), pathlib.Path("bundle.tar"))
        charts = {each.name: each.as_json() for each in (*gathered.addons.charts, *gathered.network.charts)}
        found = {"charts": charts, "problems": gathered.problems, "warnings": warnings + gathered.addons.warnings}
        pathlib.Path("found.json").write_text(json.dumps(found))
        return {}
"""
VARIABLES = """
slipway_kubernetes_version: 1.33.4
slipway_network: custom
slipway_network_manifests: [{chart: shop, repo: URL, version: 1.0.0, name: net, values: {key: "{{ vault_number }}"}}]
slipway_addons:
  - chart: shop
    repo: URL
    version: 1.0.0
    values:
      - whole.yml
      - rendered.yml.j2
      - {inline: VAULTED, for_helm: !unsafe "{{ .Release.Name }}", size: "{{ 1 + 1 }}"}
indirect: "db://{{ vault_text }}@db"
"""
TEMPLATE = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data: {kubernetes: {{ .Capabilities.KubeVersion.Version }}, image: "a.test/{{ .Release.Name }}:1"}
"""


def encrypted(text):
    return VaultLib().encrypt(text, VaultSecret(b"word")).decode()


def gather(folder, operation, **variables):
    environment = {**os.environ, "HOME": str(folder), "XDG_CACHE_HOME": str(folder / f"cache-of-{operation}")}
    environment["ANSIBLE_COLLECTIONS_PATH"] = str(ROOT / "collections")
    command = [
        sys.executable,
        "-m",
        "ansible",
        "playbook",
        "-i",
        "site/hosts",
        "play.yml",
        "--vault-password-file=word",
    ]
    command += ["--extra-vars", json.dumps({"operation": operation, **variables})]
    done = subprocess.run(command, cwd=folder, env=environment, input="", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    found = json.loads((folder / "found.json").read_text())
    assert found["problems"] == []
    return found


def test_an_inventory_is_read_alike_from_its_servers_and_from_its_bundle(tmp_path):
    repository = publish(tmp_path / "repository", chart(tmp_path / "shop", {"templates/a.yaml": TEMPLATE}))
    with web_server(repository) as url, web_server(artifacts.tools_mirror()) as mirror:
        inline = f"!vault {json.dumps(encrypted('from-inline'))}"
        files = {
            "action_plugins/probe.py": ACTION,
            "play.yml": [{"hosts": "all", "gather_facts": False, "tasks": [{"probe": {}}]}],
            "word": "word",
            # The probe never connects.
            "site/hosts": "[control_plane]\nhere ansible_host=127.0.0.1\n",
            "site/group_vars/all/main.yml": VARIABLES.replace("URL", url).replace("VAULTED", inline),
            "site/group_vars/all/vault.yml": encrypted("vault_text: from-variable\nvault_number: 913744"),
            "site/whole.yml": encrypted("whole: from-file"),
            "site/rendered.yml.j2": "url: {{ indirect }}\nhost: {{ inventory_hostname }}",
        }
        version = upstream.TOOL_VERSIONS["helm"]
        online = gather(write(tmp_path, files), "bundle", slipway_mirror=mirror, slipway_helm_version=version)
    assert [f"a.test/{name}:1" in text for name, text in zip(("shop", "net"), online["warnings"], strict=True)] == [
        True
    ] * 2

    offline = gather(tmp_path, "site", slipway_bundle=str(tmp_path / "bundle.tar"))
    assert offline["warnings"] == []
    for shop, net in (found["charts"].values() for found in (online, offline)):
        secret = {"whole": "from-file", "url": "db://from-variable@db", "inline": "from-inline"}
        assert shop["values"] == {**secret, "host": "here", "for_helm": "{{ .Release.Name }}", "size": 2}
        assert shop["secret_paths"] == [[key] for key in sorted(secret)]
        assert (shop["secrets"], net["secrets"]) == (["from-file", "from-inline", "from-variable"], ["913744"])
        assert shop["objects"][0]["data"]["kubernetes"] == "v1.33.4"
