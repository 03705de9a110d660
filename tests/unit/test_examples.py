"""The example inventories, as Ansible and then Slipway read them."""

from ipaddress import ip_address, ip_network
from pathlib import Path

import pytest
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.vars.manager import VariableManager
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import inventory
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.roles import roles_by_host

EXAMPLES = Path(__file__).parents[2] / "examples"
DOCUMENTATION_RANGES = [ip_network("192.0.2.0/24"), ip_network("198.51.100.0/24")]
SIZES = {
    "single-host.yml": {"control_plane": 1, "etcd": 1, "worker": 1},
    "highly-available.yml": {"control_plane": 3, "etcd": 3, "loadbalance": 2, "worker": 3},
    "highly-available.ini": {"control_plane": 3, "etcd": 3, "loadbalance": 2, "worker": 3},
    "edge.yml": {"control_plane": 3, "etcd": 3, "worker": 3, "yurt_cloud": 1, "yurt_edge": 2},
    "offline.yml": {"control_plane": 3, "etcd": 3, "worker": 2},
}


def read(name):
    loader, problems = DataLoader(), []
    manager = InventoryManager(loader, [str(EXAMPLES / name)])
    variables = {host.name: VariableManager(loader, manager).get_vars(host=host) for host in manager.get_hosts()}
    found = inventory.read(roles_by_host(manager.get_groups_dict()), variables, problems)
    assert problems == []
    assert set(found.hosts) == set(variables), "a host has no role"
    return found


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.iterdir() if path.suffix in (".yml", ".ini")))
def test_an_example_is_a_cluster_at_documentation_addresses(name):
    hosts = read(name).hosts.values()
    roles = [role for host in hosts for role in host.roles]
    assert {role: roles.count(role) for role in roles} == SIZES[name]
    addresses = {ip_address(host.ansible_host) for host in hosts}
    assert len(addresses) == len(hosts)
    assert all(any(address in each for each in DOCUMENTATION_RANGES) for address in addresses)


def test_the_ini_example_is_the_yaml_one():
    assert read("highly-available.ini") == read("highly-available.yml")
