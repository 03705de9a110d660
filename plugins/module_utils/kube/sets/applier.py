"""Applying one object, in earnest or as a dry run: the client decides which."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass, field

from ...errors import SlipwayError
from ..api.changes import essence
from ..api.client import Client
from ..api.discovery import Discovery, Resource
from ..api.objects import POD, RUN_ANNOTATION, SECRET, Json, Ref, annotations_of, applicable, is_awaited
from ..api.refusals import ApiError, unreachable_webhook
from ..api.waiting import await_gone, pods_of
from . import differences, fields, habits, jobs
from .members import unserved
from .ownership import PROTECTED, field_manager, marked

# How long a workload of the set may take to register a kind that the set uses but does not define.
OPERATOR_SECONDS = 120
_IMMUTABLE = re.compile("immutable|may not change|cannot change")


@dataclass
class Outcome:
    path: str = ""
    before: Json | None = None
    # None for a Job that has run and is gone, and for what no dry run can be made of yet.
    after: Json | None = None
    # "create", "update" or "replace". Empty if the content stays.
    verb: str = ""
    # Also true when only the fields' holders change.
    writes: bool = False
    # Why the dry run has not passed.
    refusal: ApiError | None = None
    warnings: list[str] = field(default_factory=list)


def is_immutable(error: ApiError) -> bool:
    return error.status == 422 and bool(_IMMUTABLE.search(error.cause))


class Applier:
    def __init__(self, set_name: str, discovery: Discovery, wait: bool) -> None:
        self._set_name = set_name
        self._manager = field_manager(set_name)
        self._discovery = discovery
        self._wait = wait

    def awaits(self, body: Json) -> bool:
        return self._wait and is_awaited(body)

    def await_kind(self, client: Client, ref: Ref) -> Resource:
        give_up = time.monotonic() + client.deadline.own_limit(OPERATOR_SECONDS)

        def obstacle() -> str | None:
            if self._discovery.find(ref) or self._discovery.find(ref, fresh=True):
                return None
            return "the API does not serve it" if time.monotonic() < give_up else None

        client.wait(f"the kind {ref.kind} in {ref.api_version}", obstacle)
        resource = self._discovery.find(ref)
        if resource is None:
            raise unserved(ref)
        return resource

    def send(self, client: Client, body: Json, *, has_run: bool = False) -> Outcome:
        """A refusal is part of the outcome. `has_run`: this Job is not to be started again."""
        ref = Ref.of(body)
        resource = self._discovery.find(ref) if client.dry_run else self.await_kind(client, ref)
        if resource is None:
            return Outcome(verb="create", writes=True)
        if not resource.namespaced:
            body = applicable(body, "")
        path = resource.path(ref)
        try:
            before = client.get(path, f"reading {ref}")
        except ApiError as error:
            # Even reading may need a conversion webhook.
            if not unreachable_webhook(error.cause):
                raise
            return Outcome(path, verb="update", writes=True, refusal=error)
        if before and before["metadata"].get("deletionTimestamp"):
            if not (client.dry_run or has_run):
                await_gone(client, path, before)
            before = None
        if has_run and before is None:
            return Outcome(path)
        try:
            return self._write(client, path, body, before, has_run)
        except ApiError as error:
            if before and unreachable_webhook(error.cause) and self._is_as_applied(body, before):
                warning = f"The webhook {unreachable_webhook(error.cause)} does not answer, and so blocks changes."
                return Outcome(path, before, before, warnings=[warning])
            return Outcome(path, before, verb="update" if before else "create", writes=True, refusal=error)

    def _is_as_applied(self, body: Json, live: Json) -> bool:
        return differences.is_as_applied(marked(body, self._set_name, live), live, self._manager)

    def _write(self, client: Client, path: str, body: Json, before: Json | None, has_run: bool) -> Outcome:
        is_hook = RUN_ANNOTATION in annotations_of(body) and Ref.of(body).type not in PROTECTED
        if not (is_hook or jobs.is_run(body)):
            return self._apply(client, path, body, before)
        is_watched = jobs.deletes_itself(body) and self.awaits(body) and not jobs.is_suspended(body)
        watched = jobs.lasting(body) if is_watched else body
        if before is None:
            return self._apply(client, path, watched, None)
        if has_run or not (jobs.is_run(body) and jobs.must_start_anew(body, before)):
            try:
                return self._apply(client, path, body if has_run or jobs.deletes_itself(before) else watched, before)
            except ApiError as error:
                if not is_immutable(error):
                    raise
            # The manifest is the same, so admission control has altered the template, or would now.
            if has_run and jobs.has_succeeded(before):
                warning = f"{Ref.of(body)} has run with this template, and is left as it is: it cannot be updated."
                return Outcome(path, before, before, warnings=[warning])
        return self._replace(client, path, watched, before)

    def _apply(self, client: Client, path: str, body: Json, before: Json | None) -> Outcome:
        ref, body = Ref.of(body), marked(body, self._set_name, before)
        is_prepared = before is not None and self._prepare(client, path, body, before)
        try:
            after = client.apply(path, body, self._manager, f"applying {ref}")
        except ApiError as error:
            if not (client.dry_run and is_prepared and self._passes_as_new(client, path, body, error)):
                raise
            return Outcome(path, before, body, "update", writes=True)
        notices = [] if ref.type == SECRET else [f"{ref}: {notice}" for notice in client.notices]
        verb = "create" if before is None else "update" if is_prepared or essence(before) != essence(after) else ""
        writes = bool(verb) or fields.held_by(before or after, self._manager) != fields.held_by(after, self._manager)
        outcome = Outcome(path, before, after, verb, writes, warnings=notices if verb else [])
        if not (client.dry_run and is_prepared):
            outcome.warnings += differences.explanations(body, before, after, self._manager)
        return outcome

    def _prepare(self, client: Client, path: str, body: Json, live: Json) -> bool:
        """Clears what no apply can. Returns whether there is any such thing."""

        def patch(current: Json) -> Json | None:
            entries = fields.without_stale_claims(current, body, self._manager)
            claims = {"metadata": {"managedFields": entries}} if entries else {}
            return {**claims, **(habits.strategy_patch(body, current) or {})} or None

        if client.dry_run:
            return patch(live) is not None
        return client.amend(path, live, patch, f"applying {Ref.of(body)}") is not None

    def _passes_as_new(self, client: Client, path: str, body: Json, error: ApiError) -> bool:
        """A dry run cannot build on `_prepare`, and may be refused for what that would clear."""
        if error.status != 422 or is_immutable(error):
            return False
        _try_creation(client, path, body)
        return True

    def _replace(self, client: Client, path: str, body: Json, before: Json) -> Outcome:
        ref = Ref.of(body)
        is_over = jobs.has_succeeded(before) or jobs.has_failed(before)
        if not is_over and any(map(jobs.is_working, [before] if ref.type == POD else pods_of(client, before))):
            raise SlipwayError(
                f"{ref} must be replaced, but is still running. Run again when it has finished, or delete it."
            )
        if client.dry_run:
            _try_creation(client, path, body)
            return Outcome(path, before, body, "replace", writes=True)
        client.delete(path, before, f"deleting {ref}")
        await_gone(client, path, before)
        outcome = self._apply(client, path, body, None)
        outcome.before, outcome.verb = before, "replace"
        return outcome


def _try_creation(client: Client, path: str, body: Json) -> None:
    """The server finds the name taken only after validation and admission."""
    query = {"fieldValidation": "Strict"}
    try:
        client.request("POST", path.rpartition("/")[0], f"applying {Ref.of(body)}", body, query=query)
    except ApiError as error:
        if error.status != 409:
            raise
