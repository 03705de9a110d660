"""What the steps on the API need from the run so far: its secrets, and how its hosts have fared."""

from __future__ import annotations

import json
import math
import time

from ...module_utils.agents.revocations import fingerprint, is_a_nodes
from ..actions.base import Json, as_result
from ..actions.carrier import Carrier
from ..artifacts.tools import Tools
from ..planning.specs.renewal_specs import with_issued
from .charts import call_with_helm


def rights(run: Carrier, arguments: Json) -> Json:
    """Adds the certificates that this run has signed to those that the survey found on each node."""
    for host, node in arguments["nodes"].items():
        issued = run.state.appended(f"issued/{host}")
        node["certificates"] += map(fingerprint, filter(is_a_nodes, issued))
        node["grant"] = with_issued(node["grant"], issued)
    return run.call({**arguments, "nodes": list(arguments["nodes"].values())})


def token(run: Carrier, arguments: Json) -> Json:
    if run.check_mode:
        return {"changed": True, "changes": ["create a bootstrap token"]}
    return run.call({**arguments, "token": run.sealed.get(run.step.name)})


def bootstrap_token(run: Carrier, arguments: Json) -> Json:
    """A controller that reaches the API renews it for kubelets that come late. A host's task cannot."""
    is_renewed = (run.state.get("api") or {}).get("on_controller") and not run.check_mode
    if is_renewed:
        run.state.put({"ttl": arguments["ttl"], "made": time.time(), "hosts": arguments["joining"]}, "token")
    return token(run, {"ttl": arguments["ttl" if is_renewed else "ttl_unrenewed"]})


def manifests(run: Carrier, arguments: Json) -> Json:
    planned = run.state.get("manifests").get(run.step.name, {})
    arguments = {**arguments, "objects": json.dumps(planned.get("objects", [])), "keep": planned.get("keep")}
    # It is part of the step's deadline by now.
    arguments.pop("ready_seconds", None)
    return call_with_helm(
        run,
        run.call,
        arguments,
        entries=planned.get("entries", []),
        charts=run.sealed.get("charts", run.step.name) or [],
        tools=lambda: Tools(**run.sealed.get("tools")),
        is_here=bool((run.state.get("api") or {}).get("on_controller")),
    )


def nodes(run: Carrier, arguments: Json) -> Json:
    """Those that are near, or those that are `far`."""
    far, held = set(run.progress.assigned("far")), set(run.progress.assigned("held"))
    own = {
        # One that is held may need its change to be Ready. Its proof awaits that.
        host: {**node, "wait_ready": node["wait_ready"] and host not in held}
        for host, node in arguments["nodes"].items()
        if (host in far) == arguments["far"]
    }
    # The far hosts still need the bootstrap token.
    is_last = arguments["far"] or not far
    if is_last:
        run.state.forget("token")
    return _on_nodes(run, {**arguments, "drop_tokens": is_last, "known": arguments["known"] if is_last else None}, own)


def hubs(run: Carrier, arguments: Json) -> Json:
    """Says when this run's hubs were started, and with which token."""
    for host, node in arguments["nodes"].items():
        node["age"] = math.ceil(time.monotonic() - (run.state.get("hub_start", host) or time.monotonic()))
        node["token_id"] = node["token_id"] or run.sealed.get("hub_token").partition(".")[0]
    return _on_nodes(run, arguments, arguments["nodes"])


def handlers(run: Carrier, arguments: Json) -> Json:
    """A node's labels stay as they are if its runtime's change has failed, or tags have left that out."""
    waiting = set(arguments["changing"]) - run.progress.done_with("runtime")
    return _on_nodes(run, {}, {host: node for host, node in arguments["nodes"].items() if host not in waiting})


def undone(run: Carrier, arguments: Json) -> Json:
    """After failed first installations, the nodes whose hosts were returned to bare."""
    hosts = run.progress.done_with("undo")
    names = [node for host, node in arguments["nodes"].items() if host in hosts]
    return run.call({"nodes": names}) if names and run.state.get("api") else {"changed": False}


def _on_nodes(run: Carrier, arguments: Json, by_host: Json) -> Json:
    """Spares the step the nodes whose hosts have failed, and fails the hosts of those that lag."""
    by_host = {host: node for host, node in by_host.items() if not run.progress.has_failed(host)}
    result = as_result(lambda: run.call({**arguments, "nodes": list(by_host.values())}))
    for host, node in by_host.items():
        if node["name"] in result.get("lagging", ()):
            run.progress.blame(host, run.step.name, "Its node did not come into service.")
    return result
