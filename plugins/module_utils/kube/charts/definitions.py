"""The CRDs in a chart's folders crds/. Helm would never upgrade them, and on an install would overwrite anybody's."""

from __future__ import annotations

from ..api.changes import Changes, essence
from ..api.client import Client
from ..api.discovery import Discovery
from ..api.objects import annotations_of
from ..api.waiting import await_ready
from ..sets import habits
from ..sets.ownership import handover_patch, is_in_set
from .contents import MANAGER, Items, located
from .model import Chart, Neighbours

# On one that a release has made, and so may update.
MADE_BY = "slipway.k8s/release"


def apply(client: Client, changes: Changes, chart: Chart, neighbours: Neighbours, update: bool) -> Items:
    """Makes those that are missing. With `update`, the release's own are brought up to date."""
    items, mark, applied = located(chart.crds, chart.namespace, Discovery(client)), "/".join(chart.release), {}
    # A release that is leaving may be this one under its old name.
    marks = {mark, *map("/".join, neighbours.leaving)}
    for ref, item in items.items():
        live = item.live(client)
        is_inherited = live is not None and is_in_set(live, neighbours.set_name)
        is_own = live is not None and (annotations_of(live).get(MADE_BY) in marks or is_inherited or chart.take_over)
        if ref in neighbours.claims and neighbours.claims[ref] is None:
            continue
        if live is not None and not (is_own and update):
            applied[item.path] = live
            continue
        if live is not None and not client.dry_run:
            client.amend(item.path, live, lambda it: handover_patch(it, neighbours.set_name, MANAGER), f"taking {ref}")
        body = habits.tidied(item.as_applied())
        body["metadata"]["annotations"][MADE_BY] = mark
        after = applied[item.path] = client.apply(item.path, body, MANAGER, f"applying {ref}")
        if live is None or essence(live) != essence(after):
            changes.note_object("update" if live else "create", ref, live, after)
    if not client.dry_run:
        await_ready(client, applied, f"the CRDs of {chart.release}")
    return items
