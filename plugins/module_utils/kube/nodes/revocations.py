"""The cluster's record of deleted nodes, which `agents/revocations.py` explains.

The policy that holds it refuses a deleted node's way back, and any pod for it. So that node reads no Secret even from
an API server that has the operator's own authorizers, or whose host has not heard of the deletion yet.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ...agents import revocations as agent
from ...agents.revocations import NAME, Entry, Record
from ...deadline import Deadline
from ..access import binding, cluster_role
from ..api.changes import Changes
from ..api.client import Client
from ..api.objects import Json
from ..api.refusals import ApiError

API_VERSION = "admissionregistration.k8s.io/v1"
POLICY = f"{agent.POLICIES}/{NAME}"
BINDING = f"/apis/{API_VERSION}/validatingadmissionpolicybindings/{NAME}"
# An API server takes up a changed policy within a second.
EFFECT_SECONDS = 15


def agent_rights() -> list[Json]:
    name = "slipway:revocations"
    rules = [
        {
            "apiGroups": ["admissionregistration.k8s.io"],
            "resources": ["validatingadmissionpolicies"],
            "resourceNames": [NAME],
            "verbs": ["get", "patch"],
        },
        {"apiGroups": ["certificates.k8s.io"], "resources": ["certificatesigningrequests"], "verbs": ["list"]},
    ]
    user = {"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": name}
    return [cluster_role(name, rules), binding(name, name, user)]


def revoke(client: Client, changes: Changes, names: list[str]) -> None:
    def revoked(record: Record) -> Record:
        now = f"{client.server_time():%Y-%m-%dT%H:%M:%SZ}"
        # Never older than the entry that it replaces, whatever the clock says.
        entries = {name: record.get(name, Entry(now)) for name in names}
        valid = {name: entry for name, entry in entries.items() if name not in record or entry.certificates}
        return {**record, **{name: Entry(max(now, each.deleted), each.revision + 1) for name, each in valid.items()}}

    for name in _update(client, changes, revoked):
        changes.note("revoke", f"the certificates of {name}")
    if names and not client.dry_run:
        _await_refusal(client, changes, names[0])


def admit(client: Client, changes: Changes, certificates: Mapping[str, list[str]], readmit: bool) -> None:
    def admitted(record: Record) -> Record:
        return {
            name: entry.admitting(certificates.get(name, [])) if readmit or entry.certificates else entry
            for name, entry in record.items()
        }

    for name in _update(client, changes, admitted):
        changes.note("accept", f"the certificates of {name}, a name that was deleted before")


def admit_issued(client: Client, changes: Changes) -> None:
    """The agents do this too, but a cluster has none before its first `site` with this release."""
    if (policy := client.get(POLICY, "reading the record of deleted nodes")) and agent.record_in(policy):
        requests = list(client.items(agent.REQUESTS, "listing certificate requests"))
        _update(client, changes, lambda record: agent.with_issued(record, requests))


def _update(client: Client, changes: Changes, change: Callable[[Record], Record]) -> list[str]:
    """Returns the names whose entries it changed."""
    before: Record = {}
    after: Record = {}

    def patch(policy: Json) -> Json | None:
        nonlocal before, after
        before = agent.record_in(policy)
        after = change(before)
        spec = _policy(after)
        return None if all(policy["spec"].get(key) == value for key, value in spec.items()) else {"spec": spec}

    # The hosts' agents cannot create it, and need it to bring back their copy after a restore.
    policy = _ensure(client, changes, POLICY, "ValidatingAdmissionPolicy", _policy({}))
    if client.amend(POLICY, policy, patch, "writing the record of deleted nodes") and before == after:
        changes.note("update", f"ValidatingAdmissionPolicy {NAME}")
    if after:
        spec = {"policyName": NAME, "validationActions": ["Deny"]}
        _ensure(client, changes, BINDING, "ValidatingAdmissionPolicyBinding", spec)
    return sorted(name for name in after if after[name] != before.get(name))


def _ensure(client: Client, changes: Changes, path: str, kind: str, spec: Json) -> Json:
    if live := client.get(path, f"reading {kind} {NAME}"):
        return live
    metadata = {"name": NAME, "labels": {"app.kubernetes.io/managed-by": "slipway"}}
    body = {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}
    made = client.apply(path, body, "slipway", f"creating {kind} {NAME}")
    changes.note("create", f"{kind} {NAME}")
    # A dry run gives it none.
    made["metadata"].setdefault("resourceVersion", "")
    return made


def _policy(record: Record) -> Json:
    """With the server's defaults spelled out, so that it can be compared."""

    def rule(group: str, operation: str, *resources: str) -> Json:
        common = {"apiVersions": ["v1"], "scope": "*"}
        return {**common, "apiGroups": [group], "operations": [operation], "resources": list(resources)}

    rules = [
        rule("", "CREATE", "nodes", "pods", "pods/binding", "bindings", "serviceaccounts/token"),
        rule("", "UPDATE", "nodes", "nodes/status"),
        rule("certificates.k8s.io", "CREATE", "certificatesigningrequests"),
    ]
    variables = {
        "deleted": agent.spell(record),
        "extra": "has(request.userInfo.extra) ? request.userInfo.extra : {}",
        "groups": "has(request.userInfo.groups) ? request.userInfo.groups : []",
        "target": "request.kind.kind == 'Binding' ? dyn(object).target.name : "
        "request.kind.kind == 'Pod' ? dyn(object).spec.?nodeName.orValue('') : ''",
    }
    refusals = {
        "this certificate is revoked, since its node was deleted": agent.is_refused(
            "variables.deleted", "request.userInfo.username", "variables.groups", "variables.extra"
        ),
        "that node was deleted, and takes no pod until it is joined again": agent.is_gone(
            "variables.deleted", "variables.target"
        ),
    }
    selectors: Json = {"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}}
    return {
        "failurePolicy": "Fail",
        "matchConstraints": {**selectors, "resourceRules": rules},
        "variables": [{"name": name, "expression": expression} for name, expression in variables.items()],
        "validations": [
            {"expression": f"!{refused}", "message": message, "reason": "Forbidden"}
            for message, refused in refusals.items()
        ],
    }


def _await_refusal(client: Client, changes: Changes, name: str) -> None:
    """Otherwise a kubelet that still runs could register again as soon as its Node is gone."""
    node, patience = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}, Deadline(EFFECT_SECONDS)

    def obstacle() -> str | None:
        try:
            client.as_node(name).as_dry_run().request("POST", "/api/v1/nodes", f"trying {name}", node, final=(500,))
        except ApiError as error:
            if "is revoked" in error.cause:
                return None
        if patience.remaining():
            return f"{name} could still register"
        changes.warn(
            f"The API server does not refuse {name}. If slipway_apiserver_args turns ValidatingAdmissionPolicy off, "
            "only `rotate_ca` ends the certificates of a deleted node."
        )
        return None

    client.wait("the API server to refuse the deleted nodes", obstacle)
