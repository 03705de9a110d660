"""A node's kernel modules, and what the plan makes of its network manager."""

import tarfile

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.components import preparation
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import kernel_modules
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.software import Piece, offline_piece
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Artifact, Store
from benchkit.surveys import Site, link, route
from unit.planning.sites import arguments, deployed, on_controller, refusal

RELEASE = "6.12.0-124.52.2.el10_1.x86_64"
PACKAGE = f"kernel-modules-extra-{RELEASE}"
GONE = f"dnf says: No match for argument: {PACKAGE}"


def lacking(site, names=("br_netfilter", "nft_compat"), package=PACKAGE, obstacle=""):
    found = {"names": list(names), "package": package, "obstacle": obstacle}
    site.change_facts("w1", kernel_release=RELEASE, package_manager="dnf", lacking_modules=found)
    return site


def with_payload(site, piece):
    return on_controller(site, payload={"w1": [piece]})


def bundle_with(folder, name):
    with tarfile.open(folder / "packages.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo(name))
    return offline_piece(Store(folder / "cache"), folder / "packages.tar")


@pytest.mark.parametrize(
    ("release", "package"),
    [
        (RELEASE, PACKAGE),
        ("6.12.0-55.el10.aarch64+64k", "kernel-64k-modules-extra-6.12.0-55.el10.aarch64"),
        ("6.17.1-300.fc43.x86_64", "kernel-modules-extra-6.17.1-300.fc43.x86_64"),
        ("6.12.0-100.28.2.el10uek.x86_64", ""),
        ("6.12.48+deb13-cloud-amd64", ""),
    ],
)
def test_the_package_is_that_of_the_running_kernel(release, package):
    assert kernel_modules.package_for(release) == package


def test_a_module_counts_if_it_is_built_in_loaded_or_on_disk(tmp_path):
    folder = tmp_path / "lib/modules" / RELEASE
    for path in (folder / "kernel", tmp_path / "sys/module/nf_tables"):
        path.mkdir(parents=True)
    assert kernel_modules.lacking(RELEASE, str(tmp_path)) == ["overlay", "br_netfilter"]
    (folder / "modules.builtin").write_text("kernel/fs/overlayfs/overlay.ko\nkernel/drivers/net/veth.ko\n")
    (folder / "modules.dep").write_text("kernel/xt_comment.ko.xz:\nkernel/nft_compat.ko.xz: kernel/nf_tables.ko.xz\n")
    (folder / "kernel/xt_comment.ko.xz").touch()
    absent = ["br_netfilter", "xt_conntrack", "nft_compat", *kernel_modules.POLICIES]
    absent += ["ip_vs", "dummy", "ip_set_hash_ipport"]
    assert kernel_modules.lacking(RELEASE, str(tmp_path)) == absent


def test_the_modules_come_with_iptables_on_that_node_only():
    plan = lacking(Site.of()).plan()
    assert arguments(plan, "w1", "preparation")["packages"] == ["iptables", "nftables", PACKAGE]
    assert PACKAGE not in arguments(plan, "w2", "preparation")["packages"]


@pytest.mark.parametrize(("found", "words"), [({"obstacle": GONE}, GONE), ({"package": ""}, "boot one that has them")])
def test_a_node_that_cannot_get_them_stops_site_and_nothing_else(found, words):
    for site in (Site.of(), deployed()):
        problem = refusal(lacking(site, **found))
        assert problem.startswith(f"w1: its kernel {RELEASE} lacks br_netfilter")
        assert words in problem
    site.plan(limit=["w2"])
    site.plan("reboot", nodes="w1")
    site.plan("cleanup", confirm="slipway")
    for name in ("w1", "cp3"):
        site.plan("delete", nodes=name)


def test_iptables_matches_are_not_asked_of_a_node_that_uses_none():
    site = lacking(Site.of(network="none", proxy_mode="nftables"), ["xt_comment"], package="")
    assert arguments(site.plan(), "w1", "preparation")["packages"] == ["iptables", "nftables"]


def test_a_bundle_must_have_those_of_the_very_kernel(tmp_path):
    right = with_payload(lacking(Site.of(), obstacle=GONE), bundle_with(tmp_path, f"{PACKAGE}.rpm"))
    assert PACKAGE in arguments(right.plan(), "w1", "preparation")["packages"]
    other = bundle_with(tmp_path, "kernel-modules-extra-6.12.0-124.55.1.el10_1.x86_64.rpm")
    assert f"The bundle lacks {PACKAGE}" in refusal(with_payload(lacking(Site.of()), other))


@pytest.mark.parametrize(
    ("kind", "path"), [("package", f"/var/lib/slipway/software/{PACKAGE}.rpm"), ("file", "/etc/yum.repos.d/vault.repo")]
)
def test_the_operators_software_may_bring_them(kind, path):
    site = with_payload(lacking(Site.of(), obstacle=GONE), Piece(kind, path, Artifact("/source", "0" * 64)))
    assert "preparation" in site.plan().host_steps["w1"]


def test_a_bundle_is_told_the_kernels_of_all_hosts_that_it_stands_for():
    site = Site.of(1, 1)
    site.change_facts("cp1", kernel_release="6.12.0-1.el10.x86_64")
    site.change_facts("w1", kernel_release=RELEASE)
    assert arguments(site.plan("bundle"), "w1", "collect_packages")["kernels"] == ["6.12.0-1.el10.x86_64", RELEASE]


def test_only_a_node_with_network_manager_changes_for_it():
    site = deployed()
    site.change_facts("w1", network_manager=True)
    plan = site.plan()
    assert [host for host, steps in plan.host_steps.items() if "preparation" in steps] == ["w1"]
    assert f"write {preparation.NETWORK_MANAGER_FILE}" in plan.host_steps["w1"]["preparation"].reasons
    assert not site.run().plan().host_steps


def test_the_kernel_is_not_made_to_take_advertisements_that_a_network_manager_takes():
    site = Site.of(1, 1, pod_cidr="10.244.0.0/16,fd00:10:244::/56", service_cidr="10.96.0.0/16,fd00:10:96::/112")
    for number, name in enumerate(("cp1", "w1"), 1):
        addresses = [link(site.address(name), 16), link(f"fd00::{number}", 64)]
        routes = [route("default", "198.18.0.1"), {**route("default", "fe80::1", protocol="ra"), "family": "6"}]
        site.change_facts(name, addresses=addresses, routes=routes, ignoring_routers=["eth0"] * (name == "w1"))
    plan = site.plan()
    assert arguments(plan, "cp1", "preparation")["advertised_interfaces"] == ["eth0"]
    assert arguments(plan, "w1", "preparation")["advertised_interfaces"] == []
