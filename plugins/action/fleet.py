"""Reconciles a fleet, on the controller."""

from __future__ import annotations

from typing import Any

from ansible import context
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils.errors import SlipwayError
from ..plugin_utils.fleet import configuration
from ..plugin_utils.fleet.running.credentials import Credentials
from ..plugin_utils.fleet.scheduling import loop
from ..plugin_utils.fleet.status.overview import Json
from ..plugin_utils.inputs.controller_files import Locator
from ..plugin_utils.run.run_state import RunState


class ActionModule(ActionBase):
    """Not an `Action`: a pass has no plan, and its deadlines are those of its clusters."""

    _requires_connection = False

    def run(self, tmp: Any = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        variables = task_vars or {}
        RunState.current().hold_temporary_files()
        try:
            if self._task.args:
                raise SlipwayError("The module fleet has no options. Set the slipway_fleet_ variables.")
            own = {name: self._value(name, variables) for name in variables if name.startswith(configuration.PREFIX)}
            settings = configuration.read(own, Locator([variables.get("inventory_dir")]))
            passwords = self._play_context.password, self._play_context.become_pass
            credentials = Credentials.of(context.CLIARGS, self._loader._vault.secrets or [], *passwords)
            return loop.reconcile(settings, credentials, bool(self._task.check_mode), self._display.display)
        except SlipwayError as error:
            return {"failed": True, "msg": str(error)}
        except OSError as error:
            return {"failed": True, "msg": f"On the controller: {error}"}

    def _value(self, name: str, variables: Json) -> Any:
        try:
            return self._templar.template(variables[name])
        except AnsibleError as error:
            raise SlipwayError(f"{name} cannot be worked out: {error.message}") from None
