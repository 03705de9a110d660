"""The collection as Galaxy and AWX users have it: installed, away from the clone, with no ansible.cfg."""

import json
import os
import re
import shutil
import sys

import pytest
import yaml
from harness.inspection import secrets_in
from harness.lab import FOLDER, OUTPUT, ROOT, call

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "0")
# For pip to find them from another home.
PIP_SETTINGS = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """With what is not committed yet."""
    folder = tmp_path_factory.mktemp("source") / "clone"
    shutil.copytree(ROOT, folder, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    git = ["git", "-C", str(folder), "-c", "user.name=test", "-c", "user.email=test@example.test"]
    for words in (["init"], ["add", "."], ["commit", "--message", "All"]):
        call(*git, *words)
    return folder


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """A new environment with the newest releases that its Python can have."""
    folder = tmp_path_factory.mktemp("venv")
    call(sys.executable, "-m", "venv", str(folder))
    call(str(folder / "bin/pip"), "install", "--requirement", str(ROOT / "requirements.txt"))
    return folder / "bin"


def in_folder(lab, folder, programs, *command):
    variables = [f"ANSIBLE_COLLECTIONS_PATH={folder / 'installed'}", f"PATH={programs}:/usr/bin:/bin"]
    lab.run("env", "--chdir", folder, "--unset", "ANSIBLE_CONFIG", *variables, *command)


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if "__pycache__" not in path.parts}


@pytest.mark.parametrize("way", ["tarball", "git"])
def test_an_installed_collection_deploys_and_reports(lab, clone, programs, tmp_path, way):
    lab.power("replace", "cp1")
    (OUTPUT / "report.json").unlink(missing_ok=True)
    source = f"git+file://{clone}"
    if way == "tarball":
        in_folder(lab, tmp_path, programs, "ansible-galaxy", "collection", "build", clone)
        (source,) = tmp_path.glob("*.tar.gz")
    in_folder(lab, tmp_path, programs, "ansible-galaxy", "collection", "install", source)
    in_folder(lab, tmp_path, programs, "ansible-playbook", "slipway.k8s.site")
    assert lab.ready_nodes() == {"cp1"}
    assert json.loads((OUTPUT / "report.json").read_text())["run"]["outcome"] == "succeeded"


def test_a_job_as_awx_runs_it(lab, clone, programs, tmp_path):
    lab.power("replace", "cp1")
    job = tmp_path / "job"
    shutil.copytree(clone, job / "project", symlinks=True, ignore=shutil.ignore_patterns(".git"))
    shutil.copytree(FOLDER / "inventory", job / "inventory")
    survey = {"kubernetes_version": "v1.34.3", "clean_failed_hosts": "true", "dns_replicas": "2", "api_endpoint": ""}
    survey["cluster_name"] = "surveyed"
    (job / "env").mkdir()
    (job / "env/extravars").write_text(json.dumps({f"slipway_{name}": value for name, value in survey.items()}))
    pipeline = (
        "ansible-runner transmit job -p playbooks/site.yml"
        " | ansible-runner worker --private-data-dir worker | ansible-runner process --ident 1 job"
    )
    in_folder(lab, tmp_path, programs, "env", "-u", "ANSIBLE_INVENTORY", "bash", "-o", "pipefail", "-c", pipeline)
    events = [json.loads(path.read_text()) for path in job.glob("artifacts/**/job_events/*.json")]
    (stats,) = (event for event in events if event["event"] == "playbook_on_stats")
    summary = stats["event_data"]["artifact_data"]["slipway"]
    assert (summary["cluster"], summary["outcome"]) == ("surveyed", "succeeded")
    assert "[DEPRECATION WARNING]" not in json.dumps(events)
    assert not secrets_in(json.dumps(events))
    assert lab.ready_nodes() == {"cp1"}
    assert files_in(tmp_path / "worker/project") == files_in(job / "project")


@pytest.mark.parametrize("page", ["README.md", "docs/getting-started.md"])
def test_the_commands_for_ones_own_hosts_run_as_written(lab, clone, tmp_path, page):
    lab.power("replace", "cp1")
    folder = shutil.copytree(clone, tmp_path / "clone", symlinks=True)
    inventory = yaml.safe_load(re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "README.md").read_text())[0])
    own = {name: value for name, value in lab.defaults.items() if name != "slipway_output_dir"}
    inventory["control_plane"]["hosts"]["node1"] = lab.entries["cp1"]
    inventory["all"] = {"vars": {**lab.inventory["all"]["vars"], **own}}
    (folder / "hosts.yml").write_text(yaml.safe_dump(inventory))
    lines = "".join(re.findall(r"(?s)```sh\n(.*?)```", (ROOT / page).read_text())).splitlines()
    # `make` is what runs this test.
    for line in (line for line in lines if not line.startswith("make ")):
        alone = ["env", "--chdir", str(folder), "-u", "ANSIBLE_INVENTORY", "-u", "KUBECONFIG"]
        script = ["bash", "-ec", f"HOME={tmp_path}; test ! -d .venv || . .venv/bin/activate; {line}"]
        if "pip install" in line:  # the lab has no route out
            call(*alone, f"XDG_CONFIG_HOME={PIP_SETTINGS}", *script)
        else:
            lab.run(*alone, *script)
    nodes = lab.get("nodes", f"--kubeconfig={tmp_path}/.slipway/slipway/admin.conf")["items"]
    assert [node["metadata"]["name"] for node in nodes] == ["node1"]
