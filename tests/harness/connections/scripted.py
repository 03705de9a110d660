"""A connection to no machine, for tests of the order in which Ansible takes a run. It logs each call, and answers
from a file. The host is unreachable for the command `vanish`, and really sleeps."""

import base64
import json
import re
import time
from pathlib import Path

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: scripted
short_description: Answers from a folder
options:
  answers:
    description: A JSON file that maps the name of a module, or of a step's function, to its result.
    vars: [{name: simulated_answers}]
  remote_user:
    description: So that nothing needs sudo.
    default: root
"""


class Connection(ConnectionBase):
    transport = "scripted"
    has_pipelining = always_pipeline_modules = True

    def exec_command(self, cmd, in_data=None, sudoable=True):
        if "vanish" in cmd:
            raise AnsibleConnectionFailure("No route to host")
        if slept := re.search(r"sleep (\d\d+)", cmd):
            time.sleep(int(slept[1]))
        file, sent = Path(self.get_option("answers")), (in_data or b"").decode()
        request = re.search(r'"request": "([^"]+)"', sent)
        sent = base64.b64decode(request[1]).decode() if request else sent
        name = json.loads(sent)["function"].rpartition(".")[2] if request else re.findall(r"\.modules\.(\w+)", sent)[-1]
        with file.with_name("calls").open("a") as log:
            print(file.name, name + " absent" * ('"state": "absent"' in sent), file=log)
        answers = json.loads(file.read_text().replace('"NOW"', str(time.time())))
        if answers.get(name) == "vanish":
            raise AnsibleConnectionFailure("No route to host")
        result = json.dumps(answers.get(name, {"changed": False}))
        return 0, (json.dumps({"answer": result}) if request else result).encode(), b""

    def _connect(self, *_arguments):
        pass

    put_file = fetch_file = close = _connect
