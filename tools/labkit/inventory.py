"""The lab as Ansible sees it."""

import json
import shlex
from collections.abc import Mapping

from labkit import debian, ssh
from labkit.layout import Lab
from labkit.topology import VIRTUAL_IP, Topology

RANGES = {
    "slipway_pod_cidr": ("10.244.0.0/16", "fd00:10:244::/56"),
    "slipway_service_cidr": ("10.96.0.0/16", "fd00:10:96::/112"),
}


def write(lab: Lab, topology: Topology, artifact_variables: Mapping[str, object]) -> None:
    variables_file = lab.inventory.parent / "group_vars/all/lab.yml"
    variables_file.parent.mkdir(parents=True)
    variables_file.write_text("---\n" + _yaml({**_variables(lab, topology), **artifact_variables}))
    lab.inventory.write_text("---\n" + _yaml(_hosts(lab, topology)))


def _hosts(lab: Lab, topology: Topology) -> dict[str, object]:
    connection = {
        "ansible_user": debian.USER,
        "ansible_ssh_private_key_file": str(ssh.private_key(lab)),
        "ansible_ssh_args": shlex.join(ssh.options(lab)),
        "ansible_python_interpreter": "auto_silent",
    }
    groups = {
        group: {"hosts": {host.name: {"ansible_host": topology.addresses(host.number)[0]} for host in hosts}}
        for group, hosts in topology.groups.items()
    }
    return {"all": {"vars": connection, "children": groups}}


def _variables(lab: Lab, topology: Topology) -> dict[str, object]:
    variables: dict[str, object] = {
        "slipway_output_dir": str(lab.output),
        # The size of the conntrack table is the machine's to set.
        "slipway_kube_proxy_config": {"conntrack": {"maxPerCore": 0}},
    }
    families = [":" in address for address in topology.addresses(VIRTUAL_IP)]
    if any(families):
        variables.update({name: ",".join(ranges[is_ipv6] for is_ipv6 in families) for name, ranges in RANGES.items()})
    if len(topology.groups.get("loadbalance", [])) >= 2:
        variables["slipway_virtual_ip"] = topology.addresses(VIRTUAL_IP)[0]
    return variables


def _yaml(mapping: Mapping[str, object], indent: str = "") -> str:
    return "".join(
        f"{indent}{key}:\n{_yaml(value, indent + '  ')}"
        if isinstance(value, dict)
        else f"{indent}{key}: {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in mapping.items()
    )
