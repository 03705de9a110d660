"""Seeing, from one control-plane host, that the whole cluster serves."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlsplit

from .. import layout
from ..components import control_plane
from ..entry import Call
from ..host.reconcile.probes import Http, Probe, Resolves, ServesNames, first_problem


def verify(call: Call) -> dict[str, Any]:
    checks = _checks(call.params)
    for awaited, probes in checks.items():
        call.deadline.wait(awaited, lambda probes=probes: first_problem(probes))  # type: ignore[misc]
    return {"changed": False, "verified": [awaited for awaited, probes in checks.items() if probes]}


def _checks(params: dict[str, Any]) -> dict[str, list[Probe]]:
    etcd_client = layout.ETCD_CA, layout.certificate("apiserver-etcd-client"), layout.key("apiserver-etcd-client")
    servers: list[Probe] = [control_plane.readiness(address) for address in params["api_servers"]]
    servers += [ServesNames(address, layout.API_PORT, layout.CA, params["names"]) for address in params["api_servers"]]
    return {
        "every etcd member": [Http(*_split(url), "/health", True, *etcd_client) for url in params["etcd_endpoints"]],
        "every API server": servers,
        "the API endpoint": [control_plane.readiness(*_split(params["endpoint"]))],
        "cluster DNS": [Resolves(params["dns_address"], 53, params["dns_name"])] if params["dns_address"] else [],
    }


def _split(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or 443
