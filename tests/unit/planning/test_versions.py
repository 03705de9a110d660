from datetime import UTC, datetime

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import version_table
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.software import Piece
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Artifact
from benchkit.surveys import Site
from unit.planning.sites import (
    EVERYONE,
    SERVERS,
    arguments,
    deployed,
    having,
    on_controller,
    refusal,
    restarts,
    versions,
)

RELEASED = {"kubernetes": "1.34.3", "etcd": "3.5.26", "containerd": "1.7.29", "runc": "1.3.3", "coredns": "1.12.1"}
OLD_PAUSE, NEW_PAUSE = "registry.k8s.io/pause:3.10", "registry.k8s.io/pause:3.10.2"
OWN_RUNTIME = {"runtime_endpoint": "unix:///run/crio/crio.sock"}
LOGIN = {"registries": {"registry.example": {"username": "puller", "password": "secret"}}}


def as_released(**variables):
    """A cluster with the defaults of Slipway 0.1.0, whose record noted neither CoreDNS nor the pause image."""
    site = Site.of(**{f"{project}_version": each for project, each in RELEASED.items()}, pause_image=OLD_PAUSE)
    site.variables.update(variables)
    site.run()
    site.variables = variables
    for name in SERVERS:
        site.change(name, identity={key: each for key, each in site.surveys[name].identity.items() if key != "kept"})
    return site


def loading(site, *images):
    piece = Piece("image", "/var/lib/slipway/images/one.tar", Artifact("/images/one.tar", "0" * 64), images)
    return on_controller(site, payload={name: [piece] for name in site.surveys})


def on_old_runtime(containerd="1.7.29"):
    return deployed(kubernetes_version="1.35.2", containerd_version=containerd)


def warned(plan, words):
    return [warning for warning in plan.warnings if words in warning]


def sent(plan, host):
    return {release[0] for release in arguments(plan, host, "binaries")["programs"].values()}


def test_a_new_cluster_gets_versions_that_go_together_and_have_not_ended():
    plan = on_controller(Site.of(), now=datetime(2026, 12, 31, tzinfo=UTC)).plan()
    chosen = {project: version_table.minor(plan.cluster.versions[project]) for project in RELEASED}
    assert (chosen["kubernetes"], chosen["etcd"], chosen["containerd"]) == ((1, 36), (3, 6), (2, 3))
    assert (plan.cluster.pause_image, plan.warnings) == (NEW_PAUSE, [])


@pytest.mark.parametrize("variables", [{}, {"dns_mode": "pod"}, OWN_RUNTIME])
def test_a_cluster_of_the_last_release_keeps_every_version(variables):
    site = as_released(**variables)
    plan = site.plan()
    assert having(plan, "binaries") == []
    # A backup's manifest also names the defaults of programs that the cluster does not use.
    assert set().union(*restarts(plan).values()) == ({"backup-schedule"} if variables is OWN_RUNTIME else set())
    for each in (plan, site.apply(plan).add("w3", "worker").plan("join", nodes="w3")):
        assert (each.cluster.versions["coredns"], each.cluster.pause_image) == ("1.12.1", OLD_PAUSE)


@pytest.mark.parametrize("variables", [{"dns_mode": "pod"}, {"dns_mode": "pod", **OWN_RUNTIME}])
def test_what_no_ledger_holds_stays_when_its_variable_is_gone(variables):
    site = Site.of(**variables).run().run(coredns_version="1.15.1", pause_image="near/pause:9")
    plan = site.plan()
    assert (plan.cluster.versions["coredns"], plan.cluster.pause_image, plan.host_steps) == (
        "1.15.1",
        "near/pause:9",
        {},
    )
    assert site.plan("join", nodes="w1", coredns_version="1.16.0").cluster.versions["coredns"] == "1.15.1"


def test_a_pause_image_that_no_node_took_is_forgotten():
    site = deployed()
    for name in SERVERS:
        record = site.surveys[name].identity
        site.change(name, identity={**record, "kept": {**record["kept"], "pause_image": "typo/pause:1"}})
    assert site.plan().cluster.pause_image == NEW_PAUSE


def test_an_old_bundle_deploys_what_it_holds():
    site = on_controller(Site.of(dns_mode="pod"), held_versions={name: [each] for name, each in RELEASED.items()})
    cluster = loading(site, OLD_PAUSE).plan().cluster
    assert (RELEASED.items() <= cluster.versions.items(), cluster.pause_image) == (True, OLD_PAUSE)


def test_so_does_one_whose_versions_do_not_go_together():
    plan = on_controller(Site.of(), held_versions={"kubernetes": ["1.36.1"], "containerd": ["1.7.29"]}).plan()
    assert warned(plan, "Kubernetes 1.36.1 needs containerd 2.2.0 or later")


@pytest.mark.parametrize(
    ("held", "chosen"),
    [(["1.33.4", "1.34.10", "1.34.9"], "1.34.10"), (["1.35.1", "1.37.0"], "1.35.1"), (["1.37.2", "1.37.1"], "1.37.1")],
)
def test_of_a_folder_with_many_versions_the_one_nearest_the_default(held, chosen):
    assert on_controller(Site.of(), held_versions={"kubernetes": held}).plan().cluster.versions["kubernetes"] == chosen


def test_loaded_images_choose_the_pause_image_and_the_dns_in_pods():
    site = loading(Site.of(dns_mode="pod"), OLD_PAUSE, "registry.k8s.io/coredns/coredns:v1.12.1", f"{OLD_PAUSE}-rc")
    assert (site.plan().cluster.versions["coredns"], site.plan().cluster.pause_image) == ("1.12.1", OLD_PAUSE)


def test_a_new_node_is_not_left_without_the_pause_image_by_a_newer_bundle():
    site = loading(as_released(bundle="new.tar"), NEW_PAUSE)
    assert site.plan().cluster.pause_image == OLD_PAUSE
    site = loading(site.add("w3", "worker"), NEW_PAUSE)
    assert refusal(site).startswith(f"w3: the cluster's pause image is {OLD_PAUSE}, but slipway_bundle holds")
    assert site.plan(pause_image=NEW_PAUSE).cluster.pause_image == NEW_PAUSE


def test_the_default_kubernetes_is_one_that_the_hubs_and_a_named_runtime_support():
    plan = Site.of().add("w1", "yurt_edge").plan()
    assert (plan.cluster.versions["kubernetes"][:5], warned(plan, "OpenYurt")) == ("1.34.", [])
    assert Site.of(containerd_version="1.7.34").plan().cluster.versions["kubernetes"][:5] == "1.35."
    assert warned(
        deployed().add("w1", "yurt_edge").plan(), "OpenYurt certifies yurthub 1.7.0 only up to Kubernetes 1.34"
    )


@pytest.mark.parametrize(
    ("old", "new"), [("1.7.29", "2.3.4"), ("2.0.5", "2.3.4"), ("2.1.4", "2.2.7"), ("2.2.1", "2.2.1")]
)
def test_raising_kubernetes_brings_the_runtime_along_by_a_safe_step(old, new):
    site = on_old_runtime(old)
    plan = site.plan(kubernetes_version="1.36.1")
    assert (plan.warnings, having(plan, "drain")) == ([], EVERYONE)
    assert versions(site.apply(plan), "containerd") == dict.fromkeys(EVERYONE, new)


def test_it_does_so_too_when_the_run_was_cut_short_after_the_api_servers():
    site = on_old_runtime()
    for name in SERVERS:
        for program in ("kube-apiserver", "kube-controller-manager", "kube-scheduler"):
            site.change_entry(name, program, version="1.36.1")
    assert site.plan(kubernetes_version="1.36.1").cluster.versions["containerd"] == "2.3.4"


def test_a_runtime_that_cannot_be_brought_along_is_asked_for():
    asking = "Kubernetes 1.36.1 needs containerd 2.2.0 or later, not 1.7.29. Set slipway_containerd_version to 2.3.4"
    assert asking in refusal(on_old_runtime(), kubernetes_version="1.36.1", containerd_version="1.7.29")
    site = on_controller(on_old_runtime(), held_versions={"containerd": ["1.7.29"]})
    assert asking in refusal(site, kubernetes_version="1.36.1")
    plan = deployed(kubernetes_version="1.35.2", **OWN_RUNTIME).plan(kubernetes_version="1.36.1")
    assert warned(plan, "if the runtime there is containerd, Kubernetes 1.36.1 needs 2.2.0")


def test_a_cluster_that_already_has_too_old_a_runtime_is_only_told():
    site = deployed(kubernetes_version="1.36.1", containerd_version="1.7.29")
    plan = site.plan(kubernetes_version="1.36.2")
    assert (plan.cluster.versions["containerd"], len(warned(plan, "needs containerd 2.2.0"))) == ("1.7.29", 1)
    assert site.add("w3", "worker").plan("join", nodes="w3").host_steps["w3"]


def test_a_runtime_is_not_lowered_below_what_kubernetes_needs():
    assert "needs containerd 2.2.0 or later, not 2.1.9" in refusal(deployed(), containerd_version="2.1.9")


@pytest.mark.parametrize(("wanted", "is_safe"), [("2.0.11", True), ("2.3.4", True), ("2.1.9", False), ("2.4.0", False)])
def test_a_step_that_containerd_does_not_support_is_named(wanted, is_safe):
    assert bool(warned(on_old_runtime().plan(containerd_version=wanted), "in one step")) != is_safe


def test_the_plan_and_status_name_what_has_ended_from_the_day_after():
    site = deployed(kubernetes_version="1.34.3", containerd_version="2.2.7")
    for day, ended in ((27, []), (28, ["kubernetes 1.34 on 2026-10-27."])):
        on_controller(site, now=datetime(2026, 10, day, tzinfo=UTC))
        status = site.plan("status")
        for warnings in (status.warnings, status.status["warnings"], site.plan().warnings):
            assert [text.split("fixes: ")[1].split(" See")[0] for text in warnings if "have ended" in text] == ended
        assert not [each for each in status.shortfalls if "ended" in each]


def test_a_faulty_or_unknown_version_is_named():
    assert warned(as_released().plan(), "runc 1.3.3 gives some tmpfs mounts the wrong mode")
    assert warned(Site.of(etcd_version="3.8.0").plan(), "etcd 3.8.0 is newer than any that this Slipway was checked")
    assert "Kubernetes 1.38.0 needs containerd" in refusal(
        Site.of(kubernetes_version="1.38.0", containerd_version="1.7.34")
    )


def test_cgroup_v1_is_a_warning_while_the_override_works_and_then_a_refusal():
    site = Site.of(kubernetes_version="1.37.0")
    site.change_facts("w2", cgroup_version=1)
    assert [text[:39] for text in site.plan().warnings] == ["w2: Kubernetes has deprecated cgroup v1"]
    assert refusal(site, kubernetes_version="1.38.0").startswith("w2: the kubelet 1.38.0")
    assert refusal(site.run(), kubernetes_version="1.38.0").startswith("w2: the kubelet 1.38.0")


def test_a_runtime_whose_apparmor_profile_breaks_pods_is_not_installed():
    site = as_released()
    for name in ("w1", "w2"):
        site.change_facts(name, apparmor=name == "w1", kernel_version=[6, 17])
    assert [text[:19] for text in warned(site.plan(), "AppArmor")] == ["w1: from Linux 6.17"]
    site.wipe("w1")
    assert "Set slipway_containerd_version to 1.7.34" in refusal(site)
    assert not warned(site.plan(containerd_version="1.7.31"), "AppArmor")


@pytest.mark.parametrize("tag", ["1.11.3", "1.14.7"])
def test_an_image_among_the_archives_does_not_change_the_dns_pods_of_the_last_release(tag):
    site = loading(as_released(dns_mode="pod"), f"registry.k8s.io/coredns/coredns:v{tag}")
    assert site.plan().cluster.versions["coredns"] == "1.12.1"
    assert on_controller(site, held_versions={"coredns": [tag]}).plan().cluster.versions["coredns"] == tag


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_new_worker_gets_the_runtime_of_workers_that_were_not_surveyed(is_recorded):
    site = Site.of(kubernetes_version="1.34.3", containerd_version="1.7.29", runc_version="1.3.3")
    for name in SERVERS:
        site.add(name, **OWN_RUNTIME)
    site.run().variables = {}
    for name in () if is_recorded else SERVERS:
        site.change(name, identity={key: each for key, each in site.surveys[name].identity.items() if key != "kept"})
    chosen = site.add("w3", "worker").plan(limit=["w3"]).cluster.versions
    assert (chosen["containerd"], chosen["runc"]) == ("1.7.29", "1.3.3")


def test_a_kubelet_that_catches_up_brings_no_runtime_along():
    site = deployed(kubernetes_version="1.36.1", containerd_version="1.7.29")
    site.variables = {"kubernetes_version": "1.36.1"}
    site.change_entry("w1", "kubelet", version="1.35.2")
    plan = site.plan()
    assert plan.cluster.versions["containerd"] == "1.7.29"
    assert warned(plan, "needs containerd 2.2.0")


def test_packages_of_the_operators_are_not_taken_to_hold_the_default_version():
    assert "Set slipway_etcd_version to the version in your packages" in refusal(Site.of(packaged=["etcd"]))
    assert Site.of(packaged=["etcd"]).plan(etcd_version="3.5.26").cluster.versions["etcd"] == "3.5.26"
    assert deployed(etcd_version="3.5.26").plan(packaged=["etcd"]).cluster.versions["etcd"] == "3.5.26"


def test_a_runtime_that_may_ignore_the_logins_is_named():
    site = Site.of(**LOGIN).run()
    assert warned(site.plan(containerd_version="2.4.0"), "ignore the logins in slipway_registries")
    assert not warned(site.plan(containerd_version="2.4.0", registries={}), "logins")


@pytest.mark.parametrize(
    ("glibc", "version", "build"),
    [
        ([2, 28], "2.3.4", "containerd-static"),
        ([2, 31], "2.4.0", "containerd-static"),
        ([], "2.3.4", "containerd-static"),
        ([2, 34], "2.3.4", "containerd"),
        ([2, 28], "1.7.29", "containerd"),
    ],
)
def test_a_host_gets_the_build_of_containerd_that_starts_there(glibc, version, build):
    site = Site.of(containerd_version=version)
    site.change_facts("w1", glibc=glibc, distribution="rocky-8")
    builds = {"containerd", "containerd-static"}
    assert (sent(site.plan(), "w1") & builds, sent(site.plan(), "w2") & builds) == ({build}, {"containerd"})
    assert set(site.plan("bundle").cluster_steps["bundle"].arguments["releases"]) & builds == {build, "containerd"}
    assert site.run().plan().host_steps == {}
