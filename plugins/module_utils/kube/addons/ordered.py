"""A set that has charts, or entries that follow others.

Each chart is a piece of work. So is each batch: the manifests that follow the same entries. The first batch, which
follows none, has its dry run before anything changes, and its Namespaces and CRDs before any chart starts.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import threading
from collections.abc import Collection
from dataclasses import dataclass, replace

from ...entry import Call
from ...errors import SlipwayError
from ..api.changes import Changes, some_of
from ..api.client import Client
from ..api.objects import NAMESPACE, SECRET, Json, Ref, stage
from ..api.waiting import await_gone, await_ready
from ..charts import contents, removal, webhooks
from ..charts.helm import Helm
from ..charts.model import Chart, Neighbours, Release
from ..charts.releasing import Releaser
from ..charts.turn import Turn
from ..sets.apply import Reconciler, refuse
from ..sets.batch import Batch
from ..sets.members import Outlook, entry_of
from . import graph
from .graph import Piece
from .roster import Roster

CUSTOM_RESOURCES = 5
# Each is a process of helm.
REVISIONS_AT_ONCE = 8
After = tuple[int, ...]


@dataclass(frozen=True)
class Listing:
    """What the controller has read."""

    bodies: list[Json]
    charts: list[Chart]
    # By the entries' positions.
    after: dict[int, After]
    labels: dict[int, str]


def reconcile(call: Call, client: Client, changes: Changes, listing: Listing, found: list[Release]) -> list[Ref]:
    """`found` are the releases that have the set's label. Returns the objects that were spared."""
    params = call.params

    def roster(releases: Collection[Release]) -> Roster:
        read = Roster(client, params["name"], listing.charts, releases, params["keep"] or {})
        read.refuse_foreign()
        if not params["without_helm"]:
            read.require_files(params["helm"])
        return read

    first, turn = roster(found), Turn(client, params["name"])
    if not (first.charts or first.leaving):
        return _Run(call, client, changes, listing, first, turn).run()
    for past in filter(removal.is_installed_by_slipway, first.leaving):
        removal.clear_the_way(client, changes, past)
    with turn.held(overrule=params["from_plan"]):
        # Another run may have gone on since.
        return _Run(call, client, changes, listing, roster(found) if turn.was_contested else first, turn).run()


class _Run:
    def __init__(
        self, call: Call, client: Client, changes: Changes, listing: Listing, roster: Roster, turn: Turn
    ) -> None:
        params = self._params = call.params
        self._client, self._changes, self._listing, self._roster, self._turn = client, changes, listing, roster, turn
        self._name: str = params["name"]
        self._helm = Helm(params["helm"], params["kubeconfig"], params["server"], turn)
        self._groups: dict[After, list[int]] = {(): []}
        for position in sorted(set(map(entry_of, listing.bodies))):
            self._groups.setdefault(tuple(sorted(listing.after.get(position, ()))), []).append(position)
        kinds = {
            kind: (chart.name, is_namespaced)
            for chart in listing.charts
            for kind, is_namespaced in contents.kinds_of([*chart.crds, *(chart.objects or [])]).items()
        }
        outlook = Outlook([position for position, after in listing.after.items() if after], kinds)
        options = {name: params[name] for name in ("wait", "prune_protected")}
        self._set = Reconciler(client, changes, self._name, listing.bodies, outlook=outlook, **options)
        self._forecast = roster.forecast()
        leaving = [past.release for past in roster.leaving if removal.is_installed_by_slipway(past)]
        staying = [release for release, past in roster.pasts.items() if removal.is_installed_by_slipway(past)]
        claims = roster.claims(self._forecast, self._set.wanted)
        self._neighbours = Neighbours(self._name, params["variable"] or "", [*staying, *leaving], leaving, claims)
        self._followed = {position for after in listing.after.values() for position in after}
        self._batches: dict[After, Batch] = {}
        # Each chart has its own, so that its lines stay together.
        self._told = {chart.position: Changes(call.diff_mode) for chart in listing.charts}
        self._charted: list[Ref] = []
        self._slots = threading.Semaphore(REVISIONS_AT_ONCE)

    def run(self) -> list[Ref]:
        namespaces = self._missing_namespaces()
        first = self._batches[()] = self._set.batch(self._groups[()], namespaces)
        with first.explaining():
            for after, entries in self._groups.items():
                refuse(self._name, self._set.batch(entries, namespaces).preview() if after else None)
            crds = [Ref.of(crd) for chart in self._listing.charts for crd in chart.crds]
            self._set.begin(first, self._params["keep"] or {}, {*self._neighbours.claims, *crds})
            for ref in namespaces:
                self._make_namespace(ref)
            if not self._client.dry_run:
                first.lay_foundations()
        try:
            graph.run(self._pieces())
        finally:
            for told in self._told.values():
                self._changes.include(told.result())
        self._remove()
        return self._set.conclude()

    def _missing_namespaces(self) -> list[Ref]:
        """Of charts. One that a manifest lists is made by that, unless the manifest is to come later."""
        listed = {Ref.of(body).name for body in self._listing.bodies if self._is_early_namespace(body)}
        missing = []
        for name in sorted({chart.namespace for chart in self._roster.due} - listed):
            live = self._client.get(f"/api/v1/namespaces/{name}", f"reading Namespace {name}")
            if live and live["metadata"].get("deletionTimestamp") and not self._client.dry_run:
                await_gone(self._client, f"/api/v1/namespaces/{name}", live)
            elif live:
                continue
            missing.append(Ref(*NAMESPACE, "", name, "v1"))
        return missing

    def _is_early_namespace(self, body: Json) -> bool:
        return Ref.of(body).type == NAMESPACE and entry_of(body) in self._groups[()]

    def _make_namespace(self, ref: Ref) -> None:
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": ref.name}}
        self._client.apply(f"/api/v1/namespaces/{ref.name}", body, "slipway", f"creating {ref}")
        self._changes.note_object("create", ref, None, body)

    def _pieces(self) -> dict[str, Piece]:
        """The key of an entry that others can follow is its position."""
        labels, pieces = self._listing.labels, {}
        applying = {position for entries in self._groups.values() for position in entries}
        for after, entries in self._groups.items():
            label, key = some_of([labels.get(position, "the manifests") for position in entries]), f"batch {after}"
            if entries:
                pieces[key] = Piece(label, list(map(str, after)), functools.partial(self._apply, after))
                pieces[f"ready {after}"] = Piece(label, [key], functools.partial(self._await_batch, after))
            # What follows one entry does not wait for the others of its batch, which may be waiting for it.
            for position in self._followed.intersection(entries):
                pieces[str(position)] = Piece(label, [key], functools.partial(self._await_entry, after, position))
        charts = {chart.position: chart for chart in self._listing.charts}
        for position, after in self._listing.after.items():
            if position not in applying:
                # A template may have rendered to nothing.
                work = functools.partial(self._release, charts[position]) if position in charts else lambda: None
                pieces[str(position)] = Piece(labels[position], list(map(str, after)), work)
        return pieces

    def _is_premature(self) -> bool:
        return self._client.dry_run and any(told.lines for told in (self._changes, *self._told.values()))

    def _apply(self, after: After) -> None:
        self._turn.check()
        if after:
            self._batches[after] = self._set.batch(self._groups[after])
        batch = self._batches[after]
        with batch.explaining():
            if after and (problems := batch.rehearse([], is_premature=self._is_premature())):
                raise SlipwayError(f"nothing of it was applied, since its dry run fails:\n{problems}")
            if self._client.dry_run:
                batch.tell_the_rehearsal()
                return
            if after:
                batch.apply_urgent()
                batch.lay_foundations()
            batch.apply_the_rest()

    def _await_batch(self, after: After) -> None:
        if not self._client.dry_run:
            self._batches[after].await_ready()

    def _await_entry(self, after: After, position: int) -> None:
        if not self._client.dry_run:
            client, awaited = copy.copy(self._client), self._batches[after].awaited([position])
            await_ready(client, awaited, self._listing.labels[position])
            webhooks.await_served(client, awaited)

    def _release(self, chart: Chart) -> None:
        slot = self._slots if chart in self._roster.due else contextlib.nullcontext()
        client, chart = copy.copy(self._client), replace(chart, wait=chart.wait and self._params["wait"])
        releaser = Releaser(client, self._told[chart.position], self._helm, chart, self._neighbours)
        past = self._roster.pasts[chart.release]
        with slot:
            self._turn.check()
            releaser.run(past, is_premature=self._is_premature(), was_abandoned=self._turn.was_abandoned)
        self._charted.extend([*releaser.refs, _history_of(chart.release)])
        if chart.wait and chart.position in self._followed:
            webhooks.await_served(client, releaser.awaited)

    def _remove(self) -> None:
        """Custom resources first, while their operators run, and Namespaces and CRDs last."""
        self._turn.check()
        batches, staying = list(self._batches.values()), list(self._charted)
        for reason, releases in self._roster.kept.items():
            self._changes.warn(f"Not removed: {some_of(list(map(str, releases)))}. {reason}")
            staying += map(_history_of, releases)
        self._set.prune(batches, staying, only=[ref for ref in self._set.leaving if stage(ref) == CUSTOM_RESOURCES])
        for past in self._roster.leaving:
            if not removal.is_installed_by_slipway(past):
                removal.let_go(self._changes, past)
            elif not self._params["without_helm"]:
                removal.uninstall(self._client, self._changes, self._helm, past, self._neighbours, self._params["wait"])
        self._set.prune([], staying)


def _history_of(release: Release) -> Ref:
    """It needs the release's namespace, wherever the objects are."""
    return Ref(*SECRET, release.namespace, f"sh.helm.release.v1.{release.name}", "v1")
