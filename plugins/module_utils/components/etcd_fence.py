"""The program that stops an etcd member, and the API server that uses only that one, once its data is outdated."""

from __future__ import annotations

from dataclasses import dataclass

from ..agents import fence, tls, wal
from ..host.reconcile.resources import Component, Unit
from ..host.records import placement
from . import etcd
from .pieces import parts
from .pieces.agent import Agent

NAMES = ("etcd-fence",)
FENCED = ("kube-scheduler", "kube-controller-manager", "kube-apiserver", "etcd")


@dataclass(frozen=True)
class Spec:
    cluster_id: str
    address: str
    peers: list[str]
    data_dir: str
    has_api_server: bool = False
    python: str = ""


def components(spec: Spec) -> list[Component]:
    units = tuple(f"{name}.service" for name in (FENCED if spec.has_api_server else etcd.NAMES))
    settings = {
        "address": spec.address,
        "peers": spec.peers,
        "key": fence.key_of(spec.cluster_id),
        "credentials": etcd.client_files(etcd.PKI_DIR),
        "placement": placement.path_of("etcd"),
        "folder": spec.data_dir,
        "units": units,
    }
    agent = Agent(fence, spec.python, settings, (tls, wal))
    unit = Unit(
        fence.NAME,
        "Stop an etcd member whose cluster has been replaced",
        [agent.command],
        # They wait for its first look, but do not need it: a fault here must not keep etcd down.
        before=units,
        settings={**parts.HARDENED, "Type": "notify", "TimeoutStartSec": "30"},
    )
    return [Component(name=NAMES[0], files=agent.files, unit=unit)]
