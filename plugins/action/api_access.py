"""Gives the operator a kubeconfig, and decides where the steps on the API run."""

from __future__ import annotations

import contextlib
import importlib
from pathlib import Path

from ..module_utils import layout
from ..module_utils.components import control_plane
from ..module_utils.errors import SlipwayError
from ..plugin_utils.actions.base import Action, Json
from ..plugin_utils.inputs import output_folder
from ..plugin_utils.pki import admin
from ..plugin_utils.planning.stages import API_STEPS

# Ansible loads this file before it forks a worker for each step on the API, which then need not load these.
# The plan says if the client is needed and missing.
with contextlib.suppress(ImportError):
    importlib.import_module(".api_step", __package__)
    importlib.import_module("kubernetes.client.rest")


class ActionModule(Action):
    def perform(self, arguments: Json) -> Json:
        if not (self.step and self._task.no_log):
            raise SlipwayError("This step reads a key, so it needs a plan and `no_log: true`.")
        # Without `has_keys`, these may be left from an earlier playbook of the same command.
        credentials = (self.variables.get("_slipway_authority") or {}).get("contents", {})
        if not arguments.get("has_keys") or not credentials.keys() >= set(admin.PATHS):
            credentials = self.require("secrets", {"paths": admin.PATHS})["contents"]
        text = admin.kubeconfig(arguments["cluster_name"], arguments["servers"], credentials)
        working_copy = self.state.path("admin.conf")
        admin.save(working_copy, text)
        if arguments["output_dir"] and not self._task.check_mode:
            kubeconfig = Path(arguments["output_dir"], output_folder.KUBECONFIG)
            earlier = admin.read(kubeconfig)
            own = admin.Target([url for _name, url in arguments["servers"]], credentials[layout.CA])
            if kubeconfig.is_file() and not (earlier and earlier.is_same(own)):
                self._display.warning(output_folder.keep(kubeconfig, earlier or kubeconfig.read_bytes()))
            admin.save(kubeconfig, text)
            self.state.note("kubeconfig", path=str(kubeconfig))
        if self._from_controller(arguments, credentials[layout.CA]):
            access = {"on_controller": True, "kubeconfig": str(working_copy), "server": arguments["server"]}
            self.progress.assign("api_runner", ["localhost"])
            self.progress.cancel("kube_client", "early_kube_client")
        else:
            access = {"on_controller": False, "kubeconfig": layout.ADMIN_KUBECONFIG, "server": control_plane.LOCAL_API}
            if self._task.check_mode and not arguments["host_has_client"]:
                self.progress.cancel(*API_STEPS)
                access["skipped"] = True
                self._display.warning("The API's objects were not compared: that needs python3-kubernetes on a host.")
        self.state.put(access, "api")
        return {"changed": False}

    def _from_controller(self, arguments: Json, ca: str) -> bool:
        if arguments["mode"] != "auto":
            return bool(arguments["mode"] == "controller")
        return output_folder.answers(arguments["server"], ca)
