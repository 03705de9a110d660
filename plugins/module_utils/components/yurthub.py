"""OpenYurt's yurthub: the node's cache of the API, as a service or as a static pod."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from .. import layout
from ..agents import passes, relay, tls
from ..agents.port_rules import HOST, ROOT
from ..host.reconcile.probes import Http, Runs
from ..host.reconcile.resources import Component, Delivered, File, Port, Unit
from ..host.reconcile.unit_file import RUN_DIR
from .pieces import checks, guard, parts
from .pieces.agent import Agent

FORMS = ("yurthub-pod", "yurthub")
GUARD, RELAY = "hub-guard", "hub-relay"
# In the order of their removal.
NAMES = (*FORMS, RELAY, GUARD)
CACHE_DIR = f"{layout.CONFIG_DIR}/cache"
POD_CACHE = f"{CACHE_DIR}/kubelet/pods.v1.core"
BOOTSTRAP_FILE = f"{layout.HUB_DIR}/bootstrap-hub.conf"
DUMMY_INTERFACE, LOOPBACK = "hub-dummy0", "lo"
ADDRESS_FOR_PODS = "169.254.2.1"
GUARDED = f"{RUN_DIR}/hub-guarded"
LEAST_KERNEL = [5, 12]
RELAY_PORT = 10270
STATUS_PORT, PROXY_PORT, SECURE_PORT, MULTIPLEXER_PORT = 10267, 10261, 10268, 10269
READY = Http("127.0.0.1", STATUS_PORT, "/v1/readyz")
# These send pods to the hub. Without its address for pods that would be their own loopback.
POD_FILTERS = ("masterservice", "serviceenvupdater", "forwardkubesvctraffic", "inclusterconfig")


@dataclass(frozen=True)
class Spec:
    node_name: str
    address: str
    servers: list[str]
    version: str = "1.7.0"
    mode: str = "edge"
    pool: str = ""
    form: str = "service"
    image: str = ""
    bootstrap: str = "kubelet"
    dummy_interface: bool = True
    interface: str = DUMMY_INTERFACE
    python: str = ""
    static_pod_dir: str = ""
    ready_seconds: int = 120
    selinux: bool = False
    extra_args: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        checks.addresses("address", self.address)
        checks.require(bool(self.servers), "servers", self.servers, "at least one API server")
        for server in self.servers:
            valid = server.startswith("https://") and not server.endswith((f":{PROXY_PORT}", f":{SECURE_PORT}"))
            valid = valid and "," not in server and bool(urlsplit(server).hostname)
            checks.require(valid, "a server", server, "the https:// URL of an API server, not the hub's own")
        checks.require(parts.at_least(self.version, 1, 6), "version", self.version, "1.6.0 or later")
        if self.form == "pod":
            checks.require(bool(self.image), "image", self.image, "a yurthub image")
            checks.require(self.static_pod_dir.startswith("/"), "static_pod_dir", self.static_pod_dir, "a folder")


def components(spec: Spec) -> list[Component]:
    """The hub is the last."""
    command = parts.command(layout.binary("yurthub"), _flags(spec), spec.extra_args)
    given = dict(word[2:].partition("=")[::2] for word in command[1:])
    has_address = given.get("enable-dummy-if", "true").lower() not in ("false", "f", "0")
    for_pods = given.get("dummy-if-ip") or ADDRESS_FOR_PODS if has_address else ""
    ports = _ports(spec, given, for_pods)
    relays = [_relay(spec, for_pods)] if for_pods else []
    return [_guard(spec, given, ports, relays), *relays, _hub(spec, command, ports, for_pods)]


def interface_for(has_dummy_links: bool) -> str:
    return DUMMY_INTERFACE if has_dummy_links else LOOPBACK


def _number(given: dict[str, str], flag: str, default: int) -> int:
    number = given.get(flag, str(default))
    checks.require(number.isdigit() and 0 < int(number) < 65536, f"yurthub's {flag}", number, "a port")
    return int(number)


def _ports(spec: Spec, given: dict[str, str], for_pods: str) -> list[Port]:
    """Wherever the operator's flags put them. On each of them the hub acts as the node, for any caller."""
    proxy = given.get("bind-proxy-address", "127.0.0.1")
    places = [
        (given.get("bind-address", "127.0.0.1"), "serve-port", STATUS_PORT),
        *((address, "proxy-port", PROXY_PORT) for address in filter(None, (proxy, for_pods))),
        (for_pods or proxy, "proxy-secure-port", SECURE_PORT),
    ]
    if parts.at_least(spec.version, 1, 7):
        places.append((given.get("node-ip", ""), "multiplexer-port", MULTIPLEXER_PORT))
    checks.addresses("an address in yurthub's flags", *(address for address, _flag, _port in places if address))
    return [
        Port(_number(given, flag, default), address="" if address in ("0.0.0.0", "::") else address, users=ROOT)
        for address, flag, default in places
    ]


def _guard(spec: Spec, given: dict[str, str], ports: list[Port], relays: list[Component]) -> Component:
    diversions, api_service = [], {}
    for port in (port for each in relays for port in each.ports):
        secure = {"address": port.address, "number": _number(given, "proxy-secure-port", SECURE_PORT)}
        target = layout.host_port(port.address, port.number)
        diversions.append({**secure, "protocol": "tcp", "to": target, "but_root": True})
        if "forwardkubesvctraffic" not in given.get("disabled-resource-filters", "") and ":" not in port.address:
            hub = layout.host_port(port.address, _number(given, "proxy-port", PROXY_PORT))
            api_service = {"hub": hub, "to": target}
    guarded = guard.restricted([*ports, *(port for each in relays for port in each.ports)])
    return guard.component(
        GUARD,
        "Keep yurthub to root",
        spec.python,
        spec.address,
        rules={"ports": guarded, "diversions": diversions},
        api_service=api_service,
        mark=GUARDED,
    )


def _relay(spec: Spec, address: str) -> Component:
    settings = {"servers": spec.servers, "ca": layout.CA, "certificate": layout.HUB_SERVING_CERTIFICATE}
    agent = Agent(relay, spec.python, {**settings, "address": address, "port": RELAY_PORT}, (passes, tls))
    return Component(
        name=RELAY,
        files=agent.files,
        unit=Unit(
            f"slipway-{RELAY}",
            "Take pods from yurthub's address to the API",
            [agent.command],
            settings={**parts.HARDENED, "CapabilityBoundingSet": ""},
            guard=guard.unit_of(GUARD),
        ),
        ports=(Port(RELAY_PORT, address=address, users=HOST),),
    )


def _hub(spec: Spec, command: list[str], ports: list[Port], for_pods: str) -> Component:
    on_loopback = ("ip", "address", "flush", "dev", LOOPBACK, "to", for_pods)
    teardown = on_loopback if spec.interface == LOOPBACK else ("ip", "link", "delete", spec.interface)
    common: dict[str, Any] = {
        "version": spec.version,
        "directories": {layout.HUB_DIR: 0o700, CACHE_DIR: 0o700},
        "data": (layout.HUB_DIR, CACHE_DIR),
        "ports": tuple(ports),
        "health_seconds": spec.ready_seconds,
        "teardown": teardown if for_pods else (),
    }
    if spec.form == "pod":
        manifest = File(f"{spec.static_pod_dir}/yurthub.yaml", parts.document(_pod(spec, command)), 0o600)
        return Component("yurthub-pod", files=(manifest,), probes=(Runs("yurthub", command[1:]), READY), **common)
    # It ignores SIGTERM while it waits for a certificate.
    settings = {"OOMScoreAdjust": "-997", "TimeoutStopSec": "10"}
    unit = Unit(
        "yurthub", "OpenYurt's cache of the Kubernetes API", [command], settings=settings, guard=guard.unit_of(GUARD)
    )
    delivered: tuple[Delivered] = (parts.program("yurthub"),)
    return Component("yurthub", delivered=delivered, reads=(layout.CA,), unit=unit, probes=(READY,), **common)


def stays_joined(joined_at: str, servers: list[str]) -> bool:
    """A hub that joined by a token erases its certificates once that server is no longer among its own."""
    return urlsplit(joined_at).netloc in {urlsplit(server).netloc for server in servers}


def _flags(spec: Spec) -> dict[str, Any]:
    by_token = {"bootstrap-mode": "token", "bootstrap-file": BOOTSTRAP_FILE}
    if parts.at_least(spec.version, 1, 7, 1):
        # These hubs ask for this or the CA's hash, and use neither with a bootstrap file: they trust the CA in it.
        by_token["discovery-token-unsafe-skip-ca-verification"] = "true"
    return {
        "node-name": spec.node_name,
        "server-addr": spec.servers,
        "working-mode": spec.mode,
        "nodepool-name": spec.pool or spec.mode,
        "namespace": "kube-system",
        "bind-address": "127.0.0.1",
        "profiling": False,
        # Without yurt-manager there are no NodePools, and the hub would wait for them.
        "enable-node-pool": False,
        "enable-dummy-if": spec.dummy_interface,
        # The hub takes any interface of this name that exists.
        "dummy-if-name": spec.interface,
        "disabled-resource-filters": None if spec.dummy_interface else POD_FILTERS,
        "v": 2,
        **(by_token if spec.bootstrap == "token" else {"bootstrap-mode": "kubeletcertificate"}),
        **({"node-ip": spec.address} if parts.at_least(spec.version, 1, 7) else {}),
    }


def _pod(spec: Spec, command: list[str]) -> dict[str, Any]:
    folders = {"state": layout.HUB_DIR, "kubernetes": layout.CONFIG_DIR, "kubelet-pki": f"{layout.KUBELET_DIR}/pki"}
    container = {
        "name": "yurthub",
        "image": spec.image,
        "imagePullPolicy": "IfNotPresent",
        # The kubelet expands $(NAME).
        "command": ["yurthub", *(word.replace("$(", "$$(") for word in command[1:])],
        "resources": {"requests": {"cpu": "50m", "memory": "100Mi"}},
        "securityContext": {"capabilities": {"add": ["NET_ADMIN", "NET_RAW"]}},
        "volumeMounts": [
            *({"name": name, "mountPath": path} for name, path in folders.items()),
            {"name": "guarded", "mountPath": GUARDED, "readOnly": True},
        ],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "yurthub", "namespace": "kube-system", "labels": {"k8s-app": "yurthub"}},
        "spec": {
            "hostNetwork": True,
            # A confined pod could not use the host's folders.
            **({"securityContext": {"seLinuxOptions": {"type": "spc_t"}}} if spec.selinux else {}),
            "priorityClassName": "system-node-critical",
            "terminationGracePeriodSeconds": 5,
            "containers": [container],
            "volumes": [
                *({"name": name, "hostPath": {"path": path}} for name, path in folders.items()),
                # The kubelet starts no pod before this file exists.
                {"name": "guarded", "hostPath": {"path": GUARDED, "type": "File"}},
            ],
        },
    }
