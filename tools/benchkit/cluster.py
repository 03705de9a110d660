"""Timing real runs on the lab."""

from __future__ import annotations

import json
import os
import subprocess
import time
from pathlib import Path

from labkit import ssh
from labkit.layout import Lab

ROOT = Path(__file__).resolve().parents[2]
LAB = str(ROOT / "tools/lab")
INVENTORY = ROOT / ".lab/inventory/hosts.yml"
PACKAGES = (
    "apt-get update && apt-get install -y --no-install-recommends iptables haproxy && systemctl disable --now haproxy"
)

Figures = dict[str, float]


def lab(*words: str) -> str:
    return subprocess.run([LAB, *words], cwd=ROOT, capture_output=True, text=True, timeout=1800, check=True).stdout


def up(workers: int, spares: int = 0) -> None:
    """With the distribution's packages installed, as in the figures of other installers."""
    lab("down")
    lab("up", "--workers", str(workers), "--spare", str(spares))
    lab("run", "ansible", "all", "--become", "--module-name=raw", f"--args={PACKAGES}")


def timed(*command: str) -> Figures:
    _close_connections()
    sent, started = _bytes_sent(), time.monotonic()
    with subprocess.Popen([LAB, "run", *command], cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
        output = run.stdout.read() if run.stdout else b""
        _pid, status, usage = os.wait4(run.pid, 0)
        run.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.monotonic() - started
    if status:
        raise SystemExit(f"{' '.join(command)} failed:\n{output.decode(errors='replace')[-4000:]}")
    return {"seconds": seconds, "MiB sent": (_bytes_sent() - sent) / 2**20, "peak MiB": usage.ru_maxrss / 1024}


def play(watched_worker: str, *words: str) -> Figures:
    watched = ("cp1", watched_worker)
    before = [module_calls(host) for host in watched]
    figures = timed("ansible-playbook", *words)
    server, worker = (module_calls(host) - earlier for host, earlier in zip(watched, before, strict=True))
    return {**figures, "calls, control plane": server, "calls, worker": worker}


def one_round() -> dict[str, Figures]:
    up(workers=2, spares=1)
    pings = [timed("ansible", "control_plane,worker", "--module-name=ping") for _ in range(3)]
    figures = {"Ping": sorted(pings, key=lambda each: each["seconds"])[1]}
    figures["Fresh deploy"] = play("w1", "site.yml")
    figures["Unchanged re-run"] = play("w1", "site.yml")
    INVENTORY.write_text(INVENTORY.read_text().replace("    spare:", "    workers:"))
    figures["Add a worker"] = play("spare1", "playbooks/join.yml", "--extra-vars=slipway_nodes=spare1")
    return figures


def many_workers(workers: int) -> Figures:
    """A deploy and a re-run with this many. The cores also carry the workers that already run."""
    up(workers)
    ping = timed("ansible", "all", "--module-name=ping")
    deploy, again = play("w1", "site.yml"), play("w1", "site.yml")
    return {
        "ping, s": ping["seconds"],
        "deploy, s": deploy["seconds"],
        "re-run, s": again["seconds"],
        "MiB sent": deploy["MiB sent"],
        "calls, worker": deploy["calls, worker"],
    }


def _close_connections() -> None:
    """Each run connects anew, as it does when an operator starts it."""
    own = Lab(ROOT)
    for host in {socket.name.partition("@")[2] for socket in own.ssh_sockets.iterdir()}:
        ssh.close_connections(own, host, "exit")


def module_calls(host: str) -> int:
    """As the host has logged them: each goes through sudo."""
    return lab("ssh", host, "journalctl --sync; journalctl --identifier=sudo --output=cat").count("BECOME-SUCCESS")


def _bytes_sent() -> int:
    """By the controller, whose one link is the lab's bridge."""
    links = json.loads(lab("run", "ip", "-json", "-statistics", "link", "show", "type", "bridge"))
    return sum(link["stats64"]["tx"]["bytes"] for link in links)
