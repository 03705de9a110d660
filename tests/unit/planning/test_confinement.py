"""What the plan makes of SELinux and AppArmor."""

import json
import tarfile
from dataclasses import replace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.components import loadbalance, runtime, yurthub
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.software import offline_piece
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Store
from benchkit.surveys import Site
from unit.planning.sites import arguments, deployed, on_controller, refusal, restarts

PACKAGE = "container-selinux"
OWN_RUNTIME = {"runtime_endpoint": "unix:///run/crio/crio.sock"}


def with_selinux(site, mode="enforcing", package="", **policy):
    policy = {"has_unconfined": True, "has_containers": True, "package": package, "obstacle": "", **policy}
    site.change_facts("w1", selinux=mode, selinux_policy=policy, package_manager="dnf" if package else "apt-get")
    return site


def runtime_of(plan):
    return {each.name: each for each in runtime.components(runtime.Spec(**arguments(plan, "w1", "runtime")))}


def confines(components):
    return "enable_selinux = true" in components["containerd"].files[0].content


def test_only_the_host_with_selinux_changes_and_only_once():
    site = with_selinux(deployed())
    plan = site.plan(confine_pods=True)
    assert restarts(plan) == {"w1": {"containerd", "local-proxy"}}
    assert not site.apply(plan).plan().host_steps
    assert not confines(runtime_of(site.plan(confine_pods=False)))


@pytest.mark.parametrize("policy", [{}, {"has_containers": False}, {"has_unconfined": False}])
def test_pods_that_run_unconfined_stay_so_until_the_operator_decides(policy):
    site = with_selinux(deployed(), **policy)
    plan = site.plan()
    assert restarts(plan) == {"w1": {"local-proxy"}}
    assert [text[:28] for text in plan.warnings if "slipway_confine_pods" in text] == ["w1: SELinux does not confine"]
    assert not [text for text in site.plan(confine_pods=False).warnings if "SELinux" in text]


def test_a_new_node_is_like_its_peers():
    site = deployed()
    site.wipe("w1")
    assert confines(runtime_of(with_selinux(site).plan()))
    site.change_facts("cp1", selinux="enforcing", selinux_policy=site.surveys["w1"].facts.selinux_policy)
    assert not confines(runtime_of(site.plan()))


def test_the_rules_for_containers_come_before_the_programs_that_they_label():
    fedora = runtime_of(with_selinux(Site.of(), package=PACKAGE, has_containers=False).plan())
    debian = runtime_of(with_selinux(Site.of()).plan())
    assert next(iter(fedora)) == next(iter(debian)) == runtime.POLICY
    assert (fedora[runtime.POLICY].packages, fedora[runtime.POLICY].unit) == ((PACKAGE,), None)
    assert debian[runtime.POLICY].teardown == ("semodule", "--remove", "slipway_containerd")
    assert confines(fedora)
    assert confines(debian)


@pytest.mark.parametrize("package", ["", PACKAGE])
def test_a_permissive_host_need_not_have_the_rules(package):
    components = runtime_of(with_selinux(Site.of(), "permissive", package, has_containers=False).plan())
    assert runtime.POLICY not in components
    assert not confines(components)


def test_the_rules_go_when_selinux_has_gone():
    site = with_selinux(Site.of()).run()
    site.change_facts("w1", selinux="", selinux_policy={})
    assert not [name for name in site.run().surveys["w1"].host.ledger if "selinux" in name]


def test_a_policy_that_cannot_serve_is_refused():
    assert "w1: SELinux is enforcing, and its policy has no unconfined" in refusal(
        with_selinux(Site.of(), has_unconfined=False)
    )
    assert "semodule --enable container" in refusal(with_selinux(Site.of(), has_containers=False))


def test_a_package_that_no_repository_has_is_refused():
    site = with_selinux(Site.of(), package=PACKAGE, has_containers=False, obstacle="dnf says: No match")
    assert "container-selinux has them, but dnf says: No match. Enable a repository" in refusal(site)


def test_a_bundle_gets_the_package_and_one_without_it_is_refused(tmp_path):
    def bundled(name):
        with tarfile.open(tmp_path / name, "w") as archive:
            archive.addfile(tarfile.TarInfo(name))
        return on_controller(site, payload={"w1": [offline_piece(Store(tmp_path / "cache"), tmp_path / name)]})

    site = with_selinux(Site.of(), package=PACKAGE, has_containers=False, obstacle="dnf says: no network")
    (collecting,) = site.plan("bundle").host_steps.values()
    assert PACKAGE in collecting["collect_packages"].arguments["optional"]
    assert "The bundle lacks container-selinux" in refusal(bundled("container-selinux-extra-1-1.noarch.rpm"))
    assert confines(runtime_of(bundled("container-selinux-2.237.0-1.el9.noarch.rpm").plan()))


def test_the_operators_runtime_is_left_to_its_own_policy():
    assert runtime.POLICY not in runtime_of(with_selinux(Site.of(**OWN_RUNTIME), has_containers=False).plan())


def test_a_wrong_label_is_mended_without_a_restart():
    site, path = deployed(), "/usr/local/bin/kubelet"
    host = site.surveys["w1"].host
    site.change("w1", host=replace(host, files={**host.files, path: replace(host.files[path], mislabelled=True)}))
    plan = site.plan()
    assert plan.host_steps["w1"]["worker"].reasons == [f"reset the SELinux label of {path}"]
    assert not restarts(plan)


@pytest.mark.parametrize("selinux", [False, True])
def test_only_under_selinux_has_a_balancer_a_script_and_no_pattern(selinux):
    own = {"virtual_ip": "192.0.2.10", "address": "192.0.2.2", "interface": "eth0"}
    spec = loadbalance.Spec({"cp1": "192.0.2.11"}, check_cert_file="/c", check_key_file="/k", selinux=selinux, **own)
    texts = {file.path: file.content for each in loadbalance.components(spec) for file in each.files}
    assert (loadbalance.CHECK_SCRIPT in texts) == selinux
    assert (f'script "{loadbalance.CHECK_SCRIPT}"' in texts["/etc/slipway/keepalived.conf"]) == selinux
    assert ("rstatus" not in texts["/etc/slipway/haproxy.cfg"]) == selinux


@pytest.mark.parametrize("selinux", [False, True])
def test_only_under_selinux_is_the_hubs_pod_given_a_type(selinux):
    pod = {"form": "pod", "image": "hub:1", "static_pod_dir": "/pods"}
    spec = yurthub.Spec("w1", "192.0.2.2", ["https://192.0.2.11:6443"], selinux=selinux, **pod)
    (manifest,) = (file for file in yurthub.components(spec)[-1].files if file.path.startswith("/pods"))
    wanted = {"seLinuxOptions": {"type": "spc_t"}} if selinux else None
    assert json.loads(manifest.content)["spec"].get("securityContext") == wanted


@pytest.mark.parametrize(("variables", "is_warned"), [({}, True), (OWN_RUNTIME, False)])
def test_apparmor_without_its_parser_is_a_warning(variables, is_warned):
    site = Site.of(**variables)
    site.change_facts("w1", apparmor_lacks_parser=True)
    assert any(each.startswith("w1: the kernel has AppArmor") for each in site.plan().warnings) == is_warned
