"""The cluster's side of a conversion: the hubs' rights, their certificates, and the nodes' marks."""

from __future__ import annotations

import functools
import time
from datetime import timedelta

from ...agents.api import glance
from ...entry import Call
from ...errors import DeadlineExceeded
from ...host.renewal import hub_requests, kubelet_requests
from ..api.changes import Changes, some_of
from ..api.client import Client
from ..api.objects import Json
from ..nodes import serving
from ..nodes.tokens import drop_tokens
from . import edge_marks, hub_rights


def reconcile_edge_nodes(call: Call) -> Json:
    client, changes = Client(call), Changes(call.diff_mode)
    nodes = {node["name"]: node for node in call.params["nodes"]}
    converted = {name: node for name, node in nodes.items() if node["mode"] != "none"}
    if converted:
        hub_rights.grant(call, changes, converted)
        _Approver(call, client, changes, converted).run()
    if call.params["mark"]:
        for name, node in nodes.items():
            _mark(client, changes, name, node)
        if converted and not call.check_mode:
            _await_ready(client, [name for name, node in converted.items() if node["wait_ready"]])
        if call.params["drop_tokens"]:
            drop_tokens(client, changes)
        if reverted := nodes.keys() - converted.keys():
            hub_rights.withdraw(call, changes, reverted)
    return changes.result()


def _mark(client: Client, changes: Changes, name: str, node: Json) -> None:
    path = f"/api/v1/nodes/{name}"
    patch = functools.partial(edge_marks.patch, mode=node["mode"], pool=node["pool"])
    # yurt-manager's webhook takes the edge label only from a node.
    if (live := client.get(path, f"reading node {name}")) and client.as_node(name).amend(
        path, live, patch, f"marking {name}"
    ):
        changes.note("update", f"the OpenYurt labels and annotations of {name}")


def _await_ready(client: Client, names: list[str]) -> None:
    lagging = list(names)

    def obstacle() -> str | None:
        ready = {
            each["metadata"]["name"] for each in client.items("/api/v1/nodes", "listing nodes") if glance(each)["ready"]
        }
        lagging[:] = [name for name in names if name not in ready]
        return some_of(lagging) or None

    try:
        client.wait("these nodes to be Ready", obstacle)
    except DeadlineExceeded as error:
        raise DeadlineExceeded(str(error), lagging=lagging) from None


class _Approver:
    def __init__(self, call: Call, client: Client, changes: Changes, nodes: dict[str, Json]) -> None:
        self._client = client
        self._changes = changes
        self._nodes = nodes
        service = client.request("GET", "/api/v1/namespaces/default/services/kubernetes", "reading the API's Service")
        self._allowed = {
            name: hub_requests.serving_names(node["address"], service["spec"]["clusterIP"])
            for name, node in nodes.items()
        }
        self._awaited = {name for name, node in nodes.items() if node["needs_certificate"]}
        starts = {name: client.server_time() - timedelta(seconds=node["age"] + 1) for name, node in nodes.items()}
        self._started = {name: f"{start:%Y-%m-%dT%H:%M:%SZ}" for name, start in starts.items()}
        self._give_up = time.monotonic() + call.params["request_seconds"]
        self._refusals: dict[str, str] = {}

    def run(self) -> None:
        """A hub that does not ask fails its own wait, which can say why."""
        self._client.wait("the hubs' certificate requests", self._round)
        if self._refusals:
            pending = [f"{name}, because {cause}" for name, cause in self._refusals.items()]
            self._changes.warnings.append(f"Requests of yurthub are left pending: {some_of(pending, '; ')}.")

    def _round(self) -> str | None:
        if any(node["bootstrap"] == "token" for node in self._nodes.values()):
            for csr in filter(
                kubelet_requests.is_pending, serving.list_requests(self._client, hub_requests.CLIENT_SIGNER)
            ):
                node = self._nodes.get(hub_requests.client_of(csr) or "")
                if node and node["bootstrap"] == "token":
                    self._decide(csr, hub_requests.client_objection(csr, node["name"], node["token_id"]))
        for csr in serving.list_requests(self._client):
            name = kubelet_requests.requesting_node(csr) or ""
            if name in self._nodes and kubelet_requests.is_hubs(csr):
                if kubelet_requests.is_pending(csr):
                    self._decide(csr, kubelet_requests.objection(csr, self._allowed))
                # An earlier one is for a key that the hub no longer has.
                if csr["metadata"]["creationTimestamp"] >= self._started[name]:
                    self._awaited.discard(name)
        patient = not self._client.dry_run and time.monotonic() < self._give_up
        return some_of(sorted(self._awaited)) or None if patient else None

    def _decide(self, csr: Json, objection: str | None) -> None:
        if objection:
            self._refusals[csr["metadata"]["name"]] = objection
        else:
            serving.approve(self._client, self._changes, csr)
