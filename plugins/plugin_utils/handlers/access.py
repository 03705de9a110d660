"""Giving the operator a kubeconfig, and deciding where the steps on the API run."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ...module_utils import layout
from ...module_utils.components import control_plane
from ...module_utils.errors import SlipwayError
from ...module_utils.kube.grants import ADMINS
from ...module_utils.tasks.secrets import read_secrets
from ..actions.base import Json
from ..actions.carrier import Carrier
from ..declarations import API
from ..inputs import output_folder
from ..pki import admin, certificates

MASTERS = "system:masters"
# Of a certificate that only this run uses.
PASSING = timedelta(days=1)


def open_api(run: Carrier, arguments: Json) -> Json:
    grant = run.require({"anew": arguments["anew"], "last_try": arguments.get("last_try", False)})
    _tell(run, grant)
    if not grant["refusal"] and not arguments.get("last_try"):
        run.progress.cancel("end_grants")
    path = Path(arguments["output_dir"], output_folder.KUBECONFIG) if arguments["output_dir"] else None
    mode, login = arguments["mode"], None
    if path and grant["group"] and not run.check_mode:
        login = _renew(run, arguments, grant, path)
    if mode == "host" or (mode == "auto" and not output_folder.answers(arguments["server"], grant["ca"])):
        login = None
    elif not grant["works"]:
        # In check mode the binding may be yet to be made. The run needs the API all the same.
        login = _sign(run, grant, MASTERS, PASSING)
    elif run.check_mode or not path:
        login = _usable(path, grant) or _sign(run, grant, grant["group"], PASSING)
    if login:
        access = {"on_controller": True, "server": arguments["server"], **_working_copy(run, arguments, login)}
        run.progress.assign(API, ["localhost"])
        run.progress.cancel("kube_client")
    elif mode == "controller":
        raise SlipwayError("The controller has no certificate. Run `site`, or unset slipway_api_access.")
    else:
        access = {"on_controller": False, "kubeconfig": layout.ADMIN_KUBECONFIG, "server": control_plane.LOCAL_API}
        if run.check_mode and not arguments["host_has_client"]:
            access["skipped"] = True
            run.progress.cancel("kube_client")
            run.warn("The API's objects were not compared: that needs python3-kubernetes on a host.")
    run.state.put(access, "api")
    return {"changed": grant["changed"]}


def _working_copy(run: Carrier, arguments: Json, login: admin.Login) -> Json:
    """As a kubeconfig for helm, and as the files that TLS takes."""
    texts = {
        "kubeconfig": admin.kubeconfig(arguments["cluster_name"], arguments["servers"], login),
        "ca": login.authorities,
        "certificate": f"{login.certificate}\n{login.key}",
    }
    for name, text in texts.items():
        admin.save(run.state.path("admin", name), text)
    paths = {name: str(run.state.path("admin", name)) for name in texts}
    return {"kubeconfig": paths.pop("kubeconfig"), "login": paths}


def hand_over(run: Carrier, path: Path, text: str, servers: list[list[str]], ca: str) -> None:
    earlier = admin.read(path)
    if path.is_file() and not (earlier and earlier.is_same(admin.Target([url for _name, url in servers], ca))):
        run.warn(output_folder.keep(path, earlier or path.read_bytes()))
    admin.save(path, text)
    run.state.note("kubeconfig", path=str(path))


def _tell(run: Carrier, grant: Json) -> None:
    """Ansible shows nothing of this task's result."""
    for line in grant["changes"]:
        run.say(f"  {'would ' * run.check_mode}{line}")
    for warning in grant["told"]:
        run.warn(warning)
    if grant["refusal"]:
        run.warn(f"No admin.conf was issued. Let {ADMINS} be made, and run `site` again. {grant['refusal']}")
    elif not grant["works"] and not (run.check_mode and grant["changed"]):
        run.warn(
            f"The API server gives no rights by the ClusterRoleBinding {ADMINS}, so the controller's admin.conf has "
            "none. See that its authorizers include RBAC, and that the ClusterRole cluster-admin is unchanged."
        )


def _renew(run: Carrier, arguments: Json, grant: Json, path: Path) -> admin.Login | None:
    """The file keeps its certificate for as long as that serves."""
    earlier = admin.read_login(path)
    login = _usable(path, grant) or _sign(run, grant, grant["group"], timedelta(seconds=arguments["life"]))
    if login is None:
        return None
    text = admin.kubeconfig(arguments["cluster_name"], arguments["servers"], login)
    hand_over(run, path, text, arguments["servers"], grant["ca"])
    is_valid = earlier and not certificates.why_unusable(earlier.certificate, grant["ca"], _now(grant))
    if earlier and is_valid and MASTERS in certificates.groups(earlier.certificate):
        run.warn(
            f"{path} was in the group {MASTERS}, and now has rights that can be taken away. Copies of the earlier "
            "file keep all rights until they expire; only `rotate_ca` revokes them."
        )
    return login


def _usable(path: Path | None, grant: Json) -> admin.Login | None:
    login = admin.read_login(path) if path else None
    if login is None or certificates.why_reissue(_leaf(grant["group"]), login.certificate, grant["ca"], _now(grant)):
        return None
    return replace(login, authorities=grant["ca"]) if certificates.is_pair(login.certificate, login.key) else None


def _sign(run: Carrier, grant: Json, group: str, life: timedelta) -> admin.Login | None:
    """A run that repairs no keys, such as a reboot, may meet a host whose own is damaged."""
    ca, path = grant["ca"], layout.key("ca")
    key = (run.sealed.get("keys") or {}).get(path, "")
    if not certificates.is_pair(ca, key):
        key = run.call_function(read_secrets, {"paths": [path]}).get("contents", {}).get(path, "")
    if certificates.is_pair(ca, key):
        return admin.Login(ca, *certificates.issue(_leaf(group), ca, key, _now(grant), life))
    run.warn(f"{run.target} gave no sound {path}, so no admin.conf was issued. `site` repairs that.")
    return None


def _leaf(group: str) -> certificates.Leaf:
    return certificates.Leaf("admin", "ca", "kubernetes-admin", (group,))


def _now(grant: Json) -> datetime:
    """By the clock that will judge the certificate."""
    return datetime.fromtimestamp(grant["time"], UTC)
