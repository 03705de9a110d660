"""What could be taken for something else is `broken`, with the cause, and nothing runs for it."""

import os

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet import configuration
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running import variables
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources import channels
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources.snapshots import Snapshots

RECORD = "lifecycle: requested\nenvironment: test\nprovider: files\n"


def reasons(fleet, state="broken", **settings):
    fleet.reconcile(**settings)
    return {entry["id"]: entry["reason"] for entry in fleet.overview()["clusters"] if entry["state"] == state}


def head(fleet, snapshots=None, **source):
    given = fleet.prefixed(channels={"stable": {"git": str(fleet.root / "channel"), **source}})
    snapshots = snapshots or Snapshots(fleet.root / "snapshots")
    return channels.resolve(["stable"], configuration.read(given, fleet.root.joinpath), snapshots)["stable"]


def test_a_block_that_yaml_reads_as_a_comment_stops_a_decommission(fleet, runs):
    fleet.cluster("a")
    fleet.reconcile()
    runs.clear()
    fleet.write("clusters/a/cluster.yml", RECORD.replace("requested", "decommission-requested") + "update_block: #1 no")
    assert "has no value" in reasons(fleet, "blocked")["a"]
    assert not runs


@pytest.mark.parametrize("key", ["account", "channel", "provider", "window"])
@pytest.mark.parametrize("blank", ["#4711", '""', "' '"])
def test_a_key_left_blank_is_not_taken_for_its_default(fleet, runs, key, blank):
    fleet.cluster("a")
    fleet.write("clusters/a/cluster.yml", f"lifecycle: ready\n{key}: {blank}\n")
    assert f"{key} has no value" in reasons(fleet)["a"]
    assert not runs


@pytest.mark.parametrize(
    ("path", "blamed"),
    [
        ("north/shop/cluster.yml", "north"),
        ("eu/north/shop/cluster.yaml", "eu"),
        ("a/copy/cluster.yml", "a"),
        ("shop/Cluster.YML", "shop"),
        ("shop/cluster.yml.txt", "shop"),
        ("shop.yml", "shop.yml"),
        ("cluster.yml", "cluster.yml"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_record_in_the_wrong_place(fleet, runs, path, blamed, encoding):
    fleet.cluster("a")
    stray = fleet.write(f"clusters/{path}", "")
    stray.write_bytes(RECORD.encode(encoding))
    assert {name: f"No pass reads {path}" in why for name, why in reasons(fleet).items()} == {blamed: True}
    stray.unlink()
    assert reasons(fleet) == {}


def test_other_files_of_that_name_are_no_records(fleet, runs):
    fleet.cluster("a")
    fleet.write("clusters/a/group_vars/cluster.yml", "slipway_batch_size: 2\n")
    fleet.write("clusters/a/addons/cluster.yaml", "kind: Cluster\nspec:\n  lifecycle: ready\n")
    fleet.write("clusters/playbooks/more/cluster.yml", "- hosts: all\n")
    (fleet.root / "clusters/playbooks/loop").symlink_to(".")
    fleet.write("clusters/README.md", RECORD)
    assert fleet.states() == {"a": "succeeded"}


@pytest.mark.parametrize("path", ["b", "a/cluster.yml", "a/hosts.yml", "a/group_vars"])
@pytest.mark.parametrize("loops", [False, True])
def test_a_link_to_nothing(fleet, runs, path, loops):
    fleet.cluster("a")
    link = fleet.root / "clusters" / path
    link.unlink(missing_ok=True)
    link.symlink_to(link.name if loops else "gone")
    assert f"{link.name} is a link to nothing" in reasons(fleet)[path[0]]


def test_a_record_that_is_a_pipe_holds_no_pass_up(fleet, runs):
    fleet.write("clusters/a/hosts.yml", "")
    os.mkfifo(fleet.root / "clusters/a/cluster.yml")
    assert "not a regular file" in reasons(fleet)["a"]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"chanel.yml": "a: 1"}, "has no channel.yml"),
        ({"channel.yml": ""}, "channel.yml is empty"),
        ({"channel.yml": "\ufeff---\r\n~\r\n"}, "channel.yml is empty"),
        ({"channel.yml": "a: 1", "channel.yaml": "a: 2"}, "Keep one"),
        ({"channel.yml/a": "a: 1"}, "not a regular file"),
        ({"channel.yml": "a: 1\n---\nb: 2"}, "one map"),
        ({"channel.yml": "a:\n  b: 1\n  b: 2"}, "line 3: b is given twice"),
        ({"channel.yml": "a: 1\nb:\u00a02\nc: 3"}, "Line 2 has a no-break space"),
        ({"channel.yml": "a: {{ b }}"}, "in quotes"),
        ({"channel.yml": "slipway_fleet_resync: 1h"}, "cannot set slipway_fleet_resync"),
        ({"channel.yml": "Slipway-Addons: []"}, "The nearest is slipway_addons"),
        ({"channel.yml": "slipwya_addons: []"}, "The nearest is slipway_addons"),
    ],
)
@pytest.mark.parametrize("kind", ["git", "folder"])
def test_a_channel_that_cannot_be_read(fleet, runs, files, words, kind):
    fleet.cluster("a")
    (fleet.root / "channel/channel.yml").unlink()
    fleet.commit(files)
    assert words in reasons(fleet, channels={"stable": {kind: str(fleet.root / "channel")}})["a"]
    assert not runs


def test_a_channel_file_that_links_out_of_its_folder(fleet):
    (fleet.root / "channel/stable").mkdir()
    (fleet.root / "channel/stable/channel.yml").symlink_to("../channel.yml")
    fleet.commit({})
    assert "channel.yml is a link to nothing" in head(fleet, path="stable").error


def test_a_list_left_blank_in_a_channel_removes_nothing(fleet):
    checkout = fleet.write("checkout/channel.yml", "slipway_addons:\n#  - a.yml\nslipway_hooks: []\n---\n").parent
    assert variables.of_channel(checkout) == {"slipway_hooks": []}


def test_a_revision_with_two_meanings(fleet):
    old = fleet.git("rev-parse", "HEAD")
    fleet.git("tag", "main")
    new = fleet.commit({"channel.yml": "release: 2"})
    for revision in ("main", "main~0"):
        assert (
            "both a tag and a branch. Write refs/tags/main or refs/heads/main" in head(fleet, revision=revision).error
        )
    assert [head(fleet, revision=f"refs/{kind}/main").commit for kind in ("tags", "heads")] == [old, new]
    fleet.git("branch", old[:8], new)
    assert "both a branch and a commit" in head(fleet, revision=old[:8]).error
    fleet.git("tag", new[:8], new)
    assert head(fleet, revision=new[:8]).commit == new


@pytest.mark.parametrize(
    ("revision", "words"), [("", "a value for its"), (None, "a value for its"), ("HEAD", "HEAD is")]
)
def test_a_revision_that_names_nothing(fleet, revision, words):
    fleet.git("branch", "master")
    assert words in head(fleet, revision=revision).error


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("slipway_kubernetes_version: v1.34.3", "1.34.3"),
        ("k8s: 1.34.3\nslipway_kubernetes_version: '{{ k8s }}'", "1.34.3"),
        ("slipway_kubernetes_version: '{{ of_the_cluster }}'", ""),
        ("slipway_kubernetes_version: 1.30", ""),
        ("{}", ""),
    ],
)
def test_the_kubernetes_version_that_a_channel_names(fleet, text, named):
    snapshots = Snapshots(fleet.root / "channels")
    fleet.commit({"channel.yml": text})
    found = head(fleet, snapshots)
    assert (found.error, found.kubernetes, snapshots.kubernetes(found.digest)) == ("", named, named)
    assert snapshots.kubernetes("gone") == ""
