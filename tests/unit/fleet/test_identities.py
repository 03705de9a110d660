"""What inventories come to, with the real Ansible and `ssh -G`. Nothing connects."""

import json

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running.credentials import Credentials
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources import endpoints, identities
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.cluster_status import Identity


@pytest.fixture(autouse=True)
def no_ssh_configuration(monkeypatch):
    monkeypatch.setenv("ANSIBLE_SSH_ARGS", "-F none")


def resolve(fleet, text, credentials=None):
    inventory = fleet.write("a/hosts.ini", text)
    return identities.resolve([f"--inventory={inventory}"], credentials or Credentials(), fleet.root / "a")


def endpoint(work, arguments="", host="192.0.2.1", port="", first="-F none"):
    options = {"host": host, "port": port, "ssh_executable": "ssh", "ssh_args": first, "ssh_extra_args": ""}
    return endpoints.of_host("ssh", options | {"ssh_common_args": arguments}, work)


def test_templates_vaults_and_ranges_are_worked_out(fleet):
    vaulted = VaultLib().encrypt("192.0.2.9", VaultSecret(b"sesame")).decode()
    fleet.write("a/host_vars/locked.yml", f"ansible_host: !vault {json.dumps(vaulted)}")
    fleet.write("a/group_vars/all.yml", {"net": "192.0.2", "slipway_cluster_name": "{{ 'sh' ~ 'op' }}"})
    text = """
        bastion
        [masters]
        W[1:2].Example.com
        locked
        [worker]
        a ansible_host="{{ net }}.1" ansible_port=2222
        b ansible_ssh_host=2001:DB8:0::1
        later ansible_host="{{ made_by_the_provider }}"
        lent fleet_shared=true
        here ansible_connection=local
        box ansible_connection=community.docker.docker
    """
    credentials = Credentials(vault_options=("--vault-id=default@prompt",), vault_passwords=("sesame",))
    hosts = "192.0.2.1:2222", "192.0.2.9:22", "[2001:db8::1]:22", "box:docker", "the controller"
    assert resolve(fleet, text, credentials) == Identity("shop", (*hosts, "w1.example.com:22", "w2.example.com:22"))


def test_without_slipways_groups_all_but_local_hosts_count(fleet):
    text = "localhost ansible_connection=local\n192.0.2.1\n192.0.2.2 ansible_ssh_common_args='-J b.example.com'"
    found = resolve(fleet, text, Credentials(("--ssh-common-args=-J a.example.com",)))
    assert found.hosts == (
        endpoint(fleet.root, "-J a.example.com"),
        endpoint(fleet.root, "-J b.example.com", "192.0.2.2"),
    )


def test_a_bad_exemption_names_the_cause(fleet):
    with pytest.raises(SlipwayError, match="a: fleet_shared is 'maybe', but it must be true or false"):
        resolve(fleet, "a fleet_shared=maybe")


def test_only_the_route_tells_equal_addresses_apart(fleet):
    work = fleet.root
    aliases = "-F " + str(fleet.write("config", "Host till\nHostName 192.0.2.1"))
    direct = [endpoint(work, "-o ConnectTimeout=3 -l ops", port="22"), endpoint(work, host="till", first=aliases)]
    assert direct == ["192.0.2.1:22"] * 2
    assert endpoint(work, "-J ops@a.example.com") == endpoint(work, "-o ProxyJump=A.example.com:22")
    routes = ["", "-J a.example.com", "-J b.example.com", "-J a.example.com:23", "-J a.example.com,b.example.com"]
    routes += ["-b 192.0.2.7", "-o 'ProxyCommand=relay hunter2'", "-o 'ProxyCommand=relay b'", "--unknown", "'"]
    found = {endpoint(work, route) for route in routes}
    assert len(found) == len(routes) and "hunter2" not in str(found)


@pytest.mark.parametrize("route", ["-F {} -J gate", "-o 'ProxyCommand=ssh -F {} -W %h:%p gate'"])
def test_a_route_in_the_clusters_own_files_counts_by_content(fleet, route):
    found = []
    for name, gate in (("original", "a"), ("copy", "a"), ("other", "b")):
        config = fleet.write(f"{name}/config", f"Host gate\nHostName {gate}.example.com")
        found.append(endpoint(config.parent, route.format(config)))
    assert found[0] == found[1] != found[2]


def test_sites_behind_their_own_jump_hosts_are_no_copies(fleet):
    fleet.commit({"channel.yml": {"ansible_ssh_common_args": "-J {{ fleet_cluster.account }}.example.com"}})
    for name, account in (("a", "north"), ("b", "south"), ("c", "north")):
        fleet.write(f"clusters/{name}/hosts.yml", {"worker": {"hosts": {name: {"ansible_host": "192.0.2.1"}}}})
        fleet.cluster(name, account=account)
    assert fleet.states(concurrency=1) == {"a": "succeeded", "b": "succeeded", "c": "broken"}
