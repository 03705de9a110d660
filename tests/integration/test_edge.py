"""OpenYurt conversion, with the real yurthub if YURTHUB_BINARY names one, and otherwise with its double."""

import base64
import json
import os
import re
import signal
import subprocess

import pytest
from harness import hubs, kubeadm, mirrors, node_rights, ports, workloads
from harness.inspection import existing, found, secrets_in
from harness.lab import OUTPUT, ROOT, eventually, restarted
from labkit import images

LAB_OPTIONS = ("--control-plane", "1", "--workers", "2", "--spare", "1")
WORKERS = ("w1", "w2")
IMAGE = "lab.local/yurthub:v1.7.0"
KUBELET_FILES = (
    "set -eo pipefail; systemctl cat kubelet 2>&1; pgrep -ax kubelet | cut -d' ' -f2-; cd /var/lib/kubelet; "
    "cat /etc/kubernetes/kubelet.conf config.yaml; [ ! -e kubeadm-flags.env ] || cat kubeadm-flags.env"
)
TRACES = (
    "/var/lib/yurthub /var/lib/openyurt /etc/kubernetes/cache /usr/local/bin/yurthub /etc/kubernetes/manifests/*"
    " /opt/cni/bin/slipway-* /usr/local/lib/slipway/{hub-guard,relay}"
)
IN_EFFECT = (
    "grep -r slipway-addresses /etc/cni/net.d",
    "ip address | grep -F 169.254.2.1",
    "pgrep -f '[y]urthub --'",
)
# `nft list tables` by netlink, since a revert may take nft away.
LIST_TABLES = """
import socket, struct
link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 12)
link.send(struct.pack("IHHII4x", 20, 0xA01, 0x301, 1, 0))
print(link.recv(65536))
"""


@pytest.fixture(scope="module")
def releases(lab, tmp_path_factory):
    folder = mirrors.copy_of_releases(lab, tmp_path_factory.mktemp("edge") / "releases")
    mirrors.add_yurthub(folder, hubs.program([*WORKERS, "spare1"]))
    lab.set(bundle=str(folder))
    return folder


@pytest.fixture(scope="module")
def plain(lab, releases):
    lab.play("site")
    workloads.prove_pods(lab, "w1", "w1")
    return {host: lab.ssh(host, KUBELET_FILES) for host in WORKERS}


def marks(lab, node):
    metadata = lab.get("node", node)["metadata"]
    return {key: value for key, value in {**metadata["labels"], **metadata["annotations"]}.items() if "openyurt" in key}


def jobs(lab):
    return set(lab.kubectl("get", "jobs", "--namespace=kube-system", "--output=name").split())


def kill_during_a_job(lab, variables):
    """Returns the Job that is left, until the cluster itself removes it."""
    with subprocess.Popen(lab.command("convert", **variables), cwd=ROOT, start_new_session=True) as run:
        eventually(
            lambda: lab.ssh("spare1", "systemctl is-active yurthub") and jobs(lab), "a Job after the hub's start"
        )
        os.killpg(run.pid, signal.SIGKILL)
    return jobs(lab)


def guards(lab, host):
    return set(re.findall("slipway-(hub|dns)", lab.ssh(host, "python3", stdin=LIST_TABLES)))


def assert_converted(lab, host, mode):
    assert "--kubeconfig=/var/lib/openyurt/kubelet.conf" in lab.ssh(host, "pgrep -ax kubelet")
    assert lab.ssh(host, "ss -Htnp 'dport = 10261' | grep -c kubelet") != "0"
    assert f"--working-mode={mode}" in lab.ssh(host, "pgrep -af 'yurthub --'")
    assert "hub" in guards(lab, host)
    autonomy = {"node.beta.openyurt.io/autonomy": "true", "node.openyurt.io/autonomy-duration": "0"}
    labels = {"openyurt.io/is-edge-worker": str(mode == "edge").lower(), "apps.openyurt.io/nodepool": mode}
    assert marks(lab, host) == {**labels, **(autonomy if mode == "edge" else {})}
    assert host in lab.ready_nodes()


def assert_reverted(lab, plain, *hosts):
    for host in hosts:
        assert lab.ssh(host, KUBELET_FILES) == plain[host]
        assert not existing(lab, host, TRACES) + found(host, *IN_EFFECT)
        assert not guards(lab, host)
        assert not marks(lab, host)


def test_a_hub_that_is_never_ready_leaves_the_kubelet_alone(lab, plain):
    before = lab.pids("w1")
    # The hub then waits for NodePools, which this cluster does not have.
    waiting = {"yurthub_args": {"enable-node-pool": True}, "yurthub_timeout": "15s"}
    lab.fail("convert", saying=["yurthub was not healthy after 15 s", "filters are not synced"], nodes="w1", **waiting)
    assert not restarted(before, lab.pids("w1"))
    assert lab.ssh("w1", KUBELET_FILES) == plain["w1"]
    lab.play("revert", nodes="w1")
    assert_reverted(lab, plain, "w1")
    assert "slipway:yurthub" not in lab.kubectl("get", "clusterroles")


@pytest.mark.full
def test_a_hub_that_nobody_approves_names_its_request_and_the_examples_go_on(lab, plain, task, example, tmp_path):
    hub = {"node_name": "w1", "address": lab.address("w1"), "servers": [f"https://{lab.address('cp1')}:6443"]}
    tasks = [
        {"slipway.k8s.binaries": {"releases": {"yurthub": "1.7.0"}}},
        {"slipway.k8s.yurthub": {**hub, "ready_seconds": 10}},
    ]
    (tmp_path / "hub.yml").write_text(
        json.dumps([{"hosts": "w1", "gather_facts": False, "become": True, "tasks": tasks}])
    )
    collections = f"ANSIBLE_COLLECTIONS_PATH={ROOT / 'collections'}"
    output = lab.run("env", collections, "ansible-playbook", tmp_path / "hub.yml", check=False).stdout
    (pending,) = (each["metadata"]["name"] for each in lab.get("csr")["items"] if not each["status"])
    assert f"The certificate request {pending} is pending" in output
    assert lab.ssh("w1", "systemctl show yurthub --property=TimeoutStopUSec --value") == "10s"

    shop = {"groups": {"shops": ["w1"]}, "kubeconfig": str(OUTPUT / "admin.conf")}
    for module, more in (("yurthub", {"api_servers": hub["servers"]}), ("kubelet_redirect", {})):
        assert [example(module, **shop, **more) for _ in range(2)] == [True, False]
    assert_converted(lab, "w1", "edge")
    workloads.reaches(lab, "client", "server")
    for module in ("kubelet_redirect", "yurthub"):
        assert task("w1", f"slipway.k8s.{module}", {"state": "absent"})
    node = {"name": "w1", "address": lab.address("w1"), "mode": "none"}
    assert task("localhost", "slipway.k8s.edge_nodes", {"kubeconfig": shop["kubeconfig"], "nodes": [node]})
    assert_reverted(lab, plain, "w1")


def test_nodes_convert_revert_and_convert_in_both_modes(lab, plain):
    lab.entries["w2"]["slipway_yurt_mode"] = "cloud"
    lab.arrange(control_plane=["cp1"], worker=WORKERS, spare=["spare1"])
    lab.ssh("w1", "mkdir -p /var/lib/yurthub/pki; echo stale | tee /var/lib/yurthub/pki/ca.crt /var/lib/yurthub/old")
    lab.play("convert", nodes="w1,w2")
    assert_converted(lab, "w1", "edge")
    assert_converted(lab, "w2", "cloud")
    node_rights.assert_hub_rights(lab, converted=WORKERS, plain=["cp1"])
    node_rights.assert_outage(lab, "w1", evicts=False)
    node_rights.assert_outage(lab, "w2", evicts=True)
    assert lab.ssh("w1", "ls /var/lib/yurthub/old; systemctl is-enabled yurthub kubelet") == "enabled\nenabled"
    workloads.reaches(lab, "client", "server")
    assert not lab.play("site").changed

    lab.ssh("w1", "systemctl stop yurthub kubelet; rm /var/lib/openyurt/kubelet.conf")
    lab.play("revert", nodes="w1,w2")
    assert_reverted(lab, plain, *WORKERS)
    node_rights.assert_hub_rights(lab, plain=WORKERS)
    workloads.reaches(lab, "client", "server")

    lab.arrange(control_plane=["cp1"], yurt_edge=["w1"], yurt_cloud=["w2"], spare=["spare1"])
    lab.play("site")
    assert_converted(lab, "w1", "edge")
    assert_converted(lab, "w2", "cloud")


def test_the_hosts_keep_to_the_list_of_ports(lab, plain):
    ports.assert_as_listed(lab, "cp1", *WORKERS)


def test_only_root_acts_as_the_node_and_pods_as_themselves(lab, plain):
    for node in ("w2", "w1"):
        lab.kubectl("delete", "pod", "keeper", "--ignore-not-found")
        ports.give_secret(lab, node)
        ports.assert_hub_is_roots(lab, node)
        ports.assert_pods_are_themselves(lab, node)


def test_neither_a_flush_nor_the_guards_death_opens_the_hub(lab, plain):
    request = ports.secret_requests(lab, "w1")[0]
    # A guard that is frozen repairs nothing, so any gap would stay.
    send = "systemctl kill slipway-hub-guard --signal"
    lab.ssh("w1", f"{send} STOP; nft flush ruleset; iptables -F")
    assert "a2VwdA==" in ports.ask(lab, "w1", request)[0]
    assert ports.ask(lab, "w1", request, prefix=ports.NOBODY) == [""]
    lab.ssh("w1", f"{send} CONT")
    eventually(lambda: lab.ssh("w1", "nft list table inet slipway-hub"), "the plain copy is back")

    lab.ssh("w1", "systemctl stop slipway-hub-guard")
    assert lab.ssh("w1", "systemctl is-active yurthub", check=False) in ("inactive", "failed")
    # The kubelet fills its short queue at once, so it answers with SYN cookies too, which have no user.
    squatter = "systemd-run --unit squatter --uid nobody python3 -m http.server --bind 127.0.0.1 10261"
    lab.ssh("w1", squatter)
    eventually(lambda: lab.ssh("w1", "ss -Hltn 'sport = 10261'"), "another user has the port")
    assert ports.ask(lab, "w1", request) == [""]
    lab.ssh("w1", "systemctl stop squatter; systemctl start yurthub slipway-hub-relay; systemctl restart kube-proxy")
    lab.ssh("w1", "systemctl restart 'kube-router*'")
    ports.assert_hub_is_roots(lab, "w1")


def test_only_the_cluster_gets_dns_by_whatever_address(lab, plain):
    workloads.start_pod(lab, "asker", "w2")
    ports.assert_dns_is_the_clusters(lab, "cp1", "w2", "asker")
    own = ports.dns_requests(lab.address("w1"), metrics=False)
    assert all(ports.ask(lab, "w1", *own, prefix=ports.in_pod(lab, "keeper")))
    assert not any(ports.ask(lab, None, *own))

    # As behind a NAT gateway, whose address no Node lists.
    requests = ports.dns_requests(lab.address("cp1"))
    rule = f"POSTROUTING -d {lab.address('cp1')} -p {{}} -m multiport --dports 1053,1054,9153 -j SNAT --to 172.30.0.222"
    lab.ssh("w2", "ip route add local 172.30.0.222 dev lo")
    lab.ssh("w2", "; ".join(f"iptables -t nat -I {rule.format(protocol)}" for protocol in ("tcp", "udp")))
    eventually(lambda: all(ports.ask(lab, "w2", *requests)), "the node gets a pass", 60)
    assert "172.30.0.222" in lab.ssh("cp1", "nft list chain inet slipway-dns cluster")
    lab.ssh("w2", "; ".join(f"iptables -t nat -D {rule.format(protocol)}" for protocol in ("tcp", "udp")))

    # A Node and a pod that someone else has made, in a range of their own.
    lab.ssh("spare1", "ip address add 172.30.0.223/24 dev eth0")
    as_pod = ports.dns_requests(lab.address("cp1"), source="172.30.0.223")
    assert not any(ports.ask(lab, "spare1", *requests, *as_pod))
    status = {"addresses": [{"type": "InternalIP", "address": lab.address("spare1")}]}
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "theirs"}, "status": status}
    pod = {**node, "kind": "Pod", "spec": workloads.pod_spec(nodeName="theirs"), "status": {}}
    workloads.apply(lab, node, pod)
    address = json.dumps({"status": {"podIP": "172.30.0.223", "podIPs": [{"ip": "172.30.0.223"}]}})
    lab.kubectl("patch", "pod", "theirs", "--subresource=status", "--type=merge", "--patch", address)
    eventually(lambda: all(ports.ask(lab, "spare1", *requests, *as_pod)), "both get answers", 60)
    lab.kubectl("delete", "pod/theirs", "node/theirs", "pod/asker", "--force")
    eventually(lambda: not any(ports.ask(lab, "spare1", *requests, *as_pod)), "both lose them", 60)
    lab.ssh("spare1", "ip address delete 172.30.0.223/24 dev eth0")


def test_only_a_hubs_own_names_are_approved(lab, plain):
    for name, more in (("renewal", "kubernetes"), ("greedy", "bank.example.test")):
        request = base64.b64encode(hubs.request("w1", "kubernetes.default", more)).decode()
        spec = {
            "request": request,
            "signerName": "kubernetes.io/kubelet-serving",
            "usages": ["digital signature", "server auth"],
        }
        body = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest", "metadata": {"name": name}}
        as_node = ["--as=system:node:w1", "--as-group=system:nodes"]
        lab.kubectl(*as_node, "create", "--validate=false", "--filename=-", stdin=json.dumps({**body, "spec": spec}))
    assert "greedy, because it names 'bank.example.test'" in lab.play("convert").text
    assert lab.get("csr", "renewal")["status"]["conditions"][0]["type"] == "Approved"
    assert not lab.get("csr", "greedy")["status"]


@hubs.needs_real
def test_an_edge_node_keeps_its_pods_while_cut_off_and_a_plain_one_does_not(lab, plain):
    lab.play("revert", nodes="w2")
    lab.arrange(control_plane=["cp1"], yurt_edge=["w1"], worker=["w2"], spare=["spare1"])
    # Now its address is none of those that a boot would deal out first.
    lab.kubectl("delete", "pod", "server")
    workloads.start_pod(lab, "server", "w1")
    workloads.start_pod(lab, "control", "w2")
    uid = lab.get("pod", "server")["metadata"]["uid"]
    servers = "pgrep -f '^httpd -f' | xargs"
    # As a console would: the hosts are out of reach while they are cut off. A boot heals a link, so rules keep it cut.
    cut = f"iptables -I OUTPUT -d {lab.address('cp1')} -j DROP; iptables -I INPUT -s {lab.address('cp1')} -j DROP"
    unit = f"[Unit]\nBefore=yurthub.service kubelet.service\n[Service]\nType=oneshot\nExecStart=sh -c '{cut}'\n"
    for host in WORKERS:
        lab.ssh(host, "cat > /etc/systemd/system/cut.service", stdin=unit + "[Install]\nWantedBy=multi-user.target\n")
        lab.ssh(host, "systemctl enable --now cut; systemctl restart kubelet; pkill -KILL -f '^httpd -f'")
    eventually(lambda: len(lab.ssh("w1", servers).split()) == 3, "the edge node starts its containers again")

    lab.power("reboot", "w1")
    ask = "printf 'GET / HTTP/1.0\\r\\n\\r\\n' | nc -w 3 server.default.svc.cluster.local 80"
    in_pod = f"nsenter --target $(pgrep -nf '^httpd -f') --mount --net /bin/sh -c \"{ask}\""
    eventually(lambda: lab.ssh("w1", in_pod).endswith("server"), "a pod reaches a Service by name", 180)
    assert lab.ssh("w2", servers) == ""
    ports.assert_hub_is_roots(lab, "w1", online=False)
    eventually(lambda: lab.ready_nodes() == {"cp1"}, "the control plane misses both")

    for host in WORKERS:
        lab.ssh(host, f"systemctl disable cut; {cut.replace('-I', '-D')}")
    eventually(lambda: lab.ready_nodes() == {"cp1", *WORKERS}, "both are Ready again")
    assert lab.get("pod", "server")["metadata"]["uid"] == uid


@hubs.needs_real
@pytest.mark.full
def test_the_static_pod_with_a_token_and_containers_that_hold_its_address(lab, plain, tmp_path):
    (tmp_path / "hub.tar").write_bytes(images.around(IMAGE, "yurthub", hubs.program([])))
    lab.play("revert", nodes="w1,w2")
    lab.entries["w1"].update(slipway_yurthub_bootstrap="token")
    lab.arrange(control_plane=["cp1"], worker=WORKERS, spare=["spare1"])
    lab.set(
        yurthub_form="pod", yurthub_image=IMAGE, images=[*lab.defaults["slipway_images"], str(tmp_path / "hub.tar")]
    )
    assert not secrets_in(lab.play("convert", "-vvv", "--diff", nodes="w1,w2").output)
    assert_converted(lab, "w1", "edge")
    assert_converted(lab, "w2", "cloud")
    assert lab.ssh("w1", "ls /var/lib/yurthub/*.conf") == "/var/lib/yurthub/yurthub.conf"
    assert not lab.get("secrets", "--namespace=kube-system")["items"]
    assert not lab.play("site", "--limit", "w1,w2").changed
    ports.assert_as_listed(lab, *WORKERS)
    lab.power("reboot", "w1")
    eventually(lambda: lab.ssh("w1", f"{ports.in_pod(lab, 'keeper')} true") == "", "its pods are back")
    ports.assert_hub_is_roots(lab, "w1")
    ports.assert_pods_are_themselves(lab, "w1")
    lab.ssh("w1", "systemctl stop slipway-hub-guard")
    eventually(
        lambda: "hub-guarded" in lab.ssh("w1", "journalctl -u kubelet --since=-2min | grep CreateContainerError"),
        "the kubelet cannot start the hub again",
    )
    assert not found("w1", "pgrep -x yurthub")
    lab.play("site", "--limit", "w1")
    ports.assert_hub_is_roots(lab, "w1")

    workloads.start_pod(lab, "holder", "w2")
    port = ["exec", "holder", "--", "sh", "-c", "echo $KUBERNETES_SERVICE_PORT"]
    assert lab.kubectl(*port) == "10268"
    lab.play("revert", nodes="w1,w2")
    assert_reverted(lab, plain, *WORKERS)
    eventually(lambda: lab.kubectl(*port) == "443", "the container has the API's own address")
    lab.play("convert", nodes="w1,w2")
    assert_converted(lab, "w1", "edge")
    assert_converted(lab, "w2", "cloud")
    lab.set(yurthub_form=None, images=None)


@hubs.needs_real
@pytest.mark.full
def test_a_token_hub_keeps_its_certificate_until_it_loses_its_server(lab, plain):
    certificate = "cat /var/lib/yurthub/pki/yurthub-current.pem | sha256sum"
    first = lab.ssh("w1", certificate)
    # From a pod to a service, when the operator's token is long gone.
    lab.play("convert", nodes="w1,w2", yurthub_token="abcdef.0123456789abcdef")
    assert lab.ssh("w1", "systemctl show yurthub --property=TimeoutStopUSec --value") == "10s"
    assert lab.ssh("w1", certificate) == first

    lab.ssh("w1", f"echo {lab.address('cp1')} kubernetes >> /etc/hosts")
    lab.entries["w1"].update(slipway_yurthub_servers="https://kubernetes:6443")
    lab.arrange(control_plane=["cp1"], worker=WORKERS, spare=["spare1"])
    lab.play("convert", nodes="w1")
    assert_converted(lab, "w1", "edge")
    assert lab.ssh("w1", certificate) != first


@hubs.needs_real
@pytest.mark.full
def test_hubs_follow_a_new_ca(lab, plain):
    same_ca = "cmp /var/lib/yurthub/pki/ca.crt /etc/kubernetes/pki/ca.crt"
    old_ca = lab.ssh("w1", "cat /var/lib/yurthub/pki/ca.crt")
    # A rotation stops at pods that nothing would replace.
    lab.kubectl("delete", "pods", "--all")
    lab.play("rotate_ca", confirm="slipway")
    lab.ssh("w1", same_ca)
    assert_converted(lab, "w1", "edge")
    assert_converted(lab, "w2", "cloud")
    # As after a run that ended once the host had the new CA.
    lab.ssh("w1", "cat > /var/lib/yurthub/pki/ca.crt", stdin=old_ca)
    lab.play("site")
    lab.ssh("w1", same_ca)
    assert_converted(lab, "w1", "edge")


@pytest.mark.full
def test_an_edge_node_on_another_network_keeps_its_pod_traffic_at_home(lab, plain):
    lab.play("delete", nodes="w2", drain_force=True)
    # One wire carries both networks, so a route on each side stands for the router between them.
    lab.ssh("w2", "ip address add 172.31.5.2/24 dev eth0")
    lab.ssh("cp1", "ip route add 172.31.5.0/24 dev eth0")
    lab.entries["w2"] = {"ansible_host": lab.address("w2"), "slipway_address": "172.31.5.2"}
    lab.arrange(control_plane=["cp1"], worker=["w2"], spare=["spare1"])
    lab.fail("site", saying="is outside its subnet")
    lab.arrange(control_plane=["cp1"], yurt_edge=["w2"], spare=["spare1"])
    lab.play("join", nodes="w2")
    assert_converted(lab, "w2", "edge")
    for name in ("till", "scanner"):
        workloads.start_pod(lab, name, "w2")
    workloads.reaches(lab, "scanner", "till")
    assert "172.31.5.2" not in lab.ssh("w1", "ip route")
    assert lab.ssh("w2", "ip route show proto 211") == ""


@pytest.mark.full
@pytest.mark.parametrize("route", ["ssh", "job"])
def test_a_node_that_kubeadm_joined(lab, plain, releases, tmp_path, route):
    if route == "ssh":
        kubeadm.join(lab, "spare1", tmp_path)
    else:
        lab.entries["spare1"] = {
            "ansible_connection": "slipway.k8s.job",
            "ansible_python_interpreter": "/usr/bin/python3",
        }
    lab.arrange(theirs=["spare1"])
    before = {"spare1": lab.ssh("spare1", KUBELET_FILES)}
    with mirrors.serving(lab, releases) as url:
        way = (
            {"bundle": "", "mirror": url, "pull_from_mirror": True, "job_image": workloads.IMAGE}
            if route == "job"
            else {}
        )
        theirs = {"nodes": "spare1", "kubeconfig": str(OUTPUT / "admin.conf"), **way}
        left = kill_during_a_job(lab, theirs) if route == "job" else set()
        for turn in range(2):
            lab.play("convert", **theirs)
            assert_converted(lab, "spare1", "edge")
            request = {"address": "127.0.0.1", "port": 10261, "path": "/api"}
            assert ports.ask(lab, "spare1", request)[0].startswith("200")
            assert ports.ask(lab, "spare1", request, prefix=ports.NOBODY) == [""]
            if is_first := route == "ssh" and not turn:
                node_rights.assert_hub_rights(lab, converted=["spare1"], plain=["cp1"])
                node_rights.assert_outage(lab, "spare1", evicts=False)
            lab.play("revert", **theirs)
            assert_reverted(lab, before, "spare1")
            if is_first:
                node_rights.assert_outage(lab, "spare1", evicts=True)
        if route == "job":
            broken = ["--extra-vars", "ansible_python_interpreter=/no/python"]
            lab.fail("convert", *broken, saying="/no/python: not found", **theirs)
    assert jobs(lab) <= left
