"""Make the cluster hold a named set of objects, and no longer what has left it."""

from __future__ import annotations

import copy
import re
from collections.abc import Collection, Mapping

from ...entry import Call
from ...errors import SlipwayError
from ..api.changes import Changes, some_of
from ..api.client import Client
from ..api.discovery import Discovery
from ..api.objects import Json, Ref, annotations_of
from . import helm_hooks
from .batch import Batch
from .members import Members, Outlook, checked
from .pruning import Pruner, departed
from .record import Note, Record

_SET_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")


def reconcile_set(
    call: Call,
    name: str,
    objects: list[Json],
    *,
    wait: bool = True,
    prune_protected: bool = False,
    keep: Mapping[str, str] | None = None,
    client: Client | None = None,
) -> Json:
    """Returns a module result with `changed`, `changes`, `spared`, `warnings` and, when asked for, `diff`.

    `keep` has, for each variable whose objects must not be pruned, the reason.
    """
    check_name(name)
    bodies, changes = checked(name, objects), Changes(call.diff_mode)
    with changes.told_on_failure():
        whole = Reconciler(client or Client(call), changes, name, bodies, wait=wait, prune_protected=prune_protected)
        batch = whole.batch()
        with batch.explaining():
            whole.begin(batch, keep or {})
            if call.check_mode:
                batch.tell_the_rehearsal()
            else:
                batch.lay_foundations()
                batch.apply_the_rest()
                batch.await_ready()
            whole.prune([batch])
            spared = whole.conclude()
    return changes.result(spared=[str(ref) for ref in spared])


def check_name(name: str) -> None:
    if not _SET_NAME.fullmatch(name):
        raise SlipwayError(f"The set name '{name}' must be at most 63 lower-case letters, digits and inner hyphens.")


def refuse(name: str, problems: str | None) -> None:
    if problems:
        raise SlipwayError(f"Nothing of the set {name} was applied, since its dry run fails:\n{problems}")


class Reconciler:
    """What concerns a set as a whole: its record, and the objects that have left it. Batches apply the others."""

    def __init__(
        self,
        client: Client,
        changes: Changes,
        name: str,
        bodies: list[Json],
        *,
        wait: bool,
        prune_protected: bool,
        outlook: Outlook | None = None,
    ) -> None:
        self._client = client
        self._changes = changes
        self._name = name
        self._wait = wait
        self._record = Record(client, name)
        self._recorded = self._record.members
        self._may_be_down = [*self._recorded, *map(Ref.of, bodies)]
        self._discovery = Discovery(client, self._may_be_down)
        self._members = Members(name, bodies, self._discovery, outlook)
        self._pruner = Pruner(client, changes, name, wait=wait, prune_protected=prune_protected)
        self.wanted = list(self._members.bodies)
        self.leaving: list[Ref] = []
        self._kept: list[Ref] = []
        self._spared: list[Ref] = []
        self._uids: set[str] = set()

    def batch(self, entries: Collection[int] | None = None, expected: Collection[Ref] = ()) -> Batch:
        """Of these entries, or of all."""
        if entries is None:
            return Batch(self._client, self._changes, self._record, self._members, self._discovery, self._wait)
        # It may run beside others, and after they have brought new kinds.
        client, members = copy.copy(self._client), self._members.of_entries(entries)
        discovery = Discovery(client, self._may_be_down)
        return Batch(client, self._changes, self._record, members, discovery, self._wait, expected)

    def begin(self, first: Batch, keep: Mapping[str, str], charted: Collection[Ref] = ()) -> None:
        """Nothing changes unless `first` passes its dry run. `charted` are objects that a chart is about to take."""
        for ref, variable in self._members.variables().items():
            self._record.notes[ref].variable = variable
        self._tell_what_is_left_out()
        leaving, self._kept = self._part(departed(self._recorded, self.wanted), keep)
        going = [ref for ref in leaving if ref not in charted]
        refuse(self._name, first.rehearse(going))
        cleared = set(going) - set(self._pruner.clear_the_way(going))
        self.leaving = [ref for ref in leaving if ref not in cleared]
        if not self._client.dry_run:
            first.apply_urgent()
            # Recorded before anything is made, so that a killed run leaves nothing unlisted.
            self._record.save([*self.wanted, *self._kept, *reversed(self.leaving)])

    def prune(self, batches: list[Batch], charted: Collection[Ref] = (), only: Collection[Ref] | None = None) -> None:
        """`charted` are the objects of charts. They stay, as does all that holds them."""
        for batch in batches:
            self._uids |= batch.tidy(self.wanted)
        now = [ref for ref in self.leaving if ref not in charted and (only is None or ref in only)]
        self.leaving = [ref for ref in self.leaving if ref not in now]
        staying = [*self.wanted, *self._kept, *charted]
        self._spared[:0] = self._pruner.prune(now, staying=staying, kept_uids=self._uids)

    def conclude(self) -> list[Ref]:
        """Returns the objects that were spared."""
        for ref in self._spared:
            # Should its chart come back, that is an install.
            self._record.notes[ref] = Note(self._record.notes[ref].variable)
        members = [*self.wanted, *self._kept, *self._spared]
        self._record.save(members)
        if not self._changes.lines and set(members) != set(self._recorded):
            self._changes.note("update", f"the record of the set {self._name}")
        return self._spared

    def _tell_what_is_left_out(self) -> None:
        if hooks := [f"{Ref.of(body)} ({annotations_of(body)[helm_hooks.HOOK]})" for body in self._members.left_out]:
            self._changes.warn(f"These Helm hooks are for no install or upgrade, and are left out: {', '.join(hooks)}.")

    def _part(self, absent: list[Ref], keep: Mapping[str, str]) -> tuple[list[Ref], list[Ref]]:
        """Into those that leave, and those that stay since nobody has said that they should go."""
        reasons = {ref: keep.get(self._record.notes[ref].variable) for ref in absent}
        kept = [ref for ref in reversed(absent) if reasons[ref]]
        for reason in dict.fromkeys(reasons[ref] for ref in kept):
            names = some_of([str(ref) for ref in kept if reasons[ref] == reason])
            self._changes.warn(f"Not pruned: {names}. {reason}")
        return [ref for ref in absent if not reasons[ref]], kept
