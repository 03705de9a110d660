"""What only a kernel of its own can show: a virtual machine as a worker, beside a cluster of one container."""

import pytest
from harness import hubs, mirrors, vms, workloads
from harness.inspection import existing
from harness.lab import LAB, call, eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "0", "--vms", "1")
GATEWAY = "172.30.0.1"
PROFILE = "cri-containerd.apparmor.d (enforce)"
SYSCTLS = "sysctl --values net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables"
KERNEL = "sysctl net.ipv4.ip_forward vm.overcommit_memory kernel.panic; swapon --noheadings --show=NAME"


@pytest.fixture(scope="module")
def bare(lab):
    assert lab.ssh("vm1", "stat --file-system --format=%T /sys/fs/cgroup") == "cgroup2fs"
    assert not modules(lab)
    assert "nameserver 127.0.0.53" in lab.ssh("vm1", "cat /etc/resolv.conf")
    kernel = lab.ssh("vm1", KERNEL)
    assert "ip_forward = 0" in kernel
    assert "/dev/vdb" in kernel
    return kernel


@pytest.fixture(scope="module")
def joined(lab, bare):
    lab.arrange(control_plane=["cp1"], worker=["cp1", "vm1"])
    lab.set(task_timeout=vms.SECONDS)
    lab.play("site")
    workloads.start_pod(lab, "server", "cp1")
    vms.start_pod(lab, "first", "vm1")


def modules(lab):
    return set(lab.ssh("vm1", "cut -d' ' -f1 /proc/modules").split()) & {"overlay", "br_netfilter"}


def assert_prepared(lab):
    assert modules(lab) == {"overlay", "br_netfilter"}
    assert lab.ssh("vm1", SYSCTLS).split() == ["1", "1"]
    assert not lab.ssh("vm1", "swapon --show")


def test_it_joins_and_its_pod_talks_to_another_node(lab, joined):
    assert_prepared(lab)
    vms.assert_talks(lab, "first")
    assert vms.inside(lab, "first", "cat /sys/fs/cgroup/memory.max") == "max"


def test_pods_are_confined_by_apparmor(lab, joined):
    assert vms.inside(lab, "first", "cat /proc/1/attr/current") == PROFILE


def test_pods_get_the_servers_behind_systemd_resolved(lab, joined):
    vms.start_pod(lab, "resolving", "vm1", dnsPolicy="Default")
    assert vms.inside(lab, "resolving", "grep nameserver /etc/resolv.conf") == f"nameserver {GATEWAY}"
    lab.kubectl("delete", "pod", "resolving", "--wait=false")


def test_it_does_so_again_after_a_reboot_with_no_run(lab, joined):
    vms.reboot_itself(lab, "vm1")
    vms.start_pod(lab, "second", "vm1")
    vms.assert_talks(lab, "second")
    assert_prepared(lab)
    assert vms.inside(lab, "second", "cat /proc/1/attr/current") == PROFILE
    assert not lab.play("site", "--check").changed


@hubs.needs_real
def test_the_hub_makes_its_dummy_interface(lab, joined, tmp_path_factory):
    releases = mirrors.copy_of_releases(lab, tmp_path_factory.mktemp("edge") / "releases")
    mirrors.add_yurthub(releases, hubs.program(["vm1"]))
    lab.set(bundle=str(releases), yurthub_timeout=vms.SECONDS)
    lab.play("convert", nodes="vm1")
    assert "169.254.2.1" in lab.ssh("vm1", "ip -brief address show type dummy | grep hub-dummy0")
    assert lab.ssh("vm1", "grep -rh forward /etc/coredns").split()[:3] == ["forward", ".", GATEWAY]
    vms.start_pod(lab, "third", "vm1")
    vms.assert_talks(lab, "third")
    assert vms.inside(lab, "third", "echo $KUBERNETES_SERVICE_HOST") == "169.254.2.1"
    vms.inside(lab, "third", "nc -w 20 $KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT < /dev/null")


def test_without_apparmors_parser_pods_run_and_the_operator_is_told(lab, joined):
    lab.ssh("vm1", "mv /usr/sbin/apparmor_parser /root; systemctl restart containerd")
    vms.start_pod(lab, "unconfined", "vm1")
    assert vms.inside(lab, "unconfined", "cat /proc/1/attr/current") == "unconfined"
    assert "vm1: the kernel has AppArmor, but" in lab.play("site", "--check").text


def test_cleanup_gives_the_kernel_back(lab, bare, joined):
    lab.play("cleanup", confirm="slipway")
    assert lab.ssh("vm1", KERNEL) == bare
    assert [line.split()[0] for line in lab.ssh("vm1", "ip -brief link").splitlines()] == ["lo", "eth0"]
    assert not existing(lab, "vm1", "/var/lib/{slipway,kubelet,containerd}", "/etc/kubernetes", "/usr/local/bin/*")
    assert not lab.ssh("vm1", "find /sys/fs/cgroup -name 'kubepods*'")


def test_the_lab_cuts_reboots_and_replaces_it(lab):
    lab.ssh("vm1", "touch /root/mine")
    lab.power("cut", "vm1")
    assert call(LAB, "ssh", "vm1", "true", check=False).returncode == 255
    lab.power("heal", "vm1")
    before = vms.boot_id(lab, "vm1")
    lab.power("reboot", "vm1")
    assert vms.boot_id(lab, "vm1") != before
    assert existing(lab, "vm1", "/root/mine")
    lab.power("stop", "vm1")
    assert "is stopped" in call(LAB, "cut", "vm1", check=False).stderr
    lab.power("replace", "vm1")
    assert not existing(lab, "vm1", "/root/mine")
    eventually(lambda: lab.ssh("vm1", "systemctl is-system-running") == "running", "no unit has failed")
