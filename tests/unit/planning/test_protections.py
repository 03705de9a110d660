"""No key reaches sudo's log, and a forgotten variable drops no protection."""

import pytest
from benchkit.surveys import Site
from unit.planning.sites import deployed, on_controller, refusal, restarts


@pytest.mark.parametrize(
    ("variable", "value", "named", "unit"),
    [
        ("apiserver_args", {"anonymous-auth": False}, "--anonymous-auth", "kube-apiserver"),
        ("apiserver_args", {"enable_admission_plugins": "AlwaysPullImages"}, "admission-plugins", "kube-apiserver"),
        ("apiserver_args", {"tls-min-version": "VersionTLS13"}, "--tls-min-version", "kube-apiserver"),
        ("apiserver_args", {"allow-privileged": False}, "--allow-privileged", "kube-apiserver"),
        ("apiserver_args", {"audit-log-maxage": 365}, "--audit-log-maxage", "kube-apiserver"),
        ("apiserver_args", {"authorization-mode": "Webhook,Node,RBAC"}, "--authorization-mode", "kube-apiserver"),
        ("etcd_args", {"quota-backend-bytes": 8 << 30}, "--quota-backend-bytes", "etcd"),
        ("scheduler_args", {"tls-min-version": "VersionTLS13"}, "--tls-min-version", "kube-scheduler"),
        ("kube_proxy_config", {"nodePortAddresses": ["10.0.0.0/8"]}, "nodePortAddresses", "kube-proxy"),
        ("kubelet_args", {"seccomp-default": True}, "--seccomp-default", "kubelet"),
        ("kubelet_config", {"seccompDefault": True, "podPidsLimit": 99}, "podPidsLimit, seccompDefault", "kubelet"),
    ],
)
def test_only_a_value_drops_a_protection(variable, value, named, unit):
    site = Site.of(1, 0).run(**{variable: value})
    assert not site.plan(**{variable: value}).host_steps
    assert f"{named}, but slipway_{variable} is not set" in refusal(site)
    assert restarts(site.plan(**{variable: {}})) == {"cp1": {unit}}
    assert not site.run(**{variable: {}}).plan().host_steps


def test_any_other_flag_goes_with_its_variable():
    site = Site.of(1, 0).run(
        apiserver_args={"event-ttl": "2h"}, kubelet_config={"maxPods": 50, "seccompDefault": False}
    )
    assert restarts(site.plan()) == {"cp1": {"kube-apiserver", "kubelet"}}


@pytest.mark.parametrize("stream", ["input", "output"])
@pytest.mark.parametrize("operation", ["site", "delete", "cleanup", "backup"])
def test_a_control_plane_host_whose_sudo_records_is_refused(operation, stream):
    site = on_controller(deployed(), backup_file="/backups")
    variables = {"nodes": "w1", "confirm": "slipway", "backup_passphrase": "open sesame"}
    assert site.plan(operation, **variables)
    site.change_facts("cp2", sudo_records=[stream])
    assert refusal(site, operation, **variables).startswith(f"cp2: sudo records the {stream} of commands")


def test_a_worker_is_refused_only_if_a_secret_could_be_recorded():
    site = deployed().add("w3", "worker")
    site.change_facts("w1", sudo_records=["input", "output"])
    site.change_facts("w3", sudo_records=["output"])
    assert site.plan().host_steps.keys() == {"w3"}
    assert site.plan("delete", nodes="w1").leaving
    site.change_facts("w3", sudo_records=["input"])
    assert refusal(site).startswith("w3: sudo records the input")


def test_status_and_bundle_carry_no_key():
    site = deployed()
    site.change_facts("cp1", sudo_records=["input", "output"])
    assert site.plan("status").status and site.plan("bundle").cluster_steps
