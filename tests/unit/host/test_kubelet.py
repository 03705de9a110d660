import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.host.services.kubelet import last_start

UNIT = "[Service]\nExecStartPre=/bin/true\nExecStart=/usr/bin/kubelet\n"


@pytest.mark.parametrize(
    ("drop_in", "line"),
    [
        ("", "/usr/bin/kubelet"),
        ("[Service]\nExecStart=\nExecStart=/opt/kubelet $ARGS", "/opt/kubelet $ARGS"),
        ("  ExecStart = /opt/kubelet  \nExecStartPost=/bin/true\n", "/opt/kubelet"),
        ("#ExecStart=/old\n ; ExecStart=/older\n", "/usr/bin/kubelet"),
        ("ExecStart=/opt/kubelet\\\n--a\\\n# --b \\\n--c\n", "/opt/kubelet --a --c"),
        ("ExecStart=\n", ""),
    ],
)
def test_the_start_line_is_the_one_that_systemd_takes(drop_in, line):
    assert last_start([UNIT, drop_in]) == line


def test_a_host_without_the_unit_has_none():
    assert last_start([]) == ""
