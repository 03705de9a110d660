"""The names that docs/stable-names.md promises are those of the tree."""

import re
from pathlib import Path

from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.variables import PHASES

ROOT = Path(__file__).parents[2]


def section(heading):
    return (ROOT / "docs/stable-names.md").read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def quoted(text):
    return sorted(re.findall(r"`([\w.]+)`", text))


def first_column(heading):
    return quoted(" ".join(re.findall(r"^\|(.*?)\|", section(heading), re.MULTILINE)))


def modules(*, internal):
    paths = ROOT.glob("plugins/modules/*.py")
    return sorted(path.stem for path in paths if ("\nshort_description: Internal" in path.read_text()) == internal)


def test_the_playbooks_are_listed():
    assert first_column("Playbooks") == sorted(path.stem for path in ROOT.glob("playbooks/*.yml"))


def test_the_phases_are_listed():
    assert first_column("Phases and tags") == sorted(PHASES)


def test_the_modules_for_users_are_listed():
    assert first_column("Modules") == modules(internal=False)


def test_the_internal_modules_are_listed():
    assert quoted(section("What is internal").partition("- The modules ")[2].partition("\n")[0]) == modules(
        internal=True
    )


def test_the_roles_are_listed():
    roles = (path.parent.name for path in ROOT.glob("roles/*/tasks"))
    assert quoted(section("Roles")) == sorted(f"slipway.k8s.{role}" for role in roles if role != "internal")
