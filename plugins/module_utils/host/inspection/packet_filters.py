"""The operator's firewall rules for what arrives at this host or passes through it. Read-only.

Only what can drop a packet is reported, and none of the cluster's own rules, which grow with its Services.
"""

from __future__ import annotations

import json
import os
import re
import shutil
from typing import Any

from ...deadline import Deadline
from ..system import files, process

# What takes longer to list in all, or has more rules, is left for the proof with pods to judge.
SECONDS = 8
MOST_RULES = 400
# Their rules are left out, but not the jumps to them, since they may accept a packet.
MANAGED_CHAINS = ("cali-", "CILIUM_", "ufw-", "ufw6-")
# These decide only on Services and port mappings.
CLUSTER_CHAINS = ("KUBE-", "CNI-")
MANAGED_TABLES = ("kube-proxy", "firewalld", "calico")
GUARD_TABLES = "slipway-"


def default_backend() -> str:
    """Of the program iptables, which Slipway's rules and kube-proxy's go through."""
    return "legacy" if "legacy" in os.path.realpath(_which("iptables") or "/") else "nft"


def survey(deadline: Deadline) -> dict[str, Any]:
    """`iptables` maps a program to the lines of its filter table. `nftables` holds the objects of all other tables."""
    saved = {}
    deadline = Deadline(min(deadline.own_limit(SECONDS), deadline.remaining() / 2))
    for family in ("ip", "ip6"):
        # Asking the legacy program would load its kernel modules.
        has_legacy = "filter" in files.read_text(f"/proc/net/{family}_tables_names").split()
        for backend in ("nft", *(["legacy"] if has_legacy else [])):
            program = f"{family}tables-{backend}"
            saved[program] = _output([f"{program}-save", "-t", "filter"], deadline)
    translated = [family for family in ("ip", "ip6") if ":FORWARD " in saved[f"{family}tables-nft"]]
    return {
        "iptables": {program: lines for program, text in saved.items() if (lines := operators_lines(text))},
        "nftables": _nftables(translated, deadline),
        "with_services": [program for program, text in saved.items() if "\n:KUBE-SERVICES " in text],
    }


def operators_lines(saved: str) -> list[str]:
    lines = [
        re.sub(r" \[\d+:\d+\]$", "", line)
        for line in saved.splitlines()
        if line.startswith((":", "-A "))
        and not line.removeprefix("-A ").lstrip(":").startswith((*MANAGED_CHAINS, *CLUSTER_CHAINS))
        and not line.rpartition(" ")[2].startswith(CLUSTER_CHAINS)
    ]
    drops = any(re.search(r" (DROP|REJECT)\b", line) for line in lines)
    return lines if drops and len(lines) <= MOST_RULES else []


def _nftables(translated: list[str], deadline: Deadline) -> list[dict[str, Any]]:
    """`translated` are the families whose table `filter` iptables has shown already."""
    tables = {
        (chain["family"], chain["table"])
        for chain in (each["chain"] for each in _objects(["chains"], deadline) if "chain" in each)
        if chain.get("hook") in ("input", "forward") and chain["family"] in ("ip", "ip6", "inet")
        if chain.get("type") == "filter" and chain["table"] not in MANAGED_TABLES
        if not (_is_shown(chain, translated) or chain["table"].startswith(GUARD_TABLES))
    }
    found = []
    for table in sorted(tables):
        objects = _objects(["table", *table], deadline)
        # Such a table is not in force.
        if any("dormant" in each.get("table", {}).get("flags", ()) for each in objects):
            continue
        objects = [each for each in objects if "chain" in each or "rule" in each]
        # In a table with chains of both kinds, those of iptables are judged once, and with Slipway's rules to come.
        for chain in (each["chain"] for each in objects if "chain" in each):
            if _is_shown(chain, translated):
                chain.pop("hook", None)
        if len(objects) <= MOST_RULES and re.search('"(drop|reject)"', json.dumps(objects)):
            found += objects
    return found


def _is_shown(chain: dict[str, Any], translated: list[str]) -> bool:
    return chain["family"] in translated and chain["name"] in ("INPUT", "FORWARD")


def _objects(what: list[str], deadline: Deadline) -> list[dict[str, Any]]:
    try:
        return list(json.loads(_output(["nft", "--json", "--terse", "list", *what], deadline))["nftables"])
    except (ValueError, KeyError):
        return []


def _output(command: list[str], deadline: Deadline) -> str:
    if not (deadline.remaining() and _which(command[0])):
        return ""
    finished = process.run_for(deadline.remaining(), command)
    # The warnings of nft begin like this, and would spoil its JSON.
    return re.sub(r"(?m)^# Warning.*\n", "", finished.output) if finished.status == 0 else ""


def _which(program: str) -> str | None:
    return shutil.which(program, path=process.SYSTEM_PATH)
