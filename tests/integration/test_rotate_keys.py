"""A control-plane host is lost, the keys for tokens and Secrets are replaced, and an earlier backup is restored."""

import base64
import json
from collections import Counter

import pytest
from harness import workloads
from harness.killing import kill_at
from harness.lab import OUTPUT, eventually, restarted

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "3", "--etcd", "1", "--workers", "0")
SERVERS = ("cp1", "cp2")
PKI, ENCRYPTION = "/etc/kubernetes/pki", "/etc/kubernetes/encryption-config.yaml"
DIGESTS = f"sha256sum {PKI}/sa.key {PKI}/sa.pub {ENCRYPTION}"
AUTHORITIES = {f"{PKI}/{name}.key" for name in ("ca", "front-proxy-ca", "etcd/ca")}
# It reads its token only as it starts. Its log is on the host, and so outlasts the pod.
WRITE_SECRETS = """
import json, os, ssl, sys, urllib.error, urllib.request
sys.stdout = open("/srv/secrets.log", "a")
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.load_verify_locations("/mnt/ca.crt")
headers = {"Authorization": "Bearer " + open("/mnt/token").read(), "Content-Type": "application/json"}
def ask():
    body = json.dumps({"metadata": {"generateName": "written-"}, "stringData": {"word": "written"}}).encode()
    request = urllib.request.Request("https://10.96.0.1/api/v1/namespaces/default/secrets", body, headers)
    try:
        urllib.request.urlopen(request, timeout=2, context=context).close()
    except OSError as error:
        print("retried" if getattr(error, "code", 429) == 429 else "refused", error, flush=True)
        raise
"""


def secret(name, **more):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"word": "kept"}, **more}


def secret_writer():
    body = workloads.deployment("writer", 2)
    spec = body["spec"]["template"]["spec"]
    sources = [{"serviceAccountToken": {"path": "token"}}, {"configMap": {"name": "kube-root-ca.crt"}}]
    spec["volumes"] = [{"name": "host", "hostPath": {"path": "/"}}, {"name": "api", "projected": {"sources": sources}}]
    spec["containers"][0].update(
        volumeMounts=[{"name": "host", "mountPath": "/host"}, {"name": "api", "mountPath": "/host/mnt"}],
        command=["chroot", "/host", "/usr/bin/python3", "-c", WRITE_SECRETS + workloads.POLL],
    )
    return body


def written(lab):
    return [line for host in SERVERS for line in lab.ssh(host, "cat /srv/secrets.log", check=False).splitlines()]


def keys_in_etcd(lab, options=""):
    stored = json.loads(lab.etcdctl("etcd1", f"get --prefix /registry/ --write-out json {options}"))["kvs"]
    values = (base64.b64decode(each.get("value", "")) for each in stored)
    return {value.split(b":")[4].decode() for value in values if value.startswith(b"k8s:enc:")}


def keys_on(lab, host):
    (rule,) = json.loads(lab.ssh(host, f"cat {ENCRYPTION}"))["resources"]
    return [key["name"] for provider in rule["providers"] for key in provider.get("secretbox", {}).get("keys", ())]


def accepted(lab, token):
    """By each API server."""
    review = json.dumps({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}})
    answers = (lab.kubectl("create", "--filename=-", "--output=json", stdin=review, server=host) for host in SERVERS)
    return [json.loads(answer)["status"].get("authenticated", False) for answer in answers]


def long_lived(lab):
    return base64.b64decode(lab.get("secret", "robot").get("data", {}).get("token", "")).decode()


def exposed(lab):
    lab.attempt("status")
    (line,) = (each for each in json.loads((OUTPUT / "status.json").read_text())["warnings"] if "cp3 left" in each)
    return set(line.partition("in use: ")[2].partition(". If")[0].split(", "))


@pytest.fixture(scope="module")
def before(lab, tmp_path_factory):
    """A backup, and tokens of the first key."""
    lab.play("site")
    token = {"name": "robot", "annotations": {"kubernetes.io/service-account.name": "default"}}
    robot = secret("robot", metadata=token, type="kubernetes.io/service-account-token")
    eventually(lambda: lab.get("serviceaccount", "default"), "the default service account")
    workloads.apply(lab, secret("kept"), secret("frozen", immutable=True), robot)
    tokens = [eventually(lambda: long_lived(lab), "a token"), lab.kubectl("create", "token", "default")]
    archive = tmp_path_factory.mktemp("backup") / "before.tar.gz"
    lab.play("backup", backup_file=str(archive), backup_plaintext=True)
    return {"archive": str(archive), "tokens": tokens}


def test_the_keys_of_a_dead_host_are_named(lab, before):
    lab.power("stop", "cp3")
    run = lab.play("delete", nodes="cp3")
    lab.arrange(control_plane=SERVERS, worker=SERVERS, etcd=["etcd1"])
    everything = {*AUTHORITIES, f"{PKI}/sa.key", ENCRYPTION}
    assert all(path in run.text.partition("cp3 left the cluster")[2] for path in everything)
    assert exposed(lab) == everything


def test_a_check_tells_all_and_changes_nothing(lab, before):
    lab.kubectl("create", "role", "writer", "--verb=create", "--resource=secrets")
    lab.kubectl("create", "rolebinding", "writer", "--role=writer", "--serviceaccount=default:default")
    workloads.apply(lab, secret_writer())
    workloads.start_guarded_service(lab)
    state = lab.pids(*SERVERS), lab.ssh("cp1", DIGESTS), lab.get("secret", "kept"), long_lived(lab)
    text = lab.play("rotate_keys", "--check", confirm="slipway").text
    for words in ("default/robot", "default/web-", "would rewrite", "retire the old keys", "restart kube-apiserver"):
        assert words in text
    assert (lab.pids(*SERVERS), lab.ssh("cp1", DIGESTS), lab.get("secret", "kept"), long_lived(lab)) == state


def test_a_rotation_that_is_killed_and_run_again_fails_no_request(lab, before):
    eventually(lambda: "ok" in written(lab), "a pod writes Secrets")
    assert [accepted(lab, token) for token in before["tokens"]] == [[True, True]] * 2
    assert keys_in_etcd(lab) == {"key1"}
    revision = lab.get("secret", "kept")["metadata"]["resourceVersion"]
    pids, began = lab.pids(*SERVERS, "etcd1"), lab.ssh("cp1", "date +@%s")
    with workloads.served(lab, SERVERS, "rotation"):
        # At once: a worker outlives the kill, and would renew the token that the next run is to tell of.
        kill_at(lab, "Replace the tokens of the old key", 0, "rotate_keys", confirm="slipway")
        run = lab.play("rotate_keys", confirm="slipway")
        so_far = len(written(lab))
        eventually(lambda: len(written(lab)) > so_far + 5, "the pods write on")
    answers = Counter(written(lab))
    print(answers)
    # Only a request that meets an API server as it stops is sent again.
    retried = sum(count for answer, count in answers.items() if answer.startswith("retried"))
    assert answers.total() - answers["ok"] == retried < answers["ok"] / 20, answers
    lab.kubectl("scale", "deployment", "writer", "--replicas=0")
    assert "default/robot has a new token" in run.text
    (key,) = keys_on(lab, "cp1")
    assert keys_in_etcd(lab) == {key} != {"key1"}
    with pytest.raises(AssertionError, match="has been compacted"):
        keys_in_etcd(lab, f"--rev {revision}")
    for host in SERVERS:
        journal = lab.ssh(host, f"journalctl --unit kube-apiserver --since {began}").splitlines()
        assert not [line for line in journal if "cryptographic primitive" in line or "invalid signature" in line]
        assert sum("Started kube-apiserver" in line for line in journal) == 3
    assert [accepted(lab, token) for token in before["tokens"]] == [[False, False]] * 2
    assert accepted(lab, long_lived(lab)) == [True, True]
    units = {unit for _host, unit in restarted(pids, lab.pids(*SERVERS, "etcd1"))}
    # A scheduler that leads may end while its API server is away.
    assert units - {"kube-scheduler"} == {"kube-apiserver", "kube-controller-manager"}
    assert exposed(lab) == AUTHORITIES


def test_an_earlier_backup_restores_and_brings_no_retired_key_back(lab, before):
    keys = lab.ssh("cp1", DIGESTS)
    lab.play("restore", backup_file=before["archive"], confirm="slipway")
    assert [lab.ssh(host, DIGESTS) for host in SERVERS] == [keys] * 2
    assert keys_in_etcd(lab) == set(keys_on(lab, "cp1")) != {"key1"}
    for host in SERVERS:
        assert [lab.get("secret", name, server=host)["data"] for name in ("kept", "frozen")] == [
            {"word": "a2VwdA=="}
        ] * 2
    assert [accepted(lab, token) for token in before["tokens"]] == [[False, False]] * 2
    assert accepted(lab, long_lived(lab)) == [True, True]
    assert exposed(lab) == AUTHORITIES
    assert json.loads((OUTPUT / "status.json").read_text())["attention"] == []
