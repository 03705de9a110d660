"""Changing who is in etcd, one member at a time. Each attempt starts from the member list, so any can be repeated."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from ...components import etcd
from ...deadline import Deadline
from ...entry import Call
from ...errors import SlipwayError
from ...host.reconcile import staging
from ...host.services.etcd_api import EtcdApi, Member, Refused


def connect(addresses: Sequence[str], pki_dir: str = etcd.PKI_DIR) -> EtcdApi:
    """A host that is about to join has its credentials still in the staging area."""
    paths = etcd.client_files(pki_dir)
    return EtcdApi(addresses, *(staging.path_for(p) if os.path.exists(staging.path_for(p)) else p for p in paths))


def answers(address: str, pki_dir: str) -> bool:
    try:
        connect([address], pki_dir).members(agreed=False)
    except Refused:
        return False
    return True


def member_at(members: Sequence[Member], address: str) -> Member | None:
    return next((member for member in members if etcd.peer_url(address) in member.peer_urls), None)


def remove_members(call: Call) -> dict[str, Any]:
    staying = call.params["staying"]
    api = connect(staying)
    changes = []
    for address in call.params["remove"]:
        if member := member_at(api.await_members(call.deadline), address):
            meant = (call.params["names"] or {}).get(address)
            if meant and member.name and member.name != meant:
                raise SlipwayError(f"The etcd member at {address} is {member.name}, not {meant}, and so it stays.")
            changes.append(f"remove the etcd member {member.name or member.id} at {address}")
            if not call.check_mode:
                remove(api, address, staying, call.deadline)
    return {"changed": bool(changes), "changes": changes}


def remove(api: EtcdApi, address: str, staying: Sequence[str], deadline: Deadline) -> None:
    def attempt() -> None:
        members = api.members()
        member = member_at(members, address)
        if member is None:
            return
        if not member.learner:
            healthy = _check_quorum(member, members)
            _hand_over(api, member, address, [each for each in healthy if etcd.address_of(each.peer_urls) in staying])
        api.call("cluster/member/remove", {"ID": member.id})

    _persist(f"etcd to remove the member at {address}", attempt, deadline)


def add_learner(api: EtcdApi, address: str, deadline: Deadline) -> None:
    def attempt() -> None:
        if member_at(api.members(), address) is None:
            api.call("cluster/member/add", {"peerURLs": [etcd.peer_url(address)], "isLearner": True})

    _persist(f"etcd to admit {address}, which needs all of its members connected", attempt, deadline)


def try_promotion(api: EtcdApi, address: str) -> str | None:
    """None once the member votes. etcd promotes only a learner that has caught up."""
    try:
        member = member_at(api.members(), address)
        if member is None:
            raise SlipwayError(f"The learner at {address} was removed from etcd while it joined.")
        if member.learner:
            api.call("cluster/member/promote", {"ID": member.id})
    except Refused as error:
        return str(error)
    return None


def _check_quorum(leaving: Member, members: Sequence[Member]) -> list[Member]:
    others = [member for member in members if member is not leaving and not member.learner]
    credentials = etcd.client_files(etcd.PKI_DIR)
    healthy = [each for each in others if not etcd.health(etcd.address_of(each.peer_urls), *credentials).problem()]
    if len(healthy) < etcd.quorum(len(others)):
        raise Refused(f"only {len(healthy)} of the other {len(others)} members are healthy, which is no quorum")
    return healthy


def _hand_over(api: EtcdApi, member: Member, address: str, heirs: list[Member]) -> None:
    """A leader that is simply removed leaves the cluster without one for an election."""
    if heirs and api.call("maintenance/status", {}).get("leader") == member.id:
        api.call("maintenance/transfer-leadership", {"targetID": heirs[0].id}, address)


def _persist(awaited: str, attempt: Callable[[], None], deadline: Deadline) -> None:
    def obstacle() -> str | None:
        try:
            attempt()
        except Refused as error:
            return str(error)
        return None

    deadline.wait(awaited, obstacle)
