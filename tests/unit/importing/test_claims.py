import dataclasses
from pathlib import Path

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret
from ansible_collections.slipway.k8s.plugins.plugin_utils.ansible_compat.variable_sources import variables_on
from ansible_collections.slipway.k8s.plugins.plugin_utils.importing.foreign.scope import Scope
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.plan import Refusal
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.claims import Noticed
from harness.inventories import Run, write

HERE = Path(__file__).parent
THEIRS = "[kube_control_plane]\ncp1\n[kube_node]\nw1\n"
OURS = "[control_plane]\ncp1\n[worker]\nw1\n"
# The first is that of the default route.
ADDRESSES = {"cp1": ["10.9.0.1"], "w1": ["10.9.0.2", "10.9.0.22"]}
PASSWORDS = [("default", VaultSecret(b"sesame"))]


def encrypted(text):
    return VaultLib(PASSWORDS).encrypt(text).decode()


def said(site):
    """The refusals, and the warnings about another tool."""
    try:
        return [], [each for each in site.plan().warnings if "Kubespray's" in each or "kubeasz's" in each]
    except Refusal as refusal:
        return refusal.problems, []


@pytest.fixture
def site(tmp_path):
    def made(variables, hosts=THEIRS, file="host_vars/w1.yml", passwords=()):
        text = variables if isinstance(variables, str) else yaml.safe_dump(variables)
        return Run(write(tmp_path, {"hosts": hosts, file: text}) / "hosts", passwords).site(**ADDRESSES)

    return made


def test_a_first_deploy_is_refused_with_each_variable_and_its_equivalent():
    problems, _warnings = said(Run(HERE / "shop/inventory.ini").site(cp1=["10.9.0.11", "10.9.0.1"], w1=["10.9.0.2"]))
    pairs = {
        "kube_version": "kubernetes_version",
        "ip": "address",
        "node_labels": "node_labels",
        "node_taints": "node_taints",
        "kube_pods_subnet": "pod_cidr",
        "kube_network_plugin": "network",
        "kube_proxy_mode": "proxy_mode",
        "cluster_name": "dns_domain",
    }
    for theirs, ours in pairs.items():
        assert sum(f"Kubespray's {theirs} " in each and f"Set slipway_{ours} " in each for each in problems) == 1, (
            theirs
        )
    assert len(problems) == len(pairs) + 1
    assert "import_inventory" in problems[-1]
    # From group_vars/k8s_cluster, which Ansible itself does not read here.
    assert any(
        "asks for 10.50.0.0/16. Slipway does not read it, and would use 10.244.0.0/16" in each for each in problems
    )


def test_kubeaszs_variables_too():
    text = "\n".join(said(Run(HERE / "plant/hosts").site())[0])
    for name in (
        "CLUSTER_CIDR",
        "SERVICE_CIDR",
        "CLUSTER_NETWORK",
        "CLUSTER_DNS_DOMAIN",
        "k8s_nodename",
        "EX_APISERVER_VIP",
    ):
        assert f"kubeasz's {name} asks" in text
    assert "PROXY_MODE asks for ipvs. Slipway does not read it, and would use iptables" in text


def test_on_a_cluster_that_runs_it_is_a_warning(site):
    running = site({"kube_pods_subnet": "10.50.0.0/16"})
    with_claims, running.controller = running.controller, dataclasses.replace(running.controller, claims=Noticed())
    running.run().controller = with_claims
    problems, (warning,) = said(running)
    assert not problems
    assert "kube_pods_subnet asks for 10.50.0.0/16. Slipway does not read it, and uses 10.244.0.0/16" in warning
    assert not running.plan().host_steps


@pytest.mark.parametrize(
    ("variables", "hosts"),
    [
        ({"ip": "10.9.0.22"}, THEIRS),
        ({"ip": "{{ hostvars[inventory_hostname].inner }}", "inner": "10.9.0.22"}, THEIRS),
        ({"ip": "10.9.0.22", "etcd_member_name": ""}, OURS),
        ({"kube_pods_subnet": "10.50.0.0/16"}, OURS),
        ({"kube_pods_subnet": "10.50.0.0/16", "slipway_pod_cidr": ""}, OURS),
        ({"kube_version": "v1.28.6"}, THEIRS),
        ({"container_manager": "crio"}, THEIRS),
        ({"skydns_server": "10.96.0.3"}, THEIRS),
        ({"loadbalancer_apiserver": {"address": "10.9.0.9", "port": 443}}, OURS),
    ],
)
def test_what_is_refused(site, variables, hosts):
    problem, _pointer = said(site(variables, hosts))[0]
    assert f"Kubespray's {next(iter(variables))} asks for" in problem


@pytest.mark.parametrize(
    ("variables", "hosts"),
    [
        # Nothing shows that the inventory is Kubespray's.
        ({"ip": "10.9.0.22", "node_labels": {"a": "b"}, "kube_version": "1.33.4", "SERVICE_CIDR": "10.1.0.0/16"}, OURS),
        ({"cluster_name": "prod", "dns_domain": "corp.example"}, THEIRS),
        # It cannot be meant as Kubespray's.
        ({"ip": "203.0.113.7"}, THEIRS),
        ({"ip": "dhcp", "kube_version": 1.3, "node_labels": ["a"]}, THEIRS),
        ({"node_labels": {"a": "b"}, "slipway_kubelet_args": "{{ {'v': node_labels | length} }}"}, THEIRS),
        # It agrees.
        ({"ip": "10.9.0.2", "kube_pods_subnet": "10.244.0.0/16", "cluster_name": "cluster.local"}, THEIRS),
        ({"container_manager": "containerd", "enable_dual_stack_networks": False, "node_labels": {}}, THEIRS),
        # The operator has said what is to be.
        ({"ip": "10.9.0.22", "slipway_address": "10.9.0.2"}, THEIRS),
        ({"kube_network_plugin": "cilium", "slipway_network": "bridge"}, THEIRS),
        ({"node_labels": {"a": "b"}, "slipway_node_labels": {}}, THEIRS),
        ({"kube_pods_subnet": "{{ nothing }}", "slipway_pod_cidr": "10.244.0.0/16"}, THEIRS),
    ],
)
def test_what_passes_in_silence(site, variables, hosts):
    assert said(site(variables, hosts)) == ([], [])


@pytest.mark.parametrize(
    "template",
    [
        "{{ ansible_eth1.ipv4.address }}",
        "{{ ip }}",
        "{{ 1 / 0 }}",
        "{{ x | no.such.filter }}",
        "{% if %}",
        "{{ lookup('pipe', 'touch MARK') }}",
        "{{ looked_up | trim }}",
        "{{ vars['looked' + '_up'] }}",
        "{{ hostvars['w1']['looked_up'] }}",
        "{{ hostvars[inventory_hostname]['looked_up'] }}",
        "{{ hostvars[inventory_hostname]['looked' + '_up'] }}",
        "#jinja2:variable_start_string:'<<'\n{# #}<< q('pipe', 'touch MARK') }}",
    ],
)
def test_a_template_that_cannot_be_told_is_a_warning_and_runs_nothing(site, tmp_path, template):
    given = {"ip": template, "looked_up": "{{ query('pipe', 'touch MARK') }}"}
    problems, warnings = said(site({name: each.replace("MARK", str(tmp_path / "ran")) for name, each in given.items()}))
    assert (problems, warnings) == (
        [],
        ["Slipway does not use Kubespray's ip, and cannot tell what that asks for. Set slipway_address."],
    )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "variables",
    [
        {"kube_apiserver_port": 8443},
        {"apiserver_loadbalancer_domain_name": "k.test"},
        {"kube_api_anonymous_auth": False},
    ],
)
def test_what_is_refused_of_the_api(site, variables):
    problem, _pointer = said(site(variables, file="group_vars/all.yml"))[0]
    assert f"Kubespray's {next(iter(variables))} asks for" in problem


def test_slipways_variables_where_only_kubespray_would_find_them(site):
    text = "slipway_pod_cidr: 10.50.0.0/16\nslipway_hardening: cis\nslipway_drain: true"
    problem, _pointer = said(site(text, THEIRS + "[all:vars]\nslipway_drain=True\n", "group_vars/k8s_cluster.yml"))[0]
    assert "Move slipway_hardening, slipway_pod_cidr from there to group_vars/all" in problem


def test_that_group_wins_over_the_inventorys_own_but_not_over_a_host(site):
    hosts = (
        THEIRS
        + "w1 kube_network_plugin=none\ncp1 kube_network_plugin=none\n[all:vars]\nkube_pods_subnet=10.244.0.0/16\n"
    )
    made = "kube_pods_subnet: 10.50.0.0/16\nkube_network_plugin: calico"
    pods, network, _pointer = said(site(made, hosts, "group_vars/k8s_cluster.yml"))[0]
    assert ("asks for 10.50.0.0/16" in pods, "asks for none" in network) == (True, True)


def test_only_a_first_deploy_tells_that_the_rest_is_not_read(site):
    new = site({"kube_pods_subnet": "10.244.0.0/16"})
    assert sum("has variables of Kubespray" in each for each in new.plan().warnings) == 1
    assert not any("Kubespray" in each for each in new.run().plan().warnings)


@pytest.mark.parametrize("file", ["host_vars/w1.yml", "group_vars/k8s_cluster/vault.yml"])
def test_a_value_from_an_encrypted_file_is_compared_but_not_shown(site, file):
    problem, _pointer = said(site(encrypted("kube_pods_subnet: 10.50.0.0/16"), file=file, passwords=PASSWORDS))[0]
    assert "kube_pods_subnet asks for another value" in problem


def test_nor_is_one_from_an_encrypted_inventory(site):
    problem, _pointer = said(site({}, encrypted(THEIRS + "w1 ip=10.9.0.22\n"), passwords=PASSWORDS))[0]
    assert "10.9.0.22" not in problem


def test_nor_is_one_that_a_task_has_loaded(tmp_path):
    run = Run(write(tmp_path, {"hosts": THEIRS}) / "hosts")
    run.task.get_variable_manager().set_host_variable("w1", "kube_pods_subnet", "10.50.0.0/16")
    run.raw["w1"] = variables_on("w1", run.task)
    assert "kube_pods_subnet asks for another value" in said(run.site())[0][0]


@pytest.mark.parametrize("passwords", [(), PASSWORDS])
def test_an_inline_vault_is_not_opened(site, passwords):
    text = "kube_pods_subnet: !vault |\n" + "".join(f"  {line}\n" for line in encrypted("10.50.0.0/16").splitlines())
    problems, (warning,) = said(site(text, passwords=passwords))
    assert (problems, "cannot tell" in warning) == ([], True)


@pytest.mark.parametrize("content", [encrypted("a: 1"), "a: b: c"], ids=["locked", "broken"])
def test_a_file_that_only_kubespray_would_read_never_stops_the_run(site, content):
    problems, (warning,) = said(site(content, file="group_vars/k8s_cluster.yml"))
    assert (problems, "group_vars/k8s_cluster" in warning) == ([], True)


def test_shared_values_are_worked_out_once_for_all_hosts(tmp_path, monkeypatch):
    made, make = [], Scope.__init__
    monkeypatch.setattr(Scope, "__init__", lambda *given: made.append(make(*given)))

    def scopes(count):
        hosts = f"[kube_control_plane]\ncp1\n[kube_node]\nw[1:{count}]\n"
        shared = (HERE / "shop/group_vars/k8s_cluster/cluster.yml").read_text() + "region: north\n"
        made.clear()
        assert (
            Run(write(tmp_path / str(count), {"hosts": hosts, "group_vars/k8s_cluster.yml": shared}) / "hosts")
            .claims()
            .claims
        )
        return len(made)

    assert scopes(200) == scopes(2)
