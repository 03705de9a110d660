"""Reads the manifests and charts on the controller, and gives the module what they come to."""

from __future__ import annotations

import dataclasses
import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..plugin_utils import steps
from ..plugin_utils.actions.base import Action, Json
from ..plugin_utils.ansible_compat.vault import vault_secrets
from ..plugin_utils.artifacts import bundle, tools
from ..plugin_utils.artifacts.store import Store, default_cache
from ..plugin_utils.handlers.charts import call_with_helm
from ..plugin_utils.inputs.addon_sources import kept_by_module
from ..plugin_utils.inputs.addons.model import Addons
from ..plugin_utils.inputs.addons.reading import read_addons
from ..plugin_utils.inputs.addons.sources import Sources
from ..plugin_utils.inputs.controller_files import Locator
from ..plugin_utils.inputs.variables import vaulted_in_task, vaulted_texts

_NEED_TOOLS = {"chart", "kustomization", "catalogue"}


class ActionModule(Action):
    seconds, awaits = steps.ADDONS.seconds, steps.ADDONS.awaits

    def perform(self, arguments: Json) -> Json:
        manifests, addons = arguments.pop("manifests", None), Addons()
        if arguments.get("state") == "absent":
            arguments.update(keep=kept_by_module())
        elif manifests is not None:
            with self.bounded("reading the manifests"):
                addons = read_addons(manifests, self._sources(manifests))
            arguments.update(objects=json.dumps(addons.objects), keep=kept_by_module())
        for warning in addons.warnings:
            self.warn(warning)
        entries, charts = [dataclasses.asdict(each) for each in addons.entries], [it.as_json() for it in addons.charts]
        return call_with_helm(
            self, super().perform, arguments, entries=entries, charts=charts, tools=lambda: self._tools, is_here=False
        )

    def _sources(self, entries: Any) -> Sources:
        # Plain manifests need no program, and so no bundle to be unpacked.
        maps = [each for each in entries if isinstance(each, Mapping)] if isinstance(entries, list) else []
        programs = self._tools if any(each.keys() & _NEED_TOOLS for each in maps) else tools.Tools({})
        search = [*self._task.get_search_path(), self._loader.get_basedir()]
        return Sources(
            Locator(f"{folder}/{inner}" for folder in search for inner in ("files", "templates", "")),
            self.templates.render,
            programs,
            self.state.path("addon_sources"),
            vaults=vault_secrets(self._loader),
            registries=self.setting("slipway_registries"),
            kubernetes_version=lambda: self.setting("slipway_kubernetes_version"),
            vaulted=lambda: vaulted_in_task(self._task, self.variables, self.templates),
            vaulted_in=lambda template: vaulted_texts(template, self.variables, self.templates),
            bundle=Path(programs.folder) if programs.folder else None,
        )

    @functools.cached_property
    def _tools(self) -> tools.Tools:
        store, name = Store(default_cache()), self.setting("slipway_bundle")
        folder = store.unpacked(Locator([self.variables.get("inventory_dir")])(name)) if name else None
        held = bundle.held_versions(folder, bundle.read(folder, store)) if folder else {}
        named = {tool: self.setting(f"slipway_{tool}_version") for tool in ("helm", "kustomize")}
        return tools.Tools(tools.chosen(named, held), self.setting("slipway_mirror"), str(folder or ""))
