"""What stays of a run, and the locks that tell of one."""

import os
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling import locks, survivors
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status import logs, reports
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.cluster_status import Status
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.reports import Account, Failure

OUTPUT = """
TASK [Show] ***
-----BEGIN EC PRIVATE KEY-----
hunter2a
-----END EC PRIVATE KEY-----
key: LS0tLS1CRUdJTi
hunter2b

TASK [Break] ***
Origin: hosts.yml:2:3

1 word: hunter2c
2 other: hunter2d
typed hunter2  e at https://bob:hunter2f@example.com password=hunter2g

TASK [Last] ***
done
"""


@pytest.mark.parametrize("size", [1, 7, 50, 1000])
def test_a_log_grows_and_never_holds_a_secret_however_the_output_is_cut(tmp_path, size):
    path = tmp_path / "output.log"
    log = logs.Log(path, ["hunter2  e"])
    for start in range(0, len(OUTPUT), size):
        log.add(OUTPUT[start : start + size])
    assert "TASK [Break]" in path.read_text() and "done" not in path.read_text()
    log.close("unused")
    assert "hunter2" not in path.read_text() and path.read_text().endswith("\n\nTASK [Last] ***\ndone\n")


def test_a_pause_brings_out_whole_lines_but_not_half_a_key(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "QUIET_SECONDS", 0)
    path = tmp_path / "output.log"
    log = logs.Log(path, ["hunter2"])
    for piece in ("TASK [Wait]\nhun", "ter2\n", "-----BEGIN PRIVATE KEY-----\n", "sesame\n"):
        log.add(piece)
    assert path.read_text() == "TASK [Wait]\n[masked]\n"
    log.close("")
    assert "sesame" not in path.read_text()


def test_a_long_log_keeps_its_beginning_and_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "LENGTH", 1000)
    log = logs.Log(tmp_path / "output.log", [])
    for number in range(1000):
        log.add(f"\nTASK [{number}]\n")
    log.close("")
    text = (tmp_path / "output.log").read_text()
    assert len(text) < 1100 and "[0]" in text and "left out" in text and "[999]" in text


def test_the_last_twenty_runs_stay_and_those_that_are_linked(tmp_path):
    folders = [reports.folder_for(tmp_path, datetime.now(UTC) + timedelta(days=day)) for day in range(25)]
    for folder in folders:
        folder.mkdir()
    reports.prune(tmp_path, Status(report=str(folders[1] / "report.html")))
    assert sorted(tmp_path.iterdir()) == [folders[1], *folders[5:]]


def test_the_cause_comes_before_hosts_that_are_off():
    off = [Failure(f"w{number}", f"no route to {number}", True) for number in range(5)]
    told = Account([*off, Failure("cp1", "Plan: 1 problem:\n- bad  word", False)], False, True)
    assert reports.cause(told, "", ["bad  word"]).splitlines()[0] == "cp1: Plan: 1 problem: - [masked]"


def test_asking_whether_a_cluster_is_busy_creates_nothing_and_hinders_no_pass(tmp_path):
    assert not locks.is_running(tmp_path) and not list(tmp_path.iterdir())
    with locks.held(tmp_path / "lock"):
        assert locks.is_running(tmp_path)
    asking = threading.Thread(target=lambda: [locks.is_running(tmp_path) for _ in range(30)])
    asking.start()
    while asking.is_alive():
        with locks.held(tmp_path / "lock"):
            pass


@pytest.mark.parametrize(
    ("output", "seconds", "is_busy"),
    [(subprocess.PIPE, 60, True), (subprocess.DEVNULL, 60, False), (subprocess.PIPE, -1, False)],
)
def test_a_command_keeps_its_cluster_busy_until_the_deadline_but_a_daemon_does_not(fleet, output, seconds, is_busy):
    folder = fleet.store.folder("a")
    folder.mkdir(parents=True)
    marked = {**os.environ, survivors.VARIABLE: survivors.expect(folder, time.time() + seconds)}
    with subprocess.Popen(["cat"], env=marked, stdin=subprocess.PIPE, stdout=output, stderr=output) as command:
        # More than a pipe holds, or an answer, shows that it has started.
        command.stdin.write(b"x" if command.stdout else b"x" * 70_000)
        command.stdin.flush()
        assert not command.stdout or command.stdout.read(1)
        assert locks.is_running(folder) == is_busy
        if is_busy:
            with pytest.raises(locks.Busy), fleet.store.claimed("a"):
                pass
        command.communicate()
    assert not locks.is_running(folder)
