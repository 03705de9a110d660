"""A real etcd, API server and controller manager on loopback. There is no node, so no pod runs."""

import contextlib
import json
import socket
import subprocess

from labkit import debian, upstream

from harness import authorities
from harness.lab import call, eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextlib.contextmanager
def running(log, *command):
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            yield process
        finally:
            process.kill()


class ControlPlane:
    def __init__(self, folder):
        self.programs = upstream.fetch_kubernetes(upstream.KUBERNETES_VERSIONS[-1])
        self.kubeconfig = folder / "admin.conf"

    def kubectl(self, *words, **options):
        command = [self.programs / "kubectl", f"--kubeconfig={self.kubeconfig}", "--request-timeout=20s", *words]
        return call(*map(str, command), **options).stdout.strip()

    def get(self, *words):
        """None if there is no such object."""
        return json.loads(self.kubectl("get", *words, "--ignore-not-found", "--output=json") or "null")

    def apply(self, *objects):
        self.kubectl("apply", "--filename=-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


@contextlib.contextmanager
def on_loopback(folder, *manager_flags):
    plane, port = ControlPlane(folder), free_port()
    authorities.make(folder, "ca")
    authorities.make_leaf(folder, "server", "ca")
    (folder / "tokens.csv").write_text("admin-token,admin,1,system:masters\n")
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(folder / "ca.crt")}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "local", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": "admin-token"}}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "admin"}}],
        "current-context": "local",
    }
    plane.kubeconfig.touch(0o600)
    plane.kubeconfig.write_text(json.dumps(config))

    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd = [debian.fetch() / "unpacked/usr/bin/etcd", f"--data-dir={folder}/etcd"]
    etcd += [f"--listen-peer-urls={peer}", f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
    api = [plane.programs / "kube-apiserver", f"--etcd-servers={store}", f"--secure-port={port}"]
    api += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    api += [f"--tls-cert-file={folder}/server.crt", f"--tls-private-key-file={folder}/server.key"]
    api += [f"--service-account-{flag}-file={folder}/server.key" for flag in ("key", "signing-key")]
    api += ["--service-account-issuer=https://api.test", f"--token-auth-file={folder}/tokens.csv"]
    api += [f"--client-ca-file={folder}/ca.crt", "--enable-bootstrap-token-auth"]
    api += ["--authorization-mode=RBAC", "--allow-privileged", "--service-cluster-ip-range=10.96.0.0/16"]
    manager = [plane.programs / "kube-controller-manager", f"--kubeconfig={plane.kubeconfig}"]
    manager += ["--secure-port=0", "--leader-elect=false", *manager_flags]
    with running(folder / "etcd.log", *etcd, "--unsafe-no-fsync"), running(folder / "api.log", *api):
        eventually(lambda: plane.kubectl("get", "--raw=/readyz") == "ok", "the API server", 240)
        with running(folder / "manager.log", *manager):
            eventually(lambda: plane.get("serviceaccount", "default"), "the controller manager", 240)
            yield plane
