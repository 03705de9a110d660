"""An only member converts its data as soon as etcd 3.6 runs, and etcd 3.5 then refuses it."""

import pytest
from harness import programs

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "0")


@pytest.fixture(scope="module", autouse=True)
def versions():
    return [programs.release("etcd", series).name for series in ("3.5", "3.6")]


def test_a_failed_gate_takes_back_the_settings_and_keeps_the_program(lab, versions):
    old, new = versions
    lab.set(etcd_version=old)
    lab.play("site")
    lab.kubectl("create", "configmap", "from-before")
    lab.set(etcd_version=new)
    causes = [f"etcd stays at {new}", "etcd was rolled back to its previous files and is healthy"]
    lab.fail("site", saying=causes, etcd_args={"client-cert-allowed-hostname": "nobody"}, task_timeout="45s")
    assert new in lab.ssh("cp1", "/proc/$(pgrep -x etcd)/exe --version")
    lab.play("site")
    assert lab.get("configmap", "from-before")
    assert not lab.play("site").changed
