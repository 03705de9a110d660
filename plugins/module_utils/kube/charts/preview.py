"""What a new revision would change, from Helm's rendering and a dry run of each object on the server."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field

from ...errors import DeadlineExceeded, SlipwayError
from ..api.changes import essence, some_of
from ..api.client import Client
from ..api.objects import ADMISSION, NAMESPACE, Json, Ref
from ..api.refusals import ApiError, unreachable_webhook
from ..sets.ownership import Fate, fate, is_in_set
from ..sets.rehearsal import is_malformed, with_way_out
from .contents import MANAGER, Item, Items, owner
from .keeping import Found
from .model import Chart, Neighbours

# For the webhooks of others. Helm gives up on one at once.
WEBHOOK_SECONDS = 120


@dataclass(frozen=True)
class Difference:
    verb: str
    ref: Ref
    before: Json | None
    after: Json | None


@dataclass
class Preview:
    differences: list[Difference] = field(default_factory=list)
    # Objects that are in the cluster and not yet in the release...
    taken: Found = field(default_factory=list)
    # ...and those of them that Slipway has not made.
    foreign: Found = field(default_factory=list)


def of(client: Client, chart: Chart, items: Items, neighbours: Neighbours, *, is_strict: bool) -> Preview:
    """`is_strict`: no hook or former field manager can explain a refusal of the dry run."""
    preview, problems = Preview(), []
    patient = client.as_dry_run().with_time(min(client.deadline.own_limit(WEBHOOK_SECONDS), _half(client)))
    own = [hook for ref, it in items.items() if ref.group == ADMISSION for hook in it.body.get("webhooks") or []]
    for ref, item in items.items():
        try:
            live = item.live(client.without_patience_for_webhooks())
        except ApiError as error:
            # A conversion webhook that is down. The new revision may mend it.
            if not unreachable_webhook(error.cause):
                raise
            continue
        if live and (conflict := _take(preview, item, live, chart, neighbours)):
            problems.append(conflict)
        after = body = item.as_applied(chart.release)
        try:
            after = _tried(client, patient, item, body, [hook.get("name") for hook in own])
        except ApiError as error:
            if is_strict and is_malformed(ref, error, [each.ref for each in preview.differences]):
                problems.append(with_way_out(client, error))
        if live is None or essence(live) != essence(after):
            preview.differences.append(Difference("update" if live else "create", ref, live, after))
    if problems:
        raise SlipwayError("nothing of its templates was applied:\n- " + some_of(problems, "\n- "))
    return preview


def _half(client: Client) -> float:
    return client.deadline.remaining() / 2


def _tried(client: Client, patient: Client, item: Item, body: Json, own_webhooks: list[str]) -> Json:
    if not item.path:
        return body
    doing = f"applying {item.ref}"
    try:
        return client.as_dry_run().without_patience_for_webhooks().apply(item.path, body, MANAGER, doing)
    except ApiError as error:
        webhook = unreachable_webhook(error.cause)
        if not webhook or webhook in own_webhooks or client.dry_run:
            raise
    with contextlib.suppress(DeadlineExceeded):
        return patient.apply(item.path, body, MANAGER, doing)
    return body


def _take(preview: Preview, item: Item, live: Json, chart: Chart, neighbours: Neighbours) -> str | None:
    """Returns why the release cannot have it."""
    ref, holder = item.ref, owner(live)
    if is_in_set(live, neighbours.set_name):
        is_made = fate(ref, live, neighbours.set_name, prune_protected=True) is Fate.DELETE
    elif holder == chart.release:
        return None
    elif holder in neighbours.releases or ref == Ref(*NAMESPACE, "", chart.namespace, "v1"):
        is_made = True
    elif chart.take_over:
        is_made = False
    else:
        whose = f"belongs to {holder}" if holder else "is there already, and was made by somebody else"
        return f"{ref} {whose}. To take it over, give the entry `take_over: true`."
    preview.taken.append((item, live))
    if not is_made:
        preview.foreign.append((item, live))
    return None
