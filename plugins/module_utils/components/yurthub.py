"""OpenYurt's yurthub: the node's cache of the API, as a service or as a static pod."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from .. import layout
from ..host.probes import Http, Runs
from ..host.resources import Component, Delivered, File, Port, Unit
from . import checks, parts

NAMES = ("yurthub-pod", "yurthub")
CACHE_DIR = f"{layout.CONFIG_DIR}/cache"
POD_CACHE = f"{CACHE_DIR}/kubelet/pods.v1.core"
BOOTSTRAP_FILE = f"{layout.HUB_DIR}/bootstrap-hub.conf"
DUMMY_INTERFACE = "hub-dummy0"
STATUS_PORT, PROXY_PORT, SECURE_PORT, MULTIPLEXER_PORT = 10267, 10261, 10268, 10269
READY = Http("127.0.0.1", STATUS_PORT, "/v1/readyz")
# These send pods to the hub. Without the dummy interface that would be their own loopback.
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
    static_pod_dir: str = ""
    ready_seconds: int = 120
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
    command = parts.command(layout.binary("yurthub"), _flags(spec), spec.extra_args)
    ports = [Port(STATUS_PORT, address="127.0.0.1"), Port(PROXY_PORT, address="127.0.0.1")]
    ports += [Port(MULTIPLEXER_PORT, address=spec.address)] if parts.at_least(spec.version, 1, 7) else []
    common: dict[str, Any] = {
        "version": spec.version,
        "directories": {layout.HUB_DIR: 0o700, CACHE_DIR: 0o700},
        "data": (layout.HUB_DIR, CACHE_DIR),
        "ports": tuple(ports),
        "health_seconds": spec.ready_seconds,
        "teardown": ("ip", "link", "delete", DUMMY_INTERFACE) if spec.dummy_interface else (),
    }
    if spec.form == "pod":
        manifest = File(f"{spec.static_pod_dir}/yurthub.yaml", parts.document(_pod(spec, command)), 0o600)
        return [Component("yurthub-pod", files=(manifest,), probes=(Runs("yurthub", command[1:]), READY), **common)]
    # It ignores SIGTERM while it waits for a certificate.
    settings = {"OOMScoreAdjust": "-997", "TimeoutStopSec": "10"}
    unit = Unit("yurthub", "OpenYurt's cache of the Kubernetes API", [command], settings=settings)
    delivered: tuple[Delivered] = (parts.program("yurthub"),)
    return [Component("yurthub", delivered=delivered, reads=(layout.CA,), unit=unit, probes=(READY,), **common)]


def stays_joined(joined_at: str, servers: list[str]) -> bool:
    """A hub that joined by a token erases its certificates once that server is no longer among its own."""
    return urlsplit(joined_at).netloc in {urlsplit(server).netloc for server in servers}


def _flags(spec: Spec) -> dict[str, Any]:
    by_token = {"bootstrap-mode": "token", "bootstrap-file": BOOTSTRAP_FILE}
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
        "dummy-if-name": DUMMY_INTERFACE,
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
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in folders.items()],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "yurthub", "namespace": "kube-system", "labels": {"k8s-app": "yurthub"}},
        "spec": {
            "hostNetwork": True,
            "priorityClassName": "system-node-critical",
            "terminationGracePeriodSeconds": 5,
            "containers": [container],
            "volumes": [{"name": name, "hostPath": {"path": path}} for name, path in folders.items()],
        },
    }
