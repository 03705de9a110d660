import json

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.components.pieces import parts


def test_the_operators_flags_win_and_null_removes():
    words = parts.command("p", {"v": 1, "profiling": False, "kept": "x"}, {"--v": 4, "profiling": None, "a": ""})
    assert words == ["p", "--a=", "--kept=x", "--v=4"]


@pytest.mark.parametrize(
    ("value", "spelled"),
    [
        (False, "false"),
        (0, "0"),
        (["b", "a", True], "b,a,true"),
        ({"B": True, "A": False}, "A=false,B=true"),
        ({"A": None, "B": True}, "B=true"),
        (["a", None], "a"),
    ],
)
def test_values_are_spelled_as_go_programs_read_them(value, spelled):
    assert parts.command("p", {}, {"flag": value}) == ["p", f"--flag={spelled}"]


def test_only_a_whole_true_or_false_makes_a_switch():
    words = parts.command("p", {}, {"a": True, "b": False, "c": "x=true", "d": "x=false"})
    assert parts.with_switches(words) == ["p", "--a", "--c=x=true", "--d=x=false"]


def test_maps_merge_lists_are_replaced_and_null_removes_at_every_depth():
    defaults = {"auth": {"mode": "Webhook", "ttl": 5}, "dns": ["a"], "gone": 1}
    overrides = {"auth": {"ttl": None, "x": 0}, "dns": ["b"], "gone": None, "new": {"on": False, "off": None}}
    assert parts.merged(defaults, overrides) == {
        "auth": {"mode": "Webhook", "x": 0},
        "dns": ["b"],
        "new": {"on": False},
    }
    assert defaults == {"auth": {"mode": "Webhook", "ttl": 5}, "dns": ["a"], "gone": 1}


def test_the_order_of_keys_restarts_nothing():
    assert parts.document({"a": 1, "b": {"c": 1, "d": 2}}) == parts.document({"b": {"d": 2, "c": 1}, "a": 1})


def test_a_kubeconfig_names_the_key_pair_that_is_delivered():
    certificate, key = parts.key_pair("scheduler")
    user = json.loads(parts.kubeconfig("scheduler", "https://api").content)["users"][0]["user"]
    assert user == {"client-certificate": certificate.path, "client-key": key.path}
    assert key.mode == 0o600
