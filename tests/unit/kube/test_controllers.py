"""Judging the controller manager's lease. The lab drains a node just after a real one has restarted."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.kube.controllers import why_idle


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
