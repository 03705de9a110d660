import os
import select
import signal

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.errors import DeadlineExceeded, SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import process


def test_arguments_reach_the_program_without_a_shell():
    assert process.run(["printf", "%s|", "$HOME; *", ""], Deadline(30)) == "$HOME; *||"


def test_the_environment_is_predictable(monkeypatch):
    monkeypatch.setenv("LC_ALL", "de_DE.UTF-8")
    monkeypatch.setenv("PATH", "/nowhere")
    assert process.run(["sh", "-c", "cat; echo $LC_ALL $OWN"], Deadline(30), {"OWN": "x"}) == "C x\n"


def test_a_failure_shows_the_status_and_both_streams():
    with pytest.raises(SlipwayError, match="status 3:\nout\ufffd\nerr"):
        process.run(["sh", "-c", r"printf 'out\377\n'; echo err >&2; exit 3"], Deadline(30))


def test_a_program_that_cannot_start_is_told_from_one_that_fails(tmp_path):
    with pytest.raises(FileNotFoundError, match="gone"):
        process.attempt([str(tmp_path / "gone")], Deadline(30))


def test_only_the_end_of_a_flood_is_kept(monkeypatch):
    monkeypatch.setattr(process, "OUTPUT_LIMIT", 4)
    assert process.run_for(30, ["echo", "the end"]).output == "end\n"


def test_nothing_starts_after_the_deadline(tmp_path):
    with pytest.raises(DeadlineExceeded, match="running `touch"):
        process.run(["touch", str(tmp_path / "ran")], Deadline(0))
    assert not (tmp_path / "ran").exists()


def test_a_timeout_kills_the_whole_group_even_if_it_ignores_sigterm(tmp_path):
    os.mkfifo(tmp_path / "held")
    reader = os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)
    script = 'trap "" TERM; sleep 60 > "$0" & echo so far; wait'
    with pytest.raises(DeadlineExceeded, match="\nso far"):
        process.run(["sh", "-c", script, str(tmp_path / "held")], Deadline(1))
    # The pipe becomes readable only when `sleep`, its one writer, is gone.
    assert select.select([reader], [], [], 20)[0]
    os.close(reader)


def test_a_daemon_left_behind_is_neither_awaited_nor_killed():
    daemon = int(process.run(["sh", "-c", "sleep 60 & echo $!"], Deadline(20)))
    with open(f"/proc/{daemon}/stat") as status:
        state = status.read().rpartition(")")[2].split()[0]
    os.kill(daemon, signal.SIGKILL)
    assert state != "Z"


@pytest.mark.parametrize(("default", "named"), [("python3.13", "python3"), ("python3.6", "python3.13")])
def test_services_name_python_without_its_version_where_that_is_the_same(tmp_path, monkeypatch, default, named):
    (tmp_path / "python3").symlink_to(default)
    monkeypatch.setattr("sys.executable", str(tmp_path / "python3.13"))
    assert process.lasting_python() == str(tmp_path / named)
