"""Kubespray's variables. The facts are from the roles and the sample of its release 2.31, and of earlier ones."""

from __future__ import annotations

from ...settings import values
from ...settings.roles import CONTROL_PLANE, ETCD, WORKER
from . import conversions as to
from . import kubespray_values as own
from .conversions import NUMBER, SWITCH, chosen, on
from .table import NODES, SERVERS, FromTemplate, Rest, Row, SameAs, Tool

MEMBERS = frozenset({ETCD})
EVERYONE = NODES | MEMBERS
PLUGIN = "kube_network_plugin"

DEFAULTS = {
    "cluster_name": "cluster.local",
    "dns_domain": "{{ cluster_name }}",
    "dns_mode": "coredns",
    "enable_nodelocaldns": True,
    "ipv4_stack": True,
    # Its name before 2.28.
    "enable_dual_stack_networks": False,
    "ipv6_stack": "{{ enable_dual_stack_networks }}",
    "kube_service_addresses": "10.233.0.0/18",
    "kube_pods_subnet": "10.233.64.0/18",
    "kube_network_node_prefix": 24,
    "kube_service_addresses_ipv6": "fd85:ee78:d8a6:8607::1000/116",
    "kube_pods_subnet_ipv6": "fd85:ee78:d8a6:8607::1:0000/112",
    "kube_network_node_prefix_ipv6": 120,
    PLUGIN: "calico",
    "kube_proxy_mode": "ipvs",
    "kube_proxy_strict_arp": False,
    "kube_proxy_scheduler": "rr",
    "kube_proxy_nodeport_addresses": [],
    "kube_proxy_masquerade_all": False,
    "kube_proxy_metrics_bind_address": "127.0.0.1:10249",
    # Docker before 2.18.
    "container_manager": "containerd",
    "containerd_storage_dir": "/var/lib/containerd",
    "etcd_data_dir": "/var/lib/etcd",
    "etcd_heartbeat_interval": 250,
    "etcd_election_timeout": 5000,
    "kube_api_anonymous_auth": True,
    "kube_apiserver_port": 6443,
    "kube_apiserver_node_port_range": "30000-32767",
    "event_ttl_duration": "1h0m0s",
    "kubelet_max_pods": 110,
    "kubelet_fail_swap_on": True,
    "kube_cpu_reserved": "100m",
    "kube_memory_reserved": "256Mi",
    "kube_ephemeral_storage_reserved": "500Mi",
    "kube_pid_reserved": 1000,
    "system_cpu_reserved": "500m",
    "system_memory_reserved": "512Mi",
    "system_ephemeral_storage_reserved": "500Mi",
    "system_pid_reserved": 1000,
    "kube_pod_security_default_enforce": "baseline",
    "kube_pod_security_default_warn": "restricted",
    "kube_pod_security_default_audit": "restricted",
    "kube_pod_security_exemptions_namespaces": ["kube-system"],
    "custom_cni_chart_namespace": "kube-system",
    # The rest are here only because inventories name them in templates.
    "bin_dir": "/usr/local/bin",
    "credentials_dir": "{{ inventory_dir }}/credentials",
    "kube_config_dir": "/etc/kubernetes",
    "kube_cert_dir": "{{ kube_config_dir }}/ssl",
    "local_release_dir": "/tmp/releases",
    "metallb_enabled": False,
}

KUBELET = {
    "kubelet_max_pods": ("maxPods", NUMBER),
    "kubelet_pod_pids_limit": ("podPidsLimit", NUMBER),
    "kubelet_logfiles_max_nr": ("containerLogMaxFiles", NUMBER),
    "kubelet_logfiles_max_size": ("containerLogMaxSize", to.parsed(values.text)),
    "kubelet_image_gc_high_threshold": ("imageGCHighThresholdPercent", NUMBER),
    "kubelet_image_gc_low_threshold": ("imageGCLowThresholdPercent", NUMBER),
    "kubelet_max_parallel_image_pulls": ("maxParallelImagePulls", NUMBER),
    "kubelet_event_record_qps": ("eventRecordQPS", NUMBER),
    "kubelet_seccomp_default": ("seccompDefault", SWITCH),
    "kubelet_cpu_manager_policy": ("cpuManagerPolicy", to.parsed(values.text)),
    "kubelet_topology_manager_policy": ("topologyManagerPolicy", to.parsed(values.text)),
    "kubelet_status_update_frequency": ("nodeStatusUpdateFrequency", to.parsed(values.text)),
    "kubelet_shutdown_grace_period": ("shutdownGracePeriod", to.parsed(values.text)),
    "kubelet_shutdown_grace_period_critical_pods": ("shutdownGracePeriodCriticalPods", to.parsed(values.text)),
    "eviction_hard": ("evictionHard", to.parsed(to.mapped)),
    "tls_min_version": ("tlsMinVersion", to.parsed(values.text)),
    "tls_cipher_suites": ("tlsCipherSuites", to.items),
}
# The word in Kubespray's variables, the one in Slipway's, and the program.
SERVING = (
    ("apiserver", "apiserver", "kube-apiserver"),
    ("controller", "controller_manager", "kube-controller-manager"),
    ("scheduler", "scheduler", "kube-scheduler"),
)

ROWS = (
    Row("cluster_name", "cluster_name", always=True),
    # Up to 2.27 it has a `v`, which Slipway also takes.
    Row("kube_version", "kubernetes_version", to.kubernetes_version, always=True, shapes=True),
    Row("etcd_version", "etcd_version", to.version("etcd"), MEMBERS),
    Row("containerd_version", "containerd_version", to.version("containerd")),
    Row("runc_version", "runc_version", to.version("runc")),
    Row("cni_version", "cni_plugins_version", to.version("cni_plugins")),
    Row("coredns_version", "coredns_version", to.version("coredns")),
    Row("ip", "address", own.address, EVERYONE, always=True, shapes=True),
    Row("ip6", "second_address", own.second_address, shapes=True),
    Row("kube_override_hostname", "node_name", own.node_name, shapes=True),
    Row("node_labels", "node_labels", own.labels, shapes=True),
    Row("node_taints", "node_taints", own.taints, shapes=True),
    Row("kube_pods_subnet", "pod_cidr", own.ranges("kube_pods_subnet"), always=True, shapes=True),
    Row("kube_service_addresses", "service_cidr", own.ranges("kube_service_addresses"), always=True, shapes=True),
    Row("kube_network_node_prefix", "node_prefix", shapes=True),
    Row("kube_network_node_prefix_ipv6", "node_prefix_ipv6", own.if_ipv6, always=True, shapes=True),
    Row(PLUGIN, "network", own.pod_network, always=True, shapes=True),
    Row(PLUGIN, "network_policy", to.policies(PLUGIN), always=True),
    Row("custom_cni_manifests", "network_manifests", own.own_network, always=True),
    Row("flannel_interface", "network_interface", own.interface("flannel")),
    Row("kube_proxy_mode", "proxy_mode", own.kube_proxy, always=True, shapes=True),
    Row("dns_domain", "dns_domain", always=True, shapes=True),
    Row("skydns_server", "dns_address", FromTemplate(own.dns_address), always=True, shapes=True),
    Row("dns_mode", "dns_mode", own.dns_mode, always=True),
    Row("enable_nodelocaldns", "dns_mode", own.node_cache, always=True),
    Row("dns_min_replicas", "dns_replicas"),
    Row("upstream_dns_servers", "dns_upstreams", to.items),
    Row("nodelocaldns_external_zones", "dns_zones", own.zones("nodelocaldns_external_zones")),
    Row("coredns_external_zones", "dns_zones", own.zones("coredns_external_zones")),
    Row("dns_etchosts", "dns_hosts", own.etc_hosts),
    Row("loadbalancer_apiserver", "api_endpoint", own.endpoint, shapes=True),
    Row("kube_apiserver_port", "api_endpoint", to.api_port, SERVERS, shapes=True),
    Row("supplementary_addresses_in_ssl_keys", "api_sans", to.items, SERVERS, shapes=True),
    Row("apiserver_loadbalancer_domain_name", "api_sans", own.balancer_names, SERVERS, always=True, shapes=True),
    Row("container_manager", "runtime_endpoint", to.runtime, shapes=True),
    Row("containerd_storage_dir", "containerd_data_dir", shapes=True),
    Row("containerd_registries_mirrors", "registries", own.mirrors),
    Row("containerd_registries", "registries", own.old_mirrors),
    Row("containerd_insecure_registries", "registries", own.old_insecure),
    Row("containerd_registry_auth", "registries", own.logins),
    Row("https_proxy", "http_proxy", own.proxy, always=True),
    Row("no_proxy", "no_proxy", to.items),
    Row("additional_no_proxy", "no_proxy", to.items),
    Row("kubelet_fail_swap_on", "disable_swap", SWITCH),
    Row("additional_sysctl", "sysctls", own.sysctls, EVERYONE),
    Row("etcd_data_dir", "etcd_data_dir", roles=MEMBERS, shapes=True),
    Row("etcd_heartbeat_interval", "etcd_args:heartbeat-interval", NUMBER, MEMBERS, always=True),
    Row("etcd_election_timeout", "etcd_args:election-timeout", NUMBER, MEMBERS, always=True),
    Row("etcd_quota_backend_bytes", "etcd_args:quota-backend-bytes", NUMBER, MEMBERS),
    Row("etcd_max_request_bytes", "etcd_args:max-request-bytes", NUMBER, MEMBERS),
    Row("etcd_snapshot_count", "etcd_args:snapshot-count", NUMBER, MEMBERS),
    Row("etcd_extra_vars", "etcd_args", own.etcd_flags, MEMBERS),
    Row("kube_api_anonymous_auth", "apiserver_args:anonymous-auth", SWITCH, SERVERS, shapes=True),
    Row("kube_apiserver_node_port_range", "apiserver_args:service-node-port-range", roles=SERVERS),
    Row("kube_apiserver_request_timeout", "apiserver_args:request-timeout", roles=SERVERS),
    Row("event_ttl_duration", "apiserver_args:event-ttl", roles=SERVERS),
    *(
        Row(f"audit_log_{word}", f"apiserver_args:audit-log-{flag}", NUMBER, SERVERS, when="kubernetes_audit")
        for word, flag in (("maxage", "maxage"), ("maxbackups", "maxbackup"), ("maxsize", "maxsize"))
    ),
    *(
        Row(name, "apiserver_args", own.api_list(name, flag), SERVERS)
        for name, flag in (
            ("kube_apiserver_enable_admission_plugins", "enable-admission-plugins"),
            ("kube_apiserver_disable_admission_plugins", "disable-admission-plugins"),
            ("kube_api_runtime_config", "runtime-config"),
        )
    ),
    Row("kube_oidc_auth", "apiserver_args", own.oidc, SERVERS),
    Row("kube_pod_security_use_default", "pod_security", own.pod_security, SERVERS),
    *(
        row
        for word, ours, program in SERVING
        for extra in [f"kube_kubeadm_{word}_extra_args"]
        for row in (
            Row("tls_min_version", f"{ours}_args:tls-min-version", roles=SERVERS),
            Row("tls_cipher_suites", f"{ours}_args:tls-cipher-suites", to.items, SERVERS),
            Row("kube_feature_gates", f"{ours}_args", own.gates(f"kube_{word}_feature_gates", program), SERVERS, True),
            Row(extra, f"{ours}_args", own.extra_flags(program, extra), SERVERS),
        )
    ),
    Row("kube_cpu_reserved", "kubelet_config:kubeReserved", own.reserved("kube"), always=True),
    Row("system_cpu_reserved", "kubelet_config:systemReserved", own.reserved("system"), always=True),
    *(Row(name, f"kubelet_config:{key}", convert) for name, (key, convert) in KUBELET.items()),
    Row("kube_feature_gates", "kubelet_config", own.gates("kubelet_feature_gates"), always=True),
    Row("kubelet_config_extra_args", "kubelet_config", to.parsed(to.mapped)),
    Row("kubelet_custom_flags", "kubelet_args", own.kubelet_flags),
    Row("kube_feature_gates", "kube_proxy_config", own.gates("kube_proxy_feature_gates"), always=True),
    Row("kube_proxy_nodeport_addresses", "kube_proxy_config:nodePortAddresses", to.items),
    Row("kube_proxy_metrics_bind_address", "kube_proxy_config:metricsBindAddress"),
    Row("kube_proxy_masquerade_all", "kube_proxy_config:iptables:masqueradeAll", SWITCH),
    Row("kube_proxy_strict_arp", "kube_proxy_config:ipvs:strictARP", own.in_ipvs(SWITCH)),
    Row("kube_proxy_scheduler", "kube_proxy_config:ipvs:scheduler", own.in_ipvs(to.parsed(values.text))),
    Row("kube_proxy_exclude_cidrs", "kube_proxy_config:ipvs:excludeCIDRs", own.in_ipvs(to.items)),
    *(
        Row(f"kube_proxy_{word}_timeout", f"kube_proxy_config:ipvs:{key}Timeout", own.in_ipvs(to.parsed(values.text)))
        for word, key in (("tcp", "tcp"), ("tcp_fin", "tcpFin"), ("udp", "udp"))
    ),
    Row("metrics_server_enabled", "addons", to.addon("metrics-server", replicas="metrics_server_replicas"), SERVERS),
    Row(
        "local_path_provisioner_enabled",
        "addons",
        to.addon(
            "local-storage",
            path="local_path_provisioner_claim_root",
            reclaim="local_path_provisioner_reclaim_policy",
            default="local_path_provisioner_is_default_storageclass",
            **{"class": "local_path_provisioner_storage_class"},
        ),
        SERVERS,
    ),
    Row("metallb_enabled", "addons", own.metallb, SERVERS),
    Row("cert_manager_enabled", "addons", to.addon("cert-manager"), SERVERS),
)

AS_SLIPWAY = {
    "access_ip": SameAs("ip"),
    "access_ip6": SameAs("ip6"),
    "ipv4_stack": True,
    "ipv6_stack": False,
    "kube_profiling": False,
    "kube_network_plugin_multus": False,
    "kube_token_auth": False,
    "kube_basic_auth": False,
    "kube_webhook_token_auth": False,
    "kube_webhook_authorization": False,
    "kube_reserved": False,
    "system_reserved": False,
    "remove_anonymous_access": False,
    "volume_cross_zone_attachment": False,
    "dynamic_kubelet_configuration": False,
    "kube_read_only_port": 0,
    "kubelet_rotate_certificates": True,
    "kubelet_rotate_server_certificates": True,
    "kubelet_authentication_token_webhook": True,
    "kubelet_authorization_mode_webhook": True,
    "kubelet_cgroup_driver": "systemd",
    "containerd_use_systemd_cgroup": True,
    "metallb_namespace": "metallb-system",
    "metallb_protocol": "layer2",
    "metallb_speaker_enabled": True,
    "k8s_image_pull_policy": "IfNotPresent",
}

OWN_WAY = "Slipway installs and runs the programs in its own way"
UNUSED = "the inventory does not use this part"
SECRETS = "Slipway always encrypts Secrets"
ADDON = "list it in slipway_addons"

REST = (
    Rest(r"kube_encryption_resources", SECRETS, "Slipway encrypts only Secrets", own.encrypts_more),
    Rest(r"kube_encrypt_secret_data | kube_encrypt_token | kube_encryption_\w+", SECRETS),
    Rest(r"kubernetes_audit", "Slipway always keeps an audit log"),
    Rest(r"auto_renew_certificates\w* | force_certificate_regeneration", "the hosts renew their certificates"),
    Rest(r"kubeconfig_localhost\w* | artifacts_dir", "admin.conf is always written to slipway_output_dir"),
    Rest(
        r"""bin_dir | kube_(config|script|manifest|cert|token|users)_dir | kube_owner | kube_cert_group | kube_log_level
        | local_release_dir | retry_stagger | credentials_dir | kubeadm_(certificate_key|control_plane|patches_dir)
        | (default_kubelet_config|dynamic_kubelet_configuration)_dir | \w+_deployment_type | etcd_kubeadm_enabled
        | etcd_member_name | unsafe_show_logs | allow_unsupported_distribution_setup | ignore_assert_errors
        | download_(run_once|localhost|container|force_cache|cache_dir|keep_remote_cache) | ping_access_ip
        | loadbalancer_apiserver_(port|healthcheck_port|localhost|type) | no_proxy_exclude_workers | kube_apiserver_ip
        | kube_api_pwd | kube_users | kube_apiserver_insecure_port | skydns_server_secondary | bootstrap_os
        | krew_root_dir | kubectl_localhost | cert_management | kubeadm_enabled""",
        OWN_WAY,
    ),
    # The sample sets it, but only Docker and the host's own resolver get it.
    Rest(r"ndots | resolvconf_mode", "Slipway leaves the hosts' resolvers alone"),
    Rest(r"\w+_ipv6 | ip6 | access_ip6", "the cluster has no IPv6", matters=on("ipv6_stack")),
    Rest(r"calico_cni_name", OWN_WAY),
    *(
        Rest(pattern, UNUSED, "set it in your own slipway_network_manifests", chosen(PLUGIN, name))
        for name, pattern in {
            "calico": r"(calico|typha)_\w+ | peer_with_\w+ | nat_outgoing | global_as_num",
            "flannel": r"flannel_\w+",
            "cilium": r"cilium_\w+",
            "kube-ovn": r"kube_ovn_\w+",
            "kube-router": r"kube_router_\w+",
            "macvlan": r"macvlan_\w+ | enable_nat_default_gateway",
            "weave": r"weave_\w+",
            "canal": r"canal_\w+",
            "contiv": r"contiv_\w+",
        }.items()
    ),
    Rest(
        r"docker_(registry_mirrors|insecure_registries)",
        UNUSED,
        "see slipway_registries",
        chosen("container_manager", "docker"),
    ),
    Rest(
        r"\w+_download_url | \w+_repo | registry_host | \w+_io_url | github_url",
        hint="see slipway_mirror, slipway_bundle and slipway_registries",
    ),
    Rest(r"(docker|crio)_\w+", "the nodes get containerd"),
    Rest(
        r"containerd_additional_runtimes | (kata_containers|gvisor|crun|youki)_enabled",
        hint="see slipway_runtime_classes",
    ),
    Rest(r"containerd_\w+", hint="see slipway_containerd_config"),
    Rest(r"nodelocaldns_\w+", "it is for the NodeLocal DNS cache"),
    Rest(r"coredns_k8s_external_zone", UNUSED, "see slipway_dns_extra", on("enable_coredns_k8s_external")),
    Rest(r"(enable_)?coredns_\w+", hint="see slipway_dns_extra"),
    Rest(r"kube_webhook_token_auth_\w+", UNUSED, "see slipway_apiserver_args", on("kube_webhook_token_auth")),
    Rest(r"kube_pod_security_\w+", UNUSED, "see slipway_pod_security", own.has_pod_security),
    Rest(r"kube_oidc_\w+", UNUSED, "see slipway_authentication", on("kube_oidc_auth")),
    Rest(r"audit_\w+", UNUSED, "see slipway_audit_policy", on("kubernetes_audit")),
    Rest(r"ntp_\w+", UNUSED, "keep the hosts' clocks right yourself", on("ntp_enabled")),
    Rest(r"kube_vip_\w+", UNUSED, "see slipway_virtual_ip, and metallb in the catalogue", on("kube_vip_enabled")),
    Rest(r"ingress_nginx_\w+", UNUSED, f"{ADDON}, or see gateway in the catalogue", on("ingress_nginx_enabled")),
    *(
        Rest(rf"{name}_\w+", UNUSED, "give it in the `values` of the entry in slipway_addons", on(f"{name}_enabled"))
        for name in ("metrics_server", "local_path_provisioner", "metallb", "cert_manager")
    ),
    *(
        Rest(rf"{name}_\w+", UNUSED, ADDON, on(f"{name}_enabled"))
        for name in (
            "argocd",
            "dashboard",
            "gateway_api",
            "local_volume_provisioner",
            "node_feature_discovery",
            "registry",
        )
    ),
    Rest(r"helm_enabled | krew_enabled", hint="Slipway puts no such tool on the hosts"),
    Rest(r"access_ip6?", hint="a host has one address in the cluster, slipway_address"),
    Rest(r"kubeadm_patches", UNUSED, "give the flags in slipway_apiserver_args and the like", own.has_patches),
    Rest(r"kubelet_\w+ | (kube|system)_reserved\w*", hint="see slipway_kubelet_config"),
    Rest(r"kube_proxy_\w+", hint="see slipway_kube_proxy_config"),
    Rest(
        r"kube_(apiserver|controller|scheduler|webhook)_\w+", hint="give the flag in slipway_apiserver_args or the like"
    ),
    Rest(r"etcd_\w+", hint="see slipway_etcd_args"),
)

KUBESPRAY = Tool(
    "Kubespray",
    roles={CONTROL_PLANE: ("kube_control_plane",), WORKER: ("kube_node",), ETCD: ("etcd",)},
    own_groups=frozenset({"kube_control_plane", "k8s_cluster", "k8s-cluster", "calico_rr", "calico-rr"}),
    marks=frozenset(
        {PLUGIN, "kube_pods_subnet", "kube_service_addresses", "kube_network_node_prefix", "kube_override_hostname"}
        | {"supplementary_addresses_in_ssl_keys", "loadbalancer_apiserver", "etcd_member_name", "etcd_deployment_type"}
        | {"enable_dual_stack_networks", "enable_nodelocaldns", "containerd_storage_dir"}
    ),
    common=frozenset(
        {"ip", "ip6", "node_labels", "node_taints", "kube_version", "kube_proxy_mode", "container_manager"}
        | {"etcd_data_dir", "ipv4_stack", "ipv6_stack"}
    ),
    commonest=frozenset({"cluster_name", "dns_domain"}),
    defaults=DEFAULTS,
    rows=ROWS,
    as_slipway=AS_SLIPWAY,
    rest=REST,
    # The names with hyphens are from before 2.16.
    made_groups={
        "kube_control_plane": ("kube-master", "kube_master"),
        "kube_node": ("kube-node",),
        "calico_rr": ("calico-rr",),
        "k8s_cluster": ("kube_control_plane", "kube_node", "calico_rr"),
    },
)
