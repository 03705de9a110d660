"""Looking at hosts and at output from outside Slipway."""

import base64
import re

from harness.lab import LAB, call

# Logs, what the package manager and the account tools keep about their own past, and the traces of logging in.
VOLATILE = [
    "/proc", "/sys", "/dev", "/run", "/var/log", "/var/cache", "/var/lib/apt", "/var/lib/dpkg", "/var/lib/systemd",
    "/var/backups", "/home/lab/.ansible", "/root/.ansible", "/tmp/systemd-private-*", "/var/tmp/systemd-private-*",
    "/home/lab/.sudo_as_admin_successful", "/etc/passwd-", "/etc/group-", "/etc/shadow-", "/etc/gshadow-",
]  # fmt: skip
PRUNE = " -o ".join(f"-path '{path}'" for path in VOLATILE)
# A bare host has no iptables.
RULES = "if [ -L /usr/sbin/iptables ]; then iptables-save; fi"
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
{RULES} | grep -v '^#' | sed 's/ \\[.*//' | grep -Ev '^(:[A-Z]+ ACCEPT|\\*|COMMIT)'
cd /proc/sys; grep . net/ipv4/ip_forward net/ipv4/conf/all/route_localnet vm/overcommit_memory kernel/panic
"""
SECRET = re.compile(r"PRIVATE KEY|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|client-key-data|secretbox|eyJhbGciOi")


def existing(lab, host, *patterns):
    """The paths on the host that match any of the shell's patterns."""
    script = f'for path in {" ".join(patterns)}; do if [ -e "$path" ] || [ -L "$path" ]; then echo "$path"; fi; done'
    return lab.ssh(host, script).splitlines()


def found(host, *searches):
    """The lines that commands such as grep and pgrep print. Each may find nothing, but none may go wrong."""
    script = "set -o pipefail\n" + "".join(f"{search}\n[ $? -le 1 ] || exit 2\n" for search in searches)
    done = call(LAB, "ssh", host, "bash -s", stdin=script)
    assert not done.stderr, f"{host}: {searches}: {done.stderr}"
    return done.stdout.splitlines()


def files_with(lab, host, options, *folders):
    """What grep finds in those of the folders that the host has."""
    present = existing(lab, host, *folders)
    return found(host, f"grep -rl {options} {' '.join(present)}") if present else []


def portrait(lab, host):
    """Every file, package, unit, process, mount, interface, route and firewall rule, as lines to compare."""
    done = call(LAB, "ssh", host, "bash -s", stdin=PORTRAIT)
    # Files come and go under a running host, and iptables points at its other backend. Any other complaint means that
    # a part of the portrait is blank.
    harmless = r"(find|sha256sum): .*No such file|# Warning: ip6?tables-legacy tables present"
    complaints = [line for line in done.stderr.splitlines() if not re.match(harmless, line)]
    assert not complaints, f"{host}: {complaints}"
    return set(done.stdout.splitlines())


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
    in_effect = found(host, f"ip route | grep -Fw {patterns}", f"{RULES} | grep -Fw {patterns}")
    return files_with(lab, host, f"-IFw {patterns}", *folders.split()) + in_effect
