"""Keeps an edge node's NetworkPolicies in force while kube-router cannot reach the API.

The kernel loses the rules at a boot, and the kubelet starts the pods from the hub's cache all the same. So the last
rules are kept on disk, and put back before the kubelet starts. kube-router replaces them once it has read the policies.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from . import policy_rules
from .policy_rules import HOOKS, INTERIM, OWN_SET, WAITING, Rules, chain_of

INTERVAL_SECONDS = 5
FORWARD = "KUBE-ROUTER-FORWARD"
# What ends the name of a pod's or a policy's chain, and is new each time that kube-router writes it.
SUFFIX = "[A-Z2-7]{16}"
Json = dict[str, Any]


def isolates(rules: Rules) -> bool:
    """Whether a policy selects any pod of this node."""
    return any(re.search(rf" -j KUBE-NWPLCY-{SUFFIX}$", line) for line in rules.within)


def own_sets(saved: str) -> list[str]:
    """From the output of `ipset save`, the input of `ipset restore -exist`."""
    lines = [line for line in saved.splitlines() if line and OWN_SET.fullmatch(line.split()[1])]
    made = sorted(re.sub(r" initval \S+", "", line) for line in lines if line.startswith("create "))
    return [*made, *(f"flush {line.split()[1]}" for line in made), *sorted(x for x in lines if x.startswith("add "))]


def gist(memory: Json) -> list[str]:
    """What differs only if the rules mean something else. A node's flash disk is spared all other writes."""
    lines = [line for rules in memory.get("rules", {}).values() for line in rules["within"]]
    return [memory.get("boot", ""), *memory.get("sets", ()), *sorted(re.sub(rf"-{SUFFIX}\b", "", x) for x in lines)]


def restoration(kept: Rules, present: Rules, bridge: str, is_valid: bool) -> list[str]:
    """A pod that the rules do not know gets no connection but to its node, since a policy may well select it."""
    within = kept.within if is_valid else []
    known = sorted({found[1] for line in within if (found := re.match(rf"-A {FORWARD} -d (\S+) ", line))})
    chains, closing = [*kept.chains, WAITING], []
    for name, side, link in (("FROM", "-s", "-i"), ("TO", "-d", "-o")):
        chains.append(chain := INTERIM + name)
        closing += [
            *(f"-A {chain} {side} {address} -j RETURN" for address in known),
            f"-A {chain} -j REJECT",
            f"-I {FORWARD} {link} {bridge} -m conntrack --ctstate NEW -j {chain}",
        ]
    return [*(f":{chain} -" for chain in chains), *within, *closing, *to_the_front(present.jumps, kept.jumps)]


def to_the_front(old: list[str], new: list[str]) -> list[str]:
    return [*(f"-D{line[2:]}" for line in old), *(f"-I{line[2:]}" for line in new if chain_of(line) in HOOKS)]


class Keeper:
    def __init__(self, settings: Json) -> None:
        self._settings = settings
        self._path = Path(settings["memory"])
        self._boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        self._memory: Json = {}
        with contextlib.suppress(OSError, ValueError):
            self._memory = json.loads(self._path.read_text())

    def attend(self) -> None:
        present = {family: policy_rules.read(family) for family in self._settings["families"]}
        if all(rules.are_current for rules in present.values()):
            self._remember(present)
        for family, rules in present.items():
            if not rules.are_hooked and family in self._memory.get("rules", ()):
                self._restore(family, rules)
            elif rules.are_hooked and not rules.are_current and len(rules.leading) < len(HOOKS):
                # kube-proxy starts later, and puts a rule first that accepts all that comes by a node port.
                policy_rules.write(family, to_the_front(rules.jumps, rules.jumps))

    def _remember(self, present: dict[str, Rules]) -> None:
        memory: Json = {}
        if any(map(isolates, present.values())):
            rules = {family: vars(each) for family, each in present.items()}
            memory = {"boot": self._boot, "rules": rules, "sets": own_sets(policy_rules.run("ipset", "save"))}
        if gist(memory) != gist(self._memory):
            with open(self._path.with_suffix(".new"), "w") as draft:
                json.dump(memory, draft)
                draft.flush()
                os.fsync(draft.fileno())
            os.replace(draft.name, self._path)
            self._memory = memory

    def _restore(self, family: str, present: Rules) -> None:
        kept, bridge = Rules(**self._memory["rules"][family]), self._settings["bridge"]
        # The rules name pods by their addresses.
        if self._settings["keeps_addresses"] or self._memory["boot"] == self._boot:
            try:
                policy_rules.run("ipset", "restore", "-exist", text="".join(f"{x}\n" for x in self._memory["sets"]))
                policy_rules.write(family, restoration(kept, present, bridge, is_valid=True))
                return
            except OSError as error:
                print(f"The last rules cannot be put back, so the pods are cut off: {error}", file=sys.stderr)
        policy_rules.write(family, restoration(kept, present, bridge, is_valid=False))


def main() -> None:
    settings = json.loads(Path(sys.argv[1]).read_text())
    keeper, last_error = Keeper(settings), ""
    while True:
        try:
            keeper.attend()
        except (OSError, subprocess.SubprocessError) as error:
            if str(error) != last_error:
                print(error, file=sys.stderr)
            last_error = str(error)
        if "--once" in sys.argv:
            return
        time.sleep(INTERVAL_SECONDS)
