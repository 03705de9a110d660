"""The controller's part in the small steps on a host: the lease, hooks, a hub, a reboot and a cleanup."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Callable

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..actions.base import Json, as_result, connection_lost, message_of
from ..actions.carrier import Carrier


def lease(run: Carrier, arguments: Json) -> Json:
    run.grace = 2  # it has nothing to undo
    own = {"holder": arguments["holder"], "seconds": arguments["seconds"]}
    run.state.put({"hosts": list(arguments["seen"]), "arguments": own, "renewed": time.monotonic()}, "lease")
    return run.call({**arguments, "seen": arguments["seen"][run.target]})


def renew_lease(run: Carrier, arguments: Json) -> Json:
    run.grace = 2
    held = run.state.get("lease")
    own = {**held["arguments"], **arguments}
    run.state.put({**held, "arguments": own, "renewed": time.monotonic()}, "lease")
    return run.call(own)


def hooks(run: Carrier, arguments: Json) -> Json:
    """Sends the scripts that the plan has read."""
    if run.check_mode:
        return {"changed": False}
    contents = run.state.get("scripts")
    own = {each["name"]: contents[each["name"]] for batch in arguments.get("batches", ()) for each in batch["scripts"]}
    return run.call({**arguments, "contents": json.dumps(own) if own else None})


def hub(run: Carrier, arguments: Json) -> Json:
    """One that joins by a token gets the operator's, or else this run's."""
    if arguments.get("renew"):
        run.state.put(time.monotonic(), "hub_start", run.host)
        if arguments["bootstrap"] == "token":
            arguments["token"] = run.setting("slipway_yurthub_token") or run.sealed.get("hub_token")
    return run.call(arguments)


def reboot(run: Carrier, arguments: Json, call: Callable[[Json], Json] | None = None) -> Json:
    """Waits until the host and its services are back. `call` is for a step that declares other work."""
    call = call or run.call
    result = call(arguments)
    if run.check_mode or result.get("failed"):
        return result

    def obstacle() -> str | None:
        with contextlib.suppress(AnsibleError):
            run._connection.reset()
        try:
            now = call({**arguments, "after": result["boot"]})
        except AnsibleError as error:
            return f"it does not answer: {str(error).strip()[-200:]}"
        if now.get("failed"):
            return message_of(now)
        return "it has not gone down yet" if now["boot"] == result["boot"] else None

    time.sleep(3)
    run.deadline.wait("the host to come back", obstacle, interval=2)
    return {"changed": True}


def clean(run: Carrier, arguments: Json) -> Json:
    """Tells the run's conclusion what is left. This last step has tried again what the earlier ones left."""
    result: Json = {}
    try:
        result = as_result(lambda: run.call(arguments))
    except AnsibleConnectionFailure as error:
        result = connection_lost(error)
        raise
    finally:
        is_cut = result.get("failed") and run.due.best_effort
        if left := [f"whatever was not yet removed ({message_of(result)})"] if is_cut else result.get("left"):
            run.progress.leave(run.due, left)
    return result
