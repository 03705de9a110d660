import json

from ansible_collections.slipway.k8s.plugins.plugin_utils.report import files


def write(folder, minute, outcome="succeeded"):
    files.write({"run": {"started": f"2026-05-01T10:{minute:02}:00.250+00:00", "outcome": outcome}}, folder)


def minutes(folder):
    return sorted(int(path.parent.name[11:13]) for path in folder.glob("reports/2*/report.json"))


def test_the_last_twenty_stay_and_the_usual_paths_have_the_newest(tmp_path):
    for minute in range(25):
        write(tmp_path, minute, "unfinished")
        write(tmp_path, minute)
    assert minutes(tmp_path) == list(range(5, 25))
    assert len(list((tmp_path / "reports").iterdir())) == 20
    for name in files.NAMES:
        assert (tmp_path / name).read_bytes() == (tmp_path / "reports/20260501T102400.250Z" / name).read_bytes()
    assert {json.loads(path.read_text())["run"]["outcome"] for path in tmp_path.rglob("*.json")} == {"succeeded"}


def test_a_run_after_the_clock_went_back_is_kept(tmp_path):
    for minute in (*range(30, 50), 1):
        write(tmp_path, minute)
    assert minutes(tmp_path) == [1, *range(31, 50)]


def test_only_reports_are_deleted(tmp_path):
    for minute in range(3):
        write(tmp_path, minute)
    renamed, annotated, killed = sorted((tmp_path / "reports").iterdir())
    renamed = renamed.rename(renamed.with_name("the outage"))
    (annotated / "notes.txt").touch()
    (killed / ".report.json.draft").touch()
    for minute in range(10, 30):
        write(tmp_path, minute)
    assert minutes(tmp_path) == list(range(10, 30))
    assert sorted(path.name for path in renamed.iterdir()) == sorted(files.NAMES)
    assert [path.name for path in annotated.iterdir()] == ["notes.txt"]
    assert not killed.exists()
