"""A host's record of `maintain`, and whether it asks for a reboot."""

import time

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.host.inspection import patches
from ansible_collections.slipway.k8s.plugins.module_utils.host.records import maintenance


@pytest.fixture
def reasons(tmp_path, monkeypatch):
    monkeypatch.setattr(patches, "REQUEST", str(tmp_path / "reboot-required"))
    monkeypatch.setattr(patches, "KERNELS", str(tmp_path / "vmlinuz-*"))

    def ask(booted, rpms=""):
        monkeypatch.setattr(patches, "boot_time", lambda: booted)
        monkeypatch.setattr(patches.dnf, "program", lambda: rpms and "dnf")
        monkeypatch.setattr(patches.process, "run", lambda *_arguments: rpms)
        return [each.removeprefix(f"{tmp_path}/") for each in patches.reasons_to_reboot(Deadline(5))]

    return ask


def test_a_request_or_a_kernel_from_after_the_boot_asks_for_a_reboot(reasons, tmp_path):
    (tmp_path / "vmlinuz-6.12").touch()
    assert reasons(time.time() + 5) == []
    assert reasons(time.time() - 5) == ["vmlinuz-6.12 was installed after the boot"]
    (tmp_path / "reboot-required").touch()
    assert reasons(time.time() + 5) == ["reboot-required exists"]


def test_on_an_rpm_host_only_the_packages_of_the_boot_count(reasons):
    listed = "warning: a notice\nkernel-core 90\nkernel-core 110\nglibc 90\nvim 110\ngpg-pubkey (none)\n"
    assert reasons(100, listed) == ["kernel-core was installed after the boot"]


def test_the_boot_is_in_the_past_and_not_before_the_kernels():
    assert time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - 1 < patches.boot_time() < time.time()


def test_a_damaged_record_counts_as_none(tmp_path, monkeypatch):
    path, job = tmp_path / "maintenance.json", {"id": "a", "file": "patch.yml", "digest": "d", "hosts": ["w1"]}
    monkeypatch.setattr(maintenance, "PATH", str(path))
    maintenance.save(job, maintenance.DONE)
    assert maintenance.load()["job"] == job and 0 <= maintenance.load()["age"] < 60
    path.write_text(path.read_text().replace('"hosts"', '"guests"'))
    assert maintenance.load() is None
