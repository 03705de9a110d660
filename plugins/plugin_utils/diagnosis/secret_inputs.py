"""The secrets that only the controller knows. They are hidden there, so that none is sent to a host for it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils.kube.charts.secrecy import evident
from ...module_utils.tasks.diagnosis import secret_values
from ..ansible_compat.templating import Templates
from ..ansible_compat.variable_sources import variables_on
from ..inputs.addons.model import Addons
from ..inputs.variables import vaulted_texts
from ..planning.model.cluster import Survey
from ..settings.inventory import FIELDS, Inventory
from ..settings.variables import PREFIX

CONNECTION = ("ansible_password", "ansible_ssh_pass", "ansible_become_password", "ansible_become_pass")


def read_variables(host: str, task: Any, of_play: Mapping[str, Any], secrets: set[str]) -> dict[str, Any]:
    """As they were given, since one that is not valid is no less secret. `secrets` gains what they hold."""
    raw = variables_on(host, task)
    scoped, values = Templates(task.get_loader(), {**raw, **of_play}), {}
    for name in (name for name in raw if name.startswith(PREFIX) or name in CONNECTION):
        with contextlib.suppress(AnsibleError):  # that is among the refusals
            secrets.update(vaulted_texts(f"{{{{ {name} }}}}", raw, scoped, numbers=False))
            values[name] = scoped.value(name)
    secrets.update(of_variables(values))
    return values


def of_variables(values: Mapping[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        is_secret = name in CONNECTION or (name in FIELDS and FIELDS[name].metadata["kind"].name == "secret")
        for text in {str(value)} if is_secret and value else evident({name: _with_text_keys(value)}):
            # Of a URL, only the login is secret.
            yield from [*secret_values.named_in(text), *([] if text.startswith(("http://", "https://")) else [text])]


def of_inventory(inventory: Inventory, surveys: Iterable[Survey]) -> Iterator[str]:
    files = {file for host in inventory.hosts.values() for file in host.settings.files if file.is_secret}
    yield from (part for file in files for part in secret_values.within(file.content or ""))
    yield from (each.password for each in inventory.settings.registries.values())
    # The hosts keep the command when its variable is unset.
    commands = [inventory.settings.backup_command, *((each.backup_policy or {}).get("command", []) for each in surveys)]
    words = (word.partition("=")[2] if word.startswith("-") else word for each in commands for word in each[1:])
    yield from (part for word in words if not word.startswith("/") for part in secret_values.within(word))


def of_addons(addons: Addons) -> Iterator[str]:
    yield from secret_values.of_secrets(addons.objects)
    for chart in addons.charts:
        yield from (*chart.secrets, *evident(chart.values), *secret_values.of_secrets(chart.objects or ()))


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _with_text_keys(inner) for key, inner in value.items()}
    return [_with_text_keys(inner) for inner in value] if isinstance(value, list | tuple) else value
