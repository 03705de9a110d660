"""A variable with `kept_by` stays as the hosts have it, until it is set to something else."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.components.pieces import hardening
from ansible_collections.slipway.k8s.plugins.module_utils.host.records import kept
from ansible_collections.slipway.k8s.plugins.module_utils.host.records.salvage import COMPANIONS, UNITS
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.model import keeping
from unit.planning.sites import SERVERS, arguments, deployed, refusal, restarts, rolled

CONTROL_PLANE = {"kube-apiserver", "kube-controller-manager", "kube-scheduler"}


def about_hardening(plan):
    return [warning for warning in plan.warnings if "slipway_hardening" in warning]


@pytest.mark.parametrize("variable", keeping.VARIABLES, ids=lambda each: each.name)
def test_its_components_outlive_a_lost_ledger(variable):
    assert set(variable.carriers) <= {*UNITS, *COMPANIONS}


def test_a_change_rolls_behind_the_gate():
    plan = deployed().plan(hardening="cis")
    assert rolled(plan, "control_plane") == SERVERS
    assert restarts(plan)["cp1"] == {*CONTROL_PLANE, "kubelet"} and restarts(plan)["w1"] == {"kubelet"}


def test_unset_it_stays_with_a_warning():
    site = deployed().run(hardening="cis")
    assert not site.plan(hardening="cis").host_steps and not about_hardening(site.plan(hardening="cis"))
    assert not site.plan().host_steps
    assert about_hardening(site.plan()) == [
        "cp1, cp2, cp3, w1, w2: slipway_hardening is not set, so it stays as it is. "
        "Set it again, or to `default` to undo it."
    ]


def test_a_host_that_joins_gets_it_too():
    site = deployed().run(hardening="cis").add("w3", "worker")
    assert arguments(site.plan(limit=["w3"]), "w3", "worker")["hardened"]


@pytest.mark.parametrize("off", ["default", False, "False"])
def test_a_value_undoes_it(off):
    site = deployed().run(hardening="cis").run(hardening=off)
    assert not any(survey.kept.get("kubelet") for survey in site.surveys.values())
    assert not site.plan().host_steps and not about_hardening(site.plan())


def test_a_change_that_was_cut_short_is_not_guessed_at():
    site = deployed()
    site.apply(site.plan(hardening="cis"), only=["cp1"])
    assert "these differ: cp1; cp2, cp3, w1, w2. Set it again, or to `default`." in refusal(site)
    assert set(site.plan(hardening="cis").host_steps) == {"cp2", "cp3", "w1", "w2"}
    assert set(site.plan(hardening="default").host_steps) == {"cp1"}


def test_an_edited_file_is_made_up_for_by_the_others_or_else_refused():
    site = deployed(1, 0).run(hardening="cis")
    site.put_file("cp1", kept.path_of("kubelet"), "{}")
    assert site.plan().host_steps["cp1"]["worker"].reasons == [f"write {kept.path_of('kubelet')}"]
    assert site.plan(hardening="default").host_steps
    for name in CONTROL_PLANE:
        site.put_file("cp1", kept.path_of(name), "{}")
    with pytest.raises(Exception, match=r"slipway_hardening is not set, and .* is lost or edited"):
        site.plan()


@pytest.mark.parametrize(
    "own", [{"tls-cipher-suites": hardening.CIPHERS[:2]}, {"enable-admission-plugins": "AlwaysPullImages"}]
)
def test_a_forgotten_flag_does_not_go_along_with_it(own):
    site = deployed(1, 0).run(hardening="cis", apiserver_args=own)
    assert f"runs with your --{next(iter(own))}" in refusal(site, hardening="default")
