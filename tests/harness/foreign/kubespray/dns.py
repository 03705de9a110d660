"""The Service `coredns`, and a cache on each node that the pods ask in its place."""

from harness import workloads
from harness.foreign import running

ADDRESS, LOCAL_ADDRESS = "10.233.0.3", "169.254.25.10"
LOCAL = "nodelocaldns"
# Its cache is short, so that a poll soon notices when the Service fails.
LOCAL_COREFILE = f"""\
cluster.local:53 {{
    bind {LOCAL_ADDRESS}
    cache 1
    forward . {ADDRESS} {{
        force_tcp
    }}
    health {LOCAL_ADDRESS}:9254
}}
.:53 {{
    bind {LOCAL_ADDRESS}
    forward . /etc/resolv.conf
}}
"""
# The real program makes a dummy link, which not every kernel has.
MAKE_LINK = (
    f"ip link show {LOCAL} || {{ ip link add {LOCAL} type bridge; ip address add {LOCAL_ADDRESS}/32 dev {LOCAL}; }}"
)


def install(lab):
    """kubeadm's Deployment stays, since Kubespray's has the same name, labels and ports."""
    running.edit_config(lab, "coredns", "Corefile", r"( +)max_concurrent", r"\1prefer_udp\n\g<0>")
    ports = lab.get("service", "kube-dns", "--namespace=kube-system")["spec"]["ports"]
    lab.kubectl("delete", "service", "kube-dns", "--namespace=kube-system")
    service = {"clusterIP": ADDRESS, "selector": {"k8s-app": "kube-dns"}, "ports": ports}
    labels = {"k8s-app": "node-local-dns"}
    daemons = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": _cache(lab)}}
    workloads.apply(
        lab,
        {"apiVersion": "v1", "kind": "Service", "metadata": _metadata("coredns"), "spec": service},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": _metadata(LOCAL), "data": {"Corefile": LOCAL_COREFILE}},
        {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": _metadata(LOCAL), "spec": daemons},
    )


def _metadata(name):
    labels = {"k8s-app": "kube-dns", "addonmanager.kubernetes.io/mode": "Reconcile"}
    return {"name": name, "namespace": "kube-system", "labels": labels}


def _cache(lab):
    link = {
        "name": "link",
        "image": workloads.IMAGE,
        "command": ["sh", "-ec", MAKE_LINK],
        "securityContext": {"capabilities": {"add": ["NET_ADMIN"]}},
    }
    cache = {
        "name": "node-cache",
        "image": lab.defaults["slipway_coredns_image"],
        "args": ["-conf", "/etc/coredns/Corefile"],
        "ports": [{"containerPort": 53, "protocol": protocol} for protocol in ("UDP", "TCP")],
        "readinessProbe": {"httpGet": {"host": LOCAL_ADDRESS, "port": 9254, "path": "/health"}, "periodSeconds": 2},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/coredns"}],
    }
    return {
        "hostNetwork": True,
        "dnsPolicy": "Default",
        "priorityClassName": "system-node-critical",
        "tolerations": [{"operator": "Exists"}],
        "initContainers": [link],
        "containers": [cache],
        "volumes": [{"name": "config", "configMap": {"name": LOCAL}}],
    }
