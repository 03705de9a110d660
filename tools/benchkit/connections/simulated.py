"""A connection to no machine: it answers each module from a file, so that only the controller's work is timed."""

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
    description: A JSON file that maps a module's name to its result.
    vars: [{name: simulated_answers}]
  remote_user:
    description: So that nothing needs sudo.
    default: root
"""


class Connection(ConnectionBase):  # type: ignore[misc]
    transport = "simulated"
    has_pipelining = always_pipeline_modules = True

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        module = re.findall(rb"slipway\.k8s\.plugins\.modules\.(\w+)", in_data or b"")[-1].decode()
        answers = json.loads(Path(self.get_option("answers")).read_text().replace('"NOW"', str(time.time())))
        return 0, json.dumps(answers.get(module, {"changed": False})).encode(), b""

    def _connect(self, *_arguments: Any) -> None:
        pass

    put_file = fetch_file = close = _connect
