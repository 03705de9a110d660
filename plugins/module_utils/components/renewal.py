"""The service that renews a host's certificates, and writes what its alerts need."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

from .. import layout
from ..agents import alerts, backup
from ..host.reconcile.probes import Exists
from ..host.reconcile.resources import Component, Delivered, Unit
from ..host.renewal import memory, service
from ..host.renewal.settings import Settings
from ..host.system.lock import RENEWAL_PATH
from . import control_plane
from .pieces import parts
from .pieces.agent import made_of_host_code

(NAME,) = NAMES = ("renewal",)
RUN_DIR = os.path.dirname(RENEWAL_PATH)


@dataclass(frozen=True)
class Spec:
    """`Settings` explains most of these."""

    node_name: str
    enabled: bool
    life: int
    leaves: list[str]
    servers: list[str]
    # `admin` on a control-plane host, `renewal` on one that has a certificate for this, and else the kubelet's.
    identity: str = ""
    members: dict[str, Any] = field(default_factory=dict)
    etcd_hosts: list[str] = field(default_factory=list)
    service_address: str = ""
    python: str = ""


def components(spec: Spec) -> list[Component]:
    signs = spec.identity == "admin"
    pair = [item.path for item in parts.key_pair(spec.identity)] if spec.identity else []
    certificate, key = pair or [layout.KUBELET_CLIENT_CERTIFICATE] * 2
    settings = Settings(
        name=spec.node_name,
        enabled=spec.enabled,
        life=spec.life,
        leaves=spec.leaves,
        servers=spec.servers,
        certificate=certificate,
        key=key,
        members=spec.members,
        signs=signs,
        etcd_hosts=spec.etcd_hosts,
        service_address=spec.service_address,
        deletions=control_plane.DELETIONS,
        backup_marks=[f"{layout.BACKUP_DIR}/{mark}" for mark in (backup.LAST, backup.FAILED)] if signs else [],
    )
    agent = made_of_host_code(service, spec.python, vars(settings), NAME)
    # It reads them anew for each request.
    own = (Delivered(item.path, item.mode, watched=False) for item in parts.key_pair(NAME))
    return [
        Component(
            name=NAME,
            packages=("openssl",) if signs and spec.enabled else (),
            displaces=(),
            data=(alerts.FOLDER,),
            files=agent.files,
            delivered=tuple(own) if spec.identity == NAME else (),
            unit=Unit(
                f"slipway-{NAME}",
                "Renew this host's certificates",
                [agent.command],
                settings={
                    **parts.HARDENED,
                    # It writes in /etc.
                    "ProtectSystem": "yes",
                    "RuntimeDirectory": os.path.basename(RUN_DIR),
                    "RuntimeDirectoryMode": "0700",
                    "Environment": f"TMPDIR={RUN_DIR}",
                },
            ),
            probes=(Exists(RENEWAL_PATH, "the service has not begun its work"),),
            starts_beside=("kube-proxy", "network", "kube-router", "backup-schedule"),
            teardown=("rm", "-f", memory.PATH),
        )
    ]
