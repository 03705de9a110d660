"""Loading the operator's tasks without running them."""

from __future__ import annotations

from typing import Any

from .plays import tasks_in
from .version import BEFORE_2_19


class TaskLoader:
    """Loads tasks as an include beside this task would, without running them. For a worker, whose play is a copy."""

    def __init__(self, task: Any) -> None:
        self._loader, self._role = task.get_loader(), task._role
        self._context = {
            "play": task.get_play(),
            "variable_manager": task.get_variable_manager(),
            "loader": self._loader,
        }

    def including(self, path: str) -> Any:
        block = [{"ansible.builtin.include_tasks": {"file": path}}]
        return self.tasks([{"block": block, "run_once": False, "any_errors_fatal": False}], None)[0]

    def data(self, path: str) -> Any:
        return self._loader.load_from_file(path, **({} if BEFORE_2_19 else {"trusted_as_template": True}))

    def tasks(self, entries: list[Any], include: Any) -> list[Any]:
        """With those of their blocks and imports."""
        from ansible.playbook.helpers import load_list_of_blocks

        parent = include and include.build_parent_block()
        return list(tasks_in(load_list_of_blocks(entries, parent_block=parent, role=self._role, **self._context)))

    def of_role(self, include: Any) -> list[Any]:
        return list(tasks_in(include.get_block_list(**self._context)[0]))

    def is_of_role(self, task: Any) -> bool:
        return bool(task._role._role_path != self._role._role_path)

    def handlers(self) -> set[str]:
        """What the roles that were loaded can be notified of."""
        return {str(name) for each in tasks_in(self._context["play"].handlers) for name in (each.name, *each.listen)}

    @staticmethod
    def title(task: Any) -> str:
        return str(task.name or task.action)

    @staticmethod
    def file_of(task: Any) -> str:
        return str(task.get_path()).rpartition(":")[0]

    @staticmethod
    def explained(error: Any) -> str:
        """In one line, with the place."""
        if BEFORE_2_19:
            return " ".join(str(error).partition("The offending line")[0].split())
        from ansible._internal._datatag._tags import Origin

        origin = error.obj if isinstance(error.obj, Origin) else Origin.get_tag(error.obj)
        return " ".join(str(error).split()) + (f" See {origin}." if origin else "")
