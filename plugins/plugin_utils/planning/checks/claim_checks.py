"""Another installer's variables, where they describe another cluster than the one that Slipway would build."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ....module_utils import layout
from ...settings.claims import MADE_GROUP, Claim, Noticed
from ...settings.inventory import CLUSTER_FIELDS, listing
from ...settings.variables import PREFIX
from ..model.cluster import Cluster, Host

IMPORT = "`import_inventory` translates all of such an inventory. See docs/importing.md."
# What Slipway does while these are unset.
UNSET = {
    "api_endpoint": "port 6443 of each API server",
    "apiserver_args": "its own flags",
    "runtime_endpoint": "its own containerd",
    "etcd_data_dir": "/var/lib/etcd",
    "containerd_data_dir": "/var/lib/containerd",
}


def refusals(cluster: Cluster, noticed: Noticed) -> Iterator[str]:
    if not cluster.formed and (found := list(_disagreements(cluster, noticed, "would use"))):
        yield from found
        yield IMPORT


def warnings(cluster: Cluster, noticed: Noticed) -> Iterator[str]:
    if cluster.formed:
        yield from _disagreements(cluster, noticed, "uses")
    elif noticed.tools:
        yield f"The inventory has variables of {listing(noticed.tools)}, and Slipway reads none of them. {IMPORT}"
    if noticed.is_unreadable:
        yield f"Kubespray's group_vars/{MADE_GROUP} cannot be read, so it may describe another cluster. {IMPORT}"
    for claim, *_others in _alike(each for each in noticed.claims if each.is_unknown and _is_open(cluster, each)):
        yield f"Slipway does not use {_named(claim)}, and cannot tell what that asks for. Set {PREFIX}{claim.setting}."


def _disagreements(cluster: Cluster, noticed: Noticed, verb: str) -> Iterator[str]:
    if noticed.misplaced:
        yield (
            f"Ansible does not read Kubespray's group_vars/{MADE_GROUP} for Slipway, since the inventory has no such "
            f"group. Move {listing(noticed.misplaced, 100)} from there to group_vars/all."
        )
    known = (each for each in noticed.claims if not each.is_unknown and _is_open(cluster, each))
    for first, *others in _alike(each for each in known if _differs(cluster, each)):
        variable, value = PREFIX + first.setting, _value(cluster, cluster.hosts[first.host], first.setting)
        asked = (first.shown or "another value") + (", which Slipway cannot do" if first.wanted is None else "")
        where = "" if variable in CLUSTER_FIELDS else f"{first.host}: "
        also = f" Likewise on {listing(each.host for each in others)}." if where and others else ""
        yield (
            f"{where}{_named(first)} asks for {asked}. Slipway does not read it, and {verb} "
            f"{_shown(first.setting, value)}. Set {variable} to what you want, or remove "
            f"{' and '.join(first.names)}.{also}"
        )


def _alike(claims: Iterable[Claim]) -> Iterable[list[Claim]]:
    found = defaultdict(list)
    for claim in claims:
        found[claim.names, claim.setting].append(claim)
    return found.values()


def _named(claim: Claim) -> str:
    return f"{claim.tool}'s {' with '.join(claim.names)}"


def _is_open(cluster: Cluster, claim: Claim) -> bool:
    """Slipway's own variable settles the matter, whatever its value."""
    host = cluster.hosts.get(claim.host)
    return host is not None and claim.setting not in cluster.given | host.given


def _differs(cluster: Cluster, claim: Claim) -> bool:
    host = cluster.hosts[claim.host]
    # An address that the host lacks, such as a public one in front of it, is there for some other reason.
    if claim.setting in ("address", "second_address") and not (
        host.survey and claim.wanted and host.link(claim.wanted)
    ):
        return False
    value = _value(cluster, host, claim.setting)
    if claim.setting == "api_sans" and claim.wanted:
        return not {*value, *(each.address for each in cluster.essential)}.issuperset(claim.wanted)
    return claim.wanted is None or bool(claim.wanted != value)


def _value(cluster: Cluster, host: Host, setting: str) -> Any:
    if setting in ("address", "second_address", "node_name"):
        return getattr(host, setting)
    if setting == "kubernetes_version":
        return cluster.versions["kubernetes"]
    if setting == "api_endpoint":
        return cluster.shared_endpoint
    if setting == "dns_address":
        return cluster.dns_address
    if setting == "api_sans":
        return cluster.api_names
    return getattr(cluster.settings if PREFIX + setting in CLUSTER_FIELDS else host.settings, setting)


def _shown(setting: str, value: Any) -> str:
    if setting == "api_sans":
        return "only its own names"
    if setting == "api_endpoint" and value:
        return layout.host_port(*value)
    if not value:
        return UNSET.get(setting, "none")
    return value if isinstance(value, str) else json.dumps(value)
