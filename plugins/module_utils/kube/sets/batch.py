"""Objects of a set that are applied together: Namespaces and CRDs first, and custom resources last."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator

from ...deadline import Deadline
from ...errors import DeadlineExceeded, SlipwayError
from ..api.changes import Changes
from ..api.client import Client
from ..api.discovery import Discovery
from ..api.objects import CRD, JOB, NAMESPACE, Json, Ref
from ..api.refusals import unreachable_webhook
from ..api.waiting import await_ready, troubles
from . import admission, helm_hooks, jobs
from .applier import Applier, Outcome
from .hook_runs import HookRuns
from .members import Members
from .pruning import drop_selected_endpoints
from .record import Record
from .rehearsal import Rehearsal, with_way_out

# How long an API server may take to act on a changed CRD, webhook or policy.
SETTLING_SECONDS = 4
# Post-install hooks follow the workloads' readiness, but some charts' pods wait for the hook.
HEAD_START_SECONDS = 60


class Batch:
    def __init__(
        self,
        client: Client,
        changes: Changes,
        record: Record,
        members: Members,
        discovery: Discovery,
        wait: bool,
        expected: Collection[Ref] = (),
    ) -> None:
        """`expected` are the Namespaces that will have been made for charts."""
        self._client = client
        self._changes = changes
        self._name = record.set_name
        self._record = record
        self._members = members
        self._expected = expected
        self._applier = Applier(self._name, discovery, wait)
        self._hooks = HookRuns(client, changes, record, members, self._applier)
        self._rehearsal = Rehearsal(client, members, self._send, expected)
        self._outcomes = self._rehearsal.outcomes

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except DeadlineExceeded as error:
            raise DeadlineExceeded(f"{error}{self._why_no_webhook(str(error))}") from None

    def preview(self) -> str | None:
        """The faults that show before the entries which it follows are there."""
        self._rehearsal.attempt(self._members.ordinary)
        return self._rehearsal.faults()

    def apply_urgent(self) -> None:
        for ref in self._rehearsal.urgent:
            self._apply_member(ref)

    def awaited(self, entries: Collection[int] | None = None) -> dict[str, Json]:
        """By their paths, the live objects that must be ready."""
        members = self._members if entries is None else self._members.of_entries(entries)
        return {path: body for path, body in self._live(members.ordinary).items() if self._applier.awaits(body)}

    def await_ready(self) -> None:
        await_ready(self._client, self.awaited(), f"the set {self._name}")
        self._record_jobs(were_awaited=True)

    def tidy(self, wanted: list[Ref]) -> set[str]:
        """Returns the uids of its objects."""
        for outcome in self._outcomes.values():
            if outcome.after:
                drop_selected_endpoints(self._client, self._changes, outcome.after, wanted)
        live = [body for outcome in self._outcomes.values() for body in (outcome.before, outcome.after) if body]
        return {body["metadata"]["uid"] for body in live if "uid" in body["metadata"]}

    def rehearse(self, leaving: list[Ref], *, is_premature: bool = False) -> str | None:
        """Returns the problems. `is_premature`: check mode has left out changes that it follows."""
        self._rehearsal.attempt([ref for ref in self._members.ordinary if ref.type == NAMESPACE])
        new = self._new_namespaces()
        for ref in self._members.ordinary:
            # What a Job did in a namespace has gone with it.
            if ref.namespace in new:
                self._record.notes[ref].digest = ""
        self._rehearsal.attempt([ref for ref in self._members.ordinary if ref.type != NAMESPACE])
        self._hooks.plan(self._outcomes, new)
        self._rehearsal.attempt(self._hooks.due(helm_hooks.BEFORE + helm_hooks.AFTER))
        return self._rehearsal.faults() if is_premature else self._rehearsal.problems(leaving)

    def _new_namespaces(self) -> set[str]:
        own = [ref for ref, each in self._outcomes.items() if ref.type == NAMESPACE and each.verb == "create"]
        return {ref.name for ref in (*own, *self._expected)}

    def tell_the_rehearsal(self) -> None:
        for ref, outcome in self._outcomes.items():
            self._tell(ref, outcome)
            if not (outcome.path or self._members.definition(ref) or ref.type in self._members.outlook.kinds):
                self._changes.warn(f"{ref} needs a workload of the set to register its kind.")

    def lay_foundations(self) -> None:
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

    def apply_the_rest(self) -> None:
        ordinary = self._members.ordinary
        if self._hooks.due(helm_hooks.BEFORE):
            self._hooks.run(helm_hooks.BEFORE, self._apply)
            # A hook may have changed or deleted any of them.
            self._rehearsal.attempt([ref for ref in ordinary if not self._outcomes[ref].writes])
        for ref in ordinary:
            self._apply_member(ref)
        awaited = self.awaited()
        self._record_jobs(were_awaited=False)
        if self._hooks.due(helm_hooks.AFTER):
            with contextlib.suppress(DeadlineExceeded):
                seconds = min(HEAD_START_SECONDS, self._client.deadline.remaining() / 3)
                await_ready(self._client.with_time(seconds), awaited, "the workloads")
            self._hooks.run(helm_hooks.AFTER, self._apply)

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
