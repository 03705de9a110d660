"""Timing real runs on the lab."""

from __future__ import annotations

import json
import os
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LAB = str(ROOT / "tools/lab")
INVENTORY = ROOT / ".lab/inventory/hosts.yml"
PACKAGES = (
    "apt-get update && apt-get install -y --no-install-recommends iptables haproxy && systemctl disable --now haproxy"
)
# Tasks that call no module on a host, when the controller reaches the API.
ON_CONTROLLER = ("plan", "conclude", "authority", "cluster_access", "bootstrap_token", "nodes", "addons")

Figures = dict[str, float]


def lab(*words: str) -> str:
    return subprocess.run([LAB, *words], cwd=ROOT, capture_output=True, text=True, timeout=1800, check=True).stdout


def up(workers: int, spares: int = 0) -> None:
    """With the distribution's packages installed, as in the figures of other installers."""
    lab("down")
    lab("up", "--workers", str(workers), "--spare", str(spares))
    lab("run", "ansible", "all", "--become", "--module-name=raw", f"--args={PACKAGES}")


def timed(*command: str) -> Figures:
    sent, started = _bytes_sent(), time.monotonic()
    with subprocess.Popen([LAB, "run", *command], cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
        output = run.stdout.read() if run.stdout else b""
        _pid, status, usage = os.wait4(run.pid, 0)
        run.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.monotonic() - started
    if status:
        raise SystemExit(f"{' '.join(command)} failed:\n{output.decode(errors='replace')[-4000:]}")
    return {"seconds": seconds, "MiB sent": (_bytes_sent() - sent) / 2**20, "peak MiB": usage.ru_maxrss / 1024}


def play(watched: str, *words: str) -> Figures:
    figures = timed("ansible-playbook", *words)
    return {**figures, "calls, cp2": _calls("cp2"), "calls, worker": _calls(watched)}


def one_round() -> dict[str, Figures]:
    up(workers=2, spares=1)
    figures = {"Ping": timed("ansible", "control_plane,worker", "--module-name=ping")}
    figures["Fresh deploy"] = play("w1", "site.yml")
    figures["Unchanged re-run"] = play("w1", "site.yml")
    INVENTORY.write_text(INVENTORY.read_text().replace("    spare:", "    workers:"))
    figures["Add a worker"] = play("spare1", "site.yml")
    return figures


def many_workers(workers: int) -> Figures:
    """What a deploy and a re-run cost with this many."""
    up(workers)
    return {"deploy": play("w1", "site.yml")["seconds"], "re-run": play("w1", "site.yml")["seconds"]}


def _calls(host: str) -> float:
    report = json.loads((ROOT / ".lab/out/report.json").read_text())
    tasks = (task for each in report["hosts"] if each["name"] == host for task in each["tasks"])
    return sum(
        task["outcome"] != "skipped" and task["action"].rpartition(".")[2] not in ON_CONTROLLER for task in tasks
    )


def _bytes_sent() -> int:
    """By the controller, whose one link is the lab's bridge."""
    links = json.loads(lab("run", "ip", "-json", "-statistics", "link", "show", "type", "bridge"))
    return sum(link["stats64"]["tx"]["bytes"] for link in links)
