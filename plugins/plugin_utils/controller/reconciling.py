"""Reconciling a fleet. A pass has no plan, and its deadlines are those of its clusters."""

from __future__ import annotations

from typing import Any

from ansible import context
from ansible.errors import AnsibleError

from ...module_utils.errors import SlipwayError
from ..actions.base import Action, Json
from ..ansible_compat import vault_secrets
from ..fleet import configuration
from ..fleet.running.credentials import Credentials
from ..fleet.scheduling import loop
from ..inputs.controller_files import Locator


def fleet(run: Action) -> Json:
    own = {name: _value(run, name) for name in run.variables if name.startswith(configuration.PREFIX)}
    settings = configuration.read(own, Locator([run.variables.get("inventory_dir")]))
    passwords = run._play_context.password, run._play_context.become_pass
    credentials = Credentials.of(context.CLIARGS, vault_secrets(run._loader), *passwords)
    return loop.reconcile(settings, credentials, run.check_mode, run.say)


def _value(run: Action, name: str) -> Any:
    try:
        return run.templates.value(name)
    except AnsibleError as error:
        raise SlipwayError(f"{name} cannot be worked out: {error.message}") from None
