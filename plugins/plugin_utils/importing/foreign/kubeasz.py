"""kubeasz's variables. The facts are from the roles and the examples of its release 3.7, and of earlier ones."""

from __future__ import annotations

import ipaddress
from typing import Any

from ....module_utils.components.pieces import checks
from ...settings import values
from ...settings.roles import CONTROL_PLANE, ETCD, HOST_ROLES, LOADBALANCE, WORKER
from . import conversions as to
from .conversions import NUMBER, chosen, on
from .scope import Scope
from .table import SERVERS, Rest, Row, Tool, Unsupported, is_empty

# Beside the file `hosts`. ezctl gives it to Ansible as extra variables.
CONFIG = "config.yml"
BALANCERS = frozenset({LOADBALANCE})
PLUGIN = "CLUSTER_NETWORK"
# The registry that kubeasz runs on the controller.
ITS_REGISTRY = "easzlab.io.local"

# It has no defaults of its own for these: they are the example's, from which `ezctl new` starts.
DEFAULTS = {
    "CLUSTER_NAME": "cluster1",
    PLUGIN: "calico",
    "SERVICE_CIDR": "10.68.0.0/16",
    "CLUSTER_CIDR": "172.20.0.0/16",
    "NODE_CIDR_LEN": 24,
    "NODE_PORT_RANGE": "30000-32767",
    "CLUSTER_DNS_DOMAIN": "cluster.local",
    "CONTAINER_RUNTIME": "containerd",
    "CONTAINERD_ROOT_DIR": "/var/lib/containerd",
    "CONTAINERD_STORAGE_DIR": "/var/lib/containerd",
    "ETCD_DATA_DIR": "/var/lib/etcd",
    "ENABLE_IPVS_STRICT_ARP": False,
    "MAX_PODS": 110,
    "SECURE_PORT": 6443,
    "base_dir": "/etc/kubeasz",
}


def _address(value: Any, _scope: Scope) -> Any:
    return value if checks.is_address(value) else None


def _node_name(value: Any, scope: Scope) -> str | None:
    """Before its config.yml had K8S_NODENAME, a node was named by its address."""
    if scope.has("K8S_NODENAME") and not is_empty(given := scope.take("K8S_NODENAME")):
        return str(given).strip()
    if is_empty(value):
        return f"k8s-{scope.get('inventory_hostname').replace('.', '-')}" if scope.has("k8s_nodename") else None
    return str(value).replace("_", "-").lower()


def _dns_address(value: Any, scope: Scope) -> Any:
    if not is_empty(value):
        return value
    services = ipaddress.ip_network(values.text(scope.get("SERVICE_CIDR")).split(",")[0], strict=False)
    return str(services.network_address + 2)


def _dns_mode(value: Any, _scope: Scope) -> str:
    if not (is_empty(value) or values.boolean(value)):
        raise Unsupported("Slipway always runs CoreDNS", instead="pod")
    return "pod"


def _insecure(value: Any, _scope: Scope) -> dict[str, dict[str, bool]]:
    names = (to.registry(each) for each in to.listed(value))
    return {name: {"insecure": True} for name in names if not name.startswith(ITS_REGISTRY)}


def _pause_image(value: Any, _scope: Scope) -> Any:
    return None if str(value).startswith((ITS_REGISTRY, "easzlab/")) else value


def _reserved(processes: int) -> to.Convert:
    amounts = {"cpu": "500m", "memory": "1000Mi", "pid": str(processes)}
    return lambda value, _scope: amounts if values.boolean(value) else None


def _virtual_ip(value: Any, scope: Scope) -> Any:
    scope.advice.append("The hosts of ex_lb served only outside clients. In Slipway the nodes use the balancers too.")
    return value


ROWS = (
    Row("CLUSTER_NAME", "cluster_name", always=True),
    Row("K8S_VER", "kubernetes_version", to.kubernetes_version, always=True, shapes=True),
    Row("inventory_hostname", "address", _address, HOST_ROLES),
    Row("k8s_nodename", "node_name", _node_name, always=True, shapes=True),
    Row("CLUSTER_CIDR", "pod_cidr", always=True, shapes=True),
    Row("SERVICE_CIDR", "service_cidr", always=True, shapes=True),
    Row("NODE_CIDR_LEN", "node_prefix", shapes=True),
    Row(PLUGIN, "network", to.network, always=True, shapes=True),
    Row(PLUGIN, "network_policy", to.policies(PLUGIN), always=True),
    # The example has ipvs up to 3.6, and nftables in 3.7.
    Row("PROXY_MODE", "proxy_mode", to.proxy_mode, shapes=True),
    Row("ENABLE_IPVS_STRICT_ARP", "kube_proxy_config:ipvs:strictARP", to.SWITCH),
    # Earlier examples end it with a dot.
    Row("CLUSTER_DNS_DOMAIN", "dns_domain", to.parsed(values.dns_name), shapes=True),
    Row("CLUSTER_DNS_SVC_IP", "dns_address", _dns_address, always=True),
    Row("dns_install", "dns_mode", _dns_mode, always=True),
    Row("SECURE_PORT", "api_endpoint", to.api_port, SERVERS, shapes=True),
    Row("MASTER_CERT_HOSTS", "api_sans", to.items, shapes=True),
    Row("EX_APISERVER_VIP", "virtual_ip", _virtual_ip, BALANCERS, shapes=True),
    Row("EX_APISERVER_PORT", "loadbalancer_port", NUMBER, BALANCERS, shapes=True),
    Row("ROUTER_ID", "virtual_router_id", NUMBER, BALANCERS),
    Row("CONTAINER_RUNTIME", "runtime_endpoint", to.runtime, shapes=True),
    Row("CONTAINERD_ROOT_DIR", "containerd_data_dir", shapes=True),
    Row("CONTAINERD_STORAGE_DIR", "containerd_data_dir", shapes=True),
    Row("INSECURE_REG", "registries", _insecure),
    Row("SANDBOX_IMAGE", "pause_image", _pause_image),
    Row("ETCD_DATA_DIR", "etcd_data_dir", roles=frozenset({ETCD}), shapes=True),
    Row("NODE_PORT_RANGE", "apiserver_args:service-node-port-range", roles=SERVERS),
    Row("MAX_PODS", "kubelet_config:maxPods", NUMBER),
    Row("KUBE_RESERVED_ENABLED", "kubelet_config:kubeReserved", _reserved(1000)),
    Row("SYS_RESERVED_ENABLED", "kubelet_config:systemReserved", _reserved(5000)),
    Row("metricsserver_install", "addons", to.addon("metrics-server")),
    Row(
        "local_path_provisioner_install",
        "addons",
        to.addon("local-storage", path="local_path_provisioner_dir", **{"class": "local_path_storage_class"}),
    ),
)

AS_SLIPWAY = {
    "CHANGE_CA": False,
    "OS_HARDEN": False,
    "DIRECT_ROUTING": False,
    "KUBELET_ROOT_DIR": "/var/lib/kubelet",
    "CONTAINERD_STATE_DIR": "/run/containerd",
    "CONTAINERD_CONFIG_DIR": "/etc/containerd",
    "CONTAINERD_SERVICE_NAME": "containerd.service",
    "FLANNEL_BACKEND": "vxlan",
    "CALICO_ENABLE_OVERLAY": "Always",
    "CALICO_IPV4POOL_IPIP": "Always",
    "CALICO_NETWORKING_BACKEND": "bird",
}

UNUSED = "the inventory does not use this part"
ADDONS = {
    "argocd": r"argocd_\w+",
    "dashboard": r"dashboard\w+",
    "headlamp": r"headlamp\w+",
    "higress": r"higress_\w+",
    "ingress_nginx": r"ingress_nginx_\w+",
    "ingress": r"(ingress|traefik)_\w+",
    "kubeapps": r"kubeapps_\w+",
    "kubeblocks": r"kubeblocks_\w+",
    "nfs_provisioner": r"nfs_\w+",
    "node_problem_detector": r"node_problem_detector_\w+",
    "openebs": r"openebs_\w+",
    "prom": r"prom_\w+",
}

REST = (
    Rest(r"ENABLE_CLUSTER_AUDIT", "Slipway always keeps an audit log"),
    Rest(r"(CA|CERT)_EXPIRY", hint="certificates last a year, and the hosts renew them; see slipway_certificate_life"),
    Rest(
        r"""(bin|base|cluster|ca)_dir | INSTALL_SOURCE | CONTEXT_NAME | NODE_NAME | LB_ROLE | BALANCE_ALG
        | \w+_offline | SANDBOX_IMAGE | INSECURE_REG""",
        "Slipway installs and runs the programs in its own way",
    ),
    Rest(r"\w+(_ver|Ver|_ver_main) | flanneld_image", "Slipway brings its own versions"),
    Rest(r"DOCKER_\w+ | ENABLE_REMOTE_API", "the nodes get containerd"),
    Rest(r"LOCAL_DNS_CACHE", "it is for the NodeLocal DNS cache"),
    Rest(r"ENABLE_LOCAL_DNS_CACHE", hint="Slipway has no NodeLocal DNS cache, so pods ask CoreDNS directly"),
    Rest(r"ENABLE_MIRROR_REGISTRY", hint="name the mirrors that you trust in slipway_registries"),
    Rest(r"ENABLE_SETTING_HOSTNAME", hint="Slipway names the Node, and leaves the host's own name alone"),
    Rest(r"HARBOR_\w+ | NEW_INSTALL", "it is for the hosts of the group harbor"),
    Rest(r"ntp_servers | local_network", "it is for the hosts of the group chrony"),
    *(
        Rest(pattern, UNUSED, "set it in your own slipway_network_manifests", chosen(PLUGIN, name))
        for name, pattern in {
            "calico": r"CALICO_\w+ | IP_AUTODETECTION_METHOD",
            "flannel": r"FLANNEL_\w+ | DIRECT_ROUTING",
            "cilium": r"cilium_\w+ | ETCD_CLUSTER_SIZE",
            "kube-ovn": r"OVN_\w+",
            "kube-router": r"OVERLAY_TYPE | FIREWALL_ENABLE",
        }.items()
    ),
    *(Rest(pattern, UNUSED, "list it in slipway_addons", on(f"{name}_install")) for name, pattern in ADDONS.items()),
    Rest(r"local_path_\w+", UNUSED, matters=on("local_path_provisioner_install")),
    Rest(r"network_check_\w+", UNUSED, matters=on("network_check_enabled")),
)

KUBEASZ = Tool(
    "kubeasz",
    roles={CONTROL_PLANE: ("kube_master",), WORKER: ("kube_node",), ETCD: ("etcd",), LOADBALANCE: ("ex_lb",)},
    own_groups=frozenset({"kube_master", "ex_lb", "ex-lb"}),
    marks=frozenset({PLUGIN, "CLUSTER_DNS_DOMAIN", "K8S_VER", "K8S_NODENAME", "k8s_nodename", "EX_APISERVER_VIP"}),
    common=frozenset(row.name for row in ROWS if row.shapes),
    commonest=frozenset(),
    defaults=DEFAULTS,
    rows=ROWS,
    as_slipway=AS_SLIPWAY,
    rest=REST,
    # The names with hyphens are from before 3.0.
    made_groups={"kube_master": ("kube-master",), "kube_node": ("kube-node",), "ex_lb": ("ex-lb",)},
)
