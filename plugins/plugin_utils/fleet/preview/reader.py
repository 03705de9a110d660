"""`reader.py FILE VAULT-OPTIONS`: replaces the jobs in FILE with their answers.

A process of its own, since the plugins and lookups of an inventory are the cluster's, and the pass's options are not.
"""

from __future__ import annotations

import dataclasses
import functools
import json
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any


def answer_all(file: Path, passwords: Any) -> None:
    # Only Ansible's start makes the collection importable.
    from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.preview import reading
    from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.preview.jobs import Answer, Job
    from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running import variables

    of_channel, answers = functools.cache(variables.of_channel), []
    for job in (Job(**each) for each in json.loads(file.read_bytes())):
        with tempfile.TemporaryDirectory(dir=file.parent) as work:
            try:
                shared = of_channel(Path(job.checkout)) if job.checkout else {}
                answers.append(reading.examine(job, shared, passwords, Path(work)))
            except Exception as error:  # Whatever it is, it is this cluster's problem, and the others go on.
                answers.append(Answer([reading.cause_of(error)]))
    file.write_text(json.dumps([dataclasses.asdict(each) for each in answers]))


if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).parents[2] / "ansible_compat/vault.py"))["with_vault_secrets"](
        functools.partial(answer_all, Path(sys.argv.pop(1)))
    )
