"""`--check` as the gate of a pull request."""

import http.server
import json
import subprocess
import threading

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.preview import examining, sampling
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status import knowledge
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.encoding import to_json

# Nothing here may connect, and nothing could.
HOSTS = (
    "[control_plane]\ncp ansible_host=127.0.0.1 ansible_port=1\n[worker]\ncp\nw ansible_host=127.0.0.1 ansible_port=2\n"
)
MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"


def version(number, **more):
    return {"channel.yml": {"slipway_kubernetes_version": number, **more}}


def preview(fleet, **settings):
    before = fleet.portrait()
    result = fleet.reconcile(dry=True, format="json", **settings)
    assert fleet.portrait() == before
    entries = {entry["id"]: entry for entry in json.loads(fleet.said[-1])["clusters"]}
    faults = {name: entry["reason"] for name, entry in entries.items() if entry["state"] == "broken"}
    assert bool(result.get("failed")) == bool(faults), result
    return faults, entries


def site(fleet, name, variables=None, **record):
    fleet.variables["enabled_providers"] = ["files", "slipway", "edge"]
    fleet.cluster(name, **{"provider": "slipway", **record})
    (fleet.root / f"clusters/{name}/hosts.yml").unlink()
    fleet.write(f"clusters/{name}/hosts.ini", HOSTS)
    fleet.write(f"clusters/{name}/group_vars/all.yml", variables or {})


def runs_now(fleet, name, *versions):
    known = to_json(knowledge.Knowledge(kubernetes=versions))
    fleet.write(f"status/clusters/{name}/{knowledge.FILE}", json.dumps({"format": knowledge.FORMAT, **known}))


@pytest.fixture
def pair(fleet, runs):
    fleet.commit(version("1.33.4"))
    fleet.cluster("test")
    fleet.cluster("shop", environment="production")
    fleet.reconcile()
    assert len(runs.taken()) == 2
    return fleet


def test_it_shows_an_upgrade_also_for_a_held_cluster(pair):
    pair.commit(version("1.34.3"))
    faults, entries = preview(pair)
    assert (faults, entries["shop"]["state"]) == ({}, "held")
    assert entries["shop"]["upgrade"] == entries["test"]["upgrade"] == {"from": "1.33.4", "to": "1.34.3"}
    pair.reconcile(dry=True)
    assert pair.said[-1].count("1.33.4 \u2192 1.34.3") == 2


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"slipway_kubernets_version": "1.34.3"}, "The nearest is slipway_kubernetes_version"),
        ({"slipway_addons": ["gone.yml"]}, "gone.yml: there is no such file"),
        ({"slipway_kubernetes_version": "1.35.0"}, "from 1.33.4 no minor version may be skipped. Go to 1.34 first"),
    ],
)
def test_a_fault_in_the_channel_or_in_a_held_clusters_own_folder(pair, variables, words):
    pair.commit({"channel.yml": variables})
    faults, _entries = preview(pair)
    assert faults.keys() == {"test", "shop"} and all(words in each for each in faults.values())
    assert "slipway-" not in faults["test"]  # the name of a copy
    pair.commit(version("1.34.3"))
    pair.write("clusters/shop/group_vars/all.yml", variables)
    faults, _entries = preview(pair)
    assert faults.keys() == {"shop"} and words in faults["shop"]


def test_it_refuses_what_a_run_would_and_says_so_once(fleet):
    bad = {
        "value": ({"slipway_batch_size": "many"}, "slipway_batch_size is 'many'"),
        "prefix": ({"slipwy_batch_size": 1}, "The nearest is slipway_batch_size"),
        "template": ({"slipway_dns_domain": "{{ nowhere }}"}, "'nowhere' is undefined"),
        "hook": (
            {"slipway_hooks": [{"script": "gone.sh", "type": "prehook", "operations": ["deploy"]}]},
            "gone.sh does not exist",
        ),
        "file": ({"slipway_files": [{"src": "gone", "dest": "/etc/a"}]}, "gone"),
        "chart": ({"slipway_addons": [{"chart": "./gone", "namespace": "a"}]}, "no such folder or archive"),
        "values": ({"slipway_addons": [{"catalogue": "metrics-sever"}]}, "did you mean metrics-server"),
        "kustomization": ({"slipway_addons": [{"kustomization": "./gone"}]}, "no such folder"),
        "addon": ({"slipway_addons": ["a.j2"]}, "'site' is undefined"),
        "ranges": ({"slipway_pod_cidr": "10.96.0.0/16"}, "overlaps slipway_service_cidr"),
        "old": ({"slipway_kubernetes_version": "1.20.0"}, "but Slipway needs"),
        "yaml": ("a: [", f"{fleet.root}/clusters/yaml/group_vars/all.yml"),
        "inventory": ({}, "Its inventory cannot be read"),
        "groups": ({}, "has no control plane"),
    }
    for name, (variables, _words) in bad.items():
        site(fleet, name, variables)
    fleet.write("clusters/addon/a.j2", MAP + "data: {site: '{{ site }}'}")
    fleet.write("clusters/inventory/hosts.ini", "[worker\n")
    fleet.write("clusters/groups/hosts.ini", "[worker]\nw\n")
    site(fleet, "good", {"site": "{{ fleet_cluster.id }}", "slipway_addons": ["../addon/a.j2"]})
    faults, _entries = preview(fleet)
    assert {name: bad[name][1] in faults.get(name, "") for name in bad} == dict.fromkeys(bad, True), faults
    assert "good" not in faults and faults["value"].startswith("slipway_batch_size")


def test_it_downloads_nothing_and_leaves_no_file(fleet, monkeypatch):
    asked = []

    class Server(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("XDG_CACHE_HOME", str(fleet.root / "cache"))
        addons = [
            f"{url}/a.yml",
            {"chart": "shop", "repo": url, "version": "1.0.0", "namespace": "shop"},
            {"kustomization": f"{url}/b.git", "after": "shop"},
            {"catalogue": "metrics-server"},
            {"definition": MAP + "data: {a: '{{ secret }}'}", "after": "metrics-server"},
        ]
        fleet.commit({"channel.yml": {"slipway_mirror": url, "slipway_addons": addons, "slipway_network": "flannel"}})
        site(fleet, "a", {"secret": "{{ lookup('password', inventory_dir + '/password') }}"})
        site(fleet, "bundled", {"secret": "b", "slipway_bundle": "on-the-controller.tar"})
        cluster = {"name": "a", "cluster": {"server": url}}
        kubeconfig = {
            "clusters": [cluster],
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "current-context": "a",
        }
        site(
            fleet, "edge", {"slipway_kubeconfig": str(fleet.write("config", kubeconfig))}, provider="edge", channel=None
        )
        faults, _entries = preview(fleet)
        server.shutdown()
    assert (faults, asked) == ({}, [])


def test_a_playbook_of_ones_own_may_supply_hosts_and_variables(fleet):
    fleet.commit(
        {"channel.yml": {"slipway_api_endpoint": "{{ made }}", "slipway_addons": ["a.j2"]}, "a.j2": "{{ made }}"}
    )
    for name in ("a", "typo"):
        fleet.cluster(name)
        fleet.write(f"clusters/{name}/hosts.yml", {"all": {"vars": {"slipway_x" if name == "typo" else "x": 1}}})
    assert preview(fleet)[0].keys() == {"typo"}
    (fleet.root / "clusters/up.yml").unlink()
    assert "up.yml is neither" in preview(fleet)[0]["a"]


def test_a_blocked_cluster_may_lack_files_but_not_have_typos(fleet):
    site(fleet, "early", {"slipway_addons": ["gone.yml"], "slipway_ca_dir": "gone"}, update_block=True)
    site(fleet, "typo", {"slipway_adons": []}, update_block=True)
    assert preview(fleet)[0].keys() == {"typo"}


def test_a_decommission_needs_no_sound_channel(pair):
    for name, environment in (("test", "test"), ("shop", "production")):
        pair.cluster(name, environment=environment, lifecycle="decommission-requested")
    pair.commit({"channel.yml": {"slipway_adons": []}})
    assert preview(pair)[0] == {}


def test_what_runs_counts_rather_than_what_was_named(pair):
    runs_now(pair, "test", "1.34.3")
    runs_now(pair, "shop", "1.33.4", "1.34.3")
    pair.commit(version("1.33.4", other=1))
    faults, _entries = preview(pair)
    assert faults.keys() == {"test"} and "runs 1.34.3 and cannot go back" in faults["test"]


def test_a_site_that_can_catch_up_skips_nothing(fleet, runs):
    for name in ("a", "dark"):
        fleet.cluster(name)
    for number in ("1.32.1", "1.33.4"):
        fleet.commit(version(number))
        fleet.reconcile()
        fleet.cluster("dark", update_block=True)
    fleet.cluster("dark")
    fleet.commit(version("1.34.3"))
    faults, entries = preview(fleet)
    assert (faults, entries["dark"]["upgrade"]) == ({}, {"from": "1.32.1", "to": "1.34.3"})
    fleet.commit(version("1.35.0"))
    assert "from 1.33.4 no minor version may be skipped" in preview(fleet)[0]["dark"]


def test_a_channels_change_is_read_with_a_bounded_number_of_clusters(fleet, runs, monkeypatch):
    fleet.commit(version("1.33.4"))
    for number in range(12):
        fleet.cluster(f"c{number:02}")
    fleet.write("clusters/c10/group_vars/all.yml", {"slipway_kubernetes_version": "1.33.4"})
    fleet.reconcile()
    asked, answers = [], examining.answers
    monkeypatch.setattr(examining, "answers", lambda each, means: asked.append(each) or answers(each, means))
    monkeypatch.setattr(sampling, "MOST", 3)
    preview(fleet)
    assert [cluster.id for cluster, _record, _digest in asked[0]] == ["c00", "c01", "c10"]
    fleet.write("clusters/c11/group_vars/all.yml", {"x": 1})
    fleet.commit(version("1.35.0"))
    faults, entries = preview(fleet)
    assert {cluster.id for cluster, _record, _digest in asked[1]} == {"c00", "c01", "c10", "c11"}
    assert entries.keys() - faults.keys() == {"c10"}


def test_a_reader_that_dies_takes_no_other_cluster_with_it(fleet):
    site(fleet, "a")
    site(fleet, "b", {"slipway_dns_domain": "{{ lookup('ending') }}"}, provider="files")
    fleet.write("lookups/ending.py", "import os\nos._exit(3)\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANSIBLE_LOOKUP_PLUGINS", str(fleet.root / "lookups"))
        patch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        assert preview(fleet)[0].keys() == {"b"}


def test_a_running_cluster_is_busy(pair):
    with pair.store.claimed("test"):
        assert preview(pair)[1]["test"]["state"] == "busy"
    assert preview(pair)[1]["test"]["state"] == "up-to-date"


def test_a_bad_record_fails_it_but_a_damaged_status_does_not(pair):
    pair.write("status/clusters/shop/status.json", "{")
    assert "failed" not in pair.reconcile(dry=True)
    pair.write("clusters/test/cluster.yml", "lifecycle: redy")
    assert "test" in pair.reconcile(dry=True)["msg"]


def test_the_playbook_opens_vaults_and_shows_no_secret(fleet):
    def vaulted(text):
        cipher = VaultLib().encrypt(text, VaultSecret(b"sesame")).decode()
        return "!vault |\n" + "".join(f"    {line}\n" for line in cipher.splitlines())

    fleet.commit(
        {
            "channel.yml": f"slipway_addons: [a.yml]\nslipway_backup_passphrase: {vaulted('hush-hush-hush-hush')}",
            "a.yml": MAP,
        }
    )
    secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: !unsafe '{{'}}"
    site(fleet, "a", f"slipway_addons:\n- {vaulted('b.yml')}- definition: {secret}\n")
    fleet.write("clusters/a/b.yml", MAP)
    password = f"--vault-password-file={fleet.write('password', 'sesame')}"

    def check(*options):
        done = subprocess.run(
            fleet.command("--check", *options), stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
        assert "hush" not in done.stdout + done.stderr
        return done.returncode, done.stdout

    assert (done := check(password))[0] == 0, done[1]
    assert (done := check())[0] == 2 and "vault" in done[1].lower(), done[1]
    assert not fleet.store.root.exists()


def test_a_file_outside_both_folders_is_missed_though_no_version_changes(fleet, runs, monkeypatch):
    monkeypatch.setattr(sampling, "MOST", 1)
    for name in ("a", "b", "c"):
        fleet.cluster(name)
    fleet.write("clusters/c/group_vars/all.yml", {"slipway_addons": ["../shared/a.yml"]})
    addon = fleet.write("clusters/shared/a.yml", MAP)
    fleet.reconcile()
    assert preview(fleet)[0] == {}
    addon.unlink()
    assert preview(fleet)[0].keys() == {"c"}
    providers = {"files": {"provision": "pu.yml", "decommission": "down.yml"}}
    assert "pu.yml is neither" in preview(fleet, providers=providers)[0]["a"]


def test_a_misspelled_provider_fails_it(fleet):
    del fleet.variables["enabled_providers"]
    fleet.cluster("a", provider="slipwya")
    assert "slipway" in preview(fleet)[0]["a"]


def test_what_the_status_folder_lacks_does_not_fail_it(pair):
    pair.cluster("gone", lifecycle="decommission-requested")
    for file in (pair.store.root / "rollouts").rglob("*.json"):
        file.write_text("{")
    result = pair.reconcile(dry=True)
    assert "gone" in result["fleet"]["failing"] and "failed" not in result
    assert "failed" not in pair.reconcile(dry=True, status_dir=str(pair.root / "none"))


def test_a_version_that_has_failed_is_no_step(pair):
    for files in (version("1.34.3", release="bad"), version("1.33.4")):
        pair.commit(files)
        pair.reconcile()
    pair.commit(version("1.35.0"))
    faults, _entries = preview(pair)
    assert faults.keys() == {"test", "shop"} and "from 1.33.4 no minor version may be skipped" in faults["shop"]
