import hashlib
import subprocess
from dataclasses import replace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import unit_file
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.resources import Component, File, Unit

UNIT = Unit("demo", "Demo", [["/bin/demo", "--v=2"]])


def lines(unit=UNIT, **fields):
    text = unit_file.all_files(Component("demo", unit=unit, **fields))[-1].content
    return text.replace(" \\\n  ", " ").splitlines()


# The spellings follow "Quoting" in systemd.syntax(7) and "Command lines" in systemd.service(5).
@pytest.mark.parametrize(
    ("argument", "spelled"),
    [
        ("--url=https://[::1]:2379,a@b", "--url=https://[::1]:2379,a@b"),
        ("", '""'),
        ("two words", '"two words"'),
        ("memory<5%h", '"memory<5%%h"'),
        ("$HOME", "$$HOME"),
        ("${HOME}", '"$${HOME}"'),
        (";", '";"'),
        ("#comment", '"#comment"'),
        ("it's", '"it\'s"'),
        ('say "x"', r'"say \"x\""'),
        ("ends\\", r'"ends\\"'),
        (r"\x41", r'"\\x41"'),
        ("word\n", r'"word\x0a"'),
        ("a\r\nUser=b", r'"a\x0d\x0aUser=b"'),
        ("größe", '"größe"'),
    ],
)
def test_an_argument_stays_one_literal_word(argument, spelled):
    assert f"ExecStart=/bin/demo {spelled} last" in lines(replace(UNIT, commands=[["/bin/demo", argument, "last"]]))


def test_an_argument_that_no_program_can_receive_is_refused():
    with pytest.raises(SlipwayError, match=r"--name.*NUL"):
        unit_file.quote("--name=a\0b")


def test_a_service_restarts_and_a_oneshot_remains():
    assert "Restart=always" in lines()
    assert "Restart=always" not in lines(replace(UNIT, settings={"Restart": "no"}))
    oneshot = lines(replace(UNIT, settings={"Type": "oneshot"}))
    assert "RemainAfterExit=yes" in oneshot
    assert "Restart=always" not in oneshot


def test_the_unit_records_its_definition_and_the_files_that_it_loads():
    files = (File("/etc/watched", ""), File("/etc/reloaded", "", watched=False))
    (recorder,) = (line for line in lines(files=files, reads=("/etc/ca",)) if line.startswith("ExecStartPre=+/bin/sh"))
    assert recorder.endswith(f"{unit_file.definition_digest(UNIT)} {UNIT.path} /etc/watched /etc/ca")
    assert unit_file.definition_digest(UNIT) != unit_file.definition_digest(replace(UNIT, commands=[["/bin/demo"]]))


def test_a_missing_file_does_not_stop_the_start(tmp_path):
    (tmp_path / "a b").write_text("content")
    script = unit_file.RECORD_START.replace(unit_file.RUN_DIR, "run")
    subprocess.run(["/bin/sh", "-c", script, "run/record", "abc", "gone", "a b"], cwd=tmp_path, check=True)
    digest = hashlib.sha256(b"content").hexdigest()
    assert (tmp_path / "run/record").read_text() == f"abc  definition\n{digest}  a b\n"
