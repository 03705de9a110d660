"""A cluster as kubeadm's manual builds it: from packages, with stacked etcd and a balancer of the operator's."""

import base64
import os
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

import yaml
from labkit import debian, kubeadm, upstream

from harness.foreign import hosts, running, supplies

POD_CIDR, SERVICE_CIDR = "10.200.0.0/16", "10.96.0.0/12"
BALANCER_PORT = 8443
AUDIT_POLICY = "/etc/kubernetes/audit/policy.yaml"
AUDIT_LOG = "/var/log/kubernetes/audit/audit.log"
ENCRYPTION = "/etc/kubernetes/enc/enc.yaml"
HAPROXY = """\
global
    maxconn 1000
defaults
    mode tcp
    option redispatch 1
    timeout connect 1s
    timeout client 1h
    timeout server 1h
listen api
    bind :{port}
    option httpchk GET /readyz
    default-server check check-ssl verify none inter 1s fall 2 rise 1
"""


@dataclass(frozen=True)
class Cluster:
    control_plane: tuple[str, ...] = ("cp1", "cp2", "cp3")
    workers: tuple[str, ...] = ("w1", "w2")
    # The host with HAProxy. Without one, the API's address is the first host's.
    balancer: str | None = "cp3"
    version: str = upstream.KUBERNETES_VERSIONS[0]
    encrypted: bool = True

    @property
    def nodes(self):
        return (*self.control_plane, *self.workers)

    hosts = nodes

    def endpoint(self, lab):
        if self.balancer:
            return f"{lab.address(self.balancer)}:{BALANCER_PORT}"
        return f"{lab.address(self.control_plane[0])}:6443"


def build(lab, cluster):
    """On bare hosts. Afterwards `lab.kubectl` reaches it, and its hosts are the inventory's only ones."""
    first, *others = cluster.control_plane
    files = _api_server_files(cluster)
    hosts.side_by_side(*(partial(_prepare, lab, cluster, host, files) for host in cluster.nodes))
    if cluster.balancer:
        _balance(lab, cluster)
    running.init(lab, first, cluster.version, _configuration(lab, cluster))
    join = partial(running.join, lab, endpoint=cluster.endpoint(lab))
    # etcd takes one new member at a time.
    hosts.side_by_side(
        lambda: [join(host, control_plane=True) for host in others], *(partial(join, host) for host in cluster.workers)
    )
    running.await_ready(lab, cluster.nodes)
    lab.arrange(control_plane=cluster.control_plane, worker=cluster.workers)


def upgrade_packages(lab, host, version, options=""):
    debs = (supplies.packages(version) / f"{name}.deb" for name in ("kubelet", "kubeadm"))
    hosts.install(lab, host, *debs, options=options)


def _prepare(lab, cluster, host, api_server_files):
    runtime = [next((debian.fetch() / "debs").glob(f"{name}_*.deb")) for name in ("containerd", "runc")]
    programs = ("etcd", *kubeadm.CONTROL_PLANE) if host in cluster.control_plane else ()
    hosts.configure(lab, host)
    hosts.install(lab, host, *runtime, *supplies.packages(cluster.version).glob("*.deb"))
    hosts.load_images(lab, host, cluster.version, *programs)
    if programs:
        hosts.write(lab, host, api_server_files, "600")


def _balance(lab, cluster):
    servers = "".join(f"    server {host} {lab.address(host)}:6443\n" for host in cluster.control_plane)
    hosts.write(lab, cluster.balancer, {"/etc/haproxy/haproxy.cfg": HAPROXY.format(port=BALANCER_PORT) + servers})
    hosts.install(lab, cluster.balancer, "haproxy")


def _api_server_files(cluster):
    secrets = {"level": "Metadata", "namespaces": ["default"], "resources": [{"group": "", "resources": ["secrets"]}]}
    documents = {AUDIT_POLICY: {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [secrets]}}
    if cluster.encrypted:
        key = {"name": "key1", "secret": base64.b64encode(os.urandom(32)).decode()}
        documents[ENCRYPTION] = {
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "EncryptionConfiguration",
            "resources": [{"resources": ["secrets"], "providers": [{"aescbc": {"keys": [key]}}, {"identity": {}}]}],
        }
    return {path: yaml.safe_dump(document) for path, document in documents.items()}


def _configuration(lab, cluster):
    logs = str(PurePosixPath(AUDIT_LOG).parent)
    flags = {"audit-policy-file": AUDIT_POLICY, "audit-log-path": AUDIT_LOG}
    volumes = [_volume("audit", AUDIT_POLICY, "File"), _volume("audit-log", logs, "DirectoryOrCreate", read_only=False)]
    if cluster.encrypted:
        flags["encryption-provider-config"] = ENCRYPTION
        volumes.append(_volume("enc", str(PurePosixPath(ENCRYPTION).parent), "DirectoryOrCreate"))
    return {
        **({"controlPlaneEndpoint": cluster.endpoint(lab)} if cluster.balancer else {}),
        "networking": {"podSubnet": POD_CIDR, "serviceSubnet": SERVICE_CIDR},
        "etcd": {"local": {"imageTag": kubeadm.etcd_tag()}},
        "apiServer": {"extraArgs": running.flags(flags), "extraVolumes": volumes},
    }


def _volume(name, path, kind, read_only=True):
    return {"name": name, "hostPath": path, "mountPath": path, "pathType": kind, "readOnly": read_only}
