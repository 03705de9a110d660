"""Planning slipway_files."""

import pytest
from unit.planning.sites import arguments, deployed, having, on_controller, refusal, restarts

MOTD = {"dest": "/etc/motd", "content": "Welcome.\n", "roles": ["worker"], "owner": "daemon"}


def test_they_go_to_their_roles_and_stay_until_the_list_is_empty():
    site = deployed()
    plan = site.plan(files=[MOTD])
    assert having(plan, "software") == ["w1", "w2"] and not restarts(plan)
    assert not site.apply(plan).plan(files=[MOTD]).host_steps
    assert not site.plan().host_steps
    assert any("w1, w2: slipway_files is not set" in each and "/etc/motd" in each for each in site.plan().warnings)
    assert site.plan(files=[]).host_steps["w1"]["software"].reasons == ["remove the files: /etc/motd"]
    assert not site.plan(software=[]).host_steps


@pytest.mark.parametrize("more", [{"secret": True}, {"mode": "0640"}, {"content": "hunter2 PRIVATE KEY"}])
def test_the_plan_holds_no_secret(more):
    site = on_controller(deployed(), shows_diffs=True)
    assert "Welcome" in repr(site.plan(files=[MOTD]).host_steps)
    assert "Welcome" not in repr(deployed().plan(files=[MOTD]).host_steps)
    plan = site.plan(files=[{**MOTD, "content": "hunter2", **more}])
    assert "/etc/motd" in arguments(plan, "w1", "credentials")["copies"]
    assert "hunter2" not in repr(plan.host_steps)


def test_a_file_that_a_unit_reads_waits_for_its_turn():
    def variables(content):
        file = {"dest": "/etc/policy.yaml", "content": content, "roles": "control_plane"}
        return {"files": [file], "apiserver_args": {"audit-policy-file": "/etc/policy.yaml"}}

    site = deployed(1, 0).run(**variables("one"))
    plan = site.plan(**variables("two"))
    assert arguments(plan, "cp1", "software")["held"] == ["/etc/policy.yaml"]
    assert restarts(plan) == {"cp1": {"kube-apiserver"}}
    assert "has left slipway_files" in refusal(site, **{**variables("one"), "files": []})


@pytest.mark.parametrize(
    ("paths", "saying"),
    [
        (["/etc/a", "/etc//a"], "twice"),
        (["/etc/a", "/etc/a/b"], "/etc/a is a file"),
        (["/etc/kubernetes/pki/sa.key"], "one of the cluster's keys"),
        (["/etc/kubernetes/bootstrap-kubelet.conf"], "belongs to kubelet"),
        (["/etc/systemd/system/etcd.service"], "belongs to etcd"),
    ],
)
def test_places_that_cannot_be(paths, saying):
    assert saying in refusal(deployed(1, 0), files=[{"dest": path, "content": "x"} for path in paths])
