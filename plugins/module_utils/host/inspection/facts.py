"""What the plan needs to know about a machine. Read-only."""

from __future__ import annotations

import contextlib
import json
import os
import platform
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ... import layout
from ...deadline import Deadline
from ...pod_networks import IPVS_LINK
from ..services import own_runtime
from ..system import files, kernel, kernel_modules, packages, process, selinux
from . import confinement, drop_ins, leftovers, packet_filters, places, sudo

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
    kernel_version: list[int] = field(default_factory=list)
    kernel_release: str = ""  # as `uname -r` prints it
    glibc: list[int] = field(default_factory=list)  # empty for another C library
    selinux: str = ""  # enforcing or permissive
    apparmor: bool = False
    selinux_policy: dict[str, Any] = field(default_factory=dict)
    apparmor_lacks_parser: bool = False
    network_manager: bool = False  # whether it is installed
    has_dummy_links: bool = False
    ufw_enabled: bool = False
    cgroup_version: int = 2
    may_lower_oom_score: bool = True
    # Each is {"interface", "address", "prefix"}.
    addresses: list[dict[str, Any]] = field(default_factory=list)
    # Each is {"destination", "gateway", "interface", "source", "protocol", "family"}.
    routes: list[dict[str, str]] = field(default_factory=list)
    # Interfaces with routes from a router's advertisements that a program, not the kernel, has taken.
    ignoring_routers: list[str] = field(default_factory=list)
    # Each is {"protocol", "address", "port", "program"}, and the "unit" that runs the program, if any.
    listeners: list[dict[str, Any]] = field(default_factory=list)
    # Resolver file -> its name servers.
    resolvers: dict[str, list[str]] = field(default_factory=dict)
    # Ansible's remote temporary folder, which the controller fills in.
    upload_folder: str = ""
    # What the host's past has left in effect. `_past` names the function that describes each.
    places: dict[str, dict[str, Any]] = field(default_factory=dict)
    unit_files: dict[str, str] = field(default_factory=dict)
    unit_faults: dict[str, list[dict[str, str]]] = field(default_factory=dict)
    rivals: list[str] = field(default_factory=list)
    later_sysctls: dict[str, list[str]] = field(default_factory=dict)
    barred_modules: dict[str, str] = field(default_factory=dict)
    lacking_modules: dict[str, Any] = field(default_factory=dict)
    kubelet_state: list[str] = field(default_factory=list)
    network_configs: list[dict[str, Any]] = field(default_factory=list)
    network_programs: list[str] = field(default_factory=list)
    runtime_lacks_cri: bool = False
    lacks_containerd_socket: bool = False
    containerd_version: str = ""
    runtime_guests: list[str] = field(default_factory=list)
    iptables_backend: str = "nft"
    packet_filters: dict[str, Any] = field(default_factory=dict)
    held_back: list[str] = field(default_factory=list)
    sudo_records: list[str] = field(default_factory=list)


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
    ufw_enabled = "ENABLED=yes" in files.read_text("/etc/ufw/ufw.conf").split()
    return Facts(
        **basics,
        **(_past(ufw_enabled, deadline) if basics["root"] else {}),
        distribution=_distribution(),
        kernel_version=[int(each) for each in re.findall(r"\d+", platform.release())[:2]],
        kernel_release=platform.release(),
        glibc=glibc(),
        selinux=selinux.mode(),
        apparmor_lacks_parser=confinement.apparmor_lacks_parser(),
        apparmor=confinement.has_apparmor(),
        network_manager=bool(shutil.which("NetworkManager", path=process.SYSTEM_PATH)),
        has_dummy_links=has_dummy_links(),
        ufw_enabled=ufw_enabled,
        cgroup_version=2 if os.path.exists("/sys/fs/cgroup/cgroup.controllers") else 1,
        may_lower_oom_score=bool(int(capabilities, 16) >> CAP_SYS_RESOURCE & 1),
        addresses=addresses_in(json.loads(process.run(["ip", "-json", "address"], deadline))),
        routes=(routes := _routes(deadline)),
        ignoring_routers=kernel.ignoring_routers(each["interface"] for each in routes if each["protocol"] == "ra"),
        listeners=parse_listeners(process.run(["ss", "-Hlntup"], deadline)),
        resolvers={
            path: re.findall(r"^\s*nameserver\s+([^\s#;]+)", files.read_text(path), re.MULTILINE)
            for path in RESOLVER_FILES
        },
    )


def _past(ufw_enabled: bool, deadline: Deadline) -> dict[str, Any]:
    return findings(
        {
            "places": places.survey,
            "unit_files": drop_ins.unit_files,
            "unit_faults": drop_ins.faults,
            "rivals": drop_ins.enabled_rivals,
            "later_sysctls": lambda: kernel.later_settings(ufw_enabled),
            "barred_modules": kernel.barred_modules,
            "lacking_modules": lambda: kernel_modules.survey(deadline),
            "kubelet_state": leftovers.kubelet_state,
            "network_configs": leftovers.network_configs,
            "network_programs": leftovers.network_programs,
            "lacks_containerd_socket": lambda: not os.path.exists(layout.RUNTIME_SOCKET),
            "containerd_version": own_runtime.containerd_version,
            "runtime_lacks_cri": leftovers.runtime_lacks_cri,
            "runtime_guests": leftovers.runtime_guests,
            "iptables_backend": packet_filters.default_backend,
            "packet_filters": lambda: packet_filters.survey(deadline),
            "held_back": lambda: [name for name, is_installed in packages.held().items() if not is_installed],
            "selinux_policy": lambda: confinement.of_selinux(deadline),
            "sudo_records": sudo.recorded_streams,
        }
    )


def findings(looks: dict[str, Callable[[], Any]]) -> dict[str, Any]:
    """What others have left may be in any state. If it cannot be read, the proof with pods is left to judge it."""
    found = {}
    for name, look in looks.items():
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            # Ansible rejects a whole answer for one file name that is not UTF-8.
            found[name] = json.loads(json.dumps(look(), ensure_ascii=False).encode(errors="replace"))
    return found


def has_dummy_links() -> bool:
    modules = (files.read_text(f"/lib/modules/{platform.release()}/modules.{kind}") for kind in ("dep", "builtin"))
    return os.path.isdir("/sys/module/dummy") or any("/net/dummy.ko" in listing for listing in modules)


def glibc() -> list[int]:
    name, version = platform.libc_ver()
    return [int(each) for each in re.findall(r"\d+", version)[:2]] if name == "glibc" else []


def _distribution() -> str:
    fields = dict(re.findall(r"^(ID|VERSION_ID)=\W?([\w.-]+)", files.read_text("/etc/os-release"), re.MULTILINE))
    return "-".join(fields[name] for name in ("ID", "VERSION_ID") if name in fields)


def parse_listeners(listing: str) -> list[dict[str, Any]]:
    pattern = r'^(tcp|udp)\s+\S+\s+\d+\s+\d+\s+\[?([^\s\]%]+)\S*:(\d+)\s+\S+[ \t]*(?:users:\(\("([^"]*)",pid=(\d+))?'
    return [
        {"protocol": protocol, "address": address, "port": int(port), "program": program, "unit": _unit_of(pid)}
        for protocol, address, port, program, pid in re.findall(pattern, listing, re.MULTILINE)
    ]


def _unit_of(pid: str) -> str:
    with contextlib.suppress(ProcessLookupError):
        if pid and (found := re.search(r"(?m)/([^/\n]+)\.service$", files.read_text(f"/proc/{pid}/cgroup"))):
            return found[1]
    return ""


def addresses_in(links: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Of the Services' addresses, which grow with the cluster, one of each family tells that there are any."""
    found = []
    for link in links:
        own = [
            each for each in link.get("addr_info", []) if each.get("scope") == "global" and not each.get("temporary")
        ]
        if link["ifname"] == IPVS_LINK:
            own = list({":" in each["local"]: each for each in reversed(own)}.values())
        found += [{"interface": link["ifname"], "address": each["local"], "prefix": each["prefixlen"]} for each in own]
    return found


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
