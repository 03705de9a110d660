"""A connection to no machine: it answers each module from a file, so that only the controller's work is timed."""

import base64
import json
import re
import time
from pathlib import Path
from typing import Any

from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: simulated
short_description: Answers from a folder
options:
  answers:
    description:
      A JSON file that has the results of a `survey`, of a `step`, and of any functions that differ.
      Its `seconds` say how long a function takes.
    vars: [{name: simulated_answers}]
  remote_user:
    description: So that nothing needs sudo.
    default: root
"""


class Connection(ConnectionBase):  # type: ignore[misc]
    transport = "simulated"
    has_pipelining = always_pipeline_modules = True

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        request = json.loads(base64.b64decode(re.findall(rb'"request": "([^"]+)"', in_data or b"")[0]))
        name = request["function"].rpartition(".")[2]
        kind = "survey" if name.startswith("survey:") else "step"
        answers = json.loads(Path(self.get_option("answers")).read_text().replace('"NOW"', str(time.time())))
        time.sleep(answers.get("seconds", {}).get(name, 0))
        return 0, json.dumps({"answer": json.dumps(answers.get(name) or answers[kind])}).encode(), b""

    def _connect(self, *_arguments: Any) -> None:
        pass

    put_file = fetch_file = close = _connect
