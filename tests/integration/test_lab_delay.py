"""The lab's own delay, on which the benchmark's figures for a distant controller rest."""

import pytest
from benchkit.cluster import round_trip
from harness.lab import LAB, call

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1", "--ip-family", "dual")
ADDRESSES = ("172.30.0.11", "fd00:172:30::11")


@pytest.mark.parametrize("delay", [50, 200, 0, 0, 50])
def test_only_the_controller_is_far_away_and_its_connections_last(lab, delay):
    connection = lab.ssh("cp1", "echo $SSH_CONNECTION")
    call(LAB, "delay", str(delay))
    for address in ADDRESSES:
        assert 0.9 * delay <= round_trip(address) < delay + 20
        assert round_trip(address, source="w1") < 20
    assert lab.ssh("cp1", "echo $SSH_CONNECTION") == connection


def test_a_host_reboots_behind_the_delay(lab):
    lab.power("reboot", "cp1")
    assert 45 <= round_trip(ADDRESSES[0]) < 70
