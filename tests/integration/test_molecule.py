"""The Molecule scenario, on the smallest inventory."""

import pytest
from harness.inspection import existing
from harness.lab import ROOT

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "0")


def test_the_default_scenario(lab):
    # Molecule's own `ansible-config dump` warns of Ansible's old callbacks. The plays turn warnings back on.
    variables = [f"ANSIBLE_COLLECTIONS_PATH={ROOT / 'collections'}", "ANSIBLE_DEPRECATION_WARNINGS=false"]
    done = lab.run("env", *variables, "molecule", "test")
    assert "See that every node is Ready" in done.stdout + done.stderr
    assert not existing(lab, "cp1", "/var/lib/slipway")
