"""Reads the manifests on the controller, and gives the module their objects."""

from __future__ import annotations

import json

from ..plugin_utils import steps
from ..plugin_utils.actions.base import Action, Json
from ..plugin_utils.inputs.addon_sources import kept_by_module
from ..plugin_utils.inputs.controller_files import Locator
from ..plugin_utils.inputs.manifests import read_entries


class ActionModule(Action):
    seconds, awaits = steps.ADDONS.seconds, steps.ADDONS.awaits

    def perform(self, arguments: Json) -> Json:
        manifests = arguments.pop("manifests", None)
        if arguments.get("state") == "absent":
            arguments.update(keep=kept_by_module())
        elif manifests is not None:
            search = [*self._task.get_search_path(), self._loader.get_basedir()]
            locate = Locator(f"{folder}/{inner}" for folder in search for inner in ("files", "templates", ""))
            with self.bounded("reading the manifests"):
                objects = read_entries(manifests, locate=locate, render=self.templates.render)
            arguments.update(objects=json.dumps(objects), keep=kept_by_module())
        return super().perform(arguments)
