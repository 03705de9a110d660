"""One etcd member, with mutual TLS towards clients and peers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from .. import layout
from ..flags import named
from ..host.reconcile.probes import Http, Probe
from ..host.reconcile.resources import Component, Delivered, File, Peers, Port, Unit
from ..host.reconcile.unit_file import RUN_DIR
from ..host.services.etcd_version import METRICS_PORT
from .pieces import checks, parts, store

NAMES = ("etcd",)
MEMBERSHIP = "/etc/etcd/membership.env"
# In /run and removed once the member is healthy, so that a member that loses its data cannot found a new cluster.
FIRST_START = f"{RUN_DIR}/etcd-first-start.env"
PKI_DIR = f"{layout.PKI_DIR}/etcd"


@dataclass(frozen=True)
class Spec:
    name: str
    members: dict[str, str]
    version: str = ""
    bootstrap: bool = True
    cluster_token: str = "slipway"
    pki_dir: str = PKI_DIR
    serves_api: bool = False
    data_dir: str = ""
    extra_args: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        checks.require(self.name in self.members, "name", self.name, "one of the members")
        checks.word("cluster_token", self.cluster_token)
        store.require_folder("etcd", self.data_dir)
        for name, address in self.members.items():
            checks.word("a member's name", name)
            checks.addresses(f"the address of {name}", address)


def quorum(members: int) -> int:
    return members // 2 + 1


def peer_url(address: str) -> str:
    return layout.url(address, layout.ETCD_PEER_PORT)


def address_of(peer_urls: list[str]) -> str:
    return urlsplit(peer_urls[0]).hostname or ""


def client_files(pki_dir: str) -> list[str]:
    return [f"{pki_dir}/{name}" for name in ("ca.crt", "healthcheck-client.crt", "healthcheck-client.key")]


def health(address: str, ca: str, certificate: str, key: str) -> Probe:
    """Passes only with a leader, no alarm and a linearizable read, so the member has also caught up."""
    return Http(address, layout.ETCD_CLIENT_PORT, "/health", tls=True, ca=ca, certificate=certificate, key=key)


def components(spec: Spec) -> list[Component]:
    address = spec.members[spec.name]
    client = client_files(spec.pki_dir)
    others = [health(other, *client) for name, other in sorted(spec.members.items()) if name != spec.name]
    credentials = tuple(
        Delivered(f"{spec.pki_dir}/{name}.{suffix}", mode, watched=name != "healthcheck-client")
        for name in ("server", "peer", "healthcheck-client")
        for suffix, mode in (("crt", 0o644), ("key", 0o600))
    )
    tools = (parts.program("etcdctl", watched=False), parts.program("etcdutl", watched=False))
    folder = spec.data_dir or layout.ETCD_DATA_DIR
    unit = Unit(
        "etcd",
        "etcd key-value store",
        [[layout.binary("etcd")]],
        settings={**parts.HARDENED, "OOMScoreAdjust": "-998"},
        environment_files=(MEMBERSHIP, f"-{FIRST_START}"),
    )
    return [
        Component(
            name="etcd",
            version=spec.version,
            store=folder,
            directories={folder: 0o700},
            data=(folder,) if folder == layout.ETCD_DATA_DIR else (),
            # etcd reads the membership only while it has no data, so a change needs no restart.
            files=(File(MEMBERSHIP, _membership(spec), watched=False),),
            delivered=(parts.program("etcd"), *tools, *credentials),
            reads=(f"{spec.pki_dir}/ca.crt",),
            named=named("etcd", spec.extra_args),
            bootstrap=(File(FIRST_START, "ETCD_INITIAL_CLUSTER_STATE=new\n"),) if spec.bootstrap else (),
            unit=store.as_user(store.guarded(unit, folder), folder, _flags(spec, address), spec.extra_args),
            ports=(
                Port(layout.ETCD_CLIENT_PORT, address=address),
                Port(layout.ETCD_CLIENT_PORT, address="127.0.0.1"),
                Port(layout.ETCD_PEER_PORT, address=address),
                Port(METRICS_PORT, address="127.0.0.1"),
            ),
            probes=(health(address, *client),),
            # It takes seconds to reconnect, and a roll that went on at once would stall the API servers together.
            gates=(_local_api(),) if spec.serves_api else (),
            # One or two members can never spare one; then all the others must be healthy.
            peers=Peers(others, min(quorum(len(spec.members)), len(others))),
        )
    ]


def _local_api() -> Probe:
    """A read that goes to etcd."""
    admin = layout.certificate("admin"), layout.key("admin")
    return Http("127.0.0.1", layout.API_PORT, "/api/v1/namespaces/default", True, layout.CA, *admin)


def _membership(spec: Spec) -> str:
    peers = ",".join(f"{name}={peer_url(spec.members[name])}" for name in sorted(spec.members))
    return (
        f"ETCD_INITIAL_CLUSTER={peers}\n"
        f"ETCD_INITIAL_CLUSTER_TOKEN={spec.cluster_token}\n"
        "ETCD_INITIAL_CLUSTER_STATE=existing\n"
    )


def _flags(spec: Spec, address: str) -> dict[str, Any]:
    client_url = layout.url(address, layout.ETCD_CLIENT_PORT)
    return {
        "name": spec.name,
        "data-dir": spec.data_dir or layout.ETCD_DATA_DIR,
        "listen-client-urls": sorted({client_url, layout.url("127.0.0.1", layout.ETCD_CLIENT_PORT)}),
        "advertise-client-urls": client_url,
        "listen-peer-urls": peer_url(address),
        "initial-advertise-peer-urls": peer_url(address),
        "listen-metrics-urls": f"http://127.0.0.1:{METRICS_PORT}",
        "client-cert-auth": True,
        "trusted-ca-file": f"{spec.pki_dir}/ca.crt",
        "cert-file": f"{spec.pki_dir}/server.crt",
        "key-file": f"{spec.pki_dir}/server.key",
        "peer-client-cert-auth": True,
        "peer-trusted-ca-file": f"{spec.pki_dir}/ca.crt",
        "peer-cert-file": f"{spec.pki_dir}/peer.crt",
        "peer-key-file": f"{spec.pki_dir}/peer.key",
        # The default from 3.6 on.
        **({} if parts.at_least(spec.version, 3, 6) else {"snapshot-count": 10000}),
    }
