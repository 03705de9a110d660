"""Where the API serves a kind, asked group by group as needed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from urllib.parse import quote

from .client import Client
from .objects import API_SERVICE, Json, Ref
from .refusals import ApiError


@dataclass(frozen=True)
class Resource:
    root: str
    plural: str
    namespaced: bool

    def path(self, ref: Ref) -> str:
        scope = f"/namespaces/{quote(ref.namespace or 'default', safe='')}" if self.namespaced else ""
        return f"{self.root}{scope}/{self.plural}/{quote(ref.name, safe='')}"


class Discovery:
    def __init__(self, client: Client, may_be_down: Iterable[Ref] = ()) -> None:
        """While an APIService among `may_be_down` is dead, it counts as serving nothing."""
        names = (ref.name.partition(".") for ref in may_be_down if ref.type == API_SERVICE)
        self._fallible = {f"/apis/{group}/{version}" for version, _, group in names}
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
            final = (503,) if path in self._fallible else ()
            try:
                self._answers[path] = self._client.request("GET", path, f"discovering {path}", final=final)
            except ApiError as error:
                if error.status not in (404, *final):
                    raise
                self._answers[path] = {}
        return self._answers[path]
