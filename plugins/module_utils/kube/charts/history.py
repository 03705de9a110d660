"""A release's revisions, as Helm stores them: a Secret for each, whose labels say which set it belongs to."""

from __future__ import annotations

import base64
import gzip
import json
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any
from urllib.parse import quote

from ...errors import SlipwayError
from ..api.client import Client
from ..api.objects import Json
from ..sets.ownership import CREATED
from .contents import parse
from .model import Chart, Release

# Helm carries these from a revision to the next, whoever makes that, and back in a rollback.
SET, ORIGIN, VARIABLE, WANTED, REVISION = OWN_LABELS = tuple(
    f"slipway.k8s/{name}" for name in ("set", "origin", "variable", "wanted", "revision")
)
DEPLOYED, FAILED, SUPERSEDED, UNINSTALLED = "deployed", "failed", "superseded", "uninstalled"
UNFINISHED = ("pending-install", "pending-upgrade", "pending-rollback", "uninstalling")
REVISIONS_KEPT = 10
_MOMENT = re.compile(r"([\d-]{10}T[\d:]{8})(?:\.(\d+))?(Z|[-+]\d\d:\d\d)")


@dataclass(frozen=True)
class Revision:
    metadata: Json

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.metadata["labels"])

    @property
    def release(self) -> Release:
        return Release(self.metadata["namespace"], self.labels["name"])

    @property
    def number(self) -> int:
        return int(self.labels["version"])

    @property
    def status(self) -> str:
        return self.labels.get("status", "unknown")

    @property
    def is_slipways(self) -> bool:
        """Slipway made this very revision."""
        return self.labels.get(REVISION) == str(self.number)

    @property
    def created(self) -> datetime:
        return datetime.strptime(self.metadata["creationTimestamp"], "%Y-%m-%dT%H:%M:%SZ").replace(tzinfo=timezone.utc)


class History:
    def __init__(self, client: Client, release: Release) -> None:
        self.release = release
        self._client = client
        self._folder = f"/api/v1/namespaces/{quote(release.namespace, safe='')}/secrets"
        self._doing = f"reading the history of {release}"
        self._contents: dict[int, Json] = {}
        selector = f"owner=helm,name={release.name}"
        self.revisions = _revisions(client.for_metadata().items(self._folder, self._doing, labelSelector=selector))

    @property
    def last(self) -> Revision | None:
        """None also if only the history of an uninstalled release is left."""
        return self.revisions[-1] if self.revisions and self.revisions[-1].status != UNINSTALLED else None

    @property
    def good(self) -> Revision | None:
        """The one that last worked. Helm supersedes it a moment before it marks the next as deployed."""
        found = [each for status in (SUPERSEDED, DEPLOYED) for each in self.revisions if each.status == status]
        return found[-1] if found and self.last else None

    @property
    def in_effect(self) -> list[Revision]:
        """Those whose objects may be in the cluster: the good one, and the attempts since."""
        first = self.good.number if self.good else 0
        return [each for each in self.revisions if each.number >= first and self.last]

    @property
    def next_number(self) -> int:
        return self.revisions[-1].number + 1 if self.revisions else 1

    def holds(self, chart: Chart) -> bool:
        """Whether it is deployed as Slipway made it from this chart and these values, also by way of a rollback."""
        last = self.last
        if last is None or last.status != DEPLOYED or last.labels.get(WANTED) != chart.wanted:
            return False
        return self.is_as_made(last)

    def is_as_made(self, revision: Revision) -> bool:
        """Whether it equals the one of Slipway's that its labels come from."""
        made = next((each for each in self.revisions if str(each.number) == revision.labels.get(REVISION)), None)
        parts = ("manifest", "config")
        return made is not None and all(self.content(made).get(it) == self.content(revision).get(it) for it in parts)

    def first_deployed(self) -> datetime:
        """By Helm's own note, which outlasts the first revision and has fractions of a second."""
        last = self.revisions[-1]
        if not (noted := _MOMENT.fullmatch(str(self.content(last)["info"].get("first_deployed")))):
            return last.created
        second, fraction, zone = noted.groups()
        return datetime.strptime(f"{second}.{(fraction or '0')[:6]}{zone}", "%Y-%m-%dT%H:%M:%S.%f%z")

    def content(self, revision: Revision) -> Json:
        if revision.number not in self._contents:
            secret = self._client.request("GET", self._path(revision), self._doing)
            self._contents[revision.number] = self._decoded(secret)
        return self._contents[revision.number]

    def objects(self, revision: Revision) -> list[Json]:
        return parse(self.content(revision).get("manifest") or "")

    def mark_failed(self, revision: Revision, why: str) -> None:
        """Helm refuses to go on from an unfinished revision, and has no command that ends one."""

        def patch(secret: Json) -> Json | None:
            content = self._decoded(secret)
            if content["info"]["status"] not in UNFINISHED:
                return None
            content["info"].update(status=FAILED, description=why)
            return {"metadata": {"labels": {"status": FAILED}}, "data": {"release": encoded(content)}}

        self._amend(revision, patch)

    def rewrite(self, revision: Revision, **parts: Any) -> None:
        self._amend(revision, lambda it: {"data": {"release": encoded({**self._decoded(it), **parts})}})

    def label(self, revision: Revision, labels: dict[str, Any]) -> None:
        self._amend(revision, lambda _secret: {"metadata": {"labels": labels}})

    def trim(self) -> None:
        """For an install that keeps failing. Helm limits the history only in an upgrade or a rollback."""
        for revision in self.revisions[: 1 - REVISIONS_KEPT]:
            self._client.delete(self._path(revision), {"metadata": revision.metadata}, self._doing)

    def _amend(self, revision: Revision, patch: Any) -> None:
        path = self._path(revision)
        if secret := self._client.get(path, self._doing):
            self._client.amend(path, secret, patch, f"writing the history of {self.release}")

    def _path(self, revision: Revision) -> str:
        return f"{self._folder}/{revision.metadata['name']}"

    def _decoded(self, secret: Json) -> Json:
        try:
            packed = base64.b64decode(base64.b64decode(secret["data"]["release"]))
            content: Json = json.loads(gzip.decompress(packed) if packed.startswith(b"\x1f\x8b") else packed)
            content["info"]["status"]
        except (KeyError, TypeError, ValueError, OSError, EOFError, zlib.error):
            name = f"{self.release.namespace}/{secret['metadata']['name']}"
            raise SlipwayError(f"Secret {name}, a revision of {self.release}, is damaged. Delete it.") from None
        return content


def encoded(content: Json) -> str:
    """Helm's own base64 lies within that of the Secret."""
    return base64.b64encode(base64.b64encode(gzip.compress(json.dumps(content).encode()))).decode()


def newest(client: Client, selector: str, **query: str) -> dict[Release, Revision]:
    """In the whole cluster, each release's newest revision among those that the selector finds."""
    query["labelSelector"] = f"owner=helm,{selector}"
    # One Secret that cannot be decrypted fails every such list, however often it is asked for.
    listed = client.for_metadata().request("GET", "/api/v1/secrets", "listing Helm releases", query=query, final=(500,))
    return {each.release: each for each in _revisions(listed.get("items") or [])}


def survey(client: Client) -> list[Json]:
    """Without the digests, since values may be secret."""
    return [
        {
            **release._asdict(),
            "revision": last.number,
            "status": last.status,
            "set": last.labels.get(SET, ""),
            "variable": last.labels.get(VARIABLE, ""),
            "installed": last.labels.get(ORIGIN) == CREATED,
        }
        for release, last in sorted(newest(client, f"status!={SUPERSEDED}", resourceVersion="0").items())
        if last.status != UNINSTALLED
    ]


def _revisions(secrets: Iterable[Json]) -> list[Revision]:
    found = [Revision(secret["metadata"]) for secret in secrets]
    sound = [each for each in found if "name" in each.labels and each.labels.get("version", "").isdecimal()]
    return sorted(sound, key=lambda each: each.number)


def foreign(release: Release, set_name: str) -> str:
    """The refusal of a release that belongs to another set, or to none."""
    whose = f"belongs to Slipway's set {set_name}" if set_name else "was installed by somebody else"
    return (
        f"{release} {whose}. To take it over, with the entry's values in place of its own, give the entry "
        "`take_over: true`. Or give the entry another name."
    )
