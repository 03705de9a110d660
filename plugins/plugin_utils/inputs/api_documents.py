"""Reading the API server's documents that the inventory gives as paths."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils.errors import SlipwayError
from ..settings.api_documents import admission, audit, authentication, forms
from ..settings.inventory import Inventory
from ..settings.variables import PREFIX
from .supplies import blaming
from .vaults import Passwords, opened

DOCUMENTS = {"authentication": authentication.DOCUMENT, "audit_policy": audit.DOCUMENT, "admission": admission.DOCUMENT}
LARGEST = 2**20


@dataclasses.dataclass(frozen=True)
class Reader:
    locate: Callable[[str], Path]
    vaults: Passwords

    def document(self, name: str, value: dict[str, Any]) -> dict[str, Any]:
        if forms.FILE not in value:
            return value
        path = self.locate(value[forms.FILE])
        if not path.is_file() or path.stat().st_size > LARGEST:
            raise SlipwayError(
                f"{path} is no file of at most 1 MiB on the controller. Give the {DOCUMENTS[name].kind} as a map, or "
                "its path from the inventory's folder."
            )
        content = path.read_bytes()
        try:
            return DOCUMENTS[name].read(opened(content, self.vaults) or content)
        except AnsibleError:
            raise SlipwayError(f"{path} is encrypted, and no vault password of this run opens it.") from None
        except ValueError as error:
            raise SlipwayError(f"{path} is not valid: {error}.") from None

    def if_sound(self, name: str, value: dict[str, Any]) -> dict[str, Any]:
        """For the survey. The plan then says what is wrong."""
        with blaming([], name):
            return self.document(name, value)
        return {}

    def filled(self, inventory: Inventory, problems: list[str]) -> Inventory:
        """One that cannot be read counts as unset, for the operations that go on without the operator's files."""
        read = {}
        for name in DOCUMENTS:
            with blaming(problems, PREFIX + name):
                read[name] = self.document(name, getattr(inventory.settings, name))
        settings = dataclasses.replace(inventory.settings, **{name: read.get(name, {}) for name in DOCUMENTS})  # type: ignore[arg-type]
        return dataclasses.replace(inventory, settings=settings, given=inventory.given - (DOCUMENTS.keys() - read))
