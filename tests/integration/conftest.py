"""Each test file has a lab of its own, and its tests go on from where the one before left the cluster."""

import os
import platform

import pytest
from harness.lab import LAB, Lab, call


@pytest.fixture(scope="module")
def lab(request):
    if platform.machine() != "x86_64":
        pytest.skip("the lab has Kubernetes binaries only for x86-64")
    yield Lab(*request.module.LAB_OPTIONS)
    if not os.environ.get("SLIPWAY_KEEP_LAB"):
        call(LAB, "down")
