"""From an eggo deploy file's content to an inventory, or to all that is wrong with it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...settings import values
from ...settings.roles import CONTROL_PLANE, LOADBALANCE, WORKER
from .. import output
from . import flags, hosts, items, network, programs, runtime
from .section import Findings, Section

WITHOUT_COUNTERPART = {
    "apiserver-timeout": "it had no effect in eggo",
    "network-plugin": "it had no effect in eggo",
    "etcd-token": "Slipway makes a token for each cluster",
    "cni-bin-dir": "Slipway keeps CNI plugins in /opt/cni/bin",
    "enable-kubelet-serving": "kubelets always get serving certificates from the cluster's CA",
}


@dataclass(frozen=True)
class Imported:
    variables: dict[str, Any]
    hosts: dict[str, dict[str, Any]]
    groups: dict[str, list[str]]
    advice: list[str]
    dropped: list[str]
    password: str = field(repr=False)


def translate(content: dict[str, Any], source: Path) -> Imported:
    """Relative paths count from the folder of `source`."""

    def path(value: Any) -> str:
        name = values.text(value)
        return name if name.startswith("~") else os.path.normpath(source.parent / name)

    findings = Findings()
    root = Section(content, findings)
    machines = hosts.read(root)
    service, install = root.section("service"), root.section("install")
    dns = service.section("dns")
    listed = items.read(install, network.dns_in_pods(dns))
    engine = runtime.choose(root, listed)
    software, packaged = programs.select(install, listed, engine)
    offline = any(item.type == "image" for item in software)
    variables = {
        "ansible_user": root.get("username"),
        "ansible_ssh_private_key_file": root.get("private-key-path", path),
        "slipway_cluster_name": root.require("cluster-id", values.dns_name),
        **network.addresses(root, service),
        "slipway_loadbalancer_port": machines.balancer_port,
        **network.pod_network(root, [name for item in software if item.type == "yaml" for name in item.names]),
        **network.dns(dns, offline),
        "slipway_ca_dir": root.require("external-ca-path", path) if _uses_own_cas(root) else "",
        **runtime.variables(root, engine, offline),
        **flags.read(root, engine),
        **network.open_ports(root),
        "slipway_software_source": programs.source(install, software, machines.architectures(), path),
        "slipway_packaged": packaged,
        "slipway_software": [item.entry() for item in software],
    }
    password = root.secret("password")
    _note_differences(root, machines)
    if findings.problems:
        raise output.refusal(source, findings.problems)
    root.drop_unread()
    return Imported(
        {name: value for name, value in variables.items() if value},
        machines.variables(),
        machines.groups(),
        list(dict.fromkeys(findings.advice)),
        sorted(set(findings.dropped)),
        password,
    )


def _uses_own_cas(root: Section) -> bool:
    if root.get("external-ca", _boolean, False):
        return True
    root.drop("external-ca-path", "it had no effect without external-ca")
    return False


def _boolean(value: Any) -> bool:
    """eggo's YAML library also reads y and n."""
    return values.boolean({"y": "yes", "n": "no"}.get(str(value).lower(), value))


def _note_differences(root: Section, machines: hosts.Hosts) -> None:
    for key, reason in WITHOUT_COUNTERPART.items():
        root.drop(key, reason)
    if root.get("etcd-external", _boolean, False):
        root.drop("etcd-external", "eggo deployed etcd all the same; for one that you run, set slipway_etcd_endpoints")
    if not root.has("username"):
        root.advise("The file has no username, so SSH chooses the login. To name one, set ansible_user.")
    if LOADBALANCE in machines.members:
        root.advise("The balancer runs HAProxy, from its distribution's repository, in place of nginx.")
    masters, workers = (set(machines.members.get(role, ())) for role in (CONTROL_PLANE, WORKER))
    if masters - workers:
        root.advise(
            "Masters that are not workers now run a kubelet too, tainted, and get the workers' runtime, programs and "
            "images. Add control_plane to any other item or open port that every node needs."
        )
    if masters & workers:
        root.advise("Masters that are also workers take any pod. eggo tainted them; for that, set slipway_node_taints.")
