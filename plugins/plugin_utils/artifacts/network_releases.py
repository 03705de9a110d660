"""The manifests of Flannel and Calico that Slipway knows, and which of them a cluster gets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...module_utils.errors import SlipwayError

# The place, which is also the path in a mirror.
LOCATIONS = {
    "flannel": "raw.githubusercontent.com/flannel-io/flannel/v{}/Documentation/kube-flannel.yml",
    "calico": "raw.githubusercontent.com/projectcalico/calico/v{}/manifests/calico.yaml",
}
# Version -> SHA-256. Add a newer one at the end and remove none, since clusters and bundles keep theirs. The first is
# that of Slipway 0.1.0, whose records do not name it.
DIGESTS = {
    "flannel": {"0.28.9": "e875824be2f552b45711dbda91af81b17eb961d00025d914d9fef18fad8f09c0"},
    "calico": {"3.32.1": "a1df919d9721cf667accdc3e72848911b0cb25cfab7d2478ad0c996302c95744"},
}


def held_in(folder: Path) -> dict[str, list[str]]:
    return {
        network: [each for each in known if (folder / LOCATIONS[network].format(each)).is_file()]
        for network, known in DIGESTS.items()
    }


def chosen(network: str, record: Mapping[str, Any] | None, held: Mapping[str, Sequence[str]]) -> str:
    """The one that the cluster has, else the newest in the bundle, else the newest. Other networks have none."""
    if not (known := list(DIGESTS.get(network, ()))):
        return ""
    if record and record["fixed"].get("slipway_network", network) == network:
        return str(record.get("kept", {}).get("network", known[0]))
    return (held.get(network) or known)[-1]


def pin(network: str, version: str) -> tuple[str, str]:
    """The place and the SHA-256."""
    if version not in DIGESTS[network]:
        raise SlipwayError(
            f"the cluster has {network.title()} {version}, which this Slipway does not know. "
            "Update Slipway, or name that release's manifest here."
        )
    return LOCATIONS[network].format(version), DIGESTS[network][version]
