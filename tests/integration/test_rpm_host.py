"""A cluster with a host that is set up as RHEL is: dnf and no apt, NetworkManager, and a short secure_path."""

import os
import shlex

import pytest
from harness import rpms, workloads
from harness.inspection import existing
from harness.lab import LAB, call, eventually, restarted
from harness.rpms import spec
from labkit import debian

pytestmark = [pytest.mark.full, pytest.mark.skipif(os.geteuid() != 0, reason="needs root")]
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1")
VIRTUAL_IP = "172.30.0.200"
LIBRARIES = ("libip4tc2", "libip6tc2", "libnetfilter-conntrack3", "libnfnetlink0", "libnftnl11", "libnftables1")
IPSET = ("ipset", "libipset13t64")
ALTERNATIVES = "for n in ip ip6; do for v in '' -save -restore; do ln -s xtables-nft-multi ${n}tables$v; done; done"
LIKE_RHEL = r"""
set -e
rm /usr/bin/apt-get /etc/os-release; printf 'ID=sample\nVERSION_ID=10\n' > /etc/os-release
echo 'Defaults secure_path=/sbin:/bin:/usr/sbin:/usr/bin' > /etc/sudoers.d/path
mkdir -p /etc/yum.repos.d
printf '[base]\nname=base\nbaseurl=file:///srv/rpms\ngpgcheck=1\ngpgkey=file:///srv/rpms/key\n' > $_/base.repo
rpm --install --nosignature /srv/rpms/sample-release*
"""
MANAGE_ETH0 = r"""
set -e
printf '[keyfile]\nunmanaged-devices=interface-name:mine*\n' > /etc/NetworkManager/conf.d/mine.conf
address=$(ip -4 -brief address show eth0 | awk '{print $3}'); gateway=$(ip route show default | cut -d' ' -f3)
systemctl restart NetworkManager
nmcli connection add con-name lan type ethernet ifname eth0 ipv6.method disabled \
    ipv4.method manual ipv4.addresses $address ipv4.gateway $gateway ipv4.dns $gateway
nmcli connection up lan
"""
# Those that the lab's kernel can make stand in for the others, since only the name counts.
OTHERS = ("cni0", "flannel.1", "flannel-v6.1", "tunl0", "vxlan.calico", "hub-dummy0", "kube-ipvs0", "cali0123456789a")
OWN_CONFIG = "/etc/NetworkManager/conf.d/zz-slipway.conf"


def repackaged(name, debs, *lines, then=":"):
    """Debian's programs in an RPM."""
    unpack = [f"dpkg-deb --extract /srv/{each}_*.deb %{{buildroot}}" for each in debs]
    listing = "find . ! -type d | cut -c2- > /tmp/files"
    install = ["%install", *unpack, "cd %{buildroot}; rm -rf etc usr/share usr/lib/systemd", f"({then})", listing]
    return spec(name, "1", *lines).replace("%install\n%files", "\n".join([*install, "%files -f /tmp/files"]))


def repository():
    specs = [
        repackaged("netfilter-libs", LIBRARIES),
        repackaged("nftables", ["nftables"], "Requires: netfilter-libs"),
        repackaged(
            "iptables-nft",
            ["iptables"],
            *("Provides: iptables", "Requires: netfilter-libs"),
            then=f"cd usr/sbin; {ALTERNATIVES}",
        ),
        repackaged("ipset", IPSET, "Requires: netfilter-libs"),
        spec("sample-release", "10", "Provides: system-release(releasever) = 10"),
        spec("own-firewall", "1", "Requires: nftables"),
        *map(spec, ("haproxy", "keepalived", "openssl")),
    ]
    debs = debian.fetch() / "repository"
    sources = [next(debs.glob(f"{name}_*.deb")) for name in (*LIBRARIES, *IPSET, "iptables", "nftables")]
    return rpms.repository("node-rpms", specs, sources=sources)


def debs(*packages):
    return rpms.debs_for(debian.fetch() / "root", *packages)


def send(host, folder, target):
    unpack = shlex.join([LAB, "ssh", host, f"mkdir {target}; tar --extract --directory {target}"])
    call("bash", "-o", "pipefail", "-c", f"tar --create --directory {shlex.quote(str(folder))} . | {unpack}")


def add_network_manager(lab, host, *more):
    send(host, debs("network-manager", *more), "/srv/debs")
    lab.ssh(host, "DEBIAN_FRONTEND=noninteractive dpkg --skip-same-version --install /srv/debs/*.deb")
    lab.ssh(host, "bash -s", stdin=MANAGE_ETH0)


def states(lab, host):
    return dict(line.split(":") for line in lab.ssh(host, "nmcli --terse --fields DEVICE,STATE device").splitlines())


def managed(lab, host):
    return {name for name, state in states(lab, host).items() if state != "unmanaged"} - {"lo"}


def installed_rpms(lab):
    return set(lab.ssh("w1", "rpm --query --all --queryformat '%{NAME} '").split()) - {"gpg-pubkey"}


def test_a_kernel_whose_list_lacks_a_module_is_refused(lab):
    listing = "printf 'kernel/%s.ko\\n' overlay br_netfilter veth nf_tables nft_compat xt_conntrack"
    listing += " ip_set xt_set xt_physdev xt_NFLOG xt_limit"
    lab.ssh("w1", f"folder=/lib/modules/$(uname -r); mkdir -p $folder; {listing} > $folder/modules.builtin")
    try:
        if existing(lab, "w1", "/sys/module/xt_comment"):
            pytest.skip("needs a machine that has not loaded the module xt_comment")
        lab.fail("site", saying=["Nothing was changed", "lacks xt_comment, which a node needs"])
        assert not existing(lab, "w1", "/var/lib/slipway")
    finally:
        lab.ssh("w1", "rm -r /lib/modules/$(uname -r)")


def test_it_makes_a_bundle_and_becomes_a_node_from_it(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    add_network_manager(lab, "w1", "dnf", "rpm")
    send("w1", repository(), "/srv/rpms")
    lab.ssh("w1", "bash -s", stdin=LIKE_RHEL)
    (folder / "hook.sh").write_text("command -v ctr > /run/found\n")
    lab.arrange(control_plane=["cp1"], loadbalance=["cp1"], worker=["w1"])
    lab.set(images=[lab.artifact("pause.tar"), lab.artifact("busybox.tar")], virtual_ip=VIRTUAL_IP)
    made = lab.play("bundle", bundle_file=str(folder / "bundle.tar"))
    assert installed_rpms(lab) == {"sample-release"}

    lab.ssh("w1", "mv /srv/rpms /srv/away; rm -r /var/cache/dnf")
    lab.set(bundle=str(folder / "bundle.tar"))
    lab.play("site", hooks=[{"script": str(folder / "hook.sh"), "type": "prehook", "operations": ["deploy"]}])
    for_policies = ["ipset"] * lab.enforces_policies
    assert installed_rpms(lab) == {"sample-release", "iptables-nft", "nftables", "netfilter-libs", *for_policies}
    assert lab.ssh("w1", "cat /run/found") == "/usr/local/bin/ctr"
    workloads.prove_pods(lab, "w1", "cp1")
    assert "The bundle lacks python3-kubernetes" in made.text


def test_network_manager_leaves_the_pods_interfaces_and_the_operators_list_alone(lab):
    names = " ".join([*OTHERS, "mine0", "other0"])
    lab.ssh("w1", f"for name in {names}; do ip link add $name up type bridge; ip address add 192.0.2.1 dev $name; done")
    eventually(lambda: "other0" in managed(lab, "w1"), "NetworkManager takes up an interface")
    assert {"slipway0", *OTHERS} <= states(lab, "w1").keys()
    assert managed(lab, "w1") == {"eth0", "other0"}
    lab.ssh("w1", f"for name in {names}; do ip link delete $name; done")


def test_a_live_node_is_taken_from_it_with_no_restart(lab):
    add_network_manager(lab, "cp1")
    eventually(lambda: "slipway0" in managed(lab, "cp1"), "NetworkManager takes up the bridge")
    before, bridge = lab.pids("cp1", "w1"), lab.ssh("cp1", "ip -4 -brief address show slipway0")
    assert lab.play("site").changed - {"localhost"} == {"cp1"}
    assert managed(lab, "cp1") == {"eth0"}
    assert lab.ssh("cp1", "ip -4 -brief address show slipway0") == bridge
    assert not restarted(before, lab.pids("cp1", "w1"))
    workloads.reaches(lab, "client", "server")


def test_routes_and_the_virtual_address_return_after_it_has_flushed_them(lab):
    for host in ("cp1", "w1"):
        flushing = "systemctl restart NetworkManager; nmcli connection up lan >/dev/null; ip route show proto 211"
        paused = "systemctl kill --signal={} slipway-routes"
        assert lab.ssh(host, f"set -e; {paused.format('STOP')}; {flushing}; {paused.format('CONT')}") == ""
    eventually(lambda: VIRTUAL_IP in lab.ssh("cp1", "ip address show eth0"), "the virtual address")
    workloads.reaches(lab, "client", "server")
    assert not lab.play("site").changed


def test_cleanup_succeeds_and_leaves_the_packages_that_the_operators_need(lab):
    lab.ssh("w1", "rpm --install --nosignature /srv/away/own-firewall*")
    lab.play("cleanup", confirm="slipway")
    assert installed_rpms(lab) == {"sample-release", "own-firewall", "nftables", "netfilter-libs"}
    # NetworkManager uses the library that came with nftables.
    listing = lab.ssh("cp1", "dpkg-query --show --showformat='${db:Status-Abbrev}${Package}\n'").splitlines()
    assert {"ii libjansson4", "ii network-manager"} <= set(listing)
    assert not {"ii nftables", "ii iptables", "ii haproxy"} & set(listing)
    for host in ("cp1", "w1"):
        assert not existing(lab, host, OWN_CONFIG, "/var/lib/slipway")
        lab.ssh(host, "ip link add cni0 up type bridge; ip address add 192.0.2.1 dev cni0")
        eventually(lambda host=host: "cni0" in managed(lab, host), "NetworkManager has forgotten Slipway's list")
