"""What a host finds after the task file, on simulated hosts."""

import contextlib

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import Call
from ansible_collections.slipway.k8s.plugins.module_utils.host.inspection import patches
from ansible_collections.slipway.k8s.plugins.module_utils.tasks import maintenance as work
from unit.planning.sites import deployed


def test_a_file_of_slipways_that_the_tasks_changed_is_named():
    site = deployed()
    assert work.drift(site.surveys["w1"].host) == []
    site.put_file("w1", "/var/lib/kubelet/config.yaml", "from a package")
    assert work.drift(site.surveys["w1"].host) == ["/var/lib/kubelet/config.yaml"]


@pytest.mark.parametrize("reboots", [False, True])
def test_a_member_that_the_tasks_stopped_starts_before_any_gate(monkeypatch, reboots):
    site, done = deployed(), []
    site.stop("cp1", "etcd")
    monkeypatch.setattr(work, "host_lock", contextlib.nullcontext)
    monkeypatch.setattr(work, "observe", lambda _deadline: site.surveys["cp1"].host)
    monkeypatch.setattr(work, "gate", lambda _call: done.append("gate"))
    monkeypatch.setattr(patches, "reasons_to_reboot", lambda _deadline: ["asked"] * reboots)
    monkeypatch.setattr(patches, "runs_replaced_program", lambda unit, _deadline: unit == "containerd")
    monkeypatch.setattr(work.systemd, "resume", lambda unit: done.append(f"start {unit}"))
    monkeypatch.setattr(work.systemd, "restart", lambda unit, _deadline: done.append(f"restart {unit}"))
    work.take_stock(Call({}, False, False, Deadline(5)))
    assert done == ["start etcd", *([] if reboots else ["gate", "restart containerd"])]
