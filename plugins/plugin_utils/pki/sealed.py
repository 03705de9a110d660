"""The secrets that one task hands to another, such as the CA keys.

Their key is made when Ansible's main process loads this file, and reaches the workers only by their fork. So what
a killed run leaves on the disk cannot be read, and no secret is in a variable that a later task could print.
"""

from __future__ import annotations

import json
from typing import Any

from cryptography.fernet import Fernet

from ..run.run_state import RunState

_CIPHER = Fernet(Fernet.generate_key())


class Sealed:
    def __init__(self, state: RunState) -> None:
        self._state = state

    def put(self, value: Any, *key: str) -> None:
        self._state.put(_CIPHER.encrypt(json.dumps(value).encode()).decode(), "sealed", *key)

    def get(self, *key: str) -> Any:
        text = self._state.get("sealed", *key)
        return text and json.loads(_CIPHER.decrypt(text))

    def forget(self) -> None:
        self._state.forget(*self._state.keys("sealed/"))
