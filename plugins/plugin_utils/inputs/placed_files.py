"""Reading the controller's files that `slipway_files` names."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path

from ansible.errors import AnsibleError

from ...module_utils.errors import SlipwayError
from ..settings.files import Placed
from ..settings.inventory import Inventory, Listed
from .supplies import blaming
from .vaults import Passwords, opened

# They travel in a task's arguments.
LARGEST = 1 << 20
# A vault is about four times the size of what it holds.
LARGEST_VAULT = 5 * LARGEST


def with_contents(
    inventory: Inventory, locate: Callable[[str], Path], vaults: Passwords, problems: list[str]
) -> Inventory:
    """One that cannot be read keeps no content."""

    @functools.cache
    def loaded(file: Placed) -> Placed:
        with blaming(problems, "slipway_files"):
            return _loaded(file, locate, vaults)
        return dataclasses.replace(file, content=None)

    def completed(host: Listed) -> Listed:
        settings = dataclasses.replace(host.settings, files=[loaded(file) for file in host.settings.files])
        return dataclasses.replace(host, settings=settings)

    hosts = {name: completed(host) if host.settings.files else host for name, host in inventory.hosts.items()}
    return dataclasses.replace(inventory, hosts=hosts)


def _loaded(file: Placed, locate: Callable[[str], Path], vaults: Passwords) -> Placed:
    content, decrypted = (file.content or "").encode(errors="surrogateescape"), None
    if file.src:
        path = locate(file.src)
        if path.exists() and not path.is_file():
            raise SlipwayError(f"{path} is not a file. For a folder, use a `dir` in slipway_software.")
        with path.open("rb") as source:
            content = source.read(LARGEST_VAULT)
        try:
            decrypted = opened(content, vaults) if len(content) < LARGEST_VAULT else None
        except AnsibleError:
            raise SlipwayError(f"{path} is a vault that none of the given passwords opens.") from None
        content = content if decrypted is None else decrypted
    if len(content) > LARGEST:
        raise SlipwayError(f"{file.src or file.dest} is larger than 1 MiB. Deliver it with slipway_software.")
    text = content.decode(errors="surrogateescape")
    return dataclasses.replace(file, content=text, secret=file.secret or decrypted is not None)
