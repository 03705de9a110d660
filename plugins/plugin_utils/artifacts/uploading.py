"""Sending files to one host, compressed while its link is slow."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from os.path import getsize
from pathlib import Path

from .store import Artifact, Store

# Until then, the start of each transfer would pass for slowness.
TRIAL_SECONDS = 3
# Above this, unpacking would cost the host more time than the link saves.
SLOW_BYTES_PER_SECOND = 8 << 20
# Sent for a trial before a large file, if there are not enough small ones.
SAMPLE_BYTES = 4 << 20


def upload(
    artifacts: Sequence[Artifact],
    targets: Sequence[str],
    send: Callable[[str, str], object],
    store: Store,
    scratch: Path,
    clock: Callable[[], float] = time.monotonic,
) -> Iterator[tuple[str, bool]]:
    """Each target as it is sent, and whether compressed. `scratch` is a private folder that ends with the run."""
    link = _Link(send, clock)
    # The small ones make the trial.
    for artifact, target in sorted(zip(artifacts, targets, strict=True), key=lambda pair: getsize(pair[0].source)):
        if link.bytes_sent < SAMPLE_BYTES and not link.is_slow and getsize(artifact.source) > 4 * SAMPLE_BYTES:
            with open(artifact.source, "rb") as source, tempfile.NamedTemporaryFile(dir=scratch) as sample:
                sample.write(source.read(SAMPLE_BYTES))
                sample.flush()
                link.send(sample.name, target)
        compressed = link.is_slow
        link.send(str(store.compressed(artifact, scratch)) if compressed else artifact.source, target)
        yield target, compressed


class _Link:
    def __init__(self, send: Callable[[str, str], object], clock: Callable[[], float]) -> None:
        self._send, self._clock = send, clock
        self.bytes_sent, self._seconds = 0, 0.0

    def send(self, source: str, target: str) -> None:
        started = self._clock()
        self._send(source, target)
        self._seconds += self._clock() - started
        self.bytes_sent += getsize(source)

    @property
    def is_slow(self) -> bool:
        return self._seconds > TRIAL_SECONDS and self.bytes_sent / self._seconds < SLOW_BYTES_PER_SECOND
