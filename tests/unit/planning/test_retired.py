"""Flags, feature gates and proxy modes that the version or the host cannot take."""

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import retired_flags
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.specs import host_specs
from benchkit.surveys import Site
from unit.planning.sites import deployed, refusal, refusals, restarts


def on(kubernetes, **variables):
    """A new cluster."""
    return Site.of(1, 2, kubernetes_version=kubernetes, containerd_version="2.3.4", **variables)


def test_an_upgrade_is_refused_for_a_flag_that_worked_until_then():
    site = on("1.34.3", kubelet_args={"pod_infra_container_image": "pause"}).run()
    assert refusal(site, kubernetes_version="1.35.0") == (
        "cp1, w1, w2: kubelet 1.35.0 no longer has --pod-infra-container-image. Take it out of slipway_kubelet_args. "
        "The image is set by slipway_pause_image."
    )
    assert site.plan(kubernetes_version="1.35.0", kubelet_args={"pod-infra-container-image": None}).host_steps


def test_an_operation_that_does_not_upgrade_goes_by_the_version_that_runs():
    site = on("1.34.3", kubelet_args={"pod-infra-container-image": "pause"}).run()
    assert site.add("w3", "worker").plan("join", nodes="w3", kubernetes_version="1.35.0").host_steps["w3"]


@pytest.mark.parametrize(
    ("last", "first", "variables", "cause"),
    [
        ("1.32.9", "1.33.0", {"apiserver_args": {"--cloud-provider": "external"}}, "no longer has --cloud-provider."),
        ("1.36.9", "1.37.0", {"kubelet_args": {"containerd": "/a.sock"}}, "no longer has --containerd."),
        ("1.36.9", "1.40.0", {"controller_manager_args": {"concurrent-service-syncs": 2}}, "--concurrent-service-"),
        (
            "1.35.9",
            "1.36.0",
            {"apiserver_args": {"runtime-config": "api/beta=true, scheduling.k8s.io/v1alpha1=false"}},
            "no longer has --runtime-config=scheduling.k8s.io/v1alpha1.",
        ),
        (
            "1.35.9",
            "1.36.0",
            {"scheduler_args": {"feature-gates": "A=true,kube:TopologyAwareHints=true"}},
            "no longer has the feature gate TopologyAwareHints. Take it out of slipway_scheduler_args.",
        ),
        (
            "1.35.9",
            "1.36.0",
            {"kube_proxy_config": {"featureGates": {"TopologyAwareHints": True}}},
            "no longer has the feature gate TopologyAwareHints. Take it out of slipway_kube_proxy_config.",
        ),
        (
            "1.34.9",
            "1.35.0",
            {"kubelet_config": {"featureGates": {"ExecProbeTimeout": False}}},
            "does not let the feature gate ExecProbeTimeout be false. Take it out of slipway_kubelet_config.",
        ),
        (
            "1.35.9",
            "1.36.0",
            {"kubelet_args": {"feature_gates": ["GitRepoVolumeDriver=True"]}},
            "does not let the feature gate GitRepoVolumeDriver be true. Take it out of slipway_kubelet_args.",
        ),
    ],
)
def test_it_is_refused_from_the_series_that_retired_it(last, first, variables, cause):
    assert on(last).plan(**variables).host_steps
    assert cause in refusal(on(first), **variables)


@pytest.mark.parametrize(
    "variables",
    [
        {"kubelet_config": {"featureGates": {"ImageVolume": True, "MemoryManager": None, "Unheard": False}}},
        {
            "kubelet_config": {"featureGates": {"ImageVolume": False}},
            "kubelet_args": {"feature-gates": "ImageVolume=1"},
        },
        {"apiserver_args": {"emulated-version": "kube=1.35", "feature-gates": {"ImageVolume": False}}},
        {"controller_manager_args": {"cloud-provider": "external"}},
        {"kube_proxy_args": {"feature-gates": "TopologyAwareHints=true"}},
        {"etcd_args": {"feature-gates": "MemoryManager=true"}},
    ],
)
def test_what_the_program_would_start_with_passes(variables):
    assert on("1.36.0").plan(**variables).host_steps


def test_emulation_does_not_bring_a_removed_gate_back():
    given = {"emulated-version": "1.35", "feature-gates": {"MemoryManager": True}}
    assert "no longer has the feature gate MemoryManager" in refusal(on("1.36.0"), apiserver_args=given)


@pytest.mark.parametrize(
    ("last", "first", "given", "cause"),
    [
        ("3.5.33", "3.6.14", {"enable-v2": False}, "`etcdutl check v2store`"),
        ("3.5.33", "3.6.14", {"v2-deprecation": "not-yet"}, "no longer has --v2-deprecation=not-yet."),
        ("3.6.14", "3.7.1", {"experimental-initial-corrupt-check": True}, "--experimental-initial-corrupt-check."),
    ],
)
def test_etcd_is_not_raised_with_a_flag_that_it_has_lost(last, first, given, cause):
    site = Site.of(3, 0, etcd_version=last, etcd_args=given).run()
    assert cause in refusal(site, etcd_version=first)
    assert site.plan(etcd_version=first, etcd_args={"v2-deprecation": "write-only"}).host_steps


def test_all_are_named_at_once_and_only_for_hosts_that_run_the_program():
    site = Site.of(1, 1).add("w2", "worker", kubelet_args={"network-plugin": "cni", "logtostderr": True})
    found = refusals(site, scheduler_args={"port": 0})
    assert [each.partition(":")[0] for each in found] == ["cp1", "w2", "w2"]


@pytest.mark.parametrize("kubernetes", ["1.32.0", "1.37.0"])
@pytest.mark.parametrize("etcd", ["3.5.0", "3.7.0"])
def test_slipway_itself_gives_no_retired_flag(kubernetes, etcd):
    plan = on(kubernetes, etcd_version=etcd).plan()
    slices = host_specs.slices(plan.cluster, plan.cluster.hosts["cp1"], Site().controller)
    programs = [each for part in slices for each in part.components if each.name in retired_flags.FLAGS]
    assert {each.name for each in programs} == set(retired_flags.FLAGS)
    for each in programs:
        names = [word.removeprefix("--").partition("=")[0] for word in each.unit.commands[0][1:]]
        assert not [name for name in names if retired_flags.lists(retired_flags.FLAGS[each.name], name, each.version)]


def with_kernel(site, major, minor):
    site.change_facts("w1", kernel_version=[major, minor], kernel_release=f"{major}.{minor}.0-1")
    return site


def test_the_nftables_mode_needs_its_kernel():
    site = with_kernel(deployed(), 5, 12)
    assert refusal(site, proxy_mode="nftables") == (
        "w1: kube-proxy's nftables mode needs Linux 5.13 or later, not 5.12.0-1. Install a newer kernel, or set "
        "slipway_proxy_mode to iptables."
    )
    assert "set mode in slipway_kube_proxy_config" in refusal(site, kube_proxy_config={"mode": "nftables"})
    assert "w1" not in restarts(site.plan(proxy_mode="nftables", kube_proxy_config={"mode": "iptables"}))
    assert "kube-proxy" in restarts(with_kernel(site, 5, 13).plan(proxy_mode="nftables"))["w1"]


def test_a_proxy_that_runs_on_an_old_kernel_is_left_alone_until_an_upgrade():
    site = with_kernel(on("1.32.9", proxy_mode="nftables").run(), 4, 18)
    assert not site.plan().host_steps
    assert "needs Linux 5.13" in refusal(site, kubernetes_version="1.33.4")


@pytest.mark.parametrize(
    ("version", "mode", "is_warned"), [("1.34.3", "ipvs", False), ("1.35.0", "ipvs", True), ("1.35.0", None, False)]
)
def test_ipvs_gets_a_warning_once_it_is_deprecated(version, mode, is_warned):
    warnings = on(version).plan(kube_proxy_config={"mode": mode}).warnings
    assert any("deprecated kube-proxy's ipvs mode" in each for each in warnings) == is_warned
