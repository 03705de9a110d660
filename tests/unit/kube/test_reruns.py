"""Whole runs of a set over what earlier ones have left, against a server that only stores what it is sent."""

import copy
import json

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.kube.addons.module import reconcile_addons
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.objects import ORIGIN
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addon_sources import kept_by_module, kept_by_site
from harness.addons import definition, hook, job, thing

KINDS = {
    "/api/v1": ("Namespace", "ConfigMap", "Secret"),
    "/apis/apps/v1": ("Deployment",),
    "/apis/batch/v1": ("Job",),
    "/apis/apiextensions.k8s.io/v1": ("CustomResourceDefinition",),
    "/apis/example.test/v1": ("Gadget",),
}
DONE = {"observedGeneration": 1, "conditions": [{"type": it, "status": "True"} for it in ("Complete", "Established")]}
RECORD = "slipway-set-addons"


class Cluster:
    """Objects by name. `interfere` sees each request first, and may answer it."""

    def __init__(self, api):
        self._api, self.objects = api, {}
        self.interfere = lambda _method, _name, _body: None

    def run(self, *objects, keep=None, state="present"):
        params = {
            "manifests": None,
            "objects": json.dumps(objects),
            "order": None,
            "wait": True,
            "prune_protected": False,
        }
        return reconcile_addons(
            self._api.call(self._answer, seconds=5, name="addons", keep=keep, state=state, **params)
        )

    def _answer(self, method, url, body):
        path, _, query = url.partition("?")
        name = path.rpartition("/")[2]
        if path in KINDS:
            scoped = {kind: kind not in ("Namespace", "CustomResourceDefinition") for kind in KINDS[path]}
            return 200, {
                "resources": [{"kind": it, "name": f"{it.lower()}s", "namespaced": scoped[it]} for it in scoped]
            }
        if name.endswith("webhookconfigurations") or path == "/api/v1/secrets":
            return 200, {"metadata": {}}
        if answer := self.interfere(method, name, body):
            return answer
        if body and "kind" in body:
            stored = {**body, "metadata": {**body["metadata"], "uid": name}, "status": DONE}
            self.objects.update({} if "dryRun" in query else {name: stored})
            return 200, stored
        if name not in self.objects:
            return 404, {}
        return 200, self.objects.pop(name) if method == "DELETE" else self.objects[name]


@pytest.fixture
def cluster(api):
    return Cluster(api)


def listed(variable, *objects):
    return [{**each, ORIGIN: {"variable": f"slipway_{variable}"}} for each in objects]


def test_an_old_record_is_pruned_only_when_both_variables_speak(cluster):
    cluster.run(thing("Secret", "soft"), job("wipe", "true"))
    del cluster.objects[RECORD]["data"]["notes"]
    addons = listed("addons", hook(job("wipe", "true"), "pre-delete"))
    for _ in range(2):
        warnings = cluster.run(*addons, keep=kept_by_site({"addons"}))["warnings"]
        assert "Not pruned: Secret default/soft. They may have come from slipway_software" in warnings[1]
        assert set(cluster.objects) == {RECORD, "soft"}
    cluster.run(*addons, keep=kept_by_site({"addons", "software"}))
    assert not cluster.objects


def test_the_advice_survives_the_blanking_of_an_empty_list_of_objects():
    assert not any(json.dumps([]) in reason for reason in kept_by_site(()).values())


def test_removing_a_set_without_naming_it_leaves_the_addons_of_site(cluster):
    cluster.run(*listed("addons", thing("Secret", "sites")), thing("Secret", "tasks"))
    cluster.run(state="absent", keep=kept_by_module())
    assert set(cluster.objects) == {RECORD, "sites"}


def test_what_goes_with_a_terminating_namespace_is_made_again(cluster):
    objects = thing("Namespace", "shop"), thing("Secret", "login", namespace="shop")
    cluster.run(*objects)
    cluster.objects["shop"]["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    tried = []

    def end_after_the_dry_run(method, name, _body):
        if tried == ["login"]:
            del cluster.objects["shop"], cluster.objects["login"]
        if tried or (method, name) == ("PATCH", "login"):
            tried.append(name)

    cluster.interfere = end_after_the_dry_run
    assert cluster.run(*objects)["changes"] == ["create Namespace shop", "create Secret shop/login"]


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        (["PATCH"], "conversion webhook for example.test/v1, Kind=Gadget failed: no endpoints available"),
        (["PATCH", "GET"], "conversion webhook for example.test/v1, Kind=Gadget failed: no endpoints available"),
        (["PATCH"], 'failed calling webhook "registered.by.operator": no endpoints available'),
    ],
)
def test_an_operator_is_applied_before_its_webhook_is_awaited(cluster, methods, message):
    def refuse(method, name, _body):
        is_down = name == "one" and method in methods and "operator" not in cluster.objects
        return (500, {"message": message}) if is_down else None

    cluster.interfere = refuse
    operator = thing("Deployment", "operator", "apps/v1", spec={"replicas": 0})
    cluster.run(definition("Gadget"), operator, thing("Gadget", "one", "example.test/v1"))
    assert "one" in cluster.objects


def refusing_other_templates(cluster):
    def refuse(method, name, body):
        live = cluster.objects.get(name) if method == "PATCH" and name != RECORD else None
        return (422, {"message": "field is immutable"}) if live and live["spec"] != body["spec"] else None

    return refuse


def test_a_job_whose_template_admission_has_altered_does_not_run_again(cluster):
    cluster.interfere = refusing_other_templates(cluster)
    cluster.run(job("once", "true"))
    cluster.objects["once"]["spec"]["template"]["spec"]["containers"][0]["image"] += "@sha256:0"
    result = cluster.run(job("once", "true"))
    assert not result["changed"]
    assert "has run with this template" in result["warnings"][0]


def test_a_job_that_is_changed_back_runs_again(cluster):
    cluster.run(job("once", "first"))
    unawaited = job("once", "second")
    unawaited["metadata"]["annotations"] = {"slipway.k8s/wait": "false"}
    started = {**copy.deepcopy(unawaited), "metadata": {**cluster.objects["once"]["metadata"]}}
    cluster.interfere = lambda method, name, _body: (200, started) if (method, name) == ("PATCH", "once") else None
    cluster.run(unawaited)
    cluster.objects["once"] = {**started, "status": DONE}
    cluster.interfere = refusing_other_templates(cluster)
    assert cluster.run(job("once", "first"))["changes"] == ["replace Job default/once"]


@pytest.mark.parametrize("is_hook", [False, True])
def test_a_chart_that_has_left_a_kept_secret_is_installed_when_it_comes_back(cluster, is_hook):
    secret = hook(thing("Secret", "password"), "pre-install" if is_hook else None)
    secret["metadata"]["annotations"]["helm.sh/resource-policy"] = "keep"
    hooks = hook(job("seed", "true"), "post-install"), hook(job("save", "true"), "pre-upgrade")
    chart = secret, thing("ConfigMap", "app"), *hooks
    cluster.run(*chart)
    assert cluster.run()["spared"] == ["Secret default/password"]
    cluster.run(*chart)
    assert set(cluster.objects) == {RECORD, "password", "app", "seed"}
