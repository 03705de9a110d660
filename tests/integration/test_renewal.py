"""With certificates that last minutes, a cluster with dedicated etcd lives on with no run."""

import base64
import contextlib
import itertools
import json
import threading
import time

import pytest
from harness import renewals, workloads
from harness.lab import OUTPUT, eventually, restarted

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "2", "--etcd", "3")
LIFE = 160
SERVERS = ("cp1", "cp2")
MEMBERS = ("etcd1", "etcd2", "etcd3")
HOSTS = (*SERVERS, *MEMBERS, "w1", "w2")
PROXY = "/etc/kubernetes/pki/kube-proxy.crt"
AS_NODE = "kubectl --kubeconfig /etc/kubernetes/kubelet.conf"


@pytest.fixture(autouse=True)
def explained(lab):
    with renewals.explained(lab, *HOSTS):
        yield


@pytest.fixture(scope="module")
def deployed(lab):
    """w2 is deleted while it runs, and without hearing of it. The clients get a kubeconfig that lasts."""
    lab.set(certificate_life=LIFE)
    lab.play("site")
    # A run holds renewals up, and a slow machine has used most of the first life by now.
    if min(lives_left(lab)) < 45:
        eventually(lambda: min(lives_left(lab)) > LIFE / 2, "the first renewals", LIFE)
    lab.arrange(control_plane=SERVERS, etcd=MEMBERS, worker=["w1"])
    lab.play("delete", nodes="w2")
    lab.play("kubeconfig", user="watcher", user_role="cluster-admin", user_life="1h")
    (OUTPUT / "admin.conf").write_text((OUTPUT / "watcher.conf").read_text())
    return time.time()


def lives_left(lab):
    ends = (renewals.ends(lab, host) for host in (*SERVERS, "etcd1", "w1"))
    return [end - time.time() for own in ends for path, end in own.items() if path.endswith(".crt")]


@contextlib.contextmanager
def reading_logs(lab, pod, servers):
    """Fails unless `kubectl logs` works all the while, through one server or another."""
    outcomes, over = [], threading.Event()

    def read():
        turns = itertools.cycle(servers)
        for _round in range(400):
            answers = (lab.kubectl("logs", pod, server=next(turns), check=False) for _server in servers)
            outcomes.append((time.strftime("%T"), "serving" in answers))
            if over.wait(3):
                break

    reader = threading.Thread(target=read)
    reader.start()
    try:
        yield
    finally:
        over.set()
        reader.join()
    assert len(outcomes) > 30
    assert [when for when, worked in outcomes if not worked] == []


def request_as(lab, host, name, names):
    """As the host's kubelet. A request with another node's subject is refused by the API server itself."""
    make = ["openssl", "req", "-new", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    make += ["-keyout", "/dev/null", "-subj", f"/O=system:nodes/CN=system:node:{host}"]
    pem = lab.run(*make, "-addext", f"subjectAltName={names}").stdout
    spec = {"signerName": "kubernetes.io/kubelet-serving", "usages": ["digital signature", "server auth"]}
    body = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest", "metadata": {"name": name}}
    body["spec"] = {**spec, "request": base64.b64encode(pem.encode()).decode()}
    eventually(lambda: lab.ssh(host, f"{AS_NODE} create --validate=false -f -", stdin=json.dumps(body)), "it asks", 30)


def verdict(lab, name):
    return [each["type"] for each in lab.get("csr", name, server="cp1")["status"].get("conditions", [])]


def turns(lab):
    """The start and the end of each restart of an API server, with its host."""
    found = []
    for host in SERVERS:
        said = [(when, line) for when, line in renewals.journal(lab, host) if line.startswith("kube-apiserver ")]
        pairs = itertools.pairwise(said)
        found += [(a[0], b[0], host) for a, b in pairs if "is to load" in a[1] and "has loaded" in b[1]]
    return sorted(found)


def test_three_lifetimes_pass_with_no_run(lab, deployed):
    last_of_w2 = renewals.ends(lab, "w2")[PROXY]
    # Before the clients start, since the API servers take some seconds to give up a member that is silent.
    lab.power("stop", "etcd3")
    eventually(lambda: workloads.start_pod(lab, "talker", "w1") is None, "a pod")
    members = lab.pids("etcd1", "etcd2")
    addresses = [f"{lab.address(host)}:6443" for host in SERVERS]
    with workloads.writing(addresses, "renewal") as written, reading_logs(lab, "talker", SERVERS):
        request_as(lab, "cp1", "by-name", "DNS:w1")
        request_as(lab, "cp1", "by-address", f"DNS:cp1,IP:{lab.address('w1')}")
        time.sleep(max(0, deployed + 3 * LIFE - time.time()))
    print(f"{len(written['acknowledged'])} writes in {time.time() - deployed:.0f} s; restarts: {turns(lab)}")
    assert not written["failed"]
    eventually(lambda: workloads.assert_none_lost(lab, written) is None, "all writes are there", 30)
    assert not restarted(members, lab.pids("etcd1", "etcd2"))
    for host in (*SERVERS, "etcd1", "etcd2", "w1"):
        assert min(renewals.ends(lab, host).values()) > time.time(), host
        assert not renewals.memory(lab, host)["failure"], host
    assert renewals.ends(lab, "w2")[PROXY] == last_of_w2, "the deleted host has obtained something"
    assert renewals.memory(lab, "w2")["failure"]
    assert "slipway-renewal-w2" not in eventually(lambda: lab.kubectl("get", "configmaps", "-n", "kube-public"), "list")


def test_a_request_for_another_nodes_name_is_denied(lab):
    for name in ("by-name", "by-address"):
        assert eventually(lambda: verdict(lab, name), "a verdict", 30) == ["Denied"]  # noqa: B023


def test_a_node_cannot_change_what_it_was_given(lab):
    change = f"{AS_NODE} --namespace kube-public label configmap slipway-renewal-cp1 changed=yes 2>&1"
    eventually(lambda: "forbidden" in lab.ssh("cp1", change, check=False), "it is refused", 30)


def test_the_api_servers_took_turns(lab):
    restarts = turns(lab)
    assert min(sum(host == each[2] for each in restarts) for host in SERVERS) >= 3
    assert all(earlier[1] < later[0] for earlier, later in itertools.pairwise(restarts))


def test_one_run_brings_back_the_hosts_that_hold_no_ca_key(lab):
    lab.power("start", "etcd3")
    eventually(lambda: "Run `site`" in renewals.memory(lab, "etcd3")["failure"], "etcd3 says what it needs", 20)
    lab.arrange(control_plane=SERVERS, etcd=MEMBERS, worker=["w1", "w2"])
    eventually(lambda: min(lives_left(lab)) > LIFE / 2 + 5, "there is time for a run", LIFE)
    started = time.time()
    lab.play("site")
    assert "is healthy" in lab.etcdctl("etcd3", "endpoint health 2>&1")
    assert eventually(lambda: lab.ready_nodes() == {*SERVERS, "w1", "w2"}, "all are Ready", 30)
    lease = json.loads(lab.ssh("cp1", "cat /var/lib/slipway/lease.json"))
    first_step = min(float(lab.ssh("etcd3", "stat --format %Y /etc/kubernetes/pki/etcd/peer.key")), lease["expires"])
    assert started < first_step
    for host in HOSTS:
        during = [line for when, line in renewals.journal(lab, host) if first_step < when < lease["expires"]]
        assert not [line for line in during if line.startswith("renewed") or "is to load" in line], host


def test_a_later_run_changes_nothing(lab):
    """w2's name was once deleted, so its renewed certificates work only if they are put on record."""
    since = time.time()

    def is_renewed(host):
        held = renewals.memory(lab, host)
        return held.get("renewed", 0) > since and not held["begun"]

    eventually(lambda: all(map(is_renewed, HOSTS)), "all have renewed", LIFE)
    ask = "import ssl, urllib.request as web; c = ssl._create_unverified_context(); "
    ask += f"c.load_cert_chain('{PROXY}', '{PROXY[:-3]}key'); "
    ask += "print(web.urlopen('https://127.0.0.1:6444/api/v1/services', context=c).status)"
    eventually(lambda: lab.ssh("w2", "python3", stdin=ask) == "200", "w2's renewed certificate works", 15)
    lab.play("status")
    hosts = json.loads((OUTPUT / "status.json").read_text())["hosts"]
    assert all(host["last_renewal"] and not host["renewal_failure"] and not host["drift"] for host in hosts)
    assert not lab.play("site").changed


def test_switched_off_nothing_is_renewed(lab):
    lab.play("site", renew_certificates=False)
    assert "slipway-renewal" not in lab.kubectl("get", "configmaps", "--namespace", "kube-public")
    assert not lab.ssh("etcd1", "ls /etc/kubernetes/pki/renewal.* /etc/kubernetes/pki/ca.crt", check=False)
    before = {host: renewals.memory(lab, host)["renewed"] for host in HOSTS}
    first = min(end for path, end in renewals.ends(lab, "cp1").items() if path.endswith(".crt"))
    time.sleep(max(0, first - LIFE / 2 + 15 - time.time()))
    assert {host: renewals.memory(lab, host)["renewed"] for host in HOSTS} == before
    assert time.time() - int(lab.ssh("cp1", "stat --format %Y /var/lib/slipway-alerts/slipway.prom")) < 10
