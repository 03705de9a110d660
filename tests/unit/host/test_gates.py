"""Whose time limit ends a wait for health."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.errors import DeadlineExceeded, SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import gates
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.probes import Exists


@pytest.fixture
def wait(monkeypatch, tmp_path):
    monkeypatch.setattr(gates, "HEALTH_SECONDS", 0.01)
    return lambda deadline, seconds: gates.await_probes("it", [Exists(str(tmp_path / "x"), "slow")], deadline, seconds)


def test_the_usual_limit_is_named_with_the_way_to_raise_it(wait):
    with pytest.raises(SlipwayError, match=r"(?s)not healthy after 0.01 s.*unless slipway_task_timeout is set"):
        wait(Deadline(60), 0.01)


def test_the_operators_limit_takes_its_place_but_not_that_of_a_components_own(wait):
    with pytest.raises(DeadlineExceeded, match="waiting for it to be healthy"):
        wait(Deadline(0.2, patient=True), 0.01)
    with pytest.raises(SlipwayError, match=r"not healthy after 0.02 s.*slow$"):
        wait(Deadline(60, patient=True), 0.02)


def test_patience_leaves_time_to_explain():
    assert Deadline(900).patience(30).remaining() <= 30 < 800 < Deadline(900, True).patience(30).remaining() <= 890
    assert Deadline(20).patience(30).remaining() <= 15
