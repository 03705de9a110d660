import json
from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.report import document, terminal
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.history import History
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.journal import Journal
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.reporter import Reporter, Settings
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.summary import summarise
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.verdicts import Outcome
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.run_state import RunState
from unit.report.samples import deploy, ran


@pytest.fixture
def run(tmp_path):
    state, history, said, warned = RunState(tmp_path / "state"), History(0.0, "play.yml"), [], []
    out = tmp_path / "out"
    reporter = Reporter(history, Journal(state.path("journal")), Settings(str(out)), said.append, warned.append)
    return SimpleNamespace(state=state, history=history, said=said, warned=warned, reporter=reporter, out=out)


def stored(folder):
    return json.loads((folder / "report.json").read_text())


def test_the_journal_waits_for_whole_lines_and_skips_broken_ones(tmp_path):
    path = tmp_path / "journal"
    journal = Journal(path)
    assert journal.news() == []
    path.write_text('{"n": 1}\n{"bro\n{"n"')
    assert journal.news() == [{"n": 1}]
    path.write_text(path.read_text() + ": 2}\n")
    assert journal.news() == [{"n": 2}]


def test_checkpoints_are_spaced_and_never_replace_the_final_report(run):
    run.reporter.tick(1)
    run.reporter.tick(2)
    assert (stored(run.out)["run"]["outcome"], stored(run.out)["run"]["seconds"]) == ("unfinished", 1)
    run.reporter.close()
    run.reporter.tick(10**6)
    run.reporter.close(Outcome.FAILED)
    assert stored(run.out)["run"]["outcome"] == "succeeded"
    assert len(run.said) == 1
    modes = {str(path.relative_to(run.out)): path.stat().st_mode & 0o777 for path in run.out.rglob("*")}
    folders = ["reports", "reports/19700101T000000.000Z"]
    reports = [f"{folder}report.{kind}" for folder in ("", f"{folders[1]}/") for kind in ("json", "html")]
    assert modes == {**dict.fromkeys(folders, 0o700), **dict.fromkeys(reports, 0o600)}


def test_the_journals_folder_wins(run, tmp_path):
    run.state.note("run", started=0, limit=None, output_dir=str(tmp_path / "ours"))
    run.reporter.close()
    assert stored(tmp_path / "ours")["format"] == 1
    assert not run.out.exists()


def test_an_unwritable_folder_is_one_warning(run):
    run.out.write_text("a file is in the way")
    run.reporter.tick(1)
    run.reporter.close()
    assert run.warned == [f"The report cannot be written to {run.out}: File exists."]
    assert "succeeded" in run.said[0]
    assert "Report:" not in run.said[0]


def test_long_waits_are_announced_at_intervals(run):
    for number in range(7):
        ran(run.history, f"n{number}", "Start etcd", 1, None)
        run.state.note("task", host=f"n{number}", task="Start etcd", started=1, limit=300, awaiting="a quorum")
    for now in (10, 16, 20, 76):
        run.reporter.tick(now)
    where = "on n0, n1, n2, n3, n4 and 2 more: Start etcd, awaiting a quorum"
    assert run.said == [f"Still running after 15.0s {where}", f"Still running after 1m15s {where}"]


def test_a_step_is_struck_off_in_its_own_phase_only():
    history = History(0.0)
    history.absorb({"kind": "planned", "work": [{"host": "a", "phase": phase, "step": "hooks"} for phase in "xy"]})
    history.enter_phase("y")
    for _ in range(2):
        history.absorb({"kind": "began", "host": "a", "step": "hooks"})
    assert [task["phase"] for task in document.build(history, 1)["hosts"][0]["tasks"]] == ["x"]


def test_the_summary_explains_a_run():
    text = terminal.summary_text(summarise(document.build(deploy(5), 100), ["/out/report.html"]))
    assert "Run site of cluster demo: failed after 1m40s\n5 hosts: total=50 success=46 fail=2 ignore=2" in text
    assert "step 9 on node3: timed out (its own deadline)\n    Awaiting the kubelet" in text
    assert "step 2 on node1\n    umount: busy" in text
    assert "step 4 on node4: rescued\n    (hidden by no_log)" in text
    assert "Not started:\n  dns: 1 step on node2" in text
    assert text.endswith("Report: /out/report.html\nKubeconfig: /out/admin.conf")


def test_the_summary_stays_short_when_every_host_fails_differently():
    history = History(0.0)
    for number in range(500):
        ran(history, f"n\x1b[2J{number}", "Survey", 1, 2, cause="unreachable", details={"msg": f"error {number}"})
    text = terminal.summary_text(summarise(document.build(history, 3), []))
    assert "and 490 more" in text
    assert len(text.splitlines()) < 40
    assert "\x1b" not in text
