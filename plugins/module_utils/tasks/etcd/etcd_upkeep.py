"""Giving back the space that etcd no longer uses, one member at a time."""

from __future__ import annotations

from typing import Any

from ...components import etcd
from ...deadline import Deadline
from ...entry import Call
from ...errors import SlipwayError
from ...host.reconcile import gates
from ...host.reconcile.resources import Peers
from ...host.services.etcd_api import EtcdApi, Refused
from .etcd_members import connect

MIB = 1024 * 1024


def keep_up(call: Call) -> dict[str, Any]:
    members, deadline = call.params["members"], call.deadline
    if call.check_mode:
        return {"changed": True}
    api = connect(members)
    listed = [member.id for member in api.await_members(deadline)]
    raised = api.call("maintenance/alarm", {}).get("alarms", [])
    alarms = [each for each in raised if each["alarm"] == "NOSPACE"]
    # Recovered data brings along the alarms of the old members, and nothing can be written under one.
    inherited = [each for each in raised if call.params["inherits"] and each.get("memberID") not in listed]
    inherited = [each for each in inherited if each not in alarms]
    for alarm in inherited:
        api.call("maintenance/alarm", {**alarm, "action": "DEACTIVATE"})
    if alarms:
        _compact(api, members[0], deadline)
    due = sorted(members if alarms else call.params["defragment"], key=lambda address: api.status(address)["leads"])
    for address in due:
        # Under an alarm no member counts as healthy, and nothing can be written anyway.
        if not alarms:
            others = [_health(other) for other in members if other != address]
            gates.await_peers("etcd", Peers(others, min(etcd.quorum(len(members)), len(others))), deadline)
        api.call("maintenance/defragment", {}, address, deadline.remaining())
    size = max(api.status(address)["size"] for address in members)
    if alarms and size >= call.params["quota"]:
        raise SlipwayError(
            f"etcd still holds {size // MIB} MiB, and its quota is {call.params['quota'] // MIB} MiB. "
            "Raise quota-backend-bytes in slipway_etcd_args."
        )
    for alarm in alarms:
        api.call("maintenance/alarm", {**alarm, "action": "DEACTIVATE"})
    gates.await_probes("etcd", [_health(address) for address in due], deadline, deadline.own_limit(60))
    changes = [*(f"defragment {address}" for address in due), *(["clear the space alarm"] if alarms else [])]
    changes += [f"clear the alarm {each['alarm']}" for each in inherited]
    warnings = [f"The old etcd had raised the alarm {each['alarm']}. Check the data." for each in inherited[:1]]
    return {"changed": bool(changes), "changes": changes, "warnings": warnings}


def _health(address: str) -> Any:
    return etcd.health(address, *etcd.client_files(etcd.PKI_DIR))


def _compact(api: EtcdApi, address: str, deadline: Deadline) -> None:
    try:
        request = {"revision": api.status(address)["revision"], "physical": True}
        api.call("kv/compaction", request, address, deadline.remaining())
    except Refused as error:
        if "has been compacted" not in str(error):
            raise
