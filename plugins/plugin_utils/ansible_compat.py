"""The controller's uses of Ansible's private interfaces. tests/unit/test_ansible_compat.py tries each.

What the developer guide gives a plugin, such as an action's `_task` or `_execute_module`, is not counted as private.
The fleet's resolver loads this file outside the collection, so it imports nothing of that.
"""

from __future__ import annotations

import inspect
import os
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, TextIO

# In a result: the stock callback prints it on several lines.
VERBOSE = "_ansible_verbose_always"
_FOR_PEOPLE = {
    "default",
    "minimal",
    "oneline",
    "debug",
    "yaml",
    "unixy",
    "dense",
    "counter_enabled",
    "selective",
    "progress",
}


def id_of(task: Any) -> str:
    """The same in a worker and in a callback."""
    return str(task._uuid)


def file_of(playbook: Any) -> str:
    return str(playbook._file_name)


def strategy_of(task: Any) -> str:
    return str(task.get_play().strategy)


def tags_by_level(task: Any) -> list[set[str]]:
    """Those of the task itself, and of each block, role and play around it. Inner ones may have the outer's too."""
    levels = (getattr(level, "_tags", None) for level in task._get_all_taggable_objects())
    return [set(map(str, tags)) for tags in levels if isinstance(tags, list)]


def variables_on(host: str, task: Any) -> dict[str, Any]:
    """As the task would have them on that host, with those of its play and its roles. Templates are not worked out."""
    manager = task.get_variable_manager()
    # Ansible would list the play's hosts anew for each.
    known = {"_hosts": [host], "_hosts_all": [host]}
    return dict(manager.get_vars(play=task.get_play(), host=manager._inventory.get_host(host), task=task, **known))


def vault_secrets(loader: Any) -> list[tuple[str, Any]]:
    return list(loader._vault.secrets or [])


def remote_folder(action: Any) -> str:
    return str(action._connection._shell.tmpdir or action._make_tmp_path())


def pack_module(action: Any, name: str, variables: Mapping[str, Any]) -> None:
    """Into Ansible's cache of the run."""
    action._configure_module(name, {}, variables)


def ssh_arguments(connection: Any, program: str, host: str) -> list[str]:
    return [os.fsdecode(word) for word in connection._build_command(program, "ssh", host)[1:]]


def print_inventory(describe: Callable[[str, dict[str, Any], Any], Any]) -> None:
    """Runs as `ansible-inventory`. Each host is what `describe` makes of its name, its variables and the loader."""
    from ansible.cli.inventory import InventoryCLI
    from ansible.vars.hostvars import HostVars

    class Lister(InventoryCLI):  # type: ignore[misc]
        def json_inventory(self, _top: Any) -> dict[str, Any]:
            HostVars(self.inventory, self.vm, self.loader)  # gives templates `hostvars`
            hosts = {
                h.name: describe(h.name, self.vm.get_vars(host=h), self.loader) for h in self.inventory.get_hosts()
            }
            return {"groups": self.inventory.get_groups_dict(), "hosts": {n: h for n, h in hosts.items() if h}}

    Lister.cli_executor()


class Engine:
    """The task queue manager, behind the callbacks' interface.

    Callbacks are not told whether a failure was rescued, which other callbacks are loaded, or how to be heard before
    the one that hands artifacts to AWX.
    """

    def __init__(self, manager: Any) -> None:
        self._stats = manager._stats
        self._callbacks = manager._callback_plugins
        self._stdout = self._callbacks[0]
        self._under_runner = _name(self._stdout) == "awx_display"
        self._seen: Counter[tuple[str, str]] = Counter()

    @classmethod
    def calling(cls) -> Engine | None:
        """The engine that is dispatching the current event, unless Ansible has changed beyond recognition."""
        for frame, _ in traceback.walk_stack(inspect.currentframe()):
            manager = frame.f_locals.get("self")
            if hasattr(manager, "_callback_plugins") and hasattr(manager, "_stats"):
                return cls(manager)
        return None

    def is_first_copy(self, callback: Any) -> bool:
        """A callback that is found beside the playbook and enabled by name as well is loaded twice."""
        return next(other for other in self._callbacks if _name(other) == _name(callback)) is callback

    def just_counted(self, statistic: str, host: str) -> bool:
        """Whether the recap's count has risen since the last call. Ansible counts just before it calls back."""
        before, self._seen[statistic, host] = self._seen[statistic, host], getattr(self._stats, statistic).get(host, 0)
        return self._seen[statistic, host] > before

    @property
    def shows_progress(self) -> bool:
        return _name(self._stdout) == "slipway.k8s.progress"

    def stream_for_people(self) -> TextIO | None:
        """Where text does not spoil the output of a stdout callback that is meant for programs."""
        if self._under_runner:
            # ansible-runner merges the two streams.
            wrapped = os.environ.get("ORIGINAL_STDOUT_CALLBACK") or "default"
            return None if "json" in wrapped else sys.stdout
        return sys.stdout if _name(self._stdout).rpartition(".")[2] in _FOR_PEOPLE else sys.stderr

    def publish_artifact(self, key: str, value: Callable[[], dict[str, Any]], warn: Callable[[str], None]) -> None:
        """ansible-runner takes the artifacts in its own recap event, which comes before any other callback's."""
        if not self._under_runner:
            return
        recap = self._stdout.v2_playbook_on_stats

        def recap_with_artifact(stats: Any) -> None:
            try:
                stats.set_custom_stats(key, value())
            except Exception as error:  # AWX needs the recap more than it needs the artifact.
                warn(f"The job artifact {key} is missing: {error!r}")
            recap(stats)

        self._stdout.v2_playbook_on_stats = recap_with_artifact


def _name(callback: Any) -> str:
    return str(getattr(callback, "CALLBACK_NAME", ""))
