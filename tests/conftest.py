"""The environment of every test, and of all that it starts."""

import os
import shutil
from pathlib import Path

import pytest

STRICT = Path(__file__).parent / "harness/strict"


@pytest.fixture(scope="session", autouse=True)
def strict_children():
    """Every Python that a test starts fails on a deprecation that Slipway causes. pyproject.toml sees to this one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(STRICT), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Slipway's cache ends with the tests. The lab's downloads and pip's stay shared."""
    users = Path(os.environ.get("XDG_CACHE_HOME", ""))
    users = users if users.is_absolute() else Path.home() / ".cache"
    own = tmp_path_factory.mktemp("cache-home")
    (own / "slipway-lab").symlink_to(users / "slipway-lab")
    if (users / "pip").is_dir():
        (own / "pip").symlink_to(users / "pip")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(own))
        yield
    shutil.rmtree(own / "slipway", ignore_errors=True)
