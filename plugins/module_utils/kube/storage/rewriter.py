"""Has the API server write again each object that etcd holds under another key than the first of its rule.

etcd says what is left to do, so a run goes on where the last one ended, and success is a search that finds nothing.
"""

from __future__ import annotations

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from ...deadline import Deadline
from ...errors import SlipwayError
from ..api.changes import some_of
from ..api.client import AMENDER, AT_ONCE, Client
from ..api.objects import Json
from ..api.refusals import ApiError
from .coverage import Places, Stored, covers
from .values import Store, Value

ENCRYPTED = "k8s:enc:"
# Each write leaves the old value in etcd's history, which counts towards the quota.
BYTES_BETWEEN_COMPACTIONS = 64 << 20
# After a restore, the pods of a webhook may be yet to start.
PATIENCE_SECONDS = 120


@dataclass
class Round:
    tried: int = 0
    # Why -> what.
    refused: dict[str, list[str]] = field(default_factory=dict)
    may_pass: bool = True
    written: list[str] = field(default_factory=list)
    # Keys in etcd: those that the API does not serve, and those that no key opens.
    unserved: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


class Rewriter:
    """`rules` have their `resources`, and the `prefixes` of their keys. The first of those writes."""

    def __init__(self, client: Client, stores: list[Store], rules: list[Json], compacts: bool) -> None:
        self._client, self._stores, self._rules = client, stores, rules
        self._compacted = stores[0] if compacts and not client.dry_run else None
        self._known = tuple(prefix for rule in rules for prefix in rule["prefixes"] if prefix)
        self._leaving = tuple(prefix for rule in rules for prefix in rule["prefixes"][1:] if prefix)
        self._done: dict[str, str] = {}
        self._bytes = 0

    def run(self) -> Json:
        last = self._round()
        patience = Deadline(min(PATIENCE_SECONDS, self._client.deadline.remaining() / 2))
        while last.tried and last.may_pass and not self._client.dry_run:
            time.sleep(2 * bool(last.refused))
            last = self._round()
            if not patience.remaining():
                break
        problems, told = self._problems(last), self._notices(last)
        if problems and not self._client.dry_run:
            raise SlipwayError(
                f"The old encryption keys stay, since etcd has values that need them. {' '.join(problems)}"
            )
        if self._compacted:
            self._compacted.forget_history()
        verb = "would rewrite" if self._client.dry_run else "rewrote"
        changes = [f"{verb} {count} of {name}" for name, count in sorted(Counter(self._done.values()).items())]
        return {"changed": bool(changes), "changes": changes, "told": [*problems, *told]}

    def _round(self) -> Round:
        found, places = Round(), Places(self._client)
        with ThreadPoolExecutor(AT_ONCE) as pool:
            for page in (page for store in self._stores for page in store.pages()):
                due = [stored for value in page if (stored := self._due(value, places.find(value.key), found))]
                for stored, error in zip(due, pool.map(self._rewrite, due)):
                    found.tried += 1
                    if error:
                        found.refused.setdefault(error.cause, []).append(stored.title)
                        found.may_pass &= error.transient or error.status == 409
                    else:
                        found.written.append(stored.title)
                        self._done[stored.path] = stored.resource
                if self._compacted and self._bytes > BYTES_BETWEEN_COMPACTIONS:
                    self._bytes = 0
                    self._compacted.forget_history()
        return found

    def _due(self, value: Value, stored: Stored | None, found: Round) -> Stored | None:
        is_encrypted = value.head.startswith(ENCRYPTED)
        if is_encrypted and not value.head.startswith(self._known):
            found.unreadable.append(value.key)
            return None
        if stored is None:
            found.unserved += [value.key] * value.head.startswith(self._leaving)
            return None
        rules = (rule for rule in self._rules if any(covers(each, stored.resource) for each in rule["resources"]))
        writer, *readers = next(rules, {"prefixes": [""]})["prefixes"]
        is_current = value.head.startswith(writer) if writer else not is_encrypted
        # Where two keys share a name, only the API server can tell them apart. A check is for a key yet to come.
        is_doubtful = bool(writer) and (writer in readers or self._client.dry_run) and stored.path not in self._done
        if is_current and not is_doubtful:
            return None
        self._bytes += value.size
        return stored

    def _rewrite(self, stored: Stored) -> ApiError | None:
        """An empty patch loses no write of another's, and passes for an immutable object too."""
        try:
            self._client.request(
                "PATCH",
                stored.path,
                f"rewriting {stored.title}",
                {},
                query={"fieldManager": AMENDER},
                content_type="application/merge-patch+json",
                final=(500,),
            )
        except ApiError as error:
            return None if error.status == 404 else error
        return None

    def _problems(self, last: Round) -> list[str]:
        problems = [
            f"The API refuses to rewrite {some_of(titles)}: {cause}."
            for cause, titles in list(last.refused.items())[:5]
        ]
        problems += ["Let these writes pass, or delete the objects, and run `rotate_keys`."] * bool(problems)
        if last.unserved:
            problems.append(
                f"The API does not serve these keys in etcd: {some_of(last.unserved)}. Serve their resources, or "
                "delete them with etcdctl, and run `rotate_keys`."
            )
        if last.written and not (problems or self._client.dry_run):
            problems.append(
                f"These still had an old key after they were rewritten: {some_of(last.written)}. See that every API "
                "server runs with the same encryption configuration, and run `rotate_keys`."
            )
        return problems

    def _notices(self, last: Round) -> list[str]:
        notices = []
        if last.unreadable:
            notices.append(f"No key that the cluster has opens these values in etcd: {some_of(last.unreadable)}.")
        if held := [
            name for rule in self._rules if rule["prefixes"][0] and not rule["has_key"] for name in rule["resources"]
        ]:
            notices.append(f"The key for {', '.join(held)} is in your KMS, so Slipway does not replace it.")
        return notices
