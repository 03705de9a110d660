"""What kubeadm and Kubespray give the programs that need not be carried over.

The facts are from what kubeadm writes, Kubespray's templates, and the programs' own defaults.
"""

from __future__ import annotations

from typing import Any

from .....module_utils import layout
from .....module_utils.host.adoption.reading import FLEX_VOLUMES

EVERYWHERE = ("0.0.0.0", "::")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Given twice, these take the items of both.
LISTS = _words(
    """admission-control allow-metric-labels allowed-unsafe-sysctls api-audiences authorization-always-allow-paths
    authorization-mode controllers cors-allowed-origins cpu-manager-policy-options disable-admission-plugins
    disabled-metrics emulated-version enable-admission-plugins enforce-node-allocatable etcd-servers
    etcd-servers-overrides eviction-hard eviction-minimum-reclaim eviction-soft eviction-soft-grace-period
    feature-gates kube-reserved kubelet-preferred-address-types node-labels oidc-signing-algs qos-reserved
    requestheader-allowed-names requestheader-extra-headers-prefix requestheader-group-headers
    requestheader-uid-headers requestheader-username-headers runtime-config strict-transport-security-directives
    system-reserved tls-cipher-suites topology-manager-policy-options watch-cache-sizes"""
)

_KUBECONFIGS = "kubeconfig authentication-kubeconfig authorization-kubeconfig"
# Whatever their values, Slipway's take their place, or a variable of their own does.
_REPLACED = {
    "etcd": """name data-dir initial-advertise-peer-urls initial-cluster initial-cluster-state initial-cluster-token
        cert-file key-file peer-cert-file peer-key-file trusted-ca-file discovery-token""",
    "kube-apiserver": """advertise-address service-cluster-ip-range etcd-servers etcd-cafile etcd-certfile etcd-keyfile
        tls-cert-file tls-private-key-file kubelet-client-certificate kubelet-client-key proxy-client-cert-file
        proxy-client-key-file service-account-signing-key-file encryption-provider-config cert-dir
        apiserver-count""",
    "kube-controller-manager": f"""{_KUBECONFIGS} cluster-cidr service-cluster-ip-range node-cidr-mask-size
        node-cidr-mask-size-ipv4 node-cidr-mask-size-ipv6 cert-dir cluster-name""",
    "kube-scheduler": f"{_KUBECONFIGS} cert-dir",
    "kubelet": """bootstrap-kubeconfig kubeconfig config config-dir hostname-override node-ip pod-infra-container-image
        register-with-taints""",
}
REPLACED = {program: _words(names) for program, names in _REPLACED.items()}

# A flag -> the key that Slipway names there. It is carried only if its file holds something else.
KEYS = {
    "client-ca-file": layout.CA,
    "cluster-signing-cert-file": layout.CA,
    "cluster-signing-key-file": layout.key("ca"),
    "kubelet-certificate-authority": layout.CA,
    "peer-trusted-ca-file": layout.ETCD_CA,
    "requestheader-client-ca-file": layout.FRONT_PROXY_CA,
    "root-ca-file": layout.CA,
    "service-account-private-key-file": layout.SERVICE_ACCOUNT_KEY,
}

_ELECTION: dict[str, tuple[str, ...]] = {
    "leader-elect": ("true",),
    "leader-elect-lease-duration": ("15s",),
    "leader-elect-renew-deadline": ("10s",),
    "leader-elect-retry-period": ("2s",),
}
# A flag -> the values that are the program's default, or the installers' own habit.
USUAL: dict[str, dict[str, tuple[str, ...]]] = {
    "etcd": {
        # Each series of etcd spells these two differently, so they would not outlast an upgrade.
        "experimental-initial-corrupt-check": ("true", "false"),
        "feature-gates": ("InitialCorruptCheck=true",),
        "experimental-watch-progress-notify-interval": ("5s",),
        "watch-progress-notify-interval": ("5s",),
        "election-timeout": ("1000",),
        "enable-v2": ("false",),
        "force-new-cluster": ("false",),
        "heartbeat-interval": ("100",),
        "log-level": ("info",),
        "max-request-bytes": ("1572864",),
        "max-snapshots": ("5",),
        "max-wals": ("5",),
        "metrics": ("basic",),
        "proxy": ("off",),
        "quota-backend-bytes": ("0", "2147483648"),
        "snapshot-count": ("10000",),
    },
    "kube-apiserver": {
        "anonymous-auth": ("true",),
        # Beside any such flag, Slipway could not refuse the certificates of deleted nodes.
        "authorization-mode": ("Node,RBAC", "RBAC,Node"),
        "bind-address": EVERYWHERE,
        "default-not-ready-toleration-seconds": ("300",),
        "default-unreachable-toleration-seconds": ("300",),
        "enable-aggregator-routing": ("false",),
        "enable-bootstrap-token-auth": ("false",),
        "endpoint-reconciler-type": ("lease",),
        "etcd-compaction-interval": ("5m0s",),
        "event-ttl": ("1h0m0s",),
        "kubelet-preferred-address-types": (
            "InternalIP,ExternalIP,Hostname",
            "InternalDNS,InternalIP,Hostname,ExternalDNS,ExternalIP",
        ),
        "request-timeout": ("1m0s",),
        "service-account-lookup": ("true",),
        "service-node-port-range": ("30000-32767",),
        "storage-backend": ("etcd3",),
    },
    "kube-controller-manager": {
        **_ELECTION,
        # Like --cluster-name, it is for a cloud's controllers, which are programs of their own.
        "configure-cloud-routes": ("true", "false"),
        "cluster-signing-duration": ("8760h", "8760h0m0s"),
        "controllers": ("*", "*,bootstrapsigner,tokencleaner"),
        "flex-volume-plugin-dir": (FLEX_VOLUMES, f"{FLEX_VOLUMES}/"),
        "node-monitor-period": ("5s",),
        "terminated-pod-gc-threshold": ("12500",),
    },
    "kube-scheduler": _ELECTION,
    "kubelet": {"cert-dir": (f"{layout.KUBELET_DIR}/pki",), "root-dir": (layout.KUBELET_DIR,), "cloud-provider": ("",)},
}


def _all(names: str, *values: Any) -> dict[str, tuple[Any, ...]]:
    return dict.fromkeys(names.split(), values)


_LOGGING = {
    **_all("logging.flushFrequency logging.verbosity", 0),
    **_all("logging.options.json.infoBufferSize logging.options.text.infoBufferSize", "0"),
    "logging.format": ("", "text"),
}
# The same for the keys of the configurations. kubeadm writes many with a zero that stands for the default. For
# others, such as conntrack.maxPerCore, a zero means something.
USUAL_KEYS: dict[str, dict[str, tuple[Any, ...]]] = {
    "kubelet": {
        **_LOGGING,
        **_all(
            """authentication.webhook.cacheTTL authorization.webhook.cacheAuthorizedTTL
            authorization.webhook.cacheUnauthorizedTTL cpuManagerReconcilePeriod evictionPressureTransitionPeriod
            fileCheckFrequency httpCheckFrequency imageMaximumGCAge imageMinimumGCAge nodeStatusReportFrequency
            nodeStatusUpdateFrequency runtimeRequestTimeout shutdownGracePeriod shutdownGracePeriodCriticalPods
            streamingConnectionIdleTimeout syncFrequency volumeStatsAggPeriod""",
            "0s",
        ),
        **_all("crashLoopBackOff memorySwap featureGates", {}),
        "address": ("", *EVERYWHERE),
        "containerLogMaxFiles": (5,),
        "containerLogMaxSize": ("10Mi",),
        "eventRecordQPS": (50,),
        "failCgroupV1": (True,),
        "healthzBindAddress": ("", "127.0.0.1"),
        "healthzPort": (10248,),
        "maxPods": (110,),
        "podPidsLimit": (-1,),
        "port": (0, 10250),
        "volumePluginDir": ("", FLEX_VOLUMES, f"{FLEX_VOLUMES}/"),
    },
    "kube-proxy": {
        **_LOGGING,
        **_all(
            """clientConnection.acceptContentTypes detectLocal.bridgeInterface detectLocal.interfaceNamePrefix
            detectLocalMode healthzBindAddress metricsBindAddress portRange showHiddenMetricsForVersion""",
            "",
        ),
        **_all(
            """bindAddressHardFail conntrack.tcpBeLiberal enableProfiling iptables.masqueradeAll ipvs.strictARP
            nftables.masqueradeAll""",
            False,
        ),
        **_all(
            """conntrack.udpStreamTimeout conntrack.udpTimeout iptables.minSyncPeriod ipvs.minSyncPeriod
            ipvs.tcpFinTimeout ipvs.tcpTimeout ipvs.udpTimeout nftables.minSyncPeriod""",
            "0s",
        ),
        **_all("iptables.syncPeriod ipvs.syncPeriod nftables.syncPeriod", "0s", "30s"),
        **_all("iptables.masqueradeBit nftables.masqueradeBit", 14),
        **_all("ipvs.excludeCIDRs nodePortAddresses", []),
        "bindAddress": ("", *EVERYWHERE),
        "clientConnection.burst": (0, 10),
        "clientConnection.contentType": ("", "application/vnd.kubernetes.protobuf"),
        "clientConnection.qps": (0, 5),
        "configSyncPeriod": ("0s", "15m0s"),
        "conntrack.maxPerCore": (32768,),
        "conntrack.min": (131072,),
        "conntrack.tcpCloseWaitTimeout": ("1h0m0s",),
        "conntrack.tcpEstablishedTimeout": ("24h0m0s",),
        "featureGates": ({},),
        "ipvs.scheduler": ("", "rr"),
        "oomScoreAdj": (-999,),
    },
}
# Keys, with all below them, that Slipway's or a variable replaces.
REPLACED_KEYS = {
    "kubelet": _words("""apiVersion kind clusterDomain containerRuntimeEndpoint failSwapOn protectKernelDefaults
        registerWithTaints rotateCertificates serverTLSBootstrap tlsCertFile tlsPrivateKeyFile"""),
    "kube-proxy": _words("apiVersion kind clientConnection.kubeconfig hostnameOverride mode winkernel"),
}
