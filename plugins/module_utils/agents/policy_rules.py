"""The iptables rules and IP sets of kube-router's policy controller: whether they are in force, and removing them.

Its own `--cleanup-config` would also take IPVS services and routes that are not its own.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

TOOLS = {"IPv4": "iptables", "IPv6": "ip6tables"}
HOOKS = ("INPUT", "FORWARD", "OUTPUT")
OWN_CHAIN = re.compile(r"KUBE-ROUTER-(INPUT|FORWARD|OUTPUT)|KUBE-(POD-FW|NWPLCY)-\S+")
OWN_SET = re.compile(r"(inet6:)?((KUBE-SRC|KUBE-DST|TMP)-[A-Z2-7]{16}|kube-router-local-pods)")
# kube-router takes a chain of such a name for that of a pod that has gone, and deletes it as it writes its rules.
INTERIM = "KUBE-POD-FW-SLIPWAY-"
# So this one is there from its start until it has read the policies. Its health port says nothing of that.
WAITING = f"{INTERIM}WAITING"


@dataclass(frozen=True)
class Rules:
    """kube-router's part of the table `filter`, as `iptables-save` spells it."""

    chains: list[str]
    within: list[str]
    # Those of other chains that lead there.
    jumps: list[str]
    # The built-in chains that begin with theirs.
    leading: list[str]

    @classmethod
    def of(cls, saved: str) -> Rules:
        chains = [name for name in re.findall(r"(?m)^:(\S+)", saved) if OWN_CHAIN.fullmatch(name)]
        own, lines = set(chains), re.findall(r"(?m)^-A .*", saved)
        jumps = [line for line in lines if chain_of(line) not in own and line.rpartition(" -j ")[2] in own]
        first = {chain_of(line): line for line in reversed(lines)}
        within = [line for line in lines if chain_of(line) in own]
        return cls(chains, within, jumps, [hook for hook in HOOKS if first.get(hook) in jumps])

    @property
    def are_hooked(self) -> bool:
        return set(HOOKS) <= set(map(chain_of, self.jumps))

    @property
    def are_current(self) -> bool:
        return self.are_hooked and bool(self.within) and WAITING not in self.chains

    def removal(self) -> list[str]:
        emptied, deleted = ([f"{verb} {chain}" for chain in self.chains] for verb in ("-F", "-X"))
        return [*(f"-D{line[2:]}" for line in self.jumps), *emptied, *deleted]


def chain_of(line: str) -> str:
    return line.split(" ", 2)[1]


def run(*command: str, text: str | None = None) -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60, check=False)
    if done.returncode:
        raise OSError(f"{command[0]}: {done.stderr.strip()}")
    return done.stdout


def read(family: str) -> Rules:
    return Rules.of(run(f"{TOOLS[family]}-save", "-t", "filter"))


def write(family: str, lines: list[str]) -> None:
    """As one change. A chain that is declared is emptied, and all else stays."""
    if lines:
        run(f"{TOOLS[family]}-restore", "--wait", "--noflush", text="\n".join(["*filter", *lines, "COMMIT", ""]))


def remove(families: list[str]) -> None:
    for family in families:
        write(family, read(family).removal())
    for name in filter(OWN_SET.fullmatch, run("ipset", "list", "-name").split()):
        run("ipset", "destroy", name)


def main() -> None:
    families = json.loads(Path(sys.argv[1]).read_text())["families"]
    try:
        if "--remove" in sys.argv:
            remove(families)
        elif "--starting" in sys.argv:
            for family in families:
                write(family, [f":{WAITING} -"])
        else:
            print(*(family for family in families if read(family).are_current))
    except OSError as error:
        sys.exit(f"Error: {error}")
