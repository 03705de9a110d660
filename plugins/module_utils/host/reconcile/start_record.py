"""Sparing a unit the hashing of its program as it starts, if that was hashed as it arrived.

The note is in /run, so each boot hashes again. Any write to the program changes its ctime, which ends the note's use.
"""

from __future__ import annotations

import os
from collections.abc import Collection

from ..system import files
from .ledger import Entry
from .unit_file import start_record_path

SECOND = 10**9


def note_program(entry: Entry, program: str, arrived: Collection[str]) -> None:
    # One that has lain on the disk may have decayed without a write.
    if not (entry.unit and program in arrived):
        return
    record, status = entry.files[program], os.stat(program)
    times = [status.st_mtime_ns, status.st_ctime_ns]
    # A file system that counts whole seconds would hide an edit within the same one.
    if record["stamp"] == [status.st_size, *times] and status.st_ctime_ns % SECOND:
        stamp = [status.st_dev, status.st_ino, status.st_size, *(f"{t // SECOND}.{t % SECOND:09}" for t in times)]
        files.make_directory(os.path.dirname(_note(entry.unit)), 0o700)
        files.write(_note(entry.unit), f"{':'.join(map(str, stamp))} {record['digest']} {program}\n", 0o600)


def forget(unit: str) -> None:
    files.remove(start_record_path(unit))
    files.remove(_note(unit))


def _note(unit: str) -> str:
    return f"{start_record_path(unit)}.program"
