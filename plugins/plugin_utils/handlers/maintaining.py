"""The controller's part in a host's turn in `maintain`."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from ...module_utils.tasks import reboot
from ..actions.base import Json, required
from ..actions.carrier import Carrier
from ..ansible_compat.results import last_failure
from ..report.details import details_of
from ..report.summary import message_of
from ..run.deadlines import Deadlines
from ..run.task_files import TaskFiles
from ..settings.inventory import listing
from . import hosts


def enter_file(run: Carrier, arguments: Json) -> Json:
    """Ansible then takes the file's tasks, and roles/internal/tasks/task_file.yml brings the host to `leave_file`."""
    result = run.require({name: arguments[name] for name in ("job", "peers")})
    if not run.check_mode:
        task, seconds = run.variables["_slipway_task"], arguments["seconds"]
        allowance = Deadlines(run.state, run.limits()).allowance(task["phase"], seconds)
        if allowance.level == "task":
            allowance = dataclasses.replace(allowance, name=f"slipway_maintain_timeout ({seconds:g} s)")
        TaskFiles(run.state).enter(run.due, task["number"], allowance)
    return result


def leave_file(run: Carrier, has_failed: bool) -> Json:
    """A failure is first only noted, so that the task which tells of it is outside the `rescue`."""
    files = TaskFiles(run.state)
    if has_failed:
        files.note_failure(run.host, _cause(*last_failure(run.variables)))
    elif cause := files.leave(run.host):
        return {"failed": True, "msg": cause}
    return {"changed": False}


def _cause(title: str, result: Mapping[str, object] | None) -> str:
    said = "Its result is hidden by `no_log`." if result is None else message_of(details_of(result, failed=True))
    return f"The task {title!r} failed: {said}" if title else "A task could not be loaded; Ansible has said why above."


def settle(run: Carrier, arguments: Json) -> Json:
    """Reboots the host if it asks for that. Either way, it waits for the host's services."""
    stock = run.require(arguments)
    if stock["drift"]:
        run.warn(
            f"{run.host}: these are no longer as Slipway put them there: {listing(stock['drift'], 20)}. The next "
            "`site` puts them back."
        )
    reasons = "; ".join(stock["reboot"])
    if run.check_mode:
        if reasons:
            run.say(f"{run.host}: it would be rebooted whatever the tasks do, since {reasons}.")
        return {"changed": False}

    def call(own: Json) -> Json:
        return run.call_function(reboot.reboot, own)

    if not reasons:
        required(call({**arguments, "after": ""}))
        return {"changed": stock["changed"], "changes": stock["changes"]}
    run.say(f"{run.host}: rebooting, since {reasons}.")
    return {**hosts.reboot(run, arguments, call), "changes": [*stock["changes"], f"reboot, since {reasons}"]}


def uncordon(run: Carrier, arguments: Json) -> Json:
    """A node that the tasks may have changed gets no pods until its turn has gone well."""
    is_touched = arguments["is_touched"] or TaskFiles(run.state).has_entered(run.host)
    if is_touched and run.progress.is_stopped(run.host) and not run.check_mode:
        run.warn(f"{run.host} stays cordoned. The next `maintain` begins with it.")
        return {"changed": False}
    return run.call({name: arguments[name] for name in ("nodes", "state")})
