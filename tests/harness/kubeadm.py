"""Joining a host with the real kubeadm, laid out as its packages do it."""

import json
import subprocess
from pathlib import Path

import yaml
from ansible_collections.slipway.k8s.plugins.plugin_utils.steps import PREPARATION, RUNTIME

from harness import steps, workloads
from harness.lab import LAB, ROOT, eventually

TOKEN = "kubead.0123456789abcdef"
GROUP = "system:bootstrappers:slipway"
NETWORK = {"type": "bridge", "isGateway": True, "ipam": {"type": "host-local", "subnet": "10.250.0.0/24"}}
UNITS = """
set -e
mkdir -p /usr/lib/systemd/system/kubelet.service.d /etc/cni/net.d
cat > /usr/lib/systemd/system/kubelet.service <<'END'
[Service]
ExecStart=/usr/bin/kubelet
Restart=always
RestartSec=1
[Install]
WantedBy=multi-user.target
END
cat > /usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf <<'END'
[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
END
systemctl enable kubelet
"""


def join(lab, host, scratch):
    _install_runtime(lab, host, scratch)
    programs = Path(lab.defaults["slipway_bundle"], "dl.k8s.io/release/v1.34.3/bin/linux/amd64")
    for name in ("kubeadm", "kubelet"):
        _send(host, programs / name, f"/usr/bin/{name}")
    lab.ssh(host, "bash -s", stdin=UNITS)
    lab.ssh(host, "cat > /etc/cni/net.d/1.conf", stdin=json.dumps({"cniVersion": "1.0.0", "name": "own", **NETWORK}))
    _publish_settings(lab)
    discovery = yaml.safe_load(lab.kubectl("config", "view", "--minify", "--raw"))
    discovery["users"][0]["user"] = {"token": TOKEN}
    lab.ssh(host, "cat > /root/discovery.conf", stdin=yaml.safe_dump(discovery))
    lab.ssh(host, "kubeadm join --discovery-file /root/discovery.conf --ignore-preflight-errors=all", seconds=120)

    def pending():
        requests = lab.get("csr")["items"]
        return [
            r["metadata"]["name"]
            for r in requests
            if r["spec"]["username"] == f"system:node:{host}" and not r["status"]
        ]

    lab.kubectl("certificate", "approve", *eventually(pending, "its kubelet asks for a serving certificate"))
    eventually(lambda: host in lab.ready_nodes(), f"{host} is Ready")


def _send(host, source, target):
    with open(source, "rb") as file:
        subprocess.run([LAB, "ssh", host, f"cat > {target}; chmod +x {target}"], stdin=file, check=True, timeout=120)


def _install_runtime(lab, host, scratch):
    versions = {
        f"{name}_version": lab.defaults[f"slipway_{name}_version"] for name in ("containerd", "runc", "cni_plugins")
    }
    releases = {name.removesuffix("_version").replace("_", "-"): version for name, version in versions.items()}
    images = [f"/srv/{Path(path).name}" for path in lab.defaults["slipway_images"]]
    for source, target in zip(lab.defaults["slipway_images"], images, strict=True):
        _send(host, source, target)
    runtime = {
        **versions,
        "pause_image": lab.defaults["slipway_pause_image"],
        "restrict_oom_score": True,
        "images": images,
    }
    tasks = [
        {"slipway.k8s.binaries": {"releases": releases}},
        dict([steps.call(PREPARATION, packages=["iptables"])]),
        dict([steps.call(RUNTIME, **runtime)]),
    ]
    (scratch / "runtime.yml").write_text(
        yaml.safe_dump([{"hosts": host, "gather_facts": False, "become": True, "tasks": tasks}])
    )
    lab.run("env", f"ANSIBLE_COLLECTIONS_PATH={ROOT / 'collections'}", "ansible-playbook", scratch / "runtime.yml")


def _publish_settings(lab):
    cluster = {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration", "kubernetesVersion": "v1.34.3"}
    kubelet = json.loads(lab.ssh("cp1", "cat /var/lib/kubelet/config.yaml"))
    token_id, secret = TOKEN.split(".")
    token = {
        "token-id": token_id,
        "token-secret": secret,
        "usage-bootstrap-authentication": "true",
        "auth-extra-groups": GROUP,
    }

    def system(kind, name, **fields):
        return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "kube-system"}, **fields}

    workloads.apply(
        lab,
        system("ConfigMap", "kubeadm-config", data={"ClusterConfiguration": yaml.safe_dump(cluster)}),
        system("ConfigMap", "kubelet-config", data={"kubelet": yaml.safe_dump(kubelet)}),
        system("Secret", f"bootstrap-token-{token_id}", type="bootstrap.kubernetes.io/token", stringData=token),
    )
    lab.kubectl("create", "configmap", "cluster-info", "--namespace=kube-public")
    lab.kubectl("create", "clusterrole", "joining", "--verb=get", "--resource=configmaps,nodes")
    lab.kubectl("create", "clusterrolebinding", "joining", "--clusterrole=joining", f"--group={GROUP}")
