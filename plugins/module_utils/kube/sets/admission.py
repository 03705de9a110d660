"""Webhooks and policies that Slipway has applied, when they stand in its own way."""

from __future__ import annotations

import re
from typing import Callable

from ..api.client import Client
from ..api.objects import ADMISSION, SET_ANNOTATION_PREFIX, Json, Ref, annotations_of
from ..api.refusals import ApiError, unreachable_webhook

_ROOT = f"/apis/{ADMISSION}/v1"
_WEBHOOK_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
_WEBHOOK = re.compile(r'(?:failed calling|admission) webhook "([^"]*)"')
_POLICY = re.compile(r"ValidatingAdmissionPolicy '([^']*)'(?: with binding '([^']*)')?")
_EXEMPTION = "slipway-record"
_LIFTING_SECONDS = 10


def behind(client: Client, refusal: str) -> list[Ref]:
    """The objects that have caused the refusal. Of webhooks, only those that Slipway has applied."""
    if policy := _POLICY.search(refusal):
        kinds = ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")
        return [Ref(ADMISSION, kind, "", name, "v1") for kind, name in zip(kinds, policy.groups()) if name]
    webhook = _WEBHOOK.search(refusal)
    return [Ref.of(each) for each in _configurations(client, webhook[1])] if webhook else []


def way_out(client: Client, refusal: str) -> str:
    ours = behind(client, refusal) if unreachable_webhook(refusal) else []
    return f" Repair that webhook's server, or take {ours[0]} out of the manifests for one run." if ours else ""


def write_record(client: Client, name: str, doing: str, write: Callable[[Client], None]) -> None:
    """A dead webhook of ours is told, for the moment, to let this one ConfigMap of kube-system pass."""
    exempting: dict[tuple[Ref, str], Json] = {}

    def obstacle() -> str | None:
        try:
            write(client.without_patience_for_webhooks())
        except ApiError as error:
            if not (webhook := unreachable_webhook(error.cause)):
                raise
            for live in _configurations(client, webhook):
                if exempting.setdefault((Ref.of(live), webhook), live) is live:
                    dead = [each for ref, each in exempting if ref == Ref.of(live)]
                    _exempt(client, live, dead, name)
            return error.cause
        return None

    try:
        client.wait(doing, obstacle)
    finally:
        for live in exempting.values():
            _exempt(client.with_time(_LIFTING_SECONDS), live, [], name)


def _configurations(client: Client, webhook: str) -> list[Json]:
    found = []
    for kind in _WEBHOOK_KINDS:
        try:
            listed = list(client.items(f"{_ROOT}/{kind.lower()}s", "listing webhooks"))
        except ApiError as error:
            if error.status != 403:
                raise
            continue
        for live in listed:
            is_ours = any(key.startswith(SET_ANNOTATION_PREFIX) for key in annotations_of(live))
            if is_ours and any(each["name"] == webhook for each in live.get("webhooks") or []):
                found.append({**live, "apiVersion": f"{ADMISSION}/v1", "kind": kind})
    return found


def _exempt(client: Client, live: Json, webhooks: list[str], name: str) -> None:
    """Under a manager of its own, so that an apply without webhooks takes just this away."""
    record = (
        f"request.resource.resource == 'configmaps' && request.namespace == 'kube-system' && request.name == '{name}'"
    )
    condition = {"name": _EXEMPTION, "expression": f"!({record})"}
    ref = Ref.of(live)
    body: Json = {"apiVersion": ref.api_version, "kind": ref.kind}
    body["metadata"] = {"name": ref.name, "uid": live["metadata"]["uid"]}
    if webhooks:
        body["webhooks"] = [{"name": webhook, "matchConditions": [condition]} for webhook in webhooks]
    client.apply(f"{_ROOT}/{ref.kind.lower()}s/{ref.name}", body, _EXEMPTION, f"exempting the record from {ref}")
