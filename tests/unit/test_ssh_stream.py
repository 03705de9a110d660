import os
import shutil
import subprocess

import pytest
from ansible.playbook.play_context import PlayContext
from ansible.plugins.loader import connection_loader
from ansible_collections.slipway.k8s.plugins.plugin_utils.actions.ssh_stream import (
    RECEIVER,
    SLOW_CIPHER,
    Broken,
    command_for,
    in_background,
    streaming,
)

needs_ssh = pytest.mark.skipif(not shutil.which("ssh"), reason="ssh is not installed")


@pytest.fixture
def command(tmp_path):
    def command(config="", **variables):
        (tmp_path / "config").write_text(config)
        connection = connection_loader.get("ssh", PlayContext())
        own = {"host": "node1", "ssh_common_args": f"-F {tmp_path / 'config'}", "control_path_dir": str(tmp_path)}
        given = {f"ansible_{name}": value for name, value in (own | variables).items()}
        connection.set_options(var_options=given)
        return command_for(connection, given)

    return command


def settings(command):
    """As ssh understands the command. It does not connect."""
    printed = subprocess.run([command[0], "-G", *command[1:]], capture_output=True, text=True, check=True).stdout
    return dict(line.split(" ", 1) for line in printed.splitlines())


@needs_ssh
def test_the_stream_has_its_own_connection_with_the_hosts_login_and_no_compression(command):
    found = settings(command(user="deploy", port=2222))
    assert (found["user"], found["port"], found["compression"]) == ("deploy", "2222", "no")
    assert "controlpath" not in found


@needs_ssh
def test_the_operators_choices_stay(command):
    config = "Match user deploy\n  Ciphers aes256-ctr,aes128-gcm@openssh.com"
    found = settings(command(config, user="deploy", ssh_args="-C"))
    assert (found["ciphers"], found["compression"]) == ("aes256-ctr,aes128-gcm@openssh.com", "yes")


@needs_ssh
def test_ciphers_are_reordered_and_none_is_added(command):
    found = settings(command(f"Ciphers {SLOW_CIPHER},aes256-ctr,aes256-gcm@openssh.com"))
    assert found["ciphers"] == f"aes256-gcm@openssh.com,{SLOW_CIPHER},aes256-ctr"


@pytest.mark.parametrize(
    "variables",
    [
        {"ssh_executable": "wrapper"},
        {"password": "of the login"},
        {"sftp_extra_args": "-l 9"},
        {"ssh_transfer_method": "scp"},
    ],
)
def test_other_ways_are_left_to_ansible(command, variables):
    assert command(**variables) is None


def test_files_arrive_whole_and_private(tmp_path):
    contents = {"empty": b"", "a b; $(c)": b"1 line\n" * 3, "large": os.urandom((3 << 20) + 7)}
    with streaming(["/bin/sh", "-c", RECEIVER]) as send:
        for name, content in contents.items():
            (tmp_path / "source").unlink(missing_ok=True)
            (tmp_path / "source").write_bytes(content)
            send(str(tmp_path / "source"), str(tmp_path / name))
    assert {name: (tmp_path / name).read_bytes() for name in contents} == contents
    assert (tmp_path / "large").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("size", [1, 8 << 20])
def test_a_file_that_cannot_be_written_breaks_the_stream(tmp_path, size):
    (tmp_path / "source").write_bytes(bytes(size))
    with pytest.raises(Broken), streaming(["/bin/sh", "-c", RECEIVER]) as send:
        send(str(tmp_path / "source"), str(tmp_path / "no/folder"))


def test_files_travel_in_the_background(tmp_path):
    (tmp_path / "source").write_bytes(b"program")

    def work(send):
        send(str(tmp_path / "source"), str(tmp_path / "target"))
        yield "sent"

    with in_background(["/bin/sh", "-c", RECEIVER], work) as transfer:
        assert transfer.result(30) == ["sent"]
    assert (tmp_path / "target").read_bytes() == b"program"


def test_a_transfer_that_nobody_awaits_ends_with_its_block(tmp_path):
    (tmp_path / "source").write_bytes(bytes(8 << 20))
    stalling = ["/bin/sh", "-c", "echo; exec sleep 60"]
    with in_background(stalling, lambda send: [send(str(tmp_path / "source"), "target")]) as transfer:
        assert not transfer.done()
    assert transfer.exception(30)
