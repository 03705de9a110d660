"""A whole `site --check` of a converged cluster through Ansible, with simulated hosts."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from .cluster import ROOT
from .surveys import Site

CONNECTIONS = Path(__file__).with_name("connections")


def measure(hosts: int) -> float:
    site = Site.of(3, hosts - 3, pod_cidr="10.128.0.0/11", api_access="host")
    site.controller = replace(site.controller, now=datetime.now(UTC))
    with tempfile.TemporaryDirectory(prefix="slipway-check-") as folder:
        seconds, output = run_site(write_inventory(site.run(), Path(folder)), "--forks=10", "--check")
    if "no host needs a change" not in output:
        raise SystemExit(f"site --check has found work:\n{output[-3000:]}")
    return seconds


def run_site(inventory: Path, *options: str, **environment: str) -> tuple[float, str]:
    """Its seconds and its output."""
    command = [sys.executable, "-m", "ansible", "playbook", f"--inventory={inventory}", *options, ROOT / "site.yml"]
    environment = {**os.environ, "ANSIBLE_CONNECTION_PLUGINS": str(CONNECTIONS), **environment}
    started = time.monotonic()
    done = subprocess.run([*map(str, command)], env=environment, input="", capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"site failed:\n{done.stdout[-3000:]}{done.stderr[-1000:]}")
    return time.monotonic() - started, done.stdout


def write_inventory(site: Site, folder: Path, more: dict[str, Any] | None = None) -> Path:
    """`more` are further answers of every host."""
    for name, survey in site.surveys.items():
        answer = {key: value for key, value in asdict(survey).items() if key != "clock_offset"}
        grant = {
            "changed": False,
            "changes": [],
            "ca": "simulated",
            "group": "g",
            "refusal": "",
            "works": True,
            "told": [],
        }
        answers = {"survey": {"survey": {**answer, "time": "NOW"}}, "step": grant, **(more or {})}
        (folder / name).write_text(json.dumps(answers))
    variables = {
        **{f"slipway_{name}": value for name, value in site.variables.items()},
        "slipway_output_dir": str(folder / "out"),
        "ansible_connection": "simulated",
        "ansible_python_interpreter": "/usr/bin/python3",
    }
    groups: dict[str, Any] = {
        group: {"hosts": {name: {"simulated_answers": str(folder / name)} for name in names}}
        for group, names in site.groups.items()
    }
    (folder / "hosts.json").write_text(json.dumps({"all": {"vars": variables, "children": groups}}))
    return folder / "hosts.json"
