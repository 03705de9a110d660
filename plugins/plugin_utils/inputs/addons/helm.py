"""Running helm on the controller, without a cluster and apart from the operator's own settings of it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from ....module_utils.errors import SlipwayError
from ... import programs
from .chart_values import hidden

SECONDS = 300
LONGEST_REASON = 2000
_NOISE = ("level=WARN", "level=INFO", "WARNING:", "Use --debug flag", "Hang tight", "Pulled:", "Digest:")


class Helm:
    def __init__(self, program: str, home: Path) -> None:
        self._program = program
        self.home = home
        self.repositories = home / "repositories.yaml"
        # In its usual place, the only one that Helm reads when an index sends it on to a registry.
        self.logins = home / "config/registry/config.json"

    def run(self, *arguments: str | Path, stdin: str = "", secrets: Iterable[str] = ()) -> bytes:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
        environment.update({f"HELM_{kind}_HOME": str(self.home / kind.lower()) for kind in ("CACHE", "CONFIG", "DATA")})
        environment.update(HELM_REPOSITORY_CONFIG=str(self.repositories))
        environment.update(KUBECONFIG=os.devnull, TMPDIR=str(self.home))
        try:
            return programs.output_of("helm", [self._program, *map(str, arguments)], environment, stdin, SECONDS)
        except programs.Failed as failure:
            # `repo update` gives its reason on the standard output. That of others may be a rendered Secret.
            said = failure.output if arguments[0] == "repo" and failure.output else failure.errors
            raise SlipwayError(_reason(hidden(said, secrets))) from None


def _reason(said: str) -> str:
    lines = (line.strip().removeprefix("Error: ").removeprefix("...") for line in said.splitlines())
    return " ".join(line for line in lines if line and not line.startswith(_NOISE))[:LONGEST_REASON]
