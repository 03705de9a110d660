"""The ways in which the callback is loaded, and how it gets along with other callbacks."""

import json
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
HELLO = "- {hosts: a, tasks: [{name: hello, debug: }]}"


def test_enabling_it_by_name_as_well_does_not_double_it(project):
    run = project.play(HELLO, ANSIBLE_CALLBACKS_ENABLED="slipway.k8s.history")
    assert run.stdout.count("Run site.yml: succeeded") == 1
    assert "WARNING" not in run.stderr


def test_other_peoples_playbooks(project):
    for name in ("one", "two"):
        (project.root / f"{name}.yml").write_text(HELLO.replace("hello", name))
    command = ("ansible-playbook", "-i", "a,", "-c", "local", "one.yml", "two.yml")
    enabled = {"ANSIBLE_CALLBACKS_ENABLED": "slipway.k8s.history"}

    run = project.run(*command, **enabled)
    assert "1 host: total=2 success=2" in run.stdout
    assert not list(project.root.glob("*/report.json"))

    run = project.run(*command, **enabled, SLIPWAY_HISTORY_OUTPUT_DIR="out", SLIPWAY_HISTORY_FULL="1")
    assert list(project.tasks("a")) == ["one", "two"]
    assert "two: succeeded" in run.stdout


def test_an_installed_collection(project):
    source = project.root / "source"
    for folder in ("plugins", "playbooks/callback_plugins"):
        shutil.copytree(ROOT / folder, source / folder, symlinks=True)
    shutil.copy(ROOT / "galaxy.yml", source)
    (source / "playbooks/hello.yml").write_text(HELLO)
    (project.root / "collections").unlink()
    project.run("ansible-galaxy", "collection", "build", "source").check_returncode()
    (archive,) = project.root.glob("*.tar.gz")
    project.run("ansible-galaxy", "collection", "install", "--offline", archive).check_returncode()

    run = project.run("ansible-playbook", "-i", "hosts", "slipway.k8s.hello")
    assert run.stdout.count("Run hello.yml: succeeded") == 1
    assert (project.out / "report.html").exists()


def test_a_json_stdout_callback_keeps_standard_output(project):
    (project.root / "callback_plugins").mkdir()
    (project.root / "callback_plugins/as_json.py").write_text(
        "from ansible.plugins.callback import CallbackBase\n"
        "class CallbackModule(CallbackBase):\n"
        "    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, 'stdout', 'as_json'\n"
        "    def v2_playbook_on_stats(self, stats):\n"
        "        self._display.display('{\"ok\": %d}' % stats.ok['a'])\n"
    )
    run = project.play(HELLO, ANSIBLE_STDOUT_CALLBACK="as_json")
    assert json.loads(run.stdout) == {"ok": 1}
    assert "Run site.yml: succeeded" in run.stderr


FAIL_ON_B = "{name: last, fail: {msg: broke}, when: inventory_hostname == 'b'}"


@pytest.mark.parametrize(
    ("play", "options", "failed"),
    [
        ("hosts: up, tasks: [{set_stats: {data: {theirs: 1}}, run_once: true}]", [], []),
        (f"hosts: up, any_errors_fatal: true, tasks: [{FAIL_ON_B}]", [], ["b"]),
        (f"hosts: up, serial: 1, tasks: [{FAIL_ON_B}]", [], ["b"]),
        ("hosts: up, tasks: [{fail: , run_once: true}]", [], ["a"]),
        ("hosts: all, tasks: [ping: ]", ["--limit", "gone"], ["gone"]),
    ],
    ids=["success", "any_errors_fatal", "serial", "run_once", "unreachable under a limit"],
)
def test_the_summary_is_an_artifact_under_ansible_runner(project, play, options, failed):
    project.write(f"- {{{play}}}")
    places = ["--project-dir", project.root, "--inventory", project.root / "hosts"]
    run = project.run("ansible-runner", "run", project.root, *places, "-p", "site.yml", "--ident", "job", *options)
    events = [json.loads(path.read_text()) for path in project.root.glob("artifacts/job/job_events/*.json")]
    (artifacts,) = (event["event_data"]["artifact_data"] for event in events if event["event"] == "playbook_on_stats")
    summary = artifacts.pop("slipway")
    assert summary["outcome"] == ("failed" if failed else "succeeded")
    assert [host for failure in summary["failures"] for host in failure["hosts"]] == failed
    assert summary["reports"] == [str(project.out / name) for name in ("report.json", "report.html")]
    assert artifacts == ({} if failed else {"theirs": 1})
    assert run.stdout.count("Run site.yml: ") == 1
