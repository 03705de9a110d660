"""Running the real kubeadm, for any layout."""

import re

import yaml
from labkit import kubeadm

from harness.foreign import hosts, network
from harness.lab import FOLDER, OUTPUT, eventually

CONFIG = "/etc/kubernetes/kubeadm-config.yaml"
# The copy in the output folder is Slipway's to replace.
ADMIN_CONF = FOLDER / "kubeadm-admin.conf"


def flags(values):
    return [{"name": name, "value": value} for name, value in values.items()]


def init(lab, host, version, cluster, *, proxy=None, kubelet=None):
    """The last three arguments add to the documents of those names."""
    documents = [
        *kubeadm.init_documents(version, cluster),
        {
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
            "kind": "KubeProxyConfiguration",
            **lab.defaults["slipway_kube_proxy_config"],
            **(proxy or {}),
        },
        {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", **(kubelet or {})},
    ]
    _run(lab, host, "init --upload-certs", documents)
    OUTPUT.mkdir(exist_ok=True)
    admin = lab.ssh(host, "cat /etc/kubernetes/admin.conf") + "\n"
    for file in (ADMIN_CONF, OUTPUT / "admin.conf"):
        file.touch(0o600)
        file.write_text(admin)
    # The lab's CoreDNS is older than the cache's option `disable`.
    edit_config(lab, "coredns", "Corefile", r"(cache \d+)( \{[^}]*\})?", r"\1")
    network.install(lab)


def join(lab, host, endpoint, *, control_plane=False, own=None):
    _run(lab, host, "join", [{**kubeadm.join_document(endpoint, control_plane=control_plane), **(own or {})}])


def edit_config(lab, name, key, pattern, replacement):
    config = lab.get("configmap", name, "--namespace=kube-system")
    config["data"][key], count = re.subn(pattern, replacement, config["data"][key])
    assert count, config["data"][key]
    lab.kubectl("replace", "--filename=-", stdin=yaml.safe_dump(config))


def await_ready(lab, nodes):
    def unready():
        pods = lab.get("pods", "--namespace=kube-system")["items"]
        ready = {"type": "Ready", "status": "True"}.items()
        return [
            pod["metadata"]["name"]
            for pod in pods
            if not any(ready <= each.items() for each in pod["status"].get("conditions", []))
        ]

    def all_is_ready():
        assert lab.ready_nodes() == set(nodes)
        assert not (waiting := unready()), waiting
        return True

    eventually(all_is_ready, "the nodes and the pods of kube-system are ready", 180)


def _run(lab, host, verb, documents):
    hosts.write(lab, host, {CONFIG: yaml.safe_dump_all(documents)}, "600")
    # A lab host has no kernel configuration to verify, and may have few processors.
    command = f"kubeadm {verb} --config {CONFIG} --ignore-preflight-errors=all"
    lab.ssh(host, f"{command} || {{ journalctl --unit kubelet --lines 15 >&2; false; }}", seconds=400)
