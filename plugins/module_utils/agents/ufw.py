"""Deletes Slipway's rules from ufw. With each, ufw refills its chains from its files, and so drops all others."""

import os
import subprocess
import sys

from . import iptables

RULES = {"iptables": "/etc/ufw/user.rules", "ip6tables": "/etc/ufw/user6.rules"}


def main() -> None:
    """Each argument after the settings is a command."""
    before = iptables.saved()
    # The same refill, with nothing deleted yet, shows which rules are not in ufw's files.
    for tool, path in RULES.items():
        if "-user-input " in before.get(tool, "") and os.path.exists(path):
            subprocess.run([f"{tool}-restore", "--wait", "--noflush", path], check=False)
    refilled = iptables.saved()
    for command in sys.argv[2:]:
        subprocess.run(command.split(), check=False)
    complaints = iptables.put_back(before, refilled)
    if complaints:
        sys.exit("\n".join(["These rules were in effect, and could not be put back:", *complaints]))
