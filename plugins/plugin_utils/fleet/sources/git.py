"""A local mirror of a channel's repository."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ....module_utils.errors import SlipwayError
from ...programs import output_of

# Set when a git hook starts the pass. They would send these commands to that hook's repository.
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_QUARANTINE_PATH")
_SETTINGS = ("-c", "core.autocrlf=false", "-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false")


@dataclass(frozen=True)
class Mirror:
    """For one process at a time."""

    folder: Path

    def fetch(self, url: str) -> None:
        self.folder.mkdir(exist_ok=True)
        # Left by a git that was killed.
        for stale in (*self.folder.glob("*.lock"), *self.folder.glob("refs/**/*.lock")):
            stale.unlink()
        self._git("init", "--quiet", "--bare", "--template=")
        # Neither a remote nor FETCH_HEAD, so that a login in the URL is not stored.
        references = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        self._git("fetch", "--quiet", "--prune", "--no-write-fetch-head", "--", url, *references)

    def resolve(self, revision: str, path: str) -> tuple[str, str]:
        """The commit, and the tree at `path` in it."""
        self._refuse_ambiguous(re.split(r"[~^]|@\{", revision)[0])
        commit = self._object(f"{revision}^{{commit}}", f"its repository has no branch, tag or commit {revision}.")
        missing = f"{revision} has no folder {path}."
        return commit, self._object(self._object(f"{commit}:{path}", missing) + "^{tree}", missing)

    def export(self, tree: str, destination: Path) -> None:
        (self.folder / "index").unlink(missing_ok=True)
        self._git(f"--work-tree={destination}", "read-tree", "--reset", "-u", tree)

    def _refuse_ambiguous(self, name: str) -> None:
        """git would take a tag before a branch, and either before a commit."""
        if name in ("HEAD", "@", ""):
            raise SlipwayError("its revision must name a branch, tag or commit. HEAD is not fetched.")
        kinds = {"a tag": f"refs/tags/{name}", "a branch": f"refs/heads/{name}"}
        present = self._git("for-each-ref", "--format=%(refname)", "--", *kinds.values()).split()
        meanings = {kind: reference for kind, reference in kinds.items() if reference in present}
        if meanings and re.fullmatch("[0-9a-f]{7,}", name):
            commits = self._git("rev-parse", f"--disambiguate={name}").split()
            if commits and self._git("rev-parse", f"{name}^{{commit}}") not in commits:
                meanings["a commit"] = commits[0]
        if len(meanings) > 1:
            raise SlipwayError(
                f"its revision {name} is both {' and '.join(meanings)}. Write {' or '.join(meanings.values())}."
            )

    def _object(self, name: str, otherwise: str) -> str:
        try:
            return self._git("rev-parse", "--verify", "--end-of-options", name)
        except SlipwayError:
            raise SlipwayError(otherwise) from None

    def _git(self, *words: str) -> str:
        environment = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
        command = ["git", *_SETTINGS, f"--git-dir={self.folder}", *words]
        return output_of("git", command, {**environment, "GIT_TERMINAL_PROMPT": "0"}).decode().strip()
