"""Which hooks are due. The lab runs them."""

import json

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.changes import Changes
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.client import Client
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.discovery import Resource
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.objects import ORIGIN, Ref
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets import helm_hooks
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets.applier import Outcome
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets.hook_runs import HookRuns
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets.members import Members
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets.ownership import marked
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets.record import Record
from harness.addons import hook, job, thing


class AllServed:
    def find(self, _ref):
        return Resource("", "", namespaced=True)


def entry(number, *objects):
    return [{**each, ORIGIN: {"entry": number, "file": number}} for each in objects]


def chart(name, version):
    events = {"seed": "post-install", "migrate": "pre-install,pre-upgrade", "save": "pre-upgrade"}
    hooks = [hook(job(f"{name}-{job_name}", "true"), on) for job_name, on in events.items()]
    return entry(name, thing("ConfigMap", name, data={"version": version}), *hooks)


def plan(record, bodies, present=(), new_namespaces=()):
    """What is due, by name. `present` names the objects that the set has already applied."""
    members = Members("a", bodies, AllServed())
    outcomes = {
        ref: Outcome(before=marked(members.bodies[ref], "a", None)) if ref.name in present else Outcome(verb="create")
        for ref in members.ordinary
    }
    HookRuns(None, Changes(False), record, members, None).plan(outcomes, set(new_namespaces))
    return {ref.name: record.notes[ref].due for ref in members.hooks if record.notes[ref].due}


def finish(record, *but):
    for ref, note in record.notes.items():
        note.due = note.due if ref.name in but else []


@pytest.fixture
def record(api):
    return Record(Client(api.call((404, {}))), "a")


def install(name):
    return {f"{name}-seed": ["post-install"], f"{name}-migrate": ["pre-install"]}


def upgrade(name):
    return {f"{name}-migrate": ["pre-upgrade"], f"{name}-save": ["pre-upgrade"]}


def test_each_chart_has_its_own_install_and_upgrades(record):
    assert plan(record, chart("x", "1")) == install("x")
    finish(record)
    assert plan(record, chart("x", "1") + chart("y", "1"), "x") == install("y")
    finish(record)
    assert plan(record, chart("y", "1") + chart("x", "2"), "xy") == upgrade("x")


def test_an_interrupted_install_is_finished_even_with_a_changed_chart(record):
    plan(record, chart("x", "1"))
    finish(record, "x-seed")
    assert plan(record, chart("x", "1"), "x") == {"x-seed": ["post-install"]}
    assert plan(record, chart("x", "2"), "x") == install("x")


def test_a_chart_whose_namespace_was_deleted_is_installed_again(record):
    plan(record, chart("x", "1"))
    finish(record)
    assert plan(record, chart("x", "1"), new_namespaces=["default"]) == install("x")


def test_a_chart_that_is_there_already_is_upgraded(record):
    assert plan(record, chart("x", "1"), "x") == upgrade("x")


def test_hooks_that_an_earlier_release_applied_do_not_run_again(api):
    refs = [{**vars(Ref.of(body)), "namespace": "default"} for body in chart("x", "1")]
    data = {"format": "1", "members": "".join(json.dumps(ref) + "\n" for ref in refs)}
    assert plan(Record(Client(api.call((200, {"data": data}))), "a"), chart("x", "1"), "x") == {}


def test_a_hook_in_an_entry_of_its_own_follows_the_whole_set(record):
    def bodies(version):
        both = hook(job("lone", "true"), "post-install,post-upgrade")
        return entry(1, thing("ConfigMap", "x", data={"version": version})) + entry(2, both)

    assert plan(record, bodies("1"), "x") == {"lone": ["post-install"]}
    finish(record)
    assert plan(record, bodies("1"), "x") == {}
    assert plan(record, bodies("2"), "x") == {"lone": ["post-upgrade"]}


@pytest.mark.parametrize("events", ["pre-delete", "post-delete, pre-rollback", "post-rollback", "test", "test-success"])
def test_hooks_of_other_occasions_are_no_members(events):
    members = Members("a", [hook(job("x", "true"), events)], AllServed())
    assert (len(members.left_out), members.bodies) == (1, {})


def test_a_namespace_is_never_a_hook():
    assert not helm_hooks.is_hook(hook(thing("Namespace", "x"), "pre-install", policy="hook-succeeded"))


def test_hooks_go_by_weight_as_a_number_and_then_by_kind():
    weighted = [
        (job("b", ""), -1),
        (thing("Secret", "z"), None),
        (job("a", ""), "x"),
        (job("d", ""), 2),
        (job("c", ""), 10),
    ]
    hooks = [hook(body, "pre-install", weight) for body, weight in weighted]
    backwards = hooks[::-1]
    assert sorted(backwards, key=helm_hooks.order) == hooks
