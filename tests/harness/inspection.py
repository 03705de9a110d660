"""Looking at hosts and at output from outside Slipway."""

import base64
import re

# Logs, what the package manager and the account tools keep about their own past, and the traces of logging in.
VOLATILE = [
    "/proc", "/sys", "/dev", "/run", "/var/log", "/var/cache", "/var/lib/apt", "/var/lib/dpkg", "/var/lib/systemd",
    "/var/backups", "/home/lab/.ansible", "/root/.ansible", "/tmp/systemd-private-*", "/var/tmp/systemd-private-*",
    "/home/lab/.sudo_as_admin_successful", "/etc/passwd-", "/etc/group-", "/etc/shadow-", "/etc/gshadow-",
]  # fmt: skip
PRUNE = " -o ".join(f"-path '{path}'" for path in VOLATILE)
PORTRAIT = f"""
find / \\( {PRUNE} \\) -prune -o -printf 'path %p %y %m %U:%G %l\\n'
find /etc /usr/local /opt /srv /var/lib \\( {PRUNE} \\) -prune -o -type f -print0 | xargs -0 sha256sum
ls -d /run/*slipway* /run/containerd /run/cni* /run/netns/* 2>/dev/null
dpkg-query --show --showformat='package ${{Package}} ${{db:Status-Status}}\\n'
systemctl list-unit-files --no-legend --type=service | tr -s ' '
systemctl list-units --no-legend --plain --type=service --state=running,failed | cut -d' ' -f1 | grep -v ^user
systemctl list-units --no-legend --plain 'kube*' 'slipway*'
ps -e -o comm= | grep -Ev '^(ssh|ps$|grep$|bash$|sh$|sort$|sudo$|.sd-pam|systemd$)'
cut -d' ' -f5 /proc/self/mountinfo | grep -v -e ^/run/user -e ^/run/credentials
ip -brief address | cut -d@ -f1
ip route
iptables-save 2>/dev/null | grep -v '^#' | sed 's/ \\[.*//' | grep -Ev '^(:[A-Z]+ ACCEPT|\\*|COMMIT)'
cd /proc/sys; grep . net/ipv4/ip_forward net/ipv4/conf/all/route_localnet vm/overcommit_memory kernel/panic
"""
SECRET = re.compile(r"PRIVATE KEY|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|client-key-data|secretbox|eyJhbGciOi")


def portrait(lab, host):
    """Every file, package, unit, process, mount, interface, route and firewall rule, as lines to compare."""
    return set(lab.ssh(host, "bash -s", stdin=PORTRAIT, check=False).splitlines())


def assert_as_portrayed(lab, portraits):
    differences = []
    for host, before in portraits.items():
        after = portrait(lab, host)
        differences += [f"{host} {'+' if line in after else '-'} {line}" for line in sorted(before ^ after)]
    assert not differences, "\n".join(differences[:150])


def secrets_in(text):
    """Also where base64 hides them."""
    decoded = [base64.b64decode(run[: len(run) // 4 * 4]) for run in re.findall(r"[A-Za-z0-9+/]{40,}", text)]
    return SECRET.findall(text) + [found for each in decoded for found in SECRET.findall(each.decode("latin-1"))]


def mentions(lab, host, *words):
    """The files of Slipway's on a host, and the routes, that have any of the words."""
    patterns = " ".join(f"-e '{word}'" for word in words)
    folders = "/etc/kubernetes /etc/etcd /etc/slipway /etc/systemd/system /usr/local/lib/slipway /var/lib/slipway"
    script = f"grep -rlIsFw {patterns} {folders}; ip route | grep -Fw {patterns}; iptables-save | grep -Fw {patterns}"
    return lab.ssh(host, script, check=False).splitlines()
