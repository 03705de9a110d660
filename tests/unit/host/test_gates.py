"""Whose time limit ends a wait for health."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import UNDO_SECONDS, Deadline, for_answer
from ansible_collections.slipway.k8s.plugins.module_utils.errors import DeadlineExceeded, SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import gates, probes
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.probes import Exists, Prints
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.resources import Peers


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


@pytest.fixture
def late(tmp_path):
    """A probe that fails the first three times that it is asked."""
    return Prints(
        ["sh", "-c", 'echo >> "$0"; [ $(wc -l < "$0") -gt 3 ] && echo up', str(tmp_path / "n")], ["up"], "slow"
    )


def test_slow_peers_get_the_operators_time(late, monkeypatch):
    monkeypatch.setattr(gates, "PEERS_SECONDS", 0)
    with pytest.raises(SlipwayError, match="cannot spare it"):
        gates.await_peers("it", Peers([late], 1), Deadline(60))
    gates.await_peers("it", Peers([late], 1), Deadline(60, patient=True))
    assert late.problem() is None


def test_undoing_gets_what_is_left_of_the_operators_time_and_never_less_than_its_own():
    assert 800 < Deadline(900, patient=True).for_undoing().remaining() <= 900
    for deadline in (Deadline(900), Deadline(0), Deadline(0, patient=True)):
        assert UNDO_SECONDS / 2 < deadline.for_undoing().remaining() <= UNDO_SECONDS
    assert Deadline(0, patient=True).for_undoing().patient


def test_an_answer_that_is_always_slow_gets_more_of_the_operators_time(monkeypatch):
    monkeypatch.setattr(probes, "SECONDS", 0.002)
    slow = Prints(["sh", "-c", "sleep 0.1; echo up"], ["up"], "slow")
    with pytest.raises(SlipwayError, match="slow: up"):
        gates.await_probes("it", [slow], Deadline(60), 0.5)
    gates.await_probes("it", [slow], Deadline(60, patient=True), gates.HEALTH_SECONDS)
    assert for_answer(2) == 2
