"""Removing the interfaces and routes that a pod network's pods have made, and no others."""

from __future__ import annotations

import json
from collections.abc import Iterable
from fnmatch import fnmatchcase

from ...deadline import Deadline
from ...pod_networks import PodNetwork
from ..services import pods
from . import process


def remove_pod_network(network: PodNetwork, ranges: Iterable[str], deadline: Deadline) -> None:
    pods.require_no_kubelet("the interfaces of its pods")
    names = [link["ifname"] for link in json.loads(process.run(["ip", "-json", "link"], deadline))]
    for name in names:
        if any(fnmatchcase(name, pattern) for pattern in network.links):
            process.run(["ip", "link", "delete", "dev", name], deadline)
    for cidr in ranges:
        ip = ["ip", "-6" if ":" in cidr else "-4"]
        if network.tunnel in names:
            process.run([*ip, "address", "flush", "dev", network.tunnel, "to", cidr], deadline)
        for protocol in network.route_protocols:
            process.run([*ip, "route", "flush", "root", cidr, "protocol", protocol], deadline)
