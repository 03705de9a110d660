"""Backup archives on the controller."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ..module_utils.agents import archive, sealing
from ..module_utils.errors import SlipwayError
from ..module_utils.host.files import file_digest
from .artifacts.store import Artifact
from .planning.model import Keys
from .planning.plan import Backup


def read(path: Path, passphrase: str, snapshot: Path | None = None) -> tuple[dict[str, Any], dict[str, str]]:
    """The manifest and the keys, once all of the archive has been checked."""
    try:
        with tempfile.TemporaryDirectory(dir=snapshot.parent if snapshot else None) as scratch:
            plain = str(path)
            if sealing.is_sealed(plain):
                if not passphrase:
                    raise SlipwayError(f"{path} is encrypted. Set slipway_backup_passphrase.")
                sealing.unseal(plain, plain := f"{scratch}/archive", passphrase)
            return archive.read(plain, str(snapshot or os.devnull))
    except archive.Unusable as error:
        raise SlipwayError(f"{path} {error}.") from None


def describe(path: Path, passphrase: str, snapshot: Path) -> Backup:
    """For the plan, and so without a key."""
    manifest, keys = read(path, passphrase, snapshot)
    content = Artifact(str(snapshot), file_digest(str(snapshot)))
    return Backup(manifest["cluster"], manifest["versions"], manifest["created"], Keys.of(keys), content)


def keep(fetched: Path, target: Path, passphrase: str) -> None:
    """Never in place of an earlier backup."""
    read(fetched, "")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
            draft = Path(scratch, "archive")
            if passphrase:
                sealing.seal(str(fetched), str(draft), passphrase)
            else:
                shutil.copyfile(fetched, draft)
            draft.chmod(0o600)
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            if target.exists():
                raise SlipwayError(f"{target} exists already.")
            draft.replace(target)
    except archive.Unusable as error:
        raise SlipwayError(f"The backup {error}.") from None
