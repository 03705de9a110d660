"""Carrying a proof's findings from step to step."""

from __future__ import annotations

import dataclasses

from ansible.errors import AnsibleConnectionFailure

from ...module_utils.errors import SlipwayError
from ..actions.base import Json, connection_lost, message_of
from ..actions.carrier import Carrier
from ..run.findings import Finding, Findings


def start(run: Carrier, plan: Json) -> Json:
    nodes = {host: node for host, node in plan["nodes"].items() if not run.progress.has_failed(host)}
    witnesses = {host: name for host, name in plan["witnesses"].items() if not run.progress.has_failed(host)}
    Findings(run.state).forget()
    started = run.call(
        {
            "nodes": [node["name"] for node in nodes.values()],
            "witnesses": list(witnesses.values()),
            **{name: plan[name] for name in ("image", "network_is_yours", "awaiting_hooks")},
        }
    )
    if started.get("failed"):
        return started
    Findings(run.state).begin(plan, nodes, witnesses, started)
    return {"changed": False}


def look_out(run: Carrier, plan: Json) -> Json:
    """Also on a node whose pod has not started, which keeps its mark by that."""
    findings = Findings(run.state)
    if finding := findings.of(run.host):
        asked = {name: getattr(finding, name) for name in ("pod", "service_address", "dns_name", "listen")}
        completes = not (plan["canary"] or finding.problem or finding.stays_owed)
        # A change of the network that has failed is not the one being proved, and the next run must await it again.
        network = plan.get("network") if run.progress.done_with("network_objects") else None
        result = _on_host(run, {"completes": completes, "network": network, **asked})
        finding.problem = finding.problem or (message_of(result) if result.get("failed") else "")
        finding.looked_out = True
        findings.keep(run.host, finding)
    return {"changed": False}


def call(run: Carrier, plan: Json) -> Json:
    findings, witness = Findings(run.state), run.target
    pod = findings.witness_pod(witness)
    others = {
        host: finding
        for host in plan["nodes"]
        if host != witness and (finding := findings.of(host)) and finding.awaits_call
    }
    if not (pod and others):
        return {"changed": False}
    pods = {host: {**(each.pod or {}), "tried": bool(each.missed)} for host, each in others.items()}
    result = _on_host(run, {"pod": pod, "others": pods})
    for host, finding in others.items():
        if fault := message_of(result) if result.get("failed") else result["problems"].get(host):
            finding.missed[witness] = fault
        else:
            finding.reached = True
        findings.keep(host, finding)
    return {"changed": False}


def end(run: Carrier, plan: Json) -> Json:
    findings = Findings(run.state)
    failed = {host: each for host in plan["nodes"] if (each := findings.of(host)) and each.verdict()}
    ended = run.call({"nodes": [plan["nodes"][host]["name"] for host in failed]})
    for host, finding in failed.items():
        finding.events = ended.get("events", {}).get(plan["nodes"][host]["name"], [])
        findings.keep(host, finding)
    return ended if ended.get("failed") else {"changed": False}


def judge(run: Carrier, plan: Json) -> Json:
    if run.progress.has_failed(run.host):
        return {"changed": False, "skipped": True}
    # The outcome is the node's own.
    run.due = dataclasses.replace(run.due, name="proof", owner=run.host, halts=plan["halts"])
    finding = Findings(run.state).of(run.host) or Finding()
    if verdict := finding.verdict():
        held = ["The other nodes were not given their change. To go on without this one, use --limit."]
        raise SlipwayError("\n".join([verdict, *(f"Event: {line}" for line in finding.events), *held * plan["canary"]]))
    if finding.skipped:
        run.say(f"{run.host}: not proved: {'; '.join(finding.skipped)}.")
    return {"changed": False, "not_proved": finding.skipped}


def _on_host(run: Carrier, arguments: Json) -> Json:
    try:
        return run.call(arguments)
    except AnsibleConnectionFailure as error:
        return connection_lost(error)
