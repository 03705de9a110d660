"""What `diagnose` takes from a host: only what is named here. It changes nothing."""

from __future__ import annotations

import functools
import glob
import json
import os
import re
from collections.abc import Iterator
from typing import Any

from ... import layout, pod_networks
from ...components import etcd
from ...entry import Call
from ...host.reconcile.resources import UNIT_DIR
from ...host.records import salvage
from ...host.services.etcd_api import EtcdApi, Refused
from ...host.system import files
from . import commands, of_api, secret_values
from .dossier import Dossier

FULL_PERCENT = 90
DISKS = ("df", "--local", "--portability", "--exclude-type=devtmpfs")
# `ps` shows no arguments, since those of pods may hold anything. `timedatectl` would start a service.
SYSTEM = (
    "date --utc",
    "uptime",
    "uname --all",
    "cat /etc/os-release",
    "free --mebi",
    "cat /proc/swaps",
    "ps -e --sort=-rss --format=pid,user,stat,pcpu,rss,etime,comm",
)
NETWORK = (
    "ip address",
    "ip -4 route show table all",
    "ip -6 route show table all",
    "ip -4 rule",
    "ip -6 rule",
    "ip neighbour",
    "ss --listening --numeric --tcp --udp --processes",
    "cat /etc/resolv.conf",
    "sysctl --ignore net.ipv4.ip_forward net.ipv6.conf.all.forwarding net.bridge.bridge-nf-call-iptables "
    "net.netfilter.nf_conntrack_count net.netfilter.nf_conntrack_max",
)
UNIT_FIELDS = (
    "Id,LoadState,ActiveState,SubState,UnitFileState,Result,NRestarts,ExecMainStatus,StateChangeTimestamp,"
    "MemoryCurrent,NeedDaemonReload,DropInPaths,ExecStart"
)
# Not the whole journal, which has what sudo and other people's services have logged.
SYSTEM_LOGS = {"kernel": ("--priority=warning", "_TRANSPORT=kernel"), "systemd": ("--priority=warning", "_PID=1")}
ETCD_QUESTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "status": ("maintenance/status", {}),
    "members, as this one has them": ("cluster/member/list", {"linearizable": False}),
    "alarms, which need a quorum": ("maintenance/alarm", {"action": "GET"}),
}


def collect(call: Call) -> dict[str, Any]:
    dossier, units = Dossier(call.deadline, secret_values.on_host(), call.params["names"]), _units()

    def add_commands(name: str, *lines: str) -> None:
        dossier.add(name, lambda: "\n".join(_transcript(dossier, *line.split()) for line in lines))

    dossier.add("disks.txt", lambda: _disks(dossier))
    dossier.add("units.txt", lambda: _unit_states(dossier, units))
    for name, selection in {**{unit: (f"--unit={unit}.service",) for unit in units}, **SYSTEM_LOGS}.items():
        dossier.add(f"{name}.log", functools.partial(_log, dossier, name, selection))
    if "etcd" in units:
        dossier.add("etcd.txt", lambda: "\n".join(_etcd()))
    if "kube-apiserver" in units:
        dossier.add("api.txt", lambda: of_api.health(dossier))
    add_commands("system.txt", *SYSTEM)
    add_commands("network.txt", *NETWORK)
    add_commands("nftables.txt", "nft list ruleset")
    add_commands("iptables.txt", *_iptables())
    if os.path.exists(f"/sys/class/net/{pod_networks.IPVS_LINK}"):
        add_commands("ipvs.txt", "cat /proc/net/ip_vs", "ipset save")
    if "containerd" in units:
        add_commands(
            "containers.txt", "ctr --namespace=k8s.io tasks list", "ctr --namespace=k8s.io images list --quiet"
        )
    return dossier.result()


def _units() -> list[str]:
    """By their files, since the ledger may be damaged."""
    own = (os.path.basename(path).removesuffix(".service") for path in glob.glob(f"{UNIT_DIR}/slipway-*.service"))
    folders = (UNIT_DIR, "/usr/lib/systemd/system", "/usr/local/lib/systemd/system")
    programs = (*salvage.PROGRAMS, "crio", "isulad", "firewalld")
    present = [name for name in programs if any(os.path.lexists(f"{folder}/{name}.service") for folder in folders)]
    return [*present, *sorted(name for name in own if not name.endswith("@"))]


def _transcript(dossier: Dossier, *command: str) -> str:
    try:
        text, fault = commands.output(dossier.seconds(), *command)
    except OSError as error:
        text, fault = "", str(error)
    if fault:
        dossier.miss(" ".join(command)[:80], fault)
    # To the scrubber, a line that starts with a tab is a part of a log's value.
    return f"$ {' '.join(command)}\n{text.expandtabs(4).rstrip()}\n" + f"({fault})\n" * bool(fault)


def _log(dossier: Dossier, name: str, selection: tuple[str, ...]) -> str:
    text, fault = commands.journal(dossier.seconds(), dossier.known, *selection)
    if fault:
        dossier.miss(f"{name}.log", f"journalctl: {fault}")
    return text


def _disks(dossier: Dossier) -> str:
    texts = []
    for option, what in (("--human-readable", "space"), ("--inodes", "inodes")):
        text = _transcript(dossier, *DISKS, option)
        # Each pod's mounts repeat those of the disk.
        lines = [line for line in text.split("\n") if not re.search(rf" (/run|{layout.KUBELET_DIR}/pods)/", line)]
        for percent, folder in re.findall(r"(?m) (\d+)% (/.*)$", "\n".join(lines)):
            if int(percent) >= FULL_PERCENT and not _is_read_only(folder):
                dossier.find(f"the disk of {folder} has used {percent}% of its {what}")
        texts.append("\n".join(lines))
    return "\n".join(texts)


def _is_read_only(folder: str) -> bool:
    mounts = (line.split() for line in files.read_text("/proc/mounts").splitlines())
    return any(fields[1] == folder and "ro" in fields[3].split(",") for fields in mounts)


def _unit_states(dossier: Dossier, units: list[str]) -> str:
    lists = (("list-units", "--failed"), ("list-timers", "--all"))
    texts = [_transcript(dossier, "systemctl", *words, "--no-pager") for words in lists]
    if units:
        shown = _transcript(dossier, "systemctl", "show", f"--property={UNIT_FIELDS}", *(f"{u}.service" for u in units))
        texts.append(shown.partition("\n")[2].replace(" --", "\n    --"))
    return "\n".join(texts)


def _iptables() -> Iterator[str]:
    """Asking the old backend would load its modules, so it is asked only where it is in use."""
    for program, tables in (("iptables", "ip_tables_names"), ("ip6tables", "ip6_tables_names")):
        yield f"{program}-nft-save"
        if files.read_text(f"/proc/net/{tables}").strip():
            yield f"{program}-legacy-save"


def _etcd() -> Iterator[str]:
    own = EtcdApi(["127.0.0.1"], *etcd.client_files(etcd.PKI_DIR))
    for title, (path, body) in ETCD_QUESTIONS.items():
        try:
            yield f"# {title}\n{json.dumps(own.call(path, body), indent=1)}\n"
        except Refused as error:
            yield f"# {title}\nno answer from {error}\n"
