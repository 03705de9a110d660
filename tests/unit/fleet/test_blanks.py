"""What has come out empty does not mean all clusters, or no addons."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError


@pytest.mark.parametrize("name", ["accounts", "enabled_providers"])
@pytest.mark.parametrize("blank", ["", []])
def test_an_empty_selection_is_refused(fleet, runs, name, blank):
    fleet.cluster("a")
    with pytest.raises(SlipwayError, match=f"slipway_fleet_{name} is empty"):
        fleet.reconcile(**{name: blank})
    assert not runs


@pytest.mark.parametrize(("text", "state"), [("", "broken"), ("---\n# {}\n", "broken"), ("{}", "succeeded")])
def test_a_channel_without_variables_must_say_so(fleet, runs, text, state):
    fleet.cluster("a")
    fleet.commit({"channel.yml": text})
    assert fleet.states() == {"a": state}


@pytest.mark.parametrize("name", ["environments", "exclude_accounts", "only", "operation"])
@pytest.mark.parametrize("blank", ["", None])
def test_a_setting_that_spares_clusters_is_not_dropped_by_a_blank(fleet, runs, name, blank):
    fleet.cluster("a")
    with pytest.raises(SlipwayError, match=f"slipway_fleet_{name} has no value"):
        fleet.reconcile(**{name: blank})
    assert not runs
