"""Which folder the plan chooses for the data of etcd and containerd, and what etcd's unit does for its user."""

from dataclasses import replace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.components import etcd
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.observation import StoreState
from benchkit.surveys import Site
from unit.planning.sites import SERVERS, arguments, deployed, refusal, refusals, restarts, rolled


def with_store(site, program, folder):
    stores = {program: StoreState(folder, is_recorded=True)}
    for host, survey in list(site.surveys.items()):
        site.change(host, host=replace(survey.host, stores=stores))
    return site


def test_etcd_moves_one_member_at_a_time_and_backups_learn_of_it():
    plan = deployed().plan(etcd_data_dir=" /data//etcd/ ")
    assert sorted(rolled(plan, "etcd")) == SERVERS
    assert arguments(plan, "cp1", "etcd")["data_dir"] == "/data/etcd"
    assert arguments(plan, "cp1", "backup_schedule")["etcd_data"] == "/data/etcd"
    assert not any("containerd" in names for names in restarts(plan).values())


@pytest.mark.parametrize(("program", "step"), [("etcd", "etcd"), ("containerd", "runtime")])
def test_unset_moves_nothing_and_false_moves_back(program, step):
    variable = f"{program}_data_dir"
    site = with_store(deployed().run(**{variable: "/data/mine"}), program, "/data/mine")
    plan = site.plan()
    assert not restarts(plan) and any(f"slipway_{variable} is not set" in each for each in plan.warnings)
    reasons = site.plan(**{variable: "false"}).host_steps["cp1"][step].reasons
    assert f"move the data of {program} from /data/mine to /var/lib/{program}" in reasons


def test_unset_does_not_go_on_with_a_move_that_was_cut_short():
    site = with_store(deployed().run(etcd_data_dir="/data/etcd"), "etcd", "/var/lib/etcd")
    assert arguments(site.plan(), "cp1", "etcd")["data_dir"] == "/var/lib/etcd"


@pytest.mark.parametrize(
    "path",
    ["/", "/var", "/home/", "/home/ann/etcd", "/etc/etcd", "/tmp/etcd", "/var/lib/containerd/etcd", "etcd", "/a/../var",
     "/my disk", "/a$b", True, ["/data"]],
)  # fmt: skip
def test_a_folder_that_cannot_be_etcds_alone_is_refused(path):
    assert all("slipway_etcd_data_dir" in each and "/etcd" in each for each in refusals(deployed(), etcd_data_dir=path))
    with pytest.raises(SlipwayError, match="data_dir is"):
        etcd.Spec("a", {"a": "192.0.2.1"}, data_dir=str(path))


def test_what_the_host_has_against_the_folder_is_refused():
    site = deployed()
    site.change("cp2", folder_obstacles={"etcd": {"/data/etcd": "/data is not mounted"}})
    assert not site.plan().host_steps
    assert refusal(site, etcd_data_dir="/data/etcd").startswith("cp2: etcd cannot keep its data in /data/etcd")


def test_the_two_folders_must_not_overlap():
    assert "neither within" in refusal(deployed(1, 0), etcd_data_dir="/data/etcd", containerd_data_dir="/data")


def test_a_root_by_flag_keeps_working_and_can_become_the_variable_but_not_clash_with_it():
    site = Site.of(1, 0, containerd_args={"root": "/srv/c/"}).run()
    assert not site.plan().host_steps
    assert "Take root out of" in refusal(site, containerd_data_dir="/srv/d")
    assert arguments(site.plan(containerd_args={}, containerd_data_dir="/srv/c"), "cp1", "runtime")["data_dir"]


def test_etcd_reads_copies_of_all_that_its_flags_name_and_of_nothing_else():
    extra = {
        "auth-token": "jwt,pub-key=/etc/j.pub,priv-key=etc/j.key,ttl=5m",
        "--client-crl-file": "/etc/my list",
        "peer-crl-file": "",
        "peer-trusted-ca-file": None,
    }
    (member,) = etcd.components(etcd.Spec("a", {"a": "192.0.2.1"}, extra_args=extra))
    given, copies = dict(word[2:].split("=", 1) for word in member.unit.commands[0][1:]), "/run/slipway-etcd"
    assert given["auth-token"] == f"jwt,pub-key={copies}/etc/j.pub,priv-key={copies}/etc/j.key,ttl=5m"
    assert (given["client-crl-file"], given["peer-crl-file"]) == (f"{copies}/etc/my list", "")
    assert "peer-trusted-ca-file" not in given
    (copying,) = (command for command in member.unit.before_start if copies in command)
    own = [f"{etcd.PKI_DIR}/{name}" for name in ("ca.crt", "peer.crt", "peer.key", "server.crt", "server.key")]
    assert copying[copying.index(copies) + 1 :] == ["/etc/j.key", "/etc/j.pub", *own, "/etc/my list"]


def test_members_that_only_lack_their_disks_are_not_sent_to_restore():
    site = deployed()
    stores = {"etcd": StoreState("/data/etcd", is_recorded=True, absent_disk="/data")}
    for host in SERVERS:
        site.change(host, has_etcd_data=False, host=replace(site.surveys[host].host, stores=stores))
    told = " ".join(refusals(site))
    assert "cp1: /data, which has its data, is not mounted" in told and "only if they are lost" in told


@pytest.mark.parametrize("empty", ["", " ", None])
def test_an_empty_variable_moves_nothing(empty):
    site = with_store(deployed().run(etcd_data_dir="/data/mine"), "etcd", "/data/mine")
    assert not restarts(site.plan(etcd_data_dir=empty))
