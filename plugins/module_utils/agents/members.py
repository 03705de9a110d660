"""The addresses of the cluster's nodes, pods and DNS servers: followed in the API, and remembered for a boot."""

from __future__ import annotations

import contextlib
import ipaddress
import json
import ssl
import sys
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .api import FAILURES, Api

Json = dict[str, Any]
NODES, PODS, SERVERS, PASSES = "nodes", "pods", "servers", "passes"
# The slices of the DNS Service, which keeps Kubespray's name in a cluster that was adopted from it.
DNS_SLICES = "k8s-app=kube-dns,kubernetes.io/service-name in (kube-dns,coredns)"
PATHS = {
    NODES: "/api/v1/nodes?",
    PODS: "/api/v1/pods?fieldSelector=status.phase!%3DSucceeded,status.phase!%3DFailed&",
    SERVERS: f"/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices?labelSelector={quote(DNS_SLICES)}&",
}
# Nodes renew a pass every ten minutes.
PASS_SECONDS = 1500


def addresses_of(kind: str, item: Json, pod_ranges: list[str]) -> list[str]:
    spec, status = item.get("spec", {}), item.get("status", {})
    if kind == SERVERS:
        return sorted(address for each in item.get("endpoints") or [] for address in _valid(each["addresses"][:1]))
    if kind == NODES:
        own = _valid(each["address"] for each in status.get("addresses", []))
        return sorted({*own, *_valid(spec.get("podCIDRs", []), ipaddress.ip_network)})
    # Pods in the known ranges come and go without a change of the rules.
    ranges = [ipaddress.ip_network(each) for each in pod_ranges]
    own = _valid(each["ip"] for each in status.get("podIPs", []) if not spec.get("hostNetwork"))
    return [address for address in own if not any(ipaddress.ip_address(address) in each for each in ranges)]


def _valid(texts: Iterable[str], parse: Callable[[str], Any] = ipaddress.ip_address) -> list[str]:
    """A Node's addresses include names, and none of this may smuggle text into the rules."""
    found = []
    for text in texts:
        with contextlib.suppress(ValueError):
            found += [] if "%" in text else [str(parse(text))]
    return found


class Members:
    def __init__(self, memory: str, changed: Callable[[], None]) -> None:
        self._memory, self._changed, self._lock = Path(memory), changed, threading.RLock()
        # Kind -> name -> addresses; for passes, each with its time.
        self._known: dict[str, Json] = {}
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
            stored = json.loads(self._memory.read_text())
            addresses = [address for named in stored.values() for own in named.values() for address in own]
            self._known = stored if len(_valid(addresses, ipaddress.ip_network)) == len(addresses) else {}
        self._saved = ""

    def knows(self, *kinds: str) -> bool:
        return all(kind in self._known for kind in kinds)

    def addresses(self, *kinds: str) -> list[str]:
        with self._lock:
            return sorted({each for kind in kinds for own in self._known.get(kind, {}).values() for each in own})

    def learn(self, kind: str, named: Json) -> None:
        with self._lock:
            if self._known.get(kind) != (kept := {name: own for name, own in named.items() if own}):
                self._known[kind] = kept
                if kind == NODES:
                    self.learn(PASSES, {name: own for name, own in self._known.get(PASSES, {}).items() if name in kept})
                self._changed()

    def admit(self, node: str, address: str, now: float) -> None:
        """A node that has shown its certificate from this address. A deleted one may still have that."""
        with self._lock:
            if own := self._known.get(NODES, {}).get(node):
                passes = self._known.get(PASSES, {})
                fresh = {each: at for each, at in passes.get(node, {}).items() if now - at < PASS_SECONDS}
                self.learn(PASSES, {**passes, node: {**fresh, **({} if address in own else {address: now})}})

    def save(self) -> None:
        with self._lock:
            text = json.dumps(self._known, sort_keys=True)
        # A full disk must not end the guard.
        with contextlib.suppress(OSError):
            if text != self._saved:
                draft = self._memory.with_name(f".{self._memory.name}.new")
                draft.write_text(text)
                draft.replace(self._memory)
                self._saved = text

    def follow(self, kind: str, access: Json, pod_ranges: list[str], settled: threading.Event) -> None:
        """Never returns. The certificates are read anew for each request, so their renewal needs no restart."""
        complaint = ""
        while True:
            try:
                named, version = _list(Api(**access), kind, pod_ranges)
                self.learn(kind, named)
                settled.set()
                while True:
                    for event in Api(**access).watch(PATHS[kind], version, 60):
                        metadata = event["object"]["metadata"]
                        version, name = metadata["resourceVersion"], _name(metadata)
                        exists = event["type"] in ("ADDED", "MODIFIED")
                        own = addresses_of(kind, event["object"], pod_ranges) if exists else []
                        if own != named.get(name, []):
                            named = {each: kept for each, kept in {**named, name: own}.items() if kept}
                            self.learn(kind, named)
            except FAILURES as error:
                # A server without good credentials serves nobody, and gets new ones only after its guard has started.
                if isinstance(error, (FileNotFoundError, ssl.SSLError)) or "HTTP 401" in str(error):
                    settled.set()
                if complaint != (complaint := f"Cannot follow the {kind}: {error}"):
                    print(complaint, file=sys.stderr)
                time.sleep(1)


def _name(metadata: Json) -> str:
    return "/".join(filter(None, (metadata.get("namespace"), metadata.get("name"))))


def _list(api: Api, kind: str, pod_ranges: list[str]) -> tuple[Json, str]:
    named, rest = {}, ""
    while True:
        page = api.call("GET", f"{PATHS[kind]}limit=500&continue={quote(rest)}", seconds=30)
        named.update({_name(each["metadata"]): addresses_of(kind, each, pod_ranges) for each in page["items"]})
        if not (rest := page["metadata"].get("continue", "")):
            return named, page["metadata"]["resourceVersion"]
