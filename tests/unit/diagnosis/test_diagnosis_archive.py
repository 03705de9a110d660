"""The archive's file, and its first page."""

import multiprocessing
import os
import signal
import tarfile
import tracemalloc
from datetime import UTC, datetime

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.diagnosis import archive, summary

NOW = datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC)
NAME = "diagnose-20300102T030405Z"


@pytest.fixture(params=["nameless", "draft"])
def folder(request, tmp_path, monkeypatch):
    if request.param == "draft":
        monkeypatch.delattr(os, "O_TMPFILE")
    return tmp_path / "out"


def test_it_is_private_and_replaces_no_other(folder):
    paths = [archive.write(folder, NOW, [(("summary.txt",), "text")]) for _ in range(2)]
    assert sorted(os.listdir(folder)) == [f"{NAME}-2.tar.gz", f"{NAME}.tar.gz"]
    assert {path.stat().st_mode & 0o777 for path in paths} == {0o600}


def test_names_stay_text(tmp_path):
    names = ["..", ".", "../../etc", "/etc", "a\nb", "-rf", "fd00::1", "", "x" * 300, "x" * 301, "%2E", "cp1.example"]
    with tarfile.open(archive.write(tmp_path, NOW, [(("hosts", name, name), "") for name in names])) as written:
        paths = [path.split("/") for path in written.getnames()]
    assert len({path[2] for path in paths}) == len(names)
    assert all(path[:2] == [NAME, "hosts"] and len(path) == 4 and path[2][0] not in ".-" for path in paths)
    assert max(len(path[2]) for path in paths) < 255
    assert paths[-1][2] == "cp1.example"


def test_a_kill_leaves_no_half_archive(folder):
    def members():
        yield ("summary.txt",), os.urandom(1 << 20).hex()
        os.kill(os.getpid(), signal.SIGKILL)

    writer = multiprocessing.get_context("fork").Process(target=archive.write, args=(folder, NOW, members()))
    writer.start()
    writer.join(30)
    assert writer.exitcode == -signal.SIGKILL
    assert [name.startswith(archive.DRAFT) for name in os.listdir(folder)] == [True] * (not hasattr(os, "O_TMPFILE"))
    archive.write(folder, NOW, [])
    assert os.listdir(folder) == [f"{NAME}.tar.gz"]


def test_a_failure_leaves_nothing(folder):
    with pytest.raises(ZeroDivisionError):
        archive.write(folder, NOW, ((("a",), str(1 / number)) for number in (1, 0)))
    assert os.listdir(folder) == []


def test_many_hosts_take_the_memory_of_one(tmp_path):
    tracemalloc.start()
    archive.write(tmp_path, NOW, ((("hosts", f"w{number}", "log"), f"{number:5}" * 40_000) for number in range(500)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 << 20


def test_the_summary_stays_short():
    hosts = [f"w{number:03}" for number in range(500)]
    findings = [*(f"{host}: kubelet: failed" for host in hosts), *(f"{host}: is at {host}\nmore" for host in hosts)]
    sections = {"What looks wrong": summary.merged(findings, set(hosts)), "Warnings": []}
    lines = summary.page("The cluster.", sections, is_short=True).splitlines()
    assert lines[3].endswith("w007 and 492 more: kubelet: failed")
    assert (len(lines), lines[-1]) == (24, "- and 481 more, in findings.txt")
    assert "w499: is at w499\nmore" in summary.page("The cluster.", sections, is_short=False)
