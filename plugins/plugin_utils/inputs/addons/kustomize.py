"""Running kustomize on the controller."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ....module_utils.errors import SlipwayError
from ... import programs
from .sources import Sources

SECONDS = 300
LONGEST_REASON = 1500
FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def run(sources: Sources, *arguments: str | Path) -> bytes:
    program = sources.tools.program("kustomize").source
    # Its clones go with the run, and git has nobody to ask for a password.
    environment = {**os.environ, "TMPDIR": str(sources.new_folder()), "GIT_TERMINAL_PROMPT": "0"}
    try:
        return programs.output_of("kustomize", [program, *map(str, arguments)], environment, seconds=SECONDS)
    except programs.Failed as failure:
        raise SlipwayError(f"kustomize says: {_reason(failure.errors)}") from None


def without_logins(text: str) -> str:
    """A URL has them before its host, or in its query."""
    text = re.sub(r"(?<=:/)(/?)[^/\s'\"]*@", r"\1", text)
    return re.sub(r"(?<=[?&])(?!ref=|version=)([\w-]+=)[^&\s'\"]+", r"\1(hidden)", text)


def _reason(errors: str) -> str:
    lines = (line.strip().removeprefix("Error: ") for line in errors.splitlines() if not line.startswith("# Warning"))
    text = without_logins(" ".join(filter(None, lines)))
    # It quotes whole objects, patches and the literals of generators, any of which may be a Secret's.
    text = re.sub(r" with config: `.*`(?=: )", "", text)
    text = re.sub(r"(?s)(map\[|\{\"|\[patch: |literal sources? ).*", r"\1(not shown)", text)
    advice = ". List a chart as an entry of its own" if "--enable-helm" in errors else ""
    # The cause comes last.
    return (text if len(text) <= LONGEST_REASON else f"... {text[-LONGEST_REASON:]}") + advice
