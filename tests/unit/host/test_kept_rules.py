"""What a firewall's reload has flushed is put back."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.agents.firewalld import OWN_CHAINS, entry_of
from ansible_collections.slipway.k8s.plugins.module_utils.agents.iptables import restoration


def table(*lines):
    return "".join(f"{line}\n" for line in ("*filter", *lines, "COMMIT"))


def test_rules_chains_and_policies_return_to_their_places_but_not_slipways():
    chains = ":INPUT DROP [5:9]", ":bans - [0:0]", ":theirs - [0:0]", ":IN_slipway-host - [0:0]"
    rules = (
        "-A INPUT -j bans",
        "-A INPUT -j IN_slipway-host",
        "-A INPUT -j theirs",
        "-A INPUT -j LOG",
        "-A bans -j DROP",
    )
    now = table(":INPUT ACCEPT [0:0]", ":theirs - [0:0]", "-A INPUT -j theirs")
    assert restoration(table(*chains, *rules), now, now, OWN_CHAINS) == table(
        ":INPUT DROP [0:0]", ":bans - [0:0]", "-I INPUT 1 -j bans", "-I INPUT 3 -j LOG", "-I bans 1 -j DROP"
    )


def test_a_rule_that_outlived_the_flush_and_was_then_deleted_stays_deleted():
    own, theirs = "-A user -j ACCEPT", "-A user -j DROP"
    assert restoration(table(own, theirs), table(own), table()) == table("-I user 1 -j DROP")
    assert restoration(table(own), table(own), table()) == ""


@pytest.mark.parametrize(
    ("value", "entry"),
    [
        ("192.0.2.1", "192.0.2.1"),
        ({"prefix": {"addr": "2001:db8::", "len": 64}}, "2001:db8::/64"),
        ({"concat": ["192.0.2.1", "tcp", {"range": [1, 9]}]}, "192.0.2.1,tcp:1-9"),
    ],
)
def test_an_entry_that_expires_is_read_from_the_kernel(value, entry):
    assert entry_of({"elem": {"val": value, "expires": 5}}) == entry
