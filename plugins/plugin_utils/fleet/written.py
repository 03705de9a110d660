"""Files that a run writes beside its pinned inventory, such as a generated password, must outlive the copy."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...module_utils.errors import SlipwayError
from ...module_utils.host.files import stamp
from ..settings.inventory import listing


@contextmanager
def handed_back(root: Path, pinned_at_ns: int, rescue: Path) -> Iterator[None]:
    """`root` stands for `/`. A file whose place is read-only, or was edited meanwhile, goes below `rescue`."""
    before = _stamps(root)
    try:
        yield
    finally:
        written = [path for path, now in _stamps(root).items() if before.get(path) != now]
        refused = [path for path in written if not _put(root / path, Path("/", path), pinned_at_ns)]
        for path in refused:
            _copy(root / path, rescue / path)
    if refused:
        raise SlipwayError(
            f"The run wrote {listing(f'/{path}' for path in refused)}, but that is read-only or was edited meanwhile. "
            f"What it wrote is in {rescue}: put it in place before the next run."
        )


def _stamps(root: Path) -> dict[Path, list[int]]:
    paths = (Path(folder, name) for folder, _folders, names in os.walk(root) for name in names)
    own = (path for path in paths if path.is_file() and not path.is_symlink() and path.parent.name != "__pycache__")
    return {path.relative_to(root): stamp(str(path)) for path in own}


def _put(written: Path, live: Path, pinned_at_ns: int) -> bool:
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
