"""Each test file has a lab of its own, and its tests go on from where the one before left the cluster."""

import json
import os
import platform
import subprocess

import pytest
import yaml
from harness import control_plane
from harness.lab import INVENTORY, LAB, ROOT, Lab, Run, call

RELEASED = "58ef809"


@pytest.fixture(scope="module")
def lab(request):
    if platform.machine() != "x86_64":
        pytest.skip("the lab has Kubernetes binaries only for x86-64")
    yield Lab(*request.module.LAB_OPTIONS)
    if not os.environ.get("SLIPWAY_KEEP_LAB"):
        call(LAB, "down")


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with control_plane.on_loopback(tmp_path_factory.mktemp("plane")) as running:
        yield running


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


@pytest.fixture
def example(lab, tmp_path):
    def run(module, *options, groups=None, **variables):
        """Whether the play on the module's page changed anything. It gets only its groups and variables."""
        text = (ROOT / f"plugins/modules/{module}.py").read_text().partition('EXAMPLES = r"""')[2].partition('"""')[0]
        (play,) = yaml.safe_load(text)
        assert set(variables) <= set(play.get("vars", ()))
        (tmp_path / "example.yml").write_text(text)
        members = {group: {"hosts": dict.fromkeys(hosts)} for group, hosts in (groups or {}).items()}
        (tmp_path / "groups.yml").write_text(yaml.safe_dump({"all": {"children": members}}))
        given = ["-i", INVENTORY, "-i", tmp_path / "groups.yml", "--extra-vars", json.dumps(variables), *options]
        collections = f"ANSIBLE_COLLECTIONS_PATH={ROOT / 'collections'}"
        output = lab.run("env", collections, "ansible-playbook", tmp_path / "example.yml", *given).stdout
        print(output)
        return bool(Run(0, output, None).changed)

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
