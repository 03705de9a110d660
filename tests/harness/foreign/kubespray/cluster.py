"""One host of each kind, and what Kubespray tells kubeadm."""

from dataclasses import dataclass
from functools import partial

import yaml
from labkit import kubeadm, upstream

from harness.foreign import hosts, running
from harness.foreign.kubespray import dns, etcd, nodes

POD_CIDR, SERVICE_CIDR = "10.233.64.0/18", "10.233.0.0/18"
SCHEDULER_CONFIG = "/etc/kubernetes/kubescheduler-config.yaml"
SCHEDULING = {
    "apiVersion": "kubescheduler.config.k8s.io/v1",
    "kind": "KubeSchedulerConfiguration",
    "clientConnection": {"kubeconfig": "/etc/kubernetes/scheduler.conf"},
    "leaderElection": {"leaseDuration": "15s", "renewDeadline": "10s"},
}
COMMON_FLAGS = {"bind-address": "::", "profiling": "False"}
API_SERVER_FLAGS = {
    **COMMON_FLAGS,
    "allow-privileged": "true",
    "anonymous-auth": "True",
    "apiserver-count": "1",
    "authorization-mode": "Node,RBAC",
    "default-not-ready-toleration-seconds": "300",
    "default-unreachable-toleration-seconds": "300",
    "enable-aggregator-routing": "False",
    "endpoint-reconciler-type": "lease",
    "etcd-compaction-interval": "5m0s",
    "event-ttl": "1h0m0s",
    "kubelet-preferred-address-types": "InternalDNS,InternalIP,Hostname,ExternalDNS,ExternalIP",
    "request-timeout": "1m0s",
    "service-account-lookup": "True",
    "service-cluster-ip-range": SERVICE_CIDR,
    "service-node-port-range": "30000-32767",
    "storage-backend": "etcd3",
}
# As for a network that takes the nodes' ranges, such as Flannel. For Calico, Kubespray allocates none.
CONTROLLER_FLAGS = {
    **COMMON_FLAGS,
    "cluster-cidr": POD_CIDR,
    "configure-cloud-routes": "false",
    "flex-volume-plugin-dir": nodes.VOLUME_PLUGINS,
    "leader-elect-lease-duration": "15s",
    "leader-elect-renew-deadline": "10s",
    "node-cidr-mask-size-ipv4": "24",
    "node-monitor-grace-period": "40s",
    "node-monitor-period": "5s",
    "service-cluster-ip-range": SERVICE_CIDR,
    "terminated-pod-gc-threshold": "12500",
}
# Kubespray's mode is ipvs, which not every kernel has.
PROXY = {
    "mode": "iptables",
    "clientConnection": {"burst": 10, "qps": 5, "contentType": "application/vnd.kubernetes.protobuf"},
    "configSyncPeriod": "15m0s",
    "healthzBindAddress": "0.0.0.0:10256",
    "metricsBindAddress": "127.0.0.1:10249",
    "iptables": {"masqueradeBit": 14, "syncPeriod": "30s"},
    "ipvs": {"scheduler": "rr", "syncPeriod": "30s"},
    "oomScoreAdj": -999,
}


@dataclass(frozen=True)
class Cluster:
    server: str = "cp1"
    worker: str = "w1"
    # Not the lab's etcd1, since a member's name is seldom that of its host.
    etcd: str = "spare1"
    version: str = upstream.KUBERNETES_VERSIONS[0]

    @property
    def control_plane(self):
        return (self.server,)

    @property
    def nodes(self):
        return (self.server, self.worker)

    @property
    def hosts(self):
        return (*self.nodes, self.etcd)

    def endpoint(self, lab):
        return f"{lab.address(self.server)}:6443"


def build(lab, cluster):
    """On bare hosts. Afterwards `lab.kubectl` reaches it, and its hosts are the inventory's only ones."""
    server, worker = cluster.nodes
    hosts.side_by_side(
        partial(etcd.start, lab, cluster.etcd, [server]),
        partial(nodes.prepare, lab, server, cluster.version, *kubeadm.CONTROL_PLANE),
        partial(nodes.prepare, lab, worker, cluster.version),
    )
    hosts.write(lab, server, {SCHEDULER_CONFIG: yaml.safe_dump(SCHEDULING)})
    # Every node gets the first one's name in this file, and a flag overrides it.
    proxy, kubelet = {**PROXY, "hostnameOverride": server}, {"clusterDNS": [dns.LOCAL_ADDRESS]}
    running.init(lab, server, cluster.version, _configuration(lab, cluster), proxy=proxy, kubelet=kubelet)
    running.edit_config(lab, "kube-proxy", "kubeconfig.conf", "server: .*", "server: https://127.0.0.1:6443")
    lab.kubectl("delete", "pods", "--namespace=kube-system", "--selector=k8s-app=kube-proxy")
    dns.install(lab)
    nodes.schedule_renewal(lab, server)
    running.join(lab, worker, cluster.endpoint(lab), own={"caCertPath": f"{nodes.CERTIFICATES}/ca.crt"})
    nodes.use_local_proxy(lab, worker, lab.address(server))
    running.await_ready(lab, cluster.nodes)
    lab.arrange(control_plane=[server], worker=[worker], etcd=[cluster.etcd])


def _configuration(lab, cluster):
    members = [f"https://{lab.address(cluster.etcd)}:2379"]
    volume = {"name": "config", "hostPath": SCHEDULER_CONFIG, "mountPath": SCHEDULER_CONFIG, "readOnly": True}
    return {
        "clusterName": "cluster.local",
        "certificatesDir": nodes.CERTIFICATES,
        "controlPlaneEndpoint": cluster.endpoint(lab),
        "networking": {"podSubnet": POD_CIDR, "serviceSubnet": SERVICE_CIDR},
        "etcd": {"external": {"endpoints": members, **etcd.access(cluster.server)}},
        "apiServer": {"extraArgs": running.flags(API_SERVER_FLAGS), "certSANs": ["localhost", "127.0.0.1", "::1"]},
        "controllerManager": {"extraArgs": running.flags(CONTROLLER_FLAGS)},
        "scheduler": {
            "extraArgs": running.flags({**COMMON_FLAGS, "config": SCHEDULER_CONFIG}),
            "extraVolumes": [volume],
        },
    }
