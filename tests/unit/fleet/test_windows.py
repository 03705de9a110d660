"""A record's window and labels, as people type them."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources import records, registry, windows

NIGHTS = "Mon-Fri 22:00-04:00 Europe/Berlin"


def record(fleet, text):
    return records.read(fleet.write("a/cluster.yml", f"lifecycle: ready\n{text}\n"))


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (NIGHTS, NIGHTS),
        ("monday to friday, 10pm - 4 AM (europe/berlin)", NIGHTS),
        ("Weekdays 22\u201304 Europe/Berlin", NIGHTS),
        ("Europe/Berlin 2200-0400 Mo,Tu,We,Thurs.,Fri", NIGHTS),
        ("{days: [mon, tue, wed, thu, fri], hours: 22:00-4:00, timezone: Europe/Berlin}", NIGHTS),
        ("\n  Days: Mon - Fri\n  hours: 22.00 to 04.00\n  time_zone: Europe/Berlin", NIGHTS),
        ("Fri-Mon UTC", "Mon,Fri-Sun 00:00-24:00 UTC"),
        ("Sat/Sun 12am-12pm America/New_York", "Sat-Sun 00:00-12:00 America/New_York"),
        ("every day 22:00-00:00 UTC+5:30", "daily 22:00-24:00 UTC+05:30"),
        ("1-3, 13-14 utc-3", "daily 01:00-03:00,13:00-14:00 UTC-03:00"),
        ("{hours: 1-3, tz: America/New York}", "daily 01:00-03:00 America/New_York"),
        (f"{NIGHTS}; Sundays UTC", f"{NIGHTS}; Sun 00:00-24:00 UTC"),
        (f"\n- {NIGHTS}\n- {{days: sun, zone: UTC}}", f"{NIGHTS}; Sun 00:00-24:00 UTC"),
    ],
)
def test_a_window_as_people_type_it(fleet, typed, meant):
    window = record(fleet, f"window: {typed}").window
    assert str(window) == meant
    assert windows.parse(meant) == window


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("", "window has no value"),
        ("#22-04", "window has no value"),
        ("[]", "it is empty"),
        ("{}", "no timezone"),
        ("Mon 22:00-04:00", "one time zone"),
        ("Mon 22:00-04:00 EST", "one time zone"),
        ("{hours: 22-04, timezone: EST}", "'EST' is not a time zone"),
        ("22-04 Europe/Berln", "such as Europe/Berlin"),
        ("{hours: 22-04, timezone: Tokyo}", "such as Asia/Tokyo"),
        ("{hours: 22-04, timezone: ../../etc/passwd}", "is not a time zone"),
        ("UTC", "needs days or hours"),
        ("Mon 22:00 UTC", "'22:00' is neither a day"),
        ("Mnday 1-2 UTC", "'mnday' is neither a day"),
        ("Mon 25:00-04:00 UTC", "25:00 is not a time of day"),
        ("Mon 02:00-02:00 UTC", "ends when it starts"),
        ("Mon 24:00-02:00 UTC", "starts at the end of a day"),
        ("Mon 10-4am UTC", "after both times"),
        ("Mon-Fri 22-04, Sat 10-12 UTC", "semicolon"),
        ("Mon-Fri 22:00-04:00, Sat-Sun UTC", "semicolon"),
        ("22-04 Mon-Fri, 10-12 Sat UTC", "semicolon"),
        ("Mon-Fri 10-4 UTC", "the day or the night"),
        ("{hours: 11:00-2:00, timezone: UTC}", "the day or the night"),
        ("22-04 Etc/GMT+2", "opposite of the usual sign"),
        ("{days: 1-5, timezone: UTC}", "neither a day"),
        ("{days: [], hours: 1-2, timezone: UTC}", "days has no value"),
        ("{days: sat, hours: , timezone: UTC}", "hours has no value"),
        ("{days: sat, hours: [22:00, 04:00], timezone: UTC}", "must be a range"),
        ("{days: sat, huors: 1-2, timezone: UTC}", "'huors' is not one of its keys"),
        ("{days: sat, days: sun, timezone: UTC}", "a key is repeated"),
        ("{days: {a: b}, timezone: UTC}", "it must be a line"),
    ],
)
def test_a_bad_window_names_the_cause(fleet, typed, words):
    with pytest.raises(SlipwayError, match=words):
        record(fleet, f"window: {typed}")


@pytest.mark.parametrize(
    ("window", "now", "opens"),
    [
        # Friday's night goes on into Saturday, and Monday morning belongs to Sunday's.
        (NIGHTS, "2026-01-10T02:59", "2026-01-10T02:59"),
        (NIGHTS, "2026-01-10T03:00", "2026-01-12T21:00"),
        (NIGHTS, "2026-01-12T01:00", "2026-01-12T21:00"),
        (NIGHTS, "2026-03-28T12:00", "2026-03-30T20:00"),
        # On 29 March the clock goes from 02:00 to 03:00, and on 25 October from 03:00 to 02:00.
        ("Sun 02:30-04:00 Europe/Berlin", "2026-03-28T12:00", "2026-03-29T01:00"),
        ("Sun 02:00-03:00 Europe/Berlin", "2026-03-22T12:00", "2026-04-05T00:00"),
        ("Sun 02:15-02:45 Europe/Berlin", "2026-10-25T00:50", "2026-10-25T01:15"),
        ("Sat 22:00-02:30 Europe/Berlin", "2026-10-25T00:40", "2026-10-25T01:00"),
        ("Mon UTC; Sun 23-24 UTC", "2026-01-10T00:00", "2026-01-11T23:00"),
    ],
)
def test_when_it_opens(window, now, opens):
    assert windows.parse(window).next_open(at(now)) == at(opens)
    assert windows.parse(window).is_open(at(now)) is (now == opens)


@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("Europe/Berlin", "2026-03-29T01:00"),
        ("Europe/Berlin", "2026-10-25T01:00"),
        ("America/Santiago", "2026-04-05T03:00"),  # at midnight
        ("America/Santiago", "2026-09-06T04:00"),
        ("Australia/Lord_Howe", "2026-10-03T15:30"),  # by half an hour
    ],
)
def test_the_next_opening_is_the_first_open_moment(zone, change):
    chance, step = random.Random(1), timedelta(minutes=15)
    times = [f"{hour:02}:{minute}" for hour in (22, 23, 0, 1, 2, 3) for minute in ("00", "15", "30")]
    for _case in range(200):
        window = windows.parse(f"{chance.choice(['Sat', 'Sun', 'daily'])} {'-'.join(chance.sample(times, 2))} {zone}")
        now = at(change) + step * chance.randint(-12, 8)
        first = next(now + step * count for count in range(2000) if window.is_open(now + step * count))
        assert window.next_open(now) == first, (str(window), now)


@pytest.mark.parametrize(
    "typed", ["{Region: North, till: 010}", "[region=north, till=010]", "region = north, till=010"]
)
def test_labels_keep_their_text_but_not_their_case(fleet, typed):
    assert record(fleet, f"labels: {typed}").labels == {"region": "north", "till": "010"}


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("north", "a map, such as"),
        ("\n  ring: #1", "'ring' has none"),
        ("{region: [a, b]}", "'region' has none"),
        ("{region: 'a,b'}", "not 'a,b'"),
        ("{region: a, Region: b}", "Region once"),
    ],
)
def test_bad_labels_name_the_cause(fleet, typed, words):
    with pytest.raises(SlipwayError, match=words):
        record(fleet, f"labels: {typed}")


def test_neither_is_part_of_the_version(fleet):
    fleet.cluster("a")
    before = registry.read(fleet.root / "clusters", fleet.store, "a")
    fleet.cluster("a", window=NIGHTS, labels={"region": "north"})
    after = registry.read(fleet.root / "clusters", fleet.store, "a")
    assert after.record.window and after.digest == before.digest != ""
