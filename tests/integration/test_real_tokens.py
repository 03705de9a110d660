"""The bootstrap token on a real API server on loopback. It needs no lab."""

import time

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import named_call
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import Call
from ansible_collections.slipway.k8s.plugins.module_utils.kube.nodes import tokens
from harness import control_plane
from harness.lab import eventually

pytestmark = pytest.mark.full

TOKEN = "slipwy.0123456789abcdef"


def test_a_token_that_has_expired_and_was_cleared_away_logs_in_once_it_is_renewed(tmp_path):
    with control_plane.on_loopback(tmp_path, "--controllers=*,tokencleaner") as plane:

        def make(ttl):
            given = {"kubeconfig": str(plane.kubeconfig), "token": TOKEN, "ttl": ttl}
            return tokens.reconcile_token(named_call.with_arguments(Call({}, False, False, Deadline(90)), given))

        assert make(1)["changed"]
        time.sleep(2)
        eventually(
            lambda: not plane.kubectl("get", "secrets", "--namespace=kube-system", "--output=name"), "its end", 90
        )
        assert make(3600)["changed"] and not make(3600)["changed"]
        eventually(
            lambda: "system:bootstrap:slipwy" in plane.kubectl("auth", "whoami", f"--token={TOKEN}"), "a login", 30
        )
