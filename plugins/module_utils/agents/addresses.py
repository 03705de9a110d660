"""A CNI address plugin that gives a pod the address that it had, and leaves the rest to `host-local`.

An edge node that boots while cut off knows Services only from its cache, whose endpoints are the pods' old addresses.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

# The hub moves a record or its folder aside under this prefix while it writes a new one.
ASIDE = "tmp_"
# A CNI command and its configuration -> the plugin's answer.
Allocator = Callable[[str, dict[str, Any]], "subprocess.CompletedProcess[str]"]


def claims(cache: Path) -> dict[str, list[str]]:
    """NAMESPACE/NAME -> addresses, of the pods that should run."""
    found = {}
    # Those set aside come first, so that a newer record wins.
    records = sorted(cache.glob("*/*"), key=lambda path: not path.name.startswith(ASIDE))
    for path in [*cache.with_name(ASIDE + cache.name).glob("*/*"), *records]:
        with contextlib.suppress(OSError, ValueError, KeyError):
            status = json.loads(path.read_text())["status"]
            if status["phase"] not in ("Succeeded", "Failed"):
                found[f"{path.parent.name}/{path.name.removeprefix(ASIDE)}"] = [each["ip"] for each in status["podIPs"]]
    return found


def pod_in(cni_arguments: str) -> str:
    named = {name: value for name, _sign, value in (each.partition("=") for each in cni_arguments.split(";"))}
    return f"{named.get('K8S_POD_NAMESPACE')}/{named.get('K8S_POD_NAME')}"


def add(
    allocator: Allocator, config: dict[str, Any], pod: str, claimed: dict[str, list[str]]
) -> subprocess.CompletedProcess[str]:
    if own := claimed.get(pod):
        answer = allocator("ADD", {**config, "args": {"cni": {"ips": own}}})
        if not answer.returncode:
            return answer
    # Pods that have yet to start need theirs. Each try gives the next free address.
    others = {address for name, addresses in claimed.items() if name != pod for address in addresses}
    answer = allocator("ADD", config)
    for _try in others:
        if answer.returncode or others.isdisjoint(_addresses_in(answer.stdout)):
            break
        allocator("DEL", config)
        answer = allocator("ADD", config)
    return answer


def _addresses_in(result: str) -> list[str]:
    return [each["address"].partition("/")[0] for each in json.loads(result)["ips"]]


def main() -> None:
    settings = json.loads(Path(sys.argv[1]).read_text())
    program = settings["allocator"]
    if os.environ.get("CNI_COMMAND") != "ADD":
        os.execv(program, [program])

    def allocator(command: str, config: dict[str, Any]) -> subprocess.CompletedProcess[str]:
        environment = {**os.environ, "CNI_COMMAND": command}
        return subprocess.run(
            [program], input=json.dumps(config), stdout=subprocess.PIPE, text=True, env=environment, check=False
        )

    pod = pod_in(os.environ.get("CNI_ARGS", ""))
    # One at a time, since a try briefly holds another pod's address.
    with open(sys.argv[1]) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        answer = add(allocator, json.load(sys.stdin), pod, claims(Path(settings["pod_cache"])))
    sys.stdout.write(answer.stdout)
    sys.exit(answer.returncode)
