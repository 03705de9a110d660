"""Every Python that a test starts fails on a deprecation that Slipway causes. pyproject.toml sees to this one."""

import os
from pathlib import Path

import pytest

STRICT = Path(__file__).parent / "harness/strict"


@pytest.fixture(scope="session", autouse=True)
def strict_children():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(STRICT), prepend=os.pathsep)
        yield
