"""The ConfigMap that lists a set's members."""

from __future__ import annotations

import json
from dataclasses import asdict

from ..errors import SlipwayError
from .client import Client
from .objects import Ref

FORMAT = "1"


class Record:
    def __init__(self, client: Client, set_name: str) -> None:
        self._client = client
        self._name = f"slipway-set-{set_name}"
        self._path = f"/api/v1/namespaces/kube-system/configmaps/{self._name}"
        self._title = f"ConfigMap kube-system/{self._name}"
        self._live = client.get(self._path, f"reading {self._title}")
        self.members = self._parse(self._live.get("data") or {}) if self._live else []

    def save(self, members: list[Ref]) -> None:
        if self._client.dry_run or _lines(members) == _lines(self.members):
            return
        if members:
            body = {
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {"name": self._name, "labels": {"app.kubernetes.io/managed-by": "slipway"}},
                "data": {"format": FORMAT, "members": _lines(members)},
            }
            self._live = self._client.apply(self._path, body, "slipway", f"writing {self._title}")
        elif self._live:
            self._client.delete(self._path, self._live, f"deleting {self._title}")
        self.members = members

    def _parse(self, data: dict[str, str]) -> list[Ref]:
        if data.get("format", FORMAT) != FORMAT:
            raise SlipwayError(f"{self._title} has format {data['format']}, not {FORMAT}: use a newer Slipway.")
        try:
            return [Ref(**json.loads(line)) for line in data["members"].splitlines()]
        except (KeyError, TypeError, ValueError):
            raise SlipwayError(f"{self._title} is damaged. Delete it; the next run records the set anew.") from None


def _lines(members: list[Ref]) -> str:
    return "".join(json.dumps(asdict(ref), separators=(",", ":")) + "\n" for ref in members)
