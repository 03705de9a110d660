"""Finding and rendering the operator's files on the controller."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ansible.template import trust_as_template

from ..manifests import Fetch, load_manifests


class Locator:
    """A relative path counts from the first of the folders that has it, or else from the current one."""

    def __init__(self, folders: Iterable[str | None]) -> None:
        self._folders = [Path(folder) for folder in folders if folder]

    def __call__(self, name: str) -> Path:
        path = Path(os.path.expanduser(name))
        found = next((folder / path for folder in self._folders if (folder / path).exists()), path)
        return Path(os.path.abspath(found))


def read_manifests(
    entries: list[Any], locate: Locator, templar: Any, fetch: Fetch | None = None
) -> list[dict[str, Any]]:
    def render(text: str, variables: dict[str, Any]) -> str:
        scoped = templar.copy_with_new_env(available_variables={**templar.available_variables, **variables})
        return str(scoped.template(trust_as_template(text), escape_backslashes=False) or "")

    return load_manifests(entries, locate=locate, render=render, fetch=fetch)
