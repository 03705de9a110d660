"""The bindings from which the kubeconfigs that leave the control-plane hosts get their rights.

Kubernetes cannot revoke a certificate. So each binding is for a group with a random name, which is in the certificates
that were signed for that binding and in no others. A binding that is made again has another group, and revives none.
"""

from __future__ import annotations

import difflib
import re
import secrets
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

from ..errors import SlipwayError
from .access import binding
from .api.changes import Changes, some_of
from .api.client import Client
from .api.objects import Json, Ref, annotations_of
from .api.refusals import ApiError

RBAC = "rbac.authorization.k8s.io"
ADMINS = "slipway:admins"
USER = "slipway:user:"
LABEL = "slipway.k8s/kubeconfig"
# When the last certificate that was signed for a user's binding ends.
EXPIRES = "slipway.k8s/expires"
# As a role: take the user's away.
NO_ROLE = "none"


def admin_group(client: Client, changes: Changes) -> str:
    """Makes the binding if it is missing."""
    wanted = _of_admins()
    live = client.get(_path_of(wanted), f"reading {Ref.of(wanted)}")
    if live and (group := _group_if_like(live, wanted)):
        return group
    end_admins(client, changes)
    return _create(client, changes, wanted)


def has_rights(client: Client, group: str) -> bool:
    """By a read, which no admission webhook can hold up."""
    try:
        client.as_user("kubernetes-admin", group).request("GET", _path_of(_of_admins()), f"trying {ADMINS}")
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return False
    return True


def end_admins(client: Client, changes: Changes) -> None:
    if live := client.get(_path_of(_of_admins()), f"reading {ADMINS}"):
        _delete(client, changes, live)


def end_users(client: Client, changes: Changes) -> None:
    for each in _of_users(client):
        _delete(client, changes, each)
        if not _has_expired(client, each):
            changes.warn(f"{_user(each)} has lost {_describe(each)}, and needs a new kubeconfig.")


def grant_user(client: Client, changes: Changes, user: str, role: str, namespace: str, seconds: float) -> str:
    """Leaves the user with this role and no other. Returns the group that has it, if there is a role."""
    grants = _of_users(client)
    expired = [each for each in grants if _has_expired(client, each)]
    own = [each for each in grants if _user(each) == user and each not in expired]
    wanted = _wanted(client, user, role, namespace, own)
    kept = next((each for each in own if wanted and _group_if_like(each, wanted)), None)
    # The old one goes first, so that a run that is cut short leaves too few rights, and never too many.
    for each in (each for each in own if each is not kept):
        _delete(client, changes, each)
        verb = "would lose" if client.dry_run else "have lost"
        changes.warn(f"The earlier kubeconfigs of {user} {verb} {_describe(each)}.")
    for each in expired:
        _delete(client, changes, each)
    if role == NO_ROLE and not own:
        holders = some_of(sorted({_user(each) for each in grants if each not in expired})) or "nobody"
        changes.warn(f"{user} has no role from this playbook, so none was taken away. These have one: {holders}.")
    if wanted is None:
        return ""
    end = _spelled(client.server_time() + timedelta(seconds=seconds))
    wanted["metadata"]["annotations"] = {EXPIRES: end}
    return _prolong(client, changes, kept, wanted) if kept else _create(client, changes, wanted)


def _wanted(client: Client, user: str, role: str, namespace: str, own: list[Json]) -> Json | None:
    problems = []
    if namespace and role != NO_ROLE:
        found = client.get(f"/api/v1/namespaces/{namespace}", f"reading the namespace {namespace}")
        if found is None or found["metadata"].get("deletionTimestamp"):
            state = "is being deleted" if found else "does not exist"
            problems.append(
                f"slipway_user_namespace is {namespace}, which {state}. Correct the name, or create it first."
            )
    if own and not role:
        problems.append(
            f"slipway_user_role is not set, but {user} has {' and '.join(map(_describe, own))}. Name the role that "
            f"{user} is to have, or `{NO_ROLE}` to take it away."
        )
    kind = _kind_of(client, role, namespace, problems) if role not in ("", NO_ROLE) else ""
    if problems:
        raise SlipwayError(f"Nothing was changed. {' '.join(problems)}")
    return _grant(USER + user, "user", kind, role.rpartition("/")[2], namespace) if kind else None


def _kind_of(client: Client, role: str, namespace: str, problems: list[str]) -> str:
    stated, _slash, name = role.rpartition("/")
    places = {"ClusterRole": "", **({"Role": namespace} if namespace else {})}
    names = {
        kind: [each["metadata"]["name"] for each in client.items(_collection(kind, place), f"listing the {kind}s")]
        for kind, place in places.items()
        if stated in ("", kind)
    }
    kinds = [kind for kind in names if name in names[kind]]
    if len(kinds) > 1:
        problems.append(
            f"slipway_user_role is {role}, which is both a ClusterRole and a Role in {namespace}. Write "
            f"ClusterRole/{name} or Role/{name}."
        )
    elif not kinds:
        sought = " or ".join(f"Role in {namespace}" if kind == "Role" else kind for kind in names)
        near = difflib.get_close_matches(name, [each for own in names.values() for each in own], 1)
        hint = f"The nearest is {near[0]}." if near else "Kubernetes comes with view, edit, admin and cluster-admin."
        problems.append(f"slipway_user_role is {role}, but there is no such {sought}. {hint}")
    return kinds[0] if kinds else ""


def _of_admins() -> Json:
    return _grant(ADMINS, "admin", "ClusterRole", "cluster-admin", "")


def _grant(name: str, label: str, role_kind: str, role: str, namespace: str) -> Json:
    body = binding(name, role, {"apiGroup": RBAC, "kind": "Group", "name": f"{name}:{secrets.token_hex(8)}"})
    body["roleRef"]["kind"] = role_kind
    body["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "slipway", LABEL: label}
    if namespace:
        body["kind"], body["metadata"]["namespace"] = "RoleBinding", namespace
    return body


def _group_if_like(live: Json, wanted: Json) -> str:
    """Whoever may edit a binding must not choose the group that goes into a certificate, so it must have our form."""
    if _path_of(live) != _path_of(wanted) or live["roleRef"] != wanted["roleRef"]:
        return ""
    form = re.escape(wanted["metadata"]["name"]) + ":[0-9a-f]{16}"
    groups = (each["name"] for each in live.get("subjects") or [] if each["kind"] == "Group")
    return next((str(group) for group in groups if re.fullmatch(form, group)), "")


def _create(client: Client, changes: Changes, wanted: Json) -> str:
    ref, made = Ref.of(wanted), wanted
    try:
        client.request("POST", _collection(ref.kind, ref.namespace), f"creating {ref}", wanted)
    except ApiError as error:
        if error.status != 409:
            raise
        # Another run has been faster, or the request was repeated. A dry run has not deleted the old one.
        if not client.dry_run:
            made = client.request("GET", _path_of(wanted), f"reading {ref}")
    if not (group := _group_if_like(made, wanted)):
        raise SlipwayError(f"{ref} exists, and is not the one that this run needs. Delete it, and run again.")
    changes.note_object("create", ref, None, wanted)
    return group


def _prolong(client: Client, changes: Changes, live: Json, wanted: Json) -> str:
    end = max(annotations_of(each).get(EXPIRES, "") for each in (live, wanted))
    patch: dict[str, Any] = {"metadata": {"annotations": {EXPIRES: end}}}
    doing = f"prolonging {Ref.of(live)}"
    after = client.request("PATCH", _path_of(live), doing, patch, content_type="application/merge-patch+json")
    if end != annotations_of(live).get(EXPIRES):
        changes.note_object("update", Ref.of(live), live, after)
    return _group_if_like(live, wanted)


def _delete(client: Client, changes: Changes, live: Json) -> None:
    client.delete(_path_of(live), live, f"deleting {Ref.of(live)}")
    changes.note_object("delete", Ref.of(live), live, None)


def _of_users(client: Client) -> list[Json]:
    return [
        {"apiVersion": f"{RBAC}/v1", "kind": kind, **each}
        for kind in ("ClusterRoleBinding", "RoleBinding")
        for each in client.items(_collection(kind, ""), f"listing the {kind}s", labelSelector=f"{LABEL}=user")
        if each["metadata"]["name"].startswith(USER)
    ]


def _user(grant: Json) -> str:
    return str(grant["metadata"]["name"]).removeprefix(USER)


def _describe(grant: Json) -> str:
    return f"the role {grant['roleRef']['name']} in {grant['metadata'].get('namespace') or 'the whole cluster'}"


def _has_expired(client: Client, grant: Json) -> bool:
    return "" < annotations_of(grant).get(EXPIRES, "") < _spelled(client.server_time())


def _spelled(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def _collection(kind: str, namespace: str) -> str:
    return f"/apis/{RBAC}/v1/{f'namespaces/{namespace}/' if namespace else ''}{kind.lower()}s"


def _path_of(body: Json) -> str:
    ref = Ref.of(body)
    return f"{_collection(ref.kind, ref.namespace)}/{quote(ref.name, safe='')}"
