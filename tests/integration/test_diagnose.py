"""`diagnose` writes its archive on a good day and on a bad one, changes nothing, and lets no secret out."""

import base64
import json
import os
import re
import subprocess
import tarfile
import time

import pytest
from harness import secrecy, workloads
from harness.inspection import assert_as_portrayed, existing, portrait
from harness.killing import kill_at
from harness.lab import OUTPUT, eventually

pytestmark = pytest.mark.full

LAB_OPTIONS = ("--control-plane", "1", "--workers", "1")
HOSTS = ("cp1", "w1")
# No form gives these away.
WORDS = {name: f"hush{name}hushhush" for name in ("registry", "proxy", "passphrase", "addon", "file", "planted")}
LEAK = "[Service]\nType=oneshot\nExecStart=/bin/cat /dev/shm/{}\n"


def archives():
    return set(OUTPUT.glob("*diagnose*"))


@pytest.fixture
def diagnose(lab, tmp_path_factory):
    def run(*options, **variables):
        """The run, and the archive's texts by their paths."""
        before, started = archives(), time.monotonic()
        done = lab.play("diagnose", *options, **variables)
        (path,) = archives() - before
        assert re.fullmatch(r"diagnose-\d{8}T\d{6}Z\.tar\.gz", path.name)
        assert (path.stat().st_mode & 0o777, done.changed) == (0o600, set())
        folder, name = tmp_path_factory.mktemp("unpacked"), path.name.removesuffix(".tar.gz")
        with tarfile.open(path) as archive:
            assert archive.getnames()[0] == f"{name}/summary.txt"
        subprocess.run(["tar", "--extract", "--file", path, "--directory", folder], check=True)
        assert os.listdir(folder) == [name]
        texts = secrecy.texts_in(folder / name)
        print(f"{folder}: {path.stat().st_size} bytes in {time.monotonic() - started:.0f} s\n{texts['summary.txt']}")
        assert texts["summary.txt"] in done.output
        assert "Slipway failed" not in texts["findings.txt"]
        return done, texts

    return run


@pytest.fixture(scope="module")
def secrets():
    return dict(WORDS)


def leak(lab, host, name, text):
    """Into the log of a service that `diagnose` takes for one of Slipway's."""
    lab.ssh(host, f"cat > /etc/systemd/system/slipway-{name}.service", stdin=LEAK.format(name))
    script = f"cat > /dev/shm/{name}; systemctl start slipway-{name}; rm /dev/shm/{name}; journalctl --sync"
    lab.ssh(host, script, stdin=f"{text}\nthe end of the leak\n")


def test_on_bare_hosts(lab, diagnose):
    portraits = {"w1": portrait(lab, "w1")}
    _run, texts = diagnose()
    assert "2 of 2 hosts answered" in texts["summary.txt"]
    assert "install" in texts["plan.txt"]
    assert lab.address("w1") in texts["hosts/w1/network.txt"]
    assert "nft list ruleset: it is not installed" in texts["hosts/w1/not-collected.txt"]
    assert_as_portrayed(lab, portraits)


def test_a_cluster_is_built_whose_logs_are_full_of_secrets(lab, secrets):
    metadata = {"name": "addon", "namespace": "default"}
    addon = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"word": WORDS["addon"]}}
    lab.set(
        registries={"registry.example": {"username": "robot", "password": WORDS["registry"]}},
        http_proxy=f"http://robot:{WORDS['proxy']}@172.30.0.1:3128",
        backup_passphrase=WORDS["passphrase"],
        addons=[{"definition": addon}],
        files=[{"dest": "/etc/hush", "content": WORDS["file"], "secret": True, "roles": ["control_plane"]}],
        # They then log the bodies of requests and answers.
        kubelet_args={"v": 8},
        etcd_args={"log-level": "debug"},
    )
    lab.play("site")
    lab.kubectl("create", "secret", "generic", "planted", f"--from-literal=word={WORDS['planted']}")
    secrets["token"] = lab.kubectl("create", "token", "default")
    secrets["bootstrap token"] = "abc123.0123456789abcdef"
    admin = re.search(r'client-key-data"?: "?([\w+/=]+)', (OUTPUT / "admin.conf").read_text())[1]
    secrets["admin.conf"] = base64.b64decode(admin).decode()
    keys = {host: secrecy.keys_on(lab, host) for host in HOSTS}
    assert {"cp1:/etc/kubernetes/pki/ca.key", "cp1:/etc/kubernetes/pki/sa.key", "cp1:encryption key 0"} <= {
        *keys["cp1"]
    }
    assert any("kubelet-client" in name for name in keys["w1"])

    def spelled(texts):
        ways = (str, json.dumps, lambda text: base64.b64encode(text.encode()).decode())
        lines = [f"it says {line} here" for text in texts for line in text.splitlines()[1:-1]]
        return "\n".join([*(f"it says {way(text)}" for text in texts for way in ways), *lines])

    for host in HOSTS:
        leak(lab, host, "keys", spelled([*keys[host].values(), *(secrets[n] for n in secrets if n != "planted")]))
    # The journal splits such a line.
    leak(lab, "w1", "long", f'"Response Body" body="{"x " * 30000}{WORDS["planted"]}"')
    leak(lab, "w1", "planted", spelled([WORDS["planted"]]))
    secrets.update({**keys["cp1"], **keys["w1"]})

    probe = {"exec": {"command": ["sh", "-c", "echo $WORD; exit 1"]}, "periodSeconds": 2}
    word = {"name": "WORD", "valueFrom": {"secretKeyRef": {"name": "planted", "key": "word"}}}
    spec = workloads.pod_spec(nodeName="w1")
    spec["containers"][0].update(env=[word], readinessProbe=probe)
    workloads.apply(lab, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "talker"}, "spec": spec})
    eventually(lambda: WORDS["planted"] in lab.kubectl("get", "events"), "an event with the Secret", 60)


def test_check_mode_writes_no_archive(lab):
    before = archives()
    run = lab.play("diagnose", "--check")
    assert "Nothing looks wrong." in run.output
    assert "it would ask 2 hosts" in run.output
    assert (archives(), run.changed) == (before, set())


def test_the_archive_tells_much_and_holds_no_secret(lab, diagnose, secrets):
    pids = lab.pids(*HOSTS)
    run, texts = diagnose("-vvvv")
    expected = {
        "summary.txt": "Nothing looks wrong.",
        "plan.txt": "Plan for the cluster",
        "versions.txt": "kubelet 1.",
        "variables.txt": "slipway_backup_passphrase is set",
        "certificates.txt": "cp1: /etc/kubernetes/pki/apiserver.crt: 20",
        "api/nodes.txt": "Ready",
        "api/pods.txt": "talker",
        "api/warnings.txt": "Unhealthy Pod/default/talker",
        "api/events.txt": "Started Pod/default/talker",
        "hosts/cp1/etcd.txt": '"dbSize"',
        "hosts/cp1/api.txt": "readyz check passed",
        "hosts/cp1/etcd.log": '"level":',
        "hosts/cp1/units.txt": "--etcd-servers=",
        "hosts/w1/kubelet.log": ".go:",
        "hosts/w1/network.txt": "proto 211",
        "hosts/w1/iptables.txt": "KUBE-SERVICES",
        "hosts/w1/nftables.txt": "table ",
        **{f"hosts/w1/slipway-{name}.log": "the end of the leak" for name in ("keys", "long", "planted")},
        "hosts/cp1/slipway-keys.log": "the end of the leak",
    }
    assert {name: words for name, words in expected.items() if words not in texts.get(name, "")} == {}
    assert secrecy.found_in(texts, secrets) == []
    # No object's content is there either: every object has the first, and the pod has the second.
    assert [name for name, text in texts.items() if "f:spec" in text or "echo $WORD" in text] == []
    reports = {path.name: path.read_text() for path in OUTPUT.glob("report.*")}
    assert secrecy.found_in({"output": run.output, **reports}, secrets) == []
    assert "the end of the leak" not in run.output
    assert lab.pids(*HOSTS) == pids

    # The same search finds each of them in the logs as they are, and one line of a key that is put into the archive.
    logs = {host: lab.ssh(host, "journalctl --output=cat --unit='slipway-*'") for host in HOSTS}
    assert {name for _host, name in secrecy.found_in(logs, secrets)} >= set(secrets)
    ca = "cp1:/etc/kubernetes/pki/ca.key"
    texts["plan.txt"] += secrets[ca].splitlines()[2]
    assert secrecy.found_in(texts, secrets) == [("plan.txt", ca)]


def test_a_limit_narrows_it_and_still_hides_the_clusters_secrets(diagnose, secrets):
    _run, texts = diagnose("--limit", "w1")
    assert {name.split("/")[1] for name in texts if name.startswith("hosts/")} == {"w1"}
    assert "hosts/w1/slipway-planted.log" in texts
    assert "--limit leaves out the logs of cp1" in texts["summary.txt"]
    assert secrecy.found_in(texts, secrets) == []


@pytest.mark.parametrize(("point", "delay"), [("Collect the host's logs", 1.0), ("Write the archive", 0.3)])
def test_a_killed_run_leaves_nothing_behind(lab, point, delay):
    before = archives()
    kill_at(lab, point, delay, "diagnose")
    for host in HOSTS:
        places = ("/dev/shm/*", "/tmp/ansible*", "/home/lab/.ansible/tmp/*", "/root/.ansible/tmp/*")
        eventually(lambda host=host, places=places: not existing(lab, host, *places), f"nothing on {host}", 30)
    for path in archives() - before:
        subprocess.run(["gzip", "--test", path], check=True)


def test_on_the_worst_day(lab, diagnose, secrets):
    """etcd hangs, a disk is full, state is damaged, another run is at work, and the inventory has faults."""
    lease = json.loads(lab.ssh("cp1", "cat /var/lib/slipway/lease.json"))
    lease.update(released=False, expires=time.time() + 900, holder={**lease["holder"], "space": "elsewhere"})
    lab.ssh("cp1", "cat > /var/lib/slipway/lease.json", stdin=json.dumps(lease))
    lab.ssh("cp1", "systemctl kill --signal=STOP etcd")
    lab.ssh("w1", "cd /var/lib/slipway; truncate -s 9 cluster.json ledger/* copies/*.json; systemctl stop kubelet")
    lab.ssh(
        "w1",
        "mkdir /full; mount -t tmpfs -o size=1m full /full; cp -a /home/lab /full; mkdir -m 1777 /full/tmp; "
        "cat /dev/zero > /full/filler; mount --bind /full/lab /home/lab; "
        "mount --bind /full/tmp /tmp; mount --bind /full/tmp /var/tmp",
    )
    _run, texts = diagnose(task_timeout="soon", kubelet_arg="x", hooks=[{"script": "gone.sh", "schedule": "prejoin"}])
    said = ["cp1: etcd: ", "w1: state files are damaged", "has used 100% of its space", "w1: kubelet: inactive"]
    said += ["slipway_task_timeout", "slipway_kubelet_arg is not", "gone.sh", "Another run holds this cluster's lease"]
    assert [words for words in said if words not in texts["findings.txt"]] == []
    assert json.loads(lab.ssh("cp1", "cat /var/lib/slipway/lease.json")) == lease
    assert "`site` would refuse" in texts["plan.txt"]
    assert "no answer from" in texts["hosts/cp1/etcd.txt"]
    assert "[-]etcd" in texts["hosts/cp1/api.txt"]
    assert "talker" in texts["api/pods.txt"]
    assert "hosts/w1/kubelet.log" in texts
    assert secrecy.found_in(texts, secrets) == []


def test_with_the_api_down_and_a_host_missing(lab, diagnose, secrets):
    lab.ssh("cp1", "systemctl kill --signal=CONT etcd; systemctl stop --no-block kube-apiserver")
    lab.ssh("cp1", "systemctl kill --signal=KILL kube-apiserver", check=False)
    lab.power("stop", "w1")
    _run, texts = diagnose(task_timeout="15s")
    said = ["1 of 2 hosts answered", "w1: not reached", "cp1: kube-apiserver: ", "Secrets were not all read"]
    assert [words for words in said if words not in texts["summary.txt"]] == []
    assert "hosts/cp1/kube-apiserver.log" in texts
    assert secrecy.found_in(texts, secrets) == []


def test_with_one_host_missing_and_the_other_hanging(lab, diagnose):
    lab.ssh("cp1", "cat > /opt/python; chmod 755 /opt/python", stdin="#!/bin/sh\nexec sleep 120\n")
    _run, texts = diagnose("--extra-vars", "ansible_python_interpreter=/opt/python", task_timeout="4s")
    assert "cp1: not reached: The deadline passed" in texts["summary.txt"]
    assert "0 of 2 hosts answered" in texts["summary.txt"]
    assert "ansible-core" in texts["versions.txt"]
