import cProfile
import pstats
import sys

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import certificates
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import inventory
from benchkit import scale
from benchkit.surveys import Site
from unit.planning.sites import deployed


def forget_results():
    """A run starts without any. Else a small site would find more of its own in the caches than a large one."""
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith("ansible_collections.slipway.") else ():
            if hasattr(value, "cache_clear"):
                value.cache_clear()


def calls(site, operation="site", **extra):
    """The least of a few, since Python's own caches and other tests' finalizers add calls now and then."""
    counts = []
    for _attempt in range(3):
        forget_results()
        profile = cProfile.Profile()
        profile.runcall(site.plan, operation, **extra)
        counts.append(pstats.Stats(profile).total_calls)
    return min(counts)


def names(workers):
    return [f"w{number}" for number in range(1, workers + 1)]


def joining(workers):
    site = deployed(3, 0)
    for name in names(workers):
        site.add(name, "worker")
    return calls(site, "join", nodes=names(workers))


def deleting(workers):
    site = deployed(3, workers)
    return calls(site, "delete", nodes=[site.address(name) for name in names(workers)[1:]])


PLANS = {
    "fresh": lambda workers: calls(Site.of(3, workers)),
    "converged": lambda workers: calls(deployed(3, workers)),
    "changed": lambda workers: calls(deployed(3, workers), kubelet_args={"v": 2}),
    "join": joining,
    "delete": deleting,
    "reboot": lambda workers: calls(deployed(3, workers), "reboot", nodes=names(workers)),
}


@pytest.mark.parametrize("plan", PLANS)
def test_each_further_worker_costs_the_same_number_of_calls(plan):
    few, more, most = (PLANS[plan](workers) for workers in (10, 25, 40))
    assert most - more < 1.01 * (more - few)


def test_an_upgrade_verifies_each_certificate_once():
    site = deployed(3, 10, kubernetes_version="v1.34.3")
    forget_results()
    site.plan(kubernetes_version="v1.34.4")
    held = {pem for survey in site.surveys.values() for pem in survey.certificates.values()}
    assert 5 * 10 < certificates.is_signed_by.cache_info().misses <= len(held)


def test_values_that_are_equal_but_of_other_types_are_each_validated():
    problems = []
    given = {"a": {"slipway_batch_size": 1}, "b": {"slipway_batch_size": True}}
    inventory.read({"a": {"worker"}, "b": {"worker"}}, given, problems)
    assert [problem.partition(", but")[0] for problem in problems] == ["b: slipway_batch_size is True"]


def test_a_workers_steps_do_not_grow_with_the_cluster():
    assert Site.of(3, 100).plan().host_steps["w1"] == Site.of(3, 1).plan().host_steps["w1"]


def test_the_benchmark_measures_every_stage():
    stages = ["validation", "loading", "planning", "publishing", "reporting"]
    assert {name: list(costs) for name, costs in scale.measure(5).items()} == {"fresh": stages, "converged": stages}
