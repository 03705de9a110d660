"""Each thing that `diagnose` asks of a host is bounded, and what fails is noted."""

import sys
import time

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.diagnosis import commands, dossier
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.diagnosis.scrubbing import Known


@pytest.mark.parametrize(
    ("script", "text", "fault"),
    [
        ("print('all')", "all\n", ""),
        ("import sys; sys.exit('no')", "no\n", "it ended with status 1"),
        ("import time; print('one\\nhal', end='', flush=True); time.sleep(30)", "one", "it did not end within 2 s"),
        ("import os, time; os.close(1); os.close(2); time.sleep(30)", "", "it ended with status -9"),
    ],
)
def test_a_command_ends(script, text, fault):
    started = time.monotonic()
    assert commands.output(2, sys.executable, "-c", script) == (text, fault)
    assert time.monotonic() - started < 6


def test_endless_output_is_cut_at_a_line():
    text, fault = commands.output(10, "yes", "a whole line", most=100 << 10)
    assert (set(text.split("\n")), fault) == ({"a whole line"}, "it printed more than 100 KiB")
    assert len(text) < 200 << 10


def test_a_program_may_be_missing():
    assert commands.output(1, "slipway-has-no-such-program") == ("", "it is not installed")


def entry(message, stream="a", **more):
    return {"__REALTIME_TIMESTAMP": "86400000000", "MESSAGE": message, "_STREAM_ID": stream, **more}


def messages(entries, is_whole=True):
    return [line[21:] for line in commands.log_of(entries, Known([]), is_whole).splitlines()]


def test_the_rest_of_a_line_that_the_journal_has_split_is_left_out():
    entries = [entry(None, _LINE_BREAK="line-max"), entry("other", "b"), entry("hush"), entry(list(b"\x1b[1mbold"))]
    assert messages(entries) == [commands.LONG_LINE, "other", "bold"]
    assert messages(entries[2:], is_whole=False) == ["bold"]


def test_a_crash_loop_keeps_its_cause():
    entries = [each for run in range(500) for each in (entry("unknown flag", f"run {run}"), entry("exited", None))]
    lines = messages(entries, is_whole=False)
    assert lines[-2:] == ["unknown flag", "exited"]
    assert lines.count("unknown flag") == 490


def test_a_log_keeps_its_newest_lines():
    lines = messages([entry(f"{number} {'x ' * 1000}") for number in range(1000)])
    assert lines[-1].startswith("999 ")
    assert 100 < len(lines) < 140


def test_what_fails_is_noted_and_scrubbed_and_the_rest_is_kept():
    held = dossier.Dossier(Deadline(0), ["hushhush"])
    held.add("broken.txt", lambda: {}["hushhush"])
    held.add("late.txt", lambda: str(held.seconds()))
    held.add("large.txt", lambda: "a line\n" * 100_000)
    held.add("fine.txt", lambda: "says hushhush")
    files = dossier.unpacked(held.result()["packed"])
    assert files["fine.txt"] == "says (hidden)\n"
    assert len(files["large.txt"]) <= dossier.FILE_BYTES
    assert files["not-collected.txt"].splitlines() == [
        "broken.txt: '(hidden)'",
        "late.txt: the time for this host was up",
        "large.txt: only its first 512 KiB are here",
    ]
