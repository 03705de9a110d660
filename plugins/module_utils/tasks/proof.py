"""The steps of a proof on a node. The pod holds no tools, so all probes come from the host, in its network."""

from __future__ import annotations

import contextlib
import inspect
import json
import os
import re
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..agents import echo
from ..components.yurthub import GUARDED
from ..deadline import Deadline
from ..entry import Call
from ..errors import DeadlineExceeded, SlipwayError
from ..host.reconcile import ledger
from ..host.reconcile.probes import Listening, Resolves
from ..host.reconcile.unit_file import RUN_DIR
from ..host.records import unproved
from ..host.system import files, kernel, process, systemd
from ..kube.nodes.proof_pods import LIFE_SECONDS

UNIT = "slipway-proof"
NETWORK_SECONDS = 30
# For pods that another node has already tried for long.
BRIEF_SECONDS = 5
AT_ONCE = 32


def look_out(call: Call) -> dict[str, Any]:
    """From the node's pod: reach a Service and resolve a name. Then await the call of another node's pod."""
    params, mark = call.params, unproved.PATH if call.params["completes"] else ""
    unproved.note_change()
    if params["network"]:
        files.write(unproved.NETWORK, params["network"], 0o600)
    if pod := params["pod"]:
        pid = _process_in(pod["uid"])
        checks = {
            **({"reach a Service": _service(params["service_address"])} if params["service_address"] else {}),
            **({"resolve a name": _name(pid, params["dns_name"])} if params["dns_name"] else {}),
        }
        patience = call.deadline.patience(NETWORK_SECONDS)
        attempts = [(pid, doing, check) for doing, check in checks.items()]
        if params["service_address"] and os.path.exists(GUARDED):
            # Only root's packets for the API's Service meet kube-proxy's rules there. A pod's go to the hub's relay.
            attempts.append((os.getpid(), "count on kube-proxy", _service(params["service_address"])))
        with ThreadPoolExecutor(1) as pool:
            for place, doing, check in attempts:
                if fault := pool.submit(_lasting, place, check, patience).result():
                    raise SlipwayError(f"A pod on it cannot {doing}: {fault}")
        if params["listen"]:
            _listen({"pid": pid, **pod, "mark": mark}, call.deadline)
            return {"changed": False}
    if mark:
        unproved.clear()
    return {"changed": False}


def call_others(call: Call) -> dict[str, Any]:
    """From the node's pod, reach those of other nodes. `problems` has each that was not."""
    pid = _process_in(call.params["pod"]["uid"])
    patience = call.deadline.patience(NETWORK_SECONDS)

    def reach(other: dict[str, Any]) -> str | None:
        own = Deadline(BRIEF_SECONDS) if other["tried"] else patience
        faults = (_lasting(pid, _caller(address, other["uid"]), own) for address in other["addresses"])
        return next(filter(None, faults), None)

    others = call.params["others"]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        faults = zip(others, pool.map(reach, others.values()))
        return {"changed": False, "problems": {name: fault for name, fault in faults if fault}}


def _lasting(pid: int, check: Callable[[], str | None], patience: Deadline) -> str | None:
    """What is still wrong when patience ends. The thread stays in the pod's network."""
    echo.enter_network_of(pid)
    try:
        patience.wait("", check)
    except DeadlineExceeded:
        return check()
    return None


def _service(address: str) -> Callable[[], str | None]:
    setting = "net.ipv6.conf.all.forwarding" if ":" in address else "net.ipv4.ip_forward"
    proxy = "kube-proxy" if ledger.load("kube-proxy") else "the network, which is to replace kube-proxy,"
    cause = f"a firewall rule or a route here stops the pods' packets, or {proxy} has no rule for the Service"
    if kernel.read_all([setting]).get(setting) == "0":
        cause = f"{setting} is 0"
    return _explained(Listening(address, 443).problem, cause)


def _name(pid: int, name: str) -> Callable[[], str | None]:
    """At the server that the kubelet has given the pod."""
    servers = re.findall(r"^nameserver\s+(\S+)", files.read_text(f"/proc/{pid}/root/etc/resolv.conf"), re.MULTILINE)
    if not servers:
        return lambda: "it was given no name server. Likely cause: clusterDNS in slipway_kubelet_config."
    cause = "the kubelet's clusterDNS is not the DNS Service, or UDP from pods to CoreDNS is blocked"
    return _explained(Resolves(servers[0], 53, name).problem, cause)


def _explained(check: Callable[[], str | None], cause: str) -> Callable[[], str | None]:
    return lambda: (fault := check()) and f"{fault}. Likely cause: {cause}."


def _caller(address: str, uid: str) -> Callable[[], str | None]:
    def attempt() -> str | None:
        cause = "a firewall, a route, a NetworkPolicy or a cloud's check of source addresses stops pods' packets"
        try:
            with socket.create_connection((address, echo.PORT), echo.SECONDS) as link:
                cause = "large packets are lost between the nodes; check the MTU and the offloading of their links"
                echo.call(link, uid)
        except OSError as error:
            return f"{address}: {error}. Likely cause: {cause}."
        return None

    return attempt


def _process_in(uid: str) -> int:
    """The pod's oldest process outside the host's network. systemd's cgroups spell the uid with underscores."""
    own = os.readlink("/proc/1/ns/net")
    for pid in sorted(map(int, process.pids())):
        with contextlib.suppress(OSError):
            in_pod = f"pod{uid}" in files.read_text(f"/proc/{pid}/cgroup").replace("_", "-")
            if in_pod and os.readlink(f"/proc/{pid}/ns/net") != own:
                return pid
    cause = "the kubelet has evicted it since, or another machine has this node's name"
    raise SlipwayError(f"A pod started on the Node, but does not run on this host. Likely cause: {cause}.")


def _listen(settings: dict[str, Any], deadline: Deadline) -> None:
    """As a unit, since it must outlive this call. It ends with the pod at the latest."""
    script = f"{RUN_DIR}/proof.py"
    systemd.retire(UNIT, deadline)
    files.write(script, inspect.getsource(echo), 0o600)
    unit = ["systemd-run", f"--unit={UNIT}", "--collect", f"--property=RuntimeMaxSec={LIFE_SECONDS}"]
    process.run([*unit, process.lasting_python(), "-I", "-S", script, json.dumps(settings)], deadline)
