"""crun through its RuntimeClass, containerd's settings, and sysctls. Hosts share a kernel, so only those of `net`."""

import tomllib

import pytest
from harness import rpms, workloads
from harness.inspection import existing
from harness.lab import eventually, restarted
from labkit import debian

pytestmark = pytest.mark.full

LAB_OPTIONS = ("--control-plane", "1", "--workers", "1", "--etcd", "1")
GROUPS = {"control_plane": ["cp1"], "worker": ["cp1", "w1"], "etcd": ["etcd1"]}
HOSTS = ("cp1", "w1", "etcd1")
KEEPALIVE, PORTS = "net.ipv4.tcp_keepalive_time", "net.ipv4.ip_local_port_range"
SYSCTLS = {KEEPALIVE: 601, PORTS: [33000, 60000], "net.ipv4.ip_forward": True}
# By its name in containerd 2, whichever the lab has.
CONFIG = {"plugins": {"io.containerd.cri.v1.runtime": {"max_container_log_line_size": 100}}}
CRUN = {"crun": {"binary": "/usr/bin/crun"}}
LABEL = "runtime.slipway.k8s/crun"
THEIRS = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "theirs"}, "handler": "runc"}


def sysctls(lab, *hosts):
    return {host: lab.ssh(host, f"sysctl -n {KEEPALIVE} {PORTS}").split() for host in hosts or HOSTS}


def give_w1(lab, classes):
    lab.entries["w1"]["slipway_runtime_classes"] = classes
    lab.arrange(**GROUPS)


def published(lab):
    """The classes, and the nodes with crun's label."""
    found = lab.get("runtimeclasses"), lab.get("nodes", f"--selector={LABEL}")
    return [sorted(item["metadata"]["name"] for item in each["items"]) for each in found]


@pytest.fixture(scope="module")
def before(lab):
    """The sysctls of the bare hosts. The cluster is then deployed with those, and gets the rest while it runs."""
    bare = sysctls(lab)
    lab.arrange(**GROUPS)
    lab.set(sysctls=SYSCTLS)
    lab.play("site")
    return bare


def test_a_pod_runs_under_crun_on_the_node_that_has_it(lab, before):
    workloads.apply(lab, THEIRS)
    give_w1(lab, {**CRUN, "theirs": {"binary": "runc"}})
    typo = {"plugins": {"io.containerd.cri.v1.runtime": {"max_container_log_size": 100}}}
    refusals = ["has no program /usr/bin/crun", "max_container_log_line_size", "has the handler runc"]
    refusals += ["net.ipv4.nothing, which the kernel", "has no_such_module, which the kernel"]
    bad = {"containerd_config": typo, "sysctls": {"net.ipv4.nothing": 1}}
    lab.entries["etcd1"]["slipway_kernel_modules"] = ["no_such_module"]
    lab.arrange(**GROUPS)
    assert not lab.fail("site", "--check", saying=refusals, **bad).changed
    del lab.entries["etcd1"]["slipway_kernel_modules"]

    debs = ",".join(map(str, rpms.debs_for(debian.fetch() / "root", "crun").glob("*.deb")))
    give_w1(lab, CRUN)
    lab.set(containerd_config=CONFIG, software=[{"type": "pkg", "name": debs, "roles": ["worker"]}])
    foreseen = lab.play("site", "--check", "--diff").output
    assert '+BinaryName = "/usr/bin/crun"' in foreseen and "+++ after: RuntimeClass crun" in foreseen
    lab.play("site")
    assert published(lab) == [["crun", "theirs"], ["w1"]]

    spec = workloads.pod_spec(runtimeClassName="crun")
    spec["containers"][0]["command"] = ["sh", "-c", "printf '%0150d\\n' 1; exec sleep 9999"]
    workloads.apply(lab, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "boxed"}, "spec": spec})
    eventually(lambda: lab.get("pod", "boxed")["status"]["phase"] == "Running", "the pod runs", 40)
    pod = lab.get("pod", "boxed")
    assert (pod["spec"]["nodeName"], pod["spec"]["nodeSelector"]) == ("w1", {LABEL: "true"})
    container = pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
    assert '"status": "running"' in lab.ssh("w1", f"crun --root /run/containerd/runc/k8s.io state {container}")
    # containerd has cut the line at the configured size.
    assert f"stdout P {'0' * 100}\n" in lab.ssh("w1", "cat /var/log/pods/default_boxed_*/main/0.log")


def test_a_second_run_and_one_without_the_variables_change_nothing(lab, before):
    assert sysctls(lab) == {host: ["601", "33000", "60000"] for host in HOSTS}
    assert not lab.play("site").changed
    give_w1(lab, None)
    lab.set(sysctls=None, containerd_config=None)
    run = lab.play("site")
    assert not run.changed
    for name in ("sysctls", "containerd_config", "runtime_classes"):
        assert f"slipway_{name} is not set, so it stays" in run.text


def test_a_handler_in_use_is_not_removed_by_any_run(lab, before):
    lab.fail("site", saying="these pods use it there: default/boxed", runtime_classes={})
    lab.play("site", "--limit", "cp1", runtime_classes={})
    assert published(lab) == [["crun", "theirs"], ["w1"]]


def test_a_node_is_not_labelled_while_tags_keep_the_handler_from_it(lab, before):
    run = lab.play("site", "--tags", "addons", "--limit", "cp1", runtime_classes=CRUN)
    assert "Left pending by the tags" in run.text
    assert published(lab) == [["crun", "theirs"], ["w1"]]


def test_bad_values_are_rolled_back(lab, before):
    pids, values = lab.pids(*HOSTS), sysctls(lab)
    saying = ["the kernel rejects net.ipv4.ip_default_ttl = 999: Invalid argument", "kernel was rolled back"]
    lab.fail("site", saying=saying, sysctls={KEEPALIVE: 602, "net.ipv4.ip_default_ttl": 999})
    assert (sysctls(lab), restarted(pids, lab.pids(*HOSTS))) == (values, set())
    unknown = {"plugins": {"io.containerd.cri.v1.images": {"snapshotter": "nothing"}}}
    lab.fail("site", saying="containerd was rolled back", containerd_config=unknown)
    assert len([host for host, unit in restarted(pids, lab.pids(*HOSTS)) if unit == "containerd"]) == 1


def test_members_take_a_sysctl_in_turn_after_the_canary(lab, before):
    pids = lab.pids(*HOSTS)
    for seconds in ("603", "601"):
        lab.play("site", sysctls={**SYSCTLS, KEEPALIVE: seconds})
        assert sysctls(lab) == {host: [seconds, "33000", "60000"] for host in HOSTS}
    assert {unit for _host, unit in restarted(pids, lab.pids(*HOSTS))} <= {"slipway-kernel"}
    times = [
        int(lab.ssh(host, "date -r /etc/sysctl.d/zz-slipway-inventory.conf +%s%N")) for host in ("w1", "cp1", "etcd1")
    ]
    assert times == sorted(times)


def test_sysctls_last_over_a_reboot_and_win_over_other_files(lab, before):
    lab.ssh("etcd1", f"echo '{KEEPALIVE} = 5' | tee /etc/sysctl.d/99-base.conf /etc/sysctl.d/zzz.conf")
    lab.power("reboot", "etcd1")
    eventually(lambda: lab.ssh("etcd1", "systemctl is-active etcd"), "etcd is back", 60)
    assert sysctls(lab, "etcd1") == {"etcd1": ["601", "33000", "60000"]}
    lab.ssh("etcd1", "rm /etc/sysctl.d/99-base.conf /etc/sysctl.d/zzz.conf")
    eventually(lambda: lab.kubectl("get", "--raw=/readyz") == "ok", "the API is back", 60)


def test_switching_off_undoes_all_but_what_is_anothers(lab, before):
    lab.kubectl("delete", "pod", "boxed", "--ignore-not-found")
    lab.set(sysctls=False, containerd_config={}, runtime_classes={})
    del lab.entries["w1"]["slipway_runtime_classes"]
    lab.arrange(**GROUPS)
    lab.play("site")
    assert (sysctls(lab), published(lab)) == (before, [["theirs"], []])
    assert lab.ssh("w1", "sysctl -n net.ipv4.ip_forward") == "1"
    text = lab.ssh("w1", "cat /etc/containerd/config.toml")
    assert tomllib.loads(text) and "crun" not in text and "log_line" not in text
    left = ("/etc/sysctl.d/*inventory*", "/etc/systemd/system/slipway-kernel*", "/var/lib/slipway/sysctls-before")
    assert not [path for host in HOSTS for path in existing(lab, host, *left, "/etc/slipway/*.kept")]
