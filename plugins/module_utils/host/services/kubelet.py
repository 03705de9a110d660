"""The host's kubelet, whoever installed it. Read-only."""

from __future__ import annotations

import calendar
import contextlib
import ipaddress
import os
import re
import time
from dataclasses import dataclass
from urllib.parse import quote

from ... import layout
from ...agents.api import Api, Refused
from ...deadline import Deadline, for_answer
from ..reconcile.probes import Probe
from ..system import files, process, systemd

SEE_LOG = "`journalctl -u kubelet` on the host says why."


def obstacles(deadline: Deadline) -> list[str]:
    """What keeps this host's kubelet from being redirected."""
    unit = systemd.state("kubelet", deadline)
    if not unit.exists:
        return ["it has no kubelet.service"]
    needed = (layout.KUBELET_KUBECONFIG, layout.CA, layout.KUBELET_CLIENT_CERTIFICATE)
    found = [f"the kubelet's file {path} is missing" for path in needed if not os.path.exists(path)]
    if not unit.enabled:
        found.append("the kubelet would not start at boot; run `systemctl enable kubelet`")
    if (server := api_server()) and not server.startswith("https://"):
        found.append(f"{layout.KUBELET_KUBECONFIG} names {server}, but must name the real API server")
    return found


def start_line(deadline: Deadline, ignoring: str) -> str:
    """The ExecStart that systemd uses, unexpanded. `ignoring` is a drop-in to leave out."""
    paths = process.run(["systemctl", "show", "--value", "--property=FragmentPath,DropInPaths", "kubelet"], deadline)
    # The unit comes before its drop-ins, which are listed in the order in which they apply.
    ordered = sorted(paths.split(), key=lambda path: path.endswith(".conf"))
    return last_start([files.read_text(path) for path in ordered if path != ignoring])


def last_start(unit_files: list[str]) -> str:
    text = re.sub(r"(?m)^\s*[#;].*\n", "", "\n".join(unit_files) + "\n").replace("\\\n", " ")
    return str(["", *re.findall(r"(?m)^\s*ExecStart\s*=(.*)$", text)][-1]).strip()


def version(start: str) -> str:
    """Of the program that the ExecStart `start` names, or else, behind a wrapper, of the one that runs."""
    named = re.findall(r"^[-@:+!]*(/\S*/kubelet)(?!\S)", start)
    for program in (*named, *(f"/proc/{pid}/exe" for pid in process.named("kubelet"))):
        with contextlib.suppress(OSError):
            if found := re.search(r"Kubernetes v(\d+\.\d+\.\d+)", process.run_for(30, [program, "--version"]).output):
                return found.group(1)
    return ""


def flag(name: str) -> str:
    """Of the running kubelet. The last one wins."""
    line = "\0".join(next(iter(process.named("kubelet").values()), []))
    return str(["", *re.findall(rf"\0--{name}[=\0]([^\0]*)", line)][-1])


def static_pod_dir() -> str:
    return flag("pod-manifest-path") or _value("staticPodPath", flag("config") or layout.KUBELET_CONFIG)


def api_server(kubeconfig: str = layout.KUBELET_KUBECONFIG) -> str:
    return _value("server", kubeconfig)


def api() -> Api:
    return Api(api_server(), layout.CA, layout.KUBELET_CLIENT_CERTIFICATE, layout.KUBELET_CLIENT_CERTIFICATE)


def _value(key: str, path: str) -> str:
    """From YAML or JSON; hosts have no YAML library."""
    found = re.search(rf"""(?m)^[\s-]*"?{key}"?:[ \t]*["']?([^\s"',]*)""", files.read_text(path))
    return found.group(1) if found else ""


@dataclass(frozen=True)
class NodeReady(Probe):
    """As the API server has it from the kubelet that runs now, not from its predecessor."""

    name: str
    # A node without a pod network can report, but not be Ready.
    must_be_ready: bool = True

    def __str__(self) -> str:
        return f"the Node {self.name}"

    def _fault(self) -> str | None:
        status = api().call("GET", f"/api/v1/nodes/{quote(self.name)}", seconds=for_answer(5)).get("status", {})
        ready = next((each for each in status.get("conditions", []) if each["type"] == "Ready"), None)
        if ready is None or ready["status"] not in ("True", *([] if self.must_be_ready else ["False"])):
            return f"it is not Ready: {(ready or {}).get('message', 'it has no status')}"
        reported = calendar.timegm(time.strptime(ready["lastHeartbeatTime"], "%Y-%m-%dT%H:%M:%SZ"))
        return None if reported >= int(_started()) else "the kubelet has not reported since it started"


@dataclass(frozen=True)
class NodeRegistered(Probe):
    """As the program with the key pair `reader` sees it. It takes no heartbeat, which may need a hub that is down."""

    name: str
    # A Node may be left from an earlier host of its name.
    address: str
    server: str
    reader: str

    def __str__(self) -> str:
        return f"the Node {self.name}"

    def _fault(self) -> str | None:
        client = Api(self.server, layout.CA, layout.certificate(self.reader), layout.key(self.reader))
        try:
            node = client.call("GET", f"/api/v1/nodes/{quote(self.name)}", seconds=for_answer(5))
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return f"it is not registered. {SEE_LOG}"
        listed = {each["address"] for each in node.get("status", {}).get("addresses", [])}
        is_own = str(ipaddress.ip_address(self.address)) in listed
        return None if is_own else f"it does not have the address {self.address}. {SEE_LOG}"


def _started() -> float:
    shown = process.run_for(
        for_answer(5), ["systemctl", "show", "--value", "--property=ExecMainStartTimestampMonotonic", "kubelet"]
    )
    return time.time() - time.monotonic() + int(shown.output) / 1e6
