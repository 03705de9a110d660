from labkit import container, processes


def test_hosts_get_only_capabilities_that_the_caller_has():
    with_all = container.capabilities("CapBnd:\t000001ffffffffff\n")
    without_sys_resource = container.capabilities("CapBnd:\t000001fffeffffff\n")
    assert set(with_all) - set(without_sys_resource) == {"CAP_SYS_RESOURCE"}


def test_hosts_cannot_set_the_clock_or_load_modules():
    granted = set(container.capabilities("CapBnd:\t000001ffffffffff\n"))
    assert {"CAP_SYS_ADMIN", "CAP_NET_ADMIN"} <= granted
    assert not granted & {"CAP_SYS_TIME", "CAP_SYS_MODULE"}


def test_a_hosts_cgroups_are_told_from_its_neighbours(tmp_path):
    own = [tmp_path / "memory/caller/slipway-aaaa-w1", tmp_path / "pids/slipway-aaaa-w1"]
    others = [tmp_path / "pids/slipway-aaaa-w10", tmp_path / "pids/slipway-bbbb-w1"]
    for cgroup in own + others:
        (cgroup / "system.slice").mkdir(parents=True)
    assert sorted(processes.find_cgroups("slipway-aaaa-w1", tmp_path)) == own
