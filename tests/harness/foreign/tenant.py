"""What lives in a cluster before it changes hands, and must not notice."""

import base64
import contextlib
import itertools

import yaml

from harness import workloads
from harness.foreign import network
from harness.foreign.running import ADMIN_CONF
from harness.inspection import files_with
from harness.lab import FOLDER, eventually

HIDDEN, OPEN = "only-in-secrets", "only-in-a-configmap"
ROBOT_CONF = FOLDER / "robot.conf"
# Each round has 5 s to look the Service up and get its page.
POLL = r"""
ask() { printf 'GET / HTTP/1.0\r\n\r\n' | nc -w 1 web.default.svc.cluster.local. 80 2>&1; }
while sleep 0.5; do
  give_up=$(($(date +%s) + 5))
  until answer=$(ask); echo "$answer" | grep -q ' 200 '; do
    [ "$(date +%s)" -le $give_up ] || { echo "failed at $(date +%T): $answer"; continue 2; }
    sleep 0.1
  done
  echo ok
done
"""
JOURNALS = "journalctl --no-pager --lines 25 --unit {}"


class Tenant:
    def __init__(self, lab, cluster, polling_from):
        self.lab, self.cluster, self._numbers = lab, cluster, itertools.count()
        self.pollers = [f"poll-{node}" for node in polling_from]
        # One pod on each node, for its logs.
        workloads.apply(lab, _daemon_set("everywhere"))
        workloads.start_guarded_service(lab)
        lab.kubectl("rollout", "status", "daemonset/everywhere", "--timeout=60s")
        workloads.reaches(lab, "daemonset/everywhere", "web")
        workloads.apply(lab, *map(_poller, self.pollers, polling_from))
        lab.kubectl("create", "secret", "generic", "kept", f"--from-literal=word={HIDDEN}")
        lab.kubectl("create", "configmap", "open", f"--from-literal=word={OPEN}")
        self._hire_robot()
        lab.kubectl("wait", "pods", "--all", "--for=condition=Ready", "--timeout=60s")
        self.containers = self._containers()

    @contextlib.contextmanager
    def undisturbed(self, may_miss_writes=False):
        """With a single API server or etcd member, writes fail while it is replaced."""
        before = self._polls()
        try:
            with workloads.writing([self.cluster.endpoint(self.lab)], f"write{next(self._numbers)}") as written:
                yield
            assert may_miss_writes or not written["failed"]
            workloads.assert_none_lost(self.lab, written)
            for poller, lines in self._polls().items():
                assert set(lines[len(before[poller]) :]) == {"ok"}, f"{poller}: {set(lines)}"
            assert self._containers() == self.containers
            self.assert_served()
        except AssertionError:
            self._print_evidence()
            raise

    def assert_served(self):
        """By each API server, to those who came before."""
        lab, word = self.lab, {"word": base64.b64encode(HIDDEN.encode()).decode()}
        eventually(lambda: lab.ready_nodes() >= set(self.cluster.nodes), "all nodes are Ready", 30)
        pods = lab.kubectl("get", "pods", "--selector=app=everywhere", "--output=name").split()
        for server in self.cluster.control_plane:
            for config in (ADMIN_CONF, ROBOT_CONF):
                assert lab.get("secret", "kept", f"--kubeconfig={config}", server=server)["data"] == word
            assert {lab.kubectl("logs", pod, server=server) for pod in pods} == {"serving"}

    def write_secret(self, server):
        name = f"secret-{next(self._numbers)}"
        self.lab.kubectl("create", "secret", "generic", name, f"--from-literal=word={HIDDEN}", server=server)
        return name

    def on_disk(self, host, word):
        return files_with(self.lab, host, f"-F {word}", "/var/lib/etcd")

    def stop_polling(self):
        """A drain would not evict pods that have no controller."""
        self.lab.kubectl("delete", "pods", *self.pollers)

    def _hire_robot(self):
        lab = self.lab
        lab.kubectl("create", "serviceaccount", "robot")
        lab.kubectl("create", "role", "robot", "--verb=get", "--resource=secrets")
        lab.kubectl("create", "rolebinding", "robot", "--role=robot", "--serviceaccount=default:robot")
        config = yaml.safe_load(ADMIN_CONF.read_text())
        config["users"][0]["user"] = {"token": lab.kubectl("create", "token", "robot", "--duration=24h")}
        ROBOT_CONF.write_text(yaml.safe_dump(config))

    def _polls(self):
        return {poller: self.lab.kubectl("logs", poller).splitlines() for poller in self.pollers}

    def _containers(self):
        """Of the workloads and the network plugin, each of which containerd must have running."""
        pods = self.lab.get("pods", "--all-namespaces", f"--selector=app in (web,everywhere,poll,{network.NAME})")
        running = "ctr --namespace=k8s.io tasks list | grep RUNNING"
        tasks = {node: self.lab.ssh(node, running) for node in self.cluster.nodes}
        found = {}
        for pod in (each for each in pods["items"] if each["spec"]["nodeName"] in tasks):
            name, (status,) = pod["metadata"]["name"], pod["status"]["containerStatuses"]
            found[name] = status["containerID"].removeprefix("containerd://")
            assert found[name] in tasks[pod["spec"]["nodeName"]], f"{name} does not run"
        return found

    def _print_evidence(self):
        print(self.lab.kubectl("get", "nodes,pods", "--all-namespaces", "--output=wide", check=False))
        for host in self.cluster.hosts:
            script = "; ".join(JOURNALS.format(unit) for unit in ("etcd", "kube-apiserver", "kubelet", "kube-proxy"))
            print(f"--- {host}\n{self.lab.ssh(host, f'({script}) | cut -c -300', check=False)}")


def _daemon_set(name):
    spec = workloads.deployment(name, 1)["spec"]
    del spec["replicas"]
    spec["template"]["spec"]["tolerations"] = [{"operator": "Exists"}]
    return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name}, "spec": spec}


def _poller(name, node):
    spec = workloads.pod_spec(nodeName=node, dnsConfig={"options": [{"name": "timeout", "value": "1"}]})
    spec["containers"][0]["command"] = ["sh", "-c", POLL]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": "poll"}}, "spec": spec}
