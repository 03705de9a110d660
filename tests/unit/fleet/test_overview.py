"""The table, the JSON and the page."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling.decisions import Decision, State
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling.rollout import Stage
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources import windows
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources.channels import Head
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources.records import Record
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources.registry import Cluster
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status import fleet_page, overview, table
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.cluster_status import Identity, Status
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.knowledge import Health, Knowledge
from playwright.sync_api import expect
from unit.report.test_page import browser  # noqa: F401
from unit.report.test_page import pytestmark as needs_chromium

NOW = datetime.now(UTC)
HEADS = {"stable": Head("d" * 20, "c" * 40, kubernetes="1.34.3")}


def site(name, state=State.UP_TO_DATE, reason="", *, health=Health.HEALTHY, hours=1, days=200, status=None, **record):
    seen = NOW - timedelta(hours=hours)
    known = Knowledge(health, "", NOW - timedelta(hours=1), seen, seen, ("1.33.4",), NOW + timedelta(days=days))
    record = Record(name, **{"channel": "stable", "environment": "production", **record})
    return Decision(Cluster(name, record, status or Status(), knowledge=known), state, reason)


def stage(environment, clusters, passed, failures=0, admitted=True, reason=""):
    counts = clusters, passed, clusters, failures, 1
    return Stage("stable", environment, "d" * 20, "c" * 40, admitted, passed == clusters, *counts, "", reason)


def mixed():
    sites = [
        site("bench", environment="test"),
        site("pilot", State.UNHEALTHY, "the addon till restarts", health=Health.UNHEALTHY, environment="staging"),
        *(site(f"dark-{n}", State.UNREACHABLE, "no host answers", health=Health.UNREACHABLE, hours=80) for n in (1, 2)),
        site("old", State.BLOCKED, "sale", days=-2, labels={"region": "north"}),
        *(site(f"shop-{number}", State.HELD, "it waits") for number in range(195)),
    ]
    stages = [stage("test", 1, 1), stage("staging", 1, 0, 1), stage("production", 198, 0, admitted=False)]
    return overview.document(sites, stages, HEADS, NOW)


@pytest.fixture
def show(browser, tmp_path):  # noqa: F811
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("request", lambda request: requests.append(request.url))
    url = (tmp_path / fleet_page.NAME).as_uri()

    def open_page(document):
        fleet_page.write(document, tmp_path)
        page.goto(url)
        return page

    yield open_page
    page.close()
    assert (errors, requests) == ([], [url])


def test_a_pass_keeps_the_documented_fields_and_writes_the_page(fleet, runs):
    fleet.cluster("a", labels={"ring": 1}, window="daily 00:00-24:00 UTC")
    fleet.reconcile()
    stored = fleet.overview()
    assert stored.keys() >= {"format", "time", "counts", "queue", "clusters", "stages"}
    (entry,) = stored["clusters"]
    assert entry.keys() >= {"id", "alias", "account", "state", "reason", "target", "status"}
    assert (entry["labels"], entry["window_opens"]) == ({"ring": "1"}, stored["time"])
    assert entry["knowledge"].keys() >= {"health", "kubernetes", "contact_at", "certificate_expiry", "seen_at"}
    assert [(each["environment"], each["state"]) for each in stored["stages"]] == [("test", "passed")]
    assert '"id":"a"' in (fleet.store.root / "fleet.html").read_text()


def test_the_table_tells_what_is_known_and_how_old_that_is():
    lines = [" ".join(line.split()) for line in table.table(json.loads(json.dumps(mixed()))).splitlines()]
    for line in (
        "bench - test stable - - 1.33.4 healthy 1h ago expire in 200d up-to-date",
        "dark-1 - production stable - - 1.33.4 unreachable (1h ago) 3d ago expire in 200d unreachable no host answers",
        "old - production stable - - 1.33.4 healthy 1h ago expired 2d ago blocked sale",
        "stable ccccccc staging 0 of 1 1 of 1 stopped",
        "dark-1, dark-2: no host answers",
    ):
        assert line in lines


def test_a_row_holds_the_cause_of_a_long_reason_and_no_secret():
    reason = f"These cannot be used:\n- https://u:hush@a.test/{'a/' * 200}\x1b[2J: no such file"
    text = table.table(overview.document([site("a", State.BROKEN, reason)], [], {}, NOW))
    assert text.splitlines()[1].endswith(": no such file")
    assert "hush" not in text and "\x1b" not in text


@needs_chromium
def test_stages_and_trouble_stand_out_among_200(show):
    page = show(mixed())
    expect(page.locator("h1")).to_contain_text("rollout stopped in staging")
    expect(page.locator(".stage h3 .badge")).to_have_text(["passed", "stopped", "held"])
    expect(page.locator(".tile")).to_have_count(200)
    expect(page.locator("#problems .row b")).to_have_text(["pilot", "dark-1 and 1 more", "old"])
    expect(page.locator("#details")).to_contain_text("the addon till restarts")
    expect(page.locator("#notice")).to_be_hidden()
    page.get_by_label("Only those that need attention").check()
    expect(page.locator("tbody b")).to_have_text(["pilot", "dark-1", "dark-2", "old"])
    page.get_by_label("Filter clusters").fill("Region=north")
    expect(page.locator("tbody b")).to_have_text(["old"])
    page.get_by_role("button", name="2 unreachable").click()
    expect(page.locator("tbody b")).to_have_text(["dark-1", "dark-2"])
    page.set_viewport_size({"width": 380, "height": 700})
    page.get_by_label("dark-2: unreachable").click()
    expect(page.locator("#details")).to_contain_text("1.33.4 as of 3d ago")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@needs_chromium
def test_users_text_stays_text(show, tmp_path):
    text = "</script><img src=x> /* script */ \\1 & <!--"
    status = Status(report=str(tmp_path / "clusters/a/runs/a #1"), identity=Identity("a", ("192.0.2.1:22",)))
    window = windows.parse("Sun 1-2 UTC")
    one = site("a", State.BROKEN, text, alias=text, account=text, environment=text, window=window, status=status)
    page = show(overview.document([one], [stage(text, 1, 0, reason=text)], HEADS, NOW))
    expect(page.locator("#details pre")).to_have_text(text)
    expect(page.locator("img")).to_have_count(0)
    expect(page.get_by_role("link")).to_have_attribute("href", "./clusters/a/runs/a%20%231")
    assert "192.0.2.1" not in page.content()


@needs_chromium
def test_an_old_page_of_an_empty_fleet(show):
    page = show(overview.document([], [], {}, NOW - timedelta(days=3)))
    expect(page.locator("h1")).to_have_text("0 clusters")
    expect(page.locator("#notice")).to_contain_text("3d ago")


@needs_chromium
def test_every_state_has_a_look_and_a_large_fleet_hides_no_trouble(show):
    sites = [*(site(f"s{number}") for number in range(5000)), *(site(f"z-{state}", state, state) for state in State)]
    page = show(overview.document(sites, [], {}, NOW))
    assert page.evaluate("states => states.filter(state => !(state in LOOKS))", list(map(str, State))) == []
    expect(page.get_by_label("z-failed: failed")).to_be_visible()
    expect(page.locator("tbody tr")).to_have_count(250)


@needs_chromium
def test_a_state_that_hides_trouble_is_seen_through(show):
    refused = Status().misconfigured("its run is refused", NOW)
    sites = [site("a", State.SKIPPED, status=refused), site("b", State.BLOCKED, hours=2000), site("c", State.SKIPPED)]
    page = show(overview.document(sites, [], {}, NOW))
    expect(page.locator("h1 .badge")).to_have_text(["! 2 need attention", "2 skipped by the last pass"])
    expect(page.locator("#problems .row > :last-child")).to_have_text(["The last was 83d ago.", "its run is refused"])


def test_an_expiry_that_is_older_than_the_contact_has_its_age():
    document = overview.document([site("a")], [], {}, NOW)
    document["clusters"][0]["knowledge"].update(kubernetes=[], seen_at=(NOW - timedelta(days=9)).isoformat())
    assert "expire in 200d (9d ago)" in table.table(document)
