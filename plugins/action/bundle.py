"""Puts the bundle together, on the controller."""

from __future__ import annotations

from pathlib import Path

from ..module_utils.errors import SlipwayError
from ..plugin_utils.actions.base import Action, Json
from ..plugin_utils.artifacts import bundle
from ..plugin_utils.inputs.collecting import collect
from ..plugin_utils.inputs.gathering import Gathering


class ActionModule(Action):
    _requires_connection = False

    def perform(self, arguments: Json) -> Json:
        if self.step is None:
            raise SlipwayError("This step needs a plan: run the playbook slipway.k8s.bundle.")
        target = Path(arguments["file"]).expanduser().absolute()
        if not self._task.check_mode:
            folder = self.state.path("bundle")
            with self.bounded("collecting the bundle"):
                gathered = Gathering(self.variables, self._templar, self.state, "bundle")
                bundle.write(folder, collect(gathered, arguments, folder), target)
            self._display.display(f"Bundle: {target}")
        return {"changed": True, "path": str(target)}
