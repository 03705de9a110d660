"""Removing a release that has left its set."""

from __future__ import annotations

from ...errors import reworded
from ..api.changes import Changes, some_of
from ..api.client import Client
from ..api.discovery import Discovery
from ..api.objects import ADMISSION, NAMESPACE, SET_ANNOTATION_PREFIX, Json, annotations_of
from ..sets.ownership import CREATED, is_in_set, is_protected
from . import contents, history, hooks, keeping, webhooks
from .contents import Items
from .helm import Failed, Helm, briefly
from .history import History
from .model import READY_SECONDS, Neighbours, Release
from .secrecy import Secrecy


def is_installed_by_slipway(past: History) -> bool:
    return past.last is not None and past.last.labels.get(history.ORIGIN) == CREATED


def let_go(changes: Changes, past: History) -> None:
    """Of one that was taken over. It stays, and is somebody else's again."""
    for revision in past.revisions:
        past.label(revision, dict.fromkeys(history.OWN_LABELS))
    namespace, name = past.release
    changes.note("release", past.release)
    changes.warn(
        f"Not removed: {past.release}, which Slipway did not install. `helm uninstall -n {namespace} {name}` does that."
    )


def clear_the_way(client: Client, changes: Changes, past: History) -> None:
    """Deletes its dead webhooks, which could block the rest of the run, and Helm's own writing of the history."""
    bodies = [body for each in past.in_effect for body in past.objects(each)]
    own = [body for body in bodies if str(body.get("apiVersion")).startswith(f"{ADMISSION}/")]
    for ref, item in contents.located(own, past.release.namespace, Discovery(client)).items():
        live = item.live(client)
        is_ours = live is not None and contents.owner(live) == past.release and not is_protected(ref, live)
        if live and is_ours and (why := webhooks.lack(client, live)):
            client.delete(item.path, live, f"deleting {ref}")
            done = "Would delete" if client.dry_run else "Deleted"
            changes.warn(f"{done} {ref} first, since {past.release} is to be removed and {why}.")


def uninstall(client: Client, changes: Changes, helm: Helm, past: History, neighbours: Neighbours, wait: bool) -> None:
    release, last, secrecy, bodies = past.release, past.revisions[-1], Secrecy({}, (), ()), []
    for revision in past.in_effect:
        own = past.objects(revision)
        secrecy.add_former(past.content(revision).get("config") or {}, own)
        bodies += own
    items = contents.located(bodies, release.namespace, Discovery(client))
    parting = keeping.part(client, items.values(), release, neighbours)
    names = some_of([str(item.ref) for item, _live in parting.doomed]) or "no object"
    # Its delete hooks would tear down what lives on under another name.
    heirlooms = [str(item.ref) for item, _live in parting.passing if item.ref.type != NAMESPACE]
    skips_hooks = bool(heirlooms and hooks.due(past.content(last).get("hooks"), hooks.DELETE))
    if not client.dry_run:
        keeping.save_claims(client, parting.doomed)
        past.rewrite(last, manifest=contents.as_manifest(_for_uninstall(items, parting)))
        hooks.disarm(client, past, last, hooks.DELETE)
        for item, live in parting.passing:
            if is_in_set(live, neighbours.set_name):
                client.amend(item.path, live, lambda it: _bequest(it, release, neighbours), f"releasing {item.ref}")
        seconds = min(client.deadline.own_limit(READY_SECONDS), client.deadline.remaining())
        client.deadline.check(f"about to remove {release}")
        try:
            flags = [f"--wait={'watcher' if wait else 'hookOnly'}", *["--no-hooks"] * skips_hooks]
            helm.run("uninstall", release, *flags, seconds=seconds)
        except Failed as error:
            command = f"helm uninstall -n {release.namespace} {release.name} --no-hooks"
            has_hooks = History(client.with_time(10), release).last and past.content(last).get("hooks")
            way_out = f". If a hook is in the way, `{command}` spares the same objects." if has_hooks else ""
            reason = briefly(secrecy.text(str(error)))
            raise reworded(error, f"The removal of {release}, with {names}, has failed: {reason}{way_out}") from None
    changes.note("uninstall", release)
    # Without an entry, nothing tells which values are secret, so no content is shown.
    for item, _live in parting.doomed:
        changes.note("delete", item.ref)
    done = "Would remove" if client.dry_run else "Removed"
    changes.warn(f"{done} {release}, with {names}: it has left the set {neighbours.set_name}.")
    if skips_hooks:
        changes.warn(f"The delete hooks of {release} are left out, since it has passed on {some_of(heirlooms)}.")
    parting.tell_the_protected(changes, release)


def _for_uninstall(items: Items, parting: keeping.Parting) -> list[Json]:
    """An uninstall goes only by the last revision's manifest. It deletes whatever that names, whoever has it now."""
    going = {item.ref for item, _live in parting.doomed}
    bodies = []
    for ref, item in items.items():
        annotations = {key: it for key, it in annotations_of(item.body).items() if key != contents.POLICY}
        annotations.update({} if ref in going else {contents.POLICY: "keep"})
        # The version that it was applied in may be served no longer.
        version = item.path.split("/")[3 if ref.group else 2] if item.path else ref.version
        metadata = {**item.body["metadata"], "annotations": annotations}
        bodies.append({**item.body, "apiVersion": f"{ref.group}/{version}".lstrip("/"), "metadata": metadata})
    return bodies


def _bequest(live: Json, release: Release, neighbours: Neighbours) -> Json | None:
    """An object that a manifest has taken over loses Helm's marks, and still counts as made by Slipway."""
    if contents.owner(live) != release:
        return None
    managers = [it for it in live["metadata"].get("managedFields") or [] if it.get("manager") != contents.MANAGER]
    annotations = {**dict.fromkeys(contents.OWNER), SET_ANNOTATION_PREFIX + neighbours.set_name: CREATED}
    return {"metadata": {"annotations": annotations, "managedFields": managers}}
