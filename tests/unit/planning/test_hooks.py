import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.hooks import OPERATIONS, TYPES
from benchkit.surveys import Site
from unit.planning.sites import (
    EVERYONE,
    arguments,
    deployed,
    having,
    on_controller,
)


def hooked(site, roles=""):
    """A script for each type and operation, named after the operation."""
    site.variables["hooks"] = [
        {"script": operation, "type": kind, "operations": operation, "roles": roles}
        for kind in TYPES
        for operation in OPERATIONS
    ]
    return on_controller(site, scripts={operation: [operation] for operation in OPERATIONS})


def scripts(step):
    return [script["name"] for batch in step.arguments["batches"] for script in batch["scripts"]]


def due(plan, step):
    return {host: scripts(plan.host_steps[host][step]) for host in having(plan, step)}


PLANS = {
    "deploy": (lambda: hooked(Site.of()).plan(), EVERYONE),
    "join": (lambda: hooked(deployed()).add("cp4", "control_plane").plan(), ["cp4"]),
    "upgrade": (lambda: hooked(deployed()).plan(kubernetes_version="1.36.99"), EVERYONE),
    "delete": (lambda: hooked(deployed()).plan("delete", nodes="cp1"), ["cp1"]),
    "cleanup": (lambda: hooked(deployed()).plan("cleanup", confirm="slipway"), EVERYONE),
    "convert": (lambda: hooked(deployed()).plan("convert", nodes="w1"), ["w1"]),
    "revert": (lambda: hooked(deployed()).run("convert", nodes="w1").plan("revert", nodes="w1"), ["w1"]),
}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_an_operation_runs_its_own_hooks_on_the_hosts_that_it_concerns(operation):
    make, hosts = PLANS[operation]
    plan = make()
    assert due(plan, "prehooks") == due(plan, "posthooks") == {host: [operation] for host in hosts}
    assert (
        scripts(plan.cluster_steps["cluster_prehooks"])
        == scripts(plan.cluster_steps["cluster_posthooks"])
        == [operation]
    )
    leaves = operation in ("delete", "cleanup")
    assert plan.host_steps[hosts[0]]["prehooks"].best_effort == leaves
    assert having(plan, "announce") == ([] if leaves else hosts)
    assert plan.helpers["hook_host"] == (["cp2"] if operation == "delete" else ["cp1"])


def test_a_change_of_settings_runs_no_hook():
    plan = hooked(deployed()).plan(kubelet_args={"v": 4})
    assert having(plan, "worker") == EVERYONE
    assert (due(plan, "prehooks"), plan.cluster_steps.get("cluster_prehooks")) == ({}, None)


def test_a_hook_runs_only_for_its_roles_also_when_a_host_gains_one():
    assert list(due(hooked(Site.of(), "workers").plan(), "prehooks")) == ["w1", "w2"]
    assert due(hooked(deployed(), "worker").add("cp2", "worker").plan(), "prehooks") == {"cp2": ["join"]}
    assert due(hooked(deployed(), "master").add("cp2", "worker").plan(), "prehooks") == {}


def test_a_hook_that_is_still_owed_runs_though_the_host_needs_nothing_else():
    site = hooked(deployed())
    site.change("w1", pending_hooks=[{"type": "posthook", "operation": "deploy", "roles": ["worker"]}])
    plan = site.plan()
    assert {host: list(steps) for host, steps in plan.host_steps.items()} == {"w1": ["posthooks"]}
    assert due(plan, "posthooks") == {"w1": ["deploy"]}


def test_what_a_deploy_owes_is_not_owed_again_as_a_join():
    site = hooked(deployed()).add("w3", "worker")
    site.change("w3", pending_hooks=[{"type": "posthook", "operation": "deploy", "roles": ["worker"]}])
    assert due(site.plan(), "posthooks") == {"w3": ["deploy"]}


def test_a_script_gets_eggos_environment():
    site = on_controller(Site.of(1, 1, hooks=[{"script": "a", "schedule": "prejoin"}]), scripts={"a": ["a.sh"]})
    site.change_facts("cp1", machine="aarch64")
    ((script,),) = (batch["scripts"] for batch in arguments(site.plan(), "cp1", "prehooks")["batches"])
    assert script["environment"] == {
        "EGGO_CLUSTER_ID": "slipway",
        "EGGO_CLUSTER_API_ENDPOINT": "198.18.0.1/6443",
        "EGGO_CLUSTER_CONFIG_DIR": "/etc/kubernetes",
        "EGGO_NODE_IP": "198.18.0.1",
        "EGGO_NODE_NAME": "cp1",
        "EGGO_NODE_ARCH": "arm64",
        "EGGO_NODE_ROLE": "master,etcd",
        "EGGO_HOOK_TYPE": "prehook",
        "EGGO_OPERATOR": "join",
        "SLIPWAY_API_URL": "https://198.18.0.1:6443",
    }


def test_a_hook_that_is_listed_after_a_deploy_was_cut_short_runs():
    first = Site.of().plan()
    assert due(first, "posthooks") == {host: [] for host in EVERYONE}
    assert arguments(first, "w1", "posthooks")["forget"] == arguments(first, "w1", "announce")["announce"]
    site = hooked(deployed())
    site.change("w1", pending_hooks=arguments(first, "w1", "announce")["announce"])
    site.change("cp2", pending_hooks=first.cluster_steps["cluster_announce"].arguments["announce"])
    plan = site.plan()
    assert due(plan, "prehooks") == due(plan, "posthooks") == {"w1": ["deploy"]}
    assert (scripts(plan.cluster_steps["cluster_posthooks"]), plan.helpers["hook_host"]) == (["deploy"], ["cp2"])


def test_a_hook_that_is_owed_is_forgotten_only_when_the_list_says_so():
    site, owed = deployed(), {"type": "posthook", "operation": "join", "roles": ["worker"]}
    site.change("w1", pending_hooks=[owed])
    assert site.plan().host_steps == {}
    assert any("w1 is still owed the join posthook" in warning for warning in site.plan().warnings)
    step = site.plan(hooks=[]).host_steps["w1"]["posthooks"]
    assert (step.arguments["forget"], step.reasons) == ([owed], ["forget the join posthook, which is no longer listed"])
