"""Keeps ports to those who may use them."""

from __future__ import annotations

import contextlib
import dataclasses
import http.client
import ipaddress
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import passes
from .api import FAILURES
from .members import NODES, PASSES, PODS, SERVERS, Members
from .nft import Table
from .port_rules import CLUSTER, POD_LINKS, Json, Rules, outer_links

LINK_SECONDS = 10
FIRST_LIST_SECONDS = 20
API_SERVICE = "api-service"


@dataclass
class Settings:
    table: str
    memory: str
    address: str
    # The fields of `Rules`.
    rules: Json = field(default_factory=dict)
    pod_ranges: list[str] = field(default_factory=list)
    # A file that lists more of the cluster's addresses, and may change without a restart.
    more_members: str = ""
    # What to follow in the API, and the arguments of `Api`.
    follows: list[str] = field(default_factory=list)
    api: Json = field(default_factory=dict)
    # The port at which nodes get a pass here.
    pass_port: int = 0
    # {"dns_port", "certificate"}, for this node to get passes.
    own_pass: Json = field(default_factory=dict)
    # Each is {"number", "protocol"}: what CoreDNS serves, if it runs in pods.
    dns_pod_ports: list[Json] = field(default_factory=list)
    # {"hub", "to"}: where to ask for the address of the API's Service, and where to divert all but root from it.
    api_service: Json = field(default_factory=dict)
    # For the hub: a file that is there while the rules are in force. It holds why a flush could take them, if so.
    mark: str = ""


def rules_of(settings: Settings, members: Members) -> Rules:
    rules = Rules(**settings.rules)
    diversions = list(rules.diversions)
    for address in members.addresses(API_SERVICE):
        target = settings.api_service["to"]
        diversions.append({"address": address, "number": 443, "protocol": "tcp", "to": target, "but_root": True})
    # Until the nodes are known, they would be refused too.
    pods = members.addresses(SERVERS) if settings.dns_pod_ports and members.knows(NODES) else []
    forwarded = [{**port, "address": pod, "users": CLUSTER} for pod in pods for port in settings.dns_pod_ports]
    door = f"[{settings.address}]" if ":" in settings.address else settings.address
    for pod in (each for each in pods if (":" in each) == (":" in door)):
        target = f"{door}:{settings.pass_port}"
        diversions.append({"address": pod, "number": passes.PORT, "protocol": "tcp", "to": target, "from_afar": True})
    return dataclasses.replace(rules, forwarded=forwarded, diversions=diversions)


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._wake = threading.Event()
        self._members = Members(settings.memory, self._wake.set)
        self._table = Table(settings.table)
        self._links = _links()
        self._threads: list[threading.Thread] = []

    def serve(self) -> None:
        settings, members = self._settings, self._members
        self._start(self._table.watch, self._wake.set)
        self._start(self._follow_links)
        settled = {kind: threading.Event() for kind in settings.follows}
        for kind, event in settled.items():
            self._start(members.follow, kind, settings.api, settings.pod_ranges, event)
        # Rules for a live server would refuse the cluster itself before its first list.
        for kind in (each for each in settled if settings.rules.get("ports") and not members.knows(each)):
            if not settled[kind].wait(FIRST_LIST_SECONDS):
                sys.exit(f"Error: the guard cannot list the {kind}; slipway.k8s.cluster_access lets it.")
        self._apply()
        self._announce()
        if settings.pass_port:
            self._start(passes.issue, settings.address, settings.pass_port, settings.api, members.admit)
        if own := settings.own_pass:
            self._start(
                passes.keep,
                lambda: members.addresses(SERVERS),
                lambda: self._links,
                own["dns_port"],
                own["certificate"],
            )
        if settings.api_service:
            self._start(self._follow_api_service)
        while all(thread.is_alive() for thread in self._threads):
            if self._wake.wait(LINK_SECONDS):
                self._wake.clear()
                self._apply()
                # Many nodes may join at once.
                time.sleep(0.05)
        sys.exit("Error: a part of the guard has failed.")

    def _start(self, work: Callable[..., None], *arguments: Any) -> None:
        self._threads.append(threading.Thread(target=work, args=arguments, daemon=True))
        self._threads[-1].start()

    def _apply(self) -> None:
        settings, members = self._settings, self._members
        admitted = [*settings.pod_ranges, *members.addresses(NODES, PODS, PASSES)]
        with contextlib.suppress(OSError, ValueError):
            more = json.loads(Path(settings.more_members).read_text()) if settings.more_members else []
            admitted += [str(ipaddress.ip_address(each)) for each in more]
        self._table.keep(rules_of(settings, members).text(admitted, outer_links(self._links, settings.address)))
        if members.knows(*settings.follows):
            members.save()

    def _announce(self) -> None:
        if self._settings.mark:
            Path(self._settings.mark).unlink(missing_ok=True)
            Path(self._settings.mark).write_text(self._table.unowned)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(b"READY=1", os.environ.pop("NOTIFY_SOCKET").replace("@", "\0", 1))

    def _follow_links(self) -> None:
        while True:
            time.sleep(LINK_SECONDS)
            with contextlib.suppress(OSError, ValueError, subprocess.SubprocessError):
                self._links = _links()
            self._wake.set()

    def _follow_api_service(self) -> None:
        """kube-proxy sends that address to the hub, too late for the rule that diverts the hub's own."""
        while True:
            hub = http.client.HTTPConnection(self._settings.api_service["hub"], timeout=5)
            with contextlib.suppress(*FAILURES, KeyError), contextlib.closing(hub):
                hub.request("GET", "/api/v1/namespaces/default/services/kubernetes")
                address = ipaddress.IPv4Address(json.load(hub.getresponse())["spec"]["clusterIP"])
                self._members.learn(API_SERVICE, {"kubernetes": [str(address)]})
                threading.Event().wait()
            time.sleep(2)


def _links() -> list[Json]:
    """Without `-details`, with which some builds of ip print a VXLAN link as broken JSON."""
    kinds = {link["ifname"]: kind for kind in (*POD_LINKS, "dummy") for link in _ip("link", "show", "type", kind)}
    return [{**link, "kind": kinds.get(link["ifname"], "")} for link in _ip("address")]


def _ip(*words: str) -> list[Json]:
    printed = subprocess.run(["ip", "-json", *words], capture_output=True, timeout=30, check=True).stdout
    return [link for link in json.loads(printed or "[]") if link]


def _end_hub(mark: Path) -> None:
    """systemd stops a service with its guard, but not a pod. No container can mount a link to nowhere."""
    if mark.is_file():
        mark.unlink()
        mark.symlink_to("/nowhere/while/the/guard/is/stopped")
        for name in Path("/proc").glob("[0-9]*/comm"):
            with contextlib.suppress(OSError):
                if name.read_bytes() == b"yurthub\n" and name.stat().st_uid == 0:
                    os.kill(int(name.parent.name), signal.SIGKILL)


def main() -> None:
    settings = Settings(**json.loads(Path(sys.argv[1]).read_text()))
    if "--remove" in sys.argv:
        for path in filter(None, (settings.mark, settings.memory)):
            Path(path).unlink(missing_ok=True)
        Table(settings.table).remove()
    elif "--stopped" in sys.argv:
        _end_hub(Path(settings.mark))
    else:
        Guard(settings).serve()
