"""What a cluster effectively is: the name and the machines that its run's variables come to."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ....module_utils.errors import SlipwayError
from ...settings import values
from ...settings.roles import roles_by_host
from ...settings.variables import ClusterSettings
from ..running.credentials import Credentials
from ..status.cluster_status import Identity
from . import endpoints, inventories


def resolve(options: Sequence[str], credentials: Credentials, work: Path) -> Identity:
    resolved = inventories.connections(options, credentials)
    # Beside a cluster's nodes, an inventory may list a jump host or a hypervisor that serves many.
    nodes = roles_by_host(resolved["groups"])
    hosts = {name: host for name, host in resolved["hosts"].items() if name in nodes or not nodes}
    places = {
        endpoints.of_host(host["connection"], host["options"], work)
        for name, host in hosts.items()
        if not _is_shared(name, host["shared"])
    }
    name = next((host["cluster"] for host in hosts.values() if host["cluster"]), ClusterSettings().cluster_name)
    return Identity(name, tuple(sorted(places if nodes else places - {endpoints.CONTROLLER})))


def _is_shared(host: str, text: str) -> bool:
    try:
        return values.boolean(text)
    except ValueError as error:
        raise SlipwayError(f"{host}: fleet_shared is {text!r}, but {error}.") from None
