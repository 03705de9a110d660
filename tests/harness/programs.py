"""Real programs that no package has, from the folder in LAB_PROGRAMS."""

import os
from pathlib import Path

import pytest


def file(path):
    named = os.environ.get("LAB_PROGRAMS")
    if not (named and Path(named, path).is_file()):
        pytest.skip(f"LAB_PROGRAMS has no {path}")
    return Path(named, path)


def release(project, series):
    """The folder of the newest version in a series, such as `3.6`. The folder's name is the version."""
    named = os.environ.get("LAB_PROGRAMS")
    found = list(Path(named).glob(f"{project}/{series}.*/")) if named else []
    if not found:
        pytest.skip(f"LAB_PROGRAMS has no {project}/{series}.*")
    return max(found, key=lambda folder: [int(part) for part in folder.name.split(".")])
