"""Reads the manifests on the controller, and gives the module their objects."""

from __future__ import annotations

import json

from ..modules import addons
from ..plugin_utils.actions.api import ApiAction
from ..plugin_utils.actions.base import Json
from ..plugin_utils.inputs.addon_sources import kept_by_module
from ..plugin_utils.inputs.controller_files import Locator, renderer
from ..plugin_utils.inputs.manifests import read_entries


class ActionModule(ApiAction):
    modules = (addons,)

    def perform(self, arguments: Json) -> Json:
        manifests = arguments.pop("manifests", None)
        if self.step:
            planned = self.state.get("manifests").get(self.step.name, {})
            arguments.update(objects=json.dumps(planned.get("objects", [])), keep=planned.get("keep"))
        elif arguments.get("state") == "absent":
            arguments.update(keep=kept_by_module())
        elif manifests is not None:
            search = [*self._task.get_search_path(), self._loader.get_basedir()]
            locate = Locator(f"{folder}/{inner}" for folder in search for inner in ("files", "templates", ""))
            with self.bounded("reading the manifests"):
                objects = read_entries(manifests, locate=locate, render=renderer(self._templar))
            arguments.update(objects=json.dumps(objects), keep=kept_by_module())
        return super().perform(arguments)
