"""What a host does before a reboot, and after it."""

from __future__ import annotations

import functools
from typing import Any

from ..deadline import Deadline
from ..entry import Call
from ..host.reconcile import gates, ledger, probes
from ..host.records import unproved
from ..host.services.kubelet import NodeReady
from ..host.system import kernel, process, systemd
from ..host.system.lock import host_lock


def reboot(call: Call) -> dict[str, Any]:
    """With `after`, it only awaits the services, and that only if this is not the id of the current boot."""
    boot = kernel.boot_id()
    if call.check_mode:
        return {"changed": True}
    if call.params["after"] is None:
        _go_down(call)
    elif call.params["after"] != boot:
        _await_services(call)
    return {"changed": True, "boot": boot}


def _go_down(call: Call) -> None:
    with host_lock(call.deadline):
        gates.await_spared(call.params["peers"], call.deadline)
        unproved.note_change()
        # A moment later, so that this answer gets out.
        later = ["systemd-run", "--on-active=2", "--timer-property=AccuracySec=100ms"]
        process.run([*later, "systemctl", "reboot"], call.deadline)


def _await_services(call: Call) -> None:
    for entry in ledger.load_all().values():
        checks = [probes.from_record(record) for record in entry.probes]
        # Not `gates`: at a boot, a unit may crash until another is up.
        call.deadline.wait(entry.name, functools.partial(_obstacle, entry.unit, checks, call.deadline))
    if name := call.params["node_name"]:
        call.deadline.wait("the node", NodeReady(name).problem, interval=1)


def _obstacle(unit: str, checks: list[probes.Probe], deadline: Deadline) -> str | None:
    if unit and not (state := systemd.state(unit, deadline.with_time_to_explain())).active:
        return f"its unit is {state.state}"
    return probes.first_problem(checks)
