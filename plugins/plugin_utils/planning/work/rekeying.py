"""The steps that move Secrets and tokens off an old key, in `rotate_keys` and after a restore."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils import layout
from ...settings.roles import CONTROL_PLANE
from ..model import own_keys, restored
from ..model.cluster import Cluster
from ..model.serving import api_servers
from ..plan import Backup, Plan, Work
from ..specs import backup_specs

CLIENT = "apiserver-etcd-client"


def signs(cluster: Cluster) -> bool:
    """Whether the API servers sign with the key that Slipway keeps."""
    return own_keys.signing_key(cluster) == layout.SERVICE_ACCOUNT_KEY


def add_beginning(plan: Plan, gives_back: bool, looks_ahead: bool) -> None:
    cluster = plan.cluster
    if gives_back:
        _add_rewriting(plan, "rewrite_first", "rewrite the data of the last restore")
    if looks_ahead and signs(cluster) and (serving := api_servers(cluster, check_mode=True)):
        plan.cluster_steps["foresee_tokens"] = Work(_evicting(cluster))
        plan.assign(token_lister=serving[:1])
    if not signs(cluster):
        plan.warnings.append("slipway_apiserver_args has the API servers sign with a key of yours. It is not replaced.")
    if not (config := own_keys.encryption_config(cluster)):
        plan.warnings.append("slipway_apiserver_args turns the encryption of Secrets off, so no such key is replaced.")
    elif config != layout.ENCRYPTION_CONFIG:
        plan.warnings.append(
            f"The keys in {config} are yours, and are not replaced. All that it covers is rewritten with its first "
            "key, so that you can then take the others out."
        )


def add_last_search(plan: Plan) -> None:
    """The lease is free between two passes, and a key that is dropped cannot be had back."""
    _add_rewriting(plan, "rewrite_first", "search etcd once more for values of the old keys")


def add_encryption(plan: Plan) -> None:
    _add_rewriting(plan, "rewrite", "encrypt the Secrets that are stored")


def add_replacements(plan: Plan, with_tokens: bool) -> None:
    cluster = plan.cluster
    _add_rewriting(plan, "rewrite", "rewrite every Secret, and all else that is encrypted")
    if with_tokens and signs(cluster) and cluster.keys and "api_access" in plan.cluster_steps:
        signer, *old = cluster.keys.token_keys
        plan.cluster_steps["stale_tokens"] = Work(
            {**_evicting(cluster), "signer": signer, "old": old, "trusts_others": _trusts_others(cluster)},
            ["replace the pods and the long-lived tokens that have the old key's signature"],
        )
        plan.cluster_steps["tokens_gone"] = Work({"old": old}, ["see on each node that no such token is left"])
        plan.assign(token_nodes=[host for host in cluster.surveyed if host.is_node])


def after_restore(plan: Plan, before: Cluster, backup: Backup) -> None:
    cluster, keys = plan.cluster, plan.cluster.keys
    assert keys is not None
    plan.warnings += _about_restored_keys(cluster, before, backup)
    retired = [each for each in backup.keys.token_keys if each not in keys.token_keys]
    if retired and signs(cluster) and "api_access" in plan.cluster_steps:
        reason = "give the backup's token Secrets tokens of the present key"
        plan.cluster_steps["token_secrets"] = Work({"old": retired}, [reason], separable=True)
    if keys.archived != "borrow":
        return
    _add_rewriting(plan, "rewrite", "rewrite the backup's Secrets with the present key")
    for host in cluster.having(CONTROL_PLANE):
        steps = plan.host_steps[host.name]
        # It writes the host's record too, which must be the last one that the restore has written.
        identity = steps.get("record", steps["credentials"]).arguments["identity"]
        arguments = {"identity": identity, "trust": steps["credentials"].arguments["trust"]}
        plan.add(host, "give_back", Work(arguments, ["take the backup's encryption keys away again"]))
        running = steps["control_plane"]
        plan.add(
            host, "reload_keys", Work(running.arguments, ["restart kube-apiserver without them"], owns=running.owns)
        )


def _about_restored_keys(cluster: Cluster, before: Cluster, backup: Backup) -> Iterator[str]:
    keys = cluster.keys
    assert keys is not None
    paths = (layout.SERVICE_ACCOUNT_KEY, layout.ENCRYPTION_CONFIG)
    if not cluster.key_holders and (taken := [path for path in paths if path not in keys.sources]):
        yield (
            f"No host has {' or '.join(taken)} intact, so the cluster gets the backup's. If `rotate_keys` has run "
            "since the backup was made, run it again."
        )
    elif before.keys and before.keys.mark.serial < backup.keys.mark.serial and restored.is_rotated(keys, backup):
        yield "The hosts keep their keys, which may be older than the backup's. If they are, run `rotate_keys`."


def _trusts_others(cluster: Cluster) -> bool:
    return bool(own_keys.api_flags(cluster).get("service-account-key-file"))


def _evicting(cluster: Cluster) -> dict[str, Any]:
    return {"evict": cluster.settings.restart_pods, "force": cluster.settings.drain_force}


def _add_rewriting(plan: Plan, name: str, reason: str) -> None:
    cluster = plan.cluster
    config, flags = own_keys.encryption_config(cluster), own_keys.api_flags(cluster)
    if not (config and "api_access" in plan.cluster_steps):
        return
    server = plan.hosts[plan.helpers["api_server"][0]]
    stores = [_items(flags.get("etcd-servers")) or backup_specs.backup_source(cluster, server)["etcd_endpoints"]]
    stores += [each.partition("#")[2].split(";") for each in _items(flags.get("etcd-servers-overrides"))]
    files = {
        "etcd-cafile": layout.ETCD_CA,
        "etcd-certfile": layout.certificate(CLIENT),
        "etcd-keyfile": layout.key(CLIENT),
    }
    arguments = {
        "config": config,
        "stores": stores,
        "credentials": [flags.get(flag) or path for flag, path in files.items()],
        "root": flags.get("etcd-prefix") or "/registry",
        # Another's etcd may have other users.
        "compacts": cluster.manages_etcd,
    }
    plan.cluster_steps[name] = Work(arguments, [reason])


def _items(value: Any) -> list[str]:
    return [item for each in (value if isinstance(value, list) else [value or ""]) for item in each.split(",") if item]
