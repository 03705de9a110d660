"""The status folder."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....module_utils.errors import SlipwayError
from ..scheduling import locks, survivors
from .cluster_status import FORMAT, OPTIONAL, Status
from .encoding import from_json, to_json


@dataclass(frozen=True)
class Store:
    root: Path

    def create(self) -> None:
        # It holds kubeconfigs and the output of runs.
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)

    def folder(self, cluster: str) -> Path:
        return self.root.joinpath("clusters", cluster)

    def work(self, cluster: str) -> Path:
        return self.folder(cluster) / "work"

    def output(self, cluster: str) -> Path:
        return self.folder(cluster) / "output"

    def run_lock(self, cluster: str) -> Path:
        return self.folder(cluster) / "run.lock"

    def clusters(self) -> list[str]:
        folder = self.root / "clusters"
        return [entry.name for entry in os.scandir(folder) if os.path.isdir(entry)] if folder.is_dir() else []

    def read(self, cluster: str) -> Status:
        path = self.folder(cluster) / "status.json"
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] != FORMAT:
                raise SlipwayError(f"{path} has format {stored['format']}, not {FORMAT}. Upgrade Slipway.")
            status: Status = from_json(stored, Status, OPTIONAL)
        except FileNotFoundError:
            return Status()
        except OSError as error:
            raise SlipwayError(f"{path}: {error.strerror}.") from None
        except (KeyError, TypeError, ValueError):
            raise SlipwayError(f"{path} is damaged. Delete it, and the next pass runs the cluster again.") from None
        return status

    def write(self, cluster: str, status: Status) -> None:
        """Only while `claimed`."""
        replace_json(self.folder(cluster) / "status.json", {"format": FORMAT, **to_json(status)})

    @contextmanager
    def claimed(self, cluster: str) -> Iterator[None]:
        """Raises `Busy` if another pass has the cluster, or the playbook of a killed pass still runs."""
        self.folder(cluster).mkdir(mode=0o700, parents=True, exist_ok=True)
        with locks.held(self.folder(cluster) / "lock"):
            with locks.held(self.run_lock(cluster)):
                if survivors.of(self.folder(cluster)):
                    raise locks.Busy
            yield


def replace_json(path: Path, value: Any) -> None:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "w") as file:
            file.write(json.dumps(value) + "\n")
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
