"""The manual must agree with the product."""

import re
from pathlib import Path

import pytest
import steps_page
import variables_page
import versions_page
from ansible_collections.slipway.k8s.plugins.module_utils.agents import alerts
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.inventory import FIELDS

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
METRICS = [f"slipway_{name}" for name in alerts.MEANINGS]


def test_the_pages_that_are_made_are_current():
    assert (ROOT / "docs/steps.md").read_text() == steps_page.page(), "run `make derive`"
    assert (ROOT / "docs/versions.md").read_text() == versions_page.page(), "run `make derive`"
    assert (ROOT / "docs/variables.md").read_text() == variables_page.page(), "run `make derive`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_variables_exist(page):
    text = page.read_text()
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)]+)\)", text)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings], anchor
    assert set(re.findall(r"(?<![\w-])slipway_[a-z_]*[a-z]\b", text)) <= {*FIELDS, *METRICS}


def test_each_row_of_the_support_table_says_how_it_is_known():
    table = (ROOT / "docs/support.md").read_text().partition("|---|\n")[2].partition("\n\n")[0]
    evidence = [row.split("|")[-2].strip() for row in table.splitlines()]
    assert evidence
    assert [cell for cell in evidence if not cell.startswith(("**Run**", "**Checked against the source**"))] == []
