import ipaddress
import shlex

import pytest
import yaml
from labkit import cli, entry, inventory, topology, vm
from labkit.layout import Lab
from labkit.shell import LabError
from labkit.topology import KINDS, Topology


def written(clone, ip_family="ipv4", **counts):
    lab = Lab(clone)
    inventory.write(lab, Topology(counts, ip_family), {"slipway_etcd_version": "3.10"})
    variables = yaml.safe_load((lab.inventory.parent / "group_vars/all/lab.yml").read_text())
    return yaml.safe_load(lab.inventory.read_text())["all"], variables


def test_a_lone_host_is_control_plane_and_worker(tmp_path):
    everyone, _ = written(tmp_path, control_plane=1, worker=0, etcd=0)
    only_cp1 = {"hosts": {"cp1": {"ansible_host": "172.30.0.11"}}}
    assert everyone["children"] == {"control_plane": only_cp1, "worker": only_cp1}


@pytest.mark.parametrize(
    ("balancers", "ip_family", "expected"),
    [(1, "ipv4", None), (2, "ipv4", "172.30.0.200"), (2, "dual", "172.30.0.200"), (3, "ipv6", "fd00:172:30::200")],
)
def test_a_virtual_address_needs_two_balancers(tmp_path, balancers, ip_family, expected):
    _, variables = written(tmp_path, ip_family, control_plane=1, loadbalance=balancers)
    assert variables.get("slipway_virtual_ip") == expected


def test_versions_and_odd_paths_survive_yaml(tmp_path):
    clone = tmp_path / "my: clöne #1"
    everyone, variables = written(clone, control_plane=1)
    assert variables["slipway_etcd_version"] == "3.10"
    assert variables["slipway_output_dir"] == f"{clone}/.lab/out"
    assert f"{clone}/.lab/ssh/config" in shlex.split(everyone["vars"]["ansible_ssh_args"])


def test_the_largest_lab_has_distinct_addresses_below_the_free_range():
    largest = Topology({kind.key: len(kind.numbers) for kind in KINDS}, "ipv4")
    addresses = [ipaddress.ip_address(largest.addresses(host.number)[0]) for host in largest.hosts]
    assert len(set(addresses)) == len(addresses)
    assert all(1 < address.packed[-1] < 200 for address in addresses)


def test_an_unknown_host_is_refused_with_the_known_ones(tmp_path):
    Topology({"control_plane": 1, "spare": 1}, "ipv4").save(tmp_path / "topology.json")
    with pytest.raises(LabError, match="no host w1; this lab has cp1, spare1"):
        topology.load(tmp_path / "topology.json").host("w1")


def test_clones_do_not_share_names(tmp_path):
    assert Lab(tmp_path / "a/slipway").name != Lab(tmp_path / "b/slipway").name


@pytest.mark.parametrize("option", ["--control-plane=0", "--workers=-1", "--workers=100", "--etcd=three"])
def test_impossible_counts_are_refused(option, capsys):
    with pytest.raises(SystemExit):
        cli.parse(["up", option])
    assert "is not a number from" in capsys.readouterr().err


@pytest.mark.parametrize("words", [["--help"], ["exec", "pod", "--", "ls", "-l"], ["--", "-x"]])
def test_run_leaves_the_commands_arguments_alone(words):
    assert cli.parse(["run", "kubectl", *words]).command_line == ["kubectl", *words]


def test_run_drops_proxies_and_keeps_the_callers_forks(tmp_path):
    inherited = {"PATH": "/bin", "HTTPS_PROXY": "x", "http_proxy": "x", "PYTHONDONTWRITEBYTECODE": "1"}
    environment = entry.environment_for_run(Lab(tmp_path), {**inherited, "ANSIBLE_FORKS": "2"})
    assert environment.keys() == {"PATH", "ANSIBLE_FORKS", "ANSIBLE_INVENTORY", "KUBECONFIG"}
    assert environment["ANSIBLE_FORKS"] == "2"
    assert environment["PATH"].startswith(f"{tmp_path}/.venv/bin:{tmp_path}/.lab/bin:/bin")


def test_virtual_machines_are_workers_beside_the_containers(tmp_path):
    everyone, _ = written(tmp_path, control_plane=1, worker=1, vm=2)
    addresses = {name: host["ansible_host"] for name, host in everyone["children"]["worker"]["hosts"].items()}
    assert addresses == {"w1": "172.30.0.101", "vm1": "172.30.0.2", "vm2": "172.30.0.3"}


def test_a_replaced_host_is_of_the_labs_release_and_kind(tmp_path):
    made = Topology({"control_plane": 1, "vm": 1}, "ipv4", "testing", selinux=True)
    made.save(tmp_path / "topology.json")
    loaded = topology.load(tmp_path / "topology.json")
    assert loaded == made
    assert [host.virtual for host in loaded.hosts] == [False, True]


def test_selinux_is_refused_without_a_virtual_machine(capsys):
    with pytest.raises(SystemExit):
        cli.parse(["up", "--selinux"])
    assert "--selinux needs --vms" in capsys.readouterr().err


def test_kvm_needs_the_device_and_a_processor_for_it(tmp_path):
    assert vm.has_kvm("flags\t\t: fpu vmx sse\n", tmp_path)
    assert not vm.has_kvm("flags\t\t: fpu svm sse\n", tmp_path / "kvm")
    assert not vm.has_kvm("flags\t\t: fpu hypervisor\nbugs\t\t: vmx\n", tmp_path)


def test_the_labs_variables_pass_through_sudo(tmp_path, monkeypatch):
    started = []
    for name, value in {"XDG_CACHE_HOME": tmp_path, "PATH": "/bin", "LAB_PROGRAMS": "a", "LAB_VERSIONS": "b c"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(entry.os, "geteuid", lambda: 1000)
    monkeypatch.setattr(entry.os, "umask", lambda _: 0)
    monkeypatch.setattr(entry.shutil, "which", lambda name: name)
    monkeypatch.setattr(entry, "_become", lambda *arguments: started.extend(arguments))
    entry.become_root(["lab", "up"])
    (sudo, preserved, *_), environment = started
    assert sudo == "sudo"
    assert {"LAB_PROGRAMS", "LAB_VERSIONS"} <= set(preserved.removeprefix("--preserve-env=").split(","))
    assert environment["LAB_VERSIONS"] == "b c"
