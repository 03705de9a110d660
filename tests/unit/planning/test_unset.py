"""A variable that is no longer set removes nothing."""

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.software import Piece
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Artifact
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.model import unset
from benchkit.surveys import Site
from unit.planning.sites import on_controller, refusal

REGISTRY = {"r.example": {"username": "u", "password": "p", "insecure": True}}


def reasons(plan):
    return "; ".join(reason for step in plan.host_steps["cp1"].values() for reason in step.reasons)


@pytest.mark.parametrize(
    ("variable", "value", "staying", "empty", "removal"),
    [
        ("software", [{"type": "repo", "name": "socat"}], "socat", [], "remove the software"),
        ("registries", REGISTRY, "/etc/containerd/logins.toml", {}, "remove /etc/containerd/certs.d/r.example/"),
        ("open_ports", {"control_plane": ["8080", "90-99/udp"]}, "8080/tcp, 90-99/udp.", {}, "write /etc/ufw/"),
        ("backup_schedule", "hourly", "the schedule `hourly`", "daily", "write /etc/systemd/system/slipway-backup"),
    ],
)
def test_only_a_value_removes(variable, value, staying, empty, removal):
    site = Site.of(1, 0)
    site.change_facts("cp1", ufw_enabled=True)
    assert not list(unset.warnings(site.run().plan().cluster))
    plan = site.run(**{variable: value}).plan()
    assert not plan.host_steps
    (warning,) = unset.warnings(plan.cluster)
    assert warning.startswith(f"cp1: slipway_{variable} is not set") and staying in warning
    assert removal in reasons(site.plan(**{variable: empty}))
    assert not list(unset.warnings(site.run(**{variable: empty}).plan().cluster))


def test_firewallds_ports_stay_too_but_not_those_of_a_component_that_goes():
    site = Site.of(1, 0)
    site.change_unit("cp1", "firewalld", state="active")
    plan = site.run(open_ports={"control_plane": [8080]}).plan(dns_mode="pod")
    ports = plan.host_steps["cp1"]["open_ports"].arguments["ports"]
    assert "8080/tcp" in ports and "1053/udp" not in ports


def test_the_plan_names_the_software_that_goes():
    site = Site.of(1, 0).run(software=[{"type": "repo", "name": "socat"}])
    site.change_entry(
        "cp1", "software", packages=["libwrap0", "socat"], files={"/etc/mine": {"digest": "", "stamp": None}}
    )
    assert reasons(site.plan(software=[])) == "remove the software: package libwrap0, package socat, /etc/mine"


def test_the_softwares_images_stay_with_it():
    own, listed = (Piece("image", f"/var/lib/slipway/images/{n}.tar", Artifact(n, n), (f"r/{n}:1",)) for n in "ab")
    site = on_controller(Site.of(1, 0, images=["b"]), payload={"cp1": [own, listed]})
    site.run(software=[{"type": "repo", "name": "socat"}, {"type": "image", "name": "a"}])
    assert not on_controller(site, payload={"cp1": [listed]}).plan().host_steps
    assert f"remove {own.path}" in reasons(site.plan(software=[]))
    assert not on_controller(site.run(software=[]), payload={}).plan(images=None).host_steps
    assert "remove images" in reasons(site.plan(images=[]))


def test_software_that_is_only_images_stays_too():
    own, listed = (Piece("image", f"/var/lib/slipway/images/{n}.tar", Artifact(n, n), (f"r/{n}:1",)) for n in "ab")
    site = on_controller(Site.of(1, 0, images=["b"]), payload={"cp1": [own, listed]})
    site.run(software=[{"type": "image", "name": "a"}])
    plan = on_controller(site, payload={"cp1": [listed]}).plan()
    assert not plan.host_steps
    assert "slipway_software is not set, so these stay as they are: its images" in next(unset.warnings(plan.cluster))
    assert own.path in reasons(site.plan(software=[]))
    assert not list(unset.warnings(site.run(software=[]).plan().cluster))
    assert listed.path in reasons(on_controller(site, payload={"cp1": [own]}).plan(images=["a"]))


def test_a_virtual_address_goes_only_when_told_to():
    site = Site.of(1, 0).add("lb1", "loadbalance").run(virtual_ip="198.18.9.9")
    assert "Set it again, or to `none`" in refusal(site)
    assert "remove keepalived" in site.plan(virtual_ip="none").host_steps["lb1"]["loadbalance"].reasons


def test_logins_that_stay_would_be_lost_on_another_containerd():
    site = Site.of(1, 0).run(registries=REGISTRY, containerd_version="1.7.28")
    assert site.plan(containerd_version="1.7.29").host_steps
    assert "containerd 2.1.4 would ignore its logins" in refusal(site, containerd_version="2.1.4")
    assert site.plan(containerd_version="2.1.4", registries=REGISTRY).host_steps
