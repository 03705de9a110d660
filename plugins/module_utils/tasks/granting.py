"""Keeping the bindings of kubeconfigs, on a control-plane host, whose own administrator needs none."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from .. import layout
from ..deadline import Deadline
from ..entry import Call
from ..errors import DeadlineExceeded
from ..kube import grants
from ..kube.api.changes import Changes
from ..kube.api.local import LocalClient
from .secrets import exactly

# The API server's authorizer hears of a new binding within moments.
EFFECT_SECONDS = 10


def grant_admins(call: Call) -> dict[str, Any]:
    """After a restore, bindings that were removed may be back, and nothing tells which. So all start `anew`."""
    client, changes, anew = LocalClient(call), Changes(False), bool(call.params["anew"])
    group = grants.admin_group(client, changes, anew)
    is_new = bool(changes.lines)
    ended = grants.end_users(client, changes) if anew else []
    works = False
    with suppress(DeadlineExceeded):
        patience = Deadline(EFFECT_SECONDS if is_new and not call.check_mode else 0)
        patience.wait("the binding", lambda: None if grants.may_do_all(client, group) else "it gives no rights")
        works = True
    call.deadline.check(f"trying the rights of {grants.ADMINS}")
    found = {"group": group, "is_new": is_new, "works": works, "ended": ended, "ca": exactly(layout.CA)}
    return changes.result(**found, time=client.server_time().timestamp())


def grant_user(call: Call) -> dict[str, Any]:
    client, changes, params = LocalClient(call), Changes(call.diff_mode), call.params
    with changes.told_on_failure():
        group = grants.grant_user(client, changes, params["user"], params["role"], params["namespace"], params["life"])
    return changes.result(group=group, time=client.server_time().timestamp())
