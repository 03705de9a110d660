"""The module `step` as a host runs it: on standard input, with a folder in place of /run."""

import base64
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.plugin_utils.actions import host_code
from ansible_collections.slipway.k8s.plugins.plugin_utils.actions.base import Action
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.run_state import RunState

SOURCE = (Path(__file__).parents[2] / "plugins/modules/step.py").read_text()
PROBE = """
import os, time
def look(call):
    time.sleep(call.params["pause"] or 0)
    from ansible_collections.slipway.k8s.plugins.module_utils import scraping
    return {"said": call.params["text"], "check": call.check_mode, "code": scraping.__file__}
def crash(call):
    return {}["key"]
"""


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    state = RunState(tmp_path_factory.mktemp("state"))
    assert host_code.archive(state)["digest"] == host_code.digest(state)
    return host_code.archive(state)


def as_sent(given):
    return SOURCE.replace("<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>", json.dumps({**given, "_ansible_no_log": '"""\\'}))


class Host:
    def __init__(self, root, code):
        self.root, self.code, self.copies, self.state = root, code, root / "run/code", root / "state"
        for name in ("run", "tmp", "home", "lib"):
            (root / name).mkdir()
        (root / "lib/probe.py").write_text(PROBE)

    def call(self, function="look", with_code=True, digest="", before="", **arguments):
        request = {"function": f"probe:{function}", "arguments": arguments, "check": True, "diff": False}
        encoded = base64.b64encode(json.dumps({**request, "timeout": 9, "patient": False}).encode()).decode()
        given = {**(self.code if with_code else {}), "digest": digest or self.code["digest"], "request": encoded}
        return json.loads(self.run(given, before)["answer"])

    def run(self, given, before=""):
        source = as_sent(given).replace("/run/slipway-code", str(self.copies))
        source = source.replace("/var/lib/slipway", str(self.state))
        environment = {"TMPDIR": str(self.root / "tmp"), "PYTHONPATH": str(self.root / "lib")}
        options = {"cwd": self.root / "home", "env": environment, "text": True, "timeout": 60}
        printed = subprocess.check_output([sys.executable, "-S"], input=before + source, **options)
        return json.loads(printed)

    def join(self):
        self.state.mkdir()
        (self.state / "cluster.json").touch()

    def left(self):
        return [*os.listdir(self.root / "run"), *os.listdir(self.root / "tmp")]


@pytest.fixture
def host(tmp_path, code):
    return Host(tmp_path, code)


def test_a_bare_host_asks_for_the_code_and_keeps_nothing(host):
    assert host.call(with_code=False) is None and host.left() == []
    text = '""" \\ syslog.LOG_USER {{ é }} \udcff'
    answer = host.call(text=text)
    assert (answer["said"], answer["check"], answer["changed"]) == (text, True, False)
    assert host.left() == []


def test_a_host_of_the_cluster_keeps_one_compiled_copy_until_its_cleanup(host):
    host.join()
    host.call(digest="older")
    host.call()
    assert os.listdir(host.copies) == [host.code["digest"]] and host.copies.stat().st_mode & 0o777 == 0o700
    assert any(host.copies.rglob("scraping.*.pyc"))
    assert host.call(with_code=False)["code"].startswith(str(host.copies))
    (host.state / "cluster.json").unlink()
    assert host.call(with_code=False) and host.left() == []


def test_a_host_that_keeps_no_copy_is_asked_once_and_one_that_keeps_it_is_sent_it_once(host, tmp_path):
    def look():
        """Stands for the probe's."""

    def carried(target="w1"):
        """For each time that the module runs, whether the code went with it. Every task has an action of its own."""
        action, sent = object.__new__(Action), []
        action.state, action.deadline, action.target = RunState(tmp_path / "controller"), Deadline(60), target
        action.check_mode, action._task = False, SimpleNamespace(diff=False)
        action._call = lambda _module, given: sent.append("code" in given) or host.run(given)
        assert action.call_function(look, {}).keys() == {"changed", "said", "check", "code"}
        return sent

    look.__module__ = "probe"
    assert [carried(), carried(), carried("w2")] == [[False, True], [True], [False, True]]
    host.join()
    assert [carried(), carried()] == [[True], [False]]
    (host.state / "cluster.json").unlink()
    assert [carried(), carried()] == [[False], [True]] and host.left() == []


def test_the_module_with_the_code_fits_the_secret_of_a_job_and_leaves_room_for_a_request(code):
    secret, request = 1 << 20, 128 << 10
    assert len(as_sent({**code, "request": "x" * request}).encode()) < secret


def test_what_a_killed_call_left_is_never_used_and_goes(host):
    host.join()
    for name in ("slipway-draft", "older", "older.old", f"{host.code['digest']}.old"):
        (host.copies / name / "part").mkdir(parents=True)
    assert host.call(with_code=False) is None and host.left() == []


def test_no_call_loses_its_code_to_another(host):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda n: host.call(digest=f"d{n % 2}", pause=n / 2, text=n), range(4)))
    assert [each["said"] for each in answers] == [0, 1, 2, 3] and host.left() == []


def test_without_room_in_run_the_code_goes_to_a_temporary_folder(host):
    host.join()
    host.copies.touch()
    assert host.call(with_code=False) is None
    assert host.call()["code"].startswith(str(host.root / "tmp")) and host.left() == ["code"]


def test_a_nearly_full_run_gets_no_copy_and_no_compiled_file(host):
    host.join()
    full = "import os; os.statvfs = lambda path: os.statvfs_result([4096, 4096, 9999, 9, 9, 0, 0, 0, 0, 255])\n"
    assert host.call(before=full)["code"].startswith(str(host.root / "tmp")) and host.left() == []
    host.call("crash")
    assert host.call(before=full, with_code=False)["code"] and not any(host.copies.rglob("scraping.*.pyc"))


def test_a_host_that_cannot_take_the_code_says_so_and_keeps_no_part(host):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))\n"
    assert "cannot be unpacked in /run or a temporary folder" in host.call(before=limit)["msg"] and host.left() == []


def test_nothing_is_imported_from_the_login_users_folder(host):
    for name in ("json", "base64", "__future__", "zipfile"):
        (host.root / f"home/{name}.py").write_text("raise SystemExit(3)")
    assert host.call(text="safe")["said"] == "safe"


def test_no_answer_repeats_a_secret(host):
    assert host.call(token="abc.def", text=[{"log": "--token=abc.def"}])["said"] == [{"log": "--token=********"}]


def test_a_crash_is_a_failure_with_its_place(host):
    answer = host.call("crash")
    assert (answer["failed"], answer["msg"]) == (True, "Module failed: 'key'") and "in crash" in answer["exception"]


def test_an_old_python_is_told_the_way_out(host):
    answer = host.call(before="import sys; sys.version_info, sys.version = (3, 6), '3.6.8 (default)'\n")
    assert answer["msg"].endswith("is Python 3.6.8. Install 3.9 or later and set ansible_python_interpreter.")
