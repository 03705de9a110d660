"""Better defaults for a task's connection. What the operator has set or forbidden stays so."""

from __future__ import annotations

import contextlib
import shlex
import subprocess
from typing import Any

# What OpenSSH prefers. It takes almost twice the processor time of AES-GCM, where AES is in hardware.
SLOW_CIPHER = "chacha20-poly1305@openssh.com"
ASK_SECONDS = 5


def tune(connection: Any) -> None:
    # It saves round trips, and keeps module arguments off the host's disk.
    with contextlib.suppress(KeyError):
        if connection.get_option_and_origin("pipelining")[1] == "default":
            connection.set_option("pipelining", True)
    if connection.transport == "ssh":
        with contextlib.suppress(ValueError):  # an unclosed quote is for Ansible to report
            connection.set_option("ssh_args", shlex.join(_ssh_words(connection)))


def _ssh_words(connection: Any) -> list[str]:
    text, origin = connection.get_option_and_origin("ssh_args")
    # Compressing as it sends holds ssh to about 30 MiB/s. Over a slow link, uploads are compressed beforehand.
    words = [word for word in shlex.split(text or "") if (word, origin) != ("-C", "default")]
    others = [shlex.split(connection.get_option(name) or "") for name in ("ssh_common_args", "ssh_extra_args")]
    command = [connection.get_option("ssh_executable"), "-G", *words, *others[0], *others[1]]
    allowed = _allowed_ciphers([*command, "--", str(connection.get_option("host"))])
    if allowed[:1] != [SLOW_CIPHER]:
        return words
    return ["-o", "Ciphers=" + ",".join(sorted(allowed, key=lambda cipher: "-gcm@" not in cipher)), *words]


def _allowed_ciphers(command: list[str]) -> list[str]:
    """`ssh -G` prints the settings and does not connect. A wrapper might, so it is not asked."""
    if command[0].rpartition("/")[2] != "ssh":
        return []
    try:
        asked = subprocess.run(command, input="", capture_output=True, text=True, timeout=ASK_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return []
    settings = dict(line.partition(" ")[::2] for line in asked.stdout.splitlines())
    return settings.get("ciphers", "").split(",")
