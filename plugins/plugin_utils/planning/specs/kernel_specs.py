"""The slice with a host's own sysctls and kernel modules."""

from __future__ import annotations

from ....module_utils.components import kernel
from ..model.cluster import Host
from .slices import Slice, common_slice

# What others depend on a host for. A node's own work is proved with a pod.
SERVING = ("etcd", "haproxy", "kube-apiserver")


def kernel_slice(host: Host) -> Slice:
    """Nodes follow a canary. No pod can prove the other hosts, so those change one at a time."""
    own, modules, ledger = host.settings.sysctls, host.settings.kernel_modules, host.seen.host.ledger
    serving = [probe for name in SERVING if name in ledger and (own or modules) for probe in ledger[name].probes]
    spec = kernel.Spec(list(own.items()), modules, host.seen.facts.python, serving)
    return common_slice("kernel" if host.is_node else "member_kernel", kernel, spec)
