"""What the plan needs to know about a machine. Read-only."""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import sys
from dataclasses import dataclass, field
from typing import Any

from ..deadline import Deadline
from . import files, packages, process

RESOLVER_FILES = ("/etc/resolv.conf", "/run/systemd/resolve/resolv.conf")
CAP_SYS_RESOURCE = 24
# Marks the routes that the default network makes.
POD_ROUTE_PROTOCOL = "211"


@dataclass(frozen=True)
class Facts:
    system: str
    machine: str
    python: str
    python_version: list[int]
    root: bool
    systemd: bool
    package_manager: str | None
    missing_tools: list[str]
    cgroup_version: int = 2
    may_lower_oom_score: bool = True
    # Each is {"interface", "address", "prefix"}.
    addresses: list[dict[str, Any]] = field(default_factory=list)
    # Each is {"destination", "gateway", "interface", "source"}.
    routes: list[dict[str, str]] = field(default_factory=list)
    # Each is {"protocol", "address", "port", "program"}.
    listeners: list[dict[str, Any]] = field(default_factory=list)
    # Resolver file -> its name servers.
    resolvers: dict[str, list[str]] = field(default_factory=dict)


def gather(deadline: Deadline) -> Facts:
    missing_tools = [tool for tool in ("ip", "ss", "sha256sum") if not shutil.which(tool, path=process.SYSTEM_PATH)]
    basics: dict[str, Any] = {
        "system": platform.system(),
        "machine": platform.machine(),
        "python": sys.executable,
        "python_version": list(sys.version_info[:2]),
        "root": os.geteuid() == 0,
        "systemd": os.path.isdir("/run/systemd/system"),
        "package_manager": packages.manager(),
        "missing_tools": missing_tools,
    }
    if missing_tools or basics["system"] != "Linux":
        return Facts(**basics)
    capabilities = re.findall(r"CapBnd:\s*(\w+)", files.read_text("/proc/self/status"))[0]
    return Facts(
        **basics,
        cgroup_version=2 if os.path.exists("/sys/fs/cgroup/cgroup.controllers") else 1,
        may_lower_oom_score=bool(int(capabilities, 16) >> CAP_SYS_RESOURCE & 1),
        addresses=_addresses(deadline),
        routes=_routes(deadline),
        listeners=parse_listeners(process.run(["ss", "-Hlntup"], deadline)),
        resolvers={
            path: re.findall(r"^\s*nameserver\s+([^\s#;]+)", files.read_text(path), re.MULTILINE)
            for path in RESOLVER_FILES
        },
    )


def parse_listeners(listing: str) -> list[dict[str, Any]]:
    pattern = r'^(tcp|udp)\s+\S+\s+\d+\s+\d+\s+\[?([^\s\]%]+)\S*:(\d+)\s+\S+[ \t]*(?:users:\(\("([^"]*))?'
    return [
        {"protocol": protocol, "address": address, "port": int(port), "program": program}
        for protocol, address, port, program in re.findall(pattern, listing, re.MULTILINE)
    ]


def _addresses(deadline: Deadline) -> list[dict[str, Any]]:
    return [
        {"interface": link["ifname"], "address": address["local"], "prefix": address["prefixlen"]}
        for link in json.loads(process.run(["ip", "-json", "address"], deadline))
        for address in link.get("addr_info", [])
        if address.get("scope") == "global"
    ]


def _routes(deadline: Deadline) -> list[dict[str, str]]:
    # The filter leaves out routes to other nodes' pods, which grow with the cluster.
    routes = json.loads(process.run(["ip", "-json", "route"], deadline) or "[]")
    return [
        {
            "destination": route["dst"],
            "gateway": route.get("gateway", ""),
            "interface": route.get("dev", ""),
            "source": route.get("prefsrc", ""),
        }
        for route in routes
        if route.get("protocol") != POD_ROUTE_PROTOCOL
    ]
