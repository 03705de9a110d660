"""Every `slipway_` variable: its type, default and help. Validation and the reference page come from here."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...module_utils import layout
from . import dns, users, values
from .api_documents import admission, audit, authentication, pod_security
from .data_folders import folder_of
from .files import Placed
from .files import parse as parse_file
from .hooks import Hook
from .hooks import parse as parse_hook
from .kernel import parse_modules, parse_sysctls
from .kinds import (
    ADDRESS,
    BOOLEAN,
    COMMAND,
    DURATION,
    IMAGE,
    LINES,
    MAP,
    NAME,
    PATH,
    RANGES,
    SECRET,
    TEXT,
    VERSION,
    variable,
)
from .registries import Registry
from .registries import parse as parse_registries
from .runtime import parse_classes, parse_config
from .software import Item, parse_item, parse_ports, parse_source
from .values import Kind

PREFIX = "slipway_"
PHASES = (
    "survey",
    "begin",
    "prepare",
    "prehooks",
    "backup",
    "restore",
    "drain",
    "etcd",
    "loadbalance",
    "control_plane",
    "api",
    "nodes",
    "turns",
    "edge",
    "dns",
    "metrics",
    "addons",
    "verify",
    "remove",
    "posthooks",
    "clean",
)
PROJECTS = ("kubernetes", "etcd", "containerd", "runc", "cni_plugins", "coredns", "kube_router")


def _phase_deadlines(value: Any) -> dict[str, float]:
    given = values.mapping(value)
    values.expect(set(given) <= set(PHASES), f"a map whose keys are phases: {', '.join(PHASES)}")
    return {phase: values.duration(limit) for phase, limit in given.items() if not values.is_unset(limit)}


def _unless(word: str, parse: Callable[[Any], str]) -> Callable[[Any], str]:
    """For what an unset variable does not remove: the word that does."""
    return lambda value: "" if str(value).strip().lower() == word else parse(value)


def _hardening(value: Any) -> str:
    return "default" if str(value).strip().lower() == "false" else str(values.choice("default", "cis").parse(value))


def _etcd_url(value: Any) -> str:
    values.expect(not str(value).startswith("http://"), "an https:// URL")
    host, port = values.endpoint(value)
    return layout.url(host, port or layout.ETCD_CLIENT_PORT)


def _certificate_life(value: Any) -> float:
    seconds = values.duration(value)
    # Kubernetes backdates by five minutes, so a kubelet would find a shorter one due for rotation at once.
    values.expect(seconds >= 150, "at least 150 seconds")
    return seconds


def _socket(value: Any) -> str:
    path = values.text(value).removeprefix("unix://")
    values.expect(path.startswith("/"), "a socket, such as unix:///run/crio/crio.sock")
    return f"unix://{path}"


def _join_token(value: Any) -> str:
    values.expect(re.fullmatch(r"[a-z0-9]{6}\.[a-z0-9]{16}", str(value).strip()), "a bootstrap token")
    return str(value).strip()


def _api_url(value: Any) -> str:
    values.expect(not str(value).startswith("http://"), "an https:// URL")
    host, port = values.endpoint(value)
    return layout.url(host, port or layout.API_PORT)


@dataclass(frozen=True)
class ClusterSettings:
    """One value for the whole cluster. It may be set on any of its hosts, but not differently on two."""

    cluster_name: str = variable("slipway", NAME, "The cluster's name.", fixed=True)
    output_dir: str = variable(
        "",
        PATH,
        "Controller folder for `admin.conf`, reports, a bundle and an imported inventory. Unset: `~/.slipway/NAME`.",
    )

    kubernetes_version: str = variable(
        "", VERSION, "Unset: the running version, or for a new cluster [the default](versions.md)."
    )
    etcd_version: str = variable("", VERSION, "Likewise.")
    containerd_version: str = variable("", VERSION, "Likewise.")
    runc_version: str = variable("", VERSION, "Likewise.")
    cni_plugins_version: str = variable("", VERSION, "Likewise.")
    coredns_version: str = variable("", VERSION, "Likewise.")
    kube_router_version: str = variable("", VERSION, "Likewise.")
    yurthub_version: str = variable("", VERSION, "Likewise.")
    helm_version: str = variable("", VERSION, "For charts. Unset: the bundle's, or [the default](versions.md).")
    kustomize_version: str = variable("", VERSION, "Likewise, for kustomizations.")
    batch_size: int = variable(1, values.whole(1, 10000), "Workers that are upgraded, rebooted or maintained at once.")
    drain: bool = variable(True, BOOLEAN, "Drain a node before it is upgraded, rebooted or maintained.")
    drain_force: bool = variable(
        False, BOOLEAN, "Let drains and rotations delete pods that no controller would bring back."
    )

    mirror: str = variable("", Kind("URL", values.web_url), "A mirror of the official releases.")
    pull_from_mirror: bool = variable(
        False, BOOLEAN, "Hosts download programs themselves, from the mirror or else the official releases."
    )
    bundle: str = variable(
        "", PATH, "An archive made by `bundle`, or a folder with the layout of a mirror. It wins over `slipway_mirror`."
    )
    bundle_file: str = variable("", PATH, "For `bundle`: the archive to write. Unset: in `slipway_output_dir`.")
    bundle_images: list[str] = variable(
        [], Kind("list", values.list_of(values.image)), "For `bundle`: more images to pull, such as the addons'."
    )
    software: list[Item] = variable(
        [],
        Kind("list", values.list_of(parse_item, r"\n")),
        "Your own packages, files, images, manifests and scripts: see [Software](software.md). Only `[]` removes all.",
    )
    software_source: dict[str, str] = variable(
        {},
        Kind("path", parse_source),
        "A folder or archive with them, in eggo's layout; or a map from architecture to one.",
    )
    packaged: list[str] = variable(
        [],
        Kind("list", values.list_of(values.choice(*PROJECTS).parse)),
        f"Those of {', '.join(f'`{name}`' for name in PROJECTS)} whose programs come with `slipway_software`.",
    )
    open_ports: dict[str, list[str]] = variable(
        {},
        Kind("map", parse_ports),
        "More ports to open in firewalld or ufw: `{worker: [8080, 53/udp]}`. Only `{}` closes all.",
    )
    registries: dict[str, Registry] = variable(
        {},
        Kind("map", parse_registries),
        "Mirrors, CAs and logins of image registries: see [Registries](registries.md). Only `{}` removes all.",
    )
    http_proxy: str = variable("", Kind("secret", values.web_url), "The proxy through which containerd pulls.")
    no_proxy: list[str] = variable(
        [], Kind("list", values.list_of(values.text)), "What it reaches directly, besides the cluster itself."
    )

    pod_cidr: str = variable("10.244.0.0/16", RANGES, "Addresses of pods. Two ranges make a dual stack.", fixed=True)
    node_prefix: int = variable(24, values.whole(16, 28), "Prefix length of each node's IPv4 part.", fixed=True)
    node_prefix_ipv6: int = variable(64, values.whole(48, 120), "And of its IPv6 part.", fixed=True)
    service_cidr: str = variable(
        "10.96.0.0/16", RANGES, "Addresses of Services. The first range's family is the cluster's own.", fixed=True
    )
    network: str = variable(
        "bridge",
        values.choice("bridge", "flannel", "calico", "custom", "existing", "none"),
        "The pod network: see [Networks](networks.md).",
        fixed=True,
    )
    network_manifests: list[Any] = variable(
        [],
        Kind("list", values.list_of(values.plain, LINES)),
        "Manifests or [the chart](networks.md#a-chart-as-the-network) of a `custom` network, "
        "or your own copy of Flannel's or Calico's.",
    )
    network_interface: str = variable("", TEXT, "For Flannel and Calico. Unset: the one with the node's address.")
    network_policy: bool = variable(
        True,
        BOOLEAN,
        "Enforce [NetworkPolicies](network-policy.md) beside `bridge` or `flannel`. Once false, it stays so if unset.",
        kept_by=("kube-apiserver",),
    )
    proxy_mode: str = variable(
        "iptables",
        values.choice("iptables", "nftables", "ipvs", "none"),
        "How kube-proxy forwards: see [its modes](kube-proxy.md). With `none`, your own network does that.",
        kept_by=("kube-proxy",),
    )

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
    virtual_ip: str = variable(
        "",
        Kind("address", _unless("none", values.address)),
        "The balancers' shared address: a free one in their subnet. Only `none` takes it away.",
    )
    virtual_router_id: int = variable(
        0, values.whole(0, 255), "Its VRRP id, unique on the subnet. 0: the address's last number."
    )
    loadbalancer_port: int = variable(8443, values.whole(1, 65535), "The port that the balancers listen on.")

    hardening: str = variable(
        "default",
        Kind("`default` or `cis`", _hardening),
        "`cis` turns on what [the CIS benchmark](hardening.md) asks for.",
        kept_by=("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"),
    )

    authentication: dict[str, Any] = variable(
        {},
        Kind("document", authentication.DOCUMENT.parse),
        "An AuthenticationConfiguration, for single sign-on: see [Who may enter](access.md).",
        kept_by=("kube-apiserver",),
    )
    audit_policy: dict[str, Any] = variable(
        {},
        Kind("document", audit.DOCUMENT.parse),
        "An audit Policy, in place of the default one.",
        kept_by=("kube-apiserver",),
    )
    admission: dict[str, Any] = variable(
        {},
        Kind("document", admission.DOCUMENT.parse),
        "An AdmissionConfiguration. The plugins that it names are enabled.",
        kept_by=("kube-apiserver",),
    )
    pod_security: dict[str, Any] = variable(
        {},
        Kind("level or map", pod_security.parse),
        "`privileged`, `baseline` or `restricted`, or [a map with exemptions](access.md#pod-security).",
        kept_by=("kube-apiserver",),
    )

    ca_dir: str = variable(
        "", PATH, "Controller folder with your own CAs: `.crt` and `.key` of any of `ca`, `front-proxy-ca`, `etcd/ca`."
    )
    certificate_life: float = variable(
        365 * 86400.0, Kind("duration", _certificate_life), "The life of new certificates, in seconds if no unit."
    )
    renew_certificates: bool = variable(
        True, BOOLEAN, "The hosts renew their certificates by themselves. If false, only a run does."
    )
    restart_pods: bool = variable(
        True, BOOLEAN, "For rotations: replace the pods and tokens of the old key. If false, they stop for you."
    )
    maintain_tasks: str = variable("", PATH, "For [`maintain`](maintenance.md): the task file to run on each host.")
    maintain_timeout: float = variable(3600.0, DURATION, "For `maintain`: the task file's time on each host.")
    maintain_anew: bool = variable(False, BOOLEAN, "For `maintain`: also do the hosts that an unfinished run has done.")
    backup_file: str = variable(
        "",
        PATH,
        "The archive that `backup` writes and `restore` reads; for `restore`, also the name of one on the hosts.",
    )
    backup_passphrase: str = variable("", SECRET, "Encrypts backups, and opens them.")
    backup_plaintext: bool = variable(False, BOOLEAN, "Let backups leave the control-plane hosts unencrypted.")
    backup_schedule: str = variable(
        "daily",
        Kind("text", _unless("never", values.text)),
        "When control-plane hosts back up: a systemd time, or `never`. Once unset, it stays as it is.",
    )
    backup_keep: int = variable(7, values.whole(1, 10000), "Scheduled backups that each host keeps.")
    backup_command: list[str] = variable(
        [], COMMAND, "Run after each of those, with the archive as last argument. Only `[]` removes it."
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
    dns_zones: dict[str, list[str]] = variable(
        {}, dns.ZONES, "Forwarded zones, `{zone: [servers]}`: see [DNS](dns.md).", kept_by=dns.CARRIERS
    )
    dns_hosts: dict[str, list[str]] = variable({}, dns.HOSTS, "Fixed names, `{name: address}`.", kept_by=dns.CARRIERS)
    dns_extra: str = variable("", dns.EXTRA, "Corefile text: more plugins and server blocks.", kept_by=dns.CARRIERS)
    dns_replicas: int = variable(2, values.whole(1, 100), "CoreDNS pods, in `pod` mode.")
    dns_port: int = variable(
        5353, dns.PORT, "Where CoreDNS's pods listen, and so what NetworkPolicies must allow.", kept_by=dns.CARRIERS
    )
    coredns_image: str = variable("", IMAGE, "For `pod` mode. Unset: `registry.k8s.io/coredns/coredns:vVERSION`.")
    expose_metrics: bool = variable(
        False,
        BOOLEAN,
        "Let pods scrape etcd, the controller manager, the scheduler and kube-proxy: see [Metrics](metrics.md).",
        # A host without the relay cannot say that it is off. The scheduler can.
        kept_by=("metrics-relay", "kube-scheduler"),
    )
    confine_pods: bool = variable(
        True, BOOLEAN, "Let [SELinux](selinux.md) confine pods. Unset, nodes that run without that stay so."
    )
    pause_image: str = variable(
        "", IMAGE, "The image that holds a pod's namespaces. Unset: the one in use, or [the default](versions.md)."
    )

    addons: list[Any] = variable(
        [],
        Kind("list", values.list_of(values.plain, LINES)),
        "Manifests, charts and kustomizations: see [Addons](addons.md).",
    )
    addons_prune_protected: bool = variable(
        False, BOOLEAN, "Also prune Namespaces, CRDs, volumes and volume claims that left the list."
    )

    nodes: list[str] = variable(
        [],
        Kind("list", values.list_of(values.text)),
        "For `join`, `delete`, `convert` and `revert`: names or addresses. `reboot` and `maintain` also take `all`.",
    )
    confirm: str = variable(
        "",
        TEXT,
        "For `adopt`, `cleanup`, `restore` and rotations: the cluster's name. For `recover`: that, and the members "
        "that do not answer. For `site`: changed key files to accept.",
    )
    kubeconfig: str = variable(
        "", PATH, "For `convert`, `revert` and `status` on a cluster that Slipway did not build."
    )
    adopt_back: bool = variable(False, BOOLEAN, "For [`adopt`](moving-in.md): put all hosts back as kubeadm had them.")
    user: str = variable("", users.NAME, "For `kubeconfig`: the person or job. See [Users](users.md).")
    user_role: str = variable("", users.ROLE, "That user's role, such as `view`. `none` takes it away.")
    user_namespace: str = variable("", users.NAMESPACE, "Where the role holds. Unset, or `*`: in the whole cluster.")
    user_groups: list[str] = variable([], users.GROUPS, "The user's groups, for bindings of your own.")
    user_life: float = variable(8 * 3600.0, users.LIFE, "How long the user's kubeconfig works, in seconds if no unit.")
    eggo_config: str = variable("", PATH, "For `import_eggo`: eggo's deploy file.")
    foreign_inventory: str = variable(
        "", PATH, "For `import_inventory`: [Kubespray's or kubeasz's inventory](importing.md), as a file or a folder."
    )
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
    second_address: str = variable("", ADDRESS, "In a dual stack, that of the other family. Unset: detected.")
    node_name: str = variable("", NAME, "Unset: the lower-cased inventory name.", fixed=True)
    node_labels: dict[str, str] = variable({}, Kind("map", values.labels), "Labels of the Node.")
    node_taints: list[dict[str, str]] = variable(
        [], Kind("list", values.list_of(values.taint)), "Taints of the Node, each `key[=value]:effect`."
    )
    disable_swap: bool = variable(True, BOOLEAN, "Turn swap off on nodes, at every boot. Pods never use it.")
    files: list[Placed] = variable(
        [],
        Kind("list", values.list_of(parse_file, r"\n")),
        "Your own files on the host: see [Files](files.md). Only `[]` removes all.",
    )
    sysctls: dict[str, str] = variable(
        {}, Kind("map", parse_sysctls), "[Kernel settings](kernel.md), on a host of any role.", kept_by=("kernel",)
    )
    kernel_modules: list[str] = variable(
        [], Kind("list", parse_modules), "[Modules](kernel.md) to load now and at every boot.", kept_by=("kernel",)
    )
    images: list[str] = variable(
        [], Kind("list", values.list_of(values.text, LINES)), "Image archives on the controller, to load on the node."
    )
    runtime_endpoint: str = variable("", Kind("socket", _socket), "Your own CRI runtime, in place of containerd.")
    image_loader: list[str] = variable([], COMMAND, "How it loads an archive, if it is not containerd.")
    containerd_config: dict[str, Any] = variable(
        {}, Kind("map", parse_config), "Merged into [containerd's configuration](runtime.md).", kept_by=("containerd",)
    )
    runtime_classes: dict[str, dict[str, Any]] = variable(
        {},
        Kind("map", parse_classes),
        "More runtimes, each with [its RuntimeClass](runtime.md): `{NAME: {binary, type, options}}`.",
        kept_by=("containerd",),
    )

    etcd_data_dir: str = variable(
        "", folder_of("etcd"), "The [folder](disks.md) for etcd's data. `false`: `/var/lib/etcd`.", kept_by=("etcd",)
    )
    containerd_data_dir: str = variable(
        "",
        folder_of("containerd"),
        "The [folder](disks.md) for images and containers. `false`: `/var/lib/containerd`.",
        kept_by=("containerd",),
    )

    yurt_mode: str = variable(
        "edge", values.choice("edge", "cloud"), "For `convert`: the mode of a host that is in neither group."
    )
    yurt_pool: str = variable("", Kind("label", values.label_value), "The node pool. Unset: the mode's name.")
    yurthub_form: str = variable("service", values.choice("service", "pod"), "A systemd service, or a static pod.")
    yurthub_image: str = variable("", IMAGE, "For the pod. Unset: `docker.io/openyurt/yurthub:vVERSION`.")
    yurthub_bootstrap: str = variable(
        "kubelet", values.choice("kubelet", "token"), "The hub uses the kubelet's certificate, or joins by a token."
    )
    yurthub_token: str = variable("", Kind("secret", _join_token), "That token. Unset: a short-lived one is made.")
    yurthub_servers: list[str] = variable(
        [], Kind("list", values.list_of(_api_url)), "Where the hub reaches the API. Unset: every API server."
    )
    yurthub_timeout: float = variable(120.0, DURATION, "Time for the hub to become ready, in seconds if no unit.")
    job_image: str = variable("docker.io/library/busybox:1.37", IMAGE, "For nodes without SSH: any with `nsenter`.")

    task_timeout: float | None = variable(
        None, DURATION, "Time for each task. Unset: 300 s, or the step's own default."
    )

    etcd_args: dict[str, Any] = variable(
        {},
        values.flags(
            name="slipway_node_name",
            data_dir="slipway_etcd_data_dir",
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
    kube_router_args: dict[str, Any] = variable(
        {},
        values.flags(hostname_override="slipway_node_name", run_firewall="slipway_network_policy"),
        "Flags of kube-router.",
        kept_by=("kube-router",),
    )
    containerd_args: dict[str, Any] = variable({}, values.flags(), "Flags of containerd.")
    coredns_args: dict[str, Any] = variable({}, values.flags(), "Flags of CoreDNS, in `binary` mode.")
    keepalived_args: dict[str, Any] = variable({}, values.flags(), "Flags of keepalived.")
    yurthub_args: dict[str, Any] = variable(
        {},
        values.flags(
            node_name="slipway_node_name",
            server_addr="slipway_yurthub_servers",
            working_mode="slipway_yurt_mode",
            join_token="slipway_yurthub_token",
            root_dir="",
            serve_port="",
            proxy_port="",
        ),
        "Flags of yurthub.",
    )
    haproxy_args: list[str] = variable([], Kind("list", values.list_of(values.text, r"\s+")), "Arguments of HAProxy.")
    kubelet_config: dict[str, Any] = variable({}, MAP, "Merged into the kubelet's configuration.")
    kube_proxy_config: dict[str, Any] = variable({}, MAP, "Merged into kube-proxy's configuration.")
