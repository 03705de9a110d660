"""The `etcd` module's work."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import time
from typing import Any

from ...components import etcd
from ...deadline import Deadline
from ...entry import Call
from ...errors import DeadlineExceeded, SlipwayError
from ...host.reconcile import gates, ledger, moving
from ...host.reconcile.reconciler import Reconciler
from ...host.reconcile.resources import Component
from ...host.reconcile.snapshot import Snapshot
from ...host.records import kept, placement
from ...host.services import etcd_data
from ...host.services.etcd_api import EtcdApi
from ...host.system import mounts, systemd
from ...host.system.lock import host_lock
from ..component import reconcile, spec_of
from . import etcd_members


def manage(call: Call) -> dict[str, Any]:
    present = call.params["state"] == "present"
    changes = _join(call) if present and call.params["join"] and not call.check_mode else []
    try:
        result = _reconcile(call)
    except SlipwayError as failure:
        # A member that was only stopped shows its damage no sooner than now.
        may_rebuild = present and call.params["from_plan"] and not (changes or isinstance(failure, DeadlineExceeded))
        if not (damage := etcd_data.damage() if may_rebuild and _keeps_failing(call) else ""):
            raise
        changes = _rebuild(call, damage)
        # The plan has not named this.
        result = {**_reconcile(call), "warnings": [f"{call.params['name']}: {'; '.join(changes[:2])}."]}
    changes += result["changes"]
    if not present and call.params["delete_data"] and os.path.isdir(data := etcd_data.member()):
        if ledger.load("etcd") is None and systemd.state("etcd", call.deadline).active:
            raise SlipwayError(f"An etcd.service that Slipway did not install is running, so {data} stays.")
        if not call.check_mode:
            mounts.remove_directory(data)
            placement.forget("etcd")
            with contextlib.suppress(OSError):  # it may be a mount point, or hold the operator's files
                os.rmdir(os.path.dirname(data))
        changes.append(f"delete the data in {os.path.dirname(data)}")
    return {**result, "changed": bool(changes), "changes": changes}


def _reconcile(call: Call) -> dict[str, Any]:
    return reconcile(call, etcd.NAMES, lambda: _components(call), marks_formed=True)


def _keeps_failing(call: Call) -> bool:
    """A member that answers has opened its data, whatever an earlier start died of."""
    spec = spec_of(etcd.Spec, call.params)
    return not (call.check_mode or spec.bootstrap or etcd_members.answers(spec.members[spec.name], spec.pki_dir))


def _rebuild(call: Call, damage: str) -> list[str]:
    spec = spec_of(etcd.Spec, call.params)
    address = spec.members[spec.name]
    others = [other for other in spec.members.values() if other != address]
    cause = f"etcd's data in {etcd_data.member()} is damaged ({damage})"
    if shortage := etcd_data.lack_of_room():
        raise SlipwayError(f"{cause}. To rebuild it, make room: {shortage}.")
    down = [each for each in others if etcd.health(each, *etcd.client_files(spec.pki_dir)).problem()]
    if len(others) - len(down) < etcd.quorum(len(spec.members)):
        way_out = f"Bring back {', '.join(down)}, or else use `recover`" if down else "Use `restore`"
        raise SlipwayError(f"{cause}, and no quorum of other members can rebuild it. {way_out}.")
    with host_lock(call.deadline):
        systemd.retire("etcd", call.deadline)
        etcd_members.remove(etcd_members.connect(others, spec.pki_dir), address, others, call.deadline)
    return [f"rebuild the member from the others: {cause}", *_join(call)]


def _spec(call: Call) -> etcd.Spec:
    """Unless a folder is named, the data stays where it is."""
    spec = spec_of(etcd.Spec, call.params)
    return dataclasses.replace(spec, data_dir=spec.data_dir or etcd_data.folder())


def _components(call: Call) -> list[Component]:
    spec = _spec(call)
    entry = ledger.load("etcd")
    has_served = entry is not None and (entry.settled or entry.salvaged or Snapshot("etcd").exists())
    founds = spec.bootstrap and not has_served and not call.params["join"]
    return etcd.components(dataclasses.replace(spec, bootstrap=founds))


def _join(call: Call) -> list[str]:
    """As a learner, which has no vote until it has caught up, so that a failed join cannot cost the quorum."""
    spec, deadline = _spec(call), call.deadline
    address = spec.members[spec.name]
    others = [other for other in spec.members.values() if other != address]
    with host_lock(deadline):
        moving.require("etcd", spec.data_dir)
        api = etcd_members.connect(others, spec.pki_dir)
        own = etcd_members.member_at(api.await_members(deadline), address)
        has_data = etcd_data.is_there()
        if own and own.name and not has_data:
            raise SlipwayError(f"etcd still lists {own.name}, whose data is gone. Remove that member first.")
        if own and has_data and not own.learner:
            return []
        changes = []
        if own is None:
            moving.start_afresh("etcd", spec.data_dir)
            changes += _set_data_aside(deadline)
            etcd_members.add_learner(api, address, deadline)
        try:
            return [*changes, *_start_learner(api, spec, call.params.get("kept"), deadline), "join etcd"]
        except SlipwayError as failure:
            log = systemd.last_log("etcd")
            outcome = _withdraw(api, address, others, deadline.for_undoing())
            raise type(failure)(f"{failure}\n{log}\n{outcome}") from None


def _set_data_aside(deadline: Deadline) -> list[str]:
    """What a member held when it was removed is of no use to the cluster, but may be to the operator."""
    if ledger.load("etcd"):
        systemd.retire("etcd", deadline)
    if not os.path.isdir(data := etcd_data.member()):
        return []
    aside = f"{data}.removed"
    # What an earlier attempt set aside may be the only data worth having.
    if os.path.lexists(aside):
        aside += time.strftime("-%Y%m%dT%H%M%SZ", time.gmtime())
    os.rename(data, aside)
    return [f"move the old data to {aside}"]


def _start_learner(api: EtcdApi, spec: etcd.Spec, settings: dict[str, str] | None, deadline: Deadline) -> list[str]:
    # etcd insists on exactly the members of this moment.
    addresses = [etcd.address_of(member.peer_urls) for member in api.await_members(deadline)]
    names = {address: name for name, address in spec.members.items()}
    members = {names.get(address, f"member-{position}"): address for position, address in enumerate(addresses)}
    reconciler = Reconciler(deadline, wait=False)
    learner = etcd.components(dataclasses.replace(spec, members=members, bootstrap=False))
    reconciler.ensure(kept.attached(learner, settings))
    gates.await_running(
        "etcd", lambda: etcd_members.try_promotion(api, spec.members[spec.name]), deadline, deadline.own_limit(3600)
    )
    return reconciler.changes


def _withdraw(api: EtcdApi, address: str, others: list[str], allowance: Deadline) -> str:
    try:
        own = etcd_members.member_at(api.await_members(allowance), address)
        if own and not own.learner:
            return "The member has its vote; run again to finish."
        systemd.retire("etcd", allowance)
        etcd_members.remove(api, address, others, allowance)
    except SlipwayError as failure:
        return f"The learner is still listed, which does no harm: {failure}"
    return "The learner was withdrawn, and etcd is as it was."
