"""The `yurthub` module's work."""

from __future__ import annotations

import base64
import contextlib
import glob
import json
import os
import signal
from collections.abc import Sequence
from typing import Any

from ... import layout
from ...agents import api
from ...components import kubelet_redirect, yurthub
from ...components.pieces import parts
from ...deadline import Deadline
from ...entry import Call
from ...errors import SlipwayError
from ...host.inspection import facts
from ...host.reconcile import ledger
from ...host.reconcile.reconciler import Reconciler
from ...host.reconcile.resources import Component
from ...host.records import identity, pending_hooks
from ...host.renewal.hub_requests import client_of
from ...host.services import hub, kubelet
from ...host.system import files, mounts, process, systemd
from ...host.system.lock import host_lock
from ..component import spec_of

REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
NEEDS = "Install Linux 5.12 and nftables 0.9.9, or later ones."


def manage(call: Call) -> dict[str, Any]:
    reconciler = Reconciler(call.deadline, call.check_mode, wait=call.params["wait"])
    with contextlib.nullcontext() if call.check_mode else host_lock(call.deadline):
        if call.params["state"] == "present":
            _install(call, reconciler)
        elif ledger.load(kubelet_redirect.NAME) and not call.check_mode:
            raise SlipwayError("The kubelet still uses the hub. First call slipway.k8s.kubelet_redirect, state absent.")
        else:
            _uninstall(reconciler, yurthub.NAMES, with_data=True)
            if not (call.check_mode or ledger.load_all() or identity.load() or os.path.exists(pending_hooks.PATH)):
                mounts.remove_directory(files.STATE_DIR)
    return reconciler.result()


def _install(call: Call, reconciler: Reconciler) -> None:
    detected = {
        "dummy_interface": ":" not in (call.params["address"] or ""),
        "interface": yurthub.interface_for(facts.has_dummy_links()),
        "static_pod_dir": kubelet.static_pod_dir(),
    }
    spec = spec_of(yurthub.Spec, {**call.params, **{k: v for k, v in detected.items() if call.params[k] in (None, "")}})
    *helpers, component = yurthub.components(spec)
    is_ours = any(map(ledger.load, yurthub.FORMS))
    if not is_ours and (process.named("yurthub") or systemd.state("yurthub", call.deadline).exists):
        raise SlipwayError("This host has a yurthub that Slipway did not install. Remove it first.")
    by_token, joined_at = spec.bootstrap == "token", hub.joined_at()
    loses_server = by_token and bool(joined_at) and not yurthub.stays_joined(joined_at, spec.servers)
    renews = call.params["renew"] or not is_ours or hub.has_old_ca() or loses_server
    joins = by_token and (renews or not joined_at)
    if joins and not call.params["token"] and not os.path.exists(yurthub.BOOTSTRAP_FILE) and not call.check_mode:
        raise SlipwayError("With bootstrap: token, this hub must join for its certificates. Give the option token.")
    _uninstall(reconciler, [name for name in yurthub.FORMS if name != component.name], with_data=False)
    if renews and is_ours:
        reconciler.changes.append("discard the hub's certificates")
    if not (is_ours or call.check_mode):
        _require_guard(reconciler, helpers[0])
    if not call.check_mode:
        _prepare_state(call, spec, component, renews, is_ours)
    try:
        reconciler.ensure([*helpers, component])
    except SlipwayError as failure:
        raise type(failure)("\n".join([str(failure), *_pending_requests(spec.node_name), *_pod_log(spec)])) from None
    if files.read_text(yurthub.GUARDED):
        reconciler.tolerated.append(f"Any user can act as the node for a moment after `nft flush ruleset`. {NEEDS}")
    reconciler.remove(sorted({yurthub.RELAY} - {each.name for each in helpers}))
    if reconciler.wait and not call.check_mode:
        files.remove(yurthub.BOOTSTRAP_FILE)


def _require_guard(reconciler: Reconciler, guard: Component) -> None:
    """For a new hub. One that runs already is better off with a weaker guard than with none."""
    reconciler.ensure([guard])
    if reason := files.read_text(yurthub.GUARDED):
        reconciler.remove([guard.name])
        raise SlipwayError(f"No hub was installed, since a firewall's reload would open its ports. {NEEDS}\n{reason}")


def _prepare_state(call: Call, spec: yurthub.Spec, component: Component, renews: bool, is_ours: bool) -> None:
    if not is_ours:
        # What another converter, or another cluster, has left. The hub would go on trusting it.
        for folder in component.data:
            mounts.remove_directory(folder)
    # A hub that changes its form inherits the other form's state, which is as much ours.
    ledger.claim(component.name, component.unit.name if component.unit else "", dict.fromkeys(component.data))
    if renews and is_ours:
        if component.unit:
            systemd.retire("yurthub", call.deadline)
        mounts.remove_directory(f"{layout.HUB_DIR}/pki")
        files.remove(layout.HUB_KUBECONFIG)
    if spec.bootstrap == "token" and call.params["token"] and not os.path.exists(layout.HUB_KUBECONFIG):
        content = json.loads(parts.kubeconfig_text(spec.servers[0], {"token": call.params["token"]}))
        # The hub takes the CA only embedded.
        ca = base64.b64encode(files.read_text(layout.CA).encode()).decode()
        content["clusters"][0]["cluster"] = {"server": spec.servers[0], "certificate-authority-data": ca}
        files.make_directory(layout.HUB_DIR, 0o700)
        files.write(yurthub.BOOTSTRAP_FILE, parts.document(content), 0o600)
    if renews and is_ours and not component.unit:
        _kill_hub()


def _uninstall(reconciler: Reconciler, names: Sequence[str], with_data: bool) -> None:
    for entry in filter(None, map(ledger.load, names)):
        if not entry.unit and not reconciler.check_mode:
            # A hub that still ran would write its state again.
            for path in entry.files:
                files.remove(path)
            _await_pod_end(reconciler.deadline)
        reconciler.remove([entry.name], with_data)


def _await_pod_end(deadline: Deadline) -> None:
    patience = Deadline(30 if systemd.state("kubelet", deadline).active else 0)
    deadline.wait(
        "the hub's pod to end", lambda: "it runs" if process.named("yurthub") and patience.remaining() else None
    )
    _kill_hub()


def _kill_hub() -> None:
    for pid in process.named("yurthub"):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def _pending_requests(node_name: str) -> list[str]:
    """The hub opens no port before it has its certificates, so it cannot give this reason itself."""
    try:
        requests = kubelet.api().call("GET", REQUESTS)["items"]
    except api.FAILURES:
        return []
    return [
        f"The certificate request {each['metadata']['name']} is pending; slipway.k8s.edge_nodes approves it."
        for each in requests
        if not each.get("status")
        and (each["spec"].get("username") == f"system:node:{node_name}" or client_of(each) == node_name)
    ]


def _pod_log(spec: yurthub.Spec) -> list[str]:
    logs = sorted(glob.glob("/var/log/pods/kube-system_yurthub-*/yurthub/*.log"), key=os.path.getmtime)
    if spec.form != "pod":
        return []
    if not logs:
        return [f"The pod has not started. Can this node pull {spec.image}?"]
    return ["Last log lines of the pod:", *(f"  {line[:400]}" for line in files.read_text(logs[-1]).splitlines()[-15:])]
