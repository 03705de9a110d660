"""The records of etcd's write-ahead log, which no program of etcd's release shows."""

from __future__ import annotations

import glob
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

METADATA, ENTRY, STATE, CHECKSUM, SNAPSHOT = range(1, 6)
# A record is a request at most, and etcd takes none of this size.
LARGEST = 1 << 30


class Record(NamedTuple):
    kind: int
    # Of all data up to here.
    checksum: int
    data: bytes
    # In its segment.
    start: int
    end: int


class Unreadable(ValueError):
    def __init__(self, start: int, end: int) -> None:
        super().__init__(f"the record at byte {start} is damaged")
        self.start, self.end = start, end


def segments(member: str) -> list[str]:
    return sorted(glob.glob(f"{glob.escape(member)}/wal/*.wal"))


def cluster_id(member: str) -> str:
    """As etcd's gateway spells it. Nothing if there is no data, or if it does not say."""
    try:
        with open(segments(member)[-1], "rb") as file:
            return next(str(fields(each.data)[2]) for each in records(file) if each.kind == METADATA)
    except (OSError, ValueError, LookupError, StopIteration):
        return ""


def records(file: BinaryIO) -> Iterator[Record]:
    """Each has its length before it, whose top byte says how it is padded. Zeros follow the last."""
    start = 0
    while frame := int.from_bytes(file.read(8), "little"):
        size, padding = frame % (1 << 56), frame >> 56 & 7
        end = start + 8 + size + padding
        try:
            if size > LARGEST or len(body := file.read(size + padding)) < size + padding:
                raise ValueError
            found = fields(body[:size])
            record = Record(found[1], found.get(2, 0), bytes(found.get(3, b"")), start, end)
        except (ValueError, LookupError):
            raise Unreadable(start, end) from None
        yield record
        start = end


def fields(message: bytes) -> dict[int, Any]:
    """Of a protocol buffer that has only numbers and bytes."""
    found: dict[int, Any] = {}
    at = 0
    while at < len(message):
        tag, at = _number(message, at)
        value, at = _number(message, at)
        if tag < 8 or tag & 7 not in (0, 2):
            raise ValueError("not a field")
        found[tag >> 3] = message[at : at + value] if tag & 7 else value
        at += value if tag & 7 else 0
    return found


def _number(message: bytes, start: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(message[start : start + 10]):
        value |= (byte & 127) << 7 * place
        if byte < 128:
            return value, start + place + 1
    raise ValueError("not a number")
