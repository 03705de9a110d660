"""The cluster's keys, file by file: the ledgers say what each must be, and any control-plane host may have it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from ....module_utils import layout
from ....module_utils.components import trust
from ....module_utils.host.reconcile.resources import digest_of
from ...pki import authority, certificates, rotation
from ...pki.rotation import Mark
from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE
from .cluster import Cluster, Host, Keys

EMPTY = digest_of("")
# An operator may change these. If ledgers with one serial disagree on one, as after a machine's snapshot, nothing
# tells the newer.
LASTING = (layout.ENCRYPTION_CONFIG, layout.SERVICE_ACCOUNT_KEY, layout.SERVICE_ACCOUNT_PUBLIC_KEY)


def gathered(cluster: Cluster, accepted: Collection[str]) -> Cluster:
    """The cluster with its keys, or with the files that stand in the way. `accepted` may be as they now are."""
    paths, hosts = _paths(cluster), _keepers(cluster)
    editions = _editions(hosts, paths)
    if not editions:
        return cluster
    whole = [edition for edition in editions if not _spoiled(hosts, edition[1])]
    rivals = [digests for mark, digests in whole if mark == whole[0][0]]
    if disputed := [path for path in LASTING if len({digests[path] for digests in rivals}) > 1]:
        return replace(cluster, spoiled_keys={path: _held(hosts, path) for path in disputed})
    mark, wanted = (whole or editions)[0]
    spoiled = _spoiled(hosts, wanted)
    taken = {path: next(iter(spoiled[path].values())) for path in acceptable(spoiled) if path in accepted}
    if spoiled.keys() - taken.keys():
        return replace(cluster, spoiled_keys=spoiled)
    wanted = {**wanted, **taken}
    sources = {path: [host.name for host in hosts if host.seen.host.digest(path) == wanted[path]] for path in paths}
    shares = {host.name: sum(host.name in names for names in sources.values()) for host in hosts}
    holders = sorted((h for h in hosts if shares[h.name]), key=lambda h: (-shares[h.name], not h.seen.formed, h.name))
    public = {
        path: cluster.hosts[names[0]].seen.certificates.get(path, "")
        for path, names in sources.items()
        if path.endswith(".crt")
    }
    rebuilt = {} if sources[layout.ROTATION] else {layout.ROTATION: mark.text}
    held = {**holders[0].seen.certificates, **public}
    token_keys = cluster.hosts[sources[layout.SERVICE_ACCOUNT_PUBLIC_KEY][0]].seen.token_keys
    keys = Keys(wanted, held, mark, tuple(token_keys), sources, rebuilt, tuple(taken))
    return replace(cluster, keys=keys, key_holders=holders, spoiled_keys={})


def remains(cluster: Cluster) -> Keys | None:
    """Of keys that are not whole any more: those of the newest that some host has intact."""
    hosts = _keepers(cluster)
    for mark, wanted in _editions(hosts, _paths(cluster))[:1]:
        having = {path: [host for host in hosts if host.seen.host.digest(path) == wanted[path]] for path in wanted}
        sources = {path: [host.name for host in own] for path, own in having.items() if own}
        token_keys = next((host.seen.token_keys for host in having[layout.SERVICE_ACCOUNT_PUBLIC_KEY]), [])
        return Keys(wanted, {}, mark, tuple(token_keys), sources)
    return None


def unfinished(cluster: Cluster) -> Iterator[str]:
    mark = cluster.keys.mark if cluster.keys else Mark()
    if kind := mark.rotation:
        yield f"A rotation of {kind.subject} is at its stage `{mark.stage}`. `{kind.playbook}` finishes it."
    if mark.borrowed and not cluster.restoring:
        yield (
            "The API servers still have the encryption keys of a backup that was restored, since its data was not all "
            "rewritten. `rotate_keys` does that, and takes them away."
        )


def acceptable(spoiled: Mapping[str, Mapping[str, str]]) -> list[str]:
    return [path for path, found in spoiled.items() if len(set(found.values())) == 1]


def named_in(confirm: str) -> list[str]:
    return confirm.replace(",", " ").split()


def lenders(cluster: Cluster, host: Host | None) -> dict[str, list[str]]:
    """Other hosts -> the files to read there, since `host` lacks them."""
    found: dict[str, list[str]] = {}
    for path, names in (cluster.keys.sources if cluster.keys else {}).items():
        if names and not (host and host.name in names):
            lender = next((each.name for each in cluster.key_holders if each.name in names), names[0])
            found.setdefault(lender, []).append(path)
    return found


def refusals(cluster: Cluster) -> Iterator[str]:
    servers = cluster.having(CONTROL_PLANE)
    silent = listing(host.name for host in servers if host.survey is None)
    if cluster.keys is None and not cluster.spoiled_keys:
        members = listing(host.name for host in cluster.surveyed if host.seen.identity)
        way_out = f"Bring back {silent}; if they are lost, use `restore`." if silent else "Use `restore`."
        yield (
            f"{members}: these belong to a cluster whose keys no control-plane host that answered has. Slipway never "
            f"makes new keys for an existing cluster. {way_out}"
        )
    for path in cluster.spoiled_keys:
        yield _why_spoiled(cluster, path) + (f" {silent} may have it, but did not answer." if silent else "")
    absent = [host.name for host in servers if not (host.survey and host.selected)]
    if cluster.keys and cluster.keys.accepted and absent:
        yield (
            f"{listing(absent)}: unreachable or left out by --limit, but a change of "
            f"{listing(cluster.keys.accepted)} needs every control-plane host, or one would bring back the old file."
        )


def _why_spoiled(cluster: Cluster, path: str) -> str:
    found = cluster.spoiled_keys[path]
    if not found:
        holders = listing(host.name for host in cluster.having(CONTROL_PLANE) if host.survey)
        return f"{holders}: {path} is missing or empty. Put it back from a backup, which has it under keys/."
    if path not in acceptable(cluster.spoiled_keys):
        return (
            f"{listing(found)}: {path} was changed, and not in the same way on each. Put the file that you want on "
            "one host, and remove it from the others."
        )
    return (
        f"{listing(found)}: {path} was changed, and no host has it as it was. Undo that; or, to keep the file as it "
        f"is now, run `site` with `-e slipway_confirm={','.join(acceptable(cluster.spoiled_keys))}`."
    )


def _paths(cluster: Cluster) -> list[str]:
    return authority.paths(cluster.record["manages_etcd"]) if cluster.record else []


def _keepers(cluster: Cluster) -> list[Host]:
    """A host that has missed a restore may have keys of a later rotation, which do not open the restored data."""
    epochs = {
        host.name: record.get("epoch", 0)
        for host in cluster.having(CONTROL_PLANE)
        if host.survey and (record := host.seen.identity) and record["id"] == cluster.id
        if trust.NAME in host.seen.host.ledger
    }
    return [cluster.hosts[name] for name, epoch in epochs.items() if epoch == max(epochs.values())]


def _editions(hosts: list[Host], paths: list[str]) -> list[tuple[Mark, dict[str, str]]]:
    """What each ledger says, with the mark of its rotation. After one that was cut short, the furthest is first."""
    found = []
    for host in hosts:
        entry = host.seen.host.ledger[trust.NAME]
        digests = {path: entry.files.get(path, {}).get("digest", "") for path in paths}
        if not (all(digests.values()) or entry.salvaged):
            continue
        mark = Mark.of(host.seen.rotation) if host.seen.rotation else rotation.mark_of(digests[layout.ROTATION])
        if mark is None:
            has_two = len(certificates.blocks(host.seen.certificates.get(layout.CA, ""))) > 1
            mark = Mark(1, "trust") if has_two else Mark()
            digests[layout.ROTATION] = digest_of(mark.text)
        found.append(((-mark.serial, entry.salvaged, not host.seen.formed, host.name), mark, digests))
    found.sort(key=lambda each: each[0])
    # A salvaged ledger only repeats the disk. Neighbouring stages trust each other, but no others do.
    return [
        (mark, digests)
        for rank, mark, digests in found
        if mark.serial >= found[0][1].serial - 1 and rank[1] <= found[0][0][1]
    ]


def _spoiled(hosts: list[Host], wanted: dict[str, str]) -> dict[str, dict[str, str]]:
    found = {path: _held(hosts, path) for path in wanted if path != layout.ROTATION}
    return {path: digests for path, digests in found.items() if wanted[path] not in digests.values()}


def _held(hosts: list[Host], path: str) -> dict[str, str]:
    return {host.name: digest for host in hosts if (digest := host.seen.host.digest(path)) and digest != EMPTY}
