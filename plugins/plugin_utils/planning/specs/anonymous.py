"""HAProxy's health checks, where the API servers may refuse anonymous requests.

They then carry a certificate that has no rights of its own. Without one, a server that is stopping and one that is
ready would give the same answer.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ....module_utils import flags, layout
from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE, LOADBALANCE
from ..model.cluster import Cluster, Host


def leaf_name(component: str) -> str:
    return f"{component}-check"


def check_identity(cluster: Cluster, host: Host, component: str) -> dict[str, Any]:
    """For the spec of a balancer or a proxy. One that has it keeps it, since it changes before the servers do."""
    name, entry = leaf_name(component), host.seen.host.ledger.get(component)
    has_it = entry is not None and layout.certificate(name) in entry.files
    if has_it or any(_will_refuse(cluster, each) or _refuses(each) for each in cluster.having(CONTROL_PLANE)):
        return {"check_cert_file": layout.certificate(name), "check_key_file": layout.key(name)}
    return {}


def refusals(cluster: Cluster, host: Host) -> Iterator[str]:
    """The last server that answers anonymous checks must stay so while any host may depend on those."""
    if not (host.serves("kube-apiserver") and _will_refuse(cluster, host) and not _refuses(host)):
        return
    servers = cluster.having(CONTROL_PLANE)
    if not all(_will_refuse(cluster, each) if each.survey and each.selected else _refuses(each) for each in servers):
        return
    if behind := [each.name for each in cluster.hosts.values() if _is_left_behind(cluster, each)]:
        variable = "authentication" if _closes(cluster.settings.authentication) else "apiserver_args"
        yield (
            f"{listing(behind)}: unreachable or left out of this run, and their HAProxy would have no server once "
            f"slipway_{variable} can turn anonymous requests off on all. Run `site` with these hosts, or `delete` "
            "them."
        )


def _is_left_behind(cluster: Cluster, host: Host) -> bool:
    # An edge node's hub goes to the servers by itself.
    has_proxy = cluster.uses_local_proxy and host.is_node and host.yurt_mode != "edge"
    if not (has_proxy or LOADBALANCE in host.roles) or (host.survey and host.selected):
        return False
    path = layout.certificate(leaf_name("local-proxy" if has_proxy else "haproxy"))
    return host.survey is None or path not in host.seen.host.files


def _will_refuse(cluster: Cluster, server: Host) -> bool:
    given = flags.given("kube-apiserver", server.settings.apiserver_args)
    return _may_refuse(given) or _closes(cluster.settings.authentication)


def _refuses(server: Host) -> bool:
    if server.survey is None:
        return False
    document = server.seen.kept.get("kube-apiserver", {}).get("authentication", {})
    return _may_refuse(server.seen.host.settings.get("kube-apiserver", {})) or _closes(document)


def _closes(authentication: Mapping[str, Any]) -> bool:
    """Whether it keeps anonymous requests from the path that HAProxy asks for."""
    anonymous = authentication.get("anonymous", {"enabled": True})
    paths = [each["path"] for each in anonymous.get("conditions", [])]
    return not anonymous["enabled"] or bool(paths and "/readyz" not in paths)


def _may_refuse(given: Mapping[str, Any]) -> bool:
    """An authentication configuration of the operator's, which Slipway does not read, can turn them off too."""
    is_theirs = given.get("authentication-config") not in (None, "", layout.AUTHENTICATION_CONFIG)
    return is_theirs or str(given.get("anonymous-auth")).lower() in ("false", "f", "0")
