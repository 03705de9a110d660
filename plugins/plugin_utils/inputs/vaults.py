"""The operator's files that Ansible Vault has encrypted."""

from __future__ import annotations

import codecs

from ansible.parsing.vault import VaultLib, VaultSecret, is_encrypted

Passwords = list[tuple[str, VaultSecret]]


def opened(content: bytes, passwords: Passwords) -> bytes | None:
    """None if it is no vault. Raises AnsibleError if no password opens it."""
    bare = content.removeprefix(codecs.BOM_UTF8).lstrip()
    return bytes(VaultLib(passwords).decrypt(bare)) if is_encrypted(bare) else None
