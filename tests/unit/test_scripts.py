import os

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.scripts import MAX_BYTES, read_scripts


def test_a_folder_gives_its_scripts_in_order_of_name(tmp_path):
    for name in ("b.sh", "a.bash", "README", ".hidden.sh"):
        (tmp_path / name).write_text("true\n")
    for name in ("c", "c~"):
        (tmp_path / name).write_text("#!/usr/bin/python3\n")
    (tmp_path / "folder.sh").mkdir()
    assert list(read_scripts(tmp_path)) == [str(tmp_path / name) for name in ("a.bash", "b.sh", "c")]


@pytest.mark.parametrize("content", [b"true", b"#" * MAX_BYTES, b"#!/bin/sh\nexit\n\0payload\r\n"], ids=len)
def test_a_file_that_is_named_is_taken_as_it_is(tmp_path, content):
    (tmp_path / "hook").write_bytes(content)
    assert read_scripts(tmp_path / "hook") == {str(tmp_path / "hook"): content}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "is empty"),
        pytest.param(b"#" * (MAX_BYTES + 1), "larger than 1 MiB", id="large"),
        (b"#!/bin/sh\r\n", "Windows line ends"),
        (b"\xef\xbb\xbf#!/bin/sh\n", "byte-order mark"),
        ("true".encode("utf-16"), "byte-order mark"),
    ],
)
def test_a_script_that_cannot_run_is_refused(tmp_path, content, cause):
    (tmp_path / "hook.sh").write_bytes(content)
    for path in (tmp_path, tmp_path / "hook.sh"):
        with pytest.raises(SlipwayError, match=f"hook.sh .*{cause}"):
            read_scripts(path)


def test_what_is_no_script_is_refused(tmp_path):
    with pytest.raises(SlipwayError, match="holds no script"):
        read_scripts(tmp_path)
    with pytest.raises(SlipwayError, match="does not exist"):
        read_scripts(tmp_path / "absent")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(SlipwayError, match="not a regular file"):
        read_scripts(tmp_path / "pipe")
