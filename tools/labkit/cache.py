"""The download cache, shared by every clone."""

import fcntl
import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from labkit.entry import cache_home
from labkit.shell import LabError, say


def cached(name: str, recipe: object, build: Callable[[Path], None]) -> Path:
    """Return the folder that `build` fills for this recipe. It gets its final name only when it is complete."""
    # The tests reach it through a link that ends with them, and a lab or an entry may remember its path.
    cache = (cache_home() / "slipway-lab").resolve()
    entry = cache / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"
    if entry.is_dir():
        return entry
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not entry.is_dir():
            say(f"preparing {name} in {cache} (first use only)")
            partial = cache / f"{name}.partial"
            remove_tree(partial)
            partial.mkdir()
            build(partial)
            partial.rename(entry)
    return entry


def remove_tree(folder: Path) -> None:
    """Delete a folder, unless that would reach into another file system."""
    if not folder.exists():
        return
    inside = f"{folder.resolve()}/".replace(" ", r"\040")
    for line in Path("/proc/self/mounts").read_text().splitlines():
        mount_point = line.split()[1]
        if mount_point.startswith(inside):
            raise LabError(f"cannot remove {folder}: unmount {mount_point} first")
    shutil.rmtree(folder)


def sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
