"""Keeps a node's bridge configuration, and its routes to the other nodes' pods, in step with the Node objects.

Following the API means that a join touches no other node, and that routes come back by themselves
after the host's network manager has flushed them.
"""

from __future__ import annotations

import contextlib
import ipaddress
import json
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from .api import FAILURES, Api

BRIDGE = "slipway0"
NODES = "/api/v1/nodes"
REPAIR_SECONDS = 10
# Node -> its pod range and address in each family.
Placements = dict[str, list[list[str]]]


def placement(node: dict[str, Any], pod_cidr: str) -> list[str] | None:
    """A node's pod range and address. Only a range of the cluster's counts, so no node attracts other traffic."""
    cluster: Any = ipaddress.ip_network(pod_cidr)
    try:
        ranges = [ipaddress.ip_network(text) for text in node.get("spec", {}).get("podCIDRs", [])]
        addresses = [
            ipaddress.ip_address(entry["address"])
            for entry in node.get("status", {}).get("addresses", [])
            if entry["type"] == "InternalIP"
        ]
    except ValueError:
        return None
    own = [str(each) for each in ranges if each.version == cluster.version and each.subnet_of(cluster)]
    via = [str(each) for each in addresses if each.version == cluster.version]
    return [own[0], via[0]] if own and via else None


def route_commands(wanted: dict[str, str], actual: dict[str, str], protocol: str) -> list[str]:
    """`ip -batch` lines that turn one table of range -> gateway into the other."""
    return [
        *(f"route del {target} proto {protocol}" for target in sorted(actual.keys() - wanted.keys())),
        *(
            f"route replace {target} via {gateway} proto {protocol}"
            for target, gateway in sorted(wanted.items())
            if actual.get(target) != gateway
        ),
    ]


def firewall_rules(pod_cidr: str) -> list[tuple[str, str, list[str]]]:
    """Pods keep their addresses among themselves, and borrow the node's on the way out."""
    mark = ["-m", "comment", "--comment", "slipway"]
    return [
        ("nat", "POSTROUTING", ["-s", pod_cidr, "!", "-d", pod_cidr, *mark, "-j", "MASQUERADE", "--random-fully"]),
        ("filter", "FORWARD", ["-s", pod_cidr, *mark, "-j", "ACCEPT"]),
        ("filter", "FORWARD", ["-d", pod_cidr, *mark, "-j", "ACCEPT"]),
    ]


def is_catch_all(line: str) -> bool:
    """Whether a line of `iptables -S` refuses all that is forwarded, as the last rule on many servers does."""
    comment = r'( -m comment --comment ("(\\.|[^"\\])*"|\S+))?'
    return re.fullmatch(rf"-A FORWARD{comment} -j (DROP|REJECT( --reject-with \S+)?)", line) is not None


def barrier(listing: str) -> tuple[int | None, bool]:
    """The number of FORWARD's catch-all rule, and whether any rule of ours is behind it.

    Ours belong just before it and no higher, so that the operator's narrower rules and network policies still hold.
    """
    rules = [line for line in listing.splitlines() if line.startswith("-A ")]
    index = next((index for index, line in enumerate(rules) if is_catch_all(line)), None)
    if index is None:
        return None, False
    return index + 1, any(line.endswith("--comment slipway -j ACCEPT") for line in rules[index:])


def iptables(pod_cidr: str) -> list[str]:
    return ["ip6tables" if ":" in pod_cidr else "iptables", "-w"]


def within_site(places: list[list[str]], subnets: list[str]) -> dict[str, str]:
    """Range -> gateway. A node on another network, as at another edge site, is no gateway for this one."""
    near = [ipaddress.ip_network(subnet, strict=False) for subnet in subnets]
    return {target: via for target, via in places if any(ipaddress.ip_address(via) in subnet for subnet in near)}


def cni_config(own_ranges: list[str], mtu: int, allocator: str) -> str:
    bridge = {
        "type": "bridge",
        "bridge": BRIDGE,
        "mtu": mtu,
        "isDefaultGateway": True,
        "hairpinMode": True,
        # A Node that is deleted and registers again gets another range.
        "forceAddress": True,
        # Under /run: no pod outlives a boot, so no lease should.
        "ipam": {
            "type": allocator,
            "ranges": [[{"subnet": each}] for each in own_ranges],
            "dataDir": "/run/cni-ipam",
        },
    }
    portmap = {"type": "portmap", "capabilities": {"portMappings": True}}
    return json.dumps({"cniVersion": "1.0.0", "name": "slipway", "plugins": [bridge, portmap]}, indent=2) + "\n"


def run(*command: str, text: str | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=text, capture_output=True, text=True, timeout=30, check=False)


def store(path: str, content: str) -> None:
    target = Path(path)
    if not target.exists() or target.read_text(errors="replace") != content:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.new")
        try:
            draft.write_text(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


class Router:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._changed = threading.Event()
        self._last_complaint = ""
        # Remembered on disk, so that routes return after a boot even while the API is away.
        self._nodes: Placements = {}
        with contextlib.suppress(OSError, ValueError):
            self._nodes = json.loads(Path(settings["memory"]).read_text())

    def serve(self) -> None:
        follower = threading.Thread(target=self._follow, args=(Api(**self._settings["api"]),), daemon=True)
        follower.start()
        while follower.is_alive():
            self._changed.clear()
            self._apply(self._nodes)
            self._changed.wait(REPAIR_SECONDS)
        sys.exit("Following the nodes failed.")

    def remove(self) -> None:
        self._set_routes({})
        for cidr in self._settings["pod_cidrs"]:
            for table, chain, rule in firewall_rules(cidr):
                run(*iptables(cidr), "-t", table, "-D", chain, *rule)
        run("ip", "link", "delete", BRIDGE)
        for path in (self._settings["cni_config"], self._settings["memory"]):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)

    def _follow(self, api: Api) -> None:
        while True:
            try:
                listing = api.call("GET", NODES, seconds=30)
                self._learn({}, listing["items"])
                version = listing["metadata"]["resourceVersion"]
                while True:
                    for event in api.watch(NODES, version, 60):
                        node = event["object"]
                        version = node["metadata"]["resourceVersion"]
                        if event["type"] == "DELETED":
                            self._learn(self._nodes, [{"metadata": node["metadata"]}])
                        elif event["type"] != "BOOKMARK":
                            self._learn(self._nodes, [node])
            except FAILURES as error:
                self._complain(f"Cannot follow the nodes: {error}")
                time.sleep(2)

    def _learn(self, known: Placements, nodes: list[dict[str, Any]]) -> None:
        latest = dict(known)
        for node in nodes:
            places = (placement(node, cidr) for cidr in self._settings["pod_cidrs"])
            latest[node["metadata"]["name"]] = [place for place in places if place]
        placed = {name: places for name, places in latest.items() if places}
        if placed != self._nodes:
            self._nodes = placed
            self._changed.set()

    def _apply(self, nodes: Placements) -> None:
        own_name = self._settings["node_name"]
        for cidr in self._settings["pod_cidrs"]:
            self._set_rules(cidr)
        links = [
            (link["mtu"], f"{each['local']}/{each['prefixlen']}")
            for address in self._settings["addresses"]
            for link in json.loads(run("ip", "-json", "address", "show", "to", address).stdout or "[]")
            for each in link.get("addr_info", [])
            if each
        ]
        others = [place for name, places in nodes.items() if name != own_name for place in places]
        self._set_routes(within_site(others, [subnet for _mtu, subnet in links]))
        store(self._settings["memory"], json.dumps(nodes, sort_keys=True))
        if links and len(nodes.get(own_name, [])) == len(self._settings["pod_cidrs"]):
            ranges = [place[0] for place in nodes[own_name]]
            store(self._settings["cni_config"], cni_config(ranges, links[0][0], self._settings["allocator"]))

    def _set_rules(self, cidr: str) -> None:
        number, misplaced = barrier(run(*iptables(cidr), "-S", "FORWARD").stdout)
        for table, chain, rule in firewall_rules(cidr):
            command = [*iptables(cidr), "-t", table]
            if misplaced and chain == "FORWARD":
                run(*command, "-D", chain, *rule)
                number = barrier(run(*command, "-S", chain).stdout)[0]
            if run(*command, "-C", chain, *rule).returncode:
                place = ["-I", chain, str(number)] if number and chain == "FORWARD" else ["-A", chain]
                self._complain(run(*command, *place, *rule).stderr)

    def _set_routes(self, wanted: dict[str, str]) -> None:
        protocol = self._settings["protocol"]
        families = ["-6" if ":" in cidr else "-4" for cidr in self._settings["pod_cidrs"]]
        listings = (run("ip", family, "-json", "route", "show", "proto", protocol).stdout for family in families)
        actual = {route["dst"]: route.get("gateway", "") for each in listings for route in json.loads(each or "[]")}
        commands = route_commands(wanted, actual, protocol)
        if commands:
            self._complain(run("ip", "-force", "-batch", "-", text="\n".join(commands) + "\n").stderr)

    def _complain(self, text: str) -> None:
        if text and text != self._last_complaint:
            self._last_complaint = text
            print(text.strip(), file=sys.stderr)


def main() -> None:
    router = Router(json.loads(Path(sys.argv[1]).read_text()))
    if "--remove" in sys.argv:
        router.remove()
    else:
        router.serve()
