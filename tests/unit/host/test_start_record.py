"""A unit is spared the hashing of its program only while that is the very file that was hashed."""

import os
import subprocess
import time
from dataclasses import replace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import start_record, unit_file
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.changes import compare
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.ledger import Entry
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.observation import FileState, Observation
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.resources import (
    Component,
    Delivered,
    Unit,
    digest_of,
)
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import files
from ansible_collections.slipway.k8s.plugins.module_utils.host.system.systemd import UnitState
from unit.state_folder import FORMAT_1

# No content has it, so a record that shows it was made without hashing.
NOTED = "0" * 64


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.setattr(unit_file, "RUN_DIR", str(tmp_path / "run"))
    (program := tmp_path / "a program").write_text("code")
    (tmp_path / "config").write_text("settings")
    return program


def entry_of(program):
    return Entry("demo", unit="demo", files={str(program): {"digest": NOTED, "stamp": files.stamp(str(program))}})


def note(entry, program):
    start_record.note_program(entry, str(program), [str(program)])


def recorded(program):
    """As the unit starts: the digest of its program."""
    script = unit_file.RECORD_PROGRAM_START.replace("/run/slipway", "run")
    command = ["/bin/sh", "-c", script, "run/demo.started", "abc", "gone", str(program), "config"]
    subprocess.run(command, cwd=program.parent, check=True)
    lines = (line.partition("  ") for line in (program.parent / "run/demo.started").read_text().splitlines())
    record = {path: digest for digest, _, path in lines}
    digest = record.pop(str(program), None)
    assert record == {"definition": "abc", "config": digest_of("settings")}
    return digest


def test_a_program_is_hashed_unless_there_is_a_note_of_it(program):
    assert recorded(program) == digest_of("code")
    note(entry_of(program), program)
    assert recorded(program) == NOTED
    start_record.forget("demo")
    assert not os.listdir(program.parent / "run")


def test_a_program_that_has_not_just_arrived_is_hashed_whatever_the_ledger_says(program):
    start_record.note_program(entry_of(program), str(program), [str(program.with_name("config"))])
    assert recorded(program) == digest_of("code")


def edit_in_place(program):
    with open(program, "r+") as file:
        file.write("evil")


def swap(program):
    program.with_name("new").write_text("evil")
    program.with_name("new").replace(program)


@pytest.mark.parametrize("change", [edit_in_place, swap])
@pytest.mark.parametrize("noted_first", [True, False])
def test_a_change_that_keeps_the_size_and_the_time_is_seen(program, change, noted_first):
    entry, before = entry_of(program), program.stat()
    if noted_first:
        note(entry, program)
    # A tick of the kernel's clock for files.
    time.sleep(0.02)
    change(program)
    os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
    if not noted_first:
        note(entry, program)
    assert recorded(program) == digest_of("evil")


def test_a_program_that_is_gone_is_not_recorded(program):
    note(entry_of(program), program)
    program.unlink()
    assert recorded(program) is None


def test_a_unit_that_hashes_its_program_is_rewritten_only_with_a_change_of_its_own():
    assert unit_file.quote(unit_file.RECORD_START) in (FORMAT_1 / "units/kubelet.service").read_text()
    unit = Unit("demo", "Demo", [["/bin/demo"]])
    component = Component("demo", delivered=(Delivered("/bin/demo", 0o755),), unit=unit)
    (earlier,) = unit_file.all_files(Component("demo", reads=("/bin/demo",), unit=unit))
    found = {unit.path: FileState(earlier.digest, 0o644), "/bin/demo": FileState(NOTED, 0o755)}
    digests = {path: state.digest for path, state in found.items()}
    running = UnitState(True, "active", True, started={**digests, "definition": unit_file.definition_digest(unit)})
    entry = Entry("demo", files={path: {"digest": digest} for path, digest in digests.items()}, settled=True)
    host = Observation({"demo": entry}, found, units={"demo": running})
    assert compare(component, host, {}).describe() == []
    edited = replace(host, files={**found, unit.path: FileState("edited", 0o644)})
    assert (compare(component, edited, {}).write, compare(component, edited, {}).restart) == ([earlier], "")
    changes = compare(replace(component, unit=replace(unit, commands=[["/bin/demo", "-v"]])), host, {})
    assert changes.restart and unit_file.quote(unit_file.RECORD_PROGRAM_START) in changes.write[0].content
