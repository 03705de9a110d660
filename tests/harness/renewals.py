"""Watching the hosts renew their certificates."""

import contextlib
import json
import re

SERVICE = "slipway-renewal"


def ends(lab, host):
    """Path -> when it ends, as the host tells its alerts. Without the CAs."""
    text = lab.ssh(host, "cat /var/lib/slipway-alerts/slipway.prom")
    found = re.findall(r'certificate_end_timestamp_seconds\{path="(.+)"\} (\d+)', text)
    return {path: int(end) for path, end in found if not re.search(r"ca(-signer)?\.crt$", path)}


def memory(lab, host):
    return json.loads(lab.ssh(host, "cat /var/lib/slipway/renewal.json", check=False) or "{}")


def journal(lab, host):
    """Pairs of a time and a line."""
    lines = lab.ssh(host, f"journalctl --unit {SERVICE} --output short-unix --quiet").splitlines()
    return [(float(line.split()[0]), line.partition("]: ")[2]) for line in lines if line[:1].isdigit()]


@contextlib.contextmanager
def explained(lab, *hosts):
    """Prints what the services have said, which pytest shows if the test fails."""
    try:
        yield
    finally:
        for host in hosts:
            said = f"journalctl --unit {SERVICE} --output short --quiet --no-hostname | cut -c8-420 | tail -n 150"
            with contextlib.suppress(AssertionError):
                print(f"--- {host}\n{lab.ssh(host, f'date; {said}; systemctl --state failed,activating --no-legend')}")
