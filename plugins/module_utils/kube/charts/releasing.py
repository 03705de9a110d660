"""Bringing one release to what its entry says: an install, an upgrade and its rollback, or no revision at all."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable

from ...errors import SlipwayError, reworded
from ..api.changes import Changes, some_of
from ..api.client import Client
from ..api.discovery import Discovery
from ..api.objects import CRD, SECRET, Json, Ref
from ..api.waiting import await_ready, troubles
from ..sets.ownership import ADOPTED, CREATED, handover_patch
from . import contents, definitions, history, hooks, keeping, preview, upkeep
from .contents import Items
from .helm import Failed, Helm, briefly
from .history import History, Revision
from .model import READY_SECONDS, ROLLBACK_SECONDS, Chart, Neighbours
from .preview import Difference, Preview
from .secrecy import Secrecy
from .turn import Overruled
from .unfinished import settled

RENDER_SECONDS = 120
# What is left of a step's time to say what was in the way.
RESERVE_SECONDS = 20
# Undoing may outlast the step by this much.
OVERTIME_SECONDS = 50
# Manifests are applied so too, and a failed upgrade must not stay for a field that somebody has edited.
_FORCE = ("--server-side=true", "--force-conflicts")


class Releaser:
    def __init__(self, client: Client, changes: Changes, helm: Helm, chart: Chart, neighbours: Neighbours) -> None:
        self._client = client
        self._changes = changes
        self._helm = helm
        self._chart = chart
        self._release = chart.release
        self._neighbours = neighbours
        self._secrecy = Secrecy(chart.values, chart.secrets, chart.secret_paths)
        self._secrecy.add_rendered(chart.objects or [])
        # Once it has run: the release's objects, and by their paths those that must be ready.
        self.refs: list[Ref] = []
        self.awaited: dict[str, Json] = {}

    def run(self, past: History, *, is_premature: bool, was_abandoned: bool) -> None:
        """`is_premature`: check mode has left out changes that come before."""
        try:
            is_current = past.holds(self._chart)
            crds = definitions.apply(self._client, self._changes, self._chart, self._neighbours, not is_current)
            if is_current:
                items = self._keep_up(past)
            else:
                is_premature |= self._client.dry_run and bool(self._changes.lines)
                items = self._revise(settled(self._client, self._changes, past, was_abandoned), is_premature)
        except Overruled:
            raise
        except SlipwayError as error:
            raise reworded(error, briefly(self._secrecy.text(str(error)))) from None
        self.refs = [*crds, *items]

    def _keep_up(self, past: History) -> Items:
        client, last = self._client, past.revisions[-1]
        items = self._stored(past, [last])
        if last.labels.get(history.VARIABLE, "") != self._neighbours.variable:
            past.label(last, {history.VARIABLE: self._neighbours.variable})
            self._changes.note("update", f"the labels of {self._release}")
        live, restored = upkeep.restore(client, items, self._release)
        self._tell(restored)
        if restored:
            names = some_of([str(each.ref) for each in restored])
            self._changes.warn(f"{'Would put' if client.dry_run else 'Put'} back as {self._release} has it: {names}.")
        if self._chart.wait and not client.dry_run:
            self.awaited = live
            await_ready(client.with_time(self._seconds()), live, str(self._release))
        return items

    def _revise(self, past: History, is_premature: bool) -> Items:
        client, chart, good = self._client, self._chart, past.good
        known, standing = self._stored(past, past.in_effect), self._stored(past, [good] if good else [])
        items, records = self._render(past, is_premature)
        events = hooks.UPGRADE if good else hooks.INSTALL
        hooks.refuse_losses(client, hooks.due(records, events), past, chart, self._neighbours)
        is_plain = not hooks.due(records, events[:1])
        is_strict = is_plain and (good is None or past.content(good).get("apply_method") == "ssa")
        seen = preview.of(client, chart, items, self._neighbours, is_strict=is_strict)
        gone = [item for ref, item in known.items() if ref not in items]
        parting = keeping.part(client, gone, self._release, self._neighbours)
        if not client.dry_run:
            self._take(seen)
            shielded = parting.secure(client)
            # Helm compares with the revision that last worked, and so forgets what a failed one has made.
            for item, live in parting.doomed:
                if item.ref not in standing:
                    client.delete(item.path, live, f"deleting {item.ref}")
            self._deploy(past, items, seen)
            keeping.unshield(client, shielded)
        self._announce(past, seen, parting)
        return items

    def _render(self, past: History, is_premature: bool) -> tuple[Items, list[Json]]:
        """Its objects, and Helm's records of its hooks."""
        chart, records = self._chart, list[Json]()
        try:
            flags = ("--dry-run=server", "--output=json", "--take-ownership")
            seconds = min(self._client.deadline.own_limit(RENDER_SECONDS), self._client.deadline.remaining())
            rendered = json.loads(self._call(past, *flags, seconds=seconds))
            bodies, records = contents.parse(rendered.get("manifest") or ""), rendered.get("hooks") or []
        except Failed as error:
            is_unfinished = past.last is not None and past.last.status in history.UNFINISHED
            if not (self._client.dry_run and (is_premature or is_unfinished)):
                raise SlipwayError(f"nothing of its templates was applied: {error}") from None
            if chart.objects is None:
                self._changes.warn(f"The objects of {self._release} cannot be compared before what it needs is there.")
                return self._stored(past, past.in_effect), []
            bodies = contents.without_hooks(chart.objects)
        self._secrecy.add_rendered([*bodies, *(it for hook in records for it in contents.parse(hook["manifest"]))])
        return self._located(bodies), records

    def _take(self, seen: Preview) -> None:
        set_name = self._neighbours.set_name
        keeping.shield(self._client, seen.foreign)
        for item, live in seen.taken:
            if self._neighbours.claims.get(item.ref, self._release) is not None:
                self._client.amend(
                    item.path, live, lambda it: handover_patch(it, set_name, contents.MANAGER), f"taking {item.ref}"
                )

    def _deploy(self, past: History, items: Items, seen: Preview) -> None:
        client, chart = self._client, self._chart
        limited = client.with_time(self._seconds())
        labels = ",".join(f"{name}={value}" for name, value in self._labels(past).items())
        flags = [f"--labels={labels}", *self._waiting(), *["--take-ownership"] * bool(seen.taken)]
        if past.good is None:
            past.trim()
        try:
            self._call(past, *flags, seconds=limited.deadline.remaining())
        except Failed as error:
            stuck = troubles(client, self._live(items))
            raise SlipwayError(f"{error}{stuck}\n{self._undo(past, seen)}") from None
        # Helm does not wait for an APIService. What follows needs the CRDs even if nothing else is awaited.
        self.awaited = self._live({ref: item for ref, item in items.items() if chart.wait or ref.type == CRD})
        try:
            await_ready(limited, self.awaited, str(self._release))
        except SlipwayError as error:
            raise SlipwayError(f"{error}\n{self._undo(past, seen)}") from None

    def _undo(self, past: History, seen: Preview) -> str:
        """Returns what has become of the release."""
        left = self._client.deadline.remaining() + OVERTIME_SECONDS
        client = self._client.with_time(min(max(ROLLBACK_SECONDS, self._chart.timeout or 0), left))
        try:
            now = History(client, self._release)
            if now.last is None or now.last.number < past.next_number:
                return "No revision was made."
            now.mark_failed(now.last, "Slipway ended Helm, which had run out of time")
            if past.good is None:
                then = "waits for them" if now.good else "installs it"
                return f"Its objects stay for you to look at. The next run {then} again."
            standing, is_as_made = self._stored(now, [past.good], client), now.is_as_made(past.good)
            made = [item for ref, item in self._stored(now, [now.last], client).items() if ref not in standing]
            older = [item.ref for item, _live in seen.taken]
            parting = keeping.part(client, made, self._release, self._neighbours, older)
            shielded = parting.secure(client)
            hooks.disarm(client, now, past.good, hooks.ROLLBACK)
            flags = (*_FORCE, *self._waiting(), f"--history-max={history.REVISIONS_KEPT}")
            seconds = client.deadline.remaining()
            self._helm.run("rollback", self._release, str(past.good.number), *flags, seconds=seconds)
            client = client.with_time(RESERVE_SECONDS)
            keeping.unshield(client, shielded)
            if is_as_made:
                # The revision that it repeats drops out of the history after a few more failures.
                now = History(client, self._release)
                now.label(now.revisions[-1], {history.REVISION: str(now.revisions[-1].number)})
        except Overruled:
            raise
        except SlipwayError as error:
            return f"The rollback has failed too: {error}"
        return f"It was rolled back to revision {past.good.number}."

    def _call(self, past: History, *flags: str, seconds: float) -> str:
        """One that has never worked is installed again, so that its install hooks run."""
        verb, own = ("upgrade", ["--reset-values", f"--history-max={history.REVISIONS_KEPT}"])
        if past.good is None:
            verb, own = "install", ["--replace"] * bool(past.revisions)
        # The controller has checked the values, and a schema may refer to a server that only that can reach.
        flags = (*own, *flags, *_FORCE, "--skip-crds", "--skip-schema-validation")
        values = self._chart.values
        return self._helm.run(verb, self._release, self._chart.archive, *flags, seconds=seconds, values=values)

    def _labels(self, past: History) -> dict[str, str]:
        return {
            history.SET: self._neighbours.set_name,
            history.ORIGIN: past.last.labels.get(history.ORIGIN, ADOPTED) if past.last else CREATED,
            history.VARIABLE: self._neighbours.variable,
            history.WANTED: self._chart.wanted,
            history.REVISION: str(past.next_number),
        }

    def _waiting(self) -> list[str]:
        return ["--wait=watcher", "--wait-for-jobs"] if self._chart.wait else ["--wait=hookOnly"]

    def _seconds(self) -> float:
        deadline = self._client.deadline
        deadline.check(f"about to work on {self._release}")
        left = deadline.remaining() - min(RESERVE_SECONDS, deadline.remaining() / 4)
        return min(self._chart.timeout or deadline.own_limit(READY_SECONDS), left)

    def _stored(self, past: History, revisions: list[Revision], client: Client | None = None) -> Items:
        bodies = []
        for revision in revisions:
            own = past.objects(revision)
            self._secrecy.add_former(past.content(revision).get("config") or {}, own)
            bodies += own
        return contents.located(bodies, self._chart.namespace, Discovery(client or self._client))

    def _located(self, bodies: Iterable[Json]) -> Items:
        return contents.located(bodies, self._chart.namespace, Discovery(self._client), self._chart.crds)

    def _live(self, items: Items) -> dict[str, Json]:
        """As far as they can be read."""
        client, found = self._client.with_time(RESERVE_SECONDS + len(items) / 5).without_patience_for_webhooks(), {}
        for item in items.values():
            with contextlib.suppress(SlipwayError):
                if live := item.live(client):
                    found[item.path] = live
        return found

    def _announce(self, past: History, seen: Preview, parting: keeping.Parting) -> None:
        changes, chart, is_real = self._changes, self._chart, not self._client.dry_run
        before = None
        if past.good:
            metadata = (past.content(past.good).get("chart") or {}).get("metadata") or {}
            before = {"chart": f"{metadata.get('name')} {metadata.get('version')}", "revision": past.good.number}
        after = {"chart": f"{chart.chart_name} {chart.version}", "revision": past.next_number}
        changes.note("upgrade" if past.good else "install", self._release, before, after)
        self._tell([*seen.differences, *(Difference("delete", item.ref, live, None) for item, live in parting.doomed)])
        for item, _live in parting.doomed:
            changes.warn(f"{'Deleted' if is_real else 'Would delete'} {item.ref}: it has left {self._release}.")
        parting.tell_the_protected(changes, self._release)

    def _tell(self, differences: list[Difference]) -> None:
        for each in differences:
            before, after = each.before, each.after
            if each.ref.type != SECRET:
                before, after = self._secrecy.body(before), self._secrecy.body(after, is_update=bool(before))
            self._changes.note_object(each.verb, each.ref, before, after)
