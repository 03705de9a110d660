"""Which clusters a preview reads in full. The cost of a channel's change must not grow with the fleet."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from pathlib import Path

from ....module_utils.errors import SlipwayError
from ..sources import trees
from ..sources.registry import Cluster

# Of the clusters whose own folder has run before, and that only await another version of a channel.
MOST = 200
_LONGEST = 1024 * 1024
_NAMING = re.compile(rb"(?m)^.*slipway_kubernetes_version.*(?:\n\s+[^\s:]+$)?")


def stand_ins(due: Iterable[tuple[Cluster, tuple[str, ...]]]) -> dict[str, str]:
    """From clusters and the channel versions that they await: the one that is read for each, often itself."""
    chosen: dict[str, str] = {}
    kinds: dict[Hashable, list[str]] = defaultdict(list)
    for cluster, versions in due:
        current, record = cluster.status.current_version, cluster.record
        if record and record.wanted and current and current.cluster == cluster.digest:
            place = record.channel, record.environment, record.provider, bool(record.update_block)
            kinds[place, versions, _own_version(cluster)].append(cluster.id)
        else:
            chosen[cluster.id] = cluster.id
    chosen.update({name: names[0] for names in kinds.values() for name in names})
    in_turn = sorted((place, name) for names in kinds.values() for place, name in enumerate(names))
    chosen.update({name: name for _place, name in itertools.islice(in_turn, MOST)})
    return chosen


def _own_version(cluster: Cluster) -> Hashable:
    """The same for two clusters only if their folders say the same of the Kubernetes version."""
    with contextlib.suppress(OSError, SlipwayError):
        lines = []
        for entry in trees.files(cluster.inventory.parent).values():
            with Path(entry).open("rb") as file:
                content = file.read(_LONGEST)
            lines += _NAMING.findall(content) if b"slipway_kubernetes_version" in content else []
        if not any(re.search(rb"\{[{%]|[*!]", line) for line in lines):
            return tuple(lines)
    return cluster.id
