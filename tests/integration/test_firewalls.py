"""Rules that are in effect but not permanent outlive every change that Slipway makes to a firewall."""

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.steps import OPEN_PORTS
from harness import steps
from harness.lab import eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "0")
INSTALL = "apt-get -qq update; DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends"
PERMANENT = """
set -e
systemctl start firewalld
firewall-cmd --permanent --new-ipset=bans --type=hash:ip
firewall-cmd --permanent --new-ipset=brief --type=hash:net --option=timeout=900
firewall-cmd --permanent --zone=work --add-source=192.0.2.20
"""
PASSING = """
set -e
firewall-cmd --add-rich-rule='rule family=ipv4 source address=192.0.2.1 reject'
firewall-cmd --add-rich-rule='rule family=ipv6 source address=2001:db8::2 drop' --timeout=900
firewall-cmd --ipset=bans --add-entry=192.0.2.3
firewall-cmd --ipset=brief --add-entry=192.0.2.4/30
firewall-cmd --direct --add-chain ipv4 filter direct-bans
firewall-cmd --direct --add-rule ipv4 filter INPUT 0 -m set --match-set bans src -j direct-bans
firewall-cmd --direct --add-passthrough ipv4 -A INPUT -s 192.0.2.9 -j DROP
firewall-cmd --zone=drop --add-interface=eth7
firewall-cmd --zone=block --change-source=192.0.2.20
firewall-cmd --remove-service=dhcpv6-client
firewall-cmd --policy=allow-host-ipv6 --add-port=99/tcp
iptables -N f2b; iptables -A f2b -s 192.0.2.10 -m comment --comment 'a ban' -j DROP; iptables -I INPUT -j f2b
"""
IN_EFFECT = """
firewall-cmd --list-all-zones; firewall-cmd --list-all-policies; firewall-cmd --info-ipset=bans
firewall-cmd --direct --get-all-rules; firewall-cmd --direct --get-all-passthroughs
(nft list set inet firewalld brief || ipset list brief) 2>&1 | grep -o 192.0.2.4/30
iptables-save | grep -e ^-A
"""
OPEN = {"firewall": "firewalld", "ports": ["6443/tcp"], "trusted": ["10.244.0.0/16"]}


def opening(arguments):
    return steps.call(OPEN_PORTS, **arguments)


def in_effect(lab):
    return lab.ssh("cp1", "bash -s", stdin=IN_EFFECT).splitlines()


@pytest.fixture(scope="module")
def firewalld(lab):
    lab.ssh("cp1", f"{INSTALL} firewalld ipset iptables nftables ufw")
    lab.ssh("cp1", "bash -s", stdin=PERMANENT)


@pytest.mark.parametrize("backend", ["iptables", "nftables"])
def test_what_is_in_effect_in_firewalld_stays(lab, task, firewalld, backend):
    lab.ssh("cp1", f"sed -i '/^FirewallBackend/s/=.*/={backend}/' /etc/firewalld/firewalld.conf")
    lab.power("reboot", "cp1")
    eventually(lambda: lab.ssh("cp1", "firewall-cmd --state"), "firewalld runs")
    lab.ssh("cp1", "bash -s", stdin=PASSING)
    before = in_effect(lab)
    assert "192.0.2.4/30" in before
    for ports in (["6443/tcp"], ["53/udp", "80-90/tcp"]):
        assert task("cp1", *opening({**OPEN, "ports": ports}))
        assert sorted(lab.ssh("cp1", "firewall-cmd --policy=slipway-host --list-ports").split()) == ports
        assert set(before) - set(in_effect(lab)) == set()
    assert task("cp1", *opening({"state": "absent"}))
    after = in_effect(lab)
    assert (set(after) ^ set(before), len(after)) == (set(), len(before))


def test_a_ban_still_ends_when_it_was_to(lab, task):
    lab.ssh("cp1", "firewall-cmd --add-rich-rule='rule family=ipv4 source address=192.0.2.77 drop' --timeout=20")
    task("cp1", *opening(OPEN))
    assert "192.0.2.77" in lab.ssh("cp1", "firewall-cmd --list-rich-rules")
    eventually(lambda: "192.0.2.77" not in lab.ssh("cp1", "firewall-cmd --list-rich-rules"), "the ban ends", 40)


def test_the_unit_reloads_nothing_once_firewalld_has_read_the_files(lab):
    handle = "nft --handle list table inet firewalld | head -1"
    before = lab.ssh("cp1", handle)
    lab.ssh("cp1", "systemctl restart slipway-firewalld")
    assert lab.ssh("cp1", handle) == before
    lab.ssh("cp1", "firewall-cmd --reload")
    assert lab.ssh("cp1", handle) != before


def test_what_cannot_be_put_back_is_named_and_stays(lab, task):
    task("cp1", *opening({"state": "absent"}))
    lab.ssh("cp1", "firewall-cmd --permanent --delete-ipset=brief")
    with pytest.raises(AssertionError, match="would drop what is in effect: ipsets/brief"):
        task("cp1", *opening(OPEN))
    assert "brief" in lab.ssh("cp1", "firewall-cmd --get-ipsets")
    lab.ssh("cp1", "firewall-cmd --reload")
    task("cp1", *opening(OPEN))
    assert "slipway" in lab.ssh("cp1", "firewall-cmd --get-zones")


def test_a_rule_in_ufws_chains_stays(lab, task):
    lab.ssh("cp1", "systemctl stop firewalld; ufw allow 22/tcp; ufw --force enable")
    lab.ssh(
        "cp1", "iptables -I ufw-user-input -s 192.0.2.1 -j DROP; ip6tables -A ufw6-user-input -s 2001:db8::1 -j DROP"
    )
    rules = "iptables -S; ip6tables -S"
    before = lab.ssh("cp1", rules)
    for port in ("6443", "8080"):
        assert task("cp1", *opening({**OPEN, "firewall": "ufw", "ports": [f"{port}/tcp"]}))
        now = lab.ssh("cp1", rules)
        assert set(before.splitlines()) < set(now.splitlines())
        assert [each for each in ("6443", "8080") if each in now] == [port]
    assert task("cp1", *opening({"state": "absent"}))
    assert lab.ssh("cp1", rules) == before
