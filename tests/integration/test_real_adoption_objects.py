"""What `adopt` does to the objects that the real kubeadm writes, on a real API server on loopback. They need no lab."""

import base64
import itertools
import json
from urllib.parse import urlsplit

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils import layout, named_call
from ansible_collections.slipway.k8s.plugins.module_utils.agents import members
from ansible_collections.slipway.k8s.plugins.module_utils.components import coredns
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import Call
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.kube import grants, policy_warning
from ansible_collections.slipway.k8s.plugins.module_utils.kube.adoption import leftovers, proxy
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.changes import Changes
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.client import Client
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.local import LocalClient
from ansible_collections.slipway.k8s.plugins.module_utils.kube.nodes import departures, registration, tokens
from ansible_collections.slipway.k8s.plugins.module_utils.tasks import dns
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.adoption import adoption_objects as steps
from ansible_collections.slipway.k8s.plugins.modules import cluster_access
from harness import control_plane
from harness.lab import call, eventually

pytestmark = pytest.mark.full

SYSTEM = "--namespace=kube-system"
ADDRESS, TOKEN = "10.96.0.10", "kubead.0123456789abcdef"
NODES = ("n1", "n2")
DNS_KINDS = "serviceaccount,configmap,deployment,poddisruptionbudget,service"
NUMBERS = itertools.count(2)


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    """With an admin.conf as kubeadm writes it. No kubelet reports, so nothing may judge the nodes by that."""
    folder = tmp_path_factory.mktemp("plane")
    with (
        control_plane.on_loopback(folder, "--controllers=*,-node-lifecycle-controller") as running,
        pytest.MonkeyPatch.context() as patch,
    ):
        files = ["-keyout", folder / "admin.key", "-out", folder / "admin.crt"]
        files += ["-CA", folder / "ca.crt", "-CAkey", folder / "ca.key"]
        subject = "/O=kubeadm:cluster-admins/CN=kubernetes-admin"
        call("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", subject, *map(str, files))
        pair = {"client-certificate-data": "admin.crt", "client-key-data": "admin.key"}
        user = {field: base64.b64encode((folder / name).read_bytes()).decode() for field, name in pair.items()}
        (folder / "kubeadm.conf").write_text(yaml.safe_dump({"users": [{"name": "admin", "user": user}]}))
        rights = "--clusterrole=cluster-admin", "--group=kubeadm:cluster-admins"
        running.kubectl("create", "clusterrolebinding", "kubeadm:cluster-admins", *rights)
        server = json.loads(running.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
        patch.setattr(layout, "API_PORT", urlsplit(server).port)
        patch.setattr(layout, "CA", str(folder / "ca.crt"))
        patch.setattr(layout, "ADMIN_KUBECONFIG", str(folder / "kubeadm.conf"))
        for name in NODES:
            metadata = {"name": name, "labels": {"kubernetes.io/os": "linux"}}
            running.apply({"apiVersion": "v1", "kind": "Node", "metadata": metadata})
        yield running


def kubeadm(plane, *phase):
    folder, version = plane.kubeconfig.parent, "kubeadm.k8s.io/v1beta4"
    init = {
        "localAPIEndpoint": {"advertiseAddress": "192.0.2.1"},
        "nodeRegistration": {"name": "n1", "criSocket": f"unix://{folder}/none.sock"},
        "bootstrapTokens": [{"token": TOKEN}],
    }
    cluster = {
        "kubernetesVersion": call(str(plane.programs / "kubeadm"), "version", "--output=short").stdout.strip(),
        "certificatesDir": str(folder),
        "networking": {"serviceSubnet": "10.96.0.0/16"},
    }
    documents = {"InitConfiguration": init, "ClusterConfiguration": cluster}
    config = folder / "kubeadm.yaml"
    config.write_text(yaml.safe_dump_all({"apiVersion": version, "kind": k, **own} for k, own in documents.items()))
    options = f"--config={config}", f"--kubeconfig={plane.kubeconfig}"
    call(str(plane.programs / "kubeadm"), "init", "phase", *phase, *options)


def run(plane, function, check_mode=False, **arguments):
    given = {"kubeconfig": str(plane.kubeconfig), **arguments}
    return function(named_call.with_arguments(Call({}, check_mode, False, Deadline(90)), given))


def killed_at_every_write(plane, monkeypatch, function, **arguments):
    """Each run gets one write further than the one before, until one ends."""
    send = LocalClient._send
    for allowed in range(1, 60):
        writes = itertools.count(1)

        def mortal(client, method, *rest, writes=writes, allowed=allowed):
            answer = send(client, method, *rest)
            if method != "GET" and next(writes) == allowed:
                raise Killed
            return answer

        with monkeypatch.context() as patch:
            patch.setattr(LocalClient, "_send", mortal)
            try:
                run(plane, function, **arguments)
            except Killed:
                continue
        assert allowed > 1
        return
    pytest.fail("it never ends")


def pods(plane, name):
    """Those that are being deleted are ended, as by a kubelet."""
    found = (plane.get("pods", SYSTEM, f"--selector=k8s-app={name}") or {}).get("items", [])
    if ending := [pod["metadata"]["name"] for pod in found if "deletionTimestamp" in pod["metadata"]]:
        plane.kubectl("delete", "pods", *ending, SYSTEM, "--force", "--ignore-not-found")
    return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]


def bind(plane, pod, node):
    name = pod["metadata"]["name"]
    binding = json.dumps({"metadata": {"name": name}, "target": {"name": node}})
    if "nodeName" not in pod["spec"]:
        path = f"/api/v1/namespaces/kube-system/pods/{name}/binding"
        plane.kubectl("create", f"--raw={path}", "--filename=-", stdin=binding)


def proxies(plane):
    """Node -> the uid of its pod, which is bound to it as by a scheduler."""
    found = {}
    for pod in pods(plane, "kube-proxy"):
        required = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        bind(plane, pod, node := required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0])
        found[node] = pod["metadata"]["uid"]
    return found


@pytest.fixture
def daemon_set(plane):
    plane.kubectl("delete", "daemonset", "kube-proxy", SYSTEM, "--ignore-not-found")
    eventually(lambda: not pods(plane, "kube-proxy"), "the earlier pods go")
    plane.kubectl("label", "nodes", "--all", f"{proxy.LABEL}-")
    kubeadm(plane, "addon", "kube-proxy")
    kubeadm(plane, "bootstrap-token")
    eventually(lambda: set(proxies(plane)) == set(NODES), "a pod of kube-proxy on each node")
    return plane.get("daemonset", "kube-proxy", SYSTEM)


def test_kube_proxy_leaves_only_the_node_that_moves_and_comes_back_as_it_was(plane, daemon_set):
    before = proxies(plane)
    assert run(plane, steps.spare_proxy, check_mode=True)["changed"]
    assert [run(plane, steps.spare_proxy)["changed"] for _attempt in range(2)] == [True, False]
    plane.kubectl("label", "node", "n1", f"{proxy.LABEL}=true")
    eventually(lambda: proxies(plane) == {"n2": before["n2"]}, "only the pod of n1 goes")

    assert [run(plane, steps.return_objects)["changed"] for _attempt in range(2)] == [True, False]
    after = plane.get("daemonset", "kube-proxy", SYSTEM)
    assert after["spec"] == daemon_set["spec"] and proxy.STRATEGY not in after["metadata"]["annotations"]
    eventually(lambda: set(proxies(plane)) == set(NODES), "each node has a pod again")
    assert proxies(plane)["n2"] == before["n2"]


def test_the_operators_own_affinity_outlasts_the_way_there_and_back(plane, daemon_set):
    terms = [
        {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]},
        {"matchExpressions": [{"key": "kubernetes.io/os", "operator": "Exists"}]},
    ]
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    spec = {"template": {"spec": {"affinity": affinity}}, "updateStrategy": {"rollingUpdate": {"maxUnavailable": 2}}}
    plane.kubectl("patch", "daemonset", "kube-proxy", SYSTEM, f"--patch={json.dumps({'spec': spec})}")
    before = plane.get("daemonset", "kube-proxy", SYSTEM)["spec"]
    run(plane, steps.spare_proxy)
    plane.kubectl("label", "node", "n1", f"{proxy.LABEL}=true")
    eventually(lambda: set(proxies(plane)) == {"n2"}, "the pod of n1 goes")
    run(plane, steps.return_objects)
    assert plane.get("daemonset", "kube-proxy", SYSTEM)["spec"] == before


def test_going_back_leaves_nothing_of_slipways(plane, daemon_set, monkeypatch):
    kinds = "clusterroles,clusterrolebindings,roles,rolebindings,configmaps,secrets,leases"
    kinds += ",validatingadmissionpolicies,validatingadmissionpolicybindings"

    def everything():
        return set(plane.kubectl("get", kinds, "--all-namespaces", "--output=name").split())

    before = everything()
    grant = {"certificates": [], "addresses": ["192.0.2.1"], "hub": ""}
    holding = {"name": "n1", "certificates": [], "has_hub": False, "grant": grant}
    node = {"name": "n1", "address": "192.0.2.1", "second_address": "", "needs_serving_certificate": False}
    node.update(labels={"kubernetes.io/os": "linux"}, taints=[], keep=[])
    run(plane, steps.spare_proxy)
    run(plane, lambda own: grants.admin_group(Client(own), Changes(False)))
    run(plane, cluster_access.work, nodes=[holding], readmit=True)
    run(plane, registration.reconcile_nodes, nodes=[node])
    run(plane, tokens.reconcile_token, token="slipwy.0123456789abcdef", ttl=600)
    run(plane, policy_warning.reconcile, message="No effect.")
    made = everything()
    assert run(plane, steps.return_objects, check_mode=True)["changed"] and everything() == made > before

    killed_at_every_write(plane, monkeypatch, steps.return_objects)
    assert everything() == before
    left = plane.get("node", "n1")["metadata"]
    assert left["labels"] == {"kubernetes.io/os": "linux"} and "slipway" not in json.dumps(left.get("annotations"))


def test_retiring_ends_kube_proxys_pods_and_the_way_back_in_of_a_deleted_node(plane, daemon_set, monkeypatch):
    def may(verb, resource, *more):
        who = "--as=system:bootstrap:kubead", "--as-group=system:bootstrappers:kubeadm:default-node-token"
        return plane.kubectl("auth", "can-i", verb, resource, *more, *who, check=False) == "yes"

    approval = "create", "certificatesigningrequests", "--subresource=nodeclient"
    assert may(*approval)
    run(plane, steps.spare_proxy)
    plane.kubectl("label", "nodes", "n1", f"{proxy.LABEL}=true")
    assert leftovers.APPROVAL in run(plane, steps.retire_objects, check_mode=True)["warnings"][0]
    assert "n2" in proxies(plane)

    killed_at_every_write(plane, monkeypatch, steps.retire_objects)
    assert not run(plane, steps.retire_objects)["changed"]
    eventually(lambda: not proxies(plane) and not may(*approval), "the pods and the approval go")
    assert plane.get("daemonset", "kube-proxy", SYSTEM) is None
    assert not plane.get("nodes", f"--selector={proxy.LABEL}")
    assert plane.get("configmap", "kube-proxy", SYSTEM) and may("create", "certificatesigningrequests")

    run(plane, departures.delete_nodes, nodes=["gone"], drop_tokens=True)
    assert "system:bootstrap:kubead" in plane.kubectl("auth", "whoami", f"--token={TOKEN}")


def publish(plane, **changed):
    spec = coredns.Spec(**{"mode": "pod", "image": "coredns:1", "port": 53, "upstreams": ["192.0.2.53"], **changed})
    return run(plane, dns.manage, **vars(spec), wait=False)


def serving(plane):
    """(address, port) of each ready endpoint, as the nodes' guards and the proof find them."""
    slices = plane.get("endpointslices", SYSTEM, f"--selector={members.DNS_SLICES}") or {}
    return {
        (endpoint["addresses"][0], port["port"])
        for each in slices.get("items", [])
        for endpoint in each.get("endpoints") or []
        for port in each["ports"]
        if endpoint["conditions"]["ready"] and port["name"] == "dns"
    }


def roll(plane, least):
    """Reports each new pod as ready, as a kubelet would. All the while `least` pods serve, each at its own port."""
    ports = {}

    def advance():
        now, own = serving(plane), pods(plane, "kube-dns")
        for pod in own:
            name, address = pod["metadata"]["name"], pod["status"].get("podIP")
            if not address:
                address = f"10.244.0.{next(NUMBERS)}"
                bind(plane, pod, "n1")
                status = {"phase": "Running", "podIP": address, "conditions": [{"type": "Ready", "status": "True"}]}
                patch = f"--patch={json.dumps({'status': status})}"
                plane.kubectl("patch", "pod", name, SYSTEM, "--subresource=status", patch)
            ports[address] = next(
                p["containerPort"] for p in pod["spec"]["containers"][0]["ports"] if p["name"] == "dns"
            )
        if len(now) < least or any(ports.get(address, port) != port for address, port in now):
            pytest.fail(f"the Service has {now}, and the pods listen at {ports}")
        live = plane.get("deployment", "coredns", SYSTEM)
        counts = {live["status"].get(name) for name in ("replicas", "updatedReplicas", "availableReplicas")}
        is_seen = live["status"].get("observedGeneration") == live["metadata"]["generation"]
        return is_seen and counts == {live["spec"]["replicas"]} == {len(now)} == {len(own)}

    eventually(advance, "the pods are replaced")


def clear_dns(plane):
    names = ("coredns", "kube-dns", "slipway-set-coredns")
    plane.kubectl("delete", DNS_KINDS, *names, SYSTEM, "--ignore-not-found")
    plane.kubectl("delete", "replicasets,pods,endpointslices", "--selector=k8s-app=kube-dns", SYSTEM, "--force")
    eventually(lambda: not pods(plane, "kube-dns"), "CoreDNS's pods go")


def contents(plane):
    found = plane.get(DNS_KINDS, "coredns", "kube-dns", SYSTEM)["items"]
    return {each["kind"]: each.get("spec") or each.get("data", {}).get("Corefile") for each in found}


@pytest.fixture(scope="module")
def slipways_own(plane):
    clear_dns(plane)
    publish(plane)
    return contents(plane)


def as_kubespray(plane):
    """Its differences from kubeadm's objects, with some of an operator's, all by `kubectl apply`."""
    objects = plane.get(DNS_KINDS, "coredns", "kube-dns", SYSTEM)["items"]
    clear_dns(plane)
    metadata = {"namespace": "kube-system", "labels": {"k8s-app": "kube-dns", "addonmanager.kubernetes.io/mode": "x"}}
    metadata.update(name="coredns", annotations={"createdby": "kubespray", "prometheus.io/scrape": "true"})
    kinds = {each["kind"]: {**each, "metadata": metadata, "status": None} for each in objects}
    del kinds["ServiceAccount"]["status"], kinds["ConfigMap"]["status"]
    kinds["ServiceAccount"]["imagePullSecrets"] = [{"name": "registry"}]
    kinds["ConfigMap"]["data"]["hosts"] = "192.0.2.7 git.example"
    budget = {"minAvailable": 1, "selector": kinds["Deployment"]["spec"]["selector"]}
    plane.apply(
        *kinds.values(),
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": budget},
    )
    plane.kubectl("scale", "deployment", "coredns", SYSTEM, "--replicas=3")
    command = "--", "/cluster-proportional-autoscaler", "--target=Deployment/coredns"
    plane.kubectl("create", "deployment", "dns-autoscaler", SYSTEM, "--image=autoscaler", *command)
    plane.kubectl("create", "clusterrolebinding", "system:dns-autoscaler", "--clusterrole=view", "--user=autoscaler")


def without_field_owners(plane):
    """As objects that are older than server-side apply."""
    for name in ("deployment/coredns", "configmap/coredns", "service/kube-dns"):
        plane.kubectl("patch", name, SYSTEM, "--type=merge", '--patch={"metadata":{"managedFields":[{}]}}')


@pytest.fixture
def old_dns(plane, slipways_own):
    clear_dns(plane)
    kubeadm(plane, "addon", "coredns")


@pytest.mark.parametrize("history", [None, as_kubespray, without_field_owners], ids=["kubeadm", "kubespray", "old"])
def test_dns_serves_throughout_and_ends_as_slipways_own(plane, slipways_own, old_dns, monkeypatch, history):
    if history:
        history(plane)
    roll(plane, 0)
    before, name = contents(plane), "coredns" if history is as_kubespray else "kube-dns"
    service = plane.get("service", name, SYSTEM)["metadata"]
    assert run(plane, steps.hand_over_dns, check_mode=True, address=ADDRESS)["changed"]
    killed_at_every_write(plane, monkeypatch, steps.hand_over_dns, address=ADDRESS)
    assert contents(plane) == before

    assert not publish(plane)["warnings"]
    roll(plane, 2)
    assert contents(plane) == slipways_own
    after = plane.get("service", name, SYSTEM)["metadata"]
    assert (after["uid"], after["annotations"]["prometheus.io/scrape"]) == (service["uid"], "true")
    text = json.dumps(plane.get(DNS_KINDS, "coredns", "kube-dns", SYSTEM))
    assert not any(word in text for word in ("kubespray", "addonmanager", "last-applied"))
    assert ("git.example" in text) == (history is as_kubespray)
    assert ("registry" in json.dumps(plane.get("serviceaccount", "coredns", SYSTEM))) == (history is as_kubespray)
    assert "autoscaler" not in plane.kubectl("get", "deployments,clusterrolebindings", SYSTEM).replace("pod-auto", "")
    assert not run(plane, steps.hand_over_dns, address=ADDRESS)["changed"] and not publish(plane)["changed"]


def test_the_pods_serve_while_their_port_changes(plane, slipways_own):
    clear_dns(plane)
    publish(plane)
    roll(plane, 0)
    publish(plane, port=5353)
    roll(plane, 2)
    assert {port for _address, port in serving(plane)} == {5353}


@pytest.mark.parametrize("history", [None, as_kubespray], ids=["kubeadm", "kubespray"])
def test_the_old_pods_of_a_restored_backup_give_way_to_dns_on_the_hosts(plane, old_dns, history):
    if history:
        history(plane)
    roll(plane, 0)
    run(plane, steps.hand_over_dns, address=ADDRESS)
    publish(plane, mode="service", servers=["192.0.2.1"])
    assert set(contents(plane)) == {"Service"}
    eventually(lambda: serving(plane) == {("192.0.2.1", coredns.HOST_PORT)}, "only the host serves")


def test_a_deployment_that_cannot_become_slipways_is_refused_untouched(plane, slipways_own):
    clear_dns(plane)
    plane.kubectl("create", "deployment", "coredns", SYSTEM, "--image=coredns")
    with pytest.raises(SlipwayError, match="k8s-app=kube-dns"):
        run(plane, steps.hand_over_dns, address=ADDRESS)
    assert plane.get("configmap", "slipway-set-coredns", SYSTEM) is None
