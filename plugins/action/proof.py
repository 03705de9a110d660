"""Carries a proof's findings from stage to stage. Only the last stage fails a node, so the pods are always deleted."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.errors import SlipwayError
from ..modules import proof
from ..plugin_utils.actions.api import ApiAction
from ..plugin_utils.actions.base import Json, message_of
from ..plugin_utils.run.findings import Finding, Findings

UNCHANGED = {"changed": False}


class ActionModule(ApiAction):
    modules = (proof,)

    def perform(self, arguments: Json) -> Json:
        if self.step is None:
            raise SlipwayError("This step needs a plan: run the playbook slipway.k8s.site.")
        self._findings = Findings(self.state)
        stage: Callable[[Json], Json] = getattr(self, f"_{arguments['stage']}")
        return dict(stage(arguments))

    def _start(self, plan: Json) -> Json:
        nodes = {host: node for host, node in plan["nodes"].items() if not self.progress.has_failed(host)}
        witnesses = {host: name for host, name in plan["witnesses"].items() if not self.progress.has_failed(host)}
        self._findings.forget()
        started = super().perform(
            {
                "stage": "start",
                "nodes": [node["name"] for node in nodes.values()],
                "witnesses": list(witnesses.values()),
                **{name: plan[name] for name in ("image", "network_is_yours", "awaiting_hooks")},
            }
        )
        if started.get("failed"):
            return started
        self._findings.begin(plan, nodes, witnesses, started)
        return UNCHANGED

    def _look_out(self, plan: Json) -> Json:
        """Also on a node whose pod has not started, which keeps its mark by that."""
        if finding := self._findings.of(self.host):
            asked = {name: getattr(finding, name) for name in ("pod", "service_address", "dns_name", "listen")}
            completes = not (plan["canary"] or finding.problem or finding.stays_owed)
            result = self._on_host(
                {"stage": "look_out", "completes": completes, "network": plan.get("network"), **asked}
            )
            finding.problem = finding.problem or (message_of(result) if result.get("failed") else "")
            finding.looked_out = True
            self._findings.keep(self.host, finding)
        return UNCHANGED

    def _call(self, plan: Json) -> Json:
        witness = str(self._task.delegate_to)
        pod = self._findings.witness_pod(witness)
        others = {
            host: finding
            for host in plan["nodes"]
            if host != witness and (finding := self._findings.of(host)) and finding.awaits_call
        }
        if not (pod and others):
            return UNCHANGED
        pods = {host: {**(each.pod or {}), "tried": bool(each.missed)} for host, each in others.items()}
        result = self._on_host({"stage": "call", "pod": pod, "others": pods})
        for host, finding in others.items():
            if fault := message_of(result) if result.get("failed") else result["problems"].get(host):
                finding.missed[witness] = fault
            else:
                finding.reached = True
            self._findings.keep(host, finding)
        return UNCHANGED

    def _end(self, plan: Json) -> Json:
        findings = {host: self._findings.of(host) for host in plan["nodes"]}
        failed = {host: each for host, each in findings.items() if each and each.verdict()}
        ended = super().perform({"stage": "end", "nodes": [plan["nodes"][host]["name"] for host in failed]})
        for host, finding in failed.items():
            finding.events = ended.get("events", {}).get(plan["nodes"][host]["name"], [])
            self._findings.keep(host, finding)
        return ended if ended.get("failed") else UNCHANGED

    def _judge(self, plan: Json) -> Json:
        assert self.step is not None
        self.step = dataclasses.replace(self.step, name="proof", owner=self.host, halts=plan["halts"])
        finding = self._findings.of(self.host) or Finding()
        if verdict := finding.verdict():
            held = ["The other nodes were not given their change. To go on without this one, use --limit."]
            events = [f"Event: {line}" for line in finding.events]
            raise SlipwayError("\n".join([verdict, *events, *held * plan["canary"]]))
        if finding.skipped:
            self._display.display(f"{self.host}: not proved: {'; '.join(finding.skipped)}.")
        return {**UNCHANGED, "not_proved": finding.skipped}

    def _on_host(self, arguments: Json) -> Json:
        try:
            return self.call("proof", arguments)
        except AnsibleConnectionFailure as error:
            return {"failed": True, "msg": f"The connection was lost: {error}"}
