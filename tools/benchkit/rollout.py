"""A whole upgrade by `site` through Ansible, with simulated hosts that take a fixed time for each step of a turn."""

import contextlib
import hashlib
import math
import os
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from . import through_ansible
from .options import Options
from .surveys import Site
from .tables import heading, row

# Workers and batches.
SIZES = ((25, 5), (50, 5), (100, 5), (100, 10), (100, 20))
STEP_SECONDS = 2.0
# They drain a node, change it and uncordon it.
OF_A_TURN = ("drain:drain_nodes", "components:keep")
PROGRAM = b"simulated"


@dataclass(frozen=True)
class Figures:
    tasks: int
    # One for each host in each task, also where it is skipped.
    forks: int
    seconds: float
    cpu_seconds: float


def table(_options: Options) -> None:
    print(f"\nSimulated: no host is real. Draining, changing and uncordoning a node take {STEP_SECONDS:g} s each.")
    heading(["Simulated workers", "batches", "tasks", "forks", "seconds", "controller's CPU, s"])
    for workers, batches in SIZES:
        row(workers, batches, *astuple(measure(workers, batches)))


def measure(workers: int, batches: int, step_seconds: float = STEP_SECONDS) -> Figures:
    size = math.ceil(workers / batches)
    site = Site.of(
        3, workers, kubernetes_version="1.34.3", batch_size=size, api_access="host", pod_cidr="10.128.0.0/11"
    )
    site.controller = replace(site.controller, now=datetime.now(UTC))
    site.run()
    with tempfile.TemporaryDirectory(prefix="slipway-rollout-") as name, _mirror() as mirror:
        folder = Path(name)
        site.variables.update(kubernetes_version="1.34.4", mirror=mirror, pull_from_mirror=True)
        inventory = through_ansible.write_inventory(site, folder, _answers(site, step_seconds))
        before = _children_cpu()
        seconds, _output = through_ansible.run_site(
            inventory,
            f"--forks={max(size, 10)}",
            XDG_CACHE_HOME=str(folder / "cache"),
            SLIPWAY_BENCH_FORKS=str(folder / "forks"),
            ANSIBLE_CALLBACK_PLUGINS=str(Path(__file__).with_name("callbacks")),
        )
        forks = (folder / "forks").read_text().splitlines()
        return Figures(len(set(forks)), len(forks), seconds, _children_cpu() - before)


def _children_cpu() -> float:
    return os.times().children_user + os.times().children_system


def _answers(site: Site, step_seconds: float) -> dict[str, Any]:
    """Every pod starts and is reached, so the proof takes all of its steps."""
    pods = {name: {"uid": name} for name in site.surveys}
    return {
        "seconds": dict.fromkeys(OF_A_TURN, step_seconds),
        "proof_pods:start": {"pods": pods, "full": [], "skipped_nodes": {}, "has_dns": True},
        "proof:call_others": {"problems": {}},
    }


class _AnyProgram(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(hashlib.sha256(PROGRAM).hexdigest().encode() if self.path.endswith(".sha256") else PROGRAM)

    def log_message(self, *_arguments: Any) -> None:
        pass


@contextlib.contextmanager
def _mirror() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), _AnyProgram) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
