"""Reconciling a fleet. A pass has no plan, and its deadlines are those of its clusters."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ansible import context
from ansible.errors import AnsibleError

from ...module_utils.errors import SlipwayError
from ..actions.base import Action, Json
from ..ansible_compat.vault import vault_secrets
from ..fleet import configuration
from ..fleet.running.credentials import HANDED, Credentials
from ..fleet.scheduling import loop
from ..inputs.controller_files import Locator
from ..settings import values


def fleet(run: Action) -> Json:
    own = {name: _value(run, name) for name in run.variables if name.startswith(configuration.PREFIX)}
    settings = configuration.read(own, Locator([run.variables.get("inventory_dir")]))
    passwords = run._play_context.password, run._play_context.become_pass
    credentials = Credentials.of(context.CLIARGS, vault_secrets(run._loader), *passwords)
    credentials = replace(credentials, handed=_handed(run) if settings.fleet_operation else {})
    return loop.reconcile(settings, credentials, run.check_mode, run.say)


def _handed(run: Action) -> Json:
    locate = Locator([run.variables.get("inventory_dir")])
    given = {name: run.setting(name) for name in HANDED if not values.is_unset(_value(run, name))}
    paths = ("slipway_backup_file", "slipway_maintain_tasks")
    return {name: str(locate(value)) if name in paths else value for name, value in given.items()}


def _value(run: Action, name: str) -> Any:
    try:
        return run.templates.value(name)
    except AnsibleError as error:
        raise SlipwayError(f"{name} cannot be worked out: {error.message}") from None
