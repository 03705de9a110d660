"""Files that a run writes beside its pinned inventory, such as a generated password, must outlive the copy."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ....module_utils.errors import SlipwayError
from ....module_utils.host.system.files import stamp
from ...run.controller_process import is_awx_job
from ...settings.inventory import listing
from ..status.store import replace_json
from .workspace import PINNED

# In the work folder, for as long as a run may have written what is not yet in its place.
NOTE = "handing-back.json"


@contextmanager
def handed_back(work: Path, pinned_at_ns: int, rescue: Path) -> Iterator[None]:
    replace_json(work / NOTE, {"before": _stamps(work / PINNED), "pinned_at_ns": pinned_at_ns, "rescue": str(rescue)})
    try:
        yield
    finally:
        hand_back(work)


def hand_back(work: Path, was_killed: bool = False) -> None:
    """A file whose place is read-only, or was edited meanwhile, goes below the folder for rescues."""
    if not (work / NOTE).exists():
        return
    note, root = json.loads((work / NOTE).read_text()), work / PINNED
    written = [path for path, now in _stamps(root).items() if note["before"].get(path) != now]
    if was_killed:
        # A lock would hold up the next lookup, and an empty file would be its password.
        written = [path for path in written if not path.endswith(".ansible_lockfile") and (root / path).stat().st_size]
    refused = [path for path in written if not _put(root / path, Path("/", path), note["pinned_at_ns"])]
    for path in refused:
        _copy(root / path, Path(note["rescue"], path))
    (work / NOTE).unlink()
    if refused:
        raise SlipwayError(
            f"The run wrote {listing(f'/{path}' for path in refused)}, but that is read-only, was edited meanwhile, "
            f"or ends with this AWX job. What it wrote is in {note['rescue']}: put it in place before the next run."
        )


def _stamps(root: Path) -> dict[str, list[int]]:
    paths = (Path(folder, name) for folder, _folders, names in os.walk(root) for name in names)
    own = (path for path in paths if path.is_file() and not path.is_symlink() and path.parent.name != "__pycache__")
    return {str(path.relative_to(root)): stamp(str(path)) for path in own}


def _put(written: Path, live: Path, pinned_at_ns: int) -> bool:
    # A job runs in a copy of its project, which ends with it.
    if is_awx_job() and live.resolve().is_relative_to(Path.cwd()):
        return False
    try:
        if live.exists() and live.stat().st_ctime_ns >= pinned_at_ns:
            return live.read_bytes() == written.read_bytes()
        _copy(written, live.resolve())
    except OSError:
        return False
    return True


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.slipway")
    draft.touch(mode=0o600)
    shutil.copy(source, draft)
    draft.replace(target)
