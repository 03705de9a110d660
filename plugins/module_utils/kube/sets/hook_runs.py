"""Running the Helm hooks of a set. The record says which are still due, so the next run finishes a killed one."""

from __future__ import annotations

from typing import Callable

from ...errors import DeadlineExceeded, SlipwayError
from ..api.changes import Changes
from ..api.client import Client
from ..api.objects import Json, Ref, digest
from ..api.waiting import await_ready
from . import helm_hooks, jobs
from .applier import Applier, Outcome
from .members import Members
from .ownership import Fate, fate, is_in_set, is_protected
from .record import Record


class HookRuns:
    def __init__(self, client: Client, changes: Changes, record: Record, members: Members, applier: Applier) -> None:
        self._client = client
        self._changes = changes
        self._record = record
        self._members = members
        self._applier = applier

    def plan(self, outcomes: dict[Ref, Outcome], new_namespaces: set[str]) -> None:
        """From the dry runs of the other objects. Hooks without a chart of their own follow the whole set."""
        members, notes = self._members, self._record.notes
        charts: dict[tuple[Ref, ...] | None, list[Ref]] = {}
        for hook in members.hooks:
            charts.setdefault(members.chart(hook), []).append(hook)
        for chart, hooks in charts.items():
            refs = chart or tuple(members.bodies)
            release = digest([members.bodies[ref] for ref in sorted(refs, key=str)])
            others = {ref: outcomes[ref] for ref in refs if ref in outcomes}
            known = [hook for hook in hooks if notes[hook].digest]
            is_lost = any(hook.namespace in new_namespaces for hook in known)
            is_new = is_lost or not (known or self._is_installed(others))
            installing = is_new or any(event in helm_hooks.INSTALL for hook in hooks for event in notes[hook].due)
            for hook in hooks:
                note, body = notes[hook], members.bodies[hook]
                if is_lost or self._was_applied_plainly(hook, others):
                    note.digest = "" if is_lost else release
                comes_alone = chart is None and not note.digest and helm_hooks.events(body)[0] in helm_hooks.INSTALL
                note.due = helm_hooks.due(body, note, release, installing or comes_alone)
                if note.digest != release and not (note.due or installing):
                    self._changes.warn(f"{hook} is a Helm hook only for an install, so this upgrade leaves it out.")
                note.digest = release

    def due(self, events: tuple[str, ...]) -> dict[Ref, str]:
        """Each hook's next event among these, in Helm's order."""
        ordered = sorted(self._members.hooks, key=lambda ref: helm_hooks.order(self._members.bodies[ref]))
        found = {ref: [event for event in self._record.notes[ref].due if event in events] for ref in ordered}
        return {ref: own[0] for ref, own in found.items() if own}

    def body(self, ref: Ref, event: str) -> Json:
        return helm_hooks.stamped(self._members.bodies[ref], event, self._record.notes[ref].digest)

    def run(self, events: tuple[str, ...], apply: Callable[[Json, bool], Outcome]) -> None:
        """`apply` takes a body, and whether it has run."""
        due = self.due(events)
        helpers: dict[Ref, Outcome] = {}
        for ref, event in due.items():
            body = self.body(ref, event)
            outcome = apply(body, False)
            if not (jobs.is_run(body) and outcome.after):
                helpers[ref] = outcome
                continue
            if self._applier.awaits(body):
                self._await(outcome.path, outcome.after, event)
            self._tick_off({ref: event})
            is_deleted = self._applier.awaits(body) and self._delete(outcome.path, outcome.after, "hook-succeeded")
            if not is_deleted and jobs.deletes_itself(body):
                apply(body, True)
        # Service accounts and the like stay until the Jobs that need them are over.
        if all(self._applier.awaits(self._members.bodies[ref]) for ref in due):
            for outcome in reversed(helpers.values()):
                if outcome.after:
                    self._delete(outcome.path, outcome.after, "hook-succeeded")
        self._tick_off({ref: due[ref] for ref in helpers})

    def _is_installed(self, others: dict[Ref, Outcome]) -> bool:
        """Also by another tool. A Namespace or a shared ConfigMap is there before, and a volume claim after."""
        return any(
            ref.group == "apps" or is_in_set(outcome.before, self._record.set_name)
            for ref, outcome in others.items()
            if outcome.before and not is_protected(ref, outcome.before)
        )

    def _was_applied_plainly(self, hook: Ref, others: dict[Ref, Outcome]) -> bool:
        """A record without notes is of a time when hooks were applied like any object, and so have run."""
        is_unchanged = not any(outcome.verb for outcome in others.values())
        return is_unchanged and hook in self._record.members and not self._record.has_notes

    def _await(self, path: str, live: Json, event: str) -> None:
        try:
            await_ready(self._client, {path: live}, f"the {event} hook {Ref.of(live)}")
        except DeadlineExceeded:
            raise
        except SlipwayError:
            if (current := self._client.get(path, f"reading {Ref.of(live)}")) and jobs.has_failed(current):
                self._delete(path, current, "hook-failed")
            raise

    def _delete(self, path: str, live: Json, policy: str) -> bool:
        ref = Ref.of(live)
        if not helm_hooks.has_policy(live, policy) or fate(ref, live, self._record.set_name, False) is not Fate.DELETE:
            return False
        self._client.delete(path, live, f"deleting {ref}")
        self._changes.note_object("delete", ref, live, None)
        self._changes.warn(f"Deleted the Helm hook {ref}, by its policy {policy}.")
        return True

    def _tick_off(self, done: dict[Ref, str]) -> None:
        for ref, event in done.items():
            note = self._record.notes[ref]
            note.due = [each for each in note.due if each != event]
        self._record.save(self._record.members)
