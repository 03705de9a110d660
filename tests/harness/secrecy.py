"""Where on a host, or in an archive, a secret could be read by someone who should not have it."""

import base64
import re

from harness.inspection import secrets_in

KEYS = ("BEGIN [A-Z ]*PRIVATE KEY", '"secretbox"')
KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*-----", re.DOTALL)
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


def keys_on(lab, host):
    """Path -> text, of each file with a private key, wherever it is; and the keys that encrypt Secrets."""
    search = "grep -rlIs -D skip -e '^-----BEGIN [A-Z ]*PRIVATE KEY' /etc /var/lib/kubelet/pki /var/lib/slipway"
    files = {path: lab.ssh(host, f"cat '{path}'") for path in lab.ssh(host, search, check=False).splitlines()}
    keys = {f"{host}:{path}": KEY.search(text)[0] + "\n" for path, text in files.items()}
    config = lab.ssh(host, "cat /etc/kubernetes/encryption-config.yaml", check=False)
    return keys | {
        f"{host}:encryption key {at}": key for at, key in enumerate(re.findall(r'"secret": "(.+?)"', config))
    }


def forms(secret):
    """As it is, line by line, and in base64 from each of the three places at which it can start in a longer text."""
    lines = [line for line in secret.splitlines() if len(line) >= 12 and not line.startswith("-----")]
    coded = (base64.b64encode(bytes(before) + secret.encode()).decode()[4:-4] for before in range(3))
    # All keys of a kind start alike, in base64 too.
    pieces = [each[at : at + 60] for each in coded for at in range(0, max(1, len(each) - 60), 60)]
    return {secret.strip(), *lines, *pieces}


def found_in(texts, secrets):
    """(the text's name, the secret's name) for each that is in one. What looks like a key or a token counts too."""
    sought = {name: forms(secret) for name, secret in secrets.items()}
    found = {(at, name) for at, text in texts.items() for name in sought if any(each in text for each in sought[name])}
    return sorted(found | {(at, look) for at, text in texts.items() for look in secrets_in(text)})


def texts_in(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {str(path.relative_to(folder)): path.read_text(errors="replace") for path in files}
