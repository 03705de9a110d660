"""What a host remembers of its backups, and when they are stale."""

import os
import shutil
import time

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.agents import backup
from ansible_collections.slipway.k8s.plugins.module_utils.components import backup_schedule
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.ledger import Entry
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.observation import FileState, Observation
from ansible_collections.slipway.k8s.plugins.module_utils.host.system.systemd import UnitState
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.backups import backup_survey

DAY = 86400


@pytest.fixture
def survey(tmp_path, monkeypatch):
    def put(name, text, days):
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (time.time() - days * DAY,) * 2)

    def run(schedule, set_up, last=None, kind=backup.SCHEDULED, **spec):
        """`set_up` and `last` are days ago."""
        (component,) = backup_schedule.components(backup_schedule.Spec(schedule, [], [], {}, **spec))
        texts = {file.path: file.content for file in component.files}
        for name in ("TIMER", "SETTINGS"):
            put(f".{name}", texts[getattr(backup_schedule, name)], set_up)
            monkeypatch.setattr(backup_survey, name, str(tmp_path / f".{name}"))
        if last is not None:
            put(backup.LAST, "", last)
            put(backup.name_of(kind, 0, False), "", last)
        return backup_survey.of(Observation({component.name: Entry("")}, units={backup_schedule.JOB: UnitState()}))

    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    monkeypatch.setattr(layout, "BACKUP_DIR", str(tmp_path))
    return run


def test_the_files_tell_what_was_set(survey):
    policy = survey("Mon 03:30", 0, keep=2, command=["copy", "to there"])["backup_policy"]
    assert (policy["schedule"], policy["keep"], policy["command"]) == ("Mon 03:30", 2, ["copy", "to there"])
    assert "command" not in survey("daily", 0, withheld=True)["backup_policy"]


@pytest.mark.parametrize(
    ("schedule", "set_up", "last", "kind", "is_stale"),
    [
        ("daily", 0, None, "", False),
        ("daily", 0, 90, backup.BEFORE_UPGRADE, False),
        ("daily", 2, None, "", True),
        ("daily", 9, 0, backup.SCHEDULED, False),
        ("daily", 0, 2, backup.SCHEDULED, True),
        ("2199-01-01", 99, 99, backup.SCHEDULED, False),
    ],
)
def test_a_backup_is_stale_by_the_schedule_in_force(survey, schedule, set_up, last, kind, is_stale):
    assert ("stale" in survey(schedule, set_up, last, kind)["backup_trouble"]) == is_stale


def test_an_edit_of_the_timer_does_not_become_the_schedule(survey, tmp_path):
    survey("weekly", 0)
    (tmp_path / ".TIMER").write_text("OnCalendar=minutely\n")
    path = str(tmp_path / ".SETTINGS")
    ledger, units = {backup_schedule.NAME: Entry("", files={path: {"digest": "d"}})}, {backup_schedule.JOB: UnitState()}
    host = Observation(ledger, {path: FileState("d", 0o644)}, units=units)
    assert backup_survey.of(host)["backup_policy"]["schedule"] == "weekly"


def test_a_failure_outlasts_a_boot(survey, tmp_path):
    (tmp_path / backup.FAILED).write_text("no room")
    assert "the last backup failed (no room)" in survey("daily", 0)["backup_trouble"]


@pytest.mark.usefixtures("survey")
def test_systemd_judges_a_schedule():
    assert [bool(backup_survey.fault_of(each)) for each in ("daily", "dayly")] == [False, True]
