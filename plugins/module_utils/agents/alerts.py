"""What a host's alerts need to know, as a text file for Prometheus's node exporter."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

# Not in /var/lib/slipway, which the exporter's user cannot enter.
FOLDER = "/var/lib/slipway-alerts"
NAME = "slipway.prom"

MEANINGS = {
    "certificate_end_timestamp_seconds": "When the certificate in this file ends.",
    "renewal_last_success_timestamp_seconds": "When this host last renewed a certificate by itself.",
    "renewal_failed": "1 if this host's last attempt to renew its certificates failed.",
    "backup_last_success_timestamp_seconds": "When this host last made a backup.",
    "backup_failed": "1 if this host's last scheduled backup failed.",
}


def write(
    ends: Mapping[str, float],
    renewed: float | None,
    renewal_failed: bool,
    backup_marks: list[str],
    folder: str = FOLDER,
) -> None:
    """`ends` is by path. `backup_marks` are the files `backup.LAST` and `backup.FAILED`, on a host with backups."""
    samples: dict[str, dict[str, float]] = {
        "certificate_end_timestamp_seconds": {f'{{path="{_label(path)}"}}': end for path, end in sorted(ends.items())},
        "renewal_last_success_timestamp_seconds": {} if renewed is None else {"": renewed},
        "renewal_failed": {"": renewal_failed},
    }
    if backup_marks:
        last, failed = map(Path, backup_marks)
        samples["backup_last_success_timestamp_seconds"] = {"": last.stat().st_mtime} if last.exists() else {}
        samples["backup_failed"] = {"": failed.exists()}
    _put(Path(folder), "".join(_lines(samples)))


def _lines(samples: Mapping[str, Mapping[str, float]]) -> Iterator[str]:
    for name, values in samples.items():
        if values:
            yield f"# HELP slipway_{name} {MEANINGS[name]}\n# TYPE slipway_{name} gauge\n"
            yield from (f"slipway_{name}{labels} {int(value)}\n" for labels, value in values.items())


def _label(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def _put(folder: Path, text: str) -> None:
    folder.mkdir(exist_ok=True)
    folder.chmod(0o755)
    # The exporter reads only names that end in .prom, so it never sees half a file.
    draft = folder / f"{NAME}.draft"
    draft.write_text(text, "utf-8")
    draft.chmod(0o644)
    os.replace(draft, folder / NAME)
