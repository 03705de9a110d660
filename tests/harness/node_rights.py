"""Checks of what the API lets a node do, and does to its pods. Each works on any cluster of the lab's."""

import base64
import json
from dataclasses import dataclass

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from harness import workloads
from harness.lab import OUTPUT, eventually

OUTAGE_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
HUB_READS = (
    ["configmaps", "--namespace=kube-system"],
    ["namespaces"],
    ["endpointslices.discovery.k8s.io", "--all-namespaces"],
)
REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
OF_A_NODE = ("kube-proxy", "kube-router", "routes")
REVOKED = "this certificate is revoked"


def assert_hub_rights(lab, converted=(), plain=()):
    for node in (*converted, *plain):
        who = [f"--as=system:node:{node}", "--as-group=system:nodes"]
        answers = {lab.kubectl(*who, "auth", "can-i", "list", *what, check=False).split()[0] for what in HUB_READS}
        assert answers == {"yes" if node in converted else "no"}, node


def assert_outage(lab, node, *, evicts, **options):
    """By Kubernetes' own controller, but without its 50 s of doubt, and for a pod that tolerates 1 s, not 300.

    It evicts nothing while most of a small cluster is down, so take one node at a time.
    """
    name = f"outage-{node}"
    start_impatient_pod(lab, name, node, **options)
    containers = _containers(lab, name, **options)
    go_offline(lab, node, **options)
    # Also if it is gone before that can be seen.
    eventually(lambda: is_ending(lab, name, **options) or was_to_be_evicted(lab, name, **options), "its time is up", 60)
    come_back(lab, node, **options)
    assert is_ending(lab, name, **options) == evicts
    assert evicts or _containers(lab, name, **options) == containers
    lab.kubectl("delete", "pod", name, "--ignore-not-found", "--wait=false", **options)


def start_impatient_pod(lab, name, node, tolerations=(), **options):
    brief = [{"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1} for key in OUTAGE_TAINTS]
    spec = workloads.pod_spec(nodeName=node, tolerations=[*brief, *tolerations])
    lab.kubectl("delete", "pod", name, "--ignore-not-found", **options)
    workloads.apply(lab, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}, **options)
    lab.kubectl("wait", f"pod/{name}", "--for=condition=Ready", "--timeout=60s", **options)


def go_offline(lab, node, **options):
    lab.ssh(node, "systemctl stop kubelet")
    unknown = json.dumps({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})
    lab.kubectl("patch", "node", node, "--subresource=status", f"--patch={unknown}", **options)


def come_back(lab, node, **options):
    lab.ssh(node, "systemctl start kubelet")
    taints = ["get", "node", node, "--output=jsonpath={.spec.taints}"]
    eventually(lambda: "node.kubernetes.io/" not in lab.kubectl(*taints, **options), f"{node} is back")


def was_to_be_evicted(lab, pod, **options):
    """The controller says so on the pod just before it tries."""
    conditions = lab.get("pod", pod, **options)["status"]["conditions"]
    return any(each["type"] == "DisruptionTarget" for each in conditions)


def is_ending(lab, pod, **options):
    found = lab.kubectl("get", "pod", pod, "--ignore-not-found", "--output=json", **options)
    return not found or "deletionTimestamp" in json.loads(found)["metadata"]


def _containers(lab, pod, **options):
    return [each["containerID"] for each in lab.get("pod", pod, **options)["status"]["containerStatuses"]]


@dataclass
class Kept:
    """Copies of a node's credentials, as its machine keeps them when it is off."""

    node: str
    # Whose -> kubectl's options.
    certificates: dict
    token: str

    def ask(self, lab, whose, server, *words, stdin=""):
        credential = self.certificates.get(whose) or [f"--token={self.token}"]
        where = [f"--server=https://{lab.address(server)}:6443", f"--certificate-authority={OUTPUT / 'kept-ca.crt'}"]
        command = ["kubectl", "--kubeconfig=/dev/null", "--request-timeout=10s", *where, *credential, *words]
        return lab.run(*command, stdin=stdin, check=False)

    def reads(self, lab, whose, server):
        """What that program may read while it is a member's."""
        secret = f"/api/v1/namespaces/default/secrets/of-{self.node}"
        path = {"kubelet": secret, "hub": secret, "pod": "/api"}.get(whose, "/api/v1/nodes")
        return self.ask(lab, whose, server, "get", f"--raw={path}")


def give_a_secret(lab, node, **options):
    name = f"of-{node}"
    spec = workloads.pod_spec(
        nodeSelector={"kubernetes.io/hostname": node}, volumes=[{"name": "secret", "secret": {"secretName": name}}]
    )
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"word": "sesame"}}
    # A drain leaves a DaemonSet's pod where it is.
    template = {"metadata": {"labels": {"app": name}}, "spec": spec}
    daemons = {"selector": {"matchLabels": {"app": name}}, "template": template}
    workloads.apply(
        lab,
        secret,
        {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name}, "spec": daemons},
        **options,
    )
    ready = ["get", "daemonset", name, "--output=jsonpath={.status.numberReady}"]
    eventually(lambda: lab.kubectl(*ready, **options) == "1", f"the pod on {node}")


def keep_credentials(lab, node, folder, server="cp1"):
    """Gives the node a pod with a Secret, and shows that each credential works."""
    give_a_secret(lab, node)
    (OUTPUT / "kept-ca.crt").write_text(lab.ssh(node, "cat /etc/kubernetes/pki/ca.crt"))
    sources = {
        "kubelet": "/var/lib/kubelet/pki/kubelet-client-current.pem",
        "hub": "/var/lib/yurthub/pki/yurthub-current.pem",
        **{name: f"/etc/kubernetes/pki/{name}.crt /etc/kubernetes/pki/{name}.key" for name in OF_A_NODE},
    }
    certificates = {}
    for whose, paths in sources.items():
        if pair := lab.ssh(node, f"cat {paths}", check=whose not in ("hub", "kube-router")):
            (folder / whose).write_text(pair + "\n")
            certificates[whose] = [f"--client-certificate={folder / whose}", f"--client-key={folder / whose}"]
    token = lab.kubectl(
        "exec", f"daemonset/of-{node}", "--", "cat", "/var/run/secrets/kubernetes.io/serviceaccount/token"
    )
    kept = Kept(node, certificates, token)
    for whose in (*certificates, "pod"):
        assert kept.reads(lab, whose, server).returncode == 0, whose
    return kept


def assert_refused(lab, kept, *servers):
    node = json.dumps({"apiVersion": "v1", "kind": "Node", "metadata": {"name": kept.node}})
    for server in servers:
        for whose in kept.certificates:
            eventually(
                lambda w=whose, s=server: REVOKED in kept.reads(lab, w, s).stderr, f"{server} refuses {whose}", 20
            )
        for path in ("/api/v1/nodes", REQUESTS):
            assert REVOKED in kept.ask(lab, "kubelet", server, "create", f"--raw={path}", "-f-", stdin=node).stderr
    # An API server remembers a token's verdict for ten seconds.
    eventually(lambda: "logged in" in kept.reads(lab, "pod", servers[0]).stderr, "the pod's token is refused", 30)


def assert_stays_out(lab, node):
    """Of a deleted machine that has been booted."""
    tries = f"journalctl --boot --unit kubelet | grep -i 'register node' | grep -c '{REVOKED}'"
    eventually(lambda: lab.ssh(node, tries), f"{node} tries to register, and is refused")
    assert node not in lab.kubectl("get", "nodes", "--output=jsonpath={.items[*].metadata.name}").split()


def renew(lab, kept, folder, server="cp1"):
    """Asks as a kubelet does, and returns the credentials with the new certificate."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(f"CN=system:node:{kept.node},O=system:nodes")
    request = x509.CertificateSigningRequestBuilder(subject).sign(key, hashes.SHA256())
    spec = {
        "request": base64.b64encode(request.public_bytes(Encoding.PEM)).decode(),
        "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
        "usages": ["digital signature", "client auth"],
    }
    body = json.dumps({"metadata": {"name": "renewal"}, "spec": spec})
    assert kept.ask(lab, "kubelet", server, "create", f"--raw={REQUESTS}", "-f-", stdin=body).returncode == 0
    issued = eventually(lambda: lab.get("csr", "renewal")["status"].get("certificate"), "the renewal is signed")
    pair = folder / "renewed"
    pair.write_bytes(base64.b64decode(issued) + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return Kept(kept.node, {"kubelet": [f"--client-certificate={pair}", f"--client-key={pair}"]}, kept.token)
