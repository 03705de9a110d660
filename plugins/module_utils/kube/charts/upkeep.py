"""A release whose entry is unchanged. What people have deleted or edited is put back, without a new revision."""

from __future__ import annotations

from ..api.changes import essence
from ..api.client import Client
from ..api.discovery import Discovery
from ..api.objects import CRD, JOB, POD, Json, stage
from ..api.waiting import await_ready
from ..sets import fields, habits
from ..sets.differences import differences
from .contents import MANAGER, Items, located, owner
from .model import Release
from .preview import Difference


def restore(client: Client, items: Items, release: Release) -> tuple[dict[str, Json], list[Difference]]:
    """Returns the live objects by their paths, and what was put back."""
    found, restored = {}, []
    for ref in sorted(items, key=stage):
        # Its CRD may just have been put back.
        item = items[ref] if items[ref].path else _again(client, items, ref.type).get(ref, items[ref])
        live = item.live(client)
        # These may have run and gone, and cannot be changed.
        if ref.type not in (JOB, POD) and item.path and (live is None or owner(live) == release):
            body = habits.tidied(item.as_applied(release))
            if live is None or _is_edited(body, live):
                after = client.apply(item.path, body, MANAGER, f"restoring {ref}")
                if live is None or essence(live) != essence(after):
                    restored.append(Difference("update" if live else "create", ref, live, after))
                live = after
                if ref.type == CRD and not client.dry_run:
                    await_ready(client, {item.path: after}, str(ref))
        if live:
            found[item.path] = live
    return found, restored


def _again(client: Client, items: Items, kind: tuple[str, str]) -> Items:
    discovery, found = Discovery(client), {}
    for item in (item for item in items.values() if item.ref.type == kind):
        found.update(located([item.body], item.ref.namespace, discovery))
    return found


def _is_edited(body: Json, live: Json) -> bool:
    """In a field of the chart, by a person. What a controller changes, such as an autoscaler, is its own business."""
    entries = [it for it in live["metadata"].get("managedFields") or [] if it.get("manager", "").startswith("kubectl")]
    paths = (path for entry in entries for path in fields.leaves(entry.get("fieldsV1") or {}))
    pairs = ((fields.value_at(body, path), fields.value_at(live, path)) for path in paths)
    return any(wanted is not fields.MISSING and any(differences(wanted, found)) for wanted, found in pairs)
