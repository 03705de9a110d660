"""Judging the controller manager's lease. The lab drains a node just after a real one has restarted."""

from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.kube.controllers import await_leader, why_idle


def lease(acquired, renewed):
    return {
        "acquireTime": f"2026-01-01T00:00:{acquired:02}.000000Z",
        "renewTime": f"2026-01-01T00:00:{renewed:02}.000000Z",
    }


@pytest.mark.parametrize(
    ("later", "reason"),
    [
        (lease(0, 22), None),
        (lease(0, 20), "its lease is not being renewed"),
        ({}, "its lease is not being renewed"),
        (lease(36, 38), "the leader has only just started"),
        (lease(36, 42), None),
    ],
)
def test_a_leader_is_at_work_once_it_renews_a_lease_that_it_has_held_for_a_while(later, reason):
    assert why_idle(lease(0, 20), later) == reason


def test_a_missing_leader_is_a_warning_even_under_a_short_deadline():
    deadline, changes = Deadline(0.4), SimpleNamespace(warnings=[])
    client = SimpleNamespace(deadline=deadline, wait=deadline.wait, get=lambda *_: {"spec": lease(0, 20)})
    await_leader(client, changes)
    (warning,) = changes.warnings
    assert "its lease is not being renewed" in warning
