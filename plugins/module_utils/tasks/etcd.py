"""The `etcd` module's work."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from typing import Any

from .. import layout
from ..components import etcd
from ..deadline import UNDO_SECONDS, Deadline
from ..entry import Call
from ..errors import SlipwayError
from ..host import gates, ledger, mounts, systemd
from ..host.etcd_api import EtcdApi
from ..host.lock import host_lock
from ..host.reconciler import Reconciler
from ..host.resources import Component
from ..host.snapshot import Snapshot
from . import etcd_members
from .component import reconcile, spec_of

MEMBER_DATA = f"{layout.ETCD_DATA_DIR}/member"


def manage(call: Call) -> dict[str, Any]:
    present = call.params["state"] == "present"
    changes = _join(call) if present and call.params["join"] and not call.check_mode else []
    result = reconcile(call, etcd.NAMES, lambda: _components(call), marks_formed=True)
    changes += result["changes"]
    if not present and call.params["delete_data"] and os.path.isdir(MEMBER_DATA):
        if not call.check_mode:
            mounts.remove_directory(MEMBER_DATA)
            with contextlib.suppress(OSError):  # it may be a mount point, or hold the operator's files
                os.rmdir(layout.ETCD_DATA_DIR)
        changes.append(f"delete the data in {layout.ETCD_DATA_DIR}")
    return {**result, "changed": bool(changes), "changes": changes}


def _components(call: Call) -> list[Component]:
    spec = spec_of(etcd.Spec, call.params)
    entry = ledger.load("etcd")
    has_served = entry is not None and (entry.settled or Snapshot("etcd").exists())
    founds = spec.bootstrap and not has_served and not call.params["join"]
    return etcd.components(dataclasses.replace(spec, bootstrap=founds))


def _join(call: Call) -> list[str]:
    """As a learner, which has no vote until it has caught up, so that a failed join cannot cost the quorum."""
    spec, deadline = spec_of(etcd.Spec, call.params), call.deadline
    address = spec.members[spec.name]
    others = [other for other in spec.members.values() if other != address]
    with host_lock(deadline):
        api = etcd_members.connect(others, spec.pki_dir)
        own = etcd_members.member_at(api.await_members(deadline), address)
        has_data = os.path.isdir(etcd.WRITE_AHEAD_LOG)
        if own and own.name and not has_data:
            raise SlipwayError(f"etcd still lists {own.name}, whose data is gone. Remove that member first.")
        if own and has_data and not own.learner:
            return []
        if own is None:
            _set_data_aside(deadline)
            etcd_members.add_learner(api, address, deadline)
        try:
            return [*_start_learner(api, spec, deadline), "join etcd"]
        except SlipwayError as failure:
            log = systemd.last_log("etcd")
            raise type(failure)(f"{failure}\n{log}\n{_withdraw(api, address, others)}") from None


def _set_data_aside(deadline: Deadline) -> None:
    """What a member held when it was removed is of no use to the cluster, but may be to the operator."""
    if ledger.load("etcd"):
        systemd.retire("etcd", deadline)
    if os.path.isdir(MEMBER_DATA):
        mounts.remove_directory(f"{MEMBER_DATA}.removed")
        os.rename(MEMBER_DATA, f"{MEMBER_DATA}.removed")


def _start_learner(api: EtcdApi, spec: etcd.Spec, deadline: Deadline) -> list[str]:
    # etcd insists on exactly the members of this moment.
    addresses = [etcd.address_of(member.peer_urls) for member in api.await_members(deadline)]
    names = {address: name for name, address in spec.members.items()}
    members = {names.get(address, f"member-{position}"): address for position, address in enumerate(addresses)}
    reconciler = Reconciler(deadline, wait=False)
    reconciler.ensure(etcd.components(dataclasses.replace(spec, members=members, bootstrap=False)))
    gates.await_running("etcd", lambda: etcd_members.try_promotion(api, spec.members[spec.name]), deadline, 3600)
    return reconciler.changes


def _withdraw(api: EtcdApi, address: str, others: list[str]) -> str:
    allowance = Deadline(UNDO_SECONDS)
    try:
        own = etcd_members.member_at(api.await_members(allowance), address)
        if own and not own.learner:
            return "The member has its vote; run again to finish."
        systemd.retire("etcd", allowance)
        etcd_members.remove(api, address, others, allowance)
    except SlipwayError as failure:
        return f"The learner is still listed, which does no harm: {failure}"
    return "The learner was withdrawn, and etcd is as it was."
