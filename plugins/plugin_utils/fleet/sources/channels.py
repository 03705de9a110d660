"""The entries of `slipway_fleet_channels`, and the content that each has now."""

from __future__ import annotations

import hashlib
import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ....module_utils.errors import SlipwayError
from ...settings import values
from ...settings.fleet import FleetSettings
from ..scheduling import locks
from . import channel_files, trees
from .git import Mirror
from .snapshots import Snapshots


@dataclass(frozen=True)
class Head:
    digest: str = ""
    commit: str = ""
    error: str = ""
    kubernetes: str = ""  # the version that it names, if any


@dataclass(frozen=True)
class Source:
    folder: str
    git: str
    revision: str
    path: str


def resolve(names: Iterable[str], settings: FleetSettings, snapshots: Snapshots) -> dict[str, Head]:
    """The name "" is no channel."""
    resolver = _Resolver(settings, snapshots)
    return {"": Head(), **{name: resolver.head(name) for name in sorted(set(names) - {""})}}


class _Resolver:
    def __init__(self, settings: FleetSettings, snapshots: Snapshots) -> None:
        self._settings = settings
        self._mirrors = snapshots.folder.with_name("mirrors")
        self._snapshots = snapshots
        self._fetch_errors: dict[str, str] = {}

    def head(self, name: str) -> Head:
        channels = self._settings.fleet_channels
        if name not in channels:
            known = ", ".join(channels) or "none"
            return Head(error=f"The channel {name} is not in slipway_fleet_channels, which has {known}.")
        try:
            source = _source(channels[name])
            head = self._of_git(source) if source.git else self._of_folder(self._local(source.folder))
            shared = channel_files.read(self._snapshots.folder / head.digest)
            return replace(head, kubernetes=channel_files.kubernetes(shared))
        except ValueError as error:
            return Head(error=f"The channel {name} in slipway_fleet_channels: {error}.")
        except SlipwayError as error:
            return Head(error=f"The channel {name}: {error}")
        except OSError as error:
            return Head(error=f"The channel {name}: {error.filename}: {error.strerror}.")

    def _of_folder(self, folder: Path) -> Head:
        if Path(self._settings.fleet_status_dir).resolve().is_relative_to(folder.resolve()):
            raise SlipwayError("slipway_fleet_status_dir must be outside its folder.")
        digest = trees.digest(folder)
        if not self._snapshots.renew(digest):
            with self._snapshots.draft() as draft:
                trees.copy(folder, draft)
                digest = trees.digest(draft)  # the folder may have changed meanwhile
                self._snapshots.keep(draft, digest)
        return Head(digest)

    def _of_git(self, source: Source) -> Head:
        # As git tells them apart: an address has a colon before its first slash.
        url = source.git if re.match(r"[^/]+:", source.git) else str(self._local(source.git))
        mirror = Mirror(self._mirrors / hashlib.sha256(url.encode()).hexdigest()[: trees.DIGEST_LENGTH])
        self._mirrors.mkdir(mode=0o700, exist_ok=True)
        with locks.held(mirror.folder.with_suffix(".lock"), wait=True):
            self._fetch_once(mirror, url)
            commit, tree = mirror.resolve(source.revision, source.path)
            digest = tree[: trees.DIGEST_LENGTH]
            if not self._snapshots.renew(digest):
                with self._snapshots.draft() as draft:
                    mirror.export(tree, draft)
                    self._snapshots.keep(draft, digest)
        return Head(digest, commit)

    def _fetch_once(self, mirror: Mirror, url: str) -> None:
        if url not in self._fetch_errors:
            self._fetch_errors[url] = ""
            try:
                mirror.fetch(url)
            except (SlipwayError, OSError) as error:
                self._fetch_errors[url] = str(error).replace(url, values.without_login(url))
        if self._fetch_errors[url]:
            raise SlipwayError(self._fetch_errors[url])

    def _local(self, name: str) -> Path:
        return Path(self._settings.fleet_dir, posixpath.expanduser(name))


def _source(value: Any) -> Source:
    values.expect(isinstance(value, Mapping), "a map such as {git: URL, revision: main} or {folder: PATH}")
    given = values.entry(value, ("git", "revision", "path", "folder"))
    values.expect(set(given) == {"folder"} or ("git" in given and "folder" not in given), "given git, or only folder")
    values.expect(isinstance(given.get("revision", ""), str), "written with its revision in quotes")
    # Taken for `main`, it would unpin the channel.
    values.expect("revision" in given or "revision" not in value, "given a value for its revision, or no revision")
    path = posixpath.normpath("/" + values.field(given, "path", values.text, "")).strip("/")
    return Source(
        values.field(given, "folder", values.text, ""),
        values.field(given, "git", values.text, ""),
        values.field(given, "revision", values.text, "main"),
        path,
    )
