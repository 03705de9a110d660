"""etcd's membership, through its JSON gateway."""

from __future__ import annotations

import http.client
import json
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from ...agents.tls import client_context
from ...deadline import Deadline
from ...errors import SlipwayError

PORT = 2379
SECONDS = 3


class Refused(SlipwayError):
    """No member did what was asked. etcd refuses changes for some seconds after any member has connected."""


@dataclass(frozen=True)
class Member:
    id: str
    name: str  # empty until it has started
    peer_urls: list[str]
    learner: bool


class EtcdApi:
    def __init__(self, addresses: Sequence[str], ca: str, certificate: str, key: str) -> None:
        self._addresses = addresses
        self._context = client_context(ca, certificate, key)

    def members(self, agreed: bool = True) -> list[Member]:
        """`agreed` needs a quorum; otherwise it is one member's view."""
        return [
            Member(each["ID"], each.get("name", ""), each["peerURLs"], each.get("isLearner", False))
            for each in self.call("cluster/member/list", {"linearizable": agreed})["members"]
        ]

    def await_members(self, deadline: Deadline) -> list[Member]:
        found: list[Member] = []

        def obstacle() -> str | None:
            try:
                found[:] = self.members()
            except Refused as error:
                return str(error)
            return None

        deadline.wait("a quorum of etcd", obstacle)
        return found

    def status(self, address: str) -> dict[str, Any]:
        answer = self.call("maintenance/status", {}, address)
        alarms = re.findall(r"(?:memberID:(\d+)\s+)?alarm:(\w+)", " ".join(answer.get("errors", [])))
        return {
            "id": answer["header"]["member_id"],
            # Every member lists those of all. One has no member if etcd cannot tell which is wrong.
            "alarms": [{"member": member, "alarm": alarm} for member, alarm in sorted(alarms)],
            "leads": answer.get("leader") == answer["header"]["member_id"],
            "revision": int(answer["header"]["revision"]),
            "size": int(answer["dbSize"]),
            "in_use": int(answer["dbSizeInUse"]),
            "out_of_space": any("NOSPACE" in error for error in answer.get("errors", [])),
        }

    def call(
        self, path: str, body: dict[str, Any], address: str | None = None, seconds: float = SECONDS
    ) -> dict[str, Any]:
        complaints = []
        for each in [address] if address else self._addresses:
            try:
                with closing(http.client.HTTPSConnection(each, PORT, timeout=seconds, context=self._context)) as link:
                    link.request("POST", f"/v3/{path}", json.dumps(body))
                    response = link.getresponse()
                    answer: dict[str, Any] = json.load(response)
            except (OSError, ValueError, http.client.HTTPException) as error:
                complaints.append(f"{each}: {error}")
                continue
            if response.status == 200:
                return answer
            complaints.append(f"{each}: {answer.get('message')}")
        raise Refused("; ".join(complaints))
