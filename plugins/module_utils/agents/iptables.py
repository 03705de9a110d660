"""Putting back the iptables rules that a firewall's reload flushes, though they are not its own. For Python 3.6."""

import re
import shutil
import subprocess
from typing import Dict, List, Optional

TOOLS = ("iptables", "ip6tables")
# A tool -> what it saves.
Saved = Dict[str, str]


def saved() -> Saved:
    """Nothing for a tool that is missing, or whose family the kernel lacks."""
    installed = (tool for tool in TOOLS if shutil.which(f"{tool}-save"))
    return {
        tool: subprocess.run(
            [f"{tool}-save"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8", check=False
        ).stdout
        for tool in installed
    }


def put_back(before: Saved, flushed: Optional[Saved] = None, but: str = "") -> List[str]:
    """What `before` has and `flushed` lacks, unless it matches the pattern `but`. Returns the complaints."""
    complaints = []
    for tool, now in saved().items():
        script = restoration(before.get(tool, ""), (flushed or {}).get(tool, now), now, but)
        if script:
            command = [f"{tool}-restore", "--wait", "--noflush"]
            done = subprocess.run(
                command, input=script, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8", check=False
            )
            complaints += [f"{tool}: {done.stderr.strip()} in:\n{script}"] if done.returncode else []
    return complaints


def restoration(before: str, flushed: str, now: str, but: str = "") -> str:
    """The input of `iptables-restore --noflush`. Each rule returns to its place in its chain."""
    script = []
    for table, lines in _tables(before).items():
        present = _tables(now).get(table, [])
        kept = {*_tables(flushed).get(table, []), *present}
        lengths: Dict[str, int] = {}
        for line in present:
            if line.startswith("-A "):
                lengths[line.split()[1]] = lengths.get(line.split()[1], 0) + 1
        places: Dict[str, int] = {}
        lost = []
        for line in (line for line in lines if not (but and re.search(but, line))):
            if line.startswith("-A "):
                _verb, chain, *rest = line.split(" ", 2)
                places[chain] = places.get(chain, 0) + 1
                if line not in kept:
                    lengths[chain] = lengths.get(chain, 0) + 1
                    lost.append(" ".join(["-I", chain, str(min(places[chain], lengths[chain])), *rest]))
            elif line not in kept:
                lost.append(f"{line} [0:0]")
        script += [f"*{table}", *lost, "COMMIT"] if lost else []
    return "".join(f"{line}\n" for line in script)


def _tables(text: str) -> Dict[str, List[str]]:
    """The chains, without their counters, and then the rules."""
    return {
        table: [
            re.sub(r"^(:.*) \[\d+:\d+\]$", r"\1", line) for line in body.splitlines() if line.startswith((":", "-A "))
        ]
        for table, body in re.findall(r"^\*(\w+)\n(.*?)^COMMIT$", text, re.MULTILINE | re.DOTALL)
    }
