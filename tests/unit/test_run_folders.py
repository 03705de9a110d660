"""No secret outlives its run on the controller."""

import contextlib
import os
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.kubeconfig import connect
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import admin, certificates
from ansible_collections.slipway.k8s.plugins.plugin_utils.run import run_folders

RUN = """
import sys, tempfile
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.run_state import RunState
RunState.current().hold_temporary_files()
print(tempfile.mkstemp()[1], flush=True)
sys.stdin.read()
"""


@contextlib.contextmanager
def running(folder):
    """A run, and a temporary file of its own."""
    variables = {**os.environ, "ANSIBLE_LOCAL_TEMP": str(folder), "PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", RUN], env=variables, text=True, **pipes) as run:
        yield run, Path(run.stdout.readline().strip())


def test_the_next_run_removes_what_a_killed_one_left_and_spares_a_living_one(tmp_path):
    with running(tmp_path) as (_run, living), running(tmp_path) as (killed, left):
        killed.kill()
        killed.wait()
        assert left.is_file()
        with running(tmp_path):
            assert (living.is_file(), left.parents[1].exists()) == (True, False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("lives", [True, False])
def test_without_a_lock_only_slipways_files_of_an_ended_process_go(tmp_path, lives):
    with subprocess.Popen(["true"]) as ended:
        other = tmp_path / f"ansible-local-{os.getppid() if lives else ended.pid}abcd_123"
    for name in ("slipway", "theirs"):
        (other / name).mkdir(parents=True)
    run_folders.enter(tmp_path / "ansible-local-1abcd_123")
    assert ((other / "slipway").exists(), (other / "theirs").exists()) == (lives, True)


def test_connecting_leaves_no_copy_of_the_key(tmp_path, monkeypatch):
    ca, key = certificates.new_ca("kubernetes", datetime.now(UTC))
    credentials = admin.Login(ca, ca, key)
    (tmp_path / "admin.conf").write_text(admin.kubeconfig("a", [["a", "https://127.0.0.1:6443"]], credentials))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    pool = connect(str(tmp_path / "admin.conf")).pool
    assert len(pool.connection_pool_kw["ssl_context"].get_ca_certs()) == 1
    assert os.listdir(tmp_path) == ["admin.conf"]
