import shlex
import shutil

import pytest
from ansible.playbook.play_context import PlayContext
from ansible.plugins.loader import connection_loader
from ansible_collections.slipway.k8s.plugins.plugin_utils.actions.connection import SLOW_CIPHER, tune

pytestmark = pytest.mark.skipif(not shutil.which("ssh"), reason="ssh is not installed")


@pytest.fixture
def tuned(tmp_path):
    def tuned(config="", **variables):
        (tmp_path / "config").write_text(config)
        connection = connection_loader.get("ssh", PlayContext())
        given = {"host": "node1", "ssh_common_args": f"-F {tmp_path / 'config'}", **variables}
        connection.set_options(var_options={f"ansible_{name}": value for name, value in given.items()})
        tune(connection)
        return connection

    return tuned


def words(connection):
    return shlex.split(connection.get_option("ssh_args"))


def test_ansibles_defaults_lose_compression_and_gain_pipelining(tuned):
    connection = tuned()
    assert connection.get_option("pipelining")
    assert "-C" not in words(connection)
    assert "ControlMaster=auto" in words(connection)


def test_the_operators_choices_stay(tuned):
    connection = tuned("Ciphers aes256-ctr,aes128-gcm@openssh.com", ssh_args="-C -o 'User=a b'", pipelining=False)
    assert not connection.get_option("pipelining")
    assert words(connection) == ["-C", "-o", "User=a b"]


def test_ciphers_are_reordered_and_none_is_added(tuned):
    connection = tuned(f"Host node1\n  Ciphers {SLOW_CIPHER},aes256-ctr,aes256-gcm@openssh.com")
    assert words(connection)[:2] == ["-o", f"Ciphers=aes256-gcm@openssh.com,{SLOW_CIPHER},aes256-ctr"]


@pytest.mark.parametrize("variables", [{"ssh_executable": "/bin/false"}, {"ssh_extra_args": "-o NoSuchOption=1"}])
def test_an_ssh_that_cannot_be_asked_keeps_its_ciphers(tuned, variables):
    assert "Ciphers" not in tuned(**variables).get_option("ssh_args")
