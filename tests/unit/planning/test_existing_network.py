"""slipway_network: existing, and nodes whose runtime is the operator's, as an adopted cluster has them."""

import json
from dataclasses import replace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.components import runtime, worker
from ansible_collections.slipway.k8s.plugins.module_utils.host.system.systemd import UnitState
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.software import Piece
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Artifact
from benchkit.surveys import SUBNET, Site, bare, link, route
from unit.planning.sites import EVERYONE, arguments, deployed, having, on_controller, refusal

OWN = {"runtime_endpoint": f"unix://{layout.RUNTIME_SOCKET}"}
PROGRAMS = ["calico", "host-local", "loopback", "portmap"]
ARCHIVE = Piece("image", f"{layout.IMAGE_DIR}/a.tar", Artifact("a", "a"), ("r/a:1",))
OF_PLUGINS = [
    link("10.244.1.1", 24, "cni0"),
    link("10.244.1.0", 32, "flannel.1"),
    link("10.244.9.0", 32, "tunl0"),
    link("10.244.9.1", 32, "vxlan.calico"),
    link("10.244.9.2", 32, "cilium_host"),
    link("10.96.0.10", 32, "nodelocaldns"),
    link("169.254.25.10", 32, "nodelocaldns"),
    link("10.96.0.1", 32, "kube-ipvs0"),
]


def being_adopted(**variables):
    """Its hosts have a record, a pod network, and nothing in their ledgers."""
    site = deployed(network="none", **variables)
    site.variables["network"] = "existing"
    for name, survey in site.surveys.items():
        facts = replace(
            survey.facts,
            addresses=[*survey.facts.addresses, *OF_PLUGINS],
            routes=[*survey.facts.routes, route("10.244.9.0/26", "", "", "bird"), route("10.244.2.0/24", "198.18.0.9")],
            network_configs=[{"path": "/etc/cni/net.d/05-cilium.conflist", "plugins": ["cilium"], "missing": []}],
            network_programs=PROGRAMS,
            containerd_version="2.3.4",
        )
        site.change(name, facts=facts)
        site.host_variables[name].update(OWN)
        if name.startswith("w"):
            site.surveys[name] = replace(bare(facts), identity=survey.identity)
        else:
            ledger = {k: each for k, each in survey.host.ledger.items() if k not in runtime.NAMES}
            site.change(name, host=replace(survey.host, ledger=ledger))
    return site


def adopted(**variables):
    return being_adopted(**variables).run()


def plugins_of(plan, host):
    return runtime.components(runtime.Spec(**arguments(plan, host, "runtime")))[0]


def test_what_the_plugin_has_made_is_no_clash_and_stays():
    site = being_adopted()
    plan = site.plan()
    assert not having(plan, "runtime")
    assert not having(plan, "network")
    assert not having(plan, "network_policy")
    assert "network_objects" not in plan.cluster_steps
    assert not site.apply(plan).plan().host_steps


def test_it_is_awaited_and_proved():
    steps = being_adopted().plan().cluster_steps
    assert steps["nodes"].arguments["wait_ready"]
    assert steps["verify"].arguments["dns_address"]
    assert not steps["proof"].arguments["network_is_yours"]


def test_a_first_deploy_is_refused_and_a_restore_is_not():
    assert "For a new one, set it to none" in refusal(Site.of(network="existing"))
    site = on_controller(Site.of(network="existing"), backup=adopted().backup())
    assert having(site.plan("restore", confirm="slipway", backup_file="old.tar.gz"), "worker") == EVERYONE


def test_it_can_become_custom_and_nothing_else():
    assert "network_objects" in adopted().plan(network="custom").cluster_steps
    for other in ("calico", "none"):
        assert f"cannot change from existing to {other}" in refusal(adopted(), network=other)
    assert "cannot change from custom to existing" in refusal(deployed(network="custom"), network="existing")


@pytest.mark.parametrize("own", [{}, OWN])
def test_a_host_that_joins_gets_the_reference_plugins_and_cleanup_leaves_the_networks_folders(own):
    site = adopted().add("w3", "worker", **own)
    plugins = plugins_of(site.plan("join", nodes="w3"), "w3")
    assert (plugins.name, plugins.data) == ("cni-plugins", ())
    site.run().change_facts("w3", network_programs=list(runtime.CNI_PLUGINS))
    assert not site.plan().host_steps


def test_a_program_that_the_plugin_has_replaced_stays_and_a_missing_one_returns():
    site, path = adopted().add("w3", "worker").run(), f"{layout.CNI_BIN_DIR}/portmap"
    host = site.surveys["w3"].host
    site.change("w3", host=replace(host, files={**host.files, path: replace(host.files[path], digest="Calico's")}))
    assert not site.plan().host_steps
    site.change("w3", host=replace(host, files={name: each for name, each in host.files.items() if name != path}))
    assert list(arguments(site.plan(), "w3", "binaries")["programs"]) == [path]


def test_a_new_host_is_still_refused_for_an_earlier_clusters_interface():
    site = adopted().add("w3", "worker")
    site.change_facts("w3", addresses=[*site.surveys["w3"].facts.addresses, OF_PLUGINS[0]])
    assert "`ip link delete cni0`" in refusal(site)


def test_a_pod_range_may_hold_the_hosts_subnet_unless_a_firewall_would_trust_it():
    site = adopted()
    site.variables["pod_cidr"] = str(SUBNET)
    for name, survey in site.surveys.items():
        fixed = {**survey.identity["fixed"], "slipway_pod_cidr": str(SUBNET)}
        site.change(name, identity={**survey.identity, "fixed": fixed})
    assert having(site.plan(), "worker")
    host = site.surveys["w1"].host
    site.change("w1", host=replace(host, units={**host.units, "firewalld": UnitState(exists=True, state="active")}))
    assert "let through firewalld or ufw" in refusal(site)


def test_no_address_of_the_plugins_is_detected():
    site = Site.of(1, 0)
    own = site.surveys["cp1"].facts.addresses[0]
    site.change_facts("cp1", addresses=[link("169.254.25.10", 32, "nodelocaldns"), own], routes=[])
    assert site.plan().hosts["cp1"].address == own["address"]


def test_the_api_warns_of_policies_until_it_is_told_that_the_plugin_enforces_them():
    site = adopted()
    assert "not known" in site.policy_warning
    assert "nothing in this cluster" in site.run(network_policy=False).policy_warning
    assert not site.run(network_policy=True).policy_warning


@pytest.mark.parametrize(("network", "is_guarded"), [("custom", True), ("existing", False)])
def test_the_guard_refuses_no_pod_that_keeps_an_address_outside_the_range(network, is_guarded):
    plan = adopted(dns_mode="pod").add("w3", "worker").plan(network=network)
    spec = worker.Spec(**arguments(plan, "w3", "worker"))
    guard = next(each for each in worker.components(spec) if each.name == worker.GUARD)
    settings = json.loads(next(file.content for file in guard.files if file.path.endswith(".json")))
    assert (bool(settings["dns_pod_ports"]), settings["rules"]) == (is_guarded, {"services": ["10.96.0.10"]})


def test_variables_of_slipways_containerd_say_where_they_have_no_effect():
    site = adopted().add("w3", "worker").run()
    assert not any("no effect" in each for each in site.plan().warnings)
    site.host_variables["w2"]["containerd_args"] = {"log-level": "debug"}
    plan = site.plan(registries={"r.test": {"insecure": True}}, http_proxy="http://proxy.test:3128")
    many, one = sorted(each for each in plan.warnings if "no effect" in each)
    assert many.startswith("cp1, cp2, cp3, w1: ")
    assert "there: slipway_registries, slipway_http_proxy. " in many
    assert one.startswith("w2: ")
    assert "slipway_containerd_args" in one
    assert having(plan, "runtime") == ["w3"]


def test_the_operators_containerd_loads_images_with_its_own_ctr():
    site = on_controller(adopted(), payload={"w1": [ARCHIVE]})
    (command,) = plugins_of(site.plan(images=["a"]), "w1").unit.commands
    assert command == [
        "ctr",
        f"--address={layout.RUNTIME_SOCKET}",
        "--namespace=k8s.io",
        "images",
        "import",
        ARCHIVE.path,
    ]


def test_another_runtime_needs_a_loader():
    site = on_controller(
        Site.of(1, 0, runtime_endpoint="/run/crio/crio.sock", images=["a"]), payload={"cp1": [ARCHIVE]}
    )
    assert "Set slipway_image_loader" in refusal(site)
    assert having(site.plan(image_loader="podman load --input"), "runtime") == ["cp1"]


def test_a_bare_machine_in_an_adopted_hosts_place_is_told_that_it_lacks_the_runtime():
    site = adopted().add("w3", "worker", **OWN)
    site.change_facts("w3", lacks_containerd_socket=True)
    assert "no containerd runs there" in refusal(site)
    plan = site.plan(software=[{"name": "containerd", "type": "repo"}])
    assert any(each.startswith("w3: ") and "no containerd runs there" in each for each in plan.warnings)


def test_an_upgrade_leaves_the_operators_containerd_and_is_refused_for_one_that_is_too_old():
    site = adopted(kubernetes_version="1.35.0")
    site.change_facts("w1", containerd_version="1.7.24")
    assert refusal(site, kubernetes_version="1.36.0").startswith("w1: Kubernetes 1.36.0 needs containerd")
    site.change_facts("w1", containerd_version="2.3.4")
    plan = site.plan(kubernetes_version="1.36.0")
    assert (having(plan, "worker"), having(plan, "runtime")) == (EVERYONE, [])
    site.apply(plan).change_facts("w1", containerd_version="1.7.24")
    assert any("not 1.7.24" in each for each in site.plan().warnings)
