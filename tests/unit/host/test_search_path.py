"""What Slipway starts on a host finds programs in all the usual folders, whatever sudo's secure_path."""

import json
import subprocess
import sys

MODULE = """
import subprocess
from ansible_collections.slipway.k8s.plugins.module_utils import entry
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import process
ask = ["printenv", "PATH"]
entry.run_module({}, lambda call: {"paths": [subprocess.check_output(ask, text=True), process.run(ask, call.deadline)]})
"""


def test_a_module_and_its_programs_search_usr_local_and_sbin():
    environment = {"PATH": "/usr/bin", "PYTHONPATH": ":".join(sys.path)}
    arguments = json.dumps({"ANSIBLE_MODULE_ARGS": {}})
    printed = subprocess.check_output([sys.executable, "-c", MODULE], input=arguments, env=environment, text=True)
    own, programs = (set(path.strip().split(":")) for path in json.loads(printed)["paths"])
    assert {"/usr/local/bin", "/usr/sbin"} <= own & programs
