"""The agent that sets sysctls, on the real kernel. It has a network namespace of its own, and sets nothing else."""

import json
import subprocess
import sys

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.agents import tuning
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import kernel

TTL, PORTS, RESERVED = (f"net.ipv4.ip_{name}" for name in ("default_ttl", "local_port_range", "local_reserved_ports"))


class Namespace:
    def __init__(self, pid, folder):
        self._enter, self.folder = ["nsenter", f"--net=/proc/{pid}/ns/net"], folder

    def run(self, sysctls, *words):
        """What the agent complains of."""
        places = {name: str(self.folder / name) for name in ("earlier", "needed")}
        settings = self.folder / "settings.json"
        settings.write_text(json.dumps({"sysctls": list(sysctls.items()), "modules": [], **places}))
        start = f"import runpy; runpy.run_path({tuning.__file__!r})['main']()"
        command = [*self._enter, sys.executable, "-I", "-c", start, settings, *words]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert bool(done.returncode) == bool(done.stderr)
        return done.stderr

    def read(self, *names):
        texts = (subprocess.check_output([*self._enter, "cat", tuning.path_of(name)], text=True) for name in names)
        return [" ".join(text.split()) for text in texts]

    def write(self, name, value):
        subprocess.run([*self._enter, "sh", "-c", 'echo "$0" > "$1"', value, tuning.path_of(name)], check=True)


@pytest.fixture
def net(tmp_path):
    command = ["unshare", "--net", "sh", "-c", f"test -w {tuning.path_of(TTL)} && echo ready && read -r _"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        if holder.stdout.readline() != "ready\n":
            pytest.skip("this needs the right to make a network namespace")
        yield Namespace(holder.pid, tmp_path)


def test_an_entry_that_is_taken_off_gets_the_value_from_before_the_first_change(net):
    before = net.read(TTL, PORTS, RESERVED)
    assert net.run({TTL: "70", PORTS: "20000 60000", RESERVED: "8081,8080,9000"}) == ""
    assert net.read(TTL, PORTS, RESERVED) == ["70", "20000 60000", "8080-8081,9000"]
    assert net.run({TTL: "0x50"}) == ""
    assert net.read(TTL, PORTS, RESERVED) == ["80", *before[1:]]
    assert net.run({TTL: "0x50"}, "undo") == ""
    assert (net.read(TTL), (net.folder / "earlier").exists()) == (before[:1], False)


def test_a_bad_entry_is_named_and_does_not_cost_the_others(net):
    before = net.read(TTL, PORTS)
    assert net.run({TTL: "999", "net.ipv4.nothing": "1", PORTS: "20000 60000"}).splitlines() == [
        "Error: the kernel has no sysctl net.ipv4.nothing",
        f"Error: the kernel rejects {TTL} = 999: Invalid argument",
    ]
    assert net.read(TTL, PORTS) == [before[0], "20000 60000"]
    assert (net.run({}, "undo"), net.read(TTL, PORTS)) == ("", before)


def test_a_value_that_the_kernel_takes_for_another_fails_and_can_be_undone(net):
    before = net.read(TTL)
    assert f"the kernel makes 8 of {TTL} = 010" in net.run({TTL: "010"})
    assert (net.run({}), net.read(TTL)) == ("", before)


def test_what_a_node_needs_or_another_has_set_since_is_not_put_back(net):
    net.write("net.ipv4.ip_forward", "0")
    net.run({"net.ipv4.ip_forward": "1", TTL: "70"})
    (net.folder / "needed").write_text("net.ipv4.ip_forward = 1\n")
    net.write(TTL, "90")
    assert (net.run({}), net.read("net.ipv4.ip_forward", TTL)) == ("", ["1", "90"])


def test_a_repair_does_not_take_the_drifted_value_for_the_earlier_one(net):
    before = net.read(TTL)
    net.run({TTL: "70"})
    net.write(TTL, "90")
    assert (net.run({TTL: "70"}), net.read(TTL)) == ("", ["70"])
    assert (net.run({}), net.read(TTL)) == ("", before)


def test_only_files_that_are_applied_after_slipways_are_rivals(tmp_path):
    (tmp_path / "etc/sysctl.d").mkdir(parents=True)
    (tmp_path / "etc/sysctl.d/99-early.conf").write_text("vm.swappiness = 1\n")
    (tmp_path / "etc/sysctl.conf").write_text("net/ipv4/tcp_rmem = 1 2 3\nfs.file-max = 9\n#vm.swappiness = 2\n")
    found = kernel.later_settings(False, str(tmp_path), ["vm.swappiness", "net.ipv4.tcp_rmem"])
    assert found == {"net.ipv4.tcp_rmem": [f"{tmp_path}/etc/sysctl.conf", "1 2 3"]}
