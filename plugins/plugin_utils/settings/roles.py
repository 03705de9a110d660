"""The groups that give a host a role."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

CONTROL_PLANE, WORKER, ETCD, LOADBALANCE = "control_plane", "worker", "etcd", "loadbalance"
# The roles of the hosts that others point at.
ESSENTIAL_ROLES = frozenset({CONTROL_PLANE, ETCD, LOADBALANCE})
GROUPS = {
    CONTROL_PLANE: (CONTROL_PLANE, "master", "masters", "kube_control_plane", "kube_master"),
    WORKER: (WORKER, "workers", "kube_node"),
    ETCD: (ETCD, "etcds"),
    LOADBALANCE: (LOADBALANCE, "ex_lb"),
}


def roles_in(group_names: Iterable[str]) -> set[str]:
    names = set(group_names)
    return {role for role, aliases in GROUPS.items() if names.intersection(aliases)}


def roles_by_host(groups: Mapping[str, Iterable[str]]) -> dict[str, set[str]]:
    roles: dict[str, set[str]] = defaultdict(set)
    for role, aliases in GROUPS.items():
        for alias in aliases:
            for host in groups.get(alias, ()):
                roles[str(host)].add(role)
    return dict(sorted(roles.items()))
