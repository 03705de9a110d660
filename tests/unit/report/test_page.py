import shutil

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.report import document, files
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.history import History
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.verdicts import Outcome
from playwright.sync_api import expect, sync_playwright
from unit.report.samples import deploy, ran, with_a_slow_host

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def show(browser, tmp_path):
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("request", lambda request: requests.append(request.url))
    url = (tmp_path / "report.html").as_uri()

    def open_report(history, cut=None):
        files.write(document.build(history, 100, cut), tmp_path)
        page.goto(url)
        return page

    yield open_report
    page.close()
    assert (errors, requests) == ([], [url])


def test_problems_stand_out_among_200_hosts(show):
    page = show(deploy(200))
    expect(page.locator("#lanes .lane")).to_have_count(200)
    expect(page.locator("#problems .badge")).to_contain_text(["failed", "timed out", "ignored", "rescued"])
    expect(page.locator("#lanes .bar.bad, #lanes .bar.warn")).to_have_text(["!", "\N{MULTIPLICATION SIGN}", "T", "R"])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_label("Only with errors").check()
    expect(page.locator("#lanes .host span")).to_have_text(["node1", "node2", "node3", "node4"])


def test_details_on_click(show):
    page = show(deploy(5))
    details = page.locator("#details")
    page.get_by_label("step 9 on node3").click()
    expect(details).to_contain_text("NodeDeadlineExceed")
    page.get_by_label("step 9 on node2").click()
    expect(details).to_contain_text("prehook pre.sh · exit status 3")
    expect(details.locator("pre")).to_have_text(["The hook failed.", "no disk"])
    page.get_by_text("All tasks of this host").click()
    expect(details.locator(".row").last).to_contain_text("not started")


def test_the_keyboard_reaches_every_bar_through_one_tab_stop(show):
    page = show(deploy(5))
    page.get_by_label("Zoom").focus()
    for key in ("Tab", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#details")).to_contain_text("umount: busy")
    page.keyboard.press("Tab")
    expect(page.get_by_text("All tasks of this host")).to_be_focused()


def test_large_runs_are_drawn_in_parts_and_can_be_searched(show):
    page = show(deploy(300))
    expect(page.locator("#shown")).to_have_text("250 of 300 hosts")
    page.get_by_text("Show more").click()
    expect(page.locator("#lanes .lane")).to_have_count(300)
    page.get_by_label("Filter hosts").fill("NODE299")
    expect(page.locator("#lanes .host")).to_have_text(["node299"])


def test_the_critical_path_names_the_slow_host_as_text_and_shows_its_steps(show):
    name = "</script><img src=x>"
    page = show(with_a_slow_host(name))
    expect(page.locator("#path dd")).to_have_text(["24s", "0s", "1m16s", f"{name} by 12s"])
    expect(page.locator("#path tbody tr").first.locator("td")).to_have_text(["Set up", name, "1s", "", "24s", "+12s"])
    expect(page.locator("#path .step .took")).to_have_text(["14s", "3s", "7s"])
    expect(page.locator("#lanes .critical")).to_have_attribute("title", f"Set up on {name}: succeeded, 24s")
    page.locator("#path").get_by_text("Set up").click()
    expect(page.locator("#details")).to_contain_text(name)
    expect(page.locator("img")).to_have_count(0)


def test_a_long_critical_path_folds_its_shorter_tasks(show):
    history = History(0.0)
    for number in range(20):
        ran(history, "a", f"task {number}", number * 5, number * 5 + (4 if number < 12 else 1))
    page = show(history)
    expect(page.locator("#path tbody tr")).to_have_count(12)
    expect(page.locator("#path tfoot")).to_contain_text("8 shorter tasks")
    page.get_by_text("Show shorter tasks").click()
    expect(page.locator("#path tbody button")).to_have_text([f"task {number}" for number in range(20)])


def test_text_stays_text(show):
    markup = "</script><!--<script><img src=x> /* script */ &amp; \\1"
    history = History(0.0, markup)
    history.enter_phase(markup)
    ran(history, markup, markup, 1, 2, cause="failed", details={"msg": markup})
    page = show(history)
    for selector in ("#details pre", "#details h2", "#lanes .host span"):
        expect(page.locator(selector)).to_have_text(markup)
    expect(page.locator("img")).to_have_count(0)


def test_an_empty_checkpoint_in_check_mode_says_so(show):
    page = show(History(0.0, "site.yml", check_mode=True), Outcome.UNFINISHED)
    expect(page.locator("h1 .badge")).to_contain_text(["unfinished", "check mode"])
    expect(page.locator("#notice")).to_be_visible()
