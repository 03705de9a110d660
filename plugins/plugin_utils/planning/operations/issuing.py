"""Planning `kubeconfig`: a credential for a person or a job, or the end of one."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils import layout
from ....module_utils.kube.grants import NO_ROLE
from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE
from ..checks import cluster_checks, confirming
from ..model import identities, keyring
from ..model.cluster import Answers, Cluster
from ..model.serving import api_servers
from ..plan import Controller, Plan, Work
from ..work import cluster_steps, key_steps


def plan(cluster: Cluster, _answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    settings = cluster.settings
    user, role, groups = settings.user, settings.user_role, list(dict.fromkeys(settings.user_groups))
    issues = role != NO_ROLE
    heading = f"issue a kubeconfig for {user}" if issues else f"take the role of {user} away"
    result = Plan(cluster, heading, read_only=True)
    problems += list(_of_variables(cluster, controller, issues, problems))
    problems += [*cluster_checks.renaming(cluster), *confirming.refusals(cluster)]
    servers = api_servers(cluster, check_mode=True)
    if not cluster.formed:
        problems.append("None of the hosts that answered is in a cluster. Run `site` first.")
    elif not servers:
        problems.append("No API server is serving. Run `site` first.")
    elif issues and cluster.keys is None:
        problems += keyring.refusals(cluster)
    if problems:
        return result
    arguments = {"user": user, "role": role, "namespace": settings.user_namespace, "life": settings.user_life}
    file = None
    if issues and cluster.keys:
        key = layout.key("ca")
        key_steps.add_lending(result, {cluster.keys.sources[key][0]: [key]})
        file = {
            "folder": controller.output_dir,
            "groups": groups,
            "ca": cluster.keys.certificates[layout.CA],
            "cluster_name": settings.cluster_name,
            "servers": cluster_steps.contexts(cluster, servers),
        }
        result.warnings += _warnings(cluster, groups)
    result.cluster_steps["user_access"] = Work({**arguments, "file": file})
    result.assign(api_server=servers[:1])
    result.advice += [] if controller.check_mode else _advice(cluster, issues)
    return result


def _of_variables(cluster: Cluster, controller: Controller, issues: bool, earlier: list[str]) -> Iterator[str]:
    settings = cluster.settings

    def is_unset(name: str) -> bool:
        return name not in cluster.given and not any(f"slipway_{name} is " in problem for problem in earlier)

    if is_unset("user"):
        yield "slipway_user is not set. Name the person or the job, such as `-e slipway_user=alice`."
    elif settings.user.lower() in _own_names(cluster):
        yield f"slipway_user is {settings.user}, which is one of the cluster's own identities. Choose another name."
    if settings.user_role.startswith("Role/") and not settings.user_namespace:
        yield f"slipway_user_role is {settings.user_role}, and a Role is in a namespace. Set slipway_user_namespace."
    if issues and controller.is_awx_job and not settings.output_dir.startswith("/"):
        yield "An AWX job's files do not last, and its output has no key. Set slipway_output_dir to a mounted path."


def _own_names(cluster: Cluster) -> set[str]:
    """Only etcd, which has a CA of its own, knows a host by its bare name."""
    leaves = (
        (host, leaf) for host in cluster.having(CONTROL_PLANE) for leaf in identities.leaves(cluster, host).values()
    )
    return {leaf.common_name for host, leaf in leaves if leaf.common_name != host.node_name}


def _warnings(cluster: Cluster, groups: list[str]) -> Iterator[str]:
    user = cluster.settings.user
    if groups:
        yield (
            f"Until it expires, the kubeconfig of {user} has all rights of the groups {listing(groups)}. Those end "
            "earlier only for the whole group, or with `rotate_ca`."
        )
    elif not cluster.settings.user_role:
        yield f"slipway_user_role is not set, so {user} has only the rights that you bind to that name yourself."
    if cluster.keys and cluster.keys.stage == "trust":
        yield "A rotation of the CAs is unfinished. This kubeconfig stops working when `rotate_ca` goes on."


def _advice(cluster: Cluster, issues: bool) -> list[str]:
    user, role = cluster.settings.user, cluster.settings.user_role
    if not issues:
        return [f"Until they expire, the kubeconfigs of {user} keep what you have bound to that name or their groups."]
    if not role:
        return [f"To take the access of {user} away, delete the bindings that you have made for it."]
    return [f"To take the role away again, run this playbook with `-e slipway_user={user} -e slipway_user_role=none`."]
