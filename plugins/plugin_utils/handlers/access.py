"""Giving the operator a kubeconfig, and deciding where the steps on the API run."""

from __future__ import annotations

from pathlib import Path

from ...module_utils import layout
from ...module_utils.components import control_plane
from ..actions.base import Json
from ..actions.carrier import Carrier
from ..declarations import API
from ..inputs import output_folder
from ..pki import admin


def open_api(run: Carrier, arguments: Json) -> Json:
    credentials = run.sealed.get("keys") or {}
    if not credentials.keys() >= set(admin.PATHS):
        credentials = run.require({"paths": admin.PATHS})["contents"]
    login = admin.Login(*(credentials[path] for path in admin.PATHS))
    text, ca = admin.kubeconfig(arguments["cluster_name"], arguments["servers"], login), login.authorities
    working_copy = run.state.path("admin.conf")
    admin.save(working_copy, text)
    if arguments["output_dir"] and not run.check_mode:
        hand_over(run, Path(arguments["output_dir"], output_folder.KUBECONFIG), text, arguments["servers"], ca)
    mode = arguments["mode"]
    if mode == "controller" or (mode == "auto" and output_folder.answers(arguments["server"], ca)):
        access = {"on_controller": True, "kubeconfig": str(working_copy), "server": arguments["server"]}
        run.progress.assign(API, ["localhost"])
        run.progress.cancel("kube_client")
    else:
        access = {"on_controller": False, "kubeconfig": layout.ADMIN_KUBECONFIG, "server": control_plane.LOCAL_API}
        if run.check_mode and not arguments["host_has_client"]:
            access["skipped"] = True
            run.progress.cancel("kube_client")
            run.warn("The API's objects were not compared: that needs python3-kubernetes on a host.")
    run.state.put(access, "api")
    return {"changed": False}


def hand_over(run: Carrier, path: Path, text: str, servers: list[list[str]], ca: str) -> None:
    earlier = admin.read(path)
    if path.is_file() and not (earlier and earlier.is_same(admin.Target([url for _name, url in servers], ca))):
        run.warn(output_folder.keep(path, earlier or path.read_bytes()))
    admin.save(path, text)
    run.state.note("kubeconfig", path=str(path))
