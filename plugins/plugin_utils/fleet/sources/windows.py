"""A record's `window`: when a run may start, by the clock on the site's wall. Nothing here reads the time."""

from __future__ import annotations

import bisect
import difflib
import functools
import re
import zoneinfo
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from typing import Any

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SETS = {"daily": range(7), "weekdays": range(5), "weekday": range(5), "weekends": (5, 6), "weekend": (5, 6)}
_DAY = 24 * 60
_KEYS = {"days": "days", "day": "days", "hours": "hours", **dict.fromkeys(("timezone", "zone", "tz"), "timezone")}
_EXAMPLE = "Mon-Fri 22:00-04:00 Europe/Berlin"

_TO = r"\s*(?:[-\u2010-\u2015\u2212]|\.\.|\b(?:to|until|through)\b)\s*"
_CLOCK = r"([0-9]{1,2})(?:[:.h]?([0-9]{2})(?::00)?)?\s*(am|pm|h)?"
_HOURS = re.compile(rf"(?<![\w:.]){_CLOCK}{_TO}{_CLOCK}(?![\w:.])")
_OFFSET = re.compile(r"(?:utc|gmt)([-+])(0?[0-9]|1[0-4])(?::?([0-5][0-9]))?")


@dataclass(frozen=True)
class Span:
    days: frozenset[int]  # on which it opens; Monday is 0
    hours: tuple[tuple[int, int], ...]  # minutes after that day's midnight, so an end can be beyond a day
    zone: tzinfo

    def is_open(self, now: datetime) -> bool:
        wall = now.astimezone(self.zone)
        minute = wall.hour * 60 + wall.minute
        return any(
            (wall.weekday() - ago) % 7 in self.days and start <= minute + ago * _DAY < end
            for start, end in self.hours
            for ago in (0, 1)
        )

    def next_open(self, now: datetime) -> datetime:
        # Two weeks, since the clock can skip all of one week's hours.
        for ahead in range(16):
            if moments := [each for each in self._turns(now, ahead) if each >= now and self.is_open(each)]:
                return min(moments)
        raise AssertionError(f"{self} never opens")

    def _turns(self, now: datetime, ahead: int) -> Iterator[datetime]:
        """Where it may open on a day: at a start, which the clock can show twice, or when the clock is changed."""
        midnight = datetime.combine(now.astimezone(self.zone).date() + timedelta(days=ahead), time(), self.zone)
        for start, _end in self.hours:
            yield from ((midnight + timedelta(minutes=start)).replace(fold=fold).astimezone(UTC) for fold in (0, 1))
        before = midnight.astimezone(UTC) - timedelta(minutes=1)
        minutes = range(((midnight + timedelta(days=1)).astimezone(UTC) - before) // timedelta(minutes=1))

        def has_changed(minute: int) -> bool:
            moments = (before, before + timedelta(minutes=minute))
            return len({moment.astimezone(self.zone).utcoffset() for moment in moments}) > 1

        if has_changed(minutes[-1]):
            yield before + timedelta(minutes=bisect.bisect_left(minutes, True, key=has_changed))

    def __str__(self) -> str:
        days = sorted(self.days)
        firsts, lasts = ([day for day in days if day + step not in days] for step in (-1, 1))
        runs = ("-".join(_DAYS[day][:3].title() for day in sorted({*ends})) for ends in zip(firsts, lasts, strict=True))
        hours = (f"{_shown(start)}-{_shown(end if end == _DAY else end % _DAY)}" for start, end in self.hours)
        return f"{'daily' if len(days) == 7 else ','.join(runs)} {','.join(hours)} {self.zone}"


@dataclass(frozen=True)
class Window:
    spans: tuple[Span, ...]

    def is_open(self, now: datetime) -> bool:
        return any(span.is_open(now) for span in self.spans)

    def next_open(self, now: datetime) -> datetime:
        """In UTC. It is `now` while the window is open."""
        return now.astimezone(UTC) if self.is_open(now) else _next_open(self, now.replace(second=0, microsecond=0))

    def __str__(self) -> str:
        return "; ".join(map(str, self.spans))


@functools.lru_cache(maxsize=4096)  # a fleet's many clusters have few windows
def _next_open(window: Window, minute: datetime) -> datetime:
    return min(span.next_open(minute) for span in window.spans)


def parse(given: Any) -> Window:
    """A line, a map or a list of either, with all scalars as text. A ValueError names the cause."""
    entries = given if isinstance(given, list) else given.split(";") if isinstance(given, str) else [given]
    spans = [_of_map(each) if isinstance(each, dict) else _of_line(_text(each)) for each in entries if each != ""]
    if not spans:
        raise ValueError(f"it is empty; write one such as `{_EXAMPLE}`, or remove the key")
    return Window(tuple(spans))


def _of_map(given: dict[str, Any]) -> Span:
    parts: dict[str, str] = {}
    for spelled, value in given.items():
        key = _KEYS.get(re.sub(r"[-_\s]", "", spelled.lower()))
        if key is None:
            raise ValueError(f"{spelled!r} is not one of its keys, which are days, hours and timezone")
        if key in parts:
            raise ValueError(f"{key} is given twice")
        parts[key] = _text(value)
        if not parts[key]:
            raise ValueError(f"{key} has no value")
    if "timezone" not in parts:
        raise ValueError("it has no timezone; add the site's, such as `timezone: Europe/Berlin`")
    hours, rest = _hours(parts.get("hours", ""))
    if rest.strip(", ") or ("hours" in parts and not hours):
        raise ValueError(f"its hours are {parts['hours']!r}, but they must be a range such as 22:00-04:00")
    if "days" in parts and not _days(parts["days"]):
        raise ValueError("days has no value")
    return _span(_days(parts.get("days", "")), hours, _zone(parts["timezone"]))


@functools.lru_cache(maxsize=4096)
def _of_line(line: str) -> Span:
    words = re.sub(r"[()]", " ", line).replace(",", " , ").split()
    zones = [word for word in words if re.match(r"(?i)[a-z]{4,}/[a-z]|(etc|us)/|utc|gmt", word)]
    if len(zones) != 1:
        raise ValueError(f"it must name one time zone, as in `{_EXAMPLE}`")
    line = " ".join(word for word in words if word != zones[0])
    hours, rest = _hours(line)
    # Else all of the days would get all of the hours.
    before, *between = _HOURS.sub("\n", line.lower()).split("\n")
    if any(map(_days, between if _days(before) else between[:-1])):
        raise ValueError("it gives days their own hours; write a window for each, with a semicolon between them")
    return _span(_days(rest), hours, _zone(zones[0]))


def _span(days: set[int], hours: list[tuple[int, int]], zone: tzinfo) -> Span:
    if not days and not hours:
        raise ValueError(f"it needs days or hours, as in `{_EXAMPLE}`")
    return Span(frozenset(days or range(7)), tuple(hours or [(0, _DAY)]), zone)


def _text(value: Any) -> str:
    items = value if isinstance(value, list) else [value or ""]
    if not all(isinstance(item, str) for item in items):
        raise ValueError(
            f"it must be a line such as `{_EXAMPLE}`, a map of days, hours and timezone, or a list of those"
        )
    return " ".join(", ".join(items).split())


def _hours(text: str) -> tuple[list[tuple[int, int]], str]:
    """The ranges in the text, and the rest of it."""
    ranges = []
    for found in _HOURS.finditer(text.lower()):
        # 10-4am could start in the morning or in the evening.
        if (found[3] in ("am", "pm")) != (found[6] in ("am", "pm")):
            raise ValueError(f"in {found[0].strip()!r}, write am or pm after both times")
        start, end = _minute(*found.groups()[:3]) % _DAY, _minute(*found.groups()[3:])
        if start == end:
            raise ValueError(f"{found[0].strip()!r} ends when it starts; for the whole day, write 00:00-24:00")
        if end < start < 13 * 60 and len(found[4]) == 1 and found[6] not in ("am", "pm"):
            raise ValueError(f"{found[0].strip()!r} could mean the day or the night; write 22:00-04:00 or 10pm-4am")
        ranges.append((start, end if end > start else end + _DAY))
        if found[1] == "24":
            raise ValueError(f"{found[0].strip()!r} starts at the end of a day; write 00:00, and the day that follows")
    return ranges, _HOURS.sub(" ", text.lower())


def _minute(hours: str, minutes: str | None, suffix: str | None) -> int:
    hour, minute, of_twelve = int(hours), int(minutes or 0), suffix in ("am", "pm")
    if minute > 59 or hour * 60 + minute > _DAY or (of_twelve and not 1 <= hour <= 12):
        raise ValueError(f"{hours}:{minute:02}{suffix if of_twelve else ''} is not a time of day")
    return (hour % 12 + 12 * (suffix == "pm") if of_twelve else hour) * 60 + minute


def _shown(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"


def _days(text: str) -> set[int]:
    days: set[int] = set()
    joined = re.sub(_TO, "-", re.sub(r"every ?day|^(all|\*)$", "daily", text.lower()))
    for word in re.findall(r"[^\s,&/+]+", re.sub(r"\b(and|from)\b", " ", joined)):
        ends = [_day(each.removesuffix(".")) for each in word.split("-")]
        if word in _SETS:
            days.update(_SETS[word])
        elif len(ends) <= 2 and min(ends) >= 0:
            days.update((ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1))
        else:
            raise ValueError(f"{word!r} is neither a day, such as Sat or Mon-Fri, nor hours, such as 22:00-04:00")
    return days


def _day(word: str) -> int:
    """-1 for none. Numbers are none, since people differ on which day is the first."""
    return next((number for number, name in enumerate(_DAYS) if len(word) > 1 and f"{name}s".startswith(word)), -1)


@functools.lru_cache(maxsize=1024)
def _zone(name: str) -> tzinfo:
    spelled = name.lower().replace(" ", "_")
    if spelled in ("utc", "gmt", "z"):
        return UTC
    if found := _OFFSET.fullmatch(spelled):
        return timezone(timedelta(hours=int(found[2]), minutes=int(found[3] or 0)) * int(f"{found[1]}1"))
    if re.match(r"etc/gmt[-+]", spelled):
        raise ValueError(f"{name!r} has the opposite of the usual sign; write an offset such as UTC+2, or a city")
    if not (known := _zones()):
        raise ValueError("the controller has no time zones; install the package tzdata")
    if spelled in known:
        return zoneinfo.ZoneInfo(known[spelled])
    places = {key.rpartition("/")[2]: zone for key, zone in known.items()}
    nearest = difflib.get_close_matches(spelled.rpartition("/")[2], places, 1, 0.8)
    example = places[nearest[0]] if nearest else "Europe/Berlin"
    raise ValueError(f"{name!r} is not a time zone; write UTC, or a region and a city, such as {example}")


@functools.cache
def _zones() -> dict[str, str]:
    """Without abbreviations: EST has no summer time, whatever its writer meant."""
    return {name.lower(): name for name in sorted(zoneinfo.available_timezones()) if "/" in name}
