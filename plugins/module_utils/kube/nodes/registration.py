"""Bringing kubelets into service: registration, labels and taints, serving certificates, readiness."""

from __future__ import annotations

import ipaddress
import time
from collections import Counter

from ...agents.api import glance
from ...entry import Call
from ...errors import DeadlineExceeded, SlipwayError
from ...host.renewal import kubelet_requests
from ..api.changes import Changes, some_of
from ..api.client import Client
from ..api.objects import Json, annotations_of, condition
from ..api.readiness import explain
from . import drain, proof_pods, revocations, serving
from .node_marks import kept_marks, marks, marks_patch
from .tokens import drop_tokens

# A certificate issued before this call may be that of a host since wiped; its kubelet gets this long to ask anew.
FRESH_REQUEST_SECONDS = 10


def reconcile_nodes(call: Call) -> Json:
    _check(call.params["nodes"])
    roll_call = _RollCall(call)
    if call.check_mode:
        roll_call.advance()
    else:
        proof_pods.remove_all(roll_call.client)  # of a run that was killed
        try:
            roll_call.client.wait("the nodes", roll_call.advance)
        except DeadlineExceeded as error:
            raise DeadlineExceeded(str(error), lagging=roll_call.lagging) from None
    return roll_call.result()


def _check(nodes: list[Json]) -> None:
    problems = [f"{name} is listed twice" for name, count in Counter(n["name"] for n in nodes).items() if count > 1]
    for node in nodes:
        try:
            _addresses(node)
        except ValueError:
            problems.append(f"the address '{node['address']}' of {node['name']} is not an IP address")
    if problems:
        raise SlipwayError(f"In 'nodes', {some_of(problems, '; ')}.")


def _addresses(node: Json) -> list[str]:
    return [str(ipaddress.ip_address(each)) for each in (node["address"], *filter(None, [node["second_address"]]))]


class _RollCall:
    """Each round does all that can be done, so that one missing node holds up no other."""

    def __init__(self, call: Call) -> None:
        self.client = Client(call)
        self._params = call.params
        self._changes = Changes(call.diff_mode)
        self._wanted: dict[str, Json] = {node["name"]: node for node in call.params["nodes"]}
        self._allowed = {name: [name, *_addresses(node)] for name, node in self._wanted.items()}
        self._uncertified = {name for name, node in self._wanted.items() if node["needs_serving_certificate"]}
        self._tokens_to_drop = call.params["drop_tokens"]
        self.lagging: list[str] = []
        self._live: dict[str, Json] = {}
        self._refused: dict[str, str] = {}
        self._kept: dict[str, set[str]] = {"labels": set(), "taints": set()}
        self._seen_unissued: set[str] = set()
        self._trust_old_from = time.monotonic() + min(FRESH_REQUEST_SECONDS, call.deadline.remaining() / 2)

    def advance(self) -> str | None:
        self._live = {node["metadata"]["name"]: node for node in self.client.items("/api/v1/nodes", "listing nodes")}
        registered = [name for name in self._wanted if name in self._live]
        for name in registered:
            self._mark(name)
        if len(registered) < len(self._wanted):
            revocations.admit_issued(self.client, self._changes)
        requests = [csr for csr in serving.list_requests(self.client) if not kubelet_requests.is_hubs(csr)]
        self._approve(requests)

        obstacles = {
            "not registered": [name for name in self._wanted if name not in self._live],
            "without a serving certificate": self._awaiting_certificates(requests),
        }
        # A rebuilt host is registered from before, and needs its token until it has asked for a certificate.
        if self._tokens_to_drop and not any(obstacles.values()):
            drop_tokens(self.client, self._changes)
            self._tokens_to_drop = False
        if self._params["wait_ready"]:
            obstacles["not Ready"] = [
                f"{name} ({explain(condition(self._live[name], 'Ready')) or 'no status yet'})"
                for name in registered
                if self._wanted[name]["wait_ready"] and not glance(self._live[name])["ready"]
            ]
        self.lagging = sorted({reason.partition(" ")[0] for reasons in obstacles.values() for reason in reasons})
        return "; ".join(f"{what}: {some_of(names)}" for what, names in obstacles.items() if names) or None

    def result(self) -> Json:
        warnings = self._changes.warnings
        if self._refused:
            refusals = [f"{name} from {cause}" for cause, name in self._refused.items()]
            warnings.append(f"Requests for serving certificates are left pending: {some_of(refusals, '; ')}.")
        warnings += [
            f"{some_of(sorted(names))}: slipway_node_{kind} is not set, so the {kind} that it gave earlier stay. "
            f"To remove them, set it to `{'{}' if kind == 'labels' else '[]'}`."
            for kind, names in self._kept.items()
            if names
        ]
        if self._params["known"] is not None:
            strangers = sorted(set(self._live) - set(self._params["known"]) - set(self._wanted))
            if strangers:
                warnings.append(f"Nodes that are not in the inventory are left alone: {some_of(strangers)}.")
        return self._changes.result(nodes=[_summary(name, self._live.get(name, {})) for name in self._wanted])

    def _mark(self, name: str) -> None:
        labels, taints = self._wanted[name]["labels"] or {}, self._wanted[name]["taints"] or []
        before = self._live[name]
        old_labels, old_taints = kept_marks(before)
        if old_labels and "labels" in self._wanted[name]["keep"]:
            labels = {**old_labels, **labels}
            self._kept["labels"].add(name)
        if old_taints and "taints" in self._wanted[name]["keep"]:
            taints = [*old_taints, *taints]
            self._kept["taints"].add(name)
        after = self.client.amend(
            f"/api/v1/nodes/{name}", before, lambda node: marks_patch(node, labels, taints), f"labelling node {name}"
        )
        if after:
            self._changes.note("update", f"the labels and taints of {name}", marks(before), marks(after))
        if drain.CORDONED in annotations_of(before):
            drain.uncordon(self.client, self._changes, name)

    def _approve(self, requests: list[Json]) -> None:
        # Keyed by requester and cause: a refused kubelet repeats its request.
        self._refused = {}
        for csr in filter(kubelet_requests.is_pending, requests):
            if cause := kubelet_requests.objection(csr, self._allowed):
                self._refused[f"{csr['spec'].get('username')}, because {cause}"] = csr["metadata"]["name"]
            else:
                serving.approve(self.client, self._changes, csr)

    def _awaiting_certificates(self, requests: list[Json]) -> list[str]:
        self._seen_unissued.update(csr["metadata"]["uid"] for csr in requests if not serving.is_issued(csr))
        newest = {kubelet_requests.requesting_node(csr): csr for csr in requests}
        reasons = []
        for name in sorted(self._uncertified):
            csr = newest.get(name)
            if csr is None:
                reasons.append(f"{name} (its kubelet has not asked for one)")
            elif not serving.is_issued(csr):
                why = serving.why_unissued(csr, kubelet_requests.objection(csr, self._allowed))
                reasons.append(f"{name} ({csr['metadata']['name']} {why})")
            elif csr["metadata"]["uid"] in self._seen_unissued or time.monotonic() >= self._trust_old_from:
                self._uncertified.remove(name)
            else:
                reasons.append(f"{name} (its kubelet has not asked for a new one)")
        return reasons


def _summary(name: str, node: Json) -> Json:
    version = node.get("status", {}).get("nodeInfo", {}).get("kubeletVersion")
    return {"name": name, "ready": glance(node)["ready"], "version": version or None}
