"""The kubelet and kube-proxy."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .. import layout
from ..agents import members, passes
from ..flags import Named, named, named_in_config
from ..host.reconcile.probes import Exists, Http
from ..host.reconcile.resources import Component, Delivered, File, Port, Unit
from ..host.services.kubelet import NodeReady
from ..host.system.firewall import CLEARING
from ..pod_networks import IPVS_LINK
from . import coredns
from .pieces import guard, hardening, hub_clients, parts

GUARD = "node-guard"
NAMES = ("kubelet", GUARD, "kube-proxy")
# Not the port of the guard of CoreDNS on a host, since both run while the mode changes.
POD_PASS_PORT = passes.PORT + 1
REDIRECT_VARIABLE = "KUBELET_REDIRECT_ARGS"
# Certificates that the controller signs in place of the kubelet's own, by the link that the kubelet follows.
RENEWED = {
    layout.KUBELET_CLIENT_CERTIFICATE: f"{layout.KUBELET_DIR}/pki/kubelet-client-renewed.pem",
    layout.KUBELET_SERVING_CERTIFICATE: f"{layout.KUBELET_DIR}/pki/kubelet-server-renewed.pem",
}
KUBELET_HEALTH = Http("127.0.0.1", 10248, "/healthz")
KUBELET_API = "kubelet.config.k8s.io/v1beta1"
KUBELET_DROP_INS = f"{layout.CONFIG_DIR}/kubelet.conf.d"
STATIC_PODS = f"{layout.CONFIG_DIR}/manifests"
OWN_RESOLVER = f"{layout.CONFIG_DIR}/resolv.conf"
PROXY_CONFIG = f"{layout.CONFIG_DIR}/kube-proxy.yaml"
KERNEL_DEFAULTS = "/etc/sysctl.d/90-slipway-kubelet.conf"
# What the two programs set by themselves.
KUBELET_SYSCTLS = {
    "vm.overcommit_memory": "1",
    "vm.panic_on_oom": "0",
    "kernel.panic": "10",
    "kernel.panic_on_oops": "1",
    "kernel.keys.root_maxkeys": "1000000",
    "kernel.keys.root_maxbytes": "25000000",
}
PROXY_SYSCTLS = (
    "net.ipv4.conf.all.route_localnet",
    "net.netfilter.nf_conntrack_max",
    "net.netfilter.nf_conntrack_tcp_timeout_close_wait",
    "net.netfilter.nf_conntrack_tcp_timeout_established",
)
# In the mode ipvs; and with its `strictARP`.
IPVS_SYSCTLS = {f"net.ipv4.vs.{name}": "1" for name in ("conntrack", "expire_nodest_conn", "expire_quiescent_template")}
STRICT_ARP_SYSCTLS = {"net.ipv4.conf.all.arp_ignore": "1", "net.ipv4.conf.all.arp_announce": "2"}
# A mode -> a test for what another has left, and kube-proxy would not clear away by itself as it starts.
LEFTOVERS = {
    **dict.fromkeys(("iptables", "nftables"), f"test -e /sys/class/net/{IPVS_LINK}"),
    "ipvs": "iptables --wait --table nat --list-rules KUBE-NODEPORTS >/dev/null 2>&1",
}

# kube-router saves and restores the whole table, and so deletes a chain that kube-proxy has made in between. kube-proxy
# then writes no rule at all. So its chains are there before kube-router starts.
FILTER_CHAINS = ("SERVICES", "EXTERNAL-SERVICES", "NODEPORTS", "FORWARD", "PROXY-FIREWALL", "FIREWALL")
MAKE_CHAINS = 'for name in "$0" "$@"; do iptables -w 5 -N KUBE-$name; ip6tables -w 5 -N KUBE-$name; done 2>/dev/null'


@dataclass(frozen=True)
class Spec:
    version: str
    node_name: str
    address: str
    endpoint: str
    pod_cidr: str
    dns_address: str
    dns_domain: str = "cluster.local"
    dns_in_pods: bool = False
    dns_pod_port: int = coredns.POD_PORT
    # The network is the operator's, and may give pods addresses outside `pod_cidr`.
    has_stray_pods: bool = False
    python: str = ""
    second_address: str = ""
    runtime_endpoint: str = f"unix://{layout.RUNTIME_SOCKET}"
    # On an edge node the kubelet comes before the hub, and kube-proxy after it.
    only: str = ""
    through_hub: bool = False
    # The kubelet is sent to a hub in either of its modes, and kube-proxy only on an edge node.
    has_hub: bool = False
    await_ready: bool = False
    resolv_conf: str = ""
    nameservers: list[str] = field(default_factory=list)
    cgroup_version: int = 2
    proxy_mode: str = "iptables"
    taints: list[dict[str, str]] = field(default_factory=list)
    hardened: bool = False
    kubelet_args: dict[str, Any] = field(default_factory=dict)
    kubelet_config: dict[str, Any] = field(default_factory=dict)
    kube_proxy_args: dict[str, Any] = field(default_factory=dict)
    kube_proxy_config: dict[str, Any] = field(default_factory=dict)


def components(spec: Spec) -> list[Component]:
    wanted = [name for name in names(spec.only) if name != "kube-proxy" or spec.proxy_mode != "none"]
    return [build(spec) for name, build in zip(NAMES, (_kubelet, _guard, _kube_proxy)) if name in wanted]


def names(only: str | None) -> tuple[str, ...]:
    return {"kubelet": NAMES[:1], "kube-proxy": NAMES[1:]}.get(only or "", NAMES)


def named_by(program: str, arguments: dict[str, Any], config: dict[str, Any]) -> tuple[Named, ...]:
    if not (arguments or config):
        return ()
    # The kubelet counts a relative path from its configuration file.
    folder = layout.KUBELET_DIR if program == "kubelet" else "/"
    return (*named(program, arguments), *named_in_config(program, config, folder))


def _kubelet(spec: Spec) -> Component:
    config = parts.merged(_kubelet_config(spec), spec.kubelet_config)
    identity = dict.fromkeys(("client-certificate", "client-key"), layout.KUBELET_CLIENT_CERTIFICATE)
    taints = {"apiVersion": KUBELET_API, "kind": "KubeletConfiguration", "registerWithTaints": spec.taints}
    files = [
        File(layout.KUBELET_CONFIG, parts.document(config), 0o600),
        File(layout.KUBELET_KUBECONFIG, parts.kubeconfig_text(spec.endpoint, identity), 0o600),
        # Read only at registration, so that no pod slips in; later changes go through the API.
        File(f"{KUBELET_DROP_INS}/10-taints.conf", parts.document(taints), 0o600, watched=False),
    ]
    if not spec.resolv_conf:
        files.append(File(OWN_RESOLVER, "".join(f"nameserver {server}\n" for server in spec.nameservers)))
    # A hardened kubelet sets none of these, and does not start unless it finds them.
    if spec.hardened:
        files.append(File(KERNEL_DEFAULTS, "".join(f"{name} = {value}\n" for name, value in KUBELET_SYSCTLS.items())))
    flags = {
        "config": layout.KUBELET_CONFIG,
        "config-dir": KUBELET_DROP_INS,
        "kubeconfig": layout.KUBELET_KUBECONFIG,
        "bootstrap-kubeconfig": layout.BOOTSTRAP_KUBECONFIG,
        "hostname-override": spec.node_name,
        "node-ip": [spec.address, *filter(None, [spec.second_address])],
    }
    return Component(
        name="kubelet",
        version=spec.version,
        directories={STATIC_PODS: 0o700},
        data=(layout.KUBELET_DIR, "/var/log/pods", "/var/log/containers"),
        sysctls=tuple(KUBELET_SYSCTLS),
        files=tuple(files),
        delivered=(parts.program("kubelet"),),
        reads=(layout.CA,),
        named=named_by("kubelet", spec.kubelet_args, spec.kubelet_config),
        bootstrap=(
            Delivered(layout.BOOTSTRAP_KUBECONFIG, 0o600),
            *(Delivered(path, 0o600, link=link) for link, path in RENEWED.items()),
        ),
        unit=Unit(
            "kubelet",
            "Kubernetes node agent",
            [parts.command(layout.binary("kubelet"), flags, spec.kubelet_args)],
            after=("slipway-prepare.service", "containerd.service", "slipway-images.service"),
            before_start=(["/lib/systemd/systemd-sysctl", KERNEL_DEFAULTS],) if spec.hardened else (),
            more_arguments=REDIRECT_VARIABLE,
        ),
        gates=(NodeReady(spec.node_name),) if spec.await_ready else (),
        ports=(Port(10250), Port(10248, address="127.0.0.1")),
        probes=(
            KUBELET_HEALTH,
            Exists(layout.KUBELET_CLIENT_CERTIFICATE, f"the kubelet has had no certificate from {spec.endpoint}"),
        ),
    )


def _kubelet_config(spec: Spec) -> dict[str, Any]:
    return {
        "apiVersion": KUBELET_API,
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": True},
            "x509": {"clientCAFile": layout.CA},
        },
        "authorization": {"mode": "Webhook"},
        "readOnlyPort": 0,
        "enableProfilingHandler": False,
        "rotateCertificates": True,
        "serverTLSBootstrap": True,
        "cgroupDriver": "systemd",
        "containerRuntimeEndpoint": spec.runtime_endpoint,
        "clusterDNS": [spec.dns_address],
        "clusterDomain": spec.dns_domain,
        "resolvConf": spec.resolv_conf or OWN_RESOLVER,
        "staticPodPath": STATIC_PODS,
        "volumePluginDir": f"{layout.KUBELET_DIR}/volumeplugins",
        # Swap that comes back, by zram or an edit of fstab, must not keep the node down. Pods get none of it.
        "failSwapOn": False,
        **({"failCgroupV1": False} if spec.cgroup_version == 1 else {}),
        **(_for_hub(spec) if spec.has_hub else {}),
        **hardening.of("kubelet", spec.hardened),
    }


def _for_hub(spec: Spec) -> dict[str, Any]:
    gates = hub_clients.feature_gates(spec.version)
    return {"featureGates": gates} if gates else {}


def _guard(spec: Spec) -> Component:
    """kube-proxy would lend this node's address to any neighbour that sends it a request for the DNS Service."""
    served = (spec.dns_pod_port, coredns.METRICS_PORT, coredns.HEALTH_PORT, coredns.READY_PORT)
    pod_ports = [{"number": spec.dns_pod_port, "protocol": "udp"}, *({"number": n, "protocol": "tcp"} for n in served)]
    dns_port = spec.dns_pod_port if spec.dns_in_pods else coredns.HOST_PORT
    # An edge node has a CoreDNS of its own.
    own_pass = {} if spec.through_hub else {"dns_port": dns_port, "certificate": layout.KUBELET_CLIENT_CERTIFICATE}
    # A pod outside the range would be refused wherever it keeps its address, as when Cilium translates the Service's.
    guards_pods = spec.dns_in_pods and not spec.has_stray_pods
    follows = [members.SERVERS, members.NODES] if guards_pods else [members.SERVERS] if own_pass else []
    has_proxy = spec.proxy_mode != "none"
    component = guard.component(
        GUARD,
        "Keep other machines from cluster DNS and from the loopback",
        spec.python,
        spec.address,
        rules={"services": [spec.dns_address]},
        pod_ranges=spec.pod_cidr.split(","),
        follows=follows,
        api=guard.access(spec.endpoint, "kube-proxy" if has_proxy else GUARD),
        own_pass=own_pass,
        dns_pod_ports=pod_ports if guards_pods else [],
        pass_port=POD_PASS_PORT if guards_pods else 0,
    )
    return component if has_proxy else guard.with_own_certificate(component)


def _kube_proxy(spec: Spec) -> Component:
    kubeconfig = parts.kubeconfig("kube-proxy", spec.endpoint)
    if spec.through_hub:
        kubeconfig = parts.hub_kubeconfig(kubeconfig.path)
    config = {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "mode": spec.proxy_mode,
        "clientConnection": {"kubeconfig": kubeconfig.path},
        "clusterCIDR": spec.pod_cidr,
        "bindAddress": spec.address,
        "hostnameOverride": spec.node_name,
        "healthzBindAddress": "0.0.0.0:10256",
        "metricsBindAddress": "127.0.0.1:10249",
        **(_for_hub(spec) if spec.through_hub else {}),
    }
    config = parts.merged(config, spec.kube_proxy_config)
    program, mode = layout.binary("kube-proxy"), str(config.get("mode"))
    return Component(
        name="kube-proxy",
        version=spec.version,
        files=(kubeconfig, File(PROXY_CONFIG, parts.document(config), 0o600)),
        delivered=(parts.program("kube-proxy"), *parts.key_pair("kube-proxy")),
        reads=(layout.CA,),
        named=named_by("kube-proxy", spec.kube_proxy_args, spec.kube_proxy_config),
        sysctls=(*PROXY_SYSCTLS, *((*IPVS_SYSCTLS, *STRICT_ARP_SYSCTLS) if mode == "ipvs" else ())),
        unit=Unit(
            "kube-proxy",
            "Kubernetes Service proxy",
            [parts.command(program, {"config": PROXY_CONFIG}, spec.kube_proxy_args)],
            after=("slipway-prepare.service", "yurthub.service"),
            before_start=tuple(_before_proxy(program, mode)),
        ),
        ports=(Port(10256), Port(10249, address="127.0.0.1")),
        probes=(Http("127.0.0.1", 10256, "/livez"),),
    )


def _before_proxy(program: str, mode: str) -> Iterator[list[str]]:
    if mode == "ipvs":
        # With it comes nf_conntrack, whose settings kube-proxy must find as it starts.
        yield ["-modprobe", "ip_vs"]
    if mode in LEFTOVERS:
        yield ["-/bin/sh", "-c", f"if {LEFTOVERS[mode]}; then {CLEARING}; fi", program]
    if mode == "iptables":
        yield ["-/bin/sh", "-c", MAKE_CHAINS, *FILTER_CHAINS]
