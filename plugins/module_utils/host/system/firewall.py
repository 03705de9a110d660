"""Removing the rules of kube-proxy, the kubelet, the pod network and the port-mapping plugin, and no others."""

from __future__ import annotations

import os
import re
import shutil
import tempfile

from ... import layout
from ...deadline import Deadline
from ...errors import SlipwayError
from ...pod_networks import BRIDGE, IPVS_LINK, PodNetwork
from ..services import pods
from . import process

# The chain, the rest, and the target. What is in quotes is a comment, even if it reads like a jump.
RULE = r'^-A (\S+)((?:"(?:\\.|[^"\\\n])*"|[^"\n])*?(?: -[jg] (\S+).*)?)$'
# A script for kube-proxy's path. That program clears away all of its modes, but forgets its IP sets for IPv6.
CLEARING = '"$0" --cleanup; ipset list -name | grep ^KUBE-6- | xargs -r -n 1 ipset destroy'


def removal(saved: str, network: PodNetwork = BRIDGE) -> str:
    """From the output of `iptables-save`, the input of `iptables-restore --noflush`."""
    script = []
    marks = tuple(f' --comment "{comment}' for comment in network.comments)
    for table, body in re.findall(r"^\*(\w+)\n(.*?)^COMMIT$", saved, re.MULTILINE | re.DOTALL):
        rules = re.findall(RULE, body, re.MULTILINE)
        chains = _our_chains(re.findall(r"^:(\S+) -", body, re.MULTILINE), rules, network)
        if chains:
            ours = set(chains)
            elsewhere = [
                f"-D {chain}{rest}"
                for chain, rest, target in rules
                if chain not in ours and (target in ours or any(mark in rest for mark in marks))
            ]
            emptied, deleted = ([f"{verb} {chain}" for chain in chains] for verb in ("-F", "-X"))
            script += [f"*{table}", *elsewhere, *emptied, *deleted, "COMMIT"]
    return "".join(f"{line}\n" for line in script)


def _our_chains(chains: list[str], rules: list[tuple[str, str, str]], network: PodNetwork) -> list[str]:
    mark = f'dnat name: \\"{network.cni_name}\\"'
    mappings = {target: mark in rest for chain, rest, target in rules if chain == "CNI-HOSTPORT-DNAT"}
    # Other runtimes, such as Podman, share the plugin's main chains.
    prefixes = ("KUBE-", *network.chains, *(["CNI-HOSTPORT-"] if all(mappings.values()) else []))
    ours = (chain for chain in chains if chain.startswith(prefixes) or mappings.get(chain))
    return [chain for chain in ours if not chain.startswith(network.spared_chains)]


def remove_cluster_rules(network: PodNetwork, deadline: Deadline) -> None:
    pods.require_no_kubelet("the rules of its Services")
    for tool in filter(_installed, ("iptables", "ip6tables")):
        if script := removal(process.attempt([f"{tool}-save"], deadline).output, network):
            with tempfile.NamedTemporaryFile("w") as file:
                file.write(script)
                file.flush()
                process.run([f"{tool}-restore", "--wait", "--noflush", file.name], deadline)
    if _installed("nft"):
        for family, name in re.findall(r"table (\w+) (\S+)$", process.run(["nft", "list", "tables"], deadline), re.M):
            if name in ("kube-proxy", *network.tables):
                process.run(["nft", "delete", "table", family, name], deadline)


def remove_ipvs(deadline: Deadline) -> None:
    """kube-proxy's interface, virtual servers and IP sets. Only its own program can, since a node has no ipvsadm."""
    link, program = f"/sys/class/net/{IPVS_LINK}", layout.binary("kube-proxy")
    if os.path.exists(link) and os.path.exists(program):
        pods.require_no_kubelet("the rules of its Services")
        # Its status also tells of modes that it has never used here.
        finished = process.attempt(["/bin/sh", "-c", CLEARING, program], deadline)
        if os.path.exists(link):
            raise SlipwayError(f"`kube-proxy --cleanup` has left {IPVS_LINK}: {finished.output[-600:]}")


def _installed(program: str) -> bool:
    return shutil.which(program, path=process.SYSTEM_PATH) is not None
