"""Where the real playbooks write on the controller, seen with a host that refuses connections."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def play(tmp_path):
    def run(playbook, variables, **environment):
        host = {"ansible_host": "127.0.0.1", "ansible_port": closed.getsockname()[1]}
        (tmp_path / "hosts.json").write_text(json.dumps({"control_plane": {"hosts": {"gone": host | variables}}}))
        env = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE", "SLIPWAY"))}
        done = subprocess.run(
            [sys.executable, "-m", "ansible", "playbook", "-i", "hosts.json", ROOT / f"playbooks/{playbook}.yml"],
            cwd=tmp_path,
            env={**env, "HOME": str(tmp_path), **environment},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode
        return " ".join((done.stdout + done.stderr).split())

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield run


@pytest.mark.parametrize(("name", "folders"), [("", ["slipway"]), ("prod", ["prod"]), ("../beside", [])])
def test_a_run_that_reaches_no_host_leaves_its_report(play, tmp_path, name, folders):
    play("site", {"slipway_cluster_name": name})
    reports = list(tmp_path.rglob("report.json"))
    outputs = [tmp_path / ".slipway" / folder for folder in folders]
    assert sorted(reports) == [path for out in outputs for path in (out / "report.json", *out.glob("reports/*/*.json"))]
    assert len(reports) == 2 * len(folders)
    assert all(json.loads(report.read_text())["run"]["outcome"] == "failed" for report in reports)


@pytest.mark.parametrize(("target", "refused"), [("out/bundle.tar", False), ("", False), ("another.tar", True)])
def test_the_first_bundle_is_not_its_own_source(play, target, refused):
    output = play(
        "bundle", {"slipway_bundle": "out/bundle.tar", "slipway_bundle_file": target, "slipway_output_dir": "out"}
    )
    assert "Nothing was changed" in output
    assert ("bundle.tar: No such file" in output) == refused


@pytest.mark.parametrize(
    ("file", "environment", "refused"),
    [
        ("prod.tar.gz", {"AWX_PRIVATE_DATA_DIR": "/runner"}, True),
        ("/srv/slipway/prod.tar.gz", {"AWX_PRIVATE_DATA_DIR": "/runner"}, False),
        ("prod.tar.gz", {}, False),
    ],
)
def test_a_backup_never_goes_into_an_awx_project(play, file, environment, refused):
    output = play("backup", {"slipway_backup_file": file}, **environment)
    assert "nothing to back up" in output
    assert ("an AWX job's files do not last" in output) == refused
