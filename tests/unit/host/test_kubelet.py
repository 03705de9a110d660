import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.components import kubelet_redirect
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


@pytest.mark.parametrize(("version", "is_told"), [("", False), ("1.34.9", False), ("1.35.0", True)])
def test_anothers_kubelet_is_told_not_to_stream_lists_from_the_version_that_would(version, is_told):
    drop_in = kubelet_redirect.component("/usr/bin/kubelet $ARGS", version).files[-1].content
    assert (' --feature-gates=WatchListClient=false"' in drop_in) == is_told


def test_the_drop_in_of_slipways_kubelet_is_the_one_that_the_plan_expects():
    start = f"/usr/local/bin/kubelet ${kubelet_redirect.REDIRECT_VARIABLE}"
    assert kubelet_redirect.component(start, "1.36.0").files == kubelet_redirect.component().files
