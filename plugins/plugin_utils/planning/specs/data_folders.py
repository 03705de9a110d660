"""The folder in which a host is to keep the data of etcd or containerd, and why it cannot."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ....module_utils import flags
from ....module_utils.data_folders import KINDS, overlap
from ....module_utils.host.reconcile.resources import Component
from ..model.cluster import Host


def wanted(host: Host, program: str) -> str:
    """Only a setting that is stated moves data."""
    stated, found = getattr(host.settings, f"{program}_data_dir"), host.seen.host.stores.get(program)
    is_given = f"{program}_data_dir" in host.given
    if program == "containerd" and (root := _root_flag(host)) and not (is_given and stated):
        return root
    return found.folder if found and not is_given else stated or KINDS[program].default


def of_containerd(host: Host) -> str:
    """Nothing on a host that never had the variable, whose unit so stays as it is."""
    found = host.seen.host.stores.get("containerd")
    return wanted(host, "containerd") if host.settings.containerd_data_dir or (found and found.is_recorded) else ""


def _root_flag(host: Host) -> str:
    root = flags.given("containerd", host.settings.containerd_args).get("root")
    return os.path.normpath(os.path.join("/", flags.spelled(root))) if root else ""


def refusals(host: Host, components: list[Component]) -> Iterator[str]:
    folders = {each.name: each.store for each in components if each.store}
    for program, folder in folders.items():
        if obstacle := host.seen.folder_obstacles.get(program, {}).get(folder):
            yield f"{host.name}: {program} cannot keep its data in {folder} (slipway_{program}_data_dir): {obstacle}."
    if len(folders) > 1 and overlap(*folders.values()):
        yield (
            f"{host.name}: slipway_etcd_data_dir is {folders['etcd']} and slipway_containerd_data_dir is "
            f"{folders['containerd']}. Give each a folder of its own, and neither within the other."
        )
    if "containerd" in folders and _root_flag(host) not in ("", folders["containerd"]):
        yield (
            f"{host.name}: slipway_containerd_data_dir is {folders['containerd']}, but root in "
            f"slipway_containerd_args is {_root_flag(host)}. Take root out of slipway_containerd_args."
        )
    if host.is_node and host.settings.runtime_endpoint and (folder := host.settings.containerd_data_dir):
        yield (
            f"{host.name}: slipway_containerd_data_dir is {folder}, but the host has your own runtime, by "
            "slipway_runtime_endpoint. Set the folder in that runtime, and the variable to `false` for this host."
        )
