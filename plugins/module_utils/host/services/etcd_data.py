"""Whether etcd fails on account of its data. Only etcd can tell, so this reads how it last ended. Read-only."""

from __future__ import annotations

import os
import re

from ..inspection import stores
from ..records import placement
from ..system import process

# A new member allocates two log segments of 64 MB, besides its database.
ROOM = 160 << 20
DEATH = re.compile(r'^(panic: |fatal error: |\{"level":"(panic|fatal)")')
END = re.compile(r"^etcd\.service: (Main process exited|Deactivated successfully|Succeeded)")
SERVING = '"msg":"ready to serve client requests"'
# What etcd dies of when its database, its log or its snapshots are broken, or behind what it has acknowledged.
SIGNS = re.compile(
    r"invalid database|checksum error|version mismatch|file size too small|failed to recover v[23] (backend|store)"
    r"|crc mismatch|wal: (file not found|snapshot|conflicting|max entry size|slice bounds)|failed to (open|read) WAL"
    r"|cannot use none as id|is out of range \[|has already been bootstrapped|unexpected EOF|proto: "
)
IN_DATABASE = re.compile(r"^go\.etcd\.io/bbolt[./]")
# New data would not cure these.
OTHER_CAUSES = re.compile(
    r"no space left|quota exceeded|read-only file system|input/output error|permission denied|out of memory"
    r"|cannot allocate memory|too many open files"
)


def folder() -> str:
    return placement.of("etcd").folder


def member() -> str:
    return f"{folder()}/member"


def is_there() -> bool:
    now = placement.of("etcd")
    return stores.has_data("etcd", now.folder, now.disk)


def damage() -> str:
    """What etcd said, if its data is damaged."""
    command = ["journalctl", "--unit=etcd.service", "--boot", "--lines=3000", "--output=cat", "--no-pager"]
    return damage_in(process.run_for(10, command).output)


def damage_in(log: str) -> str:
    """Only the last run that has ended counts, and only until a later one has served."""
    lines = log.splitlines()
    ends = [-1, *(number for number, line in enumerate(lines) if END.match(line))]
    last = lines[ends[-2] + 1 : ends[-1]] if len(ends) > 1 else []
    deaths = [line.partition('"stacktrace"')[0] for line in last if DEATH.match(line)]
    if not deaths or any(map(OTHER_CAUSES.search, deaths)) or any(SERVING in line for line in lines[ends[-1] + 1 :]):
        return ""
    # Go prints the goroutine that failed first.
    trace = "\n".join(last).partition(" [running]:\n")[2].partition("\ngoroutine ")[0].splitlines()
    if not (any(map(SIGNS.search, deaths)) or any(map(IN_DATABASE.match, trace))):
        return ""
    return (": ".join(re.findall(r'"(?:msg|error)":"([^"]*)', deaths[0])) or deaths[0])[:200]


def lack_of_room() -> str:
    """Why a second copy of the data, beside the one that is set aside, would not fit."""
    database = f"{member()}/snap/db"
    needed = ROOM + (os.path.getsize(database) if os.path.isfile(database) else 0)
    if not os.path.isdir(folder()):
        return ""
    disk = os.statvfs(folder())
    free = disk.f_bavail * disk.f_frsize
    return f"{folder()} has {free >> 20} MiB free and needs {needed >> 20}" if free < needed else ""
