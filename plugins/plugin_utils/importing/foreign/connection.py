"""How Ansible reaches a host."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from ...settings import values
from .scope import Scope
from .table import is_empty

BASTION = "bastion"
HOST, ARGUMENTS = "ansible_host", "ansible_ssh_common_args"
# The older name, which wins in Ansible, but which Slipway does not look at for an address.
OLD_HOST = "ansible_ssh_host"
# Variable -> why it is left out, if it is on.
LEFT_OUT = {
    "ansible_become": "Slipway's playbooks ask for root themselves",
    "ansible_group_priority": "the imported groups do not disagree",
}


def is_kept(name: str) -> bool:
    return name.startswith(("ansible_", "slipway_"))


def through_bastion(bastion: Scope, host: Scope) -> str:
    """Kubespray does this by a default of its roles. Unlike it, this checks the bastion's key."""

    def first(scope: Scope, *names: str) -> str:
        return next((values.text(value) for name in names if not is_empty(value := scope.take(name))), "")

    keys = ("ansible_ssh_private_key_file", "ansible_private_key_file")
    options = {
        "-p": first(bastion, "ansible_ssh_port", "ansible_port"),
        "-l": first(bastion, "ansible_ssh_user", "ansible_user"),
        "-i": first(bastion, *keys) or first(host, *keys),
    }
    words = [word for option, value in options.items() if value for word in (option, value)]
    words += ["--", first(bastion, OLD_HOST, HOST) or BASTION]
    # ssh expands what follows a percent sign.
    command = "ssh -W '[%h]:%p' " + shlex.join(words).replace("%", "%%")
    return '-o "ProxyCommand=' + command.replace("\\", "\\\\").replace('"', '\\"') + '"'


def advice(variables: Mapping[str, Any]) -> Iterator[str]:
    for name in ("ansible_ssh_private_key_file", "ansible_private_key_file"):
        if isinstance(path := variables.get(name), str) and not path.startswith(("/", "~")):
            yield f"{name} is a relative path, which counts from the folder in which you run Ansible."
