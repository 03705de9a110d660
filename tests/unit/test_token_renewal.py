"""A kubelet that comes late finds its token. The API is a dictionary here, and the test sets the clock."""

import base64
import time
from datetime import UTC, datetime

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.plugins.loader import connection_loader
from ansible.template import Templar
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.kube.nodes import tokens
from ansible_collections.slipway.k8s.plugins.plugin_utils import steps
from ansible_collections.slipway.k8s.plugins.plugin_utils.actions import base
from ansible_collections.slipway.k8s.plugins.plugin_utils.actions.carrier import Carrier
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki.sealed import Sealed
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.progress import DueStep
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.run_state import RunState

TOKEN = "abcdef.0123456789abcdef"
TERMS = {"ttl": 3600, "ttl_unrenewed": 9000, "joining": ["w1"]}


class Api:
    def __init__(self):
        self.now, self.secret, self.reads, self.sent = 2e9, None, 0, []

    def get(self, _path, _doing):
        self.reads += 1
        return self.secret if self.minutes_left() > 0 else None

    def server_time(self):
        return datetime.fromtimestamp(self.now, UTC)

    def apply(self, _path, body, *_more):
        self.secret = body

    def value(self, name):
        return base64.b64decode(self.secret["data"][name]).decode()

    def minutes_left(self):
        return (datetime.fromisoformat(self.value("expiration")).timestamp() - self.now) / 60 if self.secret else 0


@pytest.fixture
def api(tmp_path, monkeypatch):
    state, api = RunState(tmp_path / "run"), Api()
    monkeypatch.setattr(RunState, "current", lambda: state)
    monkeypatch.setattr(RunState, "hold_temporary_files", lambda _state: None)
    monkeypatch.setattr(base.gc, "freeze", lambda: None)
    monkeypatch.setattr(tokens, "Client", lambda _call: api)
    monkeypatch.setattr(time, "time", lambda: api.now)
    monkeypatch.setattr(Sealed, "get", lambda _sealed, name: {"bootstrap_token": TOKEN}[name])
    state.put({}, "limits")
    state.put({"on_controller": True, "kubeconfig": "", "server": ""}, "api")
    return api


def take(api, *taken, host="w1", **arguments):
    class Probe(Carrier):
        def work(self, _arguments):
            return self.take([(step, DueStep(step.name, host, arguments, [], False, False)) for step in taken])

        def call_function(self, _function, given):
            api.sent.append(given)
            return {"changed": False}

    task = Task()
    task.action, task.args, task.check_mode, task.no_log = "ansible.builtin.ping", {}, False, taken[0].secret
    context, loader = PlayContext(), DataLoader()
    action = Probe(task, connection_loader.get("local", context), context, loader, Templar(loader), None)
    return action.run(task_vars={"inventory_hostname": host, "_slipway_task": {"phase": "nodes"}})


def made(api, minutes_ago):
    assert not take(api, steps.BOOTSTRAP_TOKEN, **TERMS).get("failed")
    api.now += 60 * minutes_ago


def test_each_wave_of_workers_finds_half_an_hour_left(api):
    made(api, 0)
    for _wave in range(8):
        api.now += 15 * 60
        result = take(api, steps.RUNTIME, steps.WORKER)
        assert 30 <= api.minutes_left() <= 60
        assert not result.get("failed") and "0123456789abcdef" not in repr((result, api.sent))


def test_a_token_that_has_expired_comes_back(api):
    made(api, 120)
    take(api, steps.WORKER)
    assert (api.minutes_left(), f"{api.value('token-id')}.{api.value('token-secret')}") == (60, TOKEN)


@pytest.mark.parametrize(
    ("minutes", "step", "host"), [(29, steps.WORKER, "w1"), (120, steps.RUNTIME, "w1"), (120, steps.WORKER, "w2")]
)
def test_nothing_is_asked_for_a_timely_kubelet_another_step_or_a_node_that_has_joined(api, minutes, step, host):
    made(api, minutes)
    take(api, step, host=host)
    assert (api.reads, len(api.sent)) == (1, 1)


def test_it_does_not_come_back_once_the_nodes_have_joined(api, monkeypatch):
    made(api, 120)
    with monkeypatch.context() as patch:
        patch.setattr(Carrier, "call", lambda *_given: {"changed": False})
        take(api, steps.NODES, nodes={}, known=[])
    take(api, steps.WORKER)
    assert api.minutes_left() < 0


def test_a_renewal_that_is_refused_fails_the_host_with_the_cause(api):
    def refuse(*_given):
        raise SlipwayError("writing the bootstrap token: refused")

    made(api, 120)
    api.apply = refuse
    assert "refused" in take(api, steps.WORKER)["msg"] and not api.sent


def test_where_a_host_works_on_the_api_it_is_made_for_all_the_waves(api):
    RunState.current().put({"on_controller": False, "kubeconfig": "", "server": ""}, "api")
    made(api, 120)
    take(api, steps.WORKER)
    assert [given.get("ttl") for given in api.sent] == [9000, None]
