"""A drop-in that sends the kubelet to yurthub. No file of the kubelet's changes, so removing it undoes all."""

from __future__ import annotations

from ..flags import spelled
from ..host.reconcile.probes import Runs
from ..host.reconcile.resources import UNIT_DIR, Component, File
from .pieces import hub_clients, parts
from .worker import REDIRECT_VARIABLE

NAME = "kubelet-redirect"
KUBECONFIG = "/var/lib/openyurt/kubelet.conf"
# Named to apply last.
DROP_IN = f"{UNIT_DIR}/kubelet.service.d/zz-slipway-yurthub.conf"
# The last of a repeated flag wins.
FLAGS = [f"--kubeconfig={KUBECONFIG}", "--bootstrap-kubeconfig="]
REDIRECTED = Runs("kubelet", FLAGS)


def component(start_line: str = f"${REDIRECT_VARIABLE}", kubelet_version: str = "") -> Component:
    """`start_line` is the kubelet's ExecStart.

    Slipway's own already leaves room for more arguments, and has the feature gates for a hub in its configuration.
    """
    is_foreign = not start_line.endswith(f"${REDIRECT_VARIABLE}")
    gates = hub_clients.feature_gates(kubelet_version) if is_foreign else {}
    # The kubelet adds these to the gates that it has.
    flags = [*FLAGS, *([f"--feature-gates={spelled(gates)}"] if gates else [])]
    lines = ["[Unit]", "After=yurthub.service", "", "[Service]", f'Environment="{REDIRECT_VARIABLE}={" ".join(flags)}"']
    if is_foreign:
        lines += ["ExecStart=", f"ExecStart={start_line} ${REDIRECT_VARIABLE}"]
    return Component(
        NAME,
        files=(parts.hub_kubeconfig(KUBECONFIG), File(DROP_IN, "\n".join(lines) + "\n")),
        probes=(REDIRECTED,),
        afterwards=("systemctl", "daemon-reload"),
    )
