import cProfile
import pstats

from benchkit import scale
from benchkit.surveys import Site
from unit.planning.sites import deployed


def calls(site):
    site.plan()
    profile = cProfile.Profile()
    profile.runcall(site.plan)
    return pstats.Stats(profile).total_calls


def test_each_further_worker_costs_the_same_number_of_calls():
    few, more, most = (calls(deployed(3, workers)) for workers in (20, 60, 100))
    assert most - more < 1.01 * (more - few)


def test_a_workers_steps_do_not_grow_with_the_cluster():
    assert Site.of(3, 100).plan().host_steps["w1"] == Site.of(3, 1).plan().host_steps["w1"]


def test_the_benchmark_measures_every_stage():
    stages = ["validation", "loading", "planning", "publishing", "reporting"]
    assert {name: list(costs) for name, costs in scale.measure(5).items()} == {"fresh": stages, "converged": stages}
