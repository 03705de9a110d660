import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.model import identities
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.inventory import parse_variable
from benchkit.surveys import Site
from unit.planning.sites import deployed, on_controller, order, refusal, refusals

UNSAFE = ["../x", "a/b", ".a", "-a", "a b", "a\\b", "é", "a" * 65, "admin", "Admin", "admin-0123abcd", "System:x", True]


@pytest.mark.parametrize("name", UNSAFE)
def test_an_unsafe_name_is_refused(name):
    with pytest.raises(ValueError, match="it must be"):
        parse_variable("slipway_user", name)


@pytest.mark.parametrize("group", ["system:masters", " SYSTEM:nodes", "slipway:admins:0", "openyurt:yurthub", "é" * 33])
def test_a_reserved_group_is_refused(group):
    with pytest.raises(ValueError, match="it must be"):
        parse_variable("slipway_user_groups", f"ops,{group}")


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("user", " a.b+ci@example.com ", "a.b+ci@example.com"),
        ("user_groups", "night shift\nops, oidc:dev", ["night shift", "ops", "oidc:dev"]),
        ("user_role", "None", "none"),
        ("user_role", "clusterrole/none", "ClusterRole/none"),
        ("user_namespace", "*", ""),
        ("user_life", "1h30m", 5400),
    ],
)
def test_values_are_taken_as_typed(name, typed, meant):
    assert parse_variable(f"slipway_{name}", typed) == meant


def test_every_identity_of_the_cluster_is_refused():
    site = deployed()
    cluster = site.plan().cluster
    for leaf in identities.leaves(cluster, cluster.hosts["cp1"]).values():
        if ":" in leaf.common_name:
            with pytest.raises(ValueError, match="own identities"):
                parse_variable("slipway_user", leaf.common_name)
        elif leaf.common_name != "cp1":
            assert "own identities" in refusal(site, "kubeconfig", user=leaf.common_name)


def test_all_problems_are_named():
    problems = " ".join(refusals(Site.of(1, 0), "kubeconfig", user_role="Role/x"))
    for words in ("slipway_user is not set", "Set slipway_user_namespace", "Run `site` first"):
        assert words in problems


def test_an_awx_job_needs_a_lasting_folder():
    site = on_controller(deployed(), is_awx_job=True)
    assert "mounted path" in refusal(site, "kubeconfig", user="alice")
    assert site.plan("kubeconfig", user="alice", output_dir="/srv/out").tasks


def test_any_serving_host_will_do_and_only_the_cas_key_is_read():
    site = deployed()
    site.stop("cp1", "kube-apiserver")
    plan = site.plan("kubeconfig", user="alice", user_role="view")
    assert (order(plan), plan.helpers["api_server"], plan.host_steps) == (["lend_keys", "user_access"], ["cp2"], {})
    assert list(plan.cluster_steps["lend_keys"].arguments["paths"].values()) == [[layout.key("ca")]]


@pytest.mark.parametrize("groups", ["", "ops"])
def test_taking_a_role_away_reads_no_key_and_issues_nothing(groups):
    plan = deployed().plan("kubeconfig", user="alice", user_role="none", user_groups=groups)
    assert order(plan) == ["user_access"] and plan.cluster_steps["user_access"].arguments["file"] is None
