"""Backup archives on the controller, where no encrypted one is ever written out open."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...module_utils import layout
from ...module_utils.agents import archive, backup, sealing
from ...module_utils.errors import SlipwayError
from ..pki.sealed import Sealed
from ..planning.plan import Backup
from ..run.run_state import RunState


def read(path: Path, passphrase: str) -> tuple[dict[str, Any], dict[str, str]]:
    """The manifest and the keys, once all of the archive has been checked."""
    try:
        with sealing.opened(str(path), passphrase) as content:
            return archive.read(content)
    except archive.Unusable as error:
        raise SlipwayError(f"{path} {error}.") from None


def describe(path: Path, passphrase: str) -> Backup:
    """For the plan, and so without a key."""
    manifest, keys = read(path, passphrase)
    return Backup.of(manifest, archive.without_secrets(keys))


def name_on_hosts(file: str) -> str:
    """If slipway_backup_file can mean an archive in the hosts' folder of backups."""
    folder, name = os.path.split(file)
    return name if folder in ("", layout.BACKUP_DIR) and backup.kind_of(name) else ""


@contextmanager
def arriving(target: Path, passphrase: str) -> Iterator[Path]:
    """Where to put a new backup. It is checked, and never takes the place of an earlier one."""
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
        yield (draft := Path(scratch, target.name))
        read(draft, passphrase)
        draft.chmod(0o600)
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        if target.exists():
            raise SlipwayError(f"{target} exists already.")
        draft.replace(target)


def offered(state: RunState, host: str, name: str) -> tuple[Path, str]:
    """An archive that a host has handed over, and its passphrase."""
    passphrase = Sealed(state).get("offer", host)
    if passphrase is None:
        raise SlipwayError(f"{host} has not handed over {name}. Run again.")
    return state.path("backup", name), str(passphrase)


def to_restore(state: RunState, origin: Mapping[str, str], given: str) -> tuple[Path, str]:
    """`origin` has the `host` and the `name` of one that lay on a host."""
    return offered(state, origin["host"], origin["name"]) if origin else (Path(state.get("backup_file")), given)
