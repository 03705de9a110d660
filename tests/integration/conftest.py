"""Each test file has a lab of its own, and its tests go on from where the one before left the cluster."""

import os
import platform
import subprocess

import pytest
import yaml
from harness.lab import LAB, ROOT, Lab, call

RELEASED = "58ef809"


@pytest.fixture(scope="module")
def lab(request):
    if platform.machine() != "x86_64":
        pytest.skip("the lab has Kubernetes binaries only for x86-64")
    yield Lab(*request.module.LAB_OPTIONS)
    if not os.environ.get("SLIPWAY_KEEP_LAB"):
        call(LAB, "down")


@pytest.fixture
def task(lab, tmp_path):
    def run(host, module, arguments, *options):
        """Whether it changed anything."""
        play = {"hosts": host, "gather_facts": False, "become": host != "localhost", "tasks": [{module: arguments}]}
        (tmp_path / "mine.yml").write_text(yaml.safe_dump([play]))
        collections = f"ANSIBLE_COLLECTIONS_PATH={ROOT / 'collections'}"
        output = lab.run("env", collections, "ansible-playbook", tmp_path / "mine.yml", *options).stdout
        assert " ok=1 " in output
        return " changed=1 " in output

    return run


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """The tree of the release that stored format 1."""
    if subprocess.run(["git", "cat-file", "-e", f"{RELEASED}^{{commit}}"], cwd=ROOT, check=False).returncode:
        pytest.skip(f"this clone lacks the commit {RELEASED}")
    folder = tmp_path_factory.mktemp("old")
    archive = subprocess.run(["git", "archive", RELEASED], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "--extract", "--directory", folder], input=archive, check=True)
    return folder
