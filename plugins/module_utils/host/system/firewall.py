"""Removing the rules of kube-proxy, the kubelet and the port-mapping plugin, and no others."""

from __future__ import annotations

import re
import shutil
import tempfile

from ...deadline import Deadline
from ..services import pods
from . import process

OUR_PORT_MAPPING = 'dnat name: \\"slipway\\"'
# The chain, the rest, and the target. What is in quotes is a comment, even if it reads like a jump.
RULE = r'^-A (\S+)((?:"(?:\\.|[^"\\\n])*"|[^"\n])*?(?: -[jg] (\S+).*)?)$'


def removal(saved: str) -> str:
    """From the output of `iptables-save`, the input of `iptables-restore --noflush`."""
    script = []
    for table, body in re.findall(r"^\*(\w+)\n(.*?)^COMMIT$", saved, re.MULTILINE | re.DOTALL):
        rules = re.findall(RULE, body, re.MULTILINE)
        chains = _our_chains(re.findall(r"^:(\S+) -", body, re.MULTILINE), rules)
        if chains:
            ours = set(chains)
            jumps = [f"-D {chain}{rest}" for chain, rest, target in rules if target in ours and chain not in ours]
            emptied, deleted = ([f"{verb} {chain}" for chain in chains] for verb in ("-F", "-X"))
            script += [f"*{table}", *jumps, *emptied, *deleted, "COMMIT"]
    return "".join(f"{line}\n" for line in script)


def _our_chains(chains: list[str], rules: list[tuple[str, str, str]]) -> list[str]:
    mappings = {target: OUR_PORT_MAPPING in rest for chain, rest, target in rules if chain == "CNI-HOSTPORT-DNAT"}
    # Other runtimes, such as Podman, share the plugin's main chains.
    prefixes = ("KUBE-", "CNI-HOSTPORT-") if all(mappings.values()) else ("KUBE-",)
    return [chain for chain in chains if chain.startswith(prefixes) or mappings.get(chain)]


def remove_cluster_rules(deadline: Deadline) -> None:
    pods.require_no_kubelet("the rules of its Services")
    for tool in filter(_installed, ("iptables", "ip6tables")):
        if script := removal(process.attempt([f"{tool}-save"], deadline).output):
            with tempfile.NamedTemporaryFile("w") as file:
                file.write(script)
                file.flush()
                process.run([f"{tool}-restore", "--wait", "--noflush", file.name], deadline)
    if _installed("nft"):
        for family in re.findall(r"table (\w+) kube-proxy$", process.run(["nft", "list", "tables"], deadline), re.M):
            process.run(["nft", "delete", "table", family, "kube-proxy"], deadline)


def _installed(program: str) -> bool:
    return shutil.which(program, path=process.SYSTEM_PATH) is not None
