"""The plan, for people."""

from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.schedule.outline import outline
from benchkit.surveys import Site


def test_a_plan_without_work_on_hosts_still_names_the_addons():
    assert outline(Site.of().run().plan(), complete=False, addon_objects=3).splitlines() == [
        "Plan for the cluster slipway: no host needs a change",
        "  once: compare the addons (3 objects) with the cluster, and apply what differs",
    ]


def test_an_operation_that_applies_no_addons_does_not_name_them():
    assert "addons" not in outline(Site.of().run().plan("status"), complete=True, addon_objects=3)
