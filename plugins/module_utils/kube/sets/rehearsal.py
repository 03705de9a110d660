"""Dry runs of a set's objects. A refusal stands, unless what the set has yet to change explains it."""

from __future__ import annotations

import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Callable

from ...errors import DeadlineExceeded, SlipwayError
from ..api.changes import some_of
from ..api.client import AT_ONCE, Client
from ..api.objects import NAMESPACE, Ref
from ..api.refusals import NOT_MADE_YET, ApiError, unreachable_webhook
from . import admission
from .applier import Outcome, is_immutable
from .members import Members

Send = Callable[[Client, Ref], Outcome]
_ABSENT = re.compile(r"not found|no \w+ with name|(does not|doesn't) exist")
_BY_OTHERS = re.compile("webhook|ValidatingAdmissionPolicy|is already allocated")
_BUILT_IN_GROUPS = [
    f"{name}.k8s.io" for name in ("admissionregistration", "networking", "rbac.authorization", "scheduling", "storage")
]
_GOVERNED_BY = {
    "exceeded quota": "ResourceQuota",
    "usage per": "LimitRange",
    "must support resize": "StorageClass",
    "is already allocated": "Service",
}


class Rehearsal:
    def __init__(self, client: Client, members: Members, send: Send, expected: Collection[Ref] = ()) -> None:
        """`expected` are made before the objects, though not by the set."""
        self._expected = expected
        self._client = client.as_dry_run()
        self._members = members
        self._send = send
        self._problems: dict[Ref, str] = {}
        self.outcomes: dict[Ref, Outcome] = {}
        # Changed webhooks and policies whose present form is in the way.
        self.urgent: set[Ref] = set()

    def attempt(self, refs: Collection[Ref]) -> None:
        """Side by side, since no dry run leaves anything for another."""
        with ThreadPoolExecutor(AT_ONCE) as pool:
            for ref, (outcome, problem) in zip(refs, pool.map(self._try, refs)):
                self.outcomes[ref] = outcome
                self._problems.pop(ref, None)
                if problem is not None:
                    self._problems[ref] = problem

    def _try(self, ref: Ref) -> tuple[Outcome, str | None]:
        """With a client of its own, which keeps the server's warnings about this object."""
        try:
            return self._send(self._client.without_patience_for_webhooks(), ref), None
        except DeadlineExceeded:
            raise
        except SlipwayError as error:
            return Outcome(), str(error)

    def untried(self) -> list[Ref]:
        return [ref for ref, outcome in self.outcomes.items() if outcome.writes and outcome.after is None]

    def problems(self, leaving: Collection[Ref]) -> str | None:
        for ref, outcome in self.outcomes.items():
            error = outcome.refusal
            if error is None or self._lacks_earlier_change(ref, error) or self._awaits_admission(ref, error, leaving):
                continue
            if unreachable_webhook(error.cause) and not self._lacks_service(error):
                # Somebody else's, which may be restarting.
                self.outcomes[ref] = self._send(self._client, ref)
                error = self.outcomes[ref].refusal
            if error:
                self._problems[ref] = with_way_out(self._client, error)
                if "denied the request" in error.cause and len(self._pending()) > 1:
                    self._problems[ref] += " If it needs another of the set's changes, leave it as it was for one run."
        return "- " + some_of(list(self._problems.values()), "\n- ") if self._problems else None

    def faults(self) -> str | None:
        """Only the problems that nothing which comes first could mend."""
        problems, pending = dict(self._problems), [*self._expected, *self._pending()]
        for ref, outcome in self.outcomes.items():
            if outcome.refusal and is_malformed(ref, outcome.refusal, pending):
                problems[ref] = with_way_out(self._client, outcome.refusal)
        return "- " + some_of(list(problems.values()), "\n- ") if problems else None

    def _pending(self) -> list[Ref]:
        return [ref for ref, outcome in self.outcomes.items() if outcome.verb]

    def _lacks_earlier_change(self, ref: Ref, error: ApiError) -> bool:
        pending = [each for each in (*self._expected, *self._pending()) if each != ref]
        return self._members.definition(ref) in pending or is_premature(ref, error, pending)

    def _awaits_admission(self, ref: Ref, error: ApiError, leaving: Collection[Ref]) -> bool:
        causes = admission.behind(self._client, error.cause)
        changing = set(causes) & set(self._pending())
        self.urgent |= changing
        if changing or any(each in leaving for each in causes):
            return True
        # The set's own workload may be about to serve it. An operator may also register webhooks for its kinds itself.
        is_own = any(each in self._members.bodies for each in causes) or self._members.is_operated(ref)
        return is_own and bool(unreachable_webhook(error.cause)) and not self._lacks_service(error)

    def _lacks_service(self, error: ApiError) -> bool:
        missing = re.search(r'service "([^"]*)" not found', error.cause)
        if missing is None:
            return False
        return not any((ref.kind, ref.name) == ("Service", missing[1]) for ref in self._members.bodies)


def is_premature(ref: Ref, error: ApiError, pending: list[Ref]) -> bool:
    """Whether a dry run may have failed only because those of the `pending` objects left nothing behind."""
    if NOT_MADE_YET.search(error.cause) or "does not support dry" in error.cause:
        return True
    if unreachable_webhook(error.cause):
        return False
    if error.status in (403, 404) and Ref(*NAMESPACE, "", ref.namespace, "v1") in pending:
        return True
    if any(each.kind == kind for phrase, kind in _GOVERNED_BY.items() if phrase in error.cause for each in pending):
        return True
    # Admission looks up a pod's service account and classes, and a webhook whatever its object refers to.
    words = set(re.findall(r"[\w:.-]*\w", error.cause)) - {ref.name}
    quoted = set(re.findall(r'"([^" ]*)" not found', error.cause))
    return bool(_ABSENT.search(error.cause)) and any(each.name in words | quoted for each in pending)


def is_malformed(ref: Ref, error: ApiError, pending: list[Ref]) -> bool:
    """Whether the API server itself refuses the object's content. A definition or a policy may be about to change."""
    is_built_in = "." not in ref.group or ref.group in _BUILT_IN_GROUPS
    is_invalid = error.status in (400, 422) or (error.status == 500 and not error.transient)
    return is_built_in and is_invalid and not _BY_OTHERS.search(error.cause) and not is_premature(ref, error, pending)


def with_way_out(client: Client, error: ApiError) -> str:
    if is_immutable(error):
        return f"{error}. Delete the object or give it a new name, and run again."
    return f"{error}.{admission.way_out(client, error.cause)}"
