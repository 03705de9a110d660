"""Which Flannel or Calico a cluster gets after an update of Slipway has brought a newer one."""

import hashlib
import json
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import network_releases
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.supplies import Supplies
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.model import modelling
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import inventory
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.roles import roles_by_host
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.variables import ClusterSettings
from benchkit.surveys import Site
from unit.planning.sites import SERVERS, deployed, on_controller
from unit.test_networks import CALICO, FLANNEL

RELEASED = {"flannel": "0.28.9", "calico": "3.32.1"}
NEXT, LATEST = "8.0.0", "9.0.0"


@pytest.fixture(params=RELEASED)
def network(request):
    return request.param


@pytest.fixture
def publish(network, monkeypatch, tmp_path):
    """Makes Slipway know a release, and puts its manifest into a bundle."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setitem(network_releases.DIGESTS, network, {**network_releases.DIGESTS[network]})

    def run(version, bundle="bundle"):
        objects = [{"kind": "Namespace", "metadata": {"name": version}}, *(FLANNEL if network == "flannel" else CALICO)]
        file = tmp_path / bundle / network_releases.LOCATIONS[network].format(version)
        file.parent.mkdir(parents=True)
        file.write_text("\n---\n".join(json.dumps({"apiVersion": "v1", **each}) for each in objects))
        network_releases.DIGESTS[network][version] = hashlib.sha256(file.read_bytes()).hexdigest()

    return run


@pytest.fixture
def applied(network, tmp_path):
    def run(site, bundle="bundle"):
        """The release whose manifest a run reads. Its plan must put the same one on record."""
        supplies = Supplies(ClusterSettings(network=network, bundle=str(tmp_path / bundle)), Path, [])
        listed = inventory.read(roles_by_host(site.groups), site.raw_variables(), [])
        record = modelling.record_of(listed, site.answers())
        version = supplies.network(supplies.sources(None, tmp_path), record).objects[0]["metadata"]["name"]
        assert list(supplies.pinned) == [network_releases.LOCATIONS[network].format(version)]
        assert on_controller(site, held_versions=supplies.held_versions).plan().cluster.network_version == version
        return version

    return run


def test_a_live_cluster_keeps_its_release_and_a_new_one_gets_the_newest(network, publish, applied):
    publish(NEXT)
    site = Site.of(network=network).run()
    publish(LATEST)
    assert (applied(site), site.plan().host_steps) == (NEXT, {})
    assert applied(Site.of(network=network)) == LATEST


def test_a_cluster_whose_record_names_none_has_that_of_the_first_slipway(network, publish, applied):
    site = deployed(network=network)
    for name in SERVERS:
        site.change(name, identity={key: each for key, each in site.surveys[name].identity.items() if key != "kept"})
    publish(RELEASED[network])
    publish(LATEST)
    assert applied(site) == RELEASED[network]
    assert applied(site.run()) == RELEASED[network]


def test_an_old_bundle_deploys_the_manifest_that_it_holds(network, publish, applied):
    publish(NEXT, "old")
    publish(LATEST, "new")
    site = Site.of(network=network)
    assert applied(site, "old") == NEXT
    assert applied(site.run(), "old") == NEXT


def test_a_bundle_with_only_a_newer_release_does_not_move_a_live_cluster(network, publish, applied):
    publish(NEXT, "old")
    site = Site.of(network=network).run()
    publish(LATEST, "new")
    with pytest.raises(SlipwayError, match=f"new/.*/v{NEXT}/.* cannot be read"):
        applied(site, "new")


def test_a_cluster_that_had_no_network_gets_the_newest(network, publish, applied):
    site = deployed(network="none")
    site.variables["network"] = network
    publish(LATEST)
    assert applied(site) == LATEST
    assert applied(site.run()) == LATEST


def test_an_older_slipway_does_not_take_the_cluster_back(network, publish, applied):
    publish(LATEST)
    site = Site.of(network=network).run()
    del network_releases.DIGESTS[network][LATEST]
    with pytest.raises(SlipwayError, match=f"has {network.title()} {LATEST}, which this Slipway does not know"):
        applied(site)
