"""Reading an inventory that is not the run's.

The fleet's resolver loads this file outside the collection, so it imports nothing from beyond this folder.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

from .messages import warnings_caught
from .plays import tasks_in
from .templating import Templates
from .version import BEFORE_2_19


class OtherInventory:
    """One that is not the run's, and owes nothing to the run's options or its cache of facts."""

    def __init__(self, files: list[str], passwords: list[tuple[str, Any]], recode: Callable[[bytes], bytes]) -> None:
        """`recode` gets the content of each file before Ansible does."""
        from ansible.inventory.manager import InventoryManager
        from ansible.parsing.dataloader import DataLoader
        from ansible.vars.manager import VariableManager

        class Loader(DataLoader):  # type: ignore[misc]
            def _decrypt_if_vault_data(self, content: bytes, *more: Any, **options: Any) -> Any:
                return super()._decrypt_if_vault_data(recode(content), *more, **options)

        self.loader, self._files = Loader(), files
        self.loader.set_vault_secrets(passwords)
        # Else the group_vars of the current folder would count, as a playbook's do.
        self.loader.set_basedir(os.path.dirname(files[0]))
        self.inventory = InventoryManager(self.loader, files, parse=False)
        self._manager = VariableManager(self.loader, self.inventory)
        self._manager._extra_vars = {}

    def parse(self, file: str) -> tuple[bool, list[str]]:
        """Whether any plugin could read it, and Ansible's warnings, which are not printed: they quote the file."""
        with warnings_caught() as warnings:
            return bool(self.inventory.parse_source(file)), warnings

    def load(self, file: str) -> Any:
        trust = {} if BEFORE_2_19 else {"trusted_as_template": True}
        return self.loader.load_from_file(file, **trust)

    def settle(self) -> None:
        """As Ansible does after the last file."""
        from ansible.utils.vars import combine_vars

        self.inventory.reconcile_inventory()
        for entity in (*self.inventory.groups.values(), *self.inventory.hosts.values()):
            entity.vars = combine_vars(entity.vars, self._in_files(entity, "inventory"))

    def set_on(self, entity: Any) -> set[str]:
        """The variables that a host or a group has itself."""
        return {*entity.vars, *self._in_files(entity, "task")}

    def variables_on(self, host: Any) -> dict[str, Any]:
        return dict(self._manager.get_vars(host=host, include_hostvars=False))

    def first_task(self, extra: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Of a play over all hosts that is never run, with its variables on the first. `extra` are as of `-e`."""
        from ansible.playbook.play import Play
        from ansible.vars.hostvars import HostVars

        self._manager._extra_vars = dict(extra)
        HostVars(self.inventory, self._manager, self.loader)  # gives templates `hostvars`
        written = {"hosts": "all", "gather_facts": False, "tasks": [{"ansible.builtin.debug": {}}]}
        play = Play.load(written, variable_manager=self._manager, loader=self.loader)
        task = next(tasks_in(play.tasks))
        return task, dict(self._manager.get_vars(play=play, host=self.inventory.get_hosts()[0], task=task))

    def _in_files(self, entity: Any, stage: str) -> Any:
        from ansible.vars.plugins import get_vars_from_inventory_sources

        return get_vars_from_inventory_sources(self.loader, self._files, [entity], stage)


def print_inventory(describe: Callable[[str, dict[str, Any], Templates], Any] | None) -> None:
    """Runs as `ansible-inventory`. With `describe`, a host is what that makes of its name, variables and values."""
    from ansible.cli.inventory import InventoryCLI
    from ansible.utils.display import Display
    from ansible.vars.hostvars import HostVars

    # Before 2.19 a warning is wrapped, even within a path or a secret, which could then not be found in it.
    Display().columns = sys.maxsize

    class Lister(InventoryCLI):  # type: ignore[misc]
        def json_inventory(self, top: Any) -> Any:
            if describe is None:
                return super().json_inventory(top)
            HostVars(self.inventory, self.vm, self.loader)  # gives templates `hostvars`
            variables = ((host.name, self.vm.get_vars(host=host)) for host in self.inventory.get_hosts())
            hosts = {name: describe(name, own, Templates(self.loader, own)) for name, own in variables}
            return {"groups": self.inventory.get_groups_dict(), "hosts": {n: h for n, h in hosts.items() if h}}

    Lister.cli_executor()
