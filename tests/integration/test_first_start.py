"""The short cuts of a new node: one transaction of packages, units that start together, a program hashed once."""

import pytest
from harness.inspection import assert_as_portrayed, portrait
from harness.lab import restarted

pytestmark = pytest.mark.full

# With one API server, no node would have HAProxy.
LAB_OPTIONS = ("--control-plane", "2", "--workers", "1")
HOSTS = ("cp1", "cp2", "w1")
PROXY = "/usr/local/bin/kube-proxy"


@pytest.fixture(scope="module", autouse=True)
def bare(lab):
    return {host: portrait(lab, host) for host in HOSTS}


def test_a_unit_that_is_awaited_late_is_blamed_and_the_next_run_finishes(lab):
    run = lab.fail("site", saying=["worker: kube-proxy does not stay running"], kube_proxy_args={"v": "loud"})
    assert "Last log lines of kube-proxy" in run.text
    assert lab.ssh("w1", "systemctl is-active slipway-routes") == "active"
    lab.play("site")
    assert not lab.play("site").changed


def test_one_transaction_has_brought_all_packages_and_started_none_of_their_services(lab):
    for host in HOSTS:
        assert lab.ssh(host, "grep -c ^Start-Date /var/log/apt/history.log") == "1"
        assert lab.ssh(host, "systemctl is-enabled haproxy", check=False) == "disabled"
        assert not lab.ssh(host, "journalctl --quiet --unit haproxy.service")
        assert "packages-for" not in lab.ssh(host, "ls /var/lib/slipway/ledger")


def test_a_program_that_was_edited_in_place_and_started_is_replaced_and_restarted(lab):
    note = lab.ssh("w1", "cat /run/slipway/kube-proxy.started.program").split()
    assert note[0] == lab.ssh("w1", f"stat -Lc %d:%i:%s:%.9Y:%.9Z {PROXY}")
    # The last bytes are of the table of sections, which no loader reads.
    edit = f"printf evil | dd of={PROXY} bs=1 seek=$(($(stat -c %s {PROXY}) - 4)) conv=notrunc"
    keeping_time = f"touch -r {PROXY} /run/was; {edit}; touch -r /run/was {PROXY}"
    lab.ssh("w1", f"systemctl stop kube-proxy; {keeping_time}; systemctl start kube-proxy")
    edited = lab.ssh("w1", f"sha256sum {PROXY}")
    assert note[1] not in edited and edited in lab.ssh("w1", "cat /run/slipway/kube-proxy.started")
    before = lab.pids(*HOSTS)
    lab.play("site")
    assert restarted(before, lab.pids(*HOSTS)) == {("w1", "kube-proxy")}
    assert f"{note[1]}  {PROXY}" in lab.ssh("w1", "cat /run/slipway/kube-proxy.started")


def test_a_component_takes_its_own_packages_along(lab):
    if not lab.enforces_policies:
        pytest.skip("needs kube-router")
    lab.play("site", network_policy=False)
    installed = lab.ssh("w1", "dpkg-query --show --showformat='${Package} '").split()
    assert {"iptables", "haproxy"} <= set(installed) and not [name for name in installed if "ipset" in name]


def test_a_cleanup_returns_the_hosts_to_bare(lab, bare):
    lab.play("cleanup", confirm="slipway")
    assert_as_portrayed(lab, bare)
