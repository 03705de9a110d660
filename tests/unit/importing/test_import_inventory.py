import codecs
import json
import os
import shlex
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.importing.foreign.tools import TOOLS
from ansible_collections.slipway.k8s.plugins.plugin_utils.importing.foreign.translation import (
    IDLE,
    TRANSLATED,
    UNSUPPORTED,
)
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.claims import Noticed
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.inventory import FIELDS
from harness import programs
from harness.inventories import Run, imported, kubespray_sample, write

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
HOSTS = "[kube_control_plane]\ncp1 ip=10.9.0.1\n[kube_node]\nw1 ip=10.9.0.2\n"
PASSWORDS = [("default", VaultSecret(b"sesame"))]


def encrypted(text, password=PASSWORDS[0]):
    return VaultLib().encrypt(text, password[1], password[0]).decode()


def inline(text):
    return "!vault |\n" + "".join(f"      {line}\n" for line in encrypted(text).splitlines())


@pytest.fixture
def bring(tmp_path):
    def run(variables="", hosts=HOSTS, passwords=(), **more):
        text = variables if isinstance(variables, str) else yaml.safe_dump(variables)
        theirs = write(tmp_path / "theirs", {"inventory.ini": hosts, "group_vars/all/all.yml": text, **more})
        return imported(theirs, tmp_path / "ours", passwords), Run(tmp_path / "ours/hosts.yml", PASSWORDS)

    return run


def written(folder):
    return "".join(path.read_text() for path in folder.rglob("*") if path.is_file())


def test_a_kubespray_inventory_becomes_the_same_cluster(tmp_path):
    result, run = imported(HERE / "shop", tmp_path), Run(tmp_path / "hosts.yml")
    assert {name: sorted(hosts) for name, hosts in run.groups.items() if name not in ("all", "ungrouped")} == {
        "control_plane": ["cp1"],
        "worker": ["w1", "w2", "w3"],
        "gpu": ["w1", "w2"],
    }
    plan = run.site().plan()
    settings, hosts = plan.cluster.settings, plan.cluster.hosts
    assert (settings.pod_cidr, settings.service_cidr) == ("10.50.0.0/16", "10.233.0.0/18")
    assert (settings.dns_domain, settings.dns_address, settings.dns_mode) == ("north.internal", "10.233.0.3", "pod")
    assert (settings.network, settings.network_policy, settings.proxy_mode) == ("flannel", False, "nftables")
    assert plan.cluster.versions["kubernetes"] == "1.34.3"
    assert settings.addons == [{"catalogue": "metrics-server"}]
    assert settings.registries["docker.io"].mirrors == ("https://cache.example.test",)
    assert settings.registries["cache.example.test"].insecure
    assert (hosts["cp1"].address, hosts["w1"].address) == ("10.9.0.1", "10.9.0.2")
    assert hosts["w1"].settings.node_labels == {"region": "SOUTH", "fast": "True"}
    assert hosts["w2"].settings.node_labels == {"region": "NORTH"}
    assert [len(hosts[name].settings.node_taints) for name in ("cp1", "w1", "w2", "w3")] == [0, 1, 1, 0]
    assert hosts["cp1"].settings.apiserver_args == {"max-requests-inflight": 800}
    assert hosts["w3"].settings.kubelet_config["maxPods"] == 200
    reached = run.on("w3", "ansible_")
    assert (reached["host"], reached["port"], reached["user"], "become" in reached) == (
        "10.9.0.4",
        2222,
        "deploy",
        False,
    )
    assert set(result.fates[UNSUPPORTED]) == {"wall_colour", "enable_nodelocaldns", "kube_kubeadm_apiserver_extra_args"}
    assert {"cilium_tunnel_mode", "kubeadm_certificate_key", "ansible_become"} <= set(result.fates[IDLE])
    assert "region" in result.fates[TRANSLATED]
    assert not (HERE / "shop/credentials").exists()
    assert run.claims() == Noticed()


@pytest.mark.parametrize("name", ["", "hosts", "config.yml"])
def test_a_kubeasz_cluster_is_read_with_its_config(tmp_path, name):
    result, run = imported(HERE / "plant" / name, tmp_path), Run(tmp_path / "hosts.yml")
    cluster = run.site().plan().cluster
    assert {host.node_name: host.address for host in cluster.hosts.values()} == {
        "main-1": "10.9.0.1",
        "k8s-10-9-0-2": "10.9.0.2",
        "10.9.0.3": "10.9.0.3",
    }
    settings, first = cluster.settings, cluster.hosts["10.9.0.1"].settings
    assert (settings.cluster_name, settings.dns_domain, settings.dns_address) == ("plant", "plant.local", "10.70.0.2")
    assert (cluster.shared_endpoint, settings.api_sans) == (("10.9.0.250", 9443), ["api.plant.example.test"])
    assert (first.kubelet_config, first.etcd_data_dir) == ({"maxPods": 90}, "/data/etcd")
    assert set(result.fates[UNSUPPORTED]) == {"prom_install"}
    assert any("left out: 10.9.0.4" in each for each in result.advice)


def test_kubesprays_own_sample(tmp_path):
    sample = kubespray_sample(tmp_path / "theirs", kube_service_addresses="10.60.0.0/16")
    (sample / "inventory.ini").write_text(HOSTS)
    result = imported(sample, tmp_path / "ours")
    assert set(result.fates[UNSUPPORTED]) == {"calico_pool_blocksize", "enable_nodelocaldns"}
    assert Run(tmp_path / "ours/hosts.yml").site().plan().cluster.dns_address == "10.60.0.3"
    assert not (sample / "credentials").exists()


@pytest.mark.parametrize(("hosts", "names"), [("multi-node", "master-01"), ("allinone", "k8s-192-168-1-1")])
def test_kubeaszs_own_examples(tmp_path, hosts, names):
    example = programs.release("kubeasz", "3") / "example"
    contents = {"hosts": (example / f"hosts.{hosts}").read_bytes(), "config.yml": (example / "config.yml").read_bytes()}
    imported(write(tmp_path / "theirs", contents), tmp_path / "ours")
    cluster = Run(tmp_path / "ours/hosts.yml").site().plan().cluster
    assert (cluster.hosts["192.168.1.1"].node_name, cluster.dns_address) == (names, "10.68.0.2")


def test_the_tables_name_slipways_variables():
    assert {row.variable for tool in TOOLS for row in tool.rows} <= set(FIELDS)


def test_the_manual_names_all_that_is_checked():
    page = (
        (ROOT / "docs/importing.md").read_text().partition("\n## If you use their inventory")[2].partition("\n## ")[0]
    )
    assert [row.name for tool in TOOLS for row in tool.rows if row.shapes and f"`{row.name}`" not in page] == []


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (
            {"enable_dual_stack_networks": True},
            {"pod_cidr": "10.233.64.0/18,fd85:ee78:d8a6:8607::1:0/112", "node_prefix_ipv6": 120},
        ),
        ({"kube_version": "1.33.4", "dns_domain": "a.test"}, {"kubernetes_version": "1.33.4", "dns_domain": "a.test"}),
        ({"kube_pod_security_use_default": True}, {"pod_security": None}),
        (
            {"loadbalancer_apiserver": {"address": "10.9.0.9"}, "kube_apiserver_port": 8443},
            {"api_endpoint": "10.9.0.9:8443"},
        ),
        (
            {"containerd_insecure_registries": {"r.test": "http://10.9.0.9:5000"}},
            {"registries": {"r.test": {"mirrors": ["http://10.9.0.9:5000"]}, "10.9.0.9:5000": {"insecure": True}}},
        ),
        (
            {"kube_proxy_strict_arp": "yes", "kube_proxy_scheduler": "lc"},
            {"proxy_mode": "ipvs", "kube_proxy_config": {"ipvs": {"strictARP": True, "scheduler": "lc"}}},
        ),
        ({"kube_proxy_mode": "nftables", "kube_proxy_strict_arp": True}, {"kube_proxy_config": None}),
        ({"kube_version": "v1.28.6"}, {"kubernetes_version": None}),
        (
            {"kube_network_plugin": "cilium", "cilium_kube_proxy_replacement": True},
            {"network": "none", "proxy_mode": "none"},
        ),
        ({"kube_network_plugin": "cilium", "slipway_network": "bridge"}, {"network": "bridge"}),
        (
            {
                "loadbalancer_apiserver": {"address": "{{ hostvars.w1.ip }}", "port": 8383},
                "apiserver_loadbalancer_domain_name": "k.test",
            },
            {"api_endpoint": "10.9.0.2:8383", "api_sans": ["k.test"]},
        ),
        (
            {
                "loadbalancer_apiserver": {"address": "10.9.0.9"},
                "kube_vip_enabled": True,
                "kube_vip_controlplane_enabled": True,
            },
            {"api_endpoint": None, "api_sans": ["10.9.0.9"]},
        ),
        (
            {"supplementary_addresses_in_ssl_keys": "{{ groups.kube_node | map('extract', hostvars, 'ip') | list }}"},
            {"api_sans": ["10.9.0.2"]},
        ),
        (
            {"kube_oidc_auth": True, "kube_oidc_url": "https://id.test", "kube_oidc_client_id": "k"},
            {"apiserver_args": {"oidc-issuer-url": "https://id.test", "oidc-client-id": "k"}},
        ),
        (
            {"kube_oidc_auth": True, "kube_oidc_url": "{{ unknown }}", "kube_oidc_client_id": "k"},
            {"apiserver_args": None},
        ),
        (
            {"kube_feature_gates": ["A=true"], "kube_scheduler_feature_gates": ["B=False"]},
            {"scheduler_args": {"feature-gates": ["B=false"]}, "kube_proxy_config": {"featureGates": {"A": True}}},
        ),
        ({"kubelet_custom_flags": ["--v 4", "--node-ip=1.2.3.4", "--x"]}, {"kubelet_args": {"v": "4", "x": True}}),
        ({"additional_sysctl": [{"name": "vm.swappiness", "value": 1}]}, {"sysctls": {"vm.swappiness": 1}}),
        (
            {"dns_etchosts": "10.0.0.1 a.test b.test # c\n"},
            {"dns_hosts": {"a.test": ["10.0.0.1"], "b.test": ["10.0.0.1"]}},
        ),
        (
            {"coredns_external_zones": [{"zones": ["a.test"], "nameservers": ["192.0.2.1"]}]},
            {"dns_zones": {"a.test": ["192.0.2.1"]}},
        ),
        (
            {
                "metallb_enabled": True,
                "metallb_config": {"address_pools": {"a": {"ip_range": ["10.9.0.240/29"]}}, "layer2": ["a"]},
            },
            {"addons": [{"catalogue": "metallb", "pool": ["10.9.0.240/29"]}]},
        ),
        (
            {"http_proxy": "http://p.test:3128", "no_proxy": "a.test,b.test"},
            {"http_proxy": "http://p.test:3128", "no_proxy": ["a.test", "b.test"]},
        ),
        (
            {
                "kube_pod_security_use_default": True,
                "kube_apiserver_admission_control_config_file": True,
                "kube_apiserver_enable_admission_plugins": ["PodSecurity"],
            },
            {
                "pod_security": {
                    "enforce": "baseline",
                    "warn": "restricted",
                    "audit": "restricted",
                    "exemptions": {"namespaces": ["kube-system"]},
                }
            },
        ),
        ({"etcd_data_dir": "{{ kube_config_dir | replace('/etc', '/srv') }}"}, {"etcd_data_dir": "/srv/kubernetes"}),
    ],
)
def test_translations(bring, given, expected):
    _result, run = bring(given)
    assert {name: run.on("cp1").get(name) for name in expected} == expected
    if "enable_dual_stack_networks" not in given:
        assert run.site().plan().host_steps


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
@pytest.mark.parametrize(
    "value",
    [
        "7",
        "1.5",
        "true",
        "~",
        "''",
        "x y",
        "[1, [2], {a: b}]",
        "{a: [1], address: {}}",
        "[{zones: 1, mirrors: 2}]",
        "'{{ 1/0 }}'",
        "'{{'",
        inline("x"),
    ],
    ids=lambda value: value[:20],
)
def test_no_value_crashes_it_or_gives_an_invalid_inventory(tmp_path, tool, value):
    names = {name for row in tool.rows for name in (row.name, row.when)} | set(tool.defaults)
    names -= {"", "inventory_hostname", "kube_override_hostname", "k8s_nodename"}
    hosts = "[kube_master]\na CLUSTER_NETWORK=calico\n" if tool.name == "kubeasz" else HOSTS
    theirs = write(
        tmp_path / "theirs", {"hosts": hosts, "group_vars/all.yml": "".join(f"{name}: {value}\n" for name in names)}
    )
    imported(theirs, tmp_path / "ours")
    Run(theirs / "hosts").claims()
    if "vault" not in value:
        run = Run(tmp_path / "ours/hosts.yml")
        for name, each in run.on(run.groups["all"][0]).items():
            FIELDS[f"slipway_{name}"].metadata["kind"].parse(each)


@pytest.mark.parametrize(
    "given",
    [
        {"kube_encryption_resources": ["secrets", "configmaps"], "kube_encrypt_secret_data": True},
        {"containerd_registries_mirrors": [{"prefix": "quay.io", "server": "https://quay.test", "mirrors": []}]},
        {
            "containerd_registries_mirrors": [
                {"prefix": "a.io", "mirrors": [{"host": "https://b.test/v2/a", "override_path": True}]}
            ]
        },
        {"ansible_password": "{{ lookup('vars', 'other') }}", "other": "a"},
        {"kubelet_protect_kernel_defaults": False},
    ],
)
def test_what_is_lost_is_listed_as_unsupported(bring, given):
    result, run = bring(given)
    assert next(iter(given)) in result.fates[UNSUPPORTED]
    assert not {"slipway_registries", "ansible_password"} & run.raw["w1"].keys()


def test_a_flag_that_names_a_file_gets_advice(bring):
    result, _run = bring({"kube_kubeadm_apiserver_extra_args": {"oidc-ca-file": "{{ kube_cert_dir }}/a.pem"}})
    assert any("oidc-ca-file" in each and "slipway_files" in each for each in result.advice)


def test_a_host_that_joins_gets_what_its_group_had_and_no_more(bring, tmp_path):
    bring({"kubelet_max_pods": 99}, **{"host_vars/w1.yml": "node_taints: ['a=b:NoSchedule']"})
    file = tmp_path / "ours/hosts.yml"
    content = yaml.safe_load(file.read_text())
    content["all"]["children"]["worker"]["hosts"]["w2"] = None
    file.write_text(yaml.safe_dump(content))
    joined = Run(file).on("w2")
    assert (joined["kubelet_config"]["maxPods"], "node_taints" in joined, "address" in joined) == (99, False, False)


def test_older_group_names_and_their_variables(bring):
    hosts = "[kube-master]\ncp1\n[kube-node]\nw1\n[etcd]\netcd_1\n[k8s-cluster:children]\nkube-master\nkube-node\n"
    more = {"group_vars/k8s-cluster.yml": "kube_pods_subnet: 10.7.0.0/16", "group_vars/gone.yml": "a: 1"}
    result, run = bring(hosts=hosts, **more)
    assert [run.groups[name] for name in ("control_plane", "worker", "etcd")] == [["cp1"], ["w1"], ["etcd_1"]]
    assert run.site().plan().cluster.settings.pod_cidr == "10.7.0.0/16"
    assert any("group_vars/gone.yml" in each for each in result.advice)


def test_hosts_and_groups_named_like_slipways_groups(bring):
    _result, run = bring(hosts="[kube_control_plane]\nmaster\n[kube_node]\nworker\n[masters]\nworker\n")
    cluster = run.site().plan().cluster
    assert {host.node_name: "control_plane" in host.roles for host in cluster.hosts.values()} == {
        "master": True,
        "worker": False,
    }
    assert run.on("worker_host", "ansible_")["host"] == "worker"


def test_the_bastion_is_no_host_but_the_way_to_them(bring):
    _result, run = bring(
        hosts=HOSTS
        + "[bastion]\nbastion ansible_host=192.0.2.9 ansible_user=jump ansible_port=2200\n"
        + "[all:vars]\nansible_ssh_private_key_file='/my keys/id'\n"
    )
    assert "bastion" not in run.groups["all"]
    option, command = shlex.split(run.on("w1", "ansible_")["ssh_common_args"])
    expected = ["ssh", "-W", "[%h]:%p", "-p", "2200", "-l", "jump", "-i", "/my keys/id", "--", "192.0.2.9"]
    assert (option, shlex.split(command.removeprefix("ProxyCommand="))) == ("-o", expected)


def test_a_lookup_is_passed_on_and_never_run(tmp_path):
    mark = tmp_path / "ran"
    given = {
        "who": "ann",
        "ansible_user": f"{{{{ lookup('pipe', 'touch {mark}') }}}}{{{{ who }}}}@{{{{ inventory_dir }}}}",
    }
    given["kube_network_plugin"] = "{{ ansible_user }}"
    theirs = write(tmp_path / "theirs", {"hosts": HOSTS, "group_vars/all.yml": yaml.safe_dump(given)})
    result = imported(theirs, tmp_path / "ours")
    assert not mark.exists()
    assert "set slipway_network yourself" in result.fates[UNSUPPORTED]["kube_network_plugin"][0]
    assert Run(tmp_path / "ours/hosts.yml").on("w1", "ansible_user")[""] == f"ann@{theirs}"


def test_unsafe_text_stays_text(bring):
    _result, run = bring("ansible_password: !unsafe '{{ a }}'\na: b\nansible_become_password: '007'")
    assert run.on("w1", "ansible_password")[""] == "{{ a }}"
    assert run.on("w1", "ansible_become_password")[""] == "007"


LOGINS = """\
containerd_registry_auth: [{registry: r.test, username: robot, password: "{{ pulling }}"}]
https_proxy: "http://me:{{ pulling }}@p.test"
ansible_become_password: "{{ root }}"
"""


def ansible(folder, *words):
    """Its status, and all that it printed."""
    (folder / "password").write_text("sesame")
    run = subprocess.run(
        [sys.executable, "-m", "ansible", *words, "--vault-password-file=password"],
        cwd=folder,
        env={name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")},
        input="",
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    return run.returncode, run.stdout + run.stderr


def assert_logins(folder):
    expected = [
        "slipway_registries['r.test'].password == 'hunter2'",
        "slipway_http_proxy == 'http://me:hunter2@p.test'",
        "ansible_become_password == 'hunter3'",
    ]
    status, said = ansible(
        folder, "adhoc", "w1", "-i", "ours/hosts.yml", "-m", "assert", "-a", json.dumps({"that": expected})
    )
    assert (status, "All assertions passed" in said) == (0, True), said


@pytest.mark.parametrize("passwords", [(), PASSWORDS])
def test_inline_values_stay_vaulted(bring, tmp_path, passwords):
    bring(f"{LOGINS}pulling: {inline('hunter2')}root: {inline('hunter3')}", passwords=passwords)
    assert_logins(tmp_path)
    assert "hunter" not in written(tmp_path / "ours")


@pytest.mark.parametrize("start", [b"", codecs.BOM_UTF8])
def test_what_comes_from_an_encrypted_file_goes_into_one(bring, tmp_path, start):
    secrets = (
        "pulling: hunter2\nroot: hunter3\nnode_labels: {a: hunter 4}\nkubelet_max_pods: 4242\ncluster_name: hunter5"
    )
    _result, run = bring(LOGINS, passwords=PASSWORDS, **{"group_vars/all/z.yml": start + encrypted(secrets).encode()})
    assert_logins(tmp_path)
    assert run.on("w1")["kubelet_config"]["maxPods"] == 4242
    assert "hunter" not in written(tmp_path / "ours")
    assert "4242" not in (tmp_path / "ours/hosts.yml").read_text()
    before = written(tmp_path / "ours")
    imported(tmp_path / "theirs", tmp_path / "ours", PASSWORDS)
    assert written(tmp_path / "ours") == before


def test_each_secret_keeps_its_password(tmp_path):
    other = ("other", VaultSecret(b"another"))
    contents = {
        "group_vars/all/a": encrypted("ansible_password: a"),
        "group_vars/all/b": encrypted("ansible_become_password: b", other),
    }
    imported(write(tmp_path / "theirs", {"hosts": HOSTS, **contents}), tmp_path / "ours", [*PASSWORDS, other])
    first, second = ((tmp_path / "ours/group_vars/all" / name).read_bytes() for name in ("vault.yml", "vault-2.yml"))
    assert yaml.safe_load(VaultLib(PASSWORDS).decrypt(first)) == {"vault_ansible_password": "a"}
    assert yaml.safe_load(VaultLib([other]).decrypt(second)) == {"vault_ansible_become_password": "b"}


def test_an_encrypted_inventory_stays_so(bring, tmp_path):
    _result, run = bring(hosts=encrypted(HOSTS), passwords=PASSWORDS)
    assert run.on("w1")["address"] == "10.9.0.2"
    assert "10.9.0.2" not in written(tmp_path / "ours")


@pytest.mark.parametrize("passwords", [[], [("default", VaultSecret(b"wrong"))]])
@pytest.mark.parametrize("name", ["inventory.ini", "group_vars/all/z.yml", "host_vars/w1"])
def test_an_encrypted_file_needs_its_password(bring, tmp_path, name, passwords):
    with pytest.raises(SlipwayError, match=f"{name} is encrypted. Give its password"):
        bring(passwords=passwords, **{name: encrypted("a: hunter2")})
    assert not (tmp_path / "ours").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    files = (path for path in (HERE / "shop").rglob("*") if path.is_file())
    saved = {path.relative_to(HERE / "shop"): path.read_text().replace("\n", "\r\n").encode(encoding) for path in files}
    imported(write(tmp_path / "theirs", saved), tmp_path / "one")
    imported(HERE / "shop", tmp_path / "another")
    assert written(tmp_path / "one") == written(tmp_path / "another")


@pytest.mark.parametrize(
    ("name", "content", "saying"),
    [
        ("inventory.ini", HOSTS + "w2 ansible_password hunter2 \n", "cannot read .*inventory.ini.*Expected key=value"),
        ("inventory.ini", HOSTS + "w2 ansible_password='hunter2\n", "cannot read .*inventory.ini"),
        ("inventory.ini", HOSTS + "[all:vars]\nhunter2\n", "cannot read .*inventory.ini"),
        ("inventory.ini", HOSTS + "[k8s_cluster:children]\ncalico_rr\n", "undefined group.*calico_rr"),
        ("more.yml", "all:\n  vars:\n    a: hunter2: b\n", r"cannot read .*more.yml.*\b3\b"),
        ("group_vars/kube_node.yml", "a: 1\nb: hunter2: c\n", r"kube_node.yml.*\b2\b"),
        ("inventory.ini", "[web]\na\n", "No host is in Kubespray's group"),
        ("host_vars/w1.yml", "kube_pods_subnet: 10.1.0.0/16", "slipway_pod_cidr, .* would differ between cp1 and w1"),
        ("hosts.yaml", "kube_node: {hosts: {node2: {ip: 10.9.0.2}}}", "node2 and w1 have the same address"),
        ("host_vars/w1.yml", "kube_override_hostname: cp1", "cp1 and w1 would have the same name"),
    ],
)
def test_a_source_with_a_fault_is_refused(bring, tmp_path, capfd, name, content, saying):
    with pytest.raises(SlipwayError, match=saying) as caught:
        bring(**{name: content})
    assert "hunter2" not in str(caught.value) + "".join(capfd.readouterr())
    assert not (tmp_path / "ours").exists()


def test_what_ansible_skips_is_told(bring):
    result, _run = bring(**{"more.yml": "kube_node:\n  host:\n    w2:\n"})
    assert any("Ansible warns of more.yml: Skipping unexpected key (host)" in each for each in result.advice)


def test_the_playbook(tmp_path):
    theirs = shutil.copytree(HERE / "shop", tmp_path / "theirs")
    more = {"secret.yml": encrypted("kubelet_max_pods: 424242"), "group_vars/all.yml": "stray: 1"}
    write(tmp_path, more)

    def play(folder, *options):
        settings = json.dumps({"slipway_foreign_inventory": "theirs", "slipway_output_dir": folder})
        given = ["-e", settings, "-e", "@secret.yml", "-vvv", "--diff", *options]
        status, said = ansible(tmp_path, "playbook", ROOT / "playbooks/import_inventory.yml", *given)
        assert "424242" not in said
        return status, said

    status, said = play("ours", "--check")
    assert (status, "+    slipway_pod_cidr: 10.50.0.0/16" in said, "stray" in said) == (0, True, False), said
    assert not (tmp_path / "ours/hosts.yml").exists()
    assert " changed=1 " in play("ours")[1]
    assert "424242" not in written(tmp_path / "ours")
    assert stat.S_IMODE((tmp_path / "ours/group_vars/all/vault.yml").stat().st_mode) == 0o600
    assert Run(tmp_path / "ours/hosts.yml", PASSWORDS).on("w1")["kubelet_config"]["maxPods"] == 424242
    assert " changed=0 " in play("ours")[1]
    (tmp_path / "ours/hosts.yml").write_text("mine")
    assert "with other content" in play("ours")[1]
    assert (tmp_path / "ours/hosts.yml").read_text() == "mine"
    assert "Choose another" in play("theirs")[1]
    assert not (theirs / "hosts.yml").exists()
