"""Addons as they are published, what may prune them, and drains."""

import copy
import json

import pytest
from harness import workloads
from harness.addons import Module, Set, dead_webhook, definition, hook, job, thing
from harness.lab import eventually

LAB_OPTIONS = ("--control-plane", "1", "--workers", "1")


@pytest.fixture(scope="module", autouse=True)
def cluster(lab):
    lab.play("site")


@pytest.fixture
def mine(lab, tmp_path, request):
    return Set(lab, tmp_path, request.node.name.replace("_", "-")[5:50].strip("-"))


def exists(lab, *words):
    return bool(lab.kubectl("get", *words, "--ignore-not-found", "--output=name"))


def ran(lab, file):
    return lab.ssh("cp1", f"cat /srv/jobs/{file}").split()


def inline(*objects):
    return [{"definition": each} for each in objects]


def container(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]


def test_a_dead_webhook_is_pruned_first_and_an_unset_variable_prunes_nothing(lab):
    web, secret = workloads.deployment("web", 0), thing("Secret", "token", stringData={"a": "b"})
    # It is also in the way of the record, and of the steps that come before the addons.
    guard = dead_webhook("guard", "deployments", "configmaps", "services", "clusterroles")
    lab.play("site", addons=inline(web, secret, guard))

    run = lab.play("site")
    assert not run.changed
    assert "Not pruned: " in run.text and "Secret default/token" in run.text and "slipway_addons, which is" in run.text

    web["spec"]["minReadySeconds"] = 1
    assert "Deleted ValidatingWebhookConfiguration guard" in lab.play("site", addons=inline(web, secret)).text
    assert lab.get("deployment", "web")["spec"]["minReadySeconds"] == 1

    run = lab.play("site", addons=[])
    assert "Deleted Deployment default/web" in run.text and "Deleted Secret default/token" in run.text
    assert not exists(lab, "deployment/web", "secret/token")


@pytest.mark.full
def test_software_and_addons_each_prune_only_their_own(lab, tmp_path):
    (tmp_path / "file").mkdir()
    (tmp_path / "file/soft.yaml").write_text(json.dumps(thing("ConfigMap", "soft")))
    software = {"software": [{"name": "soft.yaml", "type": "yaml"}], "software_source": str(tmp_path)}
    lab.play("site", addons=inline(thing("ConfigMap", "plain")), **software)
    for state in ("present", "absent"):
        assert "They belong to slipway_addons" in Set(lab, tmp_path, "addons").apply(state=state).text

    run = lab.play("site", "--check", addons=[])
    assert "Would delete ConfigMap default/plain" in run.text and "Not pruned: ConfigMap default/soft" in run.text
    lab.play("site", addons=[])
    assert exists(lab, "configmap/soft") and not exists(lab, "configmap/plain")
    assert "Deleted ConfigMap default/soft" in lab.play("site", software=[]).text


def test_one_bad_object_keeps_all_from_being_applied(lab, mine):
    misspelt, invalid = workloads.deployment("misspelt", 0), workloads.deployment("invalid", -1)
    container(misspelt)["imagePullPolicyy"] = "Never"
    run = mine.apply(thing("Namespace", "early"), thing("ConfigMap", "early"), misspelt, invalid, fails=True)
    assert "imagePullPolicyy" in run.text and "Deployment default/invalid" in run.text
    assert not exists(lab, "namespace/early", "configmap/early")


def test_what_needs_a_namespace_or_a_definition_is_tried_once_those_exist(lab, mine):
    foundations = thing("Namespace", "late"), thing("ConfigMap", "good", namespace="late")
    gadget = thing("Gadget", "one", "example.test/v1", "late", spec={"size": 1})
    run = mine.apply(*foundations, definition("Gadget", colour={"type": "string"}), gadget, fails=True)
    assert ".spec.size: field not declared" in run.text
    assert not exists(lab, "configmap/good", "--namespace=late")
    mine.apply(*foundations, definition("Gadget", size={"type": "integer"}), gadget)

    run = mine.apply(foundations[1], gadget, prune_protected=True)
    assert "Not pruned: Namespace late" in run.text and "Not pruned: CustomResourceDefinition" in run.text
    assert lab.get("gadget", "one", "--namespace=late")["spec"] == {"size": 1}


def test_a_job_runs_once_for_each_change(lab, mine):
    def both(word):
        # As long as a real template, which the server quotes before it says what is wrong.
        script = f"echo {word} >> /out/once # {'x' * 2000}"
        return job("stays", script), job("goes", script, ttlSecondsAfterFinished=0)

    mine.apply(*both("one"))
    eventually(lambda: not exists(lab, "job/goes"), "the Job deletes itself")
    assert not mine.apply(*both("one")).changed
    assert "Would replace Job default/stays" in mine.apply(*both("two"), check=True).text
    mine.apply(*both("two"))
    assert ran(lab, "once") == ["one", "one", "two", "two"]


@pytest.mark.full
def test_a_job_cannot_hide_its_failure_and_is_replaced_unless_it_is_at_work(lab, mine):
    run = mine.apply(job("task", "exit 3", ttlSecondsAfterFinished=0), fails=True)
    assert "Job default/task failed" in run.text and "exited with status 3" in run.text

    stuck, invalid = job("task", "true"), job("task", "true")
    container(stuck).update(image="lab.local/absent:1", imagePullPolicy="Never")
    container(invalid)["name"] = "Not A Name"
    assert "Nothing of the set" in mine.apply(invalid, fails=True).text
    assert exists(lab, "job/task")
    mine.apply(stuck, wait=False)
    mine.apply(job("task", "sleep 600"), wait=False)
    eventually(lambda: lab.get("job", "task")["status"].get("ready"), "the Job works")
    assert "is still running" in mine.apply(job("task", "true"), fails=True).text
    mine.apply()


def chart(version, migration="true"):
    def says(word, then="true"):
        return job(word, f"echo {word} >> /out/chart; {then}")

    migrate = says("migrate", migration)
    migrate["spec"]["template"]["spec"]["serviceAccountName"] = "migrator"
    return (
        hook(says("seed"), "post-install"),
        hook(migrate, "pre-install,pre-upgrade", 10, "hook-succeeded,hook-failed"),
        hook(says("save"), "pre-upgrade", 2),
        hook(thing("ServiceAccount", "migrator"), "pre-install,pre-upgrade", -5, "hook-succeeded"),
        hook(says("wipe"), "pre-delete"),
        hook(says("smoke"), "test"),
        thing("ConfigMap", "release", data={"version": version}),
    )


def test_helm_hooks_run_on_their_occasions(lab, mine):
    run = mine.apply(*chart("1"))
    assert "left out: Job wipe (pre-delete), Job smoke (test)" in run.text
    assert not exists(lab, "job/migrate", "serviceaccount/migrator", "job/wipe")
    assert not mine.apply(*chart("1")).changed
    assert ran(lab, "chart") == ["migrate", "seed"]


@pytest.mark.full
def test_a_failed_helm_hook_stops_the_upgrade_and_only_it_runs_again(lab, tmp_path):
    mine = Set(lab, tmp_path, "helm-hooks-run-on-their-occasions")
    upgrade = chart("2", migration="test -e /out/allowed")
    assert "Job default/migrate failed" in mine.apply(*upgrade, fails=True).text
    assert lab.get("configmap", "release")["data"] == {"version": "1"}
    assert not exists(lab, "job/migrate")
    lab.ssh("cp1", "touch /srv/jobs/allowed")
    mine.apply(*upgrade)
    assert ran(lab, "chart") == ["migrate", "seed", "save", "migrate", "migrate"]
    assert lab.get("configmap", "release")["data"] == {"version": "2"}
    mine.apply()
    assert not exists(lab, "job/seed", "job/save")


@pytest.mark.full
def test_pods_that_wait_for_a_post_install_hook_get_it(lab, mine):
    app = workloads.deployment("patient", 1)
    app["spec"]["template"]["spec"] = {**job("", "sleep 600")["spec"]["template"]["spec"], "restartPolicy": "Always"}
    container(app)["readinessProbe"] = {"exec": {"command": ["test", "-e", "/out/schema"]}, "periodSeconds": 1}
    mine.apply(app, hook(job("schema", "touch /out/schema"), "post-install"), timeout=45)
    assert lab.get("deployment", "patient")["status"]["readyReplicas"] == 1


def test_an_object_ends_up_as_its_manifest_says_or_the_run_says_why_not(lab, mine):
    app = workloads.deployment("taken", 0)
    probe = {"tcpSocket": {"port": 8080}}
    container(app).update(env=[{"name": "OLD", "value": "1"}], livenessProbe=probe, workingDir="/tmp")
    workloads.apply(lab, app)
    del container(app)["workingDir"]
    assert "also has spec.template.spec.containers[main].workingDir" in mine.apply(app).text

    container(app).update(
        env=[{"name": "TWICE", "value": "1"}, {"name": "TWICE", "value": "2"}],
        livenessProbe={"exec": {"command": ["true"]}},
        resources={"limits": {"cpu": 0.5, "memory": "1024Mi"}},
        lifecycle={"stopSignal": "SIGUSR1"},
    )
    app["spec"]["strategy"] = {"type": "Recreate"}
    run = mine.apply(app)
    live = lab.get("deployment", "taken")
    assert container(live)["env"] == [{"name": "TWICE", "value": "2"}]
    assert "tcpSocket" not in container(live)["livenessProbe"]
    assert live["spec"]["strategy"] == {"type": "Recreate"}
    # Its feature gate is off.
    assert "lacks spec.template.spec.containers[main].lifecycle.stopSignal, which" in run.text
    assert "differs" not in run.text
    assert not mine.apply(app).changed
    del app["spec"]["strategy"]
    mine.apply(app)
    assert lab.get("deployment", "taken")["spec"]["strategy"]["type"] == "RollingUpdate"


@pytest.mark.full
def test_an_injected_ca_outlasts_its_placeholder(lab, mine):
    webhook = dead_webhook("injected", "nothings", caBundle="Cg==")
    mine.apply(webhook)
    patch = [{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "Q0E="}]
    name = "validatingwebhookconfiguration/injected"
    lab.kubectl("patch", name, "--type=json", "--field-manager=injector", f"--patch={json.dumps(patch)}")
    assert not mine.apply(webhook).changed
    assert lab.get(name)["webhooks"][0]["clientConfig"]["caBundle"] == "Q0E="


@pytest.mark.full
def test_a_dead_webhook_that_stays_blocks_neither_the_record_nor_its_own_repair(lab, mine):
    guard, settings = dead_webhook("stays", "configmaps"), thing("ConfigMap", "guarded", data={"a": "1"})
    mine.apply(guard, settings)
    mine.apply(guard, settings, thing("Secret", "more"))
    assert not lab.get("validatingwebhookconfiguration", "stays")["webhooks"][0].get("matchConditions")

    settings["data"] = {}
    assert "take ValidatingWebhookConfiguration stays out" in mine.apply(guard, settings, fails=True).text
    assert "Would delete ConfigMap default/guarded" in mine.apply(check=True).text
    lenient = copy.deepcopy(guard)
    lenient["webhooks"][0]["failurePolicy"] = "Ignore"
    assert "Deleted Secret default/more" in mine.apply(lenient, settings).text
    assert "data" not in lab.get("configmap", "guarded")
    mine.apply()


@pytest.mark.full
def test_a_dead_api_service_does_not_block_its_removal(lab, mine):
    spec = {"group": "dead.test", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100}
    spec.update(service={"name": "nobody", "namespace": "default"}, insecureSkipTLSVerify=True)
    dead = thing("APIService", "v1.dead.test", "apiregistration.k8s.io/v1", spec=spec)
    mine.apply(dead, thing("Namespace", "metered"), workloads.deployment("meter", 0), wait=False)
    # This puts on record an object that only the dead server could delete.
    meter = thing("Meter", "one", "dead.test/v1")
    mine.apply(dead, workloads.deployment("meter", 0), meter, timeout=4, fails=True)
    assert "Would delete APIService v1.dead.test" in mine.apply(check=True).text
    assert "Deleted APIService v1.dead.test" in mine.apply(prune_protected=True).text
    assert not exists(lab, "namespace/metered")


@pytest.mark.full
def test_what_lingers_in_a_terminating_namespace_is_made_again(lab, mine):
    objects = thing("Namespace", "doomed"), thing("ConfigMap", "lingers", namespace="doomed")
    mine.apply(*objects)
    # Since 1.33, nothing else in a namespace is deleted before its pods have gone.
    slow = {**job("", "sleep 600")["spec"]["template"]["spec"], "terminationGracePeriodSeconds": 10}
    workloads.apply(lab, thing("Pod", "slow", namespace="doomed", spec=slow))
    lab.kubectl("wait", "pod/slow", "--namespace=doomed", "--for=condition=Ready", "--timeout=60s")
    lab.kubectl("delete", "namespace", "doomed", "--wait=false")
    mine.apply(*objects)
    assert exists(lab, "configmap/lingers", "--namespace=doomed")


@pytest.mark.full
def test_an_operator_is_applied_before_its_conversion_webhook_is_needed(lab, mine):
    crd, part = definition("Part"), thing("Part", "one", "example.test/v1")
    mine.apply(crd, part)
    crd["spec"]["versions"].append({**crd["spec"]["versions"][0], "name": "v2", "storage": False})
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": {"service": {"name": "op", "namespace": "default"}}}
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    operator = thing("Service", "op", spec={"ports": [{"port": 443}]}), workloads.deployment("op", 0)
    parts = [thing("Part", name, "example.test/v2") for name in ("one", "two")]
    assert "conversion webhook for" in mine.apply(crd, *operator, *parts, timeout=8, fails=True).text
    assert exists(lab, "deployment/op")
    lab.kubectl("patch", "crd/parts.example.test", "--type=merge", '--patch={"spec": {"conversion": null}}')


def test_a_wait_that_fails_shows_the_events(lab, mine):
    app = workloads.deployment("boxless", 1)
    app["spec"]["template"]["spec"]["runtimeClassName"] = "absent"
    runtime = thing("RuntimeClass", "absent", "node.k8s.io/v1", handler="absent")
    mine.apply(runtime, app, wait=False)
    eventually(lambda: "FailedCreatePodSandBox" in lab.kubectl("get", "events"), "the kubelet tries")
    run = mine.apply(runtime, app, timeout=3, fails=True)
    assert "FailedCreatePodSandBox" in run.text and "absent" in run.text
    lab.kubectl("delete", "deployment", "boxless")


def test_an_empty_folder_and_an_empty_list_of_hosts_are_refused(lab, tmp_path):
    lab.fail("site", saying=["Nothing was changed", f"{tmp_path} is empty"], addons=[str(tmp_path)])
    lab.fail("site", saying="its pattern matches no file", addons=f"{{{{ query('fileglob', '{tmp_path}/*') }}}}")
    lab.fail("revert", saying="slipway_nodes is empty", nodes="")
    lab.fail("reboot", saying=["Nothing was changed", "slipway_nodes is not set, or empty"], nodes="")


def test_a_pod_without_a_controller_stops_a_reboot_before_the_first_cordon(lab, tmp_path):
    done = workloads.pod_spec(nodeName="w1", restartPolicy="Never")
    done["containers"][0]["command"] = ["true"]
    workloads.apply(lab, thing("Pod", "done", spec=done))
    workloads.start_pod(lab, "lone", "w1")
    lab.kubectl("wait", "pod/done", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=60s")
    run = lab.fail("reboot", saying=["slipway_drain_force", "w1: default/lone"], nodes="all")
    assert not run.changed and "default/done" not in run.text
    run = Module(lab, tmp_path, "drain", nodes=["w1"]).attempt()
    assert run.status and "default/lone on w1" in run.text
    assert not any(node["spec"].get("unschedulable") for node in lab.get("nodes")["items"])
    lab.kubectl("delete", "pod", "lone")


def test_a_drain_leaves_a_pod_that_comes_back_and_names_lost_data(lab, tmp_path):
    app = workloads.deployment("tolerant", 1)
    app["spec"]["template"]["spec"].update(
        tolerations=[{"operator": "Exists"}],
        nodeSelector={"kubernetes.io/hostname": "w1"},
        volumes=[{"name": "scratch", "emptyDir": {}}],
    )
    workloads.apply(lab, app)
    lab.kubectl("rollout", "status", "deployment/tolerant", "--timeout=60s")
    drain = Module(lab, tmp_path, "drain", nodes=["w1"])
    run = drain.attempt(timeout=60)
    assert run.status == 0 and run.text.count("deletes its local data (emptyDir): scratch") == 1, run.output
    assert drain.attempt(state="absent").changed


@pytest.mark.full
def test_a_node_with_such_a_pod_reboots(lab):
    lab.kubectl("rollout", "status", "deployment/tolerant", "--timeout=60s")
    assert lab.play("reboot", nodes="w1").text.count("deletes its local data (emptyDir): scratch") == 1


@pytest.mark.full
def test_a_budget_that_guards_a_broken_pod_is_explained(lab, tmp_path):
    app = workloads.deployment("broken", 1)
    app["spec"]["template"]["spec"]["nodeSelector"] = {"kubernetes.io/hostname": "w1"}
    container(app)["readinessProbe"] = {"exec": {"command": ["false"]}, "periodSeconds": 1}
    workloads.apply(lab, app)
    lab.kubectl("create", "poddisruptionbudget", "broken", "--selector=app=broken", "--min-available=1")
    eventually(lambda: "Readiness probe failed" in lab.kubectl("get", "events"), "the pod runs")
    drain = Module(lab, tmp_path, "drain", nodes=["w1"])
    run = drain.attempt(timeout=20)
    assert run.status and "unhealthyPodEvictionPolicy: AlwaysAllow" in run.text and "Unhealthy: " in run.text
    lab.kubectl(
        "patch", "pdb/broken", "--type=merge", '--patch={"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}}'
    )
    assert drain.attempt().status == 0
