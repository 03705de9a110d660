"""Keeping the bindings of kubeconfigs, on a control-plane host, whose own administrator needs none."""

from __future__ import annotations

import time
from typing import Any

from .. import layout
from ..deadline import Deadline
from ..entry import Call
from ..errors import DeadlineExceeded, SlipwayError, reworded
from ..kube import grants
from ..kube.api.changes import Changes
from ..kube.api.client import Client
from ..kube.api.local import LocalClient
from ..kube.api.refusals import ApiError
from .secrets import exactly

# The API server's authorizer hears of a new binding within moments.
EFFECT_SECONDS = 10


def grant_admins(call: Call) -> dict[str, Any]:
    """After a restore, bindings that were removed may be back, and nothing tells which. So all start `anew`.

    A policy or a webhook may be in the way, and only the rest of the run may bring that webhook's pods back. So a
    refusal is told, and fails nothing before the `last_try`.
    """
    client, changes, anew = LocalClient(call), Changes(False), bool(call.params["anew"])
    hasty = client.without_patience_for_webhooks()
    group = refusal = ""
    with changes.told_on_failure():
        if call.params["last_try"]:
            _end_all(client, changes, SlipwayError)
            anew = False
        try:
            if anew:
                _end_all(hasty, changes, DeadlineExceeded)
            group = grants.admin_group(hasty, changes)
        except ApiError as error:
            refusal = str(error)
    works = bool(group) and _takes_effect(client, group, EFFECT_SECONDS if changes.lines and not call.check_mode else 0)
    found = {"group": group, "refusal": refusal, "works": works, "ca": exactly(layout.CA)}
    # Ansible would hide warnings with the rest of the result.
    return {**changes.result(**found, time=client.server_time().timestamp()), "warnings": [], "told": changes.warnings}


def _end_all(client: Client, changes: Changes, final: type[SlipwayError]) -> None:
    """After an error that is `final`, no step tries again."""
    try:
        grants.end_admins(client, changes)
        grants.end_users(client, changes)
    except final as error:
        way_out = f"Delete the bindings with the label {grants.LABEL} yourself, and run `site`."
        raise reworded(error, f"Access that was taken away after the backup may be back. {way_out} {error}") from None


def _takes_effect(client: Client, group: str, seconds: float) -> bool:
    patience = Deadline(seconds)
    while not (works := grants.has_rights(client, group)) and patience.remaining():
        time.sleep(0.1)
    return works


def grant_user(call: Call) -> dict[str, Any]:
    client, changes, params = LocalClient(call), Changes(call.diff_mode), call.params
    with changes.told_on_failure():
        group = grants.grant_user(client, changes, params["user"], params["role"], params["namespace"], params["life"])
    return changes.result(group=group, time=client.server_time().timestamp())
