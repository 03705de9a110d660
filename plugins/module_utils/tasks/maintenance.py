"""What a host does around the operator's task file."""

from __future__ import annotations

from typing import Any

from ..entry import Call
from ..host.inspection import patches
from ..host.reconcile import gates
from ..host.reconcile.observation import Observation, observe
from ..host.records import maintenance, unproved
from ..host.system import systemd
from ..host.system.lock import host_lock


def gate(call: Call) -> dict[str, Any]:
    gates.await_spared(call.params["peers"], call.deadline)
    return {"changed": False}


def begin(call: Call) -> dict[str, Any]:
    if not call.check_mode:
        with host_lock(call.deadline):
            # Again, since a drain may take long.
            gate(call)
            unproved.note_change()
            maintenance.save(call.params["job"], maintenance.BEGUN)
    return {"changed": False}


def take_stock(call: Call) -> dict[str, Any]:
    """Starts the services that the tasks have stopped and, unless a reboot is due, restarts those they upgraded."""
    reasons = patches.reasons_to_reboot(call.deadline)
    if call.check_mode:
        return {"changed": False, "reboot": reasons, "drift": []}
    with host_lock(call.deadline):
        host = observe(call.deadline)
        units = [entry.unit for entry in host.ledger.values() if entry.unit]
        stopped = [unit for unit in units if host.units[unit].state in ("inactive", "failed")]
        # First, and with no gate: the other members may be healthy only with this one. A later wait judges them.
        for unit in stopped:
            systemd.resume(unit)
        changes = [f"start {unit}" for unit in stopped]
        for unit in [] if reasons else units:
            if patches.runs_replaced_program(unit, call.deadline):
                gate(call)
                systemd.restart(unit, call.deadline)
                changes.append(f"restart {unit}, whose program was replaced")
    return {"changed": bool(changes), "changes": changes, "reboot": reasons, "drift": drift(host)}


def drift(host: Observation) -> list[str]:
    entries = host.ledger.values()
    missing = {name for entry in entries for name in entry.needs_packages} - set(host.packages)
    changed = {path for entry in entries for path in entry.files if not host.intact(path)}
    return [*(f"the package {name}" for name in sorted(missing)), *sorted(changed)]


def note(call: Call) -> dict[str, Any]:
    if not call.check_mode:
        maintenance.save(call.params["job"], call.params["stage"])
    return {"changed": False}
