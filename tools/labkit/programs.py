"""Releases that no package has, from the folder in LAB_PROGRAMS, which holds `PROJECT/VERSION/PROGRAM`."""

import os
from pathlib import Path
from typing import NamedTuple

from labkit import bundle
from labkit.shell import LabError


class Release(NamedTuple):
    project: str
    version: str
    folder: Path
    # So that a program that was built again reaches the cache.
    changed: int


def found() -> list[Release]:
    if not (named := os.environ.get("LAB_PROGRAMS")):
        return []
    if not Path(named).is_dir():
        raise LabError(f"LAB_PROGRAMS is {named}, which is not a folder")
    return [
        Release(project, folder.name, folder.resolve(), max(file.stat().st_mtime_ns for file in files))
        for project in bundle.ADD
        for folder in sorted(Path(named).glob(f"{project}/*/"))
        if (files := list(folder.iterdir()))
    ]


def chosen(releases: list[Release]) -> dict[str, str]:
    """The versions that LAB_VERSIONS puts in the place of the lab's own, such as `etcd=3.6.14 containerd=2.3.4`."""
    offered = {f"{each.project}={each.version}": each for each in releases}
    words = os.environ.get("LAB_VERSIONS", "").replace(",", " ").split()
    if missing := [word for word in words if word not in offered]:
        raise LabError(f"LAB_VERSIONS names {', '.join(missing)}, but LAB_PROGRAMS has {', '.join(offered) or 'none'}")
    return {offered[word].project: offered[word].version for word in words}
