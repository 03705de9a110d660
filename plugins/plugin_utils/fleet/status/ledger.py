"""The evidence on disk, which all passes that share the status folder keep together.

rollouts/CHANNEL/VERSION.json holds an `Entry`. rollouts/CHANNEL/environments/ has an empty file for each environment
that has had clusters, so that no damage to a file's content can make the fleet forget one.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from ....module_utils.errors import SlipwayError
from ..scheduling import locks
from .evidence import OPERATIONS, Entry, History, Kind, Progress, Proof, Trial
from .store import replace_json

FORMAT = 1
# No channel has this name, since `_spelled` leaves no dot.
_OPERATIONS = ".operations"


class Ledger:
    def __init__(self, root: Path, dry: bool) -> None:
        self._folder = root / "rollouts"
        self._dry = dry
        self._stamps: dict[Path, tuple[int, ...]] = {}
        self._marked: set[tuple[str, str]] = set()
        self.histories: dict[str, History] = {}

    def history(self, channel: str) -> History:
        if channel not in self.histories:
            self.histories[channel] = History(channel)
        return self.histories[channel]

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Up to date inside, where no other pass can change it, and stored afterwards. A dry run only reads."""
        if self._dry:
            self._load()
            yield
            return
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            with locks.held(self._folder / ".lock", wait=True):
                self._load()
                yield
                self._save()
        except OSError as error:
            raise SlipwayError(f"The rollout's record cannot be kept: {error.filename}: {error.strerror}.") from None

    def forget(self, entry: Entry) -> None:
        del self.histories[entry.channel].entries[entry.digest]
        self.file(entry).unlink(missing_ok=True)

    def _home(self, channel: str) -> Path:
        return self._folder / (_spelled(channel) or _OPERATIONS)

    def file(self, entry: Entry) -> Path:
        return self._home(entry.channel) / f"{_spelled(entry.digest)}.json"

    def _load(self) -> None:
        for home in (self._folder / name for name in _listed(self._folder) if (self._folder / name).is_dir()):
            history = self.history(OPERATIONS if home.name == _OPERATIONS else unquote(home.name))
            marked = {unquote(name) for name in _listed(home / "environments")}
            history.environments |= marked
            self._marked |= {(history.channel, environment) for environment in marked}
            for name in _listed(home):
                if name.endswith(".json") and not name.startswith("."):
                    self._read(history, home / name)

    def _read(self, history: History, path: Path) -> None:
        try:
            found = path.stat()
            stamp = (found.st_ino, found.st_mtime_ns, found.st_ctime_ns, found.st_size)
            if self._stamps.get(path) != stamp:
                stored = json.loads(path.read_bytes())
                if stored["format"] != FORMAT:
                    raise SlipwayError(f"{path} has format {stored['format']}, not {FORMAT}. Upgrade Slipway.")
                history.entries[unquote(path.stem)] = _entry(history.channel, unquote(path.stem), stored)
                self._stamps[path] = stamp
        except FileNotFoundError:  # pruned under the eyes of a dry run
            return
        except SlipwayError as error:
            history.error = str(error)
        except OSError as error:
            history.error = f"{path}: {error.strerror}."
        except (AttributeError, KeyError, TypeError, ValueError):
            history.error = f"{path} is damaged. Delete it: only what the clusters' status shows is then known."

    def _save(self) -> None:
        for history in self.histories.values():
            for environment in history.environments:
                if environment and (history.channel, environment) not in self._marked:
                    marks = self._home(history.channel) / "environments"
                    marks.mkdir(mode=0o700, parents=True, exist_ok=True)
                    (marks / _spelled(environment)).touch()
            # What cannot be read is not written over: it may hold failures that nothing else remembers.
            for entry in (each for each in history.entries.values() if each.unsaved and not history.error):
                self._home(history.channel).mkdir(mode=0o700, exist_ok=True)
                replace_json(self.file(entry), {"format": FORMAT, **_plain(entry)})
                entry.unsaved = False


def _spelled(name: str) -> str:
    return quote(name, safe="").replace(".", "%2E")


def _listed(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []


def _plain(value: Any) -> Any:
    if isinstance(value, Entry | Proof | Trial):
        return {name: _plain(item) for name, item in vars(value).items() if name != "unsaved"}
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return value.isoformat() if isinstance(value, datetime) else value


def _entry(channel: str, digest: str, stored: Any) -> Entry:
    if (stored["channel"], stored["digest"]) != (channel, digest):
        raise ValueError("the evidence of another version")
    proofs = {environment: _proof(each) for environment, each in stored["proofs"].items()}
    commit, kubernetes = _text(stored["commit"]), _text(stored["kubernetes"])
    return Entry(
        channel, digest, _moment(stored["seen_at"]), commit, kubernetes, proofs, stored["finished"] is True, False
    )


def _proof(stored: Any) -> Proof:
    trials = {cluster: _trial(each) for cluster, each in stored["trials"].items()}
    complete_at = None if stored["complete_at"] is None else _moment(stored["complete_at"])
    return Proof(trials, complete_at, _text(stored["released"]), _text(stored["released_as"]))


def _trial(stored: Any) -> Trial:
    return Trial(
        Kind(stored["kind"]),
        Progress(stored["progress"]),
        _moment(stored["at"]),
        _text(stored["failure"]),
        None if stored["looked_at"] is None else _moment(stored["looked_at"]),
        _text(stored["folder"]),
        stored["excused"] is True,
    )


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(value)
    return value


def _moment(value: Any) -> datetime:
    moment = datetime.fromisoformat(value)
    return moment if moment.tzinfo else moment.astimezone()
