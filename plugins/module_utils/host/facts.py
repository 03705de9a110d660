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
# Those of Flannel and Calico.
POD_NETWORK_LINKS = ("flannel", "cali", "tunl0", "vxlan.calico", "vxlan-v6.calico")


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
    distribution: str = ""  # such as debian-13
    has_dummy_links: bool = False
    ufw_enabled: bool = False
    cgroup_version: int = 2
    may_lower_oom_score: bool = True
    # Each is {"interface", "address", "prefix"}.
    addresses: list[dict[str, Any]] = field(default_factory=list)
    # Each is {"destination", "gateway", "interface", "source", "protocol", "family"}.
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
        "python": process.lasting_python(),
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
        distribution=_distribution(),
        has_dummy_links=has_dummy_links(),
        ufw_enabled="ENABLED=yes" in files.read_text("/etc/ufw/ufw.conf").split(),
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


def has_dummy_links() -> bool:
    modules = (files.read_text(f"/lib/modules/{platform.release()}/modules.{kind}") for kind in ("dep", "builtin"))
    return os.path.isdir("/sys/module/dummy") or any("/net/dummy.ko" in listing for listing in modules)


def _distribution() -> str:
    fields = dict(re.findall(r"^(ID|VERSION_ID)=\W?([\w.-]+)", files.read_text("/etc/os-release"), re.MULTILINE))
    return "-".join(fields[name] for name in ("ID", "VERSION_ID") if name in fields)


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
        if address.get("scope") == "global" and not address.get("temporary")
    ]


def _routes(deadline: Deadline) -> list[dict[str, str]]:
    families = ["4", *(["6"] if os.path.exists("/proc/net/ipv6_route") else [])]
    return [
        {
            "destination": route["dst"],
            "gateway": route.get("gateway", ""),
            "interface": route.get("dev", ""),
            "source": route.get("prefsrc", ""),
            "protocol": route.get("protocol", ""),
            "family": family,
        }
        for family in families
        for route in json.loads(process.run(["ip", f"-{family}", "-json", "route"], deadline) or "[]")
        if not (leads_to_pods(route) or route["dst"].startswith("fe80:"))
    ]


def leads_to_pods(route: dict[str, Any]) -> bool:
    """Such routes grow with the cluster, and a survey must not."""
    return route.get("protocol") == POD_ROUTE_PROTOCOL or route.get("dev", "").startswith(POD_NETWORK_LINKS)
