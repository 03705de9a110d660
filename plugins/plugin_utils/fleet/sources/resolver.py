"""`resolver.py OPTIONS`: like `ansible-inventory --list`, but prints how each host is reached, templates worked out.

With `--as-written` first, it prints what `ansible-inventory` does.
"""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError, AnsibleUndefinedVariable
from ansible.plugins.loader import connection_loader

_SSH_OPTIONS = ("host", "port", "ssh_executable", "ssh_args", "ssh_common_args", "ssh_extra_args")


def describe(name: str, variables: dict[str, Any], templates: Any) -> dict[str, Any] | None:
    connection_loader.get("ssh", class_only=True)  # defines its options
    try:
        return _reached(variables, templates)
    except AnsibleUndefinedVariable:
        return None  # the provider's playbook may be what gives it an address
    except AnsibleError as error:
        raise AnsibleError(f"{name}: {error.message}") from None


def _reached(variables: dict[str, Any], templates: Any) -> dict[str, Any]:
    def text(name: str, default: str = "") -> str:
        value = templates.value(name)
        return default if value is None else str(value).strip()

    connection = text("ansible_connection", constants.DEFAULT_TRANSPORT).rpartition(".")[2].removesuffix("_ssh")
    if connection in ("ssh", "smart"):
        connection, config = "ssh", constants.config
        names = config.get_plugin_vars("connection", "ssh")
        # Only these: a password that cannot be worked out is for the run to complain of.
        spelled = {f"ansible_{prefix}{option}" for option in _SSH_OPTIONS for prefix in ("", "ssh_")}
        given = {name: text(name) for name in spelled.intersection(names, variables)}
        given["inventory_hostname"] = text("inventory_hostname")
        options = {
            option: str(config.get_config_value(option, None, "connection", "ssh", variables=given) or "")
            for option in _SSH_OPTIONS
        }
    else:
        options = {name: text(name) for name in variables if name.startswith(f"ansible_{connection}_")}
        options |= {"host": text("ansible_host", text("inventory_hostname")), "port": text("ansible_port")}
    return {
        "cluster": text("slipway_cluster_name"),
        "shared": text("fleet_shared", "false"),
        "connection": connection,
        "options": options,
    }


if __name__ == "__main__":
    if as_written := sys.argv[1] == "--as-written":
        del sys.argv[1]
    # As a package of its own, since Ansible has not started and so has not found the collection.
    package = sys.modules["slipway_compat"] = ModuleType("slipway_compat")
    package.__path__ = [str(Path(__file__).parents[2] / "ansible_compat")]
    importlib.import_module("slipway_compat.inventories").print_inventory(None if as_written else describe)
