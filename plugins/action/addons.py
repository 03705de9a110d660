"""Reads the manifests on the controller, and gives the module their objects."""

from __future__ import annotations

import json

from ..modules import addons
from ..plugin_utils.actions.api import ApiAction
from ..plugin_utils.actions.base import Json
from ..plugin_utils.actions.controller_files import Locator, read_manifests


class ActionModule(ApiAction):
    modules = (addons,)

    def perform(self, arguments: Json) -> Json:
        manifests = arguments.pop("manifests", None)
        if self.step:
            arguments["objects"] = json.dumps(self.state.get("manifests").get(self.step.name, []))
        elif manifests is not None and arguments.get("state") != "absent":
            search = [*self._task.get_search_path(), self._loader.get_basedir()]
            locate = Locator(f"{folder}/{inner}" for folder in search for inner in ("files", "templates", ""))
            with self.bounded("reading the manifests"):
                arguments["objects"] = json.dumps(read_manifests(manifests, locate, self._templar))
        return super().perform(arguments)
