"""Where on a host a secret could be read by someone who should not have it."""

import re

from harness.inspection import secrets_in

KEYS = ("BEGIN [A-Z ]*PRIVATE KEY", '"secretbox"')
PLACES = "/etc /home /opt /root /run /srv /tmp /usr/local/lib /var"


def exposures(lab, host, *words):
    """What a user without rights can read of any key or of the words, and what the logs have of them."""
    readable = f"find {PLACES} /proc/[0-9]*/cmdline -type f -readable -size -5M -print0 2>/dev/null"
    # The pattern comes by a file, or the search would find its own command line.
    lab.ssh(host, "cat > /dev/shm/sought; chmod 644 /dev/shm/sought", stdin="\n".join([*KEYS, *words]))
    search = f"{readable} | xargs -0 grep -slaEf /dev/shm/sought; echo searched"
    *files, end = lab.ssh(host, "setpriv --reuid nobody --regid nogroup --clear-groups sh", stdin=search).splitlines()
    assert end == "searched"
    logs = lab.ssh(host, "rm /dev/shm/sought; journalctl --output cat; cat /var/log/kubernetes/*.log || true")
    assert "Started" in logs
    # The name of an Event can look like a bootstrap token.
    logs = re.sub(r"\.[0-9a-f]{16}\b", "", logs)
    return [*files, *secrets_in(logs), *(word for word in words if word in logs)]
