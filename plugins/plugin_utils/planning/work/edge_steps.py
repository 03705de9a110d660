"""The steps around a node's yurthub: its certificates, its marks on the Node, and taking it away again."""

from __future__ import annotations

from collections.abc import Collection
from datetime import datetime
from typing import Any

from ....module_utils import layout
from ....module_utils.components import kubelet_redirect, yurthub
from ...pki import certificates
from ..model.cluster import Cluster, Host
from ..plan import Plan, Work
from ..specs import deliveries
from .key_steps import TOKEN_SECONDS

# After any of these, the node is awaited here and not with the others.
HUB_STEPS = frozenset({"yurthub_start", "yurthub", "edge_network", "edge_proxy", "kubelet_redirect"})


def around_hub(cluster: Cluster, host: Host, hub: Work | None, ca_changes: bool, now: datetime) -> dict[str, Work]:
    ledger = host.seen.host.ledger
    if hub is None:
        # Only `revert` takes the role away, so this also finishes one that was cut short.
        absent = {"state": "absent"}
        converted = any(name in ledger for name in yurthub.NAMES)
        return {
            "unredirect": Work(
                absent, ["point the kubelet back at the API"] if converted or kubelet_redirect.NAME in ledger else []
            ),
            "retire_yurthub": Work(absent, ["remove yurthub, with its certificates and cache"] if converted else []),
        }
    if reason := _why_certify(cluster, host, hub, ca_changes, now):
        # It opens no port before its certificate is approved, so it starts first and is awaited later.
        start = Work({**hub.arguments, "renew": True, "wait": False}, [f"get yurthub its certificates: {reason}"])
        return {"yurthub_start": start, "yurthub": Work(hub.arguments, hub.reasons or ["wait for yurthub"])}
    return {}


def _why_certify(cluster: Cluster, host: Host, hub: Work, ca_changes: bool, now: datetime) -> str | None:
    held = host.seen.certificates
    by_token = host.settings.yurthub_bootstrap == "token"
    if not any(name in host.seen.host.ledger for name in yurthub.NAMES):
        return "it has none yet"
    if ca_changes or host.seen.hub_has_old_ca:
        return "the CA changes"
    if by_token and not yurthub.stays_joined(host.seen.hub_joined_at, hub.arguments["servers"]):
        return "it has joined by a token at none of these servers"
    paths = [layout.HUB_SERVING_CERTIFICATE, *([layout.HUB_CLIENT_CERTIFICATE] if by_token else [])]
    for path in paths:
        if reason := deliveries.why_renew(cluster, host, path, now):
            return reason
        if certificates.common_name(held[path]) != f"system:node:{host.node_name}":
            return "the node has another name"
    return None


def add_cluster_side(plan: Plan, reverting: Collection[str] = ()) -> None:
    """The arguments are by host, so that one that has failed can be left out."""
    nodes: dict[str, dict[str, Any]] = {}
    for host in (host for host in plan.cluster.surveyed if host.selected):
        steps = plan.host_steps.get(host.name, {})
        if host.yurt_mode or host.name in reverting or "unredirect" in steps:
            nodes[host.name] = {
                "name": host.node_name,
                "address": host.address,
                "mode": host.yurt_mode or "none",
                "pool": host.settings.yurt_pool,
                "bootstrap": host.settings.yurthub_bootstrap,
                "token_id": host.settings.yurthub_token.partition(".")[0],
                "wait_ready": plan.cluster.settings.network != "none",
            }
    starting = [name for name in nodes if "yurthub_start" in plan.host_steps.get(name, {})]
    makes_token = any(nodes[name]["bootstrap"] == "token" and not nodes[name]["token_id"] for name in starting)
    if makes_token:
        plan.cluster_steps["hub_token"] = Work({"ttl": TOKEN_SECONDS})
    if starting:
        awaited = {name: {**nodes[name], "needs_certificate": True} for name in starting}
        patience = max(plan.hosts[name].settings.yurthub_timeout for name in starting)
        arguments = {"nodes": awaited, "mark": False, "request_seconds": round(patience)}
        plan.cluster_steps["hub_certificates"] = Work(arguments)
    if nodes:
        plan.cluster_steps["edge_nodes"] = Work(
            {"nodes": nodes, "drop_tokens": makes_token}, separable=True, can_wait=True
        )
