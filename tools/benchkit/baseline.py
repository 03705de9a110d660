"""kubeadm over parallel SSH, as a user would script it: `python -m benchkit.baseline VERB FOLDER VERSION WORKER...`.

It runs on the lab's network, and all of it is on the clock. The folder is that of `baseline_files`.
"""

import json
import shlex
import ssl
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from labkit import kubeadm, layout, ssh, topology
from labkit.shell import wait_until

CONFIG = "/etc/kubernetes/kubeadm.yaml"
APT = "DEBIAN_FRONTEND=noninteractive apt-get --yes --no-install-recommends"
NODE_LINE = '{.metadata.name} {.status.conditions[?(@.type=="Ready")].status} {.status.nodeInfo.kubeletVersion}{"\\n"}'
PATIENCE = 400
RETRIES = 5


class Baseline:
    def __init__(self, folder: Path, version: str, workers: list[str]) -> None:
        self._lab, self._files, self._version = layout.of_this_clone(), folder / version, version
        self._topology = topology.load(self._lab.topology_file)
        self._servers, self._workers = [host.name for host in self._topology.groups["control_plane"]], workers
        self._endpoint = self._api_of(self._servers[0])
        self._began = time.monotonic()

    def deploy(self) -> None:
        first, *others = self._servers
        side_by_side(partial(self._install, host) for host in (*self._servers, *self._workers))
        etcd = {"local": {"imageTag": (self._files / "etcd-tag").read_text()}}
        documents = kubeadm.init_documents(self._version, {"controlPlaneEndpoint": self._endpoint, "etcd": etcd})
        self._kubeadm(first, "init --upload-certs --skip-phases=preflight,addon", *documents)
        (self._lab.output / "admin.conf").write_bytes(self._ssh(first, "cat /etc/kubernetes/admin.conf"))
        # etcd takes one new member at a time.
        side_by_side([partial(self._join, *others), *(partial(self._join, host) for host in self._workers)])
        self._await_ready(*self._servers, *self._workers)

    def join(self) -> None:
        """With the token of `init`, which is still valid."""
        for worker in self._workers:
            self._install(worker)
            self._join(worker)
        self._await_ready(*self._workers)

    def upgrade(self) -> None:
        """In the order of kubeadm's manual, one host at a time, after all files have been sent side by side."""
        hosts = (*self._servers, *self._workers)
        side_by_side(partial(self._stage, host) for host in hosts)
        # As in Slipway's upgrade, etcd keeps its version.
        common = {"etcdUpgrade": False, "imagePullPolicy": "Never", "skipPhases": ["preflight", "addon"]}
        apply = {**common, "kubernetesVersion": f"v{self._version}"}
        document: kubeadm.Document = {
            "apiVersion": kubeadm.API,
            "kind": "UpgradeConfiguration",
            "apply": apply,
            "node": common,
        }
        for host in hosts:
            words = "upgrade apply --yes" if host == hosts[0] else "upgrade node"
            self._across_restarts(partial(self._kubeadm, host, words, document))
            self._across_restarts(partial(self._kubectl, "drain", host, "--ignore-daemonsets"))
            self._ssh(host, "mv /usr/bin/kubelet.new /usr/bin/kubelet; systemctl restart kubelet")
            self._across_restarts(partial(self._kubectl, "uncordon", host))
            self._across_restarts(partial(self._await_ready, host))
        # A Node can be Ready while its new kubelet still replaces the API server.
        for host in self._servers:
            if not wait_until(partial(self._api_is_ready, host), PATIENCE):
                raise SystemExit(f"The API server of {host} is not ready")
        self._across_restarts(partial(self._await_ready, *hosts))

    def _across_restarts(self, job: Callable[[], None]) -> None:
        """A kubelet of a new minor version makes its static pods anew, so the one API address is away for a while."""
        for _attempt in range(RETRIES):
            try:
                return job()
            except SystemExit as failure:
                self._note(f"trying again when the API server is ready, after: {failure}")
                wait_until(partial(self._api_is_ready, self._servers[0]), PATIENCE)
        return job()

    def _api_of(self, host: str) -> str:
        return f"{self._topology.addresses(self._topology.host(host).number)[0]}:6443"

    def _api_is_ready(self, host: str) -> bool:
        """Without kubectl, whose starts would take a processor from the hosts."""
        # It only asks a lab host for its health, and sends no credentials.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        try:
            with urllib.request.urlopen(f"https://{self._api_of(host)}/readyz", timeout=2, context=context):
                return True
        except OSError:
            return False

    def _install(self, host: str) -> None:
        ipam = {"type": "host-local", "subnet": f"10.244.{self._topology.host(host).number}.0/24"}
        bridge = {"cniVersion": "1.0.0", "name": "pods", "type": "bridge", "isDefaultGateway": True, "ipam": ipam}
        script = f"""
            tar --extract --touch --directory=/
            {APT} update
            {APT} install iptables
            sysctl --load /etc/sysctl.d/k8s.conf
            mkdir -p /etc/cni/net.d
            echo {shlex.quote(json.dumps(bridge))} > /etc/cni/net.d/10-bridge.conf
            systemctl enable containerd kubelet
            systemctl start containerd
        """
        self._ssh(host, script, self._files / "node.tar")
        self._import(host, "pause", *(("etcd", *kubeadm.CONTROL_PLANE) if host in self._servers else ()))
        self._note(f"{host} is installed")

    def _stage(self, host: str) -> None:
        for name, target in (("kubeadm", "/usr/bin/kubeadm"), ("kubelet", "/usr/bin/kubelet.new")):
            self._ssh(host, f"cat > {target}; chmod 755 {target}", self._files / name)
        if host in self._servers:
            self._import(host, *kubeadm.CONTROL_PLANE)

    def _import(self, host: str, *names: str) -> None:
        for name in names:
            self._ssh(host, "ctr --namespace=k8s.io images import -", self._files / f"{name}.tar")

    def _join(self, *hosts: str) -> None:
        for host in hosts:
            document = kubeadm.join_document(self._endpoint, control_plane=host in self._servers)
            self._kubeadm(host, "join --ignore-preflight-errors=all", document)

    def _kubeadm(self, host: str, words: str, *documents: kubeadm.Document) -> None:
        text = shlex.quote("\n".join(f"---\n{json.dumps(document)}" for document in documents))
        evidence = "{ journalctl --unit kubelet --lines 15 >&2; false; }"
        self._ssh(host, f"printf %s {text} > {CONFIG}; kubeadm {words} --config {CONFIG} || {evidence}")
        self._note(f"{host} has run kubeadm {words}")

    def _await_ready(self, *nodes: str) -> None:
        """By a watch, which is prompter than any polling and takes no processor from the hosts."""
        words = ["get", "nodes", "--watch", f"--request-timeout={PATIENCE}s", f"--output=jsonpath={NODE_LINE}"]
        with subprocess.Popen(["kubectl", *words], stdout=subprocess.PIPE, text=True) as watch:
            missing = unready(watch.stdout or (), nodes, self._version)
            watch.kill()
        if missing:
            raise SystemExit(f"{', '.join(sorted(missing))} did not become Ready with {self._version}")
        self._note(f"Ready: {', '.join(nodes)}")

    def _ssh(self, host: str, script: str, stdin: Path = Path("/dev/null")) -> bytes:
        return _run([*ssh.command(self._lab, "root", host), f"set -e\n{script}"], stdin)

    def _kubectl(self, *words: str) -> None:
        _run(["kubectl", *words], Path("/dev/null"))

    def _note(self, text: str) -> None:
        sys.stdout.write(f"{time.monotonic() - self._began:6.1f} s  {text}\n")
        sys.stdout.flush()


def unready(lines: Iterable[str], nodes: Iterable[str], version: str) -> set[str]:
    """Reads lines of `NODE_LINE` only until all the nodes are Ready with this version at the same time."""
    wanted = set(nodes)
    missing = set(wanted)
    for line in lines:
        name, *state = line.split() or [""]
        # A packager's build may add to the version.
        if len(state) == 2 and state[0] == "True" and state[1].replace("+", "-").partition("-")[0] == f"v{version}":
            missing.discard(name)
        elif name in wanted:
            missing.add(name)
        if not missing:
            break
    return missing


def side_by_side(jobs: Iterable[Callable[[], object]]) -> None:
    listed = list(jobs)
    with ThreadPoolExecutor(len(listed)) as pool:
        for future in [pool.submit(job) for job in listed]:
            future.result()


def _run(command: list[str], stdin: Path) -> bytes:
    with stdin.open("rb") as source:
        # kubeadm gives each of its waits 5 minutes.
        done = subprocess.run(command, stdin=source, capture_output=True, timeout=3 * PATIENCE, check=False)
    if done.returncode:
        output = (done.stdout[-1500:] + done.stderr[-4000:]).decode(errors="replace")
        raise SystemExit(f"{' '.join(command[-2:])} failed:\n{output}")
    return done.stdout


if __name__ == "__main__":
    verb, files, release, *names = sys.argv[1:]
    getattr(Baseline(Path(files), release, names), verb)()
