"""What the tasks of one `ansible-playbook` process share.

Each task runs in a forked worker, so shared state lives in files: in Ansible's private temporary
folder, which belongs to one process tree and goes when the run ends. They hold secrets, so
the next run removes the folder of one that was killed.
"""

from __future__ import annotations

import fcntl
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import quote, unquote

from . import run_folders

Value = TypeVar("Value")


class RunState:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    @classmethod
    def current(cls) -> RunState:
        from ansible import constants

        return cls(run_folders.enter(Path(constants.DEFAULT_LOCAL_TMP)))

    def hold_temporary_files(self) -> None:
        """For a worker: whatever it puts in one goes with the run's state, also after a kill."""
        tempfile.tempdir = str(self.folder)

    def path(self, *key: str) -> Path:
        return Path(self._file(*key))

    def get(self, *key: str) -> Any:
        try:
            with open(self._file(*key), "rb", buffering=0) as stored:
                return json.loads(stored.read())
        except FileNotFoundError:
            return None

    def put(self, value: Any, *key: str) -> None:
        os.replace(self._draft(value), self._file(*key))

    def put_once(self, value: Any, *key: str) -> bool:
        """Store the value unless another worker has; say whether this one did."""
        draft = self._draft(value)
        try:
            os.link(draft, self.path(*key))
        except FileExistsError:
            return False
        finally:
            os.unlink(draft)
        return True

    def once(self, make: Callable[[], Value], *key: str) -> Value:
        """The stored value. If there is none, one worker makes it while the others wait."""
        if not self.path(*key).exists():
            with self.path("making", *key).open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not self.path(*key).exists():
                    self.put(make(), *key)
        return cast(Value, self.get(*key))

    def keys(self, prefix: str) -> list[str]:
        return [key for key in map(unquote, os.listdir(self.folder)) if key.startswith(prefix)]

    def forget(self, *keys: str) -> None:
        for key in keys:
            self.path(key).unlink(missing_ok=True)

    def append(self, key: str, value: Any) -> None:
        descriptor = os.open(self._file(key), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, (json.dumps(value) + "\n").encode())
        finally:
            os.close(descriptor)

    def appended(self, key: str) -> list[Any]:
        path = self.path(key)
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def note(self, kind: str, **fields: Any) -> None:
        """Add to the journal, which the history callback reads."""
        self.append("journal", {"kind": kind, **fields})

    def _file(self, *key: str) -> str:
        """As text, since a `Path` takes longer to make than a small file to read."""
        return f"{self.folder}/{quote('/'.join(key), safe='')}"

    def _draft(self, value: Any) -> str:
        descriptor, name = tempfile.mkstemp(dir=self.folder)
        with open(descriptor, "wb") as draft:
            draft.write(json.dumps(value).encode())
        return name
