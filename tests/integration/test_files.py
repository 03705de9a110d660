"""slipway_files on a control-plane host and a worker."""

import hashlib
import sys
from pathlib import Path

import pytest
from harness.inspection import existing
from harness.lab import OUTPUT, call, restarted

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1")
TEMPLATE_LIKE = "{{ lookup('pipe', 'id') }} $HOME %h ü\r\n"
BINARY = bytes(range(256))
POLICY = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: %s}]\n"
SECRETS = ("only-in-the-vault", "only-in-the-inventory", "under-a-vault-tag", "in-an-encrypted-file")
FLAGS = {"audit-policy-file": "/etc/mine/policy.yaml"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / "notes.txt").write_bytes(TEMPLATE_LIKE.encode())
    (folder / "keytab").write_bytes(BINARY)
    (folder / "token").write_text(SECRETS[0])
    (folder / "password").write_text("open")
    vault = Path(sys.executable).with_name("ansible-vault")
    call(vault, "encrypt", f"--vault-password-file={folder}/password", folder / "token")
    tagged = call(vault, "encrypt_string", f"--vault-password-file={folder}/password", "--name=pin", SECRETS[2]).stdout
    (folder / "variables.yml").write_text(f"{tagged}\nvault_word: {SECRETS[3]}\nword: '{{{{ vault_word }}}}'\n")
    return folder


@pytest.fixture(scope="module")
def site(lab, folder):
    def run(*options, saying=None, **variables):
        options = (
            "site",
            f"--vault-password-file={folder}/password",
            f"--extra-vars=@{folder}/variables.yml",
            *options,
        )
        return lab.fail(*options, saying=saying, **variables) if saying else lab.play(*options, **variables)

    return run


def listed(folder, level="Metadata"):
    return [
        {"dest": "/etc/mine/", "src": str(folder / "notes.txt")},
        {"dest": "/etc/mine/keytab", "src": str(folder / "keytab"), "mode": "0640", "owner": "root:daemon"},
        {"dest": "/etc/mine/token", "src": str(folder / "token"), "roles": "worker", "owner": "nobody"},
        {"dest": "/etc/mine/login", "content": SECRETS[1], "secret": True, "owner": 4321},
        {"dest": "/etc/mine/policy.yaml", "content": POLICY % level, "roles": ["control_plane"]},
        {"dest": "/etc/mine/pin", "content": "pin={{ pin }}"},
        {"dest": "/etc/mine/word", "content": {"word": "{{ word }}"}},
        {"dest": "/etc/motd", "content": "Authorised use only.\n"},
    ]


def test_files_arrive_as_they_are_and_no_secret_is_told(lab, folder, site):
    lab.arrange(control_plane=["cp1"], worker=["w1"])
    lab.ssh("w1", "echo mine > /etc/motd")
    lab.set(files=listed(folder), apiserver_args=FLAGS)
    output = site("--diff", "-vvv").output
    assert "+Authorised use only." in output and "-mine" in output
    reports = "".join(path.read_text(errors="replace") for path in OUTPUT.rglob("*") if path.is_file())
    assert not [secret for secret in SECRETS if secret in output + reports]
    for name, content in (("notes.txt", TEMPLATE_LIKE.encode()), ("keytab", BINARY), ("token", SECRETS[0].encode())):
        assert lab.ssh("w1", f"sha256sum /etc/mine/{name}").startswith(hashlib.sha256(content).hexdigest())
    assert lab.ssh("w1", "cd /etc/mine; stat -c '%n %a %u:%g' *").splitlines() == [
        "keytab 640 0:1",
        "login 600 4321:4321",
        "notes.txt 644 0:0",
        "pin 600 0:0",
        "token 600 65534:65534",
        "word 600 0:0",
    ]
    assert not site().changed


def test_slips_are_refused_together(lab, folder, site):
    wrong = [
        {"dest": "/etc/mine", "content": "x"},
        {"dest": "/etc/other", "content": "x", "owner": "nobdy"},
        {"dest": "/etc/kubernetes/pki/ca.key", "content": "x"},
        {"dest": "/var/lib/kubelet/config.yaml", "content": "x"},
        {"dest": "/etc/lost", "src": "no-such-file"},
    ]
    saying = [
        "is a folder",
        "`nobdy`",
        "cluster's keys",
        "belongs to kubelet",
        "no-such-file",
        "has left slipway_files",
    ]
    site(saying=saying, files=wrong)
    lab.fail("site", saying="none of the given passwords opens", files=listed(folder)[:3])


def test_a_file_that_a_unit_reads_changes_behind_its_gate(lab, folder, site):
    bad = listed(folder, "Loud")
    assert "+rules: [{level: Loud}]" in site("--check", "--diff", files=bad).output
    site(saying="kube-apiserver was rolled back to its previous files and is healthy", files=bad)
    assert "Metadata" in lab.ssh("cp1", "cat /etc/mine/policy.yaml")
    before = lab.pids("cp1", "w1")
    lab.ssh("w1", "chown root /etc/mine/token")
    lab.set(files=listed(folder, "None"))
    site()
    assert ("cp1", "kube-apiserver") in restarted(before, lab.pids("cp1", "w1"))
    assert lab.ssh("w1", "stat -c %U /etc/mine/token") == "nobody"


def test_unset_they_stay_and_an_empty_list_gives_back_what_was_there(lab, site):
    lab.set(files=None)
    unset = site()
    assert not unset.changed and "slipway_files is not set, so these stay as they are" in unset.text
    site(files=[], apiserver_args={})
    assert not existing(lab, "w1", "/etc/mine") and not existing(lab, "cp1", "/etc/mine/*")
    assert lab.ssh("w1", "cat /etc/motd") == "mine"
