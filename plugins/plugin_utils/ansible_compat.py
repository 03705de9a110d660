"""The controller's uses of Ansible's private interfaces, and what differs between the releases of ansible-core.

tests/unit/test_ansible_compat.py and test_templating.py try each.
What the developer guide gives a plugin, such as an action's `_task` or `_execute_module`, is not counted as private.
The fleet's resolver loads this file outside the collection, so it imports nothing of that.
"""

from __future__ import annotations

import contextlib
import inspect
import multiprocessing
import os
import re
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TextIO

from ansible import release, template
from ansible.errors import AnsibleAction, AnsibleError, AnsibleUndefinedVariable
from jinja2 import pass_context

# Before 2.19 any text is a template unless it is marked unsafe. Since then none is, unless it is marked trusted.
_BEFORE_2_19 = tuple(map(int, release.__version__.split(".")[:2])) < (2, 19)
_TIMED_OUT = re.compile(r"Timed out after \d+ second|failed to execute in the expected time frame")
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
    levels = (getattr(level, "_tags", None) for level in _levels(task))
    return [set(map(str, tags)) for tags in levels if isinstance(tags, list)]


def _levels(task: Any) -> Iterator[Any]:
    level = task
    while level is not None:
        yield from (level, getattr(level, "_role", None))
        level = level._parent
    yield task.get_play()


def variables_on(host: str, task: Any) -> dict[str, Any]:
    """As the task would have them on that host, with those of its play and its roles. Templates are not worked out."""
    manager = task.get_variable_manager()
    # Ansible would list the play's hosts anew for each.
    known = {"_hosts": [host], "_hosts_all": [host]}
    return dict(manager.get_vars(play=task.get_play(), host=manager._inventory.get_host(host), task=task, **known))


class Templates:
    """Works templates out as 2.19 does, so that an inventory means the same cluster on every controller.

    An expression keeps its type, text is never read as a list or a number, and a result is never a template again.
    """

    def __init__(self, loader: Any, variables: Mapping[str, Any]) -> None:
        self._loader, self._variables = loader, variables
        self._templar = template.Templar(loader=loader, variables=variables)
        if _BEFORE_2_19:
            _keep_types(self._templar)

    def value(self, name: str) -> Any:
        """Of a variable, or None if there is none."""
        return self._worked_out(self._variables.get(name))

    def render(self, text: str, more: Mapping[str, Any]) -> str:
        """`text` is the operator's own template. `more` are further variables, which are worked out already."""
        return str(self.result(text, more, escape_backslashes=False) or "")

    def result(self, text: str, more: Mapping[str, Any], **options: bool) -> Any:
        """Like `render`, but as a variable that holds `text` would be worked out."""
        if _BEFORE_2_19:
            from ansible.utils.unsafe_proxy import wrap_var

            more = wrap_var(dict(more))
        else:
            text = template.trust_as_template(text)
        return Templates(self._loader, {**self._variables, **more})._worked_out(text, **options)

    def _worked_out(self, value: Any, **options: bool) -> Any:
        if not _BEFORE_2_19:
            return self._templar.template(value, **options)
        try:
            result, omitted = self._templar.template(value, **options), self._variables.get("omit")
        except AnsibleError as error:
            raise _only_cause(error) from None
        if isinstance(result, str) and result == omitted:
            raise AnsibleError("A template was resolved to an Omit scalar.")
        return plain(result, omitted)


def _only_cause(error: Any) -> Any:
    """Without the variables on the way to it, which Ansible quotes whole, with their vaulted values decrypted."""
    cause = str(error.message).rpartition("original message: ")[2].partition(". String: ")[0]
    if isinstance(error, AnsibleUndefinedVariable):
        return AnsibleUndefinedVariable(cause.rpartition(": ")[2])
    return AnsibleError(cause)


def _keep_types(templar: Any) -> None:
    """Both of the old modes guess a type from text. In place, since a copy's lookups would use the original."""

    class Typed(template.AnsibleNativeEnvironment):  # type: ignore[misc]
        concat = staticmethod(_joined)

    environment = vars(templar).get("_environment") or templar.environment
    finalize = Typed().finalize
    environment.__class__, templar.jinja2_native = Typed, True
    # Jinja makes text of a constant, unless this function needs the context.
    environment.finalize = pass_context(lambda _context, value: finalize(value))


def _joined(output: Iterable[Any]) -> Any:
    from ansible.template.native_helpers import ansible_concat

    parts = list(output)
    if len(parts) > 1:
        return ansible_concat(part for part in parts if part is not None)
    return _decrypted(parts[0]) if parts else None


def is_vaulted(value: Any) -> bool:
    """Whether a variable, as it was written, is a value under `!vault`."""
    return type(value).__name__ in ("AnsibleVaultEncryptedUnicode", "EncryptedString")


def ciphertext(vaulted: Any) -> str:
    return os.fsdecode(vaulted._ciphertext)


def may_be_template(text: str) -> bool:
    """False for what is marked `!unsafe`."""
    return not hasattr(text, "__UNSAFE__") if _BEFORE_2_19 else bool(template.is_trusted_as_template(text))


def _decrypted(value: Any) -> Any:
    return value.data if getattr(value, "__ENCRYPTED__", False) is True else value


def plain(value: Any, omitted: str | None = None) -> Any:
    """Before 2.19 a vaulted value is no `str`, and unsafe text is one that `Path` and YAML refuse."""
    if not _BEFORE_2_19:
        return value
    if isinstance(value := _decrypted(value), str):
        return str.__str__(value)
    if isinstance(value, Mapping):
        return {plain(key): plain(item, omitted) for key, item in value.items() if not omitted or item != omitted}
    if isinstance(value, list | tuple):
        return [plain(item, omitted) for item in value if not omitted or item != omitted]
    return value


def fail_in_lines(message: str, result: dict[str, Any]) -> dict[str, Any]:
    """For an action to return. Ansible prints the message as it is, where it can, and the result on several lines."""
    if _BEFORE_2_19:
        # The result of an exception would not be marked unsafe.
        return {**result, VERBOSE: True}
    raise AnsibleAction(message, result={**result, VERBOSE: True})


def is_default(connection: Any, option: str, variables: Mapping[str, Any]) -> bool:
    """Whether the operator has left it unset. Before 2.19 a connection forgets which variables gave its options."""
    # `vars` is a copy from before the connection added its defaults to the task's variables.
    given = variables.get("vars", variables) if _BEFORE_2_19 else None
    return bool(connection.get_option_and_origin(option, hostvars=given)[1] == "default")


def end_workers() -> None:
    """For a run that is told to end. Before 2.19 they would outlive it, and go on with their steps."""
    if _BEFORE_2_19:
        for worker in multiprocessing.active_children():
            worker.terminate()


class Ended(NamedTuple):
    """What a callback is told of a task's end on a host, or of an item's."""

    host: Any
    task: Any
    result: Any
    changed: bool
    timed_out: bool

    @classmethod
    def of(cls, told: Any) -> Ended:
        if _BEFORE_2_19:
            host, task, result, error = told._host, told._task, told._result, _before_censoring(told).get("msg")
        else:
            # `no_log` removes `timedout` from a result, but leaves the error that says the same.
            host, task, result, error = told.host, told.task, told.result, told.exception
        timed_out = task.timeout and ("timedout" in result or _TIMED_OUT.search(repr(error)))
        return cls(host, task, result, bool(told.is_changed()), bool(timed_out))


def _before_censoring(told: Any) -> Any:
    """Before 2.19 only the message tells of a timeout, and `no_log` removes it from the callbacks' copy."""
    if "censored" in told._result:
        for frame, _ in traceback.walk_stack(inspect.currentframe()):
            if frame.f_code.co_name == "send_callback":
                return frame.f_locals["args"][0]._result
    return told._result


def as_written(task: Any) -> Any:
    """The task before its templates were worked out."""
    return task.get_ds()


def last_failure(variables: Mapping[str, Any]) -> tuple[str, Mapping[str, Any] | None]:
    """In a `rescue`: the name of the task, and its result unless `no_log` hides that."""
    task, result = variables.get("ansible_failed_task") or {}, plain(variables.get("ansible_failed_result") or {})
    parts = [result, *(each for each in result.get("results") or () if isinstance(each, Mapping))]
    is_hidden = task.get("no_log") or any(each.get("_ansible_no_log") for each in parts)
    return str(plain(task.get("name") or task.get("action") or "")), None if is_hidden else result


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
        return self._loader.load_from_file(path, **({} if _BEFORE_2_19 else {"trusted_as_template": True}))

    def tasks(self, entries: list[Any], include: Any) -> list[Any]:
        """With those of their blocks and imports."""
        from ansible.playbook.helpers import load_list_of_blocks

        parent = include and include.build_parent_block()
        return list(_leaves(load_list_of_blocks(entries, parent_block=parent, role=self._role, **self._context)))

    def of_role(self, include: Any) -> list[Any]:
        return list(_leaves(include.get_block_list(**self._context)[0]))

    def is_of_role(self, task: Any) -> bool:
        return bool(task._role._role_path != self._role._role_path)

    def handlers(self) -> set[str]:
        """What the roles that were loaded can be notified of."""
        return {str(name) for each in _leaves(self._context["play"].handlers) for name in (each.name, *each.listen)}

    @staticmethod
    def title(task: Any) -> str:
        return str(task.name or task.action)

    @staticmethod
    def file_of(task: Any) -> str:
        return str(task.get_path()).rpartition(":")[0]

    @staticmethod
    def explained(error: Any) -> str:
        """In one line, with the place."""
        if _BEFORE_2_19:
            return " ".join(str(error).partition("The offending line")[0].split())
        from ansible._internal._datatag._tags import Origin

        origin = error.obj if isinstance(error.obj, Origin) else Origin.get_tag(error.obj)
        return " ".join(str(error).split()) + (f" See {origin}." if origin else "")


def _leaves(entries: Iterable[Any]) -> Iterator[Any]:
    for each in entries:
        if hasattr(each, "rescue"):
            yield from _leaves([*each.block, *each.rescue, *each.always])
        elif not each.implicit:
            yield each


def vault_secrets(loader: Any) -> list[tuple[str, Any]]:
    return list(loader._vault.secrets or [])


def loaded_files(loader: Any) -> dict[str, Any]:
    """The files of variables that it has read, each with its content."""
    return dict(loader._FILE_CACHE)


def inventory_files(task: Any) -> list[str]:
    return [str(file) for file in task.get_variable_manager()._inventory._inventory.processed_sources if file]


def set_by_tasks(task: Any, host: str) -> set[str]:
    """The variables that the run has given the host so far, as with `include_vars` and `set_fact`."""
    manager = task.get_variable_manager()
    return {*manager._vars_cache.get(host, ()), *manager._nonpersistent_fact_cache.get(host, ())}


def extra_variables(task: Any) -> dict[str, Any]:
    return dict(task.get_variable_manager().extra_vars)


def in_groups(task: Any) -> list[dict[str, Any]]:
    """What the inventory's own files set for each of its groups."""
    return [group.vars for group in task.get_variable_manager()._inventory.groups.values()]


def in_group_vars(task: Any, group: str) -> dict[str, Any]:
    """What the files beside the run's inventory hold for a group, even if the inventory has no such group."""
    from ansible.inventory.group import Group
    from ansible.vars.plugins import get_vars_from_inventory_sources

    sources = task.get_variable_manager()._inventory._sources
    return dict(get_vars_from_inventory_sources(task.get_loader(), sources, [Group(group)], "task"))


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
        trust = {} if _BEFORE_2_19 else {"trusted_as_template": True}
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
        task = next(_leaves(play.tasks))
        return task, dict(self._manager.get_vars(play=play, host=self.inventory.get_hosts()[0], task=task))

    def _in_files(self, entity: Any, stage: str) -> Any:
        from ansible.vars.plugins import get_vars_from_inventory_sources

        return get_vars_from_inventory_sources(self.loader, self._files, [entity], stage)


@contextlib.contextmanager
def warnings_caught() -> Iterator[list[str]]:
    from ansible.utils.display import Display

    caught: list[str] = []

    def catch(msg: str | None = None, exception: BaseException | None = None, *_more: Any, **_options: Any) -> None:
        caught.append(f"{msg or ''} {described(exception) if isinstance(exception, BaseException) else ''}".strip())

    own, catchers = vars(Display()), {"warning": catch, "error_as_warning": catch}
    outer = {name: own[name] for name in catchers if name in own}
    own.update(catchers)
    try:
        yield caught
    finally:
        del own["warning"], own["error_as_warning"]
        own.update(outer)


def described(error: BaseException) -> str:
    """With its place, which from 2.19 on is not in the message. It may quote a line of the file."""
    cause: BaseException | None = error
    while cause is not None and not _BEFORE_2_19:
        if getattr(origin := getattr(cause, "obj", None), "line_num", None):
            return f"{origin}: {error}"
        cause = cause.__cause__ or cause.__context__
    return str(error)


def rehearse_call(module: str) -> None:
    """For the main process. Each worker would else find, import and compile anew what its first call needs."""
    from ansible.executor.module_common import modify_module
    from ansible.plugins import loader

    for plugins, name in (
        (loader.connection_loader, "ssh"),
        (loader.shell_loader, "sh"),
        (loader.become_loader, "sudo"),
    ):
        plugins.get(name, class_only=True)
    modify_module(
        module_name=module,
        module_path=loader.module_loader.find_plugin(module),
        module_args={},
        templar=template.Templar(loader=None),
        task_vars={"ansible_python_interpreter": "python3"},
    )
    if not _BEFORE_2_19:
        from ansible.module_utils.common import json

        json.get_module_decoder("legacy", json.Direction.MODULE_TO_CONTROLLER)


def drop_remote_folder(action: Any) -> None:
    """Now, and not after the task, where no deadline applies. Ansible does not try again."""
    try:
        action._remove_tmp_path(action._connection._shell.tmpdir)
    finally:
        action._connection._shell.tmpdir = None


def remote_folder(action: Any) -> str:
    return str(action._connection._shell.tmpdir or action._make_tmp_path())


def transfer_method(connection: Any) -> str:
    """Of the connection `ssh`. In 2.16 an older option stands in for one that is unset."""
    return str(connection.get_option("ssh_transfer_method") or connection.get_option("scp_if_ssh"))


def ssh_arguments(connection: Any, program: str, host: str) -> list[str]:
    return [os.fsdecode(word) for word in connection._build_command(program, "ssh", host)[1:]]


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


def with_vault_secrets(work: Callable[[list[tuple[str, Any]]], None]) -> None:
    """Starts as `ansible-inventory` would with this command line, and hands over the passwords that it has got."""
    from ansible.cli import CLI
    from ansible.cli.inventory import InventoryCLI
    from ansible.utils.display import Display

    Display().columns = sys.maxsize

    class Starter(InventoryCLI):  # type: ignore[misc]
        def run(self) -> None:
            CLI.run(self)
            work(vault_secrets(self._play_prereqs()[0]))

    Starter.cli_executor([*sys.argv, "--list", "--inventory=localhost,"])


class Engine:
    """The task queue manager, behind the callbacks' interface.

    Callbacks are not told whether a failure was rescued, which other callbacks are loaded, or how to be heard before
    the one that hands artifacts to AWX.
    """

    def __init__(self, manager: Any) -> None:
        self._stats = manager._stats
        self._callbacks = manager._callback_plugins
        self._stdout = manager._stdout_callback if _BEFORE_2_19 else self._callbacks[0]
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
