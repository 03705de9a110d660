"""Ansible's ways of running a part of a playbook. The one host is a closed port of this machine."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.partial_runs import TAGS

ROOT = Path(__file__).parents[2]
HOSTS = "w1\n[control_plane]\nw10\n[all:vars]\nansible_host=127.0.0.1\nansible_port=1\n"
SURVEYED = "Survey the host]"
SITE = {"import_playbook": str(ROOT / "site.yml")}
MINE = {"hosts": "localhost", "gather_facts": False, "tasks": [{"debug": {"msg": "mine ran"}, "tags": ["web"]}]}


@pytest.fixture
def play(tmp_path):
    def run(playbook, *options, hosts=HOSTS):
        if isinstance(playbook, list):
            (tmp_path / "mine.yml").write_text(yaml.safe_dump(playbook))
        (tmp_path / "hosts").write_text(hosts)
        path = tmp_path / "mine.yml" if isinstance(playbook, list) else ROOT / playbook
        environment = {**os.environ, "HOME": str(tmp_path), "ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections")}
        command = [sys.executable, "-m", "ansible", "playbook", "-i", tmp_path / "hosts", path, *options]
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120, check=False
        )
        return done.returncode, " ".join((done.stdout + done.stderr).split())

    return run


@pytest.mark.parametrize(
    ("playbook", "options", "cause"),
    [
        ("site.yml", ["--tags", "dnss"], "has no tag dnss. Its tags are prepare"),
        ("site.yml", ["--skip-tags", "adons"], "has no tag adons"),
        ("site.yml", ["--start-at-task", "Run the etcd member"], "--start-at-task would leave out steps"),
        ("playbooks/delete.yml", ["--step"], "--step would leave out steps"),
        ("playbooks/fleet.yml", ["--tags", "dns"], "has no tag dns"),
        ("playbooks/fleet.yml", ["--limit", "w1"], "runs on localhost"),
        ("site.yml", ["--tags", "untagged"], "has no tag untagged"),
    ],
)
def test_a_part_of_a_run_is_refused(play, playbook, options, cause):
    status, output = play(playbook, *options)
    assert (bool(status), cause in output, SURVEYED in output) == (True, True, False), output


@pytest.mark.parametrize(
    ("tags", "options", "runs"),
    [
        (["k8s"], ["--tags", "k8s"], True),
        (["k8s"], ["--tags", "web"], False),
        (["k8s"], ["--skip-tags", "k8s"], False),
        ([], ["--tags", "web"], False),
        ([], ["--skip-tags", "web"], True),
        ([], ["--tags", "dns"], True),
    ],
)
def test_a_users_own_tags_take_or_leave_the_whole(play, tags, options, runs):
    status, output = play([MINE, {**SITE, "tags": tags}], *options)
    assert (SURVEYED in output, bool(status), "mine ran" in output) == (runs, runs, not runs), output


@pytest.mark.parametrize("playbook", ["site.yml", [{"hosts": "all", "roles": ["slipway.k8s.worker"]}]])
def test_the_phases_are_listed_as_tags(play, playbook):
    listed = play(playbook, "--list-tags")[1].partition("TASK TAGS: [")[2].partition("]")[0]
    assert set(listed.split(", ")) - {"always"} == set(TAGS)


def test_a_host_in_no_group_is_surveyed_only_by_its_whole_name(play):
    assert "[w1]: UNREACHABLE" not in (output := play("playbooks/delete.yml", "-e", "slipway_nodes=w10")[1])
    assert "[w10]: UNREACHABLE" in output
    assert "[w1]: UNREACHABLE" in play("playbooks/delete.yml", "-e", "slipway_nodes=w2,W1")[1]


def test_a_join_whose_limit_has_none_of_its_hosts_is_refused(play, tmp_path):
    (tmp_path / "more").write_text("[worker]\nw2\nw3\n")
    status, output = play("playbooks/join.yml", "-i", tmp_path / "more", "--limit", "w2", "-e", "slipway_nodes=w3")
    assert (bool(status), "slipway_nodes names w3, which --limit leaves out" in output) == (True, True), output


def test_a_group_that_is_nearly_one_of_slipways_is_refused(play, tmp_path):
    (tmp_path / "more").write_text("[Kube-Nodes]\nw2\n[Masters]\nw10\n[web]\nw3\n")
    output = play("playbooks/backup.yml", "-i", tmp_path / "more")[1]
    assert "The group Kube-Nodes gives its hosts no role. Name it kube_node" in output
    assert "group Masters" not in output


def test_a_limit_on_an_inventory_without_hosts_is_refused(play):
    status, output = play("site.yml", "--limit", "w1", hosts="")
    assert (bool(status), "the inventory has no host" in output) == (True, True), output


def test_a_refusal_is_a_list_and_never_one_line_of_json(play):
    output = play("playbooks/delete.yml", "-e", "slipway_dns_mode=x")[1]
    assert "2 problems: - w10: slipway_dns_mode is 'x'" in output
    assert "\\n" not in output


def test_a_run_that_ends_before_its_last_step_fails(play, monkeypatch):
    monkeypatch.setenv("ANSIBLE_CALLBACKS_ENABLED", "slipway.k8s.history")
    start = {**MINE, "hosts": "w10", "vars": {"_slipway_operation": "status"}}
    status, output = play([{**start, "tasks": [{"slipway.k8s.controller": {"work": "plan"}}]}])
    assert (bool(status), "ended the run before its last step" in output) == (True, True), output
