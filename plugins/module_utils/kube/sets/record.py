"""The ConfigMap that lists a set's members."""

from __future__ import annotations

import json
import threading
from collections import defaultdict
from dataclasses import asdict, dataclass, field

from ...errors import SlipwayError
from ..api.client import Client
from ..api.objects import Ref
from . import admission

FORMAT = "1"


@dataclass
class Note:
    """What is known of a member beyond its name."""

    # The inventory variable that lists it.
    variable: str = ""
    # Of a Job, the work that it has done. Of a Helm hook, the chart that `due` is for.
    digest: str = ""
    # The events for which a hook has yet to run.
    due: list[str] = field(default_factory=list)


class Record:
    def __init__(self, client: Client, set_name: str) -> None:
        self.set_name = set_name
        self._client = client
        self._name = f"slipway-set-{set_name}"
        self._path = f"/api/v1/namespaces/kube-system/configmaps/{self._name}"
        self._title = f"ConfigMap kube-system/{self._name}"
        self._live = client.get(self._path, f"reading {self._title}")
        self.members: list[Ref] = []
        self.notes: defaultdict[Ref, Note] = defaultdict(Note)
        if self._live:
            self._parse(self._live.get("data") or {})
        self.has_notes = bool(self.notes)
        self._saved = self._data(self.members)
        # Entries that go side by side share the record.
        self._saving = threading.Lock()

    def save(self, members: list[Ref]) -> None:
        with self._saving:
            self._save(members)

    def _save(self, members: list[Ref]) -> None:
        data = self._data(members)
        if self._client.dry_run or data == self._saved:
            return

        def write(client: Client) -> None:
            if members:
                metadata = {"name": self._name, "labels": {"app.kubernetes.io/managed-by": "slipway"}}
                body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
                self._live = client.apply(self._path, body, "slipway", f"writing {self._title}")
            elif self._live:
                client.delete(self._path, self._live, f"deleting {self._title}")

        admission.write_record(self._client, self._name, f"{self._title} to be written", write)
        self.members, self._saved = members, data

    def _data(self, members: list[Ref]) -> dict[str, str]:
        """The notes have a key of their own, so that the members' lines are as format 1 has always had them."""
        notes = {_key(ref): {key: it for key, it in asdict(self.notes[ref]).items() if it} for ref in members}
        notes = {key: note for key, note in notes.items() if note}
        data = {"format": FORMAT, "members": _lines(members)}
        return {**data, "notes": json.dumps(notes, separators=(",", ":"))} if notes else data

    def _parse(self, data: dict[str, str]) -> None:
        if data.get("format", FORMAT) != FORMAT:
            raise SlipwayError(f"{self._title} has format {data['format']}, not {FORMAT}: use a newer Slipway.")
        try:
            self.members = [Ref(**json.loads(line)) for line in data["members"].splitlines()]
            notes = json.loads(data.get("notes", "{}"))
            self.notes.update({ref: Note(**notes[_key(ref)]) for ref in self.members if _key(ref) in notes})
        except (KeyError, TypeError, ValueError):
            raise SlipwayError(f"{self._title} is damaged. Delete it; the next run records the set anew.") from None


def _key(ref: Ref) -> str:
    return f"{ref.group}/{ref.kind}/{ref.namespace}/{ref.name}"


def _lines(members: list[Ref]) -> str:
    return "".join(json.dumps(asdict(ref), separators=(",", ":")) + "\n" for ref in members)
