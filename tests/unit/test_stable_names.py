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


def test_the_playbooks_are_listed():
    assert first_column("Playbooks") == sorted(path.stem for path in ROOT.glob("playbooks/*.yml"))


def test_the_phases_are_listed():
    assert first_column("Phases and tags") == sorted(PHASES)
