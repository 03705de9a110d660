"""Hosts that ran another Kubernetes, Docker or a hardening baseline."""

import json

import pytest
from harness import workloads
from harness.inspection import assert_as_portrayed, existing, found, portrait
from harness.lab import eventually

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1")
HOSTS = ("cp1", "w1")
INSTALL = "apt-get -qq update; DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends"
CALICO = json.dumps({"cniVersion": "0.3.1", "name": "k8s-pod-network", "plugins": [{"type": "calico"}]})
KUBEADM = r"printf '[Service]\nExecStart=\nExecStart=/usr/bin/kubelet\n'"
DROP_IN = "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf"
NFTABLES = """table inet baseline {
  chain passing {
    type filter hook forward priority 0; policy drop
    ct state vmap { established : accept, invalid : drop }
    iifname "docker0" accept
    oifname "docker0" accept
  }
}"""
# Host, what it has, what the refusal says, and the way out.
PASTS = [
    (
        "w1",
        f"mkdir -p /etc/cni/net.d; echo '{CALICO}' > /etc/cni/net.d/10-calico.conflist",
        "w1: /etc/cni/net.d/10-calico.conflist comes before the cluster's 10-slipway.conflist",
        "rm -r /etc/cni",
    ),
    (
        "w1",
        f"mkdir $(dirname {DROP_IN}); {KUBEADM} > {DROP_IN}",
        f"w1: {DROP_IN} applies to kubelet.service and sets ExecStart",
        f"rm {DROP_IN}",
    ),
    (
        "w1",
        "ip link add cni0 type bridge; ip address add 10.244.3.1/24 dev cni0; ip link set cni0 up",
        "the interface cni0 is left from an earlier cluster. Run `ip link delete cni0`",
        "ip link delete cni0",
    ),
    (
        "w1",
        f"echo '{NFTABLES}' | nft --file -",
        "`policy drop in the chain passing` in `nft -a list table inet baseline`",
        "nft delete table inet baseline",
    ),
    (
        "w1",
        "iptables-legacy -P FORWARD DROP",
        "`-P FORWARD DROP` in `iptables-legacy -S`",
        "iptables-legacy -P FORWARD ACCEPT",
    ),
    (
        "w1",
        "iptables-legacy -N KUBE-SERVICES",
        "w1: `iptables-legacy-save` shows the KUBE- chains",
        "iptables-legacy -X KUBE-SERVICES",
    ),
    (
        "w1",
        "iptables -A INPUT -m state --state ESTABLISHED -j ACCEPT; iptables -A INPUT -i lo -j ACCEPT;"
        "iptables -A INPUT -p tcp --dport 22 -j ACCEPT; iptables -A INPUT -j REJECT --reject-with icmp-host-prohibited",
        "drops port 10250/tcp from cp1. The cause is `-A INPUT -j REJECT --reject-with icmp-host-prohibited`",
        "iptables -I INPUT -p tcp --dport 10250 -j ACCEPT",
    ),
    (
        "w1",
        "mount -t tmpfs -o noexec tmpfs /opt",
        "w1: /opt/cni/bin/bridge could not run, since /opt is mounted noexec",
        "umount /opt",
    ),
    (
        "cp1",
        "mount --bind /usr/local /usr/local; mount -o remount,bind,ro /usr/local",
        "cp1: Slipway must write to /usr/local/bin, but /usr/local is mounted read-only",
        "umount /usr/local",
    ),
    (
        "cp1",
        "systemctl mask etcd",
        "cp1: etcd.service is masked by /etc/systemd/system/etcd.service",
        "systemctl unmask etcd",
    ),
    (
        "cp1",
        "echo net.ipv4.ip_forward=0 > /etc/sysctl.conf",
        "cp1: /etc/sysctl.conf sets net.ipv4.ip_forward to 0",
        "rm /etc/sysctl.conf",
    ),
    (
        "cp1",
        "apt-get -qq update; apt-mark hold iptables",
        "Run `apt-mark unhold iptables`",
        "apt-mark unhold iptables",
    ),
]
HARMLESS = r"""
set -e
echo net.ipv4.ip_forward=0 > /etc/sysctl.d/99-sysctl.conf
iptables -P FORWARD DROP; iptables -A FORWARD -d 192.0.2.0/24 -j DROP; iptables -A FORWARD -j REJECT
mkdir /etc/systemd/system/kubelet.service.d; printf '[Service]\nNice=-1\n' > $_/priority.conf
mkdir -p /etc/cni/net.d; echo '{"cniVersion": "1.0.0", "name": "lo", "type": "loopback"}' > $_/99-loopback.conf
echo 'Defaults secure_path=/usr/bin' > /etc/sudoers.d/path
"""
# As `apt-get update` does, until Slipway has had time to run into it.
HOLD_LISTS = """
import fcntl, os, subprocess, time
with open("/var/lib/apt/lists/lock", "w") as lock:
    fcntl.lockf(lock, fcntl.LOCK_EX)
    open("/run/locked", "w").close()
    for _ in range(300):
        if os.path.exists("/var/lib/slipway/ledger/trust.json"):
            break
        time.sleep(1)
    for _ in range(1000):
        if subprocess.run(["pgrep", "--exact", "apt-get"]).returncode == 0:
            break
        time.sleep(0.03)
    time.sleep(6)
"""


def test_every_obstacle_is_named_before_any_change(lab):
    lab.ssh("w1", f"{INSTALL} iptables nftables")
    for host, past, _words, _way_out in PASTS:
        lab.ssh(host, f"set -e; {past}")
    before = {host: portrait(lab, host) for host in HOSTS}
    lab.fail("site", saying=[f"{len(PASTS)} problems", *(words for _host, _past, words, _way_out in PASTS)])
    assert_as_portrayed(lab, before)
    for host, _past, _words, way_out in PASTS:
        lab.ssh(host, way_out)


@pytest.mark.parametrize(
    ("hosts", "policy", "way_out"),
    [
        (HOSTS, "Defaults requiretty", "Defaults:USER !requiretty"),
        (["w1"], "Defaults noexec", "Defaults:USER !noexec"),
        (["w1"], "lab ALL=(ALL:ALL) ALL", "--ask-become-pass"),
    ],
)
def test_a_policy_of_sudo_that_stops_ansible_is_named(lab, hosts, policy, way_out):
    for host in hosts:
        lab.ssh(host, f"echo '{policy}' > /etc/sudoers.d/policy")
    try:
        lab.fail("site", saying=way_out)
    finally:
        for host in hosts:
            lab.ssh(host, "rm /etc/sudoers.d/policy")


def test_too_little_room_for_uploads_or_staging_is_refused(lab):
    lab.ssh("w1", "mkdir /var/lib/slipway; mount -t tmpfs -o size=50m tmpfs /var/lib/slipway")
    lab.ssh("cp1", "mount -t tmpfs -o size=50m,mode=1777 tmpfs /home")
    lab.ssh("cp1", "install -d -o lab /home/lab")
    try:
        lab.fail("site", "--check", saying=["w1: /var/lib/slipway has 52 MB free", "cp1: /home has 52 MB free"])
    finally:
        lab.ssh("w1", "umount /var/lib/slipway; rmdir /var/lib/slipway")
        lab.ssh("cp1", "umount --lazy /home")


def test_locks_a_rejecting_firewall_and_a_later_sysctl_file_are_handled(lab):
    lab.ssh("w1", "bash -s", stdin=HARMLESS)
    lab.ssh(
        "cp1", "rm -rf /var/lib/apt/lists/*; cat > /run/hold.py; systemd-run python3 /run/hold.py", stdin=HOLD_LISTS
    )
    eventually(lambda: lab.ssh("cp1", "ls /run/locked"), "the lock is held")
    lab.set(kubernetes_version="1.33.4")
    lab.play("site")
    assert lab.ssh("w1", "sysctl --system >/dev/null 2>&1; sysctl -n net.ipv4.ip_forward") == "1"
    workloads.prove_pods(lab, "cp1", "w1")
    rules = [rule for rule in lab.ssh("w1", "iptables -S FORWARD").splitlines() if "KUBE-" not in rule]
    assert [rule.split(" -j ")[1].split()[0] for rule in rules[1:]] == ["DROP", "ACCEPT", "ACCEPT", "REJECT"]


def test_an_upgrade_that_would_fill_the_disk_is_refused(lab):
    size = int(lab.ssh("w1", "cp -a /usr/local/bin /srv/bin; du -sm /srv/bin | cut -f1")) + 22
    lab.ssh("w1", f"mount -t tmpfs -o size={size}m,mode=755 tmpfs /usr/local/bin; cp -a /srv/bin/* /usr/local/bin")
    lab.fail("site", saying=["Nothing was changed", "w1: /usr/local/bin has 2"], kubernetes_version="1.34.3")
    assert lab.ssh("w1", "find /usr/local/bin /var/lib/slipway/staged -name '.*'") == ""
    assert not lab.play("site").changed


def test_a_reject_rule_that_comes_first_on_a_live_node_is_overtaken(lab):
    lab.ssh("w1", "iptables -I FORWARD -j REJECT")
    workloads.reaches(lab, "client", "server")
    assert lab.ssh("w1", "iptables -S FORWARD | grep -c 'comment slipway'") == "2"


def test_a_drop_in_on_a_live_host_stops_site_but_no_backup(lab, tmp_path):
    lab.ssh("w1", f"{KUBEADM} > {DROP_IN}")
    lab.fail("site", saying=f"w1: {DROP_IN} applies to kubelet.service")
    lab.play("backup", backup_file=str(tmp_path), backup_plaintext=True)


def test_cleanup_is_refused_while_a_stopped_container_of_another_engine_is_in_its_containerd(lab):
    image = lab.ssh("w1", "ctr -n k8s.io images list -q | grep -m1 pause:")
    lab.ssh("w1", f"ctr -n k8s.io images export - {image} | ctr -n guest images import -")
    lab.ssh("w1", f"ctr -n guest run --detach --null-io {image} stopped && ctr -n guest tasks delete --force stopped")
    lab.fail("cleanup", saying=["w1: Slipway's containerd", "in the namespace guest"], confirm="slipway")
    lab.ssh("w1", "ctr -n guest containers delete stopped; ctr -n guest images list -q | xargs ctr -n guest images rm")


def test_cleanup_spares_what_other_engines_run(lab):
    # A container of Podman's in its network namespace, and a shim in a node of kind's.
    lab.ssh("w1", "ip netns add cni-podman; systemd-run --unit podman ip netns exec cni-podman sleep 600")
    lab.ssh("w1", "mkdir /srv/kind; cp /bin/sh /srv/kind/containerd-shim-runc-v2")
    shim = "/srv/kind/containerd-shim-runc-v2 -c 'sleep 600; true' k8s.io"
    lab.ssh("w1", f'systemd-run --unit kind unshare --pid --fork sh -c "{shim}; true"')
    lab.play("cleanup", confirm="slipway")
    assert lab.ssh("w1", "systemctl is-active podman kind; ls /run/netns").split() == ["active", "active", "cni-podman"]
    assert not existing(lab, "w1", "/var/lib/slipway", "/etc/sysctl.d/*slipway*")
    assert not found("cp1", "command -v iptables")
