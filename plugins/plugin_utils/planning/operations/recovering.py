"""Planning `recover`: the newest data becomes a cluster of one member, which the others join as they would any."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from ....module_utils import layout
from ....module_utils.agents.backup import BEFORE_RESTORE, name_of
from ....module_utils.components.etcd import quorum
from ....module_utils.components.pieces.checks import is_address
from ....module_utils.tasks.backups.restore import STOPPED
from ...settings.inventory import listing
from ...settings.roles import ETCD
from ...settings.values import version_key
from ..checks import cluster_checks, confirming, host_checks
from ..model import backup_policy, epochs, exposure, keyring, membership
from ..model.cluster import Answers, Cluster, Host
from ..plan import Controller, Plan, Work
from ..work import upkeep
from . import converging, restoring, saving

# The term and index at which the log of a new cluster of one member ends, until that starts.
UNSTARTED = [1, 1]


def plan(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    marked = [host for host in cluster.surveyed if host.seen.unfinished_recovery]
    cluster = _with_hosts(cluster, [_changed(host, unfinished_recovery=False) for host in marked])
    if first := [*host_checks.unfit(cluster, answers), *_unfit(cluster)]:
        problems += first
        return Plan(cluster)
    cluster = _with_suspects(cluster)
    swapped = next((host for host in marked if _log(host).get("end") == UNSTARTED and not host.outdated), None)
    if swapped or (marked and _witnesses(cluster)):
        return _finish(cluster, swapped, answers, controller, problems)
    survivor = max(_candidates(cluster), key=_rank, default=None)
    if needless := _why_needless(cluster, bool(marked)):
        problems.append(needless)
    elif survivor is None:
        problems.append(_no_survivor(cluster))
    else:
        problems += [*_unconfirmed(cluster, _unheard(cluster)), *_unable(survivor)]
        return _recover(cluster, survivor, answers, controller, problems)
    return Plan(cluster)


def _unfit(cluster: Cluster) -> Iterator[str]:
    if not cluster.formed:
        yield "None of the hosts that answered is in a cluster. To put a backup on them, use `restore`."
    elif not (cluster.manages_etcd and (cluster.record or {})["manages_etcd"]):
        yield "The cluster's etcd is external, so Slipway cannot recover it."
    else:
        yield from (*cluster_checks.renaming(cluster), *confirming.refusals(cluster))


def _log(host: Host) -> dict[str, Any]:
    return host.seen.etcd_log or {}


def _holders(cluster: Cluster) -> list[Host]:
    ours = (host for host in cluster.having(ETCD) if host.survey and (host.seen.identity or {}).get("id") == cluster.id)
    return [host for host in ours if host.seen.has_etcd_data]


def _candidates(cluster: Cluster) -> list[Host]:
    return [host for host in _holders(cluster) if "end" in _log(host)]


def _with_suspects(cluster: Cluster) -> Cluster:
    """A member's alarm shows while any member runs, but its id only while it does itself."""
    statuses = {host.name: host.seen.etcd_status or {} for host in cluster.surveyed}
    corrupt = {
        each["member"] for own in statuses.values() for each in own.get("alarms", ()) if each["alarm"] == "CORRUPT"
    }
    hosts = (host for host in _candidates(cluster) if host.seen.etcd_damage or statuses[host.name].get("id") in corrupt)
    return _with_hosts(cluster, [_changed(host, etcd_log={**_log(host), "suspect": True}) for host in hosts])


def _is_suspect(host: Host) -> bool:
    return bool(_log(host).get("suspect"))


def _rank(host: Host) -> tuple[Any, ...]:
    """Within one cluster, as Raft would vote: a later term beats a longer log."""
    epoch = (host.seen.etcd_origin or {}).get("epoch", 0) if host.outdated else 0
    return not host.outdated, epoch, not _is_suspect(host), _log(host)["end"], not _log(host)["lacks_room"]


def _unheard(cluster: Cluster) -> list[str]:
    """The members whose data may be newer, and cannot be looked at."""
    members = (host for host in cluster.having(ETCD) if not cluster.is_new(host))
    return [
        *(host.name for host in members if host.survey is None or membership.absent_disk(host)),
        *_displaced(cluster),
    ]


def _displaced(cluster: Cluster) -> list[str]:
    """The addresses of members whose names other machines have taken."""
    return sorted(membership.voters(cluster).keys() - {host.address for host in cluster.hosts.values()})


def _witnesses(cluster: Cluster) -> list[str]:
    """Who sees a quorum, in words. That of outdated members does not count."""
    ours = [host for host in cluster.surveyed if (host.seen.identity or {}).get("id") == cluster.id]
    surveys = [host.seen for host in ours]
    found = [
        f"{host.name} "
        + ("is in it" if address == host.address else f"finds it at {membership.names(cluster, [address])}")
        for host in ours
        for address, origin in host.seen.etcd_quorums.items()
        if not epochs.is_outdated(origin, cluster.epoch, surveys)
    ]
    # The proxy of one that has missed a recovery may lead to outdated members.
    informed = (host for host in ours if (host.seen.identity or {}).get("epoch", 0) == cluster.epoch)
    is_clear = not any(host.outdated for host in ours)
    return found or [
        f"{h.name} reaches an API server that is ready" for h in informed if h.seen.reaches_api and is_clear
    ]


def _why_needless(cluster: Cluster, is_begun: bool) -> str:
    silent = listing(host.name for host in cluster.having(ETCD) if host.survey is None)
    if witnesses := _witnesses(cluster):
        unreached = f" The controller does not reach {silent}: mend that, or `delete` what is lost." * bool(silent)
        return (
            f"etcd has a quorum ({witnesses[0]}), so there is nothing to recover. `site` rebuilds members.{unreached}"
        )
    voters = membership.voters(cluster)
    able = [host.name for host in membership.holding_data(cluster) if "fault" not in _log(host)]
    if len(able) >= quorum(len(voters)) and not is_begun:
        return (
            f"{listing(able)}: these have their data, and are enough for a quorum, which loses nothing. Run `site`, "
            "which starts them, and `recover` only if they then find none. If one can never run, move its data away."
        )
    return ""


def _no_survivor(cluster: Cluster) -> str:
    faults = "".join(f" {host.name}'s log is damaged: {_log(host).get('fault')}." for host in _holders(cluster))
    unheard = listing(_unheard(cluster))
    way_out = f"Bring back one of {unheard}; if they are lost, use `restore`." if unheard else "Use `restore`."
    return f"No etcd member that answered has data to recover.{faults} {way_out}"


def _unconfirmed(cluster: Cluster, unheard: list[str]) -> Iterator[str]:
    name, words = cluster.settings.cluster_name, keyring.named_in(cluster.settings.confirm)
    named = {word: cluster.find(word) for word in words if word.lower() != name}
    for word in (word for word, host in named.items() if host is None and not is_address(word)):
        yield f"slipway_confirm names {word}, which is neither the cluster {name} nor one of its hosts."
    hosts = {*words, *(host.name for word in words if (host := cluster.find(word)))}
    setting = f"`-e slipway_confirm={','.join([name, *unheard])}`"
    if missing := [each for each in unheard if each not in hosts]:
        yield (
            f"{listing(missing)}: the data of these etcd members cannot be reached. It may be newer, and they may "
            "still serve where this run cannot see. Bring them back if you can. If they are lost, make sure that they "
            f"are off, and add {setting}."
        )
    elif len(named) == len(set(words)):
        yield f"recover makes a new etcd from one member's data, and may lose writes. To go on, add {setting}."


def _unable(survivor: Host) -> Iterator[str]:
    if shortage := _log(survivor)["lacks_room"]:
        yield f"{survivor.name}: it has the newest data, but no room for the copy: {shortage}. Make room."
    if (version := survivor.seen.version_of("etcd")) and version_key(version) < (3, 5, 10):
        yield (
            f"{survivor.name}: recover needs etcd 3.5.10 or later, and it has {version}. Use `restore`, with a later "
            "slipway_etcd_version."
        )


def _changed(host: Host, **fields: Any) -> Host:
    return replace(host, survey=replace(host.seen, **fields))


def _with_hosts(cluster: Cluster, changed: list[Host]) -> Cluster:
    hosts = {**cluster.hosts, **{host.name: host for host in changed}}
    return replace(cluster, hosts=hosts, key_holders=[hosts[host.name] for host in cluster.key_holders])


def _with_only(cluster: Cluster, survivor: Host) -> Cluster:
    """As it is once all has stopped, and the survivor's data is swapped."""
    survivor = replace(_changed(cluster.hosts[survivor.name], has_etcd_data=True, etcd_damage=""), outdated=False)
    cluster = _with_hosts(cluster, [survivor])
    stopped = _with_hosts(cluster, [epochs.stopped(host, STOPPED) for host in cluster.surveyed])
    return replace(stopped, etcd_members={survivor.address: {"name": survivor.node_name, "learner": False}})


def _converge(cluster: Cluster, epoch: int, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    members = (host for host in cluster.hosts.values() if ETCD in host.roles and not cluster.is_new(host))
    voters = membership.voters(cluster)
    lost = [
        replace(h, lost=h.lost or epoch, selected=False)
        for h in members
        if h.survey is None and h.address not in voters
    ]
    result = converging.converge(_with_hosts(cluster, lost), answers, controller, problems, restoring.API_STEPS)
    if problems:
        return result
    upkeep.add_inherited_alarms(result)
    for host in result.cluster.having(ETCD):
        if host.survey:
            result.add(host, "restore_finish", Work(_meant(cluster, host), ["end the recovery, once all is healthy"]))
    if lost:
        count = len(result.cluster.having(ETCD))
        remaining = f"Until they are replaced or back, etcd has {count} member{'s' * (count > 1)}."
        result.advice.append(f"{restoring.keep_off(cluster, [host.name for host in lost])} {remaining}")
    return result


def _meant(cluster: Cluster, host: Host) -> dict[str, Any]:
    return {"cluster_id": cluster.id, "node_name": host.node_name}


def _finish(
    cluster: Cluster, swapped: Host | None, answers: Answers, controller: Controller, problems: list[str]
) -> Plan:
    """The data is chosen, and may have taken writes since, so it stays."""
    problems += _unconfirmed(cluster, [])
    result = _converge(
        _with_only(cluster, swapped) if swapped else cluster, cluster.epoch, answers, controller, problems
    )
    result.heading = "finish the recovery"
    if swapped and not swapped.seen.has_etcd_data:
        result.add(swapped, "recover_swap", Work(_meant(cluster, swapped), ["swap etcd's data"]))
    return result


def _recover(cluster: Cluster, survivor: Host, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    # Nothing says what became of the machines that bare ones have replaced.
    cluster = exposure.noting(cluster, [host.node_name for host in cluster.surveyed if converging.is_bare(host)])
    new = restoring.founding(cluster, [survivor], controller)
    result = _converge(_with_only(cluster, survivor), new["epoch"], answers, controller, problems)
    result.heading = f"recover etcd from the data of {survivor.name}"
    if problems:
        return result
    lender, now = backup_policy.of(result.cluster).lender, controller.now.timestamp()
    name = name_of(BEFORE_RESTORE, now, bool(lender or cluster.settings.backup_passphrase))
    for host in (host for host in cluster.surveyed if host.is_node or ETCD in host.roles):
        end = None if host.outdated else _log(host).get("end")
        # All stop anyway, and the survivor's data may be outdated itself.
        result.host_steps.get(host.name, {}).pop("etcd_outdate", None)
        if "etcd" in host.seen.host.ledger:
            known = {"members": host.seen.etcd_members, "suspect": _is_suspect(host)} if end else None
            result.add(host, "recover_hold", Work({**_meant(cluster, host), "end": end, "known": known}, ["stop etcd"]))
        if host.seen.host.ledger.keys() & set(STOPPED):
            result.add(host, "recover_stop", Work(_meant(cluster, host), ["stop its services"]))
    own = {**_meant(cluster, survivor), "end": None if survivor.outdated else _log(survivor)["end"]}
    unpacking = {
        **new,
        "name": survivor.node_name,
        "keep_as": {"name": name, "versions": saving.running_versions(cluster)},
        "lenders": restoring.add_lenders(result, lender),
    }
    reasons = [f"keep its data as {name}", "make a new cluster from all of its log"]
    result.add(survivor, "recover_unpack", Work({**own, **unpacking}, reasons))
    result.add(survivor, "recover_swap", Work(own, ["swap etcd's data"]))
    restoring.add_epoch(result, new["epoch"])
    result.warnings += (losses := list(_losses(cluster, survivor)))
    result.advice[:0] = [*losses, f"The data that was recovered is kept as {layout.BACKUP_DIR}/{name}."]
    if displaced := _displaced(cluster):
        result.advice.append(f"Keep {listing(displaced)} off, and wipe them: other hosts have their names now.")
    return result


def _losses(cluster: Cluster, survivor: Host) -> Iterator[str]:
    """A write was acknowledged once a quorum had it, so it is lost only if as many members are."""
    written = f"{datetime.fromtimestamp(_log(survivor)['written'], UTC):%Y-%m-%d %H:%M:%S} UTC"
    voters = membership.voters(cluster)
    sound = {host.address for host in _candidates(cluster) if not (host.outdated or _is_suspect(host))}
    gone = voters.keys() - sound
    others = membership.names(cluster, gone)
    if _is_suspect(survivor):
        yield f"etcd has found {survivor.name}'s data damaged, but it is the best there is. A backup may be better."
    if survivor.outdated:
        yield (
            f"{survivor.name}'s data is from before the cluster was last restored or recovered. Its log was last "
            f"written at {written}, and all that the cluster has written since is lost. A backup may be newer."
        )
    elif len(gone) < quorum(len(voters)) and survivor.address in sound:
        yield f"No acknowledged write is lost: none could be made without {survivor.name} or a member that has less."
    else:
        yield (
            f"{survivor.name}'s log was last written at {written}. Any write that only {others} had is lost: "
            f"all after that time, and any that had not yet reached {survivor.name}. Repeat the changes of that time, "
            "above all those that took access away."
        )
