"""Reading `slipway_maintain_tasks` as Ansible will, so that a fault in it shows before any host is drained."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils.errors import SlipwayError
from ..ansible_compat.task_loader import TaskLoader
from ..planning.plan import TaskFile
from ..run.partial_runs import ROOT

# Ansible looks for an included file here first.
OWN_TASKS = ROOT / "roles/internal/tasks"
PLAY_KEYWORDS = {"hosts", "import_playbook", "ansible.builtin.import_playbook"}
ENDINGS = ("end_play", "end_batch", "end_host", "end_role")


def read(path: Path, folders: list[str | None], task: Any) -> TaskFile:
    """It is named from the first of the `folders` that holds it, so that other controllers know it again."""
    reader = _Reader(task)
    try:
        titles = list(reader.titles(path, reader.loader.including(str(path)), ()))
    except AnsibleError as error:
        raise SlipwayError(f"Ansible cannot load {path}: {reader.loader.explained(error)}") from None
    except RecursionError:
        raise SlipwayError(f"{path} has files that import each other without end.") from None
    if not titles:
        raise SlipwayError(f"{path} has no tasks.")
    if faults := [*reader.faults, *reader.missing_handlers()]:
        raise SlipwayError(f"In {path}, {' Also, '.join(dict.fromkeys(faults))}")
    name = next((path.relative_to(each) for each in filter(None, folders) if path.is_relative_to(each)), path)
    digest = hashlib.sha256(b"\0".join(file.read_bytes() for file in reader.files)).hexdigest()
    return TaskFile(str(path), str(name), digest, titles)


class _Reader:
    def __init__(self, task: Any) -> None:
        self.loader = TaskLoader(task)
        self.files: dict[Path, None] = {}
        self.faults: list[str] = []
        # A handler's name -> a task that notifies it.
        self._notified: dict[str, str] = {}
        # False once a template names a file or a role, which may bring any handler.
        self._knows_handlers = True

    def titles(self, path: Path, include: Any, outer: tuple[Path, ...]) -> Iterator[str]:
        for task in self.loader.tasks(self._entries(path), include):
            title, action = self.loader.title(task), str(task.action).rpartition(".")[2]
            self._check(task, title, action)
            source = Path(self.loader.file_of(task) or path)
            self.files[source] = None
            named = [task.args.get(key) for key in ("_raw_params", "name", "role", "tasks_from", "handlers_from")]
            if action not in ("include_tasks", "include_role"):
                yield title
            elif any(map(_is_template, named)) or self.loader.is_of_role(task):
                # A role may have files for other distributions, with modules that are not installed.
                self._knows_handlers = False
                yield title
            elif action == "include_role":
                for each in self.loader.of_role(task):
                    self._check(each, self.loader.title(each), str(each.action).rpartition(".")[2])
                yield title
            elif (found := _included(str(named[0]), (source, path, *outer))) not in (path, *outer):
                yield from self.titles(found, task, (path, *outer))

    def missing_handlers(self) -> Iterator[str]:
        known = self.loader.handlers()
        if self._knows_handlers and not any(map(_is_template, known)):
            for name, title in self._notified.items():
                if name.rpartition(" : ")[2] not in known:
                    yield (
                        f"the task {title!r} notifies {name!r}, but a task file has no handlers. Use `register` and "
                        "`when`, or include a role that has this handler."
                    )

    def _entries(self, path: Path) -> list[Any]:
        if not path.is_file():
            raise SlipwayError(f"{path} is not a regular file." if path.exists() else f"{path} does not exist.")
        entries = self.loader.data(str(path)) or []
        self.files[path] = None
        if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
            raise SlipwayError(f"{path} is not a list of tasks. Begin each task with `- name:`.")
        if any(PLAY_KEYWORDS & each.keys() for each in entries):
            raise SlipwayError(f"{path} is a playbook. Give a file with only the list that is under its `tasks:`.")
        return entries

    def _check(self, task: Any, title: str, action: str) -> None:
        """Each of these would end the play without the steps that end a run in good order."""
        if action == "meta" and (word := task.args.get("_raw_params")) in ENDINGS:
            self.faults.append(f"`meta: {word}` would skip the rest of the host's turn. Use a block with `when`.")
        for keyword in ("run_once", "any_errors_fatal"):
            if getattr(task, keyword):
                self.faults.append(f"the task {title!r} has `{keyword}`, which reaches beyond its turn. Take it away.")
        names = task.notify if isinstance(task.notify, list) else [task.notify]
        self._notified.update({str(name): title for name in names if name and not _is_template(name)})


def _included(name: str, around: tuple[Path, ...]) -> Path:
    if (OWN_TASKS / name).is_file() and not Path(name).is_absolute():
        raise SlipwayError(f"{around[0]} includes {name}, and Ansible would take Slipway's own for it. Rename it.")
    folders = (folder for file in around for folder in (file.parent / "tasks", file.parent))
    places = (folder / Path(name).expanduser() for folder in folders)
    return next((place for place in places if place.exists()), around[0].parent / name).resolve()


def _is_template(text: object) -> bool:
    return "{{" in str(text) or "{%" in str(text)
