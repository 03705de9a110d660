"""The plans for slipway_containerd_config and slipway_runtime_classes."""

import pytest
from unit.planning.sites import EVERYONE, arguments, deployed, having, order, refusal, restarts, tasks_of

CRUN = {"crun": {"binary": "/usr/bin/crun"}}
DEBUG = {"debug": {"level": "debug"}}


def with_crun():
    return deployed().add("w1", runtime_classes=CRUN).run()


def labelled(plan):
    nodes = plan.cluster_steps["runtime_classes"].arguments["nodes"]
    return {name: node["handlers"] for name, node in nodes.items()}


def test_a_cluster_without_classes_takes_no_step_for_them():
    assert "runtime_classes" not in deployed().plan(containerd_config=DEBUG).cluster_steps


def test_nodes_are_labelled_only_once_they_have_the_handler():
    plan = deployed().plan(runtime_classes=CRUN)
    assert restarts(plan) == {name: {"containerd"} for name in EVERYONE}
    assert [len(hosts) for hosts in tasks_of(plan, "runtime")] == [1, 4]
    assert "runtime" not in order(plan)[order(plan).index("runtime_classes") :]
    assert order(plan).index("runtime_classes") < order(plan).index("addons")


def test_only_the_nodes_of_the_run_get_or_lose_labels():
    site = with_crun()
    assert labelled(site.plan()) == {name: ["crun"] * (name == "w1") for name in EVERYONE}
    assert labelled(site.plan(limit=["w2"], runtime_classes={})) == {"w2": []}
    site.unreachable.add("w1")
    assert "w1" not in labelled(site.plan(runtime_classes={}))


def test_unset_they_stay_also_across_an_upgrade():
    site = deployed(kubernetes_version="1.34.3", containerd_version="1.7.34")
    site.run(containerd_config=DEBUG, runtime_classes=CRUN)
    plan = site.plan()
    assert (plan.host_steps, labelled(plan)["w2"]) == ({}, ["crun"])
    assert any("slipway_runtime_classes is not set" in each for each in plan.warnings)
    upgraded = arguments(site.plan(containerd_version="2.3.4"), "w1", "runtime")
    assert (upgraded["config"], list(upgraded["classes"])) == (DEBUG, ["crun"])


@pytest.mark.parametrize(
    ("answer", "words"), [({"users": {"crun": ["shop/till"]}}, "use it there: shop/till"), (None, "cannot ask the API")]
)
def test_a_handler_stays_while_pods_may_use_it(answer, words):
    site = with_crun()
    site.change("w1", requested={"handlers": answer})
    assert words in refusal(site, runtime_classes={})
    site.change("w1", requested={"handlers": {"users": {}}})
    assert having(site.plan(runtime_classes={}), "runtime") == ["w1"]


def test_a_missing_program_is_refused_unless_a_package_may_bring_it():
    site, software = deployed().add("w1", runtime_classes=CRUN), [{"type": "repo", "name": "other"}]
    site.change("w1", requested={"programs": {"/usr/bin/crun": False}})
    assert refusal(site).startswith("w1: slipway_runtime_classes has crun, but the host has no program /usr/bin/crun.")
    site.run(software=software)
    assert "no program" in refusal(site, software=software)


def test_a_file_can_bring_the_program_and_must_then_stay():
    site = deployed().add("w1", runtime_classes={"mine": {}})
    site.change("w1", requested={"programs": {"mine": False}})
    site.run(files=[{"dest": "/usr/local/bin/mine", "content": "#!/bin/sh\n", "mode": "0755"}])
    site.change("w1", requested={"programs": {"mine": True}})
    assert site.plan().host_steps == {}
    assert "would remove its program mine" in refusal(site, files=[])


@pytest.mark.parametrize(
    ("variables", "found", "words"),
    [
        ({"runtime_classes": CRUN}, {"handlers": {"classes": {"crun": "other"}}}, "has the handler other"),
        ({"containerd_config": DEBUG}, {"containerd_config": ["it would ignore x"]}, "would ignore x"),
        ({"containerd_config": DEBUG, "containerd_args": {"log-level": "info"}}, {}, "would win over debug.level"),
        (
            {
                "runtime_classes": CRUN,
                "containerd_config": {
                    "plugins.io.containerd.cri.v1.runtime.containerd.runtimes.crun.options.Root": "/"
                },
            },
            {},
            "which slipway_runtime_classes sets",
        ),
    ],
)
def test_a_clash_is_refused(variables, found, words):
    site = deployed().add("w1", **variables)
    site.change("w1", requested=found)
    assert words in refusal(site)


@pytest.mark.parametrize(
    "own", [{"runtime_endpoint": "/run/crio/crio.sock"}, {"containerd_args": {"config": "/etc/mine.toml"}}]
)
def test_a_runtime_that_would_not_read_them_is_refused(own):
    site = deployed().add("w3", "worker", containerd_config=DEBUG, **own)
    site.put_file("w3", "/etc/mine.toml", "")
    assert "slipway_containerd_config" in refusal(site)


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("default_runtime_name", "crun", "default_runtime_name 'crun', but the node would have no such handler"),
        ("runtimes.crun.pod_annotations", ["run.oci.*"], "the handler crun, which nothing gives a runtime_type"),
    ],
)
def test_a_class_stays_while_the_configuration_builds_on_it(key, value, words):
    table = "plugins.io.containerd.grpc.v1.cri.containerd"
    site, config = deployed(1, 0), {f"{table}.{key}": value}
    assert words in refusal(site, containerd_config=config)
    assert site.plan(containerd_config={**config, f"{table}.runtimes.crun.runtime_type": "io.containerd.runc.v2"})
    site.run(containerd_config=config, runtime_classes=CRUN)
    problem = refusal(site, runtime_classes={})
    assert words in problem and "stays while unset" in problem
    assert having(site.plan(runtime_classes={}, containerd_config={}), "runtime") == ["cp1"]
