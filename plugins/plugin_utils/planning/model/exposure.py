"""The keys that a control-plane host took with it, since it left the cluster without being wiped.

The record has a fingerprint of each, and only ever grows. So records from any hosts and backups can be merged, nothing
has to be struck out when a key is replaced, and one that a restore brings back is known again.
"""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ....module_utils import layout
from ....module_utils.components.backup_schedule import PASSPHRASE
from ....module_utils.host.reconcile.changes import UNKNOWN
from ....module_utils.host.reconcile.resources import digest_of
from ...pki import certificates
from ...pki.authority import CA_SUBJECTS
from ...settings.roles import CONTROL_PLANE
from . import own_keys
from .cluster import Cluster

Entry = dict[str, Any]
LENGTH = 16
# As for an archive, so that the record is no quicker way to guess the passphrase.
ROUNDS = 600_000
WAYS = {
    PASSPHRASE: "set another slipway_backup_passphrase and run `site` first, since new backups hold the new keys",
    **dict.fromkeys(map(layout.key, CA_SUBJECTS), "run `rotate_ca`"),
    **dict.fromkeys((layout.SERVICE_ACCOUNT_KEY, layout.ENCRYPTION_CONFIG), "run `rotate_keys`"),
}
YOURS = "replace what you have supplied"


def on_record(records: Iterable[Mapping[str, Any] | None]) -> tuple[Entry, ...]:
    found = {json.dumps(each, sort_keys=True) for record in records for each in (record or {}).get("exposed", ())}
    return tuple(map(json.loads, sorted(found)))


def noting(cluster: Cluster, node_names: Collection[str]) -> Cluster:
    """With those of these hosts that are on record as control-plane hosts. They held the keys as they are now."""
    members = (cluster.record or {}).get("members", {})
    lost = [name for name in node_names if CONTROL_PLANE in members.get(name, {}).get("roles", ())]
    entries = [{"host": name, "keys": _fingerprints(cluster)} for name in lost]
    return replace(cluster, exposed=on_record([{"exposed": [*cluster.exposed, *entries]}])) if lost else cluster


def warnings(cluster: Cluster) -> Iterator[str]:
    now = _fingerprints(cluster) if cluster.exposed else {}
    held: dict[str, set[str]] = {}
    for entry in cluster.exposed:
        own = (path for path, prints in entry["keys"].items() if not set(prints).isdisjoint(now.get(path, ())))
        held.setdefault(entry["host"], set()).update(own)
    for host, found in held.items():
        if paths := [path for path in now if path in found]:
            ways = dict.fromkeys(WAYS.get(path, YOURS) for path in paths)
            yield (
                f"{host} left the cluster without being wiped, and it held these keys, which are still in use: "
                f"{', '.join(paths)}. If it may be in other hands, {'; '.join(ways)}. See docs/certificates.md."
            )


def _fingerprints(cluster: Cluster) -> dict[str, list[str]]:
    """By file. In the middle of a rotation, one has two keys."""
    if cluster.keys is None:
        return {}
    config, signer = own_keys.encryption_config(cluster), own_keys.signing_key(cluster)
    others = [PASSPHRASE, config, signer, *[layout.key("apiserver-etcd-client")] * (not cluster.manages_etcd)]
    found = {path: _of_file(cluster, path) for path in others if path and path not in cluster.keys.digests}
    for name in (name for name in CA_SUBJECTS if layout.key(name) in cluster.keys.digests):
        found[layout.key(name)] = [digest_of(block)[:LENGTH] for block in certificates.blocks(cluster.ca(name) or "")]
    ids = [each[:LENGTH] for each in cluster.keys.token_keys]
    # Even if the API servers sign with another, they trust this one.
    found[layout.SERVICE_ACCOUNT_KEY] = ids
    if config == layout.ENCRYPTION_CONFIG:
        # Nothing public tells its keys apart, but they are replaced together with the signing key.
        is_known = cluster.keys.digests[config] != UNKNOWN
        found[config] = [*ids, *[cluster.keys.digests[config][:LENGTH]] * is_known]
    return {path: prints for path, prints in found.items() if prints}


def _of_file(cluster: Cluster, path: str) -> list[str]:
    digests = {host.seen.host.digest(path) for host in cluster.having(CONTROL_PLANE) if host.survey}
    return sorted(_stretched(digest, cluster.id) for digest in digests if digest)


@functools.cache
def _stretched(digest: str, salt: str) -> str:
    return hashlib.pbkdf2_hmac("sha256", digest.encode(), salt.encode(), ROUNDS).hex()[:LENGTH]
