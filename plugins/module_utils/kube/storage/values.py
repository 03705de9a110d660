"""Reading what the API server has stored, from etcd itself."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...agents import api
from ...deadline import Deadline

PAGE_SIZE = 100
ANSWER_SECONDS = 30
# Enough for the name of any key.
HEAD_BYTES = 300


@dataclass(frozen=True)
class Value:
    key: str  # without the cluster's prefix
    head: str
    size: int


class Store:
    def __init__(self, endpoints: Sequence[str], credentials: Sequence[str], root: str, deadline: Deadline) -> None:
        self._members = [api.Api(url, *credentials) for url in endpoints]
        self._root, self._deadline = f"/{root.strip('/')}".rstrip("/") + "/", deadline

    def pages(self) -> Iterator[list[Value]]:
        """Each is read with a quorum, and so is never behind."""
        start, end = self._root.encode(), self._root[:-1].encode() + b"0"
        while True:
            answer = self._call("range", {"key": _encoded(start), "range_end": _encoded(end), "limit": PAGE_SIZE})
            pairs = [
                (base64.b64decode(kv["key"]), base64.b64decode(kv.get("value", ""))) for kv in answer.get("kvs", ())
            ]
            yield [
                Value(
                    key.decode(errors="replace")[len(self._root) :],
                    value[:HEAD_BYTES].decode(errors="replace"),
                    len(value),
                )
                for key, value in pairs
            ]
            if not answer.get("more"):
                return
            start = pairs[-1][0] + b"\0"

    def forget_history(self) -> None:
        now = self._call("range", {"key": _encoded(b"\0"), "count_only": True})["header"]["revision"]
        self._call("compaction", {"revision": now, "physical": True}, unless="has been compacted")

    def _call(self, verb: str, body: dict[str, Any], unless: str = "") -> dict[str, Any]:
        answer: dict[str, Any] = {}

        def obstacle() -> str | None:
            member = self._members[0]
            try:
                answer.update(
                    member.call("POST", f"/v3/kv/{verb}", body, min(ANSWER_SECONDS, self._deadline.remaining() + 1))
                )
            except api.FAILURES as error:
                self._members.append(self._members.pop(0))
                return None if unless and unless in str(error) else str(error)
            return None

        self._deadline.wait("etcd to answer", obstacle)
        return answer


def _encoded(key: bytes) -> str:
    return base64.b64encode(key).decode()
