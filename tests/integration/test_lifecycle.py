"""Three control-plane hosts and two workers, from bare hosts to bare hosts."""

import json
import shutil
import time

import pytest
from benchkit.cluster import module_calls
from harness import mirrors, ports, secrecy, workloads
from harness.inspection import assert_as_portrayed, found, portrait, secrets_in
from harness.lab import FOLDER, OUTPUT, ROOT, eventually, restarted

LAB_OPTIONS = ()
SERVERS = ("cp1", "cp2", "cp3")
HOSTS = (*SERVERS, "w1", "w2")
OPERATORS_HOST = """
set -e
apt-get -qq update; apt-get -qq install -y --no-install-recommends iptables
iptables -A INPUT -i lo -j ACCEPT; iptables -A INPUT -i eth0 -j ACCEPT; iptables -A INPUT -i slipway0 -j ACCEPT
iptables -P INPUT DROP
mkdir -p /etc/containerd /opt/cni/bin /srv/volume
echo '# mine' > /etc/containerd/config.toml; echo mine > /opt/cni/bin/mine; echo precious > /srv/volume/data
"""
DUMP = "#!/bin/sh\nenv | grep -E '^(EGGO|SLIPWAY)_'\n"


@pytest.fixture(scope="module")
def bare(lab):
    lab.ssh("w2", "bash -s", stdin=OPERATORS_HOST)
    lab.ssh("w1", "echo 'Defaults umask=0077, umask_override' > /etc/sudoers.d/umask")
    lab.ssh("cp2", "echo 'Defaults umask=0027, umask_override' > /etc/sudoers.d/umask")
    lab.ssh("cp1", "rm -f /etc/resolv.conf; printf 'nameserver 127.0.0.53\\n' > /etc/resolv.conf")
    return {host: portrait(lab, host) for host in HOSTS}


def servers(lab):
    return [f"{lab.address(host)}:6443" for host in SERVERS]


def environments(report, kind):
    return {
        host["name"]: dict(line.split("=", 1) for line in hook["output"].splitlines())
        for host in report["hosts"]
        for task in host["tasks"]
        for hook in task.get("hooks", [])
        if hook["type"] == kind
    }


def test_bad_input_is_refused_all_at_once(lab, bare, tmp_path):
    (tmp_path / "dos.sh").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    lab.ssh("w1", "systemd-run --unit squatter python3 -m http.server 10250")
    hooks = [{"script": str(tmp_path / "dos.sh"), "schedule": "prejoin"}]
    wrong = {"pod_cdir": "x", "kubernetes_version": 1.30, "service_cidr": "172.30.0.0/16", "hooks": hooks}
    causes = [
        "slipway_pod_cdir is not a Slipway variable. The nearest is slipway_pod_cidr",
        "a full version in quotes",
        "slipway_service_cidr 172.30.0.0/16 overlaps the host's network 172.30.0.0/24",
        "w1: kubelet needs port 10250/tcp, but python3 listens there",
        "Windows line ends",
    ]
    lab.fail("site", saying=causes, **wrong)
    lab.ssh("w1", "systemctl stop squatter")
    lab.fail("site", "--inventory", "/dev/null", saying="The inventory has no control plane", output_dir=str(OUTPUT))
    lab.fail("site", "--limit", "cp1", saying="Run without --limit")


def test_a_wrong_checksum_is_refused(lab, tmp_path):
    bundle = mirrors.copy_of_releases(lab, tmp_path / "bundle")
    checksum = next(bundle.glob("**/runc.sha256sum"))
    checksum.unlink()
    checksum.write_text("0" * 64 + "  runc.amd64\n")
    cache = f"XDG_CACHE_HOME={tmp_path}"
    done = lab.run("env", cache, *lab.command("site", bundle=str(bundle))[2:], check=False)
    assert done.returncode
    assert "runc.amd64 has the wrong checksum" in done.stdout


def test_check_mode_on_bare_hosts_names_the_changes_and_makes_none(lab, bare):
    run = lab.play("site", "--check", "--diff")
    assert run.changed == set(HOSTS)
    assert "install kube-apiserver 1.34.3" in run.text
    assert "+++ after: /etc/systemd/system/kubelet.service" in run.output
    assert_as_portrayed(lab, bare)


def test_a_deadline_ends_a_fresh_deploy(lab, tmp_path_factory):
    script = tmp_path_factory.mktemp("hooks") / "dump it; $(x).sh"
    script.write_text(DUMP)
    kinds = ("cluster-prehook", "prehook", "posthook", "cluster-posthook")
    lab.set(hooks=[{"script": str(script), "type": kind, "operations": "deploy, cleanup"} for kind in kinds])
    run = lab.fail("site", "-vvv", "--diff", saying="Stopped by slipway_deadline (12 s)", deadline="12s")
    assert (run.report["run"]["outcome"], run.report["run"]["reason"]) == ("timed_out", "NodeDeadlineExceed")
    assert 12 <= run.report["run"]["seconds"] < 27
    verdicts = {(task["outcome"], task["reason"], task["parent"]) for task in run.tasks()}
    assert {
        ("not_started", "ParentNodeDeadlineExceed", "run"),
        ("succeeded", "NodeDeadlineNotExceed", None),
    } <= verdicts
    # The agents are services, which a fast machine has started by then.
    at_work = "pgrep -a '^(python|sftp|dd$|apt|dpkg)' | grep -v /usr/local/lib/slipway/"
    assert not any(found(host, at_work) for host in HOSTS)
    assert not secrets_in(run.output)


def test_the_next_run_completes_the_cluster_and_leaks_nothing(lab, tmp_path):
    words = ["--project-dir", ROOT, "--playbook", "site.yml", "--inventory", FOLDER / "inventory", "--ident", "job"]
    output = lab.run("ansible-runner", "run", tmp_path, *words, "--cmdline=-vvv --diff").stdout
    assert lab.ready_nodes() == set(HOSTS)
    artifacts = "".join(path.read_text() for path in (tmp_path / "artifacts").rglob("*") if path.is_file())
    reports = (OUTPUT / "report.json").read_text() + (OUTPUT / "report.html").read_text()
    assert '"artifact_data": {"slipway": {' in artifacts
    assert not secrets_in(output + artifacts + reports)
    assert secrets_in((OUTPUT / "admin.conf").read_text()), "the scan must be able to find a key"

    report = json.loads((OUTPUT / "report.json").read_text())
    seen = environments(report, "posthook")
    assert set(seen) == set(HOSTS)
    assert seen["w1"] == {
        "EGGO_CLUSTER_ID": "slipway",
        "EGGO_CLUSTER_API_ENDPOINT": f"{lab.address('cp1')}/6443",
        "EGGO_CLUSTER_CONFIG_DIR": "/etc/kubernetes",
        "EGGO_NODE_IP": lab.address("w1"),
        "EGGO_NODE_NAME": "w1",
        "EGGO_NODE_ARCH": "amd64",
        "EGGO_NODE_ROLE": "worker",
        "EGGO_HOOK_TYPE": "posthook",
        "EGGO_OPERATOR": "deploy",
        "SLIPWAY_API_URL": "https://127.0.0.1:6444",
    }
    assert seen["cp2"]["EGGO_NODE_ROLE"] == "master,etcd"
    assert len(environments(report, "cluster-posthook")) == 1


def test_pods_reach_each_other_by_service_name(lab):
    workloads.prove_pods(lab, "w1", "w2")
    assert lab.get("node", "cp1")["spec"]["taints"][0]["key"] == "node-role.kubernetes.io/control-plane"


def test_keys_stay_where_they_belong(lab):
    for host in ("w1", "w2"):
        keys = lab.ssh(host, "grep -rlsE 'PRIVATE KEY|secretbox|\"token\"' /etc/kubernetes /var/lib/slipway /home /tmp")
        assert sorted(keys.split()) == ["/etc/kubernetes/pki/kube-proxy.key", "/etc/kubernetes/pki/routes.key"]
    assert not lab.get("secrets", "--namespace=kube-system")["items"]
    lab.kubectl("create", "secret", "generic", "kept", "--from-literal=word=plaintext-marker")
    lab.kubectl("create", "configmap", "plain", "--from-literal=word=visible-marker")
    assert lab.ssh("cp1", "grep -rahoE '[a-z]{7,9}-marker' /var/lib/etcd | sort -u") == "visible-marker"
    assert lab.ssh("cp1", 'grep -c \'"name":"kept"\' /var/log/kubernetes/audit.log') != "0"


def test_only_the_listed_ports_are_open_and_no_other_user_reads_a_key(lab):
    ports.assert_as_listed(lab, "cp1", "w1")
    assert [secrecy.exposures(lab, host) for host in ("cp1", "w1")] == [[], []]


def test_hosts_keep_their_resolver_and_get_explicit_modes(lab):
    assert lab.ssh("cp1", "cat /etc/resolv.conf") == "nameserver 127.0.0.53"
    assert "127.0.0.53" not in lab.ssh("cp1", "cat /etc/coredns/Corefile /etc/kubernetes/resolv.conf")
    modes = "cd /etc/kubernetes; stat -c '%a %U' /usr/local/bin/kubelet . pki/ca.crt pki/routes.key"
    for host in ("w1", "cp2"):
        assert lab.ssh(host, modes).splitlines() == ["755 root", "755 root", "644 root", "600 root"]


def test_a_new_controller_changes_nothing(lab, tmp_path, monkeypatch):
    for name in ("TMPDIR", "ANSIBLE_LOCAL_TEMP"):
        monkeypatch.setenv(name, str(tmp_path))
    before = lab.pids(*HOSTS)
    shutil.rmtree(OUTPUT)
    calls = {host: module_calls(host) for host in ("w1", "w2")}
    run = lab.play("site")
    assert [module_calls(host) - earlier for host, earlier in calls.items()] == [1, 1]
    assert not run.changed
    assert len(run.output.splitlines()) <= 90
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not any("hooks" in task for task in run.tasks())
    assert not lab.play("site", "--check", "--diff", kubernetes_version="v1.34.3").changed
    compact = lab.run("env", "ANSIBLE_STDOUT_CALLBACK=slipway.k8s.progress", "ansible-playbook", "site.yml")
    assert "succeeded" in compact.stdout and len((compact.stdout + compact.stderr).splitlines()) <= 15
    assert lab.pids(*HOSTS) == before
    assert lab.get("secret", "kept")["data"]
    lab.fail(
        "site",
        saying="slipway_service_cidr cannot change from 10.96.0.0/16 to 10.97.0.0/16",
        service_cidr="10.97.0.0/16",
    )


def test_drift_is_named_and_repaired_where_it_is(lab):
    before = lab.pids(*HOSTS)
    lab.ssh("w1", "rm /etc/systemd/system/kube-proxy.service")
    lab.ssh("w2", "sed -i 's/Webhook/AlwaysAllow/' /var/lib/kubelet/config.yaml; systemctl restart kubelet")
    lab.ssh("cp1", "systemctl stop kube-scheduler")
    check = lab.play("site", "--check", "--diff")
    assert check.changed == {"cp1", "w1", "w2"}
    assert '+    "mode": "Webhook"' in check.output
    assert "start kube-scheduler" in check.text
    assert lab.ssh("cp1", "systemctl is-active kube-scheduler", check=False) == "inactive"
    assert lab.play("site").changed == {"cp1", "w1", "w2"}
    assert restarted(before, lab.pids(*HOSTS)) == {("w2", "kubelet"), ("cp1", "kube-scheduler")}
    assert lab.ssh("w1", "systemctl is-enabled kube-proxy") == "enabled"
    assert "Webhook" in lab.ssh("w2", "cat /var/lib/kubelet/config.yaml")


def test_a_new_flag_and_name_roll_while_a_client_is_answered(lab):
    before = lab.pids(*HOSTS)
    lab.set(apiserver_args={"event-ttl": "2h"}, api_sans=["api.example.test"])
    with workloads.writing(servers(lab), "roll") as written:
        run = lab.play("site")
    assert not written["failed"]
    workloads.assert_none_lost(lab, written)
    assert restarted(before, lab.pids(*HOSTS)) >= {(host, "kube-apiserver") for host in SERVERS}
    turns = sorted(
        (t["start"], t["start"] + t["seconds"])
        for t in run.tasks()
        if t["phase"] == "control_plane" and t["outcome"] != "skipped"
    )
    assert len(turns) == 3
    assert turns[0][1] <= turns[1][0] and turns[1][1] <= turns[2][0]
    for host in SERVERS:
        assert lab.kubectl("get", "--raw=/readyz", "--tls-server-name=api.example.test", server=host) == "ok"


def test_an_invalid_flag_is_rolled_back_on_the_first_host(lab):
    before = lab.pids(*HOSTS)
    causes = ["unknown flag: --no-such-flag", "kube-apiserver was rolled back to its previous files and is healthy"]
    lab.fail("site", saying=causes, apiserver_args={"no-such-flag": "1"})
    assert {host for host, _unit in restarted(before, lab.pids(*HOSTS))} == {"cp1"}
    assert lab.kubectl("get", "--raw=/readyz", server="cp1") == "ok"
    assert json.loads(lab.ssh("cp1", "cat /var/lib/slipway/lease.json"))["released"]
    assert not lab.play("site").changed


def test_the_cluster_serves_without_its_first_host(lab):
    before = lab.pids("cp2", "cp3")
    lab.power("stop", "cp1")
    stopped = time.monotonic()
    lab.fail(
        "site",
        saying="etcd is due for a restart, but cannot spare a member while cp1 is down",
        etcd_args={"snapshot-count": 5000},
    )
    assert not lab.fail("site", saying="cp1: unreachable").changed
    assert not any(unit == "etcd" for _host, unit in restarted(before, lab.pids("cp2", "cp3")))
    # Longer than a node may stay silent.
    eventually(lambda: "cp1" not in lab.ready_nodes() and time.monotonic() > stopped + 60, "cp1 is missed")
    assert lab.ready_nodes() == set(HOSTS) - {"cp1"}
    workloads.reaches(lab, "client", "server")
    dns = lab.get("endpointslice", "kube-dns-hosts", "--namespace=kube-system")["endpoints"]
    assert [each["conditions"]["ready"] for each in dns] == [False, True, True]


def test_the_cluster_returns_after_every_host_has_rebooted(lab):
    lab.power("stop", *HOSTS[1:])
    lab.power("start", *reversed(HOSTS))
    eventually(
        lambda: lab.get("pod", "server")["status"]["containerStatuses"][0]["restartCount"], "the pod restarts", 240
    )
    eventually(lambda: lab.ready_nodes() == set(HOSTS), "all nodes are Ready")
    workloads.reaches(lab, "client", "server")
    lab.ssh("w2", "bash -s", stdin=OPERATORS_HOST.split("\n", 3)[3].split("mkdir")[0])


def test_a_member_that_is_down_is_repaired_before_etcd_rolls(lab):
    lab.ssh("cp3", "systemctl stop etcd")
    lab.set(etcd_args={"snapshot-count": 5000})
    with workloads.writing(servers(lab), "etcd") as written:
        run = lab.play("site")
    workloads.assert_none_lost(lab, written)
    starts = {
        h: t["start"] for h in SERVERS for t in run.tasks(h) if t["phase"] == "etcd" and t["outcome"] != "skipped"
    }
    assert sorted(starts, key=starts.get) == ["cp3", "cp1", "cp2"]
    assert all("--snapshot-count=5000" in lab.ssh(host, "pgrep -ax etcd") for host in SERVERS)


def test_cleanup_returns_the_hosts_to_bare(lab, bare):
    volume = "/var/lib/kubelet/pods/some-pod/volumes/data"
    lab.ssh("w2", f"mkdir -p {volume}; mount --bind /srv/volume {volume}")
    lab.ssh("w2", f"systemd-run --unit holder --working-directory {volume} sleep 600")
    lab.fail("cleanup", saying="slipway_confirm=slipway")
    lab.power("cut", "w1")
    run = lab.fail("cleanup", saying=["w1: not reached", "w2: clean: left behind", volume], confirm="slipway")
    assert run.report["run"]["counts"]["ignore"] >= 2
    assert environments(run.report, "posthook")["cp1"]["EGGO_OPERATOR"] == "cleanup"
    assert lab.ssh("w2", "cat /srv/volume/data") == "precious"
    lab.power("heal", "w1")
    lab.ssh("w2", "systemctl stop holder")
    lab.play("cleanup", confirm="slipway")
    assert_as_portrayed(lab, bare)
    assert not lab.play("cleanup", confirm="slipway").changed


@pytest.mark.full
def test_the_same_hosts_take_a_new_cluster(lab):
    lab.arrange(masters=["cp2"], kube_node=["cp2"])
    lab.set(**{name.removeprefix("slipway_"): None for name in lab.variables})
    lab.play("site")
    assert lab.ready_nodes() == {"cp2"}
    workloads.prove_pods(lab, "cp2", "cp2")
