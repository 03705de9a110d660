"""Channel contents by digest. A cluster that a rollout holds back runs on with the one that it has."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ....module_utils.errors import SlipwayError
from . import channel_files

# Longer than a pass, since another one may have resolved a version that no status names yet.
UNUSED_SECONDS = 7 * 86400


@dataclass(frozen=True)
class Snapshots:
    folder: Path
    # For a dry run, whose own folder is temporary: the one that real passes keep. It is only read.
    lasting: Path | None = None

    @contextmanager
    def scratch(self) -> Iterator[Snapshots]:
        """One that leaves nothing behind."""
        with tempfile.TemporaryDirectory(prefix="slipway-") as root:
            yield Snapshots(Path(root, self.folder.name), self.folder)

    def find(self, digest: str) -> Path | None:
        folders = (self.folder, self.lasting) if digest else ()
        return next((folder / digest for folder in folders if folder and (folder / digest).is_dir()), None)

    def kubernetes(self, digest: str) -> str:
        """The version that this content names. Empty if it names none, or is gone."""
        try:
            return channel_files.kubernetes(channel_files.read(found)) if (found := self.find(digest)) else ""
        except SlipwayError:
            return ""

    def renew(self, digest: str) -> bool:
        """Whether it is kept. If so, it now counts as used."""
        try:
            os.utime(self.folder / digest)
        except FileNotFoundError:
            return False
        return True

    @contextmanager
    def draft(self) -> Iterator[Path]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=self.folder, prefix=".draft-"))
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def keep(self, draft: Path, digest: str) -> None:
        try:
            draft.rename(self.folder / digest)
        except OSError:
            if not self.renew(digest):  # else another pass was first
                raise

    def check_out(self, digest: str, destination: Path) -> None:
        self.renew(digest)
        if not (found := self.find(digest)):
            place = self.lasting or self.folder
            raise SlipwayError(f"The channel's version {digest}, which this cluster has, is gone from {place}.")
        shutil.copytree(found, destination, symlinks=True)

    def prune(self, needed: Collection[str]) -> None:
        for path in self.folder.glob("*"):
            if path.name not in needed and time.time() - path.stat().st_mtime > UNUSED_SECONDS:
                # Moved first, so that no half of a snapshot ever has the name of a whole one.
                with self.draft() as draft:
                    path.rename(draft / "unused")
