"""What the pass was given for the runs that it starts: logins, vaults, and what an operation needs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

_OPTIONS = {
    "remote_user": "--user",
    "private_key_file": "--private-key",
    "become_user": "--become-user",
    "become_method": "--become-method",
    "ssh_common_args": "--ssh-common-args",
    "forks": "--forks",
}
# The pass's own variables that reach the runs of slipway_fleet_operation.
HANDED = (
    *(f"slipway_backup_{name}" for name in ("file", "passphrase", "plaintext")),
    *(f"slipway_maintain_{name}" for name in ("tasks", "timeout", "anew")),
)
PASSPHRASE_VARIABLE = "SLIPWAY_FLEET_PASSPHRASE"


@dataclass(frozen=True)
class Credentials:
    """Passwords are typed at the run's prompts, as AWX does, so they reach no file, environment or command line."""

    options: tuple[str, ...] = ()
    vault_options: tuple[str, ...] = ()
    vault_passwords: tuple[str, ...] = field(default=(), repr=False)  # in the order in which they are asked for
    answers: dict[str, str] = field(default_factory=dict, repr=False)  # by a pattern for the prompt
    handed: dict[str, Any] = field(default_factory=dict, repr=False)  # those of HANDED that are set

    @property
    def secrets(self) -> tuple[str, ...]:
        return *self.answers.values(), self.handed.get("slipway_backup_passphrase", "")

    def environment(self, purpose: str) -> dict[str, str]:
        """Ansible has no prompt for a passphrase, and a file would outlast a pass that is killed."""
        passphrase = self.handed.get("slipway_backup_passphrase") if purpose == "backup" else ""
        return {PASSPHRASE_VARIABLE: passphrase} if passphrase else {}

    @classmethod
    def of(
        cls, command_line: Mapping[str, Any], vaults: Iterable[tuple[str, Any]], login: str | None, become: str | None
    ) -> Credentials:
        options = [f"{option}={command_line[name]}" for name, option in _OPTIONS.items() if command_line.get(name)]
        answers, vault_options, vault_passwords = {}, [], []
        if login:
            options.append("--ask-pass")
            answers[r"^SSH password: \Z"] = str(login)
        if become:
            options.append("--ask-become-pass")
            answers[r"^(?!SSH)[A-Z_.]+ password(\[.*\])?: \Z"] = str(become)
        for label, secret in vaults:
            file = getattr(secret, "filename", None)
            vault_options.append(f"--vault-id={label}@{file or 'prompt'}")
            if not file:
                vault_passwords.append(secret.bytes.decode())
                answers[rf"^Vault password \({re.escape(label)}\): \Z"] = vault_passwords[-1]
        return cls(tuple(options), tuple(vault_options), tuple(vault_passwords), answers)
