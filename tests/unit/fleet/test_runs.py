"""With the real Ansible and ansible-runner."""

import base64
import json
import os
import shlex
import signal
import subprocess
import time
from pathlib import Path

import ansible_runner
from ansible.parsing.vault import VaultLib, VaultSecret
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running import playbook_run

UNTIL_STOPPED = 'until [ -e "$SLIPWAY_STOP_FILE" ] || [ ! -e "${SLIPWAY_STOP_FILE%/*}" ]; do sleep 0.05; done; exit 1'


def until(condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def test_what_a_run_gets_when_the_pass_runs_as_in_awx(fleet, monkeypatch):
    vaulted = VaultLib().encrypt("opened", VaultSecret(b"sesame")).decode()
    fleet.commit(
        {
            "channel.yml": "shared: channel\nown: channel\nliteral: !unsafe '{{ x }}'\n"
            f"locked: !vault {json.dumps(vaulted)}\nslipway_addons: [a.yml]\nslipway_hooks: [{{script: h.sh}}]\n"
        }
    )
    fleet.cluster(
        "a", alias="{{ 1 + 1 }}", lifecycle="decommission-requested", decommission_unrecorded_until="2999-01-01"
    )
    fleet.write("clusters/a/hosts.yml", {"all": {"hosts": {"node": None}, "vars": {"own": "cluster"}}})
    own = "slipway_addons: '{{ mine }}'\nmine: [b.yml, c.yml]\nslipway_hooks: [{script: i.sh}]"
    fleet.write("clusters/a/group_vars/all.yml", VaultLib().encrypt(own, VaultSecret(b"sesame")).decode())
    expected = {
        "[shared, own, literal, locked]": ["channel", "cluster", "{{ x }}", "opened"],
        "slipway_addons": [str(fleet.store.folder("a") / "work/channel/a.yml"), "b.yml", "c.yml"],
        "slipway_hooks | map(attribute='script') | map('basename')": ["h.sh", "i.sh"],
        "[slipway_cluster_name, slipway_confirm, fleet_cluster.alias]": ["a", "a", "{{ 1 + 1 }}"],
        "groups.all": ["node"],
        "query('env', 'ANSIBLE_INVENTORY', 'ANSIBLE_HOST_KEY_CHECKING')": ["", ""],
        "lookup('env', 'SLIPWAY_DEADLINE_AT') | int": int(time.time()) + 600,
    }
    fleet.playbook("down", {"debug": {"msg": "{{ [" + ", ".join(expected) + "] | to_json | b64encode }}"}})
    monkeypatch.delenv("ANSIBLE_HOST_KEY_CHECKING", raising=False)
    program, *arguments = fleet.command("--ask-vault-pass", "--ask-pass", "--ask-become-pass", "--user=ops")
    config = ansible_runner.RunnerConfig(
        str(fleet.root / "awx"),
        binary=program,
        cmdline=shlex.join(arguments),
        passwords={"Vault password:": "sesame", "SSH password:": "sesame1", "BECOME password.*:": "sesame2"},
        envvars={
            "ANSIBLE_INVENTORY": str(fleet.write("other.ini", "stranger")),
            "SLIPWAY_DEADLINE_AT": list(expected.values())[-1],
        },
        quiet=True,
        timeout=120,
    )
    config.prepare()
    del config.env["ANSIBLE_HOST_KEY_CHECKING"]
    job = ansible_runner.Runner(config)
    assert job.run() == ("successful", 0), Path(config.artifact_dir, "stdout").read_text()
    report = json.loads(Path(fleet.store.read("a").report).with_suffix(".json").read_text())
    assert json.loads(base64.b64decode(report["hosts"][0]["tasks"][0]["msg"])) == list(expected.values())
    (recap,) = (event for event in job.events if event["event"] == "playbook_on_stats")
    assert recap["event_data"]["artifact_data"]["fleet"]["succeeded"] == ["a"]
    assert not [path for path, (_, content) in fleet.portrait("status").items() if content and b"sesame" in content]


def test_each_way_of_not_succeeding(fleet):
    record = fleet.root / "clusters/blocked/cluster.yml"
    block = {"raw": f"echo 'update_block: sale' >> {record}; {UNTIL_STOPPED}", "when": "fleet_cluster.id == 'blocked'"}
    failure = {"name": "Log in", "fail": {"msg": "https://bob:hunter2@example.com refuses"}}
    fleet.playbook("up", block, failure, hosts="node")
    for name in ("blocked", "failing", "hostless", "garbled"):
        fleet.cluster(name)
    fleet.write("clusters/hostless/hosts.yml", {"all": {"hosts": {"other": None}}})
    fleet.write("clusters/garbled/hosts.yml", "all:\n  vars: {word: hunter2} [\n")
    assert fleet.states() == {"blocked": "stopped", "failing": "failed", "hostless": "failed", "garbled": "failed"}
    (problem,) = fleet.store.read("failing").problems
    assert problem.title == "node: Log in: https://[masked]@example.com refuses"
    assert Path(problem.report).name == "report.html"
    assert "hunter2" not in Path(problem.report).with_name("output.log").read_text()
    assert "matches a host" in fleet.store.read("hostless").problems[0].title
    title = fleet.store.read("garbled").problems[0].title
    assert str(fleet.root / "clusters/garbled/hosts.yml") in title and "/work/intent" not in title
    assert "hunter2" not in title
    assert fleet.store.read("blocked").next_version and not fleet.store.read("blocked").problems


def test_a_run_that_ignores_its_deadline_is_terminated(fleet, monkeypatch):
    monkeypatch.setattr(playbook_run, "GRACE_SECONDS", 0)
    fleet.playbook("up", {"raw": UNTIL_STOPPED})
    fleet.cluster("a")
    assert fleet.states(deadline="1ms") == {"a": "failed"}
    (problem,) = fleet.store.read("a").problems
    assert problem.type == "deadline" and "was terminated" in problem.title


def test_an_interrupt_waits_for_the_run_to_stop(fleet):
    fleet.playbook("up", {"raw": f"touch {fleet.root}/began; {UNTIL_STOPPED}"})
    fleet.cluster("a")
    fleet.cluster("b")
    command = fleet.command(interval="1h", concurrency=1)
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as main:
        until((fleet.root / "began").exists)
        main.send_signal(signal.SIGINT)
        assert main.wait(60) == 99
    assert [entry["state"] for entry in fleet.overview()["clusters"]] == ["stopped", "queued"]


def test_a_killed_pass_is_resumed_but_not_while_its_run_lives(fleet, runs):
    began, release = fleet.root / "began", fleet.root / "release"
    fleet.playbook("up", {"raw": f"touch {began}; until [ -e {release} ]; do sleep 0.05; done"})
    fleet.cluster("a")
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    try:
        with subprocess.Popen(fleet.command(), **quiet) as main:
            until(began.exists)
            playbook = fleet.store.run_lock("a").read_text()
            os.kill(int(subprocess.check_output(["ps", "-o", "ppid=", "-p", playbook])), signal.SIGKILL)
            main.kill()
        assert fleet.states() == {"a": "busy"}
    finally:
        release.touch()
    until(lambda: fleet.states() == {"a": "succeeded"})
    assert "a: resume an unfinished run" in fleet.said and len(runs) == 1
    assert not (fleet.store.folder("a") / "work").exists()
