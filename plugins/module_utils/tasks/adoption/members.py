"""The health of etcd and the API servers, asked in a way that works before and after a host has moved."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ... import layout
from ...components import etcd
from ...deadline import Deadline
from ...host.adoption import access
from ...host.reconcile import gates
from ...host.reconcile.probes import Http, Probe
from ...host.reconcile.resources import Peers

ELECTION_SECONDS = 15
# Program -> the addresses of all that run it.
Members = dict[str, list[str]]


@contextlib.contextmanager
def probes(reading: dict[str, Any], address: str, members: Members) -> Iterator[dict[str, dict[str, Probe]]]:
    """Program -> address -> its probe, for the programs that this host runs."""
    found: dict[str, dict[str, Probe]] = {}
    with contextlib.ExitStack() as stack:
        if reading["etcd_folder"]:
            found["etcd"] = {each: etcd.health(each, *reading["etcd_client"]) for each in {address, *members["etcd"]}}
        if "kube-apiserver" in reading["manifests"]:
            pair = stack.enter_context(access.admin_pair())
            found["kube-apiserver"] = {
                each: Http(each, layout.API_PORT, "/readyz", True, layout.CA, *pair)
                for each in {address, *members["kube-apiserver"]}
            }
        yield found


def await_spared(
    reading: dict[str, Any], address: str, members: Members, deadline: Deadline, unless_down: bool = False
) -> None:
    """`unless_down` is for a repair: the cluster loses nothing by a member that does not serve."""
    with probes(reading, address, members) as found:
        for name, by_address in found.items():
            others = [probe for each, probe in by_address.items() if each != address]
            needed = min(etcd.quorum(len(by_address)) if name == "etcd" else 1, len(others))
            if not (unless_down and _stays_down(by_address[address], deadline)):
                gates.await_peers(name, Peers(others, needed), deadline)


def _stays_down(probe: Probe, deadline: Deadline) -> bool:
    """During an election every member fails its probe."""
    patience = Deadline(ELECTION_SECONDS)
    deadline.wait(str(probe), lambda: probe.problem() if patience.remaining() else None)
    return probe.problem() is not None


def await_own(reading: dict[str, Any], address: str, members: Members, deadline: Deadline) -> None:
    with probes(reading, address, members) as found:
        for name, by_address in found.items():
            gates.await_probes(name, [by_address[address]], deadline, gates.HEALTH_SECONDS)
