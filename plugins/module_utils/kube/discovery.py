"""Where the API serves a kind, asked group by group as needed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from urllib.parse import quote

from .client import Client
from .objects import Json, Ref


@dataclass(frozen=True)
class Resource:
    root: str
    plural: str
    namespaced: bool

    def path(self, ref: Ref) -> str:
        scope = f"/namespaces/{quote(ref.namespace or 'default', safe='')}" if self.namespaced else ""
        return f"{self.root}{scope}/{self.plural}/{quote(ref.name, safe='')}"


class Discovery:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._answers: dict[str, Json] = {}

    def find(self, ref: Ref, *, fresh: bool = False) -> Resource | None:
        root = f"/apis/{ref.api_version}" if ref.group else f"/api/{ref.version}"
        for served in self._ask(root, fresh).get("resources") or []:
            if served["kind"] == ref.kind and "/" not in served["name"]:
                return Resource(root, served["name"], served["namespaced"])
        return None

    def find_in_any_version(self, ref: Ref) -> Resource | None:
        resource = self.find(ref)
        if resource or not ref.group:
            return resource
        versions = self._ask(f"/apis/{ref.group}", fresh=False).get("versions") or []
        return next(filter(None, (self.find(replace(ref, version=each["version"])) for each in versions)), None)

    def _ask(self, path: str, fresh: bool) -> Json:
        if fresh or path not in self._answers:
            self._answers[path] = self._client.get(path, f"discovering {path}") or {}
        return self._answers[path]
