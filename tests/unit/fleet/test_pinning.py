"""A run reads a copy of its cluster's folder."""

import json
import os
import time
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running import pinning
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources import registry
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.controller_files import Locator


def test_an_edit_during_a_run_waits_for_the_next_version(fleet):
    fleet.cluster("a")
    live = fleet.write("clusters/a/note", "before")
    fleet.write("clusters/a/host_vars/node.yml", "own: mine")
    fleet.write("common/note", "outside")
    read = "lookup('file', inventory_dir ~ '/note'), lookup('file', inventory_dir ~ '/../../common/note'), own"
    fleet.playbook("up", {"raw": f"echo after > {live}"}, {"debug": {"msg": "{{ [" + read + "] | to_json }}"}})
    digest = registry.read(fleet.root / "clusters", fleet.store, "a").digest
    assert fleet.states() == {"a": "succeeded"}
    status = fleet.store.read("a")
    report = json.loads(Path(status.report).with_suffix(".json").read_text())
    assert json.loads(report["hosts"][0]["tasks"][1]["msg"]) == ["before", "outside", "mine"]
    assert status.current_version.cluster == digest and fleet.reconcile(dry=True)["fleet"]["queue"] == ["a"]
    assert not fleet.store.work("a").exists() and (fleet.root / "common/note").exists()


def test_an_edit_just_before_the_copy_starts_no_run(fleet, runs, monkeypatch):
    fleet.cluster("a")
    pin = pinning.pin
    monkeypatch.setattr(pinning, "pin", lambda *given: (fleet.write("clusters/a/note", "x"), pin(*given))[1])
    assert fleet.states() == {"a": "stopped"}
    assert not runs and not fleet.store.read("a").next_version and not fleet.store.work("a").exists()
    assert fleet.states() == {"a": "succeeded"}


def test_paths_lead_where_they_did(fleet):
    names = ("sub/.token", ".keys/id", "key", "../b/file", "../../common/all.yml")
    for name in names:
        fleet.write(os.path.normpath(f"clusters/a/{name}"), name).chmod(0o600)
    folder = fleet.root / "clusters/a"
    (folder / "empty").mkdir()
    (folder / "group_vars").symlink_to("../../common")
    pinned = pinning.pin(folder, fleet.root / "work")
    for name in ("clusters/a/sub/.token", "clusters/a/key"):
        fleet.write(name, "edited")
    assert tuple(Locator([str(pinned)])(name).read_text() for name in names) == names
    fleet.write("common/all.yml", "edited")
    assert (pinned / "group_vars/all.yml").read_text() == names[-1]
    assert (pinned / "empty").is_dir() and (pinned / "key").stat().st_mode & 0o777 == 0o600


def test_the_copy_is_private_and_one_that_a_killed_pass_left_is_removed(fleet, runs):
    fleet.cluster("a")
    modes = []
    runs.during = lambda run: modes.append(run.work.stat().st_mode & 0o777)
    fleet.reconcile()
    fleet.cluster("a", update_block=True)
    left = fleet.write("status/clusters/a/work/key", "x")
    with fleet.store.claimed("a"):
        fleet.reconcile()
    assert left.exists()
    fleet.reconcile()
    assert modes == [0o700] and not left.parent.exists()


def test_what_a_run_writes_beside_its_inventory_is_there_for_the_next(fleet):
    fleet.cluster("a")
    places = ["/secrets/own", "/../../common/new"]
    fleet.playbook("up", *({"debug": {"msg": f"{{{{ lookup('password', inventory_dir ~ '{p}') }}}}"}} for p in places))
    assert fleet.states() == {"a": "succeeded"}
    files = [fleet.root / "clusters/a/secrets/own", fleet.root / "common/new"]
    first = [(file.read_text(), file.stat().st_mode & 0o777) for file in files]
    assert [mode for _text, mode in first] == [0o600, 0o600]
    assert fleet.states() == {"a": "succeeded"}
    assert [(file.read_text(), 0o600) for file in files] == first


def test_a_file_that_both_a_run_and_a_person_changed_loses_neither_change(fleet, runs):
    fleet.cluster("a")
    live = fleet.write("clusters/a/state", "old")

    def both(run):
        (run.work / f"intent{live}").write_text("the run's")
        time.sleep(0.02)  # a file's times are coarser than the clock
        live.write_text("the person's")

    runs.during = both
    assert fleet.states() == {"a": "failed"}
    (rescued,) = fleet.store.folder("a").glob("written/**/state")
    assert (live.read_text(), rescued.read_text()) == ("the person's", "the run's")
    assert str(live) in fleet.store.read("a").problems[0].title


def killed_after(fleet, runs, work):
    """A pass that ends without any of its own tidying up."""

    def die(run):
        work(run.work / f"intent{fleet.root}/clusters/a")
        os._exit(0)

    if not (pid := os.fork()):
        runs.during = die
        try:
            fleet.reconcile()
        finally:
            os._exit(1)
    assert os.waitpid(pid, 0)[1] == 0


def test_the_next_pass_uses_the_password_of_a_killed_one(fleet, runs):
    fleet.cluster("a")
    files = {"password": "first", "password.ansible_lockfile": "1", "begun": ""}
    killed_after(fleet, runs, lambda copy: [(copy / name).write_text(text) for name, text in files.items()])
    seen = []
    runs.during = lambda run: seen.append((run.work / f"intent{fleet.root}/clusters/a/password").read_text())
    assert fleet.states() == {"a": "succeeded"}
    assert (seen, files.keys() & os.listdir(fleet.root / "clusters/a")) == (["first"], {"password"})


def test_what_a_killed_pass_wrote_is_rescued_if_its_place_is_taken(fleet, runs):
    fleet.cluster("a")
    killed_after(fleet, runs, lambda copy: (copy / "password").write_text("the run's"))
    live = fleet.write("clusters/a/password", "the person's")
    fleet.cluster("a", update_block=True)
    fleet.reconcile()
    (rescued,) = fleet.store.folder("a").glob("written/**/password")
    assert (live.read_text(), rescued.read_text()) == ("the person's", "the run's")
    assert str(live) in fleet.store.read("a").problems[0].title


@pytest.mark.parametrize(("project", "state"), [(".", "failed"), ("elsewhere", "succeeded")])
def test_a_password_is_not_left_in_an_awx_jobs_project(fleet, runs, monkeypatch, project, state):
    fleet.cluster("a")
    monkeypatch.setenv("AWX_PRIVATE_DATA_DIR", "/runner")
    (fleet.root / project).mkdir(exist_ok=True)
    monkeypatch.chdir(fleet.root / project)
    runs.during = lambda run: (run.work / f"intent{fleet.root}/clusters/a/password").write_text("first")
    assert fleet.states() == {"a": state}
    place = fleet.store.folder("a") / "written" if state == "failed" else fleet.root / "clusters"
    assert [path.read_text() for path in place.rglob("password")] == ["first"]
