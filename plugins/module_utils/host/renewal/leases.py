"""The three Leases by which the hosts keep out of each other's way, and out of a run's."""

from __future__ import annotations

import calendar
import contextlib
import time
from collections.abc import Iterator
from typing import Any

from ...agents.api import FAILURES, Api, Refused
from ...errors import SlipwayError
from .grants import NAMESPACE

PATH = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases"
# A run is at work; a host restarts its members; a host renews the certificates in the grants.
RUN, TURN, SIGNING = NAMES = ("slipway-run", "slipway-renewal-turn", "slipway-renewal-signing")
# Longer than a restart that fails and is undone.
SECONDS = 420


class Busy(SlipwayError):
    """Nothing is wrong, and a later pass can go on."""


def holder(api: Api, name: str) -> str:
    return _holder(api.call("GET", f"{PATH}/{name}"))


def take(api: Api, name: str, who: str) -> None:
    """Also to keep it for longer."""
    live = api.call("GET", f"{PATH}/{name}")
    if _holder(live) not in ("", who):
        raise Busy(f"{_holder(live)} has the turn.")
    try:
        _write(api, name, live, who, SECONDS)
    except Refused as refusal:
        if refusal.status != 409:
            raise
        raise Busy("Another host has the turn.") from None


def release(api: Api, name: str, who: str) -> None:
    live = api.call("GET", f"{PATH}/{name}")
    if live["spec"].get("holderIdentity") == who:
        _write(api, name, live, "", SECONDS)


@contextlib.contextmanager
def held(api: Api, name: str, who: str) -> Iterator[None]:
    take(api, name, who)
    try:
        yield
    finally:
        # It ends by itself.
        with contextlib.suppress(*FAILURES):
            release(api, name, who)


def show_run(api: Api, lease: dict[str, Any]) -> None:
    """A run leaves its lease only on the control-plane hosts. This is how the others hear of it."""
    who = "{operation} by {user} ({id})".format(**lease["holder"])
    if lease["remaining"]:
        _write(api, RUN, api.call("GET", f"{PATH}/{RUN}"), who, int(lease["remaining"]) + 1)
    else:
        release(api, RUN, who)


def _holder(live: dict[str, Any]) -> str:
    spec = live["spec"]
    since = calendar.timegm(time.strptime(spec.get("renewTime", "1970-01-01T00:00:00")[:19], "%Y-%m-%dT%H:%M:%S"))
    # Far ahead, it is from a wrong clock, and would never end.
    is_current = abs(time.time() - since) < spec.get("leaseDurationSeconds", 0)
    return str(spec.get("holderIdentity", "")) if is_current else ""


def _write(api: Api, name: str, live: dict[str, Any], who: str, seconds: int) -> None:
    now = time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime())
    spec = {"holderIdentity": who, "renewTime": now, "leaseDurationSeconds": seconds}
    version = {"resourceVersion": live["metadata"]["resourceVersion"]}
    api.call("PATCH", f"{PATH}/{name}", {"metadata": version, "spec": spec})
