"""Every `slipway_` variable: its type, default and help. Validation and the reference page come from here."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field
from typing import Any

from . import values
from .hooks import Hook
from .hooks import parse as parse_hook
from .values import Kind

PREFIX = "slipway_"
PHASES = (
    "survey",
    "begin",
    "prepare",
    "prehooks",
    "drain",
    "etcd",
    "loadbalance",
    "control_plane",
    "api",
    "nodes",
    "dns",
    "addons",
    "verify",
    "remove",
    "posthooks",
    "clean",
)


def _phase_deadlines(value: Any) -> dict[str, float]:
    given = values.mapping(value)
    values.expect(set(given) <= set(PHASES), f"a map whose keys are phases: {', '.join(PHASES)}")
    return {phase: values.duration(limit) for phase, limit in given.items() if not values.is_unset(limit)}


def _etcd_url(value: Any) -> str:
    values.expect(not str(value).startswith("http://"), "an https:// URL")
    host, port = values.endpoint(value)
    return f"https://{f'[{host}]' if ':' in host else host}:{port or 2379}"


TEXT = Kind("text", values.text)
PATH = Kind("path", values.text)
BOOLEAN = Kind("boolean", values.boolean)
NAME = Kind("DNS name", values.dns_name)
VERSION = Kind("version", values.version)
ADDRESS = Kind("address", values.address)
RANGE = Kind("range", values.network)
IMAGE = Kind("image", values.image)
MAP = Kind("map", values.mapping)
DURATION = Kind("duration", values.duration)
# Paths may hold spaces.
LINES = r"[,\n]"


def variable(default: Any, kind: Kind, description: str, fixed: bool = False) -> Any:
    """`fixed`: it cannot change once the cluster exists."""
    metadata = {"kind": kind, "help": description, "fixed": fixed}
    return field(default_factory=lambda: copy.copy(default), metadata=metadata)


@dataclass(frozen=True)
class ClusterSettings:
    """One value for the whole cluster. It may be set on any of its hosts, but not differently on two."""

    cluster_name: str = variable("slipway", NAME, "The cluster's name.", fixed=True)
    output_dir: str = variable(
        "", PATH, "Controller folder for `admin.conf` and the reports; safe to delete. Unset: `~/.slipway/NAME`."
    )

    kubernetes_version: str = variable("", VERSION, "Unset: the running version, or for a new cluster the default.")
    etcd_version: str = variable("", VERSION, "Likewise.")
    containerd_version: str = variable("", VERSION, "Likewise.")
    runc_version: str = variable("", VERSION, "Likewise.")
    cni_plugins_version: str = variable("", VERSION, "Likewise.")
    coredns_version: str = variable("", VERSION, "Likewise.")
    mirror: str = variable("", Kind("URL", values.web_url), "A mirror of the official releases.")
    bundle: str = variable("", PATH, "A controller folder with the layout of a mirror. It wins over `slipway_mirror`.")

    pod_cidr: str = variable("10.244.0.0/16", RANGE, "Addresses of pods.", fixed=True)
    node_prefix: int = variable(24, values.whole(16, 28), "Prefix length of each node's part of that.", fixed=True)
    service_cidr: str = variable("10.96.0.0/16", RANGE, "Addresses of Services.", fixed=True)
    network: str = variable(
        "bridge", values.choice("bridge", "none"), "The pod network. With `none`, bring your own.", fixed=True
    )
    proxy_mode: str = variable("iptables", values.choice("iptables", "nftables"), "How kube-proxy forwards.")

    api_endpoint: tuple[str, int | None] | None = variable(
        None,
        Kind("`host[:port]`", values.endpoint),
        "Where nodes and clients reach the API. The port defaults to the balancers', or else 6443.",
    )
    api_sans: list[str] = variable(
        [], Kind("list", values.list_of(values.certificate_name)), "More names and addresses for the API's certificate."
    )
    api_access: str = variable(
        "auto",
        values.choice("auto", "controller", "host"),
        "Where API tasks run. `auto`: on the controller if it reaches the API, else on a control-plane host.",
    )
    virtual_ip: str = variable("", ADDRESS, "The balancers' shared address: a free one in their subnet.")
    virtual_router_id: int = variable(
        0, values.whole(0, 255), "Its VRRP id, unique on the subnet. 0: the address's last number."
    )
    loadbalancer_port: int = variable(8443, values.whole(1, 65535), "The port that the balancers listen on.")

    ca_dir: str = variable(
        "", PATH, "Controller folder with your own CAs: `.crt` and `.key` of any of `ca`, `front-proxy-ca`, `etcd/ca`."
    )
    etcd_endpoints: list[str] = variable(
        [], Kind("list", values.list_of(_etcd_url)), "URLs of an external etcd, which Slipway only connects to."
    )
    etcd_ca_file: str = variable("", PATH, "Controller file with the external etcd's CA certificate.")
    etcd_cert_file: str = variable("", PATH, "Controller file with the API servers' client certificate for it.")
    etcd_key_file: str = variable("", PATH, "Controller file with that certificate's key.")

    dns_mode: str = variable(
        "binary", values.choice("binary", "pod"), "CoreDNS as a service of the control-plane hosts, or in pods."
    )
    dns_domain: str = variable("cluster.local", NAME, "The cluster's DNS domain.", fixed=True)
    dns_address: str = variable("", ADDRESS, "The DNS Service's address. Unset: the tenth of the range.", fixed=True)
    dns_upstreams: list[str] = variable(
        [], Kind("list", values.list_of(values.address)), "Name servers for other names. Unset: the hosts' own."
    )
    dns_replicas: int = variable(2, values.whole(1, 100), "CoreDNS pods, in `pod` mode.")
    coredns_image: str = variable("", IMAGE, "For `pod` mode. Unset: `registry.k8s.io/coredns/coredns:vVERSION`.")
    pause_image: str = variable("registry.k8s.io/pause:3.10", IMAGE, "The image that holds a pod's namespaces.")

    addons: list[Any] = variable(
        [], Kind("list", values.list_of(values.plain, LINES)), "Manifests to apply: see [Addons](addons.md)."
    )
    addons_prune_protected: bool = variable(
        False, BOOLEAN, "Also prune Namespaces, CRDs, volumes and volume claims that left the list."
    )

    nodes: list[str] = variable(
        [],
        Kind("list", values.list_of(values.text)),
        "For `join` and `delete`: host names or addresses.",
    )
    confirm: str = variable("", TEXT, "For `cleanup`: the cluster's name.")
    clean_failed_hosts: bool = variable(False, BOOLEAN, "Return hosts whose first installation fails to bare.")
    break_lease: bool = variable(False, BOOLEAN, "Go on though another run holds the lease. Be sure that it has ended.")
    hooks: list[Hook] = variable(
        [], Kind("list", values.list_of(parse_hook, r"\n")), "Your own scripts: see [Hooks](hooks-and-deadlines.md)."
    )

    deadline: float | None = variable(None, DURATION, "Time for the whole run. Unset: no limit.")
    phase_deadlines: dict[str, float] = variable(
        {}, Kind("map", _phase_deadlines), f"Time for each phase: {', '.join(f'`{phase}`' for phase in PHASES)}."
    )
    history_full: bool = variable(False, BOOLEAN, "Print every host's tasks at the end of the run.")


@dataclass(frozen=True)
class HostSettings:
    """May differ from host to host."""

    address: str = variable(
        "",
        ADDRESS,
        "The host's address in the cluster. Unset: `ansible_host`, or else the default route's.",
        fixed=True,
    )
    node_name: str = variable("", NAME, "Unset: the lower-cased inventory name.", fixed=True)
    node_labels: dict[str, str] = variable({}, Kind("map", values.labels), "Labels of the Node.")
    node_taints: list[dict[str, str]] = variable(
        [], Kind("list", values.list_of(values.taint)), "Taints of the Node, each `key[=value]:effect`."
    )
    disable_swap: bool = variable(True, BOOLEAN, "Turn swap off on nodes, at every boot. Pods never use it.")
    images: list[str] = variable(
        [], Kind("list", values.list_of(values.text, LINES)), "Image archives on the controller, to load on the node."
    )
    task_timeout: float | None = variable(
        None, DURATION, "Time for each task. Unset: 300 s, or the step's own default."
    )

    etcd_args: dict[str, Any] = variable(
        {},
        values.flags(
            name="slipway_node_name",
            data_dir="a mount at /var/lib/etcd",
            wal_dir="",
            config_file="",
            initial_cluster="the etcd group",
            initial_cluster_state="",
            initial_cluster_token="",
            initial_advertise_peer_urls="slipway_address",
            force_new_cluster="",
        ),
        "Flags of etcd.",
    )
    apiserver_args: dict[str, Any] = variable(
        {},
        values.flags(
            secure_port="slipway_loadbalancer_port",
            advertise_address="slipway_address",
            service_cluster_ip_range="slipway_service_cidr",
            etcd_servers="slipway_etcd_endpoints",
        ),
        "Flags of the API server.",
    )
    controller_manager_args: dict[str, Any] = variable(
        {},
        values.flags(
            secure_port="",
            cluster_cidr="slipway_pod_cidr",
            node_cidr_mask_size="slipway_node_prefix",
            service_cluster_ip_range="slipway_service_cidr",
        ),
        "Flags of the controller manager.",
    )
    scheduler_args: dict[str, Any] = variable({}, values.flags(secure_port=""), "Flags of the scheduler.")
    kubelet_args: dict[str, Any] = variable(
        {},
        values.flags(hostname_override="slipway_node_name", node_ip="slipway_address", cert_dir="", root_dir=""),
        "Flags of the kubelet.",
    )
    kube_proxy_args: dict[str, Any] = variable({}, values.flags(), "Flags of kube-proxy.")
    containerd_args: dict[str, Any] = variable({}, values.flags(), "Flags of containerd.")
    coredns_args: dict[str, Any] = variable({}, values.flags(), "Flags of CoreDNS, in `binary` mode.")
    keepalived_args: dict[str, Any] = variable({}, values.flags(), "Flags of keepalived.")
    haproxy_args: list[str] = variable([], Kind("list", values.list_of(values.text, r"\s+")), "Arguments of HAProxy.")
    kubelet_config: dict[str, Any] = variable({}, MAP, "Merged into the kubelet's configuration.")
    kube_proxy_config: dict[str, Any] = variable({}, MAP, "Merged into kube-proxy's configuration.")
