"""An action's way to its host."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ansible import template

from .version import BEFORE_2_19


def is_default(connection: Any, option: str, variables: Mapping[str, Any]) -> bool:
    """Whether the operator has left it unset. Before 2.19 a connection forgets which variables gave its options."""
    # `vars` is a copy from before the connection added its defaults to the task's variables.
    given = variables.get("vars", variables) if BEFORE_2_19 else None
    return bool(connection.get_option_and_origin(option, hostvars=given)[1] == "default")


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
    if not BEFORE_2_19:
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
