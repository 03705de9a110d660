"""Where a member's write-ahead log ends, and making etcd take all of it for committed."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass

from ...agents import wal

SECTOR = 512
# Only the last write can be torn. To check a whole segment would take Python many seconds.
CHECKED_BYTES = 4 << 20


@dataclass
class End:
    # Of the last entry. By these two, Raft tells which of two logs is the newer.
    term: int = 0
    index: int = 0
    # As far as the member has noted it.
    commit: int = 0
    # The index up to which the database is complete without the log.
    snapshot: int = 0
    election_term: int = 0
    # Of the last whole record.
    checksum: int = 0
    offset: int = 0


def end_of(member: str) -> End:
    """Raises ValueError for a log that is damaged."""
    *earlier, last = wal.segments(member)
    end = _read(last)
    for path in reversed(earlier):
        if end.index > end.snapshot:
            break
        # A new segment may have no entry yet, and only a snapshot that lags behind those before.
        before = _read(path)
        if (before.term, before.index) > (end.term, end.index):
            end.term, end.index, end.snapshot = before.term, before.index, max(end.snapshot, before.snapshot)
    return end


def commit_all(member: str) -> End:
    """In a copy. A follower hears of a commit after the client does, so its last entries may have been acknowledged."""
    end = end_of(member)
    state = _message({1: max(end.election_term, end.term), 3: end.index})
    record = _message({1: wal.STATE, 2: checksum(state, end.checksum)}) + bytes([3 << 3 | 2, len(state)]) + state
    padding = -len(record) % 8
    frame = len(record) | ((128 | padding) << 56 if padding else 0)
    with open(wal.segments(member)[-1], "r+b") as file:
        file.seek(end.offset)
        file.truncate()
        file.write(frame.to_bytes(8, "little") + record + bytes(padding))
    return end


def written_at(member: str) -> float:
    return os.path.getmtime(wal.segments(member)[-1])


def _read(path: str) -> End:
    end = End()
    for record in _whole(path):
        found = wal.fields(record.data) if record.kind in (wal.ENTRY, wal.STATE, wal.SNAPSHOT) else {}
        if record.kind == wal.ENTRY:
            # An entry replaces those from its index on, so the last counts and not the highest.
            end.term, end.index = found.get(2, 0), found.get(3, 0)
        elif record.kind == wal.STATE:
            end.election_term, end.commit = found.get(1, 0), found.get(3, 0)
        elif record.kind == wal.SNAPSHOT:
            end.snapshot = found.get(1, 0)
            if end.snapshot > end.index:
                end.term, end.index = found.get(2, 0), end.snapshot
        end.checksum, end.offset = record.checksum, record.end
    return end


def _whole(path: str) -> list[wal.Record]:
    """Without what a loss of power has left half written, which the member never confirmed to anyone."""
    records: list[wal.Record] = []
    fault = None
    with open(path, "rb") as file:
        try:
            records.extend(wal.records(file))
        except wal.Unreadable as error:
            fault = error
        for number, (before, record) in enumerate(zip(records, records[1:]), 1):
            if (
                record.end > records[-1].end - CHECKED_BYTES
                and checksum(record.data, before.checksum) != record.checksum
            ):
                fault = wal.Unreadable(record.start, record.end)
                del records[number:]
                break
        if fault:
            # As etcd tells them apart: a write that was torn has a sector of zeros, or goes past the file's end.
            first = fault.start + 8
            file.seek(first)
            body = file.read(min(fault.end - first, wal.LARGEST))
            cuts = [0, *range(-first % SECTOR or SECTOR, len(body), SECTOR), len(body)]
            is_cut_off = len(body) < fault.end - first <= wal.LARGEST
            if not is_cut_off and all(any(body[start:stop]) for start, stop in zip(cuts, cuts[1:])):
                raise ValueError(f"in {path}, {fault}")
    return records


def checksum(data: bytes, before: int) -> int:
    """CRC-32C, which the standard library lacks."""
    table, value = _table(), before ^ 0xFFFFFFFF
    for byte in data:
        value = table[(value ^ byte) & 255] ^ value >> 8
    return value ^ 0xFFFFFFFF


@functools.cache
def _table() -> list[int]:
    table = list(range(256))
    for _bit in range(8):
        table = [value >> 1 ^ 0x82F63B78 * (value & 1) for value in table]
    return table


def _message(numbers: dict[int, int]) -> bytes:
    encoded = bytearray()
    for field, number in numbers.items():
        groups = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)]
        encoded += bytes([field << 3, *(group | 128 for group in groups[:-1]), groups[-1]])
    return bytes(encoded)
