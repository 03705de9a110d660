"""The groups that give a host a role."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from . import values

CONTROL_PLANE, WORKER, ETCD, LOADBALANCE = "control_plane", "worker", "etcd", "loadbalance"
HOST_ROLES = (CONTROL_PLANE, WORKER, ETCD, LOADBALANCE)
EDGE, CLOUD = "yurt_edge", "yurt_cloud"
# Role -> yurthub's working mode.
YURT_MODES = {EDGE: "edge", CLOUD: "cloud"}
# The roles of the hosts that others point at.
ESSENTIAL_ROLES = frozenset({CONTROL_PLANE, ETCD, LOADBALANCE})
GROUPS = {
    CONTROL_PLANE: (CONTROL_PLANE, "master", "masters", "kube_control_plane", "kube_master"),
    WORKER: (WORKER, "workers", "kube_node"),
    ETCD: (ETCD, "etcds"),
    LOADBALANCE: (LOADBALANCE, "ex_lb"),
    EDGE: (EDGE,),
    CLOUD: (CLOUD,),
}


def role_named(value: object) -> str:
    role_of = {alias: role for role, aliases in GROUPS.items() for alias in aliases}
    return role_of[values.choice(*role_of).parse(value)]


def roles_in(group_names: Iterable[str]) -> set[str]:
    names = set(group_names)
    return {role for role, aliases in GROUPS.items() if names.intersection(aliases)}


def roles_by_host(groups: Mapping[str, Iterable[str]]) -> dict[str, set[str]]:
    roles: dict[str, set[str]] = defaultdict(set)
    for role, aliases in GROUPS.items():
        for alias in aliases:
            for host in groups.get(alias, ()):
                roles[str(host)].add(role)
    for own in roles.values():
        if own & YURT_MODES.keys() and CONTROL_PLANE not in own:
            own.add(WORKER)
    return dict(sorted(roles.items()))


def misspelt(groups: Mapping[str, Iterable[str]]) -> Iterator[tuple[str, str]]:
    """Groups that are ours but for case, hyphens or a plural, and whose hosts would go without the role."""
    known = {_plain(alias): (alias, role) for role, aliases in GROUPS.items() for alias in reversed(aliases)}
    roles = roles_by_host(groups)
    for group, hosts in groups.items():
        alias, role = known.get(_plain(group), ("", ""))
        if alias and any(role not in roles.get(host, ()) for host in hosts):
            yield group, alias


def _plain(group: str) -> str:
    return group.lower().replace("-", "").replace("_", "").removesuffix("s")


def concerned_by_join(groups: Mapping[str, Iterable[str]], named: list[str]) -> list[str]:
    """If only workers join, they and the hosts that they point at. Otherwise none: any host may be concerned."""
    roles = roles_by_host(groups)
    if not named or any(name not in roles or roles[name] & ESSENTIAL_ROLES for name in named):
        return []
    return [host for host, own in roles.items() if own & ESSENTIAL_ROLES or host in named]
