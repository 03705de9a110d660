"""A channel's `channel.yml`, as it was written."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.dataloader import DataLoader

from ....module_utils.errors import SlipwayError
from ...ansible_compat.templating import Templates
from ...settings import values
from ...settings.inventory import FLEET_FIELDS, wrong_prefix
from . import documents, trees

FILES = ("channel.yml", "channel.yaml")
_OF_ONE_CLUSTER = ("slipway_cluster_name", "slipway_confirm", "slipway_nodes", "slipway_output_dir")


def read(checkout: Path) -> dict[str, Any]:
    files = [checkout / name for name in FILES if os.path.lexists(checkout / name)]
    # Taken for an empty channel, it would remove the addons from every cluster.
    if not files:
        raise SlipwayError(f"it has no {FILES[0]}.")
    if len(files) > 1:
        raise SlipwayError(f"it has both {' and '.join(FILES)}. Keep one.")
    (file,) = files
    trees.refuse_dangling(file, file.name)
    shared = documents.read_variables(file)
    if shared is None:
        raise SlipwayError(f"{file.name} is empty. For a channel without variables, write {{}} in it.")
    if refused := [name for name in (*_OF_ONE_CLUSTER, *FLEET_FIELDS) if name in shared]:
        raise SlipwayError(f"{file.name}: a channel cannot set {', '.join(refused)}.")
    if faults := list(filter(None, map(wrong_prefix, shared))):
        raise SlipwayError(f"{file.name}: {' '.join(faults)}")
    return shared


def kubernetes(shared: dict[str, Any]) -> str:
    """The version that it names. Empty if none, or if only a cluster's run can work it out."""
    named = shared.get("slipway_kubernetes_version")
    try:
        if isinstance(named, str) and "{" in named:
            named = Templates(DataLoader(), {}).result(named, shared)
        return values.version(named.value if isinstance(named, documents.Tagged) else named)
    except (AnsibleError, ValueError):
        return ""
