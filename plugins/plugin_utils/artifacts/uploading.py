"""Sending files to one host, compressed if its link turns out to be slow."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence

from .store import Artifact, Store

# Until then, the start of each transfer would pass for slowness.
TRIAL_SECONDS = 3
# Above this, unpacking would cost the host more time than the link saves.
SLOW_BYTES_PER_SECOND = 8 << 20


def upload(
    artifacts: Sequence[Artifact],
    targets: Sequence[str],
    send: Callable[[str, str], object],
    store: Store,
    clock: Callable[[], float] = time.monotonic,
) -> set[str]:
    """Returns the targets that arrived compressed."""
    compressed: set[str] = set()
    size, seconds = 0, 0.0
    # The small ones make the trial.
    for artifact, target in sorted(zip(artifacts, targets, strict=True), key=lambda pair: _size(pair[0])):
        if seconds > TRIAL_SECONDS and size / seconds < SLOW_BYTES_PER_SECOND:
            send(str(store.compressed(artifact)), target)
            compressed.add(target)
        else:
            started = clock()
            send(artifact.source, target)
            size, seconds = size + _size(artifact), seconds + clock() - started
    return compressed


def _size(artifact: Artifact) -> int:
    return os.path.getsize(artifact.source)
