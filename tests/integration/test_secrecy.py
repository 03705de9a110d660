"""No secret of a run rests where another user, or the reader of a log, finds it."""

import base64

import pytest
from harness import secrecy

pytestmark = pytest.mark.full

LAB_OPTIONS = ("--control-plane", "1", "--workers", "1")
HOSTS = ("cp1", "w1")
WORDS = {name: f"hush-{name}-hush" for name in ("registry", "proxy", "passphrase", "addon", "hook", "file")}


@pytest.mark.parametrize(
    ("policy", "refused"),
    [
        ("Defaults log_input", ["cp1: sudo records the input of", "w1: sudo records the input of"]),
        ("Defaults log_output", ["1 problem", "cp1: sudo records the output of"]),
        ("lab ALL=(ALL) NOPASSWD: LOG_INPUT: LOG_OUTPUT: ALL", ["w1: sudo records the input and output of"]),
    ],
)
def test_no_key_is_sent_through_a_sudo_that_records(lab, policy, refused):
    for host in HOSTS:
        lab.ssh(host, "cat > /etc/sudoers.d/policy", stdin=policy + "\n")
    lab.fail("site", saying=["Nothing was changed", *refused])
    assert lab.ssh("cp1", "find /var/log/sudo-io -type f")


def test_the_way_out_works_and_no_secret_is_exposed(lab, tmp_path):
    policy = "Defaults log_input, log_output, use_pty\nDefaults:lab !log_input, !log_output\n"
    for host in HOSTS:
        lab.ssh(host, "rm -r /var/log/sudo-io; cat > /etc/sudoers.d/policy", stdin=policy)
    (tmp_path / "hook.sh").write_text(f"#!/bin/sh\nkey={WORDS['hook']}\n")
    (tmp_path / "private").write_text(WORDS["file"])
    (tmp_path / "private").chmod(0o600)
    metadata = {"name": "hush", "namespace": "default"}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"word": WORDS["addon"]}}
    run = lab.play(
        "site",
        "-vvv",
        "--diff",
        api_access="host",
        registries={"registry.example": {"username": "robot", "password": WORDS["registry"]}},
        http_proxy=f"http://robot:{WORDS['proxy']}@172.30.0.1:3128",
        backup_schedule="daily",
        backup_passphrase=WORDS["passphrase"],
        addons=[{"definition": secret}],
        hooks=[{"script": str(tmp_path / "hook.sh"), "schedule": "postjoin"}],
        software=[{"type": "file", "name": str(tmp_path / "private"), "dst": "/etc"}],
    )
    words = [*WORDS.values(), base64.b64encode(WORDS["addon"].encode()).decode()]
    # Ansible itself repeats the command line.
    assert not [line for line in run.output.splitlines() if "extra_vars" not in line and any(w in line for w in words)]
    for host in HOSTS:
        assert secrecy.exposures(lab, host, *words) == []
        assert lab.ssh(host, "find /var/log -name 'sudo-io'") == ""
    lab.ssh("w1", "chmod 644 /etc/private")
    assert secrecy.exposures(lab, "w1", *words) == ["/etc/private"]
