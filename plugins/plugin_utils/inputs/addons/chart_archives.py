"""What a packaged chart holds."""

from __future__ import annotations

import hashlib
import json
import tarfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ....module_utils.errors import SlipwayError
from ... import manifest_text

# Helm's own limit.
LARGEST = 100 * 2**20


@dataclass(frozen=True)
class Archive:
    path: Path
    # By their paths within the chart.
    files: dict[str, bytes] = field(repr=False)
    metadata: dict[str, Any]

    @property
    def digest(self) -> str:
        """Times, owners and the order of members do not count."""
        listing = sorted((name, hashlib.sha256(content).hexdigest()) for name, content in self.files.items())
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()


def read(path: Path) -> Archive:
    files, size = {}, 0
    try:
        with tarfile.open(path, "r:gz") as members:
            for member in members:
                if (size := size + member.size) > LARGEST:
                    raise SlipwayError(f"it unpacks to more than {LARGEST // 2**20} MiB, which Helm refuses")
                if member.isfile() and (content := members.extractfile(member)):
                    files[member.name.removeprefix("./").partition("/")[2]] = content.read()
    except (tarfile.TarError, EOFError, zlib.error):
        raise SlipwayError("it is not a chart's archive, as 'helm package' makes one, or it is truncated") from None
    if "Chart.yaml" not in files:
        raise SlipwayError("it is not a chart's archive: it has no Chart.yaml in a folder at its top")
    return Archive(path, files, description(files["Chart.yaml"], "Chart.yaml"))


def description(content: bytes, name: str) -> dict[str, Any]:
    """Chart.yaml or Chart.lock. All values stay text, or the version 1.10 would become 1.1."""
    try:
        documents = manifest_text.parse(content, scalar=lambda event: event.value, last_wins=True, way="")
    except SlipwayError as error:
        raise SlipwayError(f"{name}: {error}") from None
    if not documents or not isinstance(documents[0][1], dict):
        raise SlipwayError(f"{name} is empty, or is not a map")
    return documents[0][1]
