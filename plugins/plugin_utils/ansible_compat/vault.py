"""Vaulted values, and the passwords for them.

The fleet's reader loads this file before Ansible has found the collection, so it imports no other.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any


def is_vaulted(value: Any) -> bool:
    """Whether a variable, as it was written, is a value under `!vault`."""
    return type(value).__name__ in ("AnsibleVaultEncryptedUnicode", "EncryptedString")


def ciphertext(vaulted: Any) -> str:
    return os.fsdecode(vaulted._ciphertext)


def vault_secrets(loader: Any) -> list[tuple[str, Any]]:
    return list(loader._vault.secrets or [])


def with_vault_secrets(work: Callable[[list[tuple[str, Any]]], None]) -> None:
    """Starts as `ansible-inventory` would with this command line, and hands over the passwords that it has got."""
    from ansible.cli import CLI
    from ansible.cli.inventory import InventoryCLI
    from ansible.utils.display import Display

    Display().columns = sys.maxsize

    class Starter(InventoryCLI):  # type: ignore[misc]
        def run(self) -> None:
            CLI.run(self)
            work(vault_secrets(self._play_prereqs()[0]))

    Starter.cli_executor([*sys.argv, "--list", "--inventory=localhost,"])
