"""The entries of slipway_files as people write them, and the files that they name."""

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs import placed_files
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import inventory

VAULTS = [("default", VaultSecret(b"open"))]


def read(entry, folder=None, vaults=VAULTS):
    problems = []
    listed = inventory.read({"w1": {"worker"}}, {"w1": {"slipway_files": entry}}, problems)
    files = placed_files.with_contents(listed, lambda name: folder / name, vaults, problems).hosts["w1"].settings.files
    return files[0] if files else None, problems


@pytest.mark.parametrize(("mode", "meant"), [("0640", 0o640), ("640", 0o640), ("0o755", 0o755), (0o600, 0o600)])
def test_modes(mode, meant):
    assert read({"dest": "/a", "content": "x", "mode": mode})[0].permissions == meant


def test_a_surveys_text_is_a_list_and_content_keeps_its_blanks():
    file, problems = read('[{dest: /etc//a, content: " x\\n", owner: "root:root", secret: "yes"}]')
    assert (file.dest, file.content, file.owner, file.permissions, problems) == ("/etc/a", " x\n", "", 0o600, [])


@pytest.mark.parametrize(
    ("slip", "saying"),
    [
        *(({"mode": mode}, "in quotes") for mode in (644, 400, True, "u+rw", "4755")),
        *(({"dest": dest}, "absolute path of a file") for dest in ("etc/a", "/etc/", "/etc/..")),
        ({"dest": "/etc/../proc/sys/x"}, "outside /proc/"),
        ({"content": ""}, "not empty"),
        ({"content": 1.10}, "text in quotes"),
        ({"src": "a"}, "either a src"),
        ({"group": "adm"}, "only the keys"),
        ({"roles": []}, "at least one role"),
        ({"owner": "a b"}, "`user` or `user:group`"),
        ({"content": "hunter2" * 200_000}, "larger than 1 MiB"),
    ],
)
def test_a_slip_is_named_without_the_content(slip, saying):
    (problem,) = read([{"dest": "/a", "content": "hunter2", **slip}])[1]
    assert saying in problem and "hunter2" not in problem


@pytest.mark.parametrize("start", [b"", b"\n", "\ufeff".encode()])
def test_any_bytes_are_kept_and_a_vault_is_secret(tmp_path, start):
    (tmp_path / "keytab").write_bytes(start + VaultLib(VAULTS).encrypt(bytes(range(256))))
    file, _problems = read({"dest": "/etc/", "src": "keytab"}, tmp_path)
    assert file.content.encode(errors="surrogateescape") == bytes(range(256))
    assert (file.dest, file.permissions) == ("/etc/keytab", 0o600)
    assert "none of the given passwords" in read({"dest": "/a", "src": "keytab"}, tmp_path, [])[1][0]


@pytest.mark.parametrize(("name", "saying"), [("lost", "No such file"), (".", "is not a file")])
def test_a_source_that_is_no_file(tmp_path, name, saying):
    assert saying in read({"dest": "/a", "src": name}, tmp_path)[1][0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_is_secret_in_any_encoding_and_keeps_its_bytes(tmp_path, encoding):
    content = "-----BEGIN PRIVATE KEY-----\r\n".encode(encoding)
    (tmp_path / "key").write_bytes(content)
    file, _problems = read({"dest": "/a", "src": "key"}, tmp_path)
    assert (file.permissions, file.content.encode(errors="surrogateescape")) == (0o600, content)
