"""Hosts as folders, filled by the real kubeadm, and read by Slipway from inside. No program of a cluster runs.

What containerd and the kernel would tell of the pods and units is written as they write it.
"""

import ctypes
import encodings.idna  # noqa: F401
import hashlib
import json
import os
import pickle
import shutil
import subprocess
import traceback
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml
from ansible_collections.slipway.k8s.plugins.module_utils.agents.api import Refused
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.host.adoption import cluster_reading, reading, running
from ansible_collections.slipway.k8s.plugins.module_utils.host.services.etcd_api import Member
from ansible_collections.slipway.k8s.plugins.plugin_utils.operations import OPERATIONS
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import certificates
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning import planner
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.adoption import describing
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.plan import Controller
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import inventory
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.roles import roles_by_host
from benchkit.surveys import HOLDER, NAME_SERVER, NOW, bare, machine
from labkit import upstream

VERSION = upstream.KUBERNETES_VERSIONS[-1]
PKI = "/etc/kubernetes/pki"
SHARED = (
    "ca.crt",
    "ca.key",
    "front-proxy-ca.crt",
    "front-proxy-ca.key",
    "sa.key",
    "sa.pub",
    "etcd/ca.crt",
    "etcd/ca.key",
)
KUBELET = [
    "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf",
    "--kubeconfig=/etc/kubernetes/kubelet.conf",
    "--config=/var/lib/kubelet/config.yaml",
]
CLONE_NEWUSER = 0x10000000


@dataclass
class Host:
    name: str
    number: int
    root: Path
    # Unit -> its command line and its environment.
    units: dict = field(default_factory=dict)
    has_proxy: bool = True

    @property
    def address(self):
        return machine(self.number).addresses[0]["address"]

    def path(self, path):
        return self.root / path.lstrip("/")

    def write(self, path, text, mode=0o644):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        self.path(path).write_text(text)
        self.path(path).chmod(mode)

    def edit(self, path, change):
        """`change` gets the file's document."""
        document = yaml.safe_load(self.path(path).read_text())
        change(document)
        self.write(path, yaml.safe_dump(document))

    def edit_pod(self, program, *flags, without=(), mounts=None, change=lambda _spec: None):
        """`mounts` maps a path in the container to the host's."""

        def changed(pod):
            container = pod["spec"]["containers"][0]
            kept = [word for word in container["command"] if word.lstrip("-").partition("=")[0] not in without]
            container["command"] = [*kept, *flags]
            for inside, outside in (mounts or {}).items():
                name = f"more-{len(container['volumeMounts'])}"
                container["volumeMounts"].append({"name": name, "mountPath": inside})
                pod["spec"]["volumes"].append({"name": name, "hostPath": {"path": outside}})
            change(pod["spec"])

        self.edit(f"/etc/kubernetes/manifests/{program}.yaml", changed)

    def kubeadm(self, *words):
        program = upstream.fetch_kubernetes(VERSION) / "kubeadm"
        # With --rootfs it first enters the folder, and so cannot touch this machine.
        command = [*["unshare", "--map-root-user"] * bool(os.geteuid()), program, f"--rootfs={self.root}", *words]
        done = subprocess.run(
            [*command, "--config=/kubeadm.yaml"],
            capture_output=True,
            text=True,
            timeout=120,
            env={"PATH": os.defpath},
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout


@dataclass
class Cluster:
    hosts: dict
    groups: dict
    # The API's objects, by their paths.
    objects: dict
    # Address -> name.
    members: dict
    learners: tuple = ()
    # Host -> what is wrong with its etcd.
    sick: dict = field(default_factory=dict)

    def copy(self, folder):
        hosts = {
            name: replace(
                pickle.loads(pickle.dumps(host)), root=shutil.copytree(host.root, folder / name, symlinks=True)
            )
            for name, host in self.hosts.items()
        }
        return replace(pickle.loads(pickle.dumps(self)), hosts=hosts)

    def having(self, group):
        return [self.hosts[name] for name in self.groups[group]]

    def node(self, name):
        return self.objects[f"/api/v1/nodes/{name}"]

    def call(self, method, path, seconds):
        """As the API does."""
        assert (method, bool(seconds)) == ("GET", True)
        path, listing, _query = path.partition("?")
        if listing:
            return {"metadata": {}, "items": [each for at, each in self.objects.items() if at.startswith(f"{path}/")]}
        if path not in self.objects:
            refusal = Refused(path)
            refusal.status = 404
            raise refusal
        return self.objects[path]

    def surveys(self):
        found = {}
        for name, host in self.hosts.items():
            own = _inside(host, self)
            api = cluster_reading.read(self) if own and "kube-apiserver" in own["programs"] else None
            facts = machine(host.number)
            servers = [line.split()[1] for line in host.path("/etc/resolv.conf").read_text().splitlines()]
            survey = bare(replace(facts, resolvers={"/etc/resolv.conf": servers}))
            found[name] = replace(survey, has_kubeadm=bool(own), kubeadm=own, kubeadm_cluster=api)
        return found

    def inventory(self, written=None, **variables):
        """`written` is the content of adopted.yml, which then comes after the inventory."""
        every = (written or {}).get("all", {})
        groups = {**self.groups, "workers": list((written or {}).get("worker", {}).get("hosts", ()))}
        own = {f"slipway_{name}": value for name, value in variables.items()}
        raw = {name: {**own, **every.get("vars", {}), **every.get("hosts", {}).get(name, {})} for name in self.hosts}
        problems = []
        found = inventory.read(roles_by_host(groups), raw, problems)
        assert problems == []
        return found

    def plan(self, listed):
        """That of `adopt --check`."""
        controller = Controller(
            NOW, "new", check_mode=True, output_dir="/out", stage="move", inventory=listed, holder=HOLDER
        )
        return planner.plan(OPERATIONS["adopt"], listed, self.surveys(), set(listed.hosts), controller, [])

    def describe(self, **variables):
        return describing.describe(self.inventory(**variables), self.surveys())


def usual_config(host, **cluster):
    networking = {"podSubnet": "10.244.0.0/16", "serviceSubnet": "10.96.0.0/12"}
    settings = {"kubernetesVersion": f"v{VERSION}", "encryptionAlgorithm": "ECDSA-P256", "networking": networking}
    own = {
        "localAPIEndpoint": {"advertiseAddress": host.address},
        "nodeRegistration": {"name": host.name, "criSocket": "unix:///var/run/containerd/containerd.sock"},
    }
    kinds = {"InitConfiguration": own, "ClusterConfiguration": {**settings, **cluster}}
    return [{"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": kind, **fields} for kind, fields in kinds.items()]


def bare_hosts(folder, groups):
    names = dict.fromkeys(name for hosts in groups.values() for name in hosts)
    hosts = {name: Host(name, number, folder / name) for number, name in enumerate(names, 1)}
    for host in hosts.values():
        host.write("/etc/resolv.conf", f"nameserver {NAME_SERVER}\n")
        host.write("/usr/bin/ctr", "", 0o755)
        host.write("/dev/null", "")
    return hosts


def build(hosts, groups, config=usual_config):
    """`config` gives the documents of kubeadm's configuration for a host."""
    servers = [hosts[name] for name in groups["control_plane"]]
    first, settings = servers[0], config(servers[0])[1]
    for host in servers:
        host.write("/kubeadm.yaml", yaml.safe_dump_all(config(host)))
        for name in (name for name in SHARED if first.path(f"{PKI}/{name}").exists()):
            host.write(f"{PKI}/{name}", first.path(f"{PKI}/{name}").read_text(), 0o600)
        for phase in ("certs all", "kubeconfig all", "control-plane all", "etcd local", "kubelet-start"):
            host.kubeadm("init", "phase", *phase.split())
    cluster = Cluster(hosts, groups, {}, {host.address: host.name for host in servers})
    for addon in ("kube-proxy", "coredns"):
        for each in filter(
            None, yaml.safe_load_all(first.kubeadm("init", "phase", "addon", addon, "--print-manifest"))
        ):
            put(cluster, each)
    data = {"ClusterConfiguration": yaml.safe_dump(settings)}
    put(cluster, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "kubeadm-config"}, "data": data})
    endpoint = settings.get("controlPlaneEndpoint", f"{first.address}:6443")
    for name in dict.fromkeys([*groups["control_plane"], *groups.get("worker", ())]):
        _join(cluster, hosts[name], first, endpoint)
    return cluster


def put(cluster, item):
    start = "/api" if item["apiVersion"] == "v1" else "/apis"
    path = f"{start}/{item['apiVersion']}/namespaces/kube-system/{item['kind'].lower()}s/{item['metadata']['name']}"
    cluster.objects[path] = item


def _join(cluster, host, first, endpoint):
    is_server = host.name in cluster.groups["control_plane"]
    ca, key = (first.path(f"{PKI}/ca.{part}").read_text() for part in ("crt", "key"))
    leaf = certificates.Leaf("kubelet", "ca", f"system:node:{host.name}", ("system:nodes",))
    host.write(
        "/var/lib/kubelet/pki/kubelet-client-current.pem", "".join(certificates.issue(leaf, ca, key, NOW)), 0o600
    )
    if not is_server:
        host.write(f"{PKI}/ca.crt", ca)
        host.write(
            "/etc/kubernetes/kubelet.conf",
            yaml.safe_dump({"clusters": [{"cluster": {"server": f"https://{endpoint}"}}]}),
        )
        for name in ("config.yaml", "kubeadm-flags.env"):
            host.write(f"/var/lib/kubelet/{name}", first.path(f"/var/lib/kubelet/{name}").read_text())
    more = host.path("/var/lib/kubelet/kubeadm-flags.env").read_text().split('"')[1].replace(first.name, host.name)
    host.units["kubelet"] = (["/usr/bin/kubelet", *KUBELET, *more.split()], {})
    reserved = is_server and host.name not in cluster.groups.get("worker", ())
    cluster.objects[f"/api/v1/nodes/{host.name}"] = {
        "metadata": {"name": host.name},
        "spec": {"taints": [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}] * reserved},
        "status": {
            "addresses": [{"type": "InternalIP", "address": host.address}, {"type": "Hostname", "address": host.name}],
            "conditions": [{"type": "Ready", "status": "True"}],
            "nodeInfo": {"containerRuntimeVersion": "containerd://2.2.0"},
        },
    }


def _start(host, cluster):
    for folder in ("/proc", running.TASKS):
        shutil.rmtree(host.path(folder), ignore_errors=True)
    host.write("/proc/swaps", "Filename Type Size Used Priority\n")
    pids = iter(range(100, 1000))
    for unit, (words, environment) in host.units.items():
        pid = next(pids)
        host.write(f"/proc/{pid}/cmdline", "".join(f"{word}\0" for word in words))
        host.write(f"/proc/{pid}/environ", "".join(f"{name}={value}\0" for name, value in environment.items()))
        host.write(f"/proc/{pid}/cgroup", f"0::/system.slice/{unit}.service\n")
    for path in sorted(host.path("/etc/kubernetes/manifests").glob("*.yaml")):
        pod = yaml.safe_load(path.read_text())
        uid = hashlib.sha256(path.name.encode()).hexdigest()[:32]
        _start_pod(host, pids, f"{pod['metadata']['name']}-{host.name}", uid, pod["spec"])
    proxy = cluster.objects.get(f"{cluster_reading.APPS}/daemonsets/kube-proxy")
    if proxy and host.has_proxy and "kubelet" in host.units:
        uid = str(uuid.uuid5(uuid.NAMESPACE_DNS, host.name))
        for name, text in cluster.objects[f"{cluster_reading.CORE}/configmaps/kube-proxy"]["data"].items():
            host.write(f"/var/lib/kubelet/pods/{uid}/volumes/kube-proxy/{name}", text)
        _start_pod(host, pids, "kube-proxy-x7k2p", uid, proxy["spec"]["template"]["spec"])


def _start_pod(host, pids, name, uid, spec):
    def source(volume):
        path = volume.get("hostPath", {}).get("path", f"/var/lib/kubelet/pods/{uid}/volumes/{volume['name']}")
        # containerd follows links.
        return "/" + os.path.relpath(host.path(path).resolve(), host.root.resolve())

    sources = {volume["name"]: source(volume) for volume in spec.get("volumes", ())}
    for container in spec["containers"]:
        pid, own = next(pids), {each["name"]: each.get("value", host.name) for each in container.get("env", ())}
        variables = {
            "PATH": "/bin",
            "SSL_CERT_FILE": "/etc/ssl/certs/ca-certificates.crt",
            "KUBE_DNS_PORT": "53",
            **own,
        }
        words = [*container.get("command", ["/entrypoint"]), *container.get("args", ())]
        notes = {"container-type": "container", "container-name": container["name"], "image-name": container["image"]}
        notes |= {"sandbox-name": name, "sandbox-namespace": "kube-system", "sandbox-uid": uid}
        mounts = [
            {"destination": m["mountPath"], "source": sources[m["name"]]} for m in container.get("volumeMounts", ())
        ]
        config = {
            "process": {
                "args": [word.replace("$(NODE_NAME)", host.name) for word in words],
                "env": [f"{variable}={value}" for variable, value in variables.items()],
            },
            "mounts": [{"destination": "/proc", "source": "proc"}, *mounts],
            "annotations": {running.ANNOTATION + note: value for note, value in notes.items()},
        }
        host.write(f"{running.TASKS}/{pid}/config.json", json.dumps(config))
        host.write(f"{running.TASKS}/{pid}/init.pid", str(pid))
        host.write(f"/proc/{pid}/cmdline", "\0".join(words))
        host.write(f"/proc/{pid}/cgroup", "0::/kubepods.slice/pod\n")


def _answer(program, *words):
    """A unit's program tells its version. No file of it is in the folder."""
    versions = {"kubelet": f"Kubernetes v{VERSION}", "etcd": "etcd Version: 3.6.10"}
    return versions.get(os.path.basename(program.words[0])) if program.mounts is None and "--version" in words else None


def _inside(host, cluster):
    """The reading, in a process that sees only the host's folder and asks nothing of the network."""
    _start(host, cluster)
    members = [
        Member("1", name, [f"https://{at}:2380"], name in cluster.learners) for at, name in cluster.members.items()
    ]
    source, sink = os.pipe()
    if (child := os.fork()) == 0:
        try:
            if os.geteuid():
                ctypes.CDLL(None).unshare(CLONE_NEWUSER)
            os.chroot(host.root)
            os.chdir("/")
            running.Running.answer = _answer
            reading.EtcdApi.members = lambda *_self, **_options: members
            reading.Http.problem = lambda _self: cluster.sick.get(host.name)
            result = {"reading": reading.read(Deadline(60))}
        except BaseException:
            result = {"error": traceback.format_exc()}
        with open(sink, "w") as stream:
            json.dump(result, stream)
        os._exit(0)
    os.close(sink)
    with open(source) as stream:
        result = json.load(stream)
    os.waitpid(child, 0)
    assert "error" not in result, result["error"]
    return result["reading"]
