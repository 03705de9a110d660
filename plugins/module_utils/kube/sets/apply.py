"""Make the cluster hold a named set of objects, and no longer what has left it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping

from ...deadline import Deadline
from ...entry import Call
from ...errors import DeadlineExceeded, SlipwayError
from ..api.changes import Changes, some_of
from ..api.client import Client
from ..api.discovery import Discovery
from ..api.objects import CRD, JOB, NAMESPACE, Json, Ref, annotations_of
from ..api.refusals import unreachable_webhook
from ..api.waiting import await_ready, troubles
from . import admission, helm_hooks, jobs
from .applier import Applier, Outcome
from .hook_runs import HookRuns
from .members import Members, checked
from .pruning import Pruner, departed, drop_selected_endpoints
from .record import Note, Record
from .rehearsal import Rehearsal, with_way_out

# How long an API server may take to act on a changed CRD, webhook or policy.
SETTLING_SECONDS = 4
# Post-install hooks follow the workloads' readiness, but some charts' pods wait for the hook.
HEAD_START_SECONDS = 60
_SET_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")


def reconcile_set(
    call: Call,
    name: str,
    objects: list[Json],
    *,
    wait: bool = True,
    prune_protected: bool = False,
    keep: Mapping[str, str] | None = None,
) -> Json:
    """Returns a module result with `changed`, `changes`, `spared`, `warnings` and, when asked for, `diff`.

    `keep` has, for each variable whose objects must not be pruned, the reason.
    """
    if not _SET_NAME.fullmatch(name):
        raise SlipwayError(f"The set name '{name}' must be at most 63 lower-case letters, digits and inner hyphens.")
    bodies, changes = checked(name, objects), Changes(call.diff_mode)
    with changes.told_on_failure():
        spared = _Reconciler(Client(call), changes, name, bodies, wait, prune_protected).run(keep or {})
    return changes.result(spared=[str(ref) for ref in spared])


class _Reconciler:
    def __init__(
        self, client: Client, changes: Changes, name: str, bodies: list[Json], wait: bool, prune_protected: bool
    ) -> None:
        self._client = client
        self._changes = changes
        self._name = name
        self._record = Record(client, name)
        discovery = Discovery(client, may_be_down=[*self._record.members, *map(Ref.of, bodies)])
        self._members = Members(name, bodies, discovery)
        self._applier = Applier(name, discovery, wait)
        self._hooks = HookRuns(client, changes, self._record, self._members, self._applier)
        self._pruner = Pruner(client, changes, name, wait=wait, prune_protected=prune_protected)
        self._rehearsal = Rehearsal(client, self._members, self._send)
        self._outcomes = self._rehearsal.outcomes

    def run(self, keep: Mapping[str, str]) -> list[Ref]:
        """Returns the objects that were spared."""
        try:
            return self._reconcile(keep)
        except DeadlineExceeded as error:
            raise DeadlineExceeded(f"{error}{self._why_no_webhook(str(error))}") from None

    def _reconcile(self, keep: Mapping[str, str]) -> list[Ref]:
        record, recorded, wanted = self._record, self._record.members, list(self._members.bodies)
        for ref, variable in self._members.variables().items():
            record.notes[ref].variable = variable
        self._tell_what_is_left_out()
        leaving, kept = self._part(departed(recorded, wanted), keep)
        self._rehearse(leaving)

        leaving = self._pruner.clear_the_way(leaving)
        if self._client.dry_run:
            self._tell_the_rehearsal()
        else:
            for ref in self._rehearsal.urgent:
                self._apply_member(ref)
            # Recorded before anything is made, so that a killed run leaves nothing unlisted.
            record.save([*wanted, *kept, *reversed(leaving)])
            self._lay_foundations()
            self._apply_the_rest()

        live = [body for outcome in self._outcomes.values() for body in (outcome.before, outcome.after) if body]
        for outcome in self._outcomes.values():
            if outcome.after:
                drop_selected_endpoints(self._client, self._changes, outcome.after, wanted)
        uids = {body["metadata"]["uid"] for body in live if "uid" in body["metadata"]}
        spared = self._pruner.prune(leaving, staying=[*wanted, *kept], kept_uids=uids)
        for ref in spared:
            # Should its chart come back, that is an install.
            record.notes[ref] = Note(record.notes[ref].variable)
        record.save([*wanted, *kept, *spared])
        if not self._changes.lines and {*wanted, *kept, *spared} != set(recorded):
            self._changes.note("update", f"the record of the set {self._name}")
        return spared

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

    def _rehearse(self, leaving: list[Ref]) -> None:
        self._rehearsal.attempt([ref for ref in self._members.ordinary if ref.type == NAMESPACE])
        new = self._new_namespaces()
        for ref in self._members.ordinary:
            # What a Job did in a namespace has gone with it.
            if ref.namespace in new:
                self._record.notes[ref].digest = ""
        self._rehearsal.attempt([ref for ref in self._members.ordinary if ref.type != NAMESPACE])
        self._hooks.plan(self._outcomes, new)
        self._rehearsal.attempt(self._hooks.due(helm_hooks.BEFORE + helm_hooks.AFTER))
        if problems := self._rehearsal.problems(leaving):
            raise SlipwayError(f"Nothing of the set {self._name} was applied, since its dry run fails:\n{problems}")

    def _new_namespaces(self) -> set[str]:
        return {ref.name for ref, each in self._outcomes.items() if ref.type == NAMESPACE and each.verb == "create"}

    def _tell_the_rehearsal(self) -> None:
        for ref, outcome in self._outcomes.items():
            self._tell(ref, outcome)
            if not (outcome.path or self._members.definition(ref)):
                self._changes.warn(f"{ref} needs a workload of the set to register its kind.")

    def _lay_foundations(self) -> None:
        """Namespaces and CRDs, and then the dry runs that had to wait for those or for a webhook to go."""
        foundations = [ref for ref in self._members.ordinary if ref.type in (NAMESPACE, CRD)]
        changed = {ref for ref in foundations if self._outcomes[ref].verb}
        new_namespaces = self._new_namespaces()
        for ref in foundations:
            self._apply_member(ref)
        await_ready(self._client, self._live(foundations), "the custom resource definitions")
        redefined = [ref for ref in self._outcomes if self._members.definition(ref) in changed]
        for ref in redefined:
            self._applier.await_kind(self._client, ref)
        # What the first dry run found in a terminating Namespace has gone with it.
        lost = [ref for ref in self._outcomes if ref.namespace in new_namespaces]
        doubtful = dict.fromkeys([*self._rehearsal.untried(), *redefined, *lost])
        again = [ref for ref in doubtful if ref not in foundations]
        settling = Deadline(SETTLING_SECONDS)

        def obstacle() -> str | None:
            self._rehearsal.attempt(again)
            problems = self._rehearsal.problems(leaving=())
            if problems and not settling.remaining():
                raise SlipwayError(
                    f"The set {self._name} was applied no further than its Namespaces and CRDs, "
                    f"since the dry run of the rest fails:\n{problems}"
                )
            return problems

        if again:
            self._client.wait(f"the dry run of the set {self._name}", obstacle)

    def _apply_the_rest(self) -> None:
        ordinary = self._members.ordinary
        if self._hooks.due(helm_hooks.BEFORE):
            self._hooks.run(helm_hooks.BEFORE, self._apply)
            # A hook may have changed or deleted any of them.
            self._rehearsal.attempt([ref for ref in ordinary if not self._outcomes[ref].writes])
        for ref in ordinary:
            self._apply_member(ref)
        live = self._live(ordinary)
        awaited = {path: body for path, body in live.items() if self._applier.awaits(body)}
        self._record_jobs(were_awaited=False)
        if self._hooks.due(helm_hooks.AFTER):
            with contextlib.suppress(DeadlineExceeded):
                seconds = min(HEAD_START_SECONDS, self._client.deadline.remaining() / 3)
                await_ready(self._client.with_time(seconds), awaited, "the workloads")
            self._hooks.run(helm_hooks.AFTER, self._apply)
        await_ready(self._client, awaited, f"the set {self._name}")
        self._record_jobs(were_awaited=True)

    def _record_jobs(self, were_awaited: bool) -> None:
        """A Job that nobody waits for, and that will delete itself, counts as run once it has been started."""
        ran = []
        for ref in self._members.ordinary:
            body, live = self._members.bodies[ref], self._outcomes[ref].after
            if ref.type != JOB or live is None or jobs.is_suspended(body):
                continue
            if jobs.has_succeeded(live) or (were_awaited if self._applier.awaits(body) else jobs.deletes_itself(body)):
                self._record.notes[ref].digest = jobs.work_digest(body)
                if jobs.deletes_itself(body) and not jobs.deletes_itself(live):
                    ran.append(ref)
            elif not self._has_run(ref):
                self._record.notes[ref].digest = ""
        self._record.save(self._record.members)
        for ref in ran:
            self._apply(self._members.bodies[ref], True)

    def _live(self, refs: list[Ref]) -> dict[str, Json]:
        outcomes = (self._outcomes[ref] for ref in refs)
        return {outcome.path: outcome.after for outcome in outcomes if outcome.after}

    def _has_run(self, ref: Ref) -> bool:
        return ref.type == JOB and self._record.notes[ref].digest == jobs.work_digest(self._members.bodies[ref])

    def _send(self, client: Client, ref: Ref) -> Outcome:
        if ref in self._members.hooks:
            return self._applier.send(client, self._hooks.body(ref, self._record.notes[ref].due[0]))
        return self._applier.send(client, self._members.bodies[ref], has_run=self._has_run(ref))

    def _apply_member(self, ref: Ref) -> None:
        if self._outcomes[ref].writes:
            self._apply(self._members.bodies[ref], self._has_run(ref))
        else:
            self._tell(ref, self._outcomes[ref])

    def _apply(self, body: Json, has_run: bool) -> Outcome:
        ref = Ref.of(body)
        outcome = self._applier.send(self._client, body, has_run=has_run)
        if outcome.refusal:
            raise SlipwayError(with_way_out(self._client, outcome.refusal))
        self._tell(ref, outcome)
        self._outcomes[ref] = Outcome(outcome.path, outcome.before, outcome.after)
        return outcome

    def _why_no_webhook(self, failure: str) -> str:
        if not unreachable_webhook(failure):
            return ""
        client = self._client.with_time(SETTLING_SECONDS)
        with contextlib.suppress(SlipwayError):
            applied = [ref for ref, outcome in self._outcomes.items() if not outcome.writes]
            return f".{admission.way_out(client, failure)}{troubles(client, self._live(applied))}"
        return ""

    def _tell(self, ref: Ref, outcome: Outcome) -> None:
        if outcome.verb:
            self._changes.note_object(outcome.verb, ref, outcome.before, outcome.after or self._members.bodies[ref])
        if outcome.verb == "replace":
            self._changes.warn(f"{'Would replace' if self._client.dry_run else 'Replaced'} {ref}, to run it anew.")
        for warning in outcome.warnings:
            self._changes.warn(warning)
