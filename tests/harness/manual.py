"""What the manual tells people to paste."""

import re

from harness.lab import ROOT


def block_of(page, language, having):
    blocks = re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / f"docs/{page}.md").read_text())
    return next(block for block in blocks if having in block)
