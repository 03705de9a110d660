"""The `kubelet_redirect` module's work."""

from __future__ import annotations

import contextlib
from typing import Any

from ...components import kubelet_redirect as redirect
from ...components import yurthub
from ...deadline import Deadline
from ...entry import Call
from ...errors import SlipwayError
from ...host.reconcile import gates, installation, ledger
from ...host.reconcile.reconciler import Reconciler
from ...host.reconcile.snapshot import Snapshot
from ...host.records import unproved
from ...host.services import kubelet, pods
from ...host.services.kubelet import NodeReady
from ...host.system import systemd
from ...host.system.lock import host_lock


def manage(call: Call) -> dict[str, Any]:
    reconciler = Reconciler(call.deadline, call.check_mode, wait=False)
    with contextlib.nullcontext() if call.check_mode else host_lock(call.deadline):
        (_redirect if call.params["state"] == "present" else _direct)(call, reconciler)
    return reconciler.result()


def _redirect(call: Call, reconciler: Reconciler) -> None:
    deadline, seconds = call.deadline, call.params["ready_seconds"]
    if problems := kubelet.obstacles(deadline):
        if call.check_mode and call.params["from_plan"]:
            return  # an earlier step of the run would have installed the kubelet
        raise SlipwayError(f"The kubelet was left as it is: {'; '.join(problems)}.")
    start = kubelet.start_line(deadline, ignoring=redirect.DROP_IN)
    component = redirect.component(start, kubelet.version(start))
    before = ledger.load(redirect.NAME)
    if not call.check_mode:
        try:
            gates.await_probes("yurthub", [yurthub.READY], deadline, seconds)
        except SlipwayError as failure:
            raise type(failure)(f"The kubelet was left as it is. {failure}") from None
    reconciler.ensure([component])
    if not reconciler.changes and before and before.settled and not redirect.REDIRECTED.problem():
        return
    reconciler.changes.append("restart the kubelet")
    if call.check_mode:
        return
    unproved.note_change()
    try:
        systemd.reload(deadline)
        systemd.restart("kubelet", deadline)
        gates.await_health(
            "kubelet",
            [redirect.REDIRECTED, NodeReady(call.params["node_name"], call.params["wait_ready"])],
            deadline,
            seconds,
        )
    except SlipwayError as failure:
        log = systemd.last_log("kubelet")
        outcome = _go_back(bool(before and before.settled), deadline.for_undoing())
        raise type(failure)(f"{failure}\n{log}\n{outcome}") from None
    installation.settle(component)


def _go_back(was_redirected: bool, allowance: Deadline) -> str:
    try:
        if Snapshot(redirect.NAME).exists():
            Snapshot(redirect.NAME).restore()
        elif not was_redirected:
            Reconciler(allowance).remove([redirect.NAME])
        systemd.reload(allowance)
        systemd.restart("kubelet", allowance)
    except SlipwayError as failure:
        return f"The kubelet could not be put back: {failure}"
    return "The kubelet was put back as it was."


def _direct(call: Call, reconciler: Reconciler) -> None:
    """A node that is not Ready, or only half converted, is reverted all the same."""
    deadline = call.deadline
    reconciler.remove([redirect.NAME])
    if reconciler.changes or not redirect.REDIRECTED.problem():
        reconciler.changes.append("restart the kubelet")
        if not call.check_mode:
            unproved.note_change()
            systemd.reload(deadline)
            systemd.restart("kubelet", deadline)
            gates.await_health("kubelet", [], deadline)
    if not call.check_mode and (
        count := pods.end_containers_with(f"KUBERNETES_SERVICE_PORT={yurthub.SECURE_PORT}", deadline)
    ):
        reconciler.changes.append(f"restart the containers that hold the hub's address ({count} processes)")
