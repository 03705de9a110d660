"""The flags and feature gates that a series of Kubernetes or etcd no longer starts with.

The facts are from each project's changelogs and source. What a table lacks is found only when the program fails.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..settings.values import version_key
from .version_table import OLDEST

_KLOG = """add-dir-header alsologtostderr log-backtrace-at log-dir log-file log-file-max-size logtostderr one-output
    skip-headers skip-log-headers stderrthreshold"""
_CADVISOR = """application-metrics-count-limit boot-id-file container-hints containerd containerd-namespace
    enable-load-reader event-storage-age-limit event-storage-event-limit global-housekeeping-interval
    log-cadvisor-usage machine-id-file storage-driver-buffer-duration storage-driver-db storage-driver-host
    storage-driver-password storage-driver-secure storage-driver-table storage-driver-user"""
_EXPERIMENTS = """bootstrap-defrag-threshold-megabytes compact-hash-check-enabled compact-hash-check-time
    compaction-batch-limit compaction-sleep-interval corrupt-check-time distributed-tracing-address
    distributed-tracing-instance-id distributed-tracing-sampling-rate distributed-tracing-service-name
    downgrade-check-time enable-distributed-tracing enable-lease-checkpoint enable-lease-checkpoint-persist
    initial-corrupt-check memory-mlock peer-skip-client-san-verification snapshot-catchup-entries
    stop-grpc-service-on-defrag txn-mode-write-with-shared-buffer warning-apply-duration
    warning-unary-request-duration watch-progress-notify-interval"""

# Program -> the first series without them -> flags. FLAG=ITEM is one item of a flag that is still there.
# The oldest series that Slipway supports stands for all before it too.
FLAGS = {
    "etcd": {
        "3.5": "debug log-output log-package-levels unsupported-arch",
        "3.6": """enable-v2 experimental-enable-v2v3 proxy proxy-dial-timeout proxy-failure-wait proxy-read-timeout
            proxy-refresh-interval proxy-write-timeout v2-deprecation=not-yet""",
        "3.7": " ".join(["discovery discovery-proxy", *(f"experimental-{name}" for name in _EXPERIMENTS.split())]),
    },
    "kube-apiserver": {
        "1.32": f"""{_KLOG} address basic-auth-file deserialization-cache-size enable-swagger-ui
            experimental-encryption-provider-config insecure-bind-address insecure-port kubelet-https
            master-service-namespace port service-account-api-audiences target-ram-mb""",
        "1.33": "cloud-config cloud-provider",
        "1.34": "runtime-config=networking.k8s.io/v1alpha1",
        "1.35": "runtime-config=storagemigration.k8s.io/v1alpha1",
        "1.36": """runtime-config=autoscaling/v2beta1 runtime-config=autoscaling/v2beta2
            runtime-config=scheduling.k8s.io/v1alpha1""",
        "1.37": "runtime-config=scheduling.k8s.io/v1alpha2",
    },
    "kube-controller-manager": {
        "1.32": f"""{_KLOG} address deleting-pods-burst deleting-pods-qps enable-taint-manager
            experimental-cluster-signing-duration horizontal-pod-autoscaler-use-rest-clients pod-eviction-timeout port
            register-retry-count""",
        "1.37": "concurrent-service-syncs",
    },
    "kube-scheduler": {
        "1.32": f"""{_KLOG} address algorithm-provider hard-pod-affinity-symmetric-weight lock-object-name
            lock-object-namespace policy-config-file policy-configmap policy-configmap-namespace port scheduler-name
            use-legacy-policy-config""",
    },
    "kubelet": {
        "1.32": f"""{_KLOG} allow-privileged cni-bin-dir cni-cache-dir cni-conf-dir container-runtime docker-endpoint
            dynamic-config-dir experimental-dockershim-root-directory image-pull-progress-deadline
            keep-terminated-pod-volumes master-service-namespace network-plugin network-plugin-mtu non-masquerade-cidr
            seccomp-profile-root""",
        "1.34": "cloud-config register-schedulable",
        "1.35": "pod-infra-container-image",
        "1.37": _CADVISOR,
    },
}

# All of Kubernetes' programs share their feature gates.
GATES = {
    "1.33": """APIListChunking AdmissionWebhookMatchConditions AggregatedDiscoveryEndpoint AppArmor AppArmorFields
        CPUManager DisableCloudProviders DisableKubeletCloudCredentialProviders EfficientWatchResumption
        JobPodFailurePolicy KubeProxyDrainingTerminatingNodes PDBUnhealthyPodEvictionPolicy
        PersistentVolumeLastPhaseTransitionTime RemainingItemCount VolumeCapacityPriority WatchBookmark""",
    "1.34": """DevicePluginCDIDevices ElasticIndexedJob LegacySidecarContainers PodDisruptionConditions
        StatefulSetStartOrdinal""",
    "1.35": """AllowServiceLBStatusOnNonLB ComponentSLIs CronJobsScheduledAnnotation LoadBalancerIPMode PodIndexLabel
        ProbeHostPodSecurityStandards SizeMemoryBackedVolumes StatefulSetAutoDeletePVC StrictCostEnforcementForVAP
        StrictCostEnforcementForWebhooks UserNamespacesPodSecurityStandards""",
    "1.36": """CSIMigrationPortworx HonorPVReclaimPolicy InPlacePodVerticalScalingAllocatedStatus
        InTreePluginPortworxUnregister MemoryManager ServiceTrafficDistribution StructuredAuthorizationConfiguration
        TopologyAwareHints WatchFromStorageWithoutResourceVersion""",
    "1.37": """APIServerTracing AnonymousAuthConfigurableEndpoints AnyVolumeDataSource AuthorizeNodeWithSelectors
        AuthorizeWithSelectors BtreeWatchCache ConsistentListFromCache GangScheduling JobBackoffLimitPerIndex
        JobPodReplacementPolicy JobSuccessPolicy OrderedNamespaceDeletion PodLifecycleSleepAction
        PodLifecycleSleepActionAllowZero PreventStaticPodAPIReferences RelaxedDNSSearchValidation
        ResilientWatchCacheInitialization RetryGenerateName SchedulerQueueingHints SidecarContainers
        StreamingCollectionEncodingToJSON StreamingCollectionEncodingToProtobuf StructuredAuthenticationConfiguration
        WorkloadAwarePreemption""",
}

# A value -> the first series that refuses it -> the gates that are locked to the other value.
LOCKED_AGAINST = {
    False: {
        "1.33": """AnyVolumeDataSource BtreeWatchCache CPUManagerPolicyOptions CRDValidationRatcheting
            CSIMigrationPortworx HonorPVReclaimPolicy JobBackoffLimitPerIndex JobSuccessPolicy
            MatchLabelKeysInPodAffinity NFTablesProxyMode NodeInclusionPolicyInPodTopologySpread
            RecursiveReadOnlyMounts ServiceAccountTokenNodeBinding ServiceTrafficDistribution SidecarContainers
            TopologyAwareHints""",
        "1.34": """APIServerTracing AnonymousAuthConfigurableEndpoints AuthorizeNodeWithSelectors AuthorizeWithSelectors
            ConsistentListFromCache JobPodReplacementPolicy KubeletCgroupDriverFromCRI KubeletTracing
            MultiCIDRServiceAllocator NodeSwap OrderedNamespaceDeletion PodLifecycleSleepAction
            PodLifecycleSleepActionAllowZero ProbeHostPodSecurityStandards RecoverVolumeExpansionFailure
            RelaxedDNSSearchValidation RelaxedEnvironmentVariableValidation ResilientWatchCacheInitialization
            SchedulerQueueingHints SeparateTaintEvictionController StreamingCollectionEncodingToJSON
            StreamingCollectionEncodingToProtobuf StructuredAuthenticationConfiguration WinDSR WinOverlay""",
        "1.35": """AggregatedDiscoveryRemoveBetaType DisableAllocatorDualWrite DynamicResourceAllocation
            ExecProbeTimeout ImageMaximumGCAge InPlacePodVerticalScaling JobManagedBy PodObservedGenerationTracking
            PreferSameTrafficDistribution SupplementalGroupsPolicy SystemdWatchdog""",
        "1.36": """CSIServiceAccountTokenSecrets DRAAdminAccess DeclarativeValidation DisableNodeKubeProxyVersion
            ExternalServiceAccountTokenSigner ImageVolume InOrderInformers KubeletFineGrainedAuthz KubeletPSI
            KubeletPodResourcesDynamicResources KubeletPodResourcesGet MutableCSINodeAllocatableCount NodeLogQuery
            ProcMountType SELinuxChangePolicy SELinuxMountReadWriteOncePod UserNamespacesSupport
            VolumeAttributesClass""",
        "1.37": """DRAExtendedResource DRAPrioritizedList DRAResourceClaimDeviceStatus DisableCPUQuotaWithExclusiveCPUs
            HPAConfigurableTolerance HostnameOverride InPlacePodVerticalScalingInitContainers NodeDeclaredFeatures
            PLEGOnDemandRelist PodReadyToStartContainersCondition RelaxedServiceNameValidation
            WatchCacheInitializationPostStartHook""",
    },
    True: {
        "1.33": "WatchFromStorageWithoutResourceVersion",
        "1.35": "AllowOverwriteTerminationGracePeriodSeconds",
        "1.36": "GitRepoVolumeDriver SeparateCacheWatchRPC",
        "1.37": "DeclarativeValidationTakeover",
    },
}


def lists(table: Mapping[str, str], name: str, version: str) -> bool:
    """Whether the table has the name in the version's series, or in an earlier one."""
    return any(name in names.split() for series, names in table.items() if version_key(series) <= version_key(version))


def is_long_gone(program: str, flag: str) -> bool:
    """Whether no supported version has it."""
    return lists(FLAGS.get(program, {}), flag, OLDEST["etcd" if program == "etcd" else "kubernetes"])
