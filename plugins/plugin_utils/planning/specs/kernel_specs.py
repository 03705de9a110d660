"""The slice with a host's own sysctls and kernel modules."""

from __future__ import annotations

from ....module_utils.components import kernel
from ..model.cluster import Host
from .slices import Slice, common_slice

# What others depend on a host for. A node's own work is proved with a pod.
SERVING = ("etcd", "haproxy", "kube-apiserver")
NODE_COMPONENTS = ("preparation", "containerd", "kubelet", "kube-proxy", "network", "kube-router")
STEPS = ("kernel", "member_kernel")


def is_whole_member(host: Host) -> bool:
    """Others depend on it, and nothing on it needs a repair, which a change of the kernel might be."""
    installed = (name for name in (*SERVING, *NODE_COMPONENTS) if name in host.seen.host.ledger)
    return any(map(host.serves, SERVING)) and all(map(host.serves, installed))


def kernel_slice(host: Host) -> Slice:
    """Nodes follow a canary. No pod can prove the other hosts, or a member that is half down, so those roll."""
    own, modules, ledger = host.settings.sysctls, host.settings.kernel_modules, host.seen.host.ledger
    serving = [probe for name in SERVING if name in ledger and (own or modules) for probe in ledger[name].probes]
    spec = kernel.Spec(list(own.items()), modules, host.seen.facts.python, serving)
    is_half_down = any(map(host.serves, SERVING)) and not is_whole_member(host)
    return common_slice("kernel" if host.is_node and not is_half_down else "member_kernel", kernel, spec)
