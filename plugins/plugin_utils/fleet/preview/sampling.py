"""Which clusters a preview reads in full. The cost of a channel's change must not grow with the fleet."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable

from ....module_utils.errors import SlipwayError
from ..sources import trees
from ..sources.registry import Cluster

# Of the clusters whose own folder has run before.
MOST = 200
_LONGEST = 1024 * 1024
_NAMING = re.compile(rb"(?m)^.*slipway_kubernetes_version.*(?:\n\s+[^\s:]+$)?")
_OUTSIDE = re.compile(rb"""\.\./[^\s'",\]}]*""")


def stand_ins(clusters: Iterable[tuple[Cluster, tuple[str, ...]]]) -> dict[str, str]:
    """From clusters and the channel versions that they are to run: the one that is read for each, often itself."""
    chosen: dict[str, str] = {}
    kinds: dict[tuple[bool, Hashable], list[str]] = defaultdict(list)
    for cluster, versions in clusters:
        current, record = cluster.status.current_version, cluster.record
        if record and record.wanted and current and current.cluster == cluster.digest:
            place = record.channel, record.environment, record.provider, bool(record.update_block)
            is_settled = versions == (current.channel,)
            kinds[is_settled, (place, versions, _particulars(cluster))].append(cluster.id)
        else:
            chosen[cluster.id] = cluster.id
    chosen.update({name: names[0] for names in kinds.values() for name in names})
    # Those that await a new version first, and of each kind in turn.
    in_turn = sorted((kind[0], place, name) for kind, names in kinds.items() for place, name in enumerate(names))
    chosen.update({name: name for _is_settled, _place, name in in_turn[:MOST]})
    return chosen


def _particulars(cluster: Cluster) -> Hashable:
    """The same for two clusters only if their folders name the same Kubernetes version and the same files nearby."""
    with contextlib.suppress(OSError, SlipwayError):
        lines, outside = [], set()
        for entry in trees.files(cluster.inventory.parent).values():
            with open(entry, "rb") as file:
                content = file.read(_LONGEST)
            lines += _NAMING.findall(content) if b"slipway_kubernetes_version" in content else []
            outside.update(_OUTSIDE.findall(content))
        if not any(re.search(rb"\{[{%]|[*!]", line) for line in lines):
            return tuple(lines), frozenset(outside)
    return cluster.id
