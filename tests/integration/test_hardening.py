"""slipway_hardening on a live cluster, as kube-bench judges it."""

import functools
import re

import pytest
import yaml
from harness import kube_bench, workloads
from harness.inspection import existing
from harness.kube_bench import BENCHMARK, TARGETS
from harness.lab import ROOT

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1")


@pytest.fixture(scope="module")
def configuration(lab, tmp_path_factory):
    return kube_bench.install(lab, tmp_path_factory.mktemp("kube-bench"))


@pytest.fixture(scope="module")
def bench(lab, configuration):
    lab.arrange(control_plane=["cp1"], worker=["cp1", "w1"])
    lab.play("site")
    return functools.partial(kube_bench.run, lab)


def test_the_configuration_changes_no_demand(configuration):
    release = kube_bench.release()

    def demands(path):
        checks = (check for group in yaml.safe_load(path.read_text())["groups"] for check in group["checks"])
        return [{key: value for key, value in check.items() if not key.startswith("audit")} for check in checks]

    for name in ("master", "etcd", "controlplane", "node", "policies"):
        assert demands(configuration / BENCHMARK / f"{name}.yaml") == demands(release / f"cfg/{BENCHMARK}/{name}.yaml")


def test_by_default_only_extended_tokens_fail(bench):
    assert [bench(host)["FAIL"] for host in TARGETS] == [{"1.2.30"}, set()]


def test_under_cis_nothing_fails_and_the_manual_has_each_warning(lab, bench):
    assert (
        "+  --service-account-extend-token-expiration=false"
        in lab.play("site", "--check", "--diff", hardening="cis").output
    )
    lab.play("site", hardening="cis")
    results = [bench(host) for host in TARGETS]
    assert [each["FAIL"] for each in results] == [set(), set()]
    rows = re.findall(r"(?m)^\| ([\d., *]+) \|", (ROOT / "docs/hardening.md").read_text())
    listed = {number for row in rows for number in row.split(", ")}
    warned = results[0]["WARN"] | results[1]["WARN"]
    assert not {number for number in warned if not listed & {number, f"{number.rpartition('.')[0]}.*"}}


def test_pods_work_under_a_seccomp_filter(lab, bench):
    lab.kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce=baseline")
    workloads.prove_pods(lab, "cp1", "w1")
    assert "Seccomp:\t2" in lab.kubectl("exec", "server", "--", "cat", "/proc/1/status")


def test_the_check_of_the_authorizers_can_fail(lab, bench):
    path = "/var/lib/slipway/revocations/authorization.json"
    lab.ssh("cp1", f"systemctl stop slipway-revocations; cp {path} /root/saved; echo 'type: AlwaysAllow' > {path}")
    failed = bench("cp1")["FAIL"]
    lab.ssh("cp1", f"cp /root/saved {path}; systemctl start slipway-revocations")
    assert failed >= {"1.2.6", "1.2.7", "1.2.8"}


def test_it_stays_until_it_is_switched_off(lab, bench):
    assert not lab.play("site", hardening="cis").changed
    unset = lab.play("site")
    assert not unset.changed and "slipway_hardening is not set, so it stays as it is" in unset.text
    lab.play("site", hardening=False)
    assert bench("cp1")["FAIL"] == {"1.2.30"}
    assert not existing(lab, "w1", "/etc/slipway/*.kept", "/etc/sysctl.d/*kubelet*")
    assert "slipway_hardening" not in lab.play("site", "--check").text
