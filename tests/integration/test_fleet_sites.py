"""Three sites of one host each, through a late crash, a power cut, a replaced machine and a conversion."""

import re
import shutil
import time
from datetime import UTC, datetime

import pytest
import yaml
from harness import hubs, kubeadm, mirrors, releases, workloads
from harness.fleets import Fleet
from harness.inspection import existing, secrets_in
from harness.lab import FOLDER, OUTPUT, eventually

LAB_OPTIONS = ("--control-plane", "1", "--workers", "0", "--spare", "3")
pytestmark = pytest.mark.full

HOSTS = {"bench": "cp1", "kiosk": "spare1", "shop": "spare2"}
ENVIRONMENTS = {"bench": "test", "kiosk": "test", "shop": "production"}
OLD, NEW = "1.33.4", "1.34.3"
PASSPHRASE = "a long {{ pass }} phrase"


@pytest.fixture(scope="module")
def fleet(lab, tmp_path_factory):
    fleet = Fleet(lab, tmp_path_factory.mktemp("fleet"), fleet_backoff="1s")
    for name, host in HOSTS.items():
        fleet.add(name, host, environment=ENVIRONMENTS[name])
    fleet.write("channel/web.yml", workloads.deployment("web", 1))
    fleet.commit("web.yml", kubernetes_version=OLD)
    return fleet


def crashing(name):
    body = workloads.deployment(name, 1)
    body["spec"]["template"]["spec"]["containers"][0]["command"] = ["sh", "-c", "sleep 15; exit 3"]
    return body


def restarts(fleet, name):
    pods = [pod for pod in fleet.items(name, "pods") if pod["metadata"]["name"].startswith("late")]
    return [each["restartCount"] for pod in pods for each in pod["status"].get("containerStatuses", [])]


def word_for(fleet, name):
    return re.search(r"rebuild: ([\w-]+)", fleet.entries()[name]["reason"])[1]


def assert_refused_as_wiped(fleet, name):
    fleet.fail(name, fleet_only=name)
    entry = fleet.entries()[name]
    assert entry["state"] == "broken" and f"{HOSTS[name]} no longer has it" in entry["reason"]
    assert not existing(fleet.lab, HOSTS[name], "/var/lib/slipway /etc/kubernetes")


def test_a_pass_creates_them_and_knows_what_is_there(fleet):
    fleet.play()
    for name in HOSTS:
        known = fleet.knowledge(name)
        assert (known["health"], known["kubernetes"]) == ("healthy", [OLD])
        assert 300 < (datetime.fromisoformat(known["certificate_expiry"]) - datetime.now(UTC)).days < 400


def test_addons_that_crash_late_stay_in_test(fleet):
    before = {name: fleet.status(name)["current_version"] for name in HOSTS}
    fleet.write("channel/late.yml", crashing("late-manifest"))
    releases.write_chart(fleet.root / "channel/chart", [crashing("late-chart")])
    fleet.commit(
        "web.yml", "late.yml", {"chart": "chart", "name": "late", "namespace": "default"}, kubernetes_version=OLD
    )
    fleet.lab.attempt("fleet", **{**fleet.variables, "fleet_soak": "25s"})
    soaked = time.monotonic() + 25
    (canary,) = (name for name in HOSTS if fleet.status(name)["current_version"] != before[name])
    eventually(lambda: min(restarts(fleet, canary)) > 0 and time.monotonic() > soaked, "both have crashed")
    fleet.fail(canary, fleet_soak="25s")
    assert fleet.states() == {**dict.fromkeys(HOSTS, "held"), canary: "unhealthy"} and ENVIRONMENTS[canary] == "test"
    cause = fleet.knowledge(canary)["cause"]
    assert "default/late-manifest" in cause and "default/late-chart" in cause and "default/web" not in cause
    assert "late-manifest" in fleet.entries()[canary]["reason"]
    assert fleet.names("shop", "deployments") == {"web"}


def test_an_upgrade_passes_a_site_without_power(fleet):
    fleet.lab.power("stop", HOSTS["kiosk"])
    fleet.commit("web.yml", kubernetes_version=NEW)
    fleet.fail("kiosk")
    assert fleet.states() == {"bench": "succeeded", "kiosk": "unreachable", "shop": "succeeded"}
    assert fleet.lab.address(HOSTS["kiosk"]) in fleet.entries()["kiosk"]["reason"]
    seen = {name: (fleet.knowledge(name)["health"], *fleet.knowledge(name)["kubernetes"]) for name in HOSTS}
    assert seen == {"bench": ("healthy", NEW), "kiosk": ("unreachable", OLD), "shop": ("healthy", NEW)}


def test_that_site_catches_up(fleet):
    fleet.lab.power("start", HOSTS["kiosk"])
    eventually(lambda: fleet.items("kiosk", "nodes"), "its API server")
    fleet.play()
    assert fleet.states() == {"bench": "up-to-date", "kiosk": "succeeded", "shop": "up-to-date"}
    assert (fleet.knowledge("kiosk")["health"], fleet.knowledge("kiosk")["kubernetes"]) == ("healthy", [NEW])


def test_the_edge_provider_converts_and_reverts(fleet, tmp_path):
    lab, host = fleet.lab, "spare3"
    OUTPUT.mkdir(exist_ok=True)
    shutil.copy(fleet.kubeconfig("bench"), OUTPUT / "admin.conf")
    kubeadm.join(lab, host, tmp_path)
    bundle = mirrors.copy_of_releases(lab, tmp_path / "releases")
    mirrors.add_yurthub(bundle, hubs.program([host]))
    own = {"slipway_bundle": str(bundle), "slipway_kubeconfig": str(OUTPUT / "admin.conf")}
    fleet.write("clusters/till/group_vars/all.yml", own)
    fleet.add("till", host, groups=["yurt_edge"], environment="production", provider="edge")
    fleet.play()
    assert "--kubeconfig=/var/lib/openyurt/kubelet.conf" in lab.ssh(host, "pgrep -ax kubelet")
    assert (fleet.knowledge("till")["health"], fleet.knowledge("till")["kubernetes"]) == ("healthy", [NEW])
    fleet.request("till", lifecycle="decommission-requested")
    fleet.play()
    assert fleet.status("till")["lifecycle"] == "decommissioned"
    assert "openyurt" not in lab.ssh(host, "pgrep -ax kubelet") + str(lab.get("node", host)["metadata"]["labels"])
    assert host in lab.ready_nodes() and (OUTPUT / "admin.conf").exists()


def test_a_machine_at_a_second_address_is_the_same_machine(fleet):
    lab, host = fleet.lab, HOSTS["shop"]
    lab.ssh(host, "ip address add 172.30.0.210/24 dev eth0")
    before = lab.pids(host)
    trust = f"-o HostKeyAlias={host} -o UserKnownHostsFile={FOLDER}/ssh/{host}.known_hosts"
    fleet.add(
        "twin", host, entry={"ansible_host": "172.30.0.210", "ansible_ssh_extra_args": trust}, environment="production"
    )
    try:
        fleet.fail("twin")
        assert "The cluster shop holds the machine" in fleet.entries()["twin"]["reason"]
    finally:
        shutil.rmtree(fleet.root / "clusters/twin")
        shutil.rmtree(fleet.folder("twin"), ignore_errors=True)
        lab.ssh(host, "ip address del 172.30.0.210/24 dev eth0")
    assert lab.pids(host) == before


def test_a_backup_of_each_needs_only_a_passphrase(fleet):
    (fleet.root / "secret.yml").write_text(f"slipway_backup_passphrase: !unsafe '{PASSPHRASE}'\n")
    fleet.play(f"--extra-vars=@{fleet.root}/secret.yml", fleet_operation="backup", fleet_only="all")
    for name in HOSTS:
        (archive,) = (fleet.folder(name) / "backups").iterdir()
        assert archive.name.endswith(".tar.gz.enc")
    texts = [path.read_text() for path in fleet.root.glob("status/clusters/*/runs/*/*")]
    assert not [text for text in texts if PASSPHRASE in text or secrets_in(text)]


def test_a_wiped_site_is_refused_until_it_is_restored(fleet):
    fleet.lab.power("replace", HOSTS["kiosk"])
    assert_refused_as_wiped(fleet, "kiosk")
    # The operator confirms, but thinks better of it before the next pass.
    fleet.request("kiosk", rebuild=word_for(fleet, "kiosk"))
    shared = yaml.safe_load((fleet.root / "channel/channel.yml").read_text())
    fleet.write("restore.yml", {name: value for name, value in shared.items() if name != "slipway_addons"})
    (archive,) = (fleet.folder("kiosk") / "backups").iterdir()
    files = [f"--extra-vars=@{fleet.root}/{name}.yml" for name in ("restore", "secret")]
    own = {"cluster_name": "kiosk", "confirm": "kiosk", "output_dir": str(fleet.folder("kiosk") / "output")}
    fleet.lab.play(
        "restore", f"--inventory={fleet.root}/clusters/kiosk/hosts.yml", *files, backup_file=str(archive), **own
    )
    fleet.play()
    assert fleet.knowledge("kiosk")["health"] == "healthy" and "web" in fleet.names("kiosk", "deployments")


def test_only_the_word_of_this_loss_builds_it_again(fleet):
    fleet.lab.power("replace", HOSTS["kiosk"])
    assert_refused_as_wiped(fleet, "kiosk")
    assert word_for(fleet, "kiosk") != fleet.records["kiosk"]["rebuild"]
    fleet.request("kiosk", rebuild=word_for(fleet, "kiosk"))
    fleet.play()
    assert fleet.names("kiosk", "nodes") == {HOSTS["kiosk"]} and not fleet.knowledge("kiosk")["wiped"]


def test_an_upgrade_that_is_reverted_says_that_it_cannot_go_back(fleet):
    fleet.commit("web.yml", kubernetes_version=OLD)
    assert fleet.lab.attempt("fleet", **fleet.variables).status
    refused = [name for name, entry in fleet.entries().items() if entry["state"] == "failed"]
    assert refused
    for name in refused:
        assert f"the cluster runs {NEW} and cannot go back" in fleet.entries()[name]["reason"]
        assert fleet.knowledge(name)["kubernetes"] == [NEW]
