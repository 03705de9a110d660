"""Looking at hosts that `adopt` moves, and interrupting it."""

import os
import signal
import subprocess

from harness.foreign import hosts
from harness.lab import OUTPUT, ROOT, eventually

DESCRIPTION = OUTPUT / "adopted.yml"
# It breaks the last unit that a node gets, so all the others must be undone.
FAULT = "/run/systemd/system/kube-proxy.service.d/fault.conf"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy")
FOLDERS = (
    "/etc/kubernetes /etc/systemd/system /etc/containerd /etc/cni /etc/sysctl.d /etc/ssl/etcd /etc/etcd* /etc/slipway "
    "/etc/haproxy /opt/cni /usr/local /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env"
)
# A portrait would also have what changes by itself in a running cluster.
SETUP = f"""
present=$(for path in {FOLDERS}; do [ ! -e $path ] || echo $path; done)
find $present ! -type d -printf 'path %p %y %m %U:%G %l\\n'
find $present -type f -print0 | xargs -0 cksum
stat --format='%n %a %U:%G' /var/lib/etcd /var/lib/etcd/member 2>/dev/null
apt-mark showhold | sed 's/^/held /'
systemctl list-units --no-legend --plain --type=service,timer 'kube*' 'k8s*' 'etcd*' 'slipway*' | cut -d' ' -f1
ps -ww -o args= -C {",".join(name[:15] for name in PROGRAMS)}
[ ! -L /usr/sbin/iptables ] || iptables-save | grep -i ^-A.*slipway
[ ! -x /usr/sbin/nft ] || nft list tables | grep slipway
"""


def setups(lab, *names):
    """The files, units and command lines that make each host a part of its cluster."""
    return {host: set(lab.ssh(host, SETUP, check=False).splitlines()) for host in names}


def assert_as_they_were(lab, before, *names):
    now = setups(lab, *names)
    changes = [
        f"{host} {'+' if line in now[host] else '-'} {line}" for host in names for line in now[host] ^ before[host]
    ]
    assert not changes, "\n".join(sorted(changes)[:100])


def homes(lab, host):
    """Program -> `pod` or `unit`, for those that run."""
    script = "".join(
        f"for pid in $(pgrep -x {name[:15]}); do echo {name} $(grep -c kubepods /proc/$pid/cgroup); done\n"
        for name in PROGRAMS
    )
    lines = [line.split() for line in lab.ssh(host, script).splitlines()]
    found = {name: "unit" if count == "0" else "pod" for name, count in lines}
    assert len(found) == len(lines), f"{host} runs a program twice: {lines}"
    return found


def has_moved(lab, host):
    """Of a node, which under kubeadm has at least kube-proxy in a pod."""
    found = homes(lab, host)
    return "kube-proxy" in found and set(found.values()) == {"unit"}


def describe(lab):
    """As the operator starts: without the description nothing moves, and from then on the inventory has it."""
    lab.fail("adopt", saying=str(DESCRIPTION), confirm="slipway")
    lab.more_inventories.append(DESCRIPTION)


def fail_on(lab, node):
    """A run of `adopt` that meets a fault there, which is gone afterwards."""
    hosts.write(lab, node, {FAULT: "[Service]\nExecStartPre=/bin/false\n"})
    try:
        lab.fail("adopt", saying=[node, "kube-proxy"], confirm="slipway")
    finally:
        lab.ssh(node, f"rm {FAULT}; systemctl daemon-reload")


def kill_when(lab, host, condition):
    """Kills `adopt` as soon as the shell's condition holds on the host."""
    log = OUTPUT / "killed.log"
    command = lab.command("adopt", confirm="slipway")
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, cwd=ROOT, start_new_session=True) as run,
    ):
        try:
            wait = f"for i in $(seq 20); do if {condition}; then echo now; break; fi; sleep 0.2; done"
            eventually(lambda: run.poll() is not None or lab.ssh(host, wait), condition, 600)
        finally:
            if run.poll() is None:
                os.killpg(run.pid, signal.SIGKILL)
    assert run.returncode == -signal.SIGKILL, log.read_text()[-6000:]
