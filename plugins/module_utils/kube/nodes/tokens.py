"""Short-lived tokens with which a kubelet asks for its first certificate."""

from __future__ import annotations

import base64
from datetime import datetime, timedelta, timezone

from ...entry import Call
from ...errors import SlipwayError
from ..access import BOOTSTRAP_GROUP
from ..api.changes import Changes
from ..api.client import Client
from ..api.objects import Json

LABEL = "slipway.k8s/bootstrap-token"
_SECRETS = "/api/v1/namespaces/kube-system/secrets"
_TYPE = "bootstrap.kubernetes.io/token"
_TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"


def reconcile_token(call: Call) -> Json:
    token, ttl, changes = call.params["token"], call.params["ttl"], Changes(call.diff_mode)
    token_id, _dot, secret = token.partition(".")
    client, name = Client(call), f"bootstrap-token-{token_id}"
    path = f"{_SECRETS}/{name}"
    live = client.get(path, "reading the bootstrap token")
    if live and LABEL not in (live["metadata"].get("labels") or {}):
        raise SlipwayError(f"Secret kube-system/{name} was not made by Slipway; use a token with another id.")

    # The server judges expiry, so its clock is the one to count from.
    now = client.server_time()
    body = token_secret(token_id, secret, now + timedelta(seconds=ttl))
    if live is None or not still_serves(live, body, now, ttl):
        client.apply(path, body, "slipway", "writing the bootstrap token")
        changes.note("renew" if live else "create", f"Secret kube-system/{name}")
    return changes.result()


def drop_tokens(client: Client, changes: Changes) -> None:
    for live in list(
        client.items(_SECRETS, "listing bootstrap tokens", labelSelector=LABEL, fieldSelector=f"type={_TYPE}")
    ):
        _delete(client, changes, live)


def token_secret(token_id: str, secret: str, expiry: datetime) -> Json:
    values = {
        "token-id": token_id,
        "token-secret": secret,
        "expiration": expiry.strftime(_TIME_FORMAT),
        "usage-bootstrap-authentication": "true",
        "auth-extra-groups": BOOTSTRAP_GROUP,
    }
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": _TYPE,
        "metadata": {"name": f"bootstrap-token-{token_id}", "labels": {LABEL: "true"}},
        "data": {key: base64.b64encode(value.encode()).decode() for key, value in values.items()},
    }


def still_serves(live: Json, wanted: Json, now: datetime, ttl: int) -> bool:
    """The same token, with between half of `ttl` and all of it left."""
    data = live.get("data") or {}
    if any(data.get(key) != value for key, value in wanted["data"].items() if key != "expiration"):
        return False
    try:
        expiry = datetime.strptime(base64.b64decode(data.get("expiration", "")).decode(), _TIME_FORMAT)
    except ValueError:
        return False
    # The margin is for API servers whose clocks differ.
    return ttl / 2 <= (expiry.replace(tzinfo=timezone.utc) - now).total_seconds() <= ttl + 60


def _delete(client: Client, changes: Changes, live: Json) -> None:
    name = live["metadata"]["name"]
    client.delete(f"{_SECRETS}/{name}", live, "deleting a bootstrap token")
    changes.note("delete", f"Secret kube-system/{name}")
