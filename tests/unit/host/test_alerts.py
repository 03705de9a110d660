import os
import stat

from ansible_collections.slipway.k8s.plugins.module_utils.agents import alerts


def samples(folder):
    lines = (folder / alerts.NAME).read_text().splitlines()
    return dict(line.removeprefix("slipway_").rsplit(" ", 1) for line in lines if not line.startswith("#"))


def test_a_host_tells_only_what_it_knows(tmp_path):
    alerts.write({"/pki/a.crt": 1800000000.9}, None, False, [], str(tmp_path))
    assert samples(tmp_path) == {
        'certificate_end_timestamp_seconds{path="/pki/a.crt"}': "1800000000",
        "renewal_failed": "0",
    }


def test_a_failed_backup_leaves_the_time_of_the_last_good_one(tmp_path):
    marks = [tmp_path / ".last", tmp_path / ".failed"]
    alerts.write({}, 5, True, list(map(str, marks)), str(tmp_path))
    renewal = {"renewal_last_success_timestamp_seconds": "5", "renewal_failed": "1"}
    assert samples(tmp_path) == {**renewal, "backup_failed": "0"}
    for mark in marks:
        mark.touch()
    os.utime(marks[0], (7, 7))
    alerts.write({}, 5, True, list(map(str, marks)), str(tmp_path))
    assert samples(tmp_path) == {**renewal, "backup_failed": "1", "backup_last_success_timestamp_seconds": "7"}


def test_a_path_stays_text(tmp_path):
    alerts.write({'a"\\\nb': 1}, None, False, [], str(tmp_path))
    assert r'certificate_end_timestamp_seconds{path="a\"\\\nb"}' in samples(tmp_path)


def test_the_exporters_user_can_read_it_under_any_umask(tmp_path):
    folder, before = tmp_path / "alerts", os.umask(0o077)
    try:
        alerts.write({}, None, False, [], str(folder))
    finally:
        os.umask(before)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}
    assert modes == {"alerts": 0o755, alerts.NAME: 0o644}
