"""A node without packages: programs in /usr/local/bin, units in /etc, and a kubelet that ignores kubeadm's files."""

import yaml
from labkit import debian, upstream

from harness.foreign import hosts, network, supplies
from harness.foreign.kubespray import dns

CERTIFICATES = "/etc/kubernetes/ssl"
UNITS = "/etc/systemd/system"
SYSCTLS = {
    "vm.overcommit_memory": 1,
    "vm.panic_on_oom": 0,
    "kernel.panic": 10,
    "kernel.panic_on_oops": 1,
    "kernel.keys.root_maxkeys": 1000000,
    "kernel.keys.root_maxbytes": 25000000,
}
CONTAINERD_UNIT = """\
[Service]
Type=notify
ExecStart=/usr/local/bin/containerd
Delegate=yes
KillMode=process
Restart=always
TasksMax=infinity
[Install]
WantedBy=multi-user.target
"""
KUBELET_UNIT = """\
[Unit]
After=containerd.service
Wants=containerd.service
[Service]
EnvironmentFile=-/etc/kubernetes/kubelet.env
ExecStart=/usr/local/bin/kubelet $KUBE_LOG_LEVEL $KUBELET_ADDRESS $KUBELET_HOSTNAME $KUBELET_ARGS $KUBELET_VOLUME_PLUGIN
Restart=always
RestartSec=10s
[Install]
WantedBy=multi-user.target
"""
VOLUME_PLUGINS = "/usr/libexec/kubernetes/kubelet-plugins/volume/exec"
FOLDERS = f"""
useradd --system kube
install -d -o kube /etc/kubernetes /etc/kubernetes/manifests /etc/cni/net.d /opt/cni/bin {VOLUME_PLUGINS}
mkdir {CERTIFICATES}
ln -s {CERTIFICATES} /etc/kubernetes/pki
"""
RENEWAL = {
    f"{UNITS}/k8s-certs-renew.service": "[Service]\nType=oneshot\nExecStart=/usr/local/bin/k8s-certs-renew.sh\n",
    f"{UNITS}/k8s-certs-renew.timer": "[Timer]\nOnCalendar=Mon *-*-1..7 03:00\n[Install]\nWantedBy=multi-user.target\n",
}


def prepare(lab, host, version, *images):
    usr, release = debian.fetch() / "unpacked/usr", upstream.fetch_kubernetes(version)
    runtime = [usr / "sbin/runc", *(usr / "bin" / name for name in ("containerd", "containerd-shim-runc-v2", "ctr"))]
    lab.ssh(host, "bash -es", stdin=FOLDERS)
    hosts.configure(lab, host, SYSCTLS)
    hosts.install(lab, host, "iptables")
    hosts.send_programs(host, *runtime, release / "kubelet", release / "kubeadm")
    hosts.send_programs(host, *(usr / "lib/cni" / name for name in supplies.CNI_PLUGINS), folder="/opt/cni/bin")
    files = {
        f"{UNITS}/containerd.service": CONTAINERD_UNIT,
        f"{UNITS}/kubelet.service": KUBELET_UNIT,
        "/etc/kubernetes/kubelet.env": _environment(host, lab.address(host)),
        "/etc/kubernetes/kubelet-config.yaml": yaml.safe_dump(_configuration(lab.address(host))),
    }
    hosts.write(lab, host, files)
    lab.ssh(host, "systemctl enable kubelet")
    hosts.load_images(lab, host, version, *images)


def schedule_renewal(lab, host):
    hosts.write(lab, host, {"/usr/local/bin/k8s-certs-renew.sh": "#!/bin/sh\nkubeadm certs renew all\n"}, "755")
    hosts.write(lab, host, RENEWAL)
    lab.ssh(host, "systemctl enable --now k8s-certs-renew.timer")


def use_local_proxy(lab, host, server):
    """On a worker that has joined."""
    metadata = {"name": "nginx-proxy", "namespace": "kube-system", "labels": {"k8s-app": "kube-nginx"}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": network.python_pod("relay", server)}
    hosts.write(lab, host, {"/etc/kubernetes/manifests/nginx-proxy.yml": yaml.safe_dump(pod)})
    redirect = "sed -i 's|server: .*|server: https://localhost:6443|' /etc/kubernetes/kubelet.conf"
    lab.ssh(host, f"{redirect} && systemctl restart kubelet")


def _environment(host, address):
    files = {
        "bootstrap-kubeconfig": "bootstrap-kubelet.conf",
        "config": "kubelet-config.yaml",
        "kubeconfig": "kubelet.conf",
    }
    flags = [f"--{flag}=/etc/kubernetes/{name}" for flag, name in files.items()]
    variables = {
        "KUBE_LOG_LEVEL": "--v=2",
        "KUBELET_ADDRESS": f"--node-ip={address}",
        "KUBELET_HOSTNAME": f"--hostname-override={host}",
        "KUBELET_ARGS": " \\\n".join([*flags, "--runtime-cgroups=/system.slice/containerd.service"]),
        "KUBELET_VOLUME_PLUGIN": f"--volume-plugin-dir={VOLUME_PLUGINS}",
    }
    return "".join(f'{name}="{value}"\n' for name, value in variables.items())


def _configuration(address):
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "address": address,
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": True},
            "x509": {"clientCAFile": f"{CERTIFICATES}/ca.crt"},
        },
        "authorization": {"mode": "Webhook"},
        "cgroupDriver": "systemd",
        "clusterDNS": [dns.LOCAL_ADDRESS],
        "clusterDomain": "cluster.local",
        "containerLogMaxFiles": 5,
        "containerLogMaxSize": "10Mi",
        "containerRuntimeEndpoint": "unix:///var/run/containerd/containerd.sock",
        "eventRecordQPS": 50,
        "failSwapOn": True,
        "healthzBindAddress": "127.0.0.1",
        "healthzPort": 10248,
        "kubeletCgroups": "/system.slice/kubelet.service",
        "kubeReserved": {"cpu": "100m", "memory": "256Mi", "ephemeral-storage": "500Mi", "pid": "1000"},
        "systemReserved": {"cpu": "500m", "memory": "512Mi", "ephemeral-storage": "500Mi", "pid": "1000"},
        "maxParallelImagePulls": 1,
        "maxPods": 110,
        "nodeStatusUpdateFrequency": "10s",
        "podPidsLimit": -1,
        "protectKernelDefaults": True,
        "readOnlyPort": 0,
        "resolvConf": "/etc/resolv.conf",
        "rotateCertificates": True,
        "shutdownGracePeriod": "60s",
        "shutdownGracePeriodCriticalPods": "20s",
        "staticPodPath": "/etc/kubernetes/manifests",
    }
