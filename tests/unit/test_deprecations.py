"""The guards that make a deprecation fail a test."""

import sys
import warnings

import pytest
from harness.lab import call

OURS = "ansible_collections.slipway.k8s.plugins.action.step"


@pytest.mark.parametrize("category", [DeprecationWarning, PendingDeprecationWarning, FutureWarning, UserWarning])
def test_a_warning_that_slipway_causes_is_an_error_here_and_in_a_child(category):
    with pytest.raises(category):
        warnings.warn_explicit("old", category, "step.py", 1, OURS)
    script = f"import sys, warnings; warnings.warn_explicit('old', {category.__name__}, 'step.py', 1, sys.argv[1])"
    assert call(sys.executable, "-c", script, OURS, check=False).returncode == 1
    assert call(sys.executable, "-c", script, "a_library", check=False).returncode == 0


def test_the_lab_refuses_a_command_that_prints_ansibles_warning():
    with pytest.raises(AssertionError, match="too old"):
        call("cat", stdin="[DEPRECATION WARNING]: too old")
