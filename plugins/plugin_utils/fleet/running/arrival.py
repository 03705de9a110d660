"""The part of a visit that is inside the run: between the surveys and the first change, with nothing in between."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ...declarations import Operation
from ...inputs import foreign
from ...planning.checks import faults
from ...planning.model import modelling
from ...planning.model.cluster import Answers, Cluster, Silence, Unreached
from ...planning.operations import status
from ...planning.plan import Controller, ForeignCluster, Plan, Refusal
from ...run.progress import Progress
from ...run.run_state import RunState
from ...settings.inventory import Inventory, listing
from ...settings.roles import CONTROL_PLANE, ETCD
from ..scheduling import machines
from ..status.store import Store
from . import sighting
from .sighting import Brief, Sighting, Stage

# Hosts without a cluster are nothing to these, or are what they are for.
_FOR_BARE_HOSTS = ("restore", "cleanup", "bundle")


def surveyed(operation: Operation, inventory: Inventory, answers: Answers, is_shared: Callable[[str], bool]) -> None:
    """Refuses machines that another cluster of the fleet holds, and those that have lost their own."""
    if not (brief := _brief()):
        return
    now, store = datetime.now(UTC), Store(Path(brief.status_dir))
    cluster = modelling.build(inventory, answers, set(answers), Controller(now, new_cluster_id=""), False)
    seen = _sighting(brief, cluster, answers, now)
    seen = replace(seen, machines={mark: host for mark, host in seen.machines.items() if not is_shared(host)})
    if earlier := sighting.read(_folder(brief)):
        seen = _after(earlier, seen)
    may_rebuild = brief.rebuilds_on == seen.members
    is_guarded = brief.exists and operation.name not in _FOR_BARE_HOSTS and not (seen.builds and brief.rebuilds_on)
    if brief.claims and (holder := machines.claim(store, brief.cluster, seen.machines, cluster)):
        seen = replace(seen, stage=Stage.TAKEN, reason=holder)
    elif is_guarded and (loss := _loss(cluster, may_rebuild)):
        seen = replace(seen, stage=Stage.WIPED, reason=loss)
    sighting.write(_folder(brief), seen)
    if seen.reason:
        raise Refusal([seen.reason])


@contextmanager
def planning() -> Iterator[None]:
    """Notes a refusal that silence alone has caused."""
    try:
        yield
    except (Refusal, foreign.Silent) as error:
        brief, seen = _sighted()
        if brief and seen and seen.stage == Stage.SURVEYED:
            # Without a member, many a check cannot pass, and not each of them says why.
            is_silence = not isinstance(error, Refusal) or seen.lacks_members or _is_silence(seen, error.problems)
            sighting.write(_folder(brief), replace(seen, stage=Stage.WAITING if is_silence else seen.stage))
        raise


def planned(plan: Plan, theirs: ForeignCluster | None) -> None:
    brief, seen = _sighted()
    if brief and seen:
        seen = replace(
            seen,
            stage=Stage.PLANNED,
            touched=seen.touched or bool(seen.answered and not plan.read_only),
            builds=seen.builds or any("credentials" in steps for steps in plan.host_steps.values()),
            owes_silent=_is_silence(seen, plan.shortfalls),
            kubernetes=[theirs.version] if theirs else seen.kubernetes,
            status=plan.status and {part: plan.status[part] for part in ("faults", "workloads")},
        )
        sighting.write(_folder(brief), seen)


def concluded(state: RunState) -> None:
    (brief, seen), progress = _sighted(), Progress(state)
    if brief and seen and seen.owes_silent and not (seen.status or progress.failures() or progress.unfinished()):
        sighting.write(_folder(brief), replace(seen, stage=Stage.OWING))


def _is_silence(seen: Sighting, messages: Sequence[str]) -> bool:
    return bool(seen.silent and messages) and all(isinstance(each, Unreached) for each in messages)


def _after(earlier: Sighting, seen: Sighting) -> Sighting:
    """One playbook may plan several times, each time for some of the hosts."""
    seen = replace(seen, machines={**earlier.machines, **seen.machines})
    if not earlier.touched:
        return seen
    is_troubled = (
        earlier.has_other_trouble or seen.has_other_trouble or not seen.silent.keys().isdisjoint(earlier.answered)
    )
    return replace(seen, touched=True, builds=earlier.builds, before=earlier.before, has_other_trouble=is_troubled)


def _sighted() -> tuple[Brief | None, Sighting | None]:
    brief = _brief()
    return brief, sighting.read(_folder(brief)) if brief else None


def _brief() -> Brief | None:
    path = os.environ.get(sighting.VARIABLE)
    return Brief(**json.loads(Path(path).read_bytes())) if path else None


def _folder(brief: Brief) -> Path:
    return Store(Path(brief.status_dir)).folder(brief.cluster)


def _sighting(brief: Brief, cluster: Cluster, answers: Answers, now: datetime) -> Sighting:
    silent = {name: each.reason for name, each in answers.items() if isinstance(each, Silence) and each.unreachable}
    servers = [host.name for host in cluster.having(CONTROL_PLANE) if host.name in answers] or list(answers)
    marks = {host.seen.machine for role in (CONTROL_PLANE, ETCD) for host in cluster.having(role) if host.survey}
    expiry = status.first_expiry(cluster.surveyed)
    return Sighting(
        at=now.isoformat(),
        channel=brief.channel,
        formed=cluster.formed,
        answered=[name for name in answers if name not in silent],
        silent=silent,
        silent_nodes=[host.node_name for host in cluster.hosts.values() if host.name in silent],
        has_other_trouble=any(isinstance(each, Silence) and not each.unreachable for each in answers.values()),
        members=hashlib.sha256(" ".join(sorted(marks)).encode()).hexdigest()[:24],
        lacks_members=any(host.name in silent for host in cluster.essential),
        is_dark=bool(silent) and silent.keys() >= set(servers),
        edge=[host.name for host in cluster.hosts.values() if host.yurt_mode],
        machines={host.seen.machine: host.name for host in cluster.surveyed if host.seen.machine},
        kubernetes=status.kubernetes_versions(cluster),
        certificate_expiry=expiry.isoformat() if expiry else "",
        before={fault.id: fault.text for fault in faults.seen(cluster, answers, now)} if cluster.formed else {},
    )


def _loss(cluster: Cluster, may_rebuild: bool) -> str:
    """While a member is silent nothing is founded anyway, and it may yet have the cluster."""
    groups = [hosts for role in (CONTROL_PLANE, ETCD) if (hosts := cluster.having(role))]
    heard = [hosts for hosts in groups if all(host.survey for host in hosts)]
    bare = {host.name for hosts in heard if not any(host.seen.identity for host in hosts) for host in hosts}
    if not (bare or cluster.formed or any(host.seen.has_etcd_data for host in cluster.surveyed)) and heard == groups:
        bare = {host.name for hosts in heard for host in hosts}
    if not bare or (may_rebuild and not cluster.formed):
        return ""
    loss = f"The cluster was built before, but {listing(bare)} no longer {'have' if len(bare) > 1 else 'has'} it."
    if left := [host.name for host in cluster.surveyed if host.seen.formed]:
        return f"{loss} It is still on {listing(left)}, where a new one can be built only after a `cleanup`."
    return loss
