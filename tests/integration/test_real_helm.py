"""Releases by the real helm, on a real control plane on loopback. These need no lab, and no pod runs."""

import base64
import dataclasses
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import COMMON_OPTIONS, Call
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import process
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.client import Client
from ansible_collections.slipway.k8s.plugins.module_utils.kube.charts import history
from ansible_collections.slipway.k8s.plugins.modules import addons as module
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import tools
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.reading import read_addons
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.sources import Sources
from harness import releases, workloads
from harness.addons import dead_webhook, definition, hook, job, thing
from harness.lab import ROOT, call, eventually
from harness.releases import when
from labkit import artifacts, upstream

pytestmark = pytest.mark.full
NUMBERS = itertools.count()
SETTINGS = thing("ConfigMap", "settings", data={"word": "{{ .Values.word }}"})
# No node runs a pod, so it is ready only without any.
WEB = yaml.safe_dump(workloads.deployment("web", "COUNT")).replace("COUNT", "{{ .Values.replicas | default 0 }}")
CLAIM_SPEC = {"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": {"storage": "1Mi"}}}
CLAIM = thing("PersistentVolumeClaim", "data", spec=CLAIM_SPEC)


class Site:
    """A set with a name, a namespace and a kind of its own."""

    def __init__(self, plane, folder):
        self.plane, self.folder = plane, folder
        self.name = f"t{os.getpid()}x{next(NUMBERS)}"
        self.kind = f"Widget{self.name}"
        self.crd = definition(self.kind, size={"type": "integer"})
        self.helm = releases.Helm(plane.kubeconfig, folder / "helm")

    def chart(self, *templates, name="shop", crds=(), version="1.0.0", **options):
        path = releases.write_chart(self.folder / name, templates, crds=crds, values={"word": "one"}, version=version)
        return {"chart": path, "name": name, "namespace": self.name, **options}

    def manifest(self, *objects, **options):
        return {"definition": list(objects), "namespace": self.name, **options}

    def widget(self, name="one", **spec):
        return thing(self.kind, name, "example.test/v1", spec=spec)

    def arguments(self, entries, vaulted=(), **more):
        programs = tools.Tools({"helm": upstream.TOOL_VERSIONS["helm"]}, folder=str(artifacts.tools_mirror()))
        read = read_addons(list(entries), Sources(Path, str, programs, self.folder / "read", vaulted=lambda: vaulted))
        order = {"entries": list(map(dataclasses.asdict, read.entries)), "charts": [c.as_json() for c in read.charts]}
        given = {"kubeconfig": str(self.plane.kubeconfig), "name": self.name, "helm": str(releases.program())}
        return {**given, "objects": json.dumps(read.objects), "order": json.dumps(order), "from_plan": True, **more}

    def run(self, *entries, check=False, seconds=120, **more):
        checked = ArgumentSpecValidator({**COMMON_OPTIONS, **module.OPTIONS}).validate(self.arguments(entries, **more))
        assert not checked.error_messages
        return module.work(Call(checked.validated_parameters, check, True, Deadline(seconds)))

    def fail(self, *entries, **more):
        with pytest.raises(SlipwayError) as raised:
            self.run(*entries, **more)
        return str(raised.value)

    def start(self, *entries):
        """In a process of its own."""
        (self.folder / "args.json").write_text(json.dumps({"ANSIBLE_MODULE_ARGS": self.arguments(entries)}))
        command = [sys.executable, "-m", module.__name__, self.folder / "args.json"]
        environment = {**os.environ, "PYTHONPATH": str(ROOT / "collections")}
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    def get(self, kind, name):
        live = self.plane.get(kind, name, f"--namespace={self.name}")
        return live if live and "deletionTimestamp" not in live["metadata"] else None

    def uid(self, kind, name):
        return self.get(kind, name)["metadata"]["uid"]

    def word(self):
        return self.get("configmap", "settings")["data"]["word"]

    def has_crd(self):
        return bool(self.get("crd", self.crd["metadata"]["name"]))

    def history(self, name="shop"):
        return self.helm.history(self.name, name)

    def offer_volume(self):
        """Helm waits until a claim is bound."""
        spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Mi"}, "hostPath": {"path": "/nowhere"}}
        spec["claimRef"] = {"namespace": self.name, "name": "data"}
        self.plane.apply(thing("PersistentVolume", self.name, spec=spec))

    def helm_processes(self):
        return [pid for pid, words in process.named("helm").items() if f"--namespace={self.name}" in words]


@pytest.fixture
def site(plane, tmp_path):
    return Site(plane, tmp_path)


def test_the_life_of_a_release(site):
    site.offer_volume()
    entry = site.chart(SETTINGS, WEB, CLAIM, site.crd)
    assert f"install the Helm release {site.name}/shop" in site.run(entry, check=True)["changes"]
    assert not site.plane.get("namespace", site.name)
    assert site.run(entry)["changed"]
    # Nor does it need helm, or the chart.
    assert not site.run(entry, helm=None)["changed"]
    assert site.history() == ["deployed"]

    second = {**entry, "values": {"word": "two"}}
    foreseen = site.run(second, check=True)
    assert foreseen["changes"] == [
        f"upgrade the Helm release {site.name}/shop",
        f"update ConfigMap {site.name}/settings",
    ]
    assert [foreseen["diff"][1][side]["data"]["word"] for side in ("before", "after")] == ["one", "two"]
    assert site.run(second)["changes"] == foreseen["changes"]

    failure = site.fail({**entry, "values": {"word": "three", "replicas": 1}, "timeout": 3})
    assert failure.startswith("shop: it was not done after 3 s")
    assert "pod web-" in failure
    assert "It was rolled back to revision 2." in failure
    assert (site.history(), site.word()) == (["superseded", "superseded", "failed", "deployed"], "two")
    assert not site.run(second)["changed"]

    # Helm would keep the last values when it is given none.
    site.run(entry)
    assert site.word() == "one"

    assert "Would remove the Helm release" in site.run(check=True, helm=None)["warnings"][0]
    assert site.history()
    removed, spared = site.run()["warnings"]
    assert f"ConfigMap {site.name}/settings, Deployment {site.name}/web:" in removed
    assert f"PersistentVolumeClaim {site.name}/data" in spared
    assert not (site.history() or site.get("configmap", "settings") or site.get("deployment", "web"))
    assert site.has_crd()
    claim = site.uid("pvc", "data")
    assert not site.run(helm=None)["changed"]
    site.run(entry)
    assert site.uid("pvc", "data") == claim


def test_an_upgrade_and_a_rollback_spare_crds_and_claims(site):
    site.offer_volume()
    extra = thing("ConfigMap", "extra")
    entry = site.chart(SETTINGS, WEB, *(when("more", each) for each in (CLAIM, site.crd, extra)))
    site.run(entry)
    assert "rolled back" in site.fail({**entry, "values": {"more": True, "replicas": 1}, "timeout": 3})
    assert site.has_crd() and site.get("pvc", "data") and not site.get("configmap", "extra")
    site.run({**entry, "values": {"more": True}})
    for name in ("pvc/data", f"crd/{site.crd['metadata']['name']}"):
        site.plane.kubectl("annotate", name, "helm.sh/resource-policy-", f"--namespace={site.name}")
    assert f"Deleted ConfigMap {site.name}/extra" in site.run(entry)["warnings"][0]
    assert site.has_crd() and site.get("pvc", "data") and not site.get("configmap", "extra")


def test_a_stateful_set_does_not_take_its_claims_along(site):
    spec = {**workloads.deployment("db", 1)["spec"], "volumeClaimTemplates": [CLAIM]}
    spec["persistentVolumeClaimRetentionPolicy"] = {"whenDeleted": "Delete"}
    site.run(site.chart(thing("StatefulSet", "db", "apps/v1", spec=spec), wait=False))
    eventually(lambda: (site.get("pvc", "data-db-0") or {}).get("metadata", {}).get("ownerReferences"), "an owner")
    site.run()
    eventually(lambda: not site.plane.get("pod", "db-0", f"--namespace={site.name}"), "the garbage collector")
    assert not site.get("pvc", "data-db-0")["metadata"].get("ownerReferences")


@pytest.mark.parametrize("policy", [None, "hook-succeeded"])
def test_a_claim_that_is_a_hook_is_not_made_anew(site, policy):
    site.offer_volume()
    site.run(site.chart(SETTINGS, hook(CLAIM, "pre-install,pre-upgrade")))
    entry = site.chart(SETTINGS, hook(CLAIM, "pre-install,pre-upgrade", policy=policy))
    assert "Helm would delete PersistentVolumeClaim" in site.fail({**entry, "values": {"word": "two"}})
    assert site.history() == ["deployed"]


def test_nor_by_a_rollback_or_a_removal(site):
    farewell = hook(thing("ConfigMap", "farewell"), "post-delete")
    entry = site.chart(WEB, hook(CLAIM, "pre-install,pre-rollback,post-delete"), farewell)
    site.run(entry)
    claim = site.uid("pvc", "data")
    assert "rolled back" in site.fail({**entry, "values": {"replicas": 1}, "timeout": 2})
    assert site.uid("pvc", "data") == claim
    assert not site.run(entry)["changed"]
    site.run()
    second = site.chart(hook(thing("PersistentVolumeClaim", "more", spec=CLAIM_SPEC), "pre-install,pre-delete"))
    site.run(second)
    more = site.uid("pvc", "more")
    site.run()
    assert (site.uid("pvc", "data"), site.uid("pvc", "more")) == (claim, more)
    assert site.get("configmap", "farewell")


def test_a_hook_does_not_replace_an_object_of_others(site):
    login = thing("Secret", "login", namespace=site.name, stringData={"a": "mine"})
    site.plane.apply(thing("Namespace", site.name), login)
    entry = site.chart(SETTINGS, hook(thing("Secret", "login"), "pre-install,pre-upgrade"))
    assert f"Helm would replace Secret {site.name}/login" in site.fail(entry)
    assert site.get("secret", "login")["data"]
    site.run({**entry, "take_over": True})
    site.plane.kubectl("annotate", "secret/login", "helm.sh/hook-", f"--namespace={site.name}")
    site.run({**entry, "values": {"word": "two"}})
    assert "both a hook of the chart and in another entry" in site.fail(entry, site.manifest(login))


def test_a_renamed_release_runs_no_delete_hook(site):
    entry = site.chart(SETTINGS, hook(thing("ConfigMap", "wiped"), "pre-delete"))
    site.run(entry)
    for check in (True, False):
        assert "delete hooks of the Helm release" in site.run({**entry, "name": "new"}, check=check)["warnings"][-1]
    assert not (site.history() or site.get("configmap", "wiped"))
    site.run()
    assert site.get("configmap", "wiped")


def test_a_failed_install_is_an_install_again(site):
    seed = hook(thing("ConfigMap", "seed"), "post-install")
    entry = site.chart(WEB, seed, when("replicas", thing("ConfigMap", "extra")))
    assert "installs it again" in site.fail({**entry, "values": {"replicas": 1}, "timeout": 2})
    assert site.history() == ["failed"]
    site.run(entry)
    assert site.history() == ["failed", "deployed"]
    assert site.get("configmap", "seed") and not site.get("configmap", "extra")


def test_an_undone_change_makes_no_revision_once_the_first_is_forgotten(site):
    entry = site.chart(SETTINGS, WEB)
    site.run(entry)
    assert "rolled back" in site.fail({**entry, "values": {"replicas": 1}, "timeout": 2})
    # As Helm does after ten revisions.
    site.plane.kubectl("delete", "secret/sh.helm.release.v1.shop.v1", f"--namespace={site.name}")
    assert not site.run(entry)["changed"]


def test_what_the_server_refuses_makes_no_revision(site):
    entry = site.chart(SETTINGS, WEB)
    site.run(entry)
    for check in (True, False):
        failure = site.fail({**entry, "values": {"word": "two", "replicas": -1}}, check=check)
        assert "shop: nothing of its templates was applied" in failure and "spec.replicas" in failure
    assert (site.history(), site.word()) == (["deployed"], "one")


@pytest.mark.parametrize("stage", ["install", "upgrade"])
def test_a_killed_run_takes_helm_along_and_is_finished(site, stage):
    entry = site.chart(SETTINGS, WEB, when("replicas", thing("ConfigMap", "extra")))
    if stage == "upgrade":
        site.run(entry)
    with site.start({**entry, "values": {"replicas": 1}}) as killed:
        eventually(lambda: site.get("configmap", "extra"), "helm at work")
        assert site.helm_processes()
        killed.kill()
    eventually(lambda: not site.helm_processes(), "helm to end", 10)
    assert site.history()[-1] == f"pending-{stage}"
    good = {**entry, "values": {"word": "two"}}
    assert "would be marked as failed" in site.run(good, check=True)["warnings"][0]
    assert f"was left pending-{stage}" in site.run(good)["warnings"][0]
    assert (site.history()[-2:], site.word()) == (["failed", "deployed"], "two")
    assert not site.get("configmap", "extra")


def test_a_task_that_outlives_its_run_stops_and_rolls_nothing_back(site):
    entry = site.chart(SETTINGS, WEB)
    site.run(entry)
    with site.start({**entry, "values": {"replicas": 1}}) as orphan:
        try:
            eventually(lambda: site.history()[-1] == "pending-upgrade", "helm at work")
            good = {**entry, "values": {"word": "two"}}
            assert "another run to finish" in site.fail(good, from_plan=False, seconds=3)
            site.run(good)
            assert "Another run has taken over" in orphan.communicate(timeout=30)[0]
        finally:
            orphan.kill()
    assert (site.history(), site.word()) == (["superseded", "failed", "deployed"], "two")
    assert not site.plane.get("lease", f"slipway-set-{site.name}", "--namespace=kube-system")


def test_somebodys_own_upgrade_is_awaited_and_then_undone(site):
    entry = site.chart(SETTINGS, WEB)
    site.run(entry)
    words = ["upgrade", "shop", entry["chart"], f"--namespace={site.name}", "--set=word=mine,replicas=1", "--wait"]
    with subprocess.Popen([*site.helm.command, *words], stderr=subprocess.DEVNULL) as own:
        try:
            eventually(lambda: site.history()[-1] == "pending-upgrade", "helm at work")
            assert "somebody's revision 2 is pending-upgrade" in site.fail(entry, seconds=3)
        finally:
            own.send_signal(signal.SIGTERM)
    site.helm(*words[:4], "--set=word=mine")
    assert site.run(entry)["changed"]
    assert site.word() == "one"


def test_what_people_delete_or_edit_is_put_back_without_a_revision(site):
    entry = site.chart(SETTINGS, WEB, site.widget(size=1), crds=[site.crd])
    site.run(entry)
    scope = f"--namespace={site.name}"
    # A controller's change stays, also beside a field that a person has added.
    site.plane.kubectl("patch", "configmap/settings", scope, '--patch={"data": {"word": "x"}}', "--field-manager=other")
    site.plane.kubectl("annotate", "configmap/settings", scope, "note=mine")
    assert not site.run(entry)["changed"]
    site.plane.kubectl("patch", "configmap/settings", scope, '--patch={"data": {"word": "edited"}}')
    site.plane.kubectl("delete", "deployment/web", f"crd/{site.crd['metadata']['name']}", scope)
    assert site.run(entry, check=True)["changed"]
    assert "Put back" in site.run(entry)["warnings"][0]
    assert site.get("deployment", "web") and site.get(site.kind, "one")
    assert (site.history(), site.word()) == (["deployed"], "one")
    assert not site.run(entry)["changed"]


def test_somebody_elses_release_is_refused_taken_over_and_never_removed(site):
    entry, other = site.chart(SETTINGS), site.manifest(thing("ConfigMap", "other"))
    site.helm(
        "install", "shop", entry["chart"], f"--namespace={site.name}", "--create-namespace", "--server-side=false"
    )
    assert not site.run()["changed"]
    failure = site.fail(other, entry)
    assert "installed by somebody else" in failure and "`take_over: true`" in failure
    assert not site.get("configmap", "other")
    site.run({**entry, "take_over": True, "values": {"word": "two"}})
    assert not site.run({**entry, "values": {"word": "two"}})["changed"]
    assert f"belongs to Slipway's set {site.name}" in site.fail(entry, name="another")
    assert "which Slipway did not install" in site.run(helm=None)["warnings"][0]
    assert (site.history(), site.word()) == (["superseded", "deployed"], "two")
    assert not site.run()["changed"]


def test_somebody_elses_object_is_refused_taken_over_and_never_deleted(site):
    site.plane.apply(thing("Namespace", site.name), thing("ConfigMap", "settings", namespace=site.name))
    entry = site.chart(SETTINGS, WEB)
    assert f"ConfigMap {site.name}/settings is there already" in site.fail(entry)
    site.run({**entry, "take_over": True})
    site.run()
    assert site.word() == "one" and not site.get("deployment", "web")


def test_another_name_does_not_make_a_taken_release_slipways(site):
    entry = site.chart(SETTINGS)
    site.helm("install", "shop", entry["chart"], f"--namespace={site.name}", "--create-namespace")
    site.run({**entry, "take_over": True})
    assert f"belongs to the Helm release {site.name}/shop" in site.fail({**entry, "name": "new"})
    site.run({**entry, "name": "new", "take_over": True})
    site.run()
    assert site.word() == "one"


def test_a_renamed_release_goes_on_upgrading_its_crds(site):
    site.run(site.chart(SETTINGS, crds=[site.crd]))
    site.run(site.chart(SETTINGS, name="new", crds=[site.crd]))
    newer = definition(site.kind, size={"type": "integer"}, colour={"type": "string"})
    changes = site.run(site.chart(SETTINGS, name="new", crds=[newer]))["changes"]
    assert f"update CustomResourceDefinition {newer['metadata']['name']}" in changes


def test_silence_removes_no_release(site):
    entry = site.chart(SETTINGS)
    site.run(entry, variable="slipway_addons")
    assert site.run(keep={"slipway_addons": "It is not set."}, helm=None)["warnings"] == [
        f"Not removed: the Helm release {site.name}/shop. It is not set."
    ]
    client = Client(Call({"kubeconfig": str(site.plane.kubeconfig)}, False, False, Deadline(20)))
    (seen,) = [each for each in history.survey(client) if each["namespace"] == site.name]
    assert (seen["status"], seen["variable"], seen["installed"]) == ("deployed", "slipway_addons", True)
    with pytest.raises(SlipwayError) as raised:
        site.run(helm=None)
    assert raised.value.details["lacks"]["charts"] == []
    site.run(state="absent")
    assert not site.history()


def test_objects_pass_from_a_manifest_to_a_chart_to_another_and_back(site):
    space = site.manifest(thing("Namespace", site.name))
    settings = thing("ConfigMap", "settings", data={"word": "one", "stale": "yes"})
    site.run(space, site.manifest(settings, site.crd, thing("ConfigMap", "dropped")))
    uid, entry = site.uid("configmap", "settings"), site.chart(SETTINGS, crds=[site.crd])
    assert "is both in the chart shop and in a manifest" in site.fail(space, entry, site.manifest(settings))

    deletions = [line for line in site.run(space, entry, check=True)["changes"] if line.startswith("delete")]
    assert deletions == [f"delete ConfigMap {site.name}/dropped"]
    assert site.run(space, entry, prune_protected=True)["spared"] == []
    assert site.get("configmap", "settings")["data"] == {"word": "one"}
    assert site.has_crd() and not site.get("configmap", "dropped")
    assert not site.run(space, entry)["changed"]

    site.run(space, {**entry, "name": "renamed"})
    assert (site.history(), site.history("renamed")) == ([], ["deployed"])
    site.run(space, site.manifest(settings))
    assert not site.history("renamed")
    assert site.uid("configmap", "settings") == uid
    assert not site.run(space, site.manifest(settings))["changed"]
    site.run(space)
    assert not site.get("configmap", "settings")


def test_a_failed_chart_leaves_the_manifests_objects(site):
    entry, space = site.chart(WEB, when("more", SETTINGS)), site.manifest(thing("Namespace", site.name))
    plain = site.manifest(thing("ConfigMap", "settings", data={"word": "one"}))
    site.run(space, entry, plain)
    uid = site.uid("configmap", "settings")
    assert "rolled back" in site.fail(space, {**entry, "values": {"more": True, "replicas": 1}, "timeout": 2})
    site.run(space, {**entry, "values": {"more": True}})
    site.run(space, entry, plain)
    assert site.uid("configmap", "settings") == uid
    assert not site.run(space, entry, plain)["changed"]


@pytest.mark.parametrize("place", ["crds", "templates"])
def test_custom_resources_follow_the_chart_that_defines_them(site, place):
    operator = site.chart(SETTINGS, crds=[site.crd]) if place == "crds" else site.chart(SETTINGS, site.crd)
    plain = site.manifest(site.widget(size=1))
    assert "Give its entry `after: [shop]`" in site.fail(operator, plain)
    entries = [{**plain, "after": ["shop"]}, site.chart(site.widget("two"), name="user", after=["shop"]), operator]
    foreseen = site.run(*entries, check=True)
    assert {f"create {site.kind} {site.name}/{name}" for name in ("one", "two")} <= set(foreseen["changes"])
    assert sorted(site.run(*entries)["changes"]) == sorted(foreseen["changes"])
    assert site.get(site.kind, "one") and site.get(site.kind, "two")
    assert not site.run(*entries)["changed"]
    removed = [line.split()[-1].rpartition("/")[2] for line in site.run()["changes"]]
    assert removed == ["one", "user", "two", "shop", "settings"]


def test_the_newest_release_goes_first_whatever_the_history_has_kept(site):
    first, second = (site.chart(thing("ConfigMap", name), name=name) for name in ("first", "second"))
    site.run(first)
    site.run(first, second)
    site.run({**first, "values": {"word": "two"}}, second)
    site.plane.kubectl("delete", "secret/sh.helm.release.v1.first.v1", f"--namespace={site.name}")
    assert site.run()["changes"][0] == f"uninstall the Helm release {site.name}/second"


def test_the_crds_of_a_release_are_upgraded_and_those_of_others_are_not(site):
    site.run(site.chart(SETTINGS, crds=[site.crd]))
    newer = definition(site.kind, size={"type": "integer"}, colour={"type": "string"})
    first = site.chart(site.widget(colour="red"), crds=[newer], version="2.0.0")
    site.run(first, site.chart(thing("ConfigMap", "other"), name="other", crds=[site.crd], after=["shop"]))
    assert site.get(site.kind, "one")["spec"] == {"colour": "red"}


def test_a_chart_that_needs_the_cluster_to_render_gets_the_crds_of_its_dependencies(site):
    entry = site.chart('{{ if not (lookup "v1" "Namespace" "" "default") }}{{ fail "no cluster" }}{{ end }}', SETTINGS)
    releases.write_chart(site.folder / "shop/charts/operator", [], crds=[site.crd])
    site.run(entry)
    assert site.has_crd()


def test_a_failure_stops_only_what_follows_and_removes_nothing(site):
    site.run(site.chart(thing("ConfigMap", "old"), name="old"))
    stuck = site.chart(WEB, values={"replicas": 1}, timeout=2)
    follower = site.manifest(thing("ConfigMap", "follower"), name="follower", after=["shop"])
    failure = site.fail(stuck, follower, site.chart(SETTINGS, name="free"))
    assert "Not started, for lack of what they follow: follower." in failure
    assert site.history("free") == site.history("old") == ["deployed"]
    assert not site.get("configmap", "follower")


def test_a_fault_in_a_later_manifest_stops_everything(site):
    late = site.manifest(workloads.deployment("late", -1), after=["shop"])
    site.plane.apply(thing("Namespace", site.name))
    assert "Nothing of the set" in site.fail(site.chart(SETTINGS), late)
    assert not site.history()


def test_charts_go_side_by_side_and_wait_for_no_other_manifest(site):
    """Each of the three waits until all have begun."""
    names = ("one", "two", "three")
    charts = [site.chart(workloads.deployment(name, 1), name=name, after=["login"]) for name in names[:2]]
    plain = [site.manifest(thing("Secret", "login"), name="login"), site.manifest(workloads.deployment("three", 1))]

    def release_all():
        eventually(lambda: all(site.get("deployment", name) for name in names), "all to have begun", 60)
        site.plane.kubectl("scale", "deployment", *names, "--replicas=0", f"--namespace={site.name}")

    (helper := threading.Thread(target=release_all)).start()
    site.run(*charts, *plain)
    helper.join()
    assert site.history("one") == site.history("two") == ["deployed"]


def test_a_follower_waits_for_webhooks(site):
    service = {"name": "hook", "namespace": site.name}
    webhook = dead_webhook(site.name, "nothings", service=service, caBundle="eA==")
    entries = [site.chart(webhook), site.manifest(thing("ConfigMap", "follower"), after=["shop"])]
    assert f"Service {site.name}/hook has no ready endpoint" in site.fail(*entries, seconds=15)
    assert not site.get("configmap", "follower")
    endpoints = thing("EndpointSlice", "hook", "discovery.k8s.io/v1", site.name, addressType="IPv4")
    endpoints["metadata"]["labels"] = {"kubernetes.io/service-name": "hook"}
    site.plane.apply({**endpoints, "endpoints": [{"addresses": ["192.0.2.1"]}]})
    site.run(*entries)
    assert site.get("configmap", "follower")


def test_no_secret_value_is_shown(site):
    data = {"url": "db://{{ .Values.login }}@db", "coded": "{{ .Values.password | b64enc }}"}
    secret = thing("Secret", "login", stringData={"made": "{{ .Values.word | sha256sum }}"})
    # The server quotes a label that it refuses.
    labelled = thing("ConfigMap", "labelled")
    labelled["metadata"]["labels"] = {"login": "{{ .Values.login }}"}
    entry = site.chart(SETTINGS, thing("ConfigMap", "uses", data=data), secret, labelled)

    def given(number, login):
        values = {"login": login, "password": f"hunter-{number}", "word": f"plain-{number}"}
        return {**entry, "values": values}

    said = [site.run(given(1, "vaulted-1"), vaulted=["vaulted-1"])]
    said += [site.run(given(2, "vaulted-2"), vaulted=["vaulted-2"], check=check) for check in (True, False)]
    said += [site.fail(given(3, "vaulted-3 !"), vaulted=["vaulted-3 !"]), site.run()]
    text, made = json.dumps(said), site.plane.kubectl("get", "secrets", "--all-namespaces", "--output=name")
    assert "plain-1" in text and "plain-2" in text and "db://(hidden, changed)@db" in text
    assert 'Invalid value: \\"(hidden)\\"' in text
    for word in ("vaulted-", "hunter-", base64.b64encode(b"hunter").decode(), f"helm.release.v1.shop.{site.name}"):
        assert word not in text + made


def test_nor_in_json_in_a_url_or_within_base64(site):
    forms = [".Values.password | toJson", ".Values.password | urlquery"]
    forms += [f"print `{user}:` .Values.password `@db` | b64enc" for user in ("a", "ab", "abc")]
    data = {f"form{number}": f"{{{{ {form} }}}}" for number, form in enumerate(forms)}
    entry = site.chart(thing("ConfigMap", "uses", data=data), values={"password": "hunter&hunter <2>"})
    shown = site.run(entry, check=True)["diff"][-1]["after"]["data"]
    assert (shown["form0"], shown["form1"]) == ('"(hidden)"', "(hidden)")
    assert all("(hidden)" in text and len(text) < 24 for text in shown.values())


def test_values_arrive_as_they_are(site):
    values = {"word": "12:30", "odd": ["y", "1e3", "0o7", "\U0001f6a2\u2028\x85", "{{ x }}", 10**12, 1.5, True]}
    entry = site.chart(thing("ConfigMap", "settings", data={"word": "{{ .Values.word }}"}), values=values)
    site.run(entry)
    assert (site.helm.values(site.name, "shop"), site.word()) == (values, "12:30")
    assert not site.run(entry)["changed"]


def test_a_release_whose_kind_has_gone_can_be_removed(site):
    site.run(site.chart(SETTINGS, site.widget(), crds=[site.crd]))
    site.plane.kubectl("delete", "crd", site.crd["metadata"]["name"])
    site.run()
    assert not site.history() and not site.get("configmap", "settings")


def test_a_delete_hook_that_fails_has_a_way_out_that_spares_the_crd(site):
    site.run(site.chart(SETTINGS, site.crd, hook(job("bye", "true"), "pre-delete")))
    assert "--no-hooks` spares the same objects" in site.fail(seconds=5)
    site.helm("uninstall", "shop", f"--namespace={site.name}", "--no-hooks")
    assert site.has_crd() and not site.get("configmap", "settings")


def test_a_release_whose_dead_webhook_guards_its_history_can_be_removed(site):
    webhook = dead_webhook(site.name, "secrets", "configmaps")
    webhook["webhooks"][0]["namespaceSelector"] = {"matchLabels": {"guarded": site.name}}
    site.run(site.chart(SETTINGS, webhook))
    site.plane.kubectl("label", "namespace", site.name, f"guarded={site.name}")
    attempt = ("create", "configmap", "x", f"--namespace={site.name}", "--dry-run=server")
    eventually(lambda: not site.plane.kubectl(*attempt, check=False), "the webhook to be in the way")
    assert f"Deleted ValidatingWebhookConfiguration {site.name} first" in site.run(seconds=40)["warnings"][0]
    assert not site.history() and not site.get("configmap", "settings")


def test_a_chart_may_have_only_crds_or_its_own_namespace(site):
    entries = [site.chart(name="crds", crds=[site.crd]), site.chart(thing("Namespace", site.name), SETTINGS)]
    site.run(*entries)
    assert not site.run(*entries)["changed"]
    site.run(prune_protected=True)
    assert site.has_crd() and site.get("namespace", site.name) and not site.history("crds")


def test_the_module_brings_helm_and_hides_vaulted_values(site):
    entry = site.chart(SETTINGS, values={"word": "{{ vault_word }}"})
    arguments = {"kubeconfig": str(site.plane.kubeconfig), "name": site.name}
    variables = {"slipway_bundle": str(artifacts.tools_mirror()), "ansible_remote_tmp": str(site.folder / "remote")}
    variables.update(ansible_python_interpreter=sys.executable)
    (site.folder / "vault.yml").write_text("vault_word: only-for-the-cluster\n")

    def play(**more):
        tasks = [{"slipway.k8s.addons": {**arguments, **more}}]
        book = {"hosts": "localhost", "gather_facts": False, "vars": variables, "vars_files": ["vault.yml"]}
        (site.folder / "play.yml").write_text(yaml.safe_dump([{**book, "tasks": tasks}]))
        command = [str(Path(sys.executable).with_name("ansible-playbook")), str(site.folder / "play.yml")]
        done = call("env", f"ANSIBLE_COLLECTIONS_PATH={ROOT / 'collections'}", *command, "--diff", "-vvv")
        assert "only-for-the-cluster" not in done.stdout + done.stderr
        return " changed=1 " in done.stdout

    assert play(manifests=[entry])
    assert site.word() == "only-for-the-cluster"
    assert not play(manifests=[entry])
    assert play(state="absent")
    assert not site.history()
    assert not list((site.folder / "remote").iterdir())
