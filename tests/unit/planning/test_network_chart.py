"""When a network's chart is installed, and whether the run waits for it."""

import json
from dataclasses import replace
from pathlib import Path

from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.resources import digest_of
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.supplies import Supplies
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.variables import ClusterSettings
from benchkit.surveys import Site
from harness.manifests import objects_of
from unit.planning.sites import EVERYONE, deployed, on_controller, order

CHART = {"network_digest": "new", "network_has_chart": True}


def sequence(plan):
    return [name for name in order(plan) if name in ("network_objects", "worker", "nodes", "proof")][:4]


def waits(plan):
    return plan.cluster_steps["network_objects"].arguments["wait"]


def test_on_a_new_cluster_it_comes_between_the_kubelets_and_the_wait_for_ready_nodes():
    plan = on_controller(Site.of(network="custom"), **CHART).plan()
    assert (sequence(plan), waits(plan)) == (["worker", "network_objects", "nodes", "proof"], False)
    assert order(plan).count("network_objects") == 1


def test_manifests_come_before_the_kubelets():
    plan = on_controller(Site.of(network="custom"), network_digest="new").plan()
    assert sequence(plan) == ["network_objects", "worker", "nodes", "proof"]


def test_a_change_is_awaited_and_proved_on_every_node():
    plan = on_controller(deployed(network="custom"), **CHART).plan()
    assert waits(plan) and plan.helpers["proof"] == EVERYONE


def test_a_change_is_not_awaited_while_a_node_is_not_ready():
    site = on_controller(deployed(network="custom"), **CHART)
    answers = site.answers

    def with_one_down(*given, **named):
        found = answers(*given, **named)
        down = {"ready": False}
        return {
            host: replace(each, nodes=each.nodes and {**each.nodes, "w1": {**each.nodes["w1"], **down}})
            for host, each in found.items()
        }

    site.answers = with_one_down
    assert not waits(site.plan()) and site.plan().helpers["proof"] == EVERYONE


def test_the_digest_of_manifests_is_the_one_that_nodes_have_on_record(tmp_path):
    entries = [{"definition": {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}} for name in "ab"]
    supplies = Supplies(ClusterSettings(network="custom", network_manifests=entries), Path, [])
    before = digest_of(json.dumps(objects_of(entries)))
    assert supplies.network(supplies.sources(None, tmp_path), None).digest == before
