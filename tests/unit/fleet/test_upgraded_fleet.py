"""A fleet from before the evidence was kept neither stalls nor lets an untested version through.

Passes of commit 58ef809 wrote format1/fleet.tar.gz. Each channel was left in another situation:

settled   both clusters run its newest version
halfway   v2 has run in test, and nobody has looked at its health
emptied   v2 and v3 failed in test, whose cluster was then decommissioned; the channel is back at v2
moved     v2 failed on the test cluster, whose record now says production
spent     it has only production, where v2 failed on one cluster of two
killed    the pass was killed while v2 was on its way to production
"""

import json
import tarfile

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.encoding import to_json
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status.store import Store
from unit.state_folder import FORMAT_1


@pytest.fixture
def upgraded(world):
    with tarfile.open(FORMAT_1 / "fleet.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            world.write(member.name, archive.extractfile(member).read().decode())
    world.variables["channels"] = {path.name: {"folder": str(path)} for path in (world.root / "channels").iterdir()}
    store = Store(world.root / "status")
    world.now = max(store.read(name).started_at for name in store.clusters())
    return world


def test_each_status_opens_whole(upgraded):
    store = Store(upgraded.root / "status")
    assert len(store.clusters()) == 12
    for name in store.clusters():
        stored = json.loads((store.folder(name) / "status.json").read_text())
        assert {"format": 1, **to_json(store.read(name))}.items() >= stored.items()


def test_only_what_was_begun_goes_on_before_anything_is_judged(upgraded):
    states = upgraded.states()
    assert sorted(upgraded.taken()) == [("p-killed", "killed v2"), ("t-moved", "moved v1")]
    assert (states["t-halfway"], states["p-halfway"]) == ("soaking", "held")


def test_good_versions_arrive_and_bad_ones_stay(upgraded):
    states = upgraded.settle()
    assert {name for name, state in states.items() if state == "held"} == {
        "p-emptied",
        "p-moved",
        "t-moved",
        "p-spent-2",
    }
    assert {name for name, release in upgraded.taken() if "fails" in release} == {"p-spent"}
    assert upgraded.touched("halfway v2") == ["p-halfway"] and not upgraded.touched("settled v1")


def test_a_version_that_ran_in_test_must_still_prove_healthy(upgraded):
    upgraded.sites["t-halfway"].sick = True
    assert upgraded.settle()["p-halfway"] == "held"


def test_what_production_already_runs_needs_no_evidence(upgraded):
    upgraded.sites["t-settled"].dark = True
    upgraded.cluster("p-new", channel="settled")
    upgraded.write("clusters/p-settled/group_vars/all.yml", {"own": "change"})
    upgraded.reconcile()
    assert upgraded.touched("settled v1") == ["p-new", "p-settled"]
