"""An inventory as Ansible reads it. In another process, since its plugins and vaults are the cluster's own."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...programs import output_of
from ..running import environment
from ..running.credentials import Credentials
from . import documents

_RESOLVER = (sys.executable, "-P", str(Path(__file__).with_name("resolver.py")))


def host_variables(inventory: Path, credentials: Credentials) -> list[dict[str, Any]]:
    """As written: templates are not worked out."""
    command = [*_RESOLVER, "--as-written", f"--inventory={inventory}"]
    return list(_listed(command, credentials, {})["_meta"]["hostvars"].values())


def connections(options: Sequence[str], credentials: Credentials) -> Any:
    command = [*_RESOLVER, *options]
    # ansible-inventory lacks this option. As in a run, an inventory's value beats it.
    given = dict(option.partition("=")[::2] for option in credentials.options).get("--ssh-common-args")
    common = {"ANSIBLE_SSH_COMMON_ARGS": given} if given else {}
    return _listed(command, credentials, common)


def _listed(command: Sequence[str], credentials: Credentials, more: Mapping[str, str]) -> Any:
    answers = "".join(f"{password}\n" for password in credentials.vault_passwords)
    # From 2.22 on, what ansible-inventory prints by itself has vaulted values masked.
    command = [*command, "--list", "--output=/dev/stdout", *credentials.vault_options]
    listed = output_of("Reading the inventory", command, {**environment.variables(), **more}, answers)
    # Warnings can come first.
    start = re.search(rb"^\{", listed, re.MULTILINE)
    return documents.from_ansible_json(listed[start.start() if start else 0 :])
