"""Where things are on a host. Paths follow kubeadm's, which other tools and operators expect."""

from __future__ import annotations

BIN_DIR = "/usr/local/bin"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
CNI_BIN_DIR = "/opt/cni/bin"
CNI_CONFIG_DIR = "/etc/cni/net.d"
CONFIG_DIR = "/etc/kubernetes"
PKI_DIR = f"{CONFIG_DIR}/pki"
ETCD_DATA_DIR = "/var/lib/etcd"
CONTAINERD_DATA_DIR = "/var/lib/containerd"
KUBELET_DIR = "/var/lib/kubelet"
IMAGE_DIR = "/var/lib/slipway/images"
RUNTIME_SOCKET = "/run/containerd/containerd.sock"

CA = f"{PKI_DIR}/ca.crt"
ETCD_CA = f"{PKI_DIR}/etcd/ca.crt"
FRONT_PROXY_CA = f"{PKI_DIR}/front-proxy-ca.crt"
SERVICE_ACCOUNT_KEY = f"{PKI_DIR}/sa.key"
SERVICE_ACCOUNT_PUBLIC_KEY = f"{PKI_DIR}/sa.pub"
ENCRYPTION_CONFIG = f"{CONFIG_DIR}/encryption-config.yaml"
# Named unlike the files that operators put there for their own flags.
AUTHENTICATION_CONFIG = f"{CONFIG_DIR}/slipway-authentication.json"
ADMISSION_CONFIG = f"{CONFIG_DIR}/slipway-admission.json"
ADMIN_KUBECONFIG = f"{CONFIG_DIR}/admin.conf"
KUBELET_CONFIG = f"{KUBELET_DIR}/config.yaml"
# yurthub has this path built in, and those of CA and KUBELET_CLIENT_CERTIFICATE.
KUBELET_KUBECONFIG = f"{CONFIG_DIR}/kubelet.conf"
BOOTSTRAP_KUBECONFIG = f"{CONFIG_DIR}/bootstrap-kubelet.conf"
KUBELET_CLIENT_CERTIFICATE = f"{KUBELET_DIR}/pki/kubelet-client-current.pem"
KUBELET_SERVING_CERTIFICATE = f"{KUBELET_DIR}/pki/kubelet-server-current.pem"

# How far a rotation of the CAs has come.
ROTATION = f"{PKI_DIR}/rotation.json"
BACKUP_DIR = "/var/lib/slipway/backups"

HUB_DIR = "/var/lib/yurthub"
HUB_SERVING_CERTIFICATE = f"{HUB_DIR}/pki/yurthub-server-current.pem"
HUB_CLIENT_CERTIFICATE = f"{HUB_DIR}/pki/yurthub-current.pem"
HUB_KUBECONFIG = f"{HUB_DIR}/yurthub.conf"
HUB_URL = "http://127.0.0.1:10261"

API_PORT = 6443
LOCAL_PROXY_PORT = 6444
ETCD_CLIENT_PORT = 2379
ETCD_PEER_PORT = 2380


def binary(name: str) -> str:
    return f"{BIN_DIR}/{name}"


def certificate(name: str) -> str:
    return f"{PKI_DIR}/{name}.crt"


def key(name: str) -> str:
    return f"{PKI_DIR}/{name}.key"


def host_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def url(host: str, port: int) -> str:
    return f"https://{host_port(host, port)}"
