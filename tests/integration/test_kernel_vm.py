"""Modules, and sysctls outside `net`, which need a kernel of the host's own. The step runs alone, with no cluster."""

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.steps import KERNEL
from harness import steps, vms
from harness.inspection import existing
from harness.lab import eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "0", "--vms", "1")
# The second comes with a module that is listed, and the third with one that is not.
SYSCTLS = {"vm.swappiness": "7", "net.sctp.rto_min": "900", "net.netfilter.nf_conntrack_generic_timeout": "500"}
LOADED = "cut -d' ' -f1 /proc/modules | grep -x -e sctp -e dummy"


def setting(sysctls, modules):
    return steps.call(KERNEL, sysctls=[list(pair) for pair in sysctls.items()], modules=modules)


def values(lab):
    return dict(zip(SYSCTLS, lab.ssh("vm1", f"sysctl --values {' '.join(SYSCTLS)}").split(), strict=True))


def test_modules_that_cannot_be_loaded_are_refused(lab):
    lab.ssh("vm1", "echo 'install dummy /bin/false' > /etc/modprobe.d/baseline.conf")
    lab.entries["vm1"]["slipway_kernel_modules"] = ["sctp", "dummy", "dumy"]
    lab.arrange(control_plane=["cp1"], etcd=["vm1"])
    saying = ["2 problems", "has dumy, which the kernel 6", "has dummy, which /etc/modprobe.d/baseline.conf keeps"]
    lab.fail("site", "--check", saying=saying)


def test_a_first_attempt_that_fails_leaves_nothing(lab, task):
    before = lab.ssh("vm1", "sysctl vm.swappiness")
    with pytest.raises(AssertionError, match=r"(?s)the module dummy cannot be loaded.*removed again"):
        task("vm1", *setting({"vm.swappiness": "7"}, ["dummy"]))
    assert lab.ssh("vm1", "sysctl vm.swappiness") == before
    assert not existing(lab, "vm1", "/etc/{sysctl.d,modules-load.d,systemd/system}/*slipway*")


def test_modules_come_first_and_all_lasts_over_a_reboot_until_it_is_taken_off(lab, task):
    before = lab.ssh("vm1", "sysctl --values vm.swappiness")
    assert not lab.ssh("vm1", LOADED, check=False)
    assert task("vm1", *setting(SYSCTLS, ["sctp"]))
    assert (values(lab), lab.ssh("vm1", LOADED)) == (SYSCTLS, "sctp")
    vms.reboot_itself(lab, "vm1")
    eventually(lambda: lab.ssh("vm1", "systemctl is-active slipway-kernel"), "the unit has run", vms.SECONDS)
    assert (values(lab), lab.ssh("vm1", LOADED)) == (SYSCTLS, "sctp")
    assert task("vm1", *setting({}, []))
    assert list(values(lab).values()) == [before, "1000", "600"]
    assert lab.ssh("vm1", LOADED) == "sctp"
