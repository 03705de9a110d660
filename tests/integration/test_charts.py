"""Helm releases through `site`: with helm on the controller, and then on a control-plane host."""

import contextlib
import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.controller_process import descendants
from harness import chart_servers, mirrors, releases, workloads
from harness.addons import definition, hook, job, thing
from harness.chart_servers import PASSWORD, USER
from harness.lab import LAB, OUTPUT, ROOT, eventually

pytestmark = pytest.mark.full

LAB_OPTIONS = ("--control-plane", "1", "--workers", "1")
REGISTRY = f"{mirrors.CONTROLLER}:5000"
NAMES = ("shop", "till")


def web(name):
    """It is ready once the host has a file by the name of its word."""
    body = workloads.deployment(name, 1)
    pod = body["spec"]["template"]["spec"]
    pod.update(nodeName="cp1", volumes=[{"name": "gate", "hostPath": {"path": "/srv/gate", "type": "Directory"}}])
    pod["containers"][0].update(
        env=[{"name": "WORD", "value": "{{ .Values.word }}"}, {"name": "LOGIN", "value": "{{ .Values.password }}"}],
        volumeMounts=[{"name": "gate", "mountPath": "/gate"}],
        readinessProbe={"exec": {"command": ["sh", "-c", "test -e /gate/$WORD"]}, "periodSeconds": 1},
    )
    return body


class Shop:
    """All that one way of access has. Each has a namespace and a kind of its own."""

    def __init__(self, lab, access, url, home):
        self.lab, self.access, self.kind, self._url = lab, access, f"{access.title()}widget", url
        self.helm = releases.Helm(OUTPUT / "admin.conf", home, LAB, "run")
        self.crd = definition(self.kind, size={"type": "integer"})

    def write_charts(self, folder):
        room = {"storage": "1Mi"}
        claim = {"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": room}}
        migration = hook(job("migrate", "echo {{ .Release.Revision }} >> /out/{{ .Release.Namespace }}"), "pre-upgrade")
        templates = [web("shop"), self.crd, thing("PersistentVolumeClaim", "data", spec=claim), migration]
        releases.write_chart(folder / f"shop-{self.access}", templates)
        releases.write_chart(folder / f"till-{self.access}", [web("till")])
        return folder / f"shop-{self.access}", folder / f"till-{self.access}"

    def volume(self):
        spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Mi"}, "hostPath": {"path": "/srv/data"}}
        spec["claimRef"] = {"namespace": self.access, "name": "data"}
        return {"definition": thing("PersistentVolume", self.access, spec=spec)}

    def want(self, word, **options):
        both = {"version": "1.0.0", "namespace": self.access, **options}
        both["values"] = {"word": word, "password": f"hunter-{word}"}
        login = {"username": USER, "password": PASSWORD, "insecure": True}
        widget = thing(self.kind, "one", "example.test/v1", self.access, spec={"size": 1})
        addons = [
            {"definition": widget, "after": ["shop"]},
            {"chart": f"shop-{self.access}", "repo": self._url, "name": "shop", **both},
            {"chart": f"oci://{REGISTRY}/charts/till-{self.access}", "name": "till", **login, **both},
            self.volume(),
        ]
        self.lab.set(addons=addons)

    def histories(self):
        shop, till = (self.helm.history(self.access, name) for name in NAMES)
        assert shop == till
        return shop

    def words(self):
        ask = ("--", "sh", "-c", "echo $WORD")
        return {self.lab.kubectl("exec", f"--namespace={self.access}", f"deployment/{name}", *ask) for name in NAMES}

    def names(self, kinds):
        return set(self.lab.kubectl("get", kinds, f"--namespace={self.access}", "--output=name").split())


@pytest.fixture(scope="module")
def servers(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    registry = chart_servers.Registry(folder / "registry", REGISTRY, prefix=(LAB, "run"))
    (folder / "repository").mkdir()
    lab.ssh("cp1", "mkdir -p /srv/gate; touch /srv/gate/one /srv/gate/two")
    with registry.running(), mirrors.serving(lab, folder / "repository") as url:
        yield folder, url, registry


@pytest.fixture(scope="module", params=["controller", "host"])
def shop(request, lab, servers):
    folder, url, registry = servers
    made = Shop(lab, request.param, url, folder / "helm")
    first, second = made.write_charts(folder)
    chart_servers.publish(folder / "repository", first)
    registry.push_chart(chart_servers.package(second, folder))
    lab.set(api_access=request.param)
    return made


def lease(lab):
    return json.loads(lab.ssh("cp1", "cat /var/lib/slipway/lease.json"))


def assert_no_secret(run):
    assert [secret for secret in ("hunter-", "ss $word") if secret in run.output] == []


def test_one_run_installs_two_charts_and_then_a_custom_resource(lab, shop):
    shop.want("one")
    assert_no_secret(lab.play("site", "-vvv", "--diff"))
    assert (shop.histories(), shop.words()) == (["deployed"], {"one"})
    assert lab.get(shop.kind, "one", f"--namespace={shop.access}")["spec"] == {"size": 1}
    assert not lab.play("site").changed
    assert shop.histories() == ["deployed"]
    assert lab.ssh("cp1", "find /root /home /tmp /usr/local -name helm -o -name 'slipway-helm*'") == ""


def test_a_change_of_values_is_shown_and_then_made(lab, shop):
    shop.want("two")
    foreseen = lab.play("site", "--check", "--diff")
    assert "two" in foreseen.text and "(hidden, changed)" in foreseen.text
    assert_no_secret(foreseen)
    assert shop.histories() == ["deployed"]
    before = lease(lab)["holder"]["id"]
    assert lab.play("site").changed
    assert lease(lab)["holder"]["id"] != before
    assert shop.histories() == ["superseded", "deployed"]
    eventually(lambda: shop.words() == {"two"}, "the old pods to go")
    assert lab.ssh("cp1", f"cat /srv/jobs/{shop.access}") == "2"


def test_a_bad_change_is_rolled_back(lab, shop):
    shop.want("bad", timeout=15)
    causes = ["shop: it was not done after 15 s", "till: it was not done", "pod till-", "rolled back to revision 2"]
    assert_no_secret(lab.fail("site", saying=causes))
    assert shop.histories() == ["superseded", "superseded", "failed", "deployed"]
    eventually(lambda: shop.words() == {"two"}, "the bad pods to go")


def test_a_run_that_is_killed_during_an_upgrade_is_finished_by_the_next(lab, shop):
    """A task on a host lives on."""
    word = f"after-{shop.access}"
    shop.want(word)
    with subprocess.Popen(lab.command("site"), stdout=subprocess.DEVNULL, cwd=ROOT, start_new_session=True) as run:
        try:
            eventually(lambda: shop.histories()[-1] == "pending-upgrade", "both upgrades to be under way")
            assert not lease(lab)["released"]
        finally:
            for pid in (run.pid, *descendants(run.pid)):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
    status = lab.fail("status", saying=f"the Helm release {shop.access}/shop: its revision 5 is pending-upgrade")
    assert f"till {shop.access} 5 pending-upgrade" in status.text

    with ThreadPoolExecutor(1) as background:
        again = background.submit(lab.play, "site")
        try:
            eventually(lambda: again.done() or len(shop.histories()) == 6, "the next run's revisions")
        finally:
            lab.ssh("cp1", f"touch /srv/gate/{word}")
        assert "was left pending-upgrade, and was marked as failed" in again.result().text
    assert shop.histories()[3:] == ["superseded", "failed", "deployed"]
    eventually(lambda: shop.words() == {word}, "the old pods to go")


def test_removal_needs_a_list_and_leaves_the_crd_and_the_claim(lab, shop):
    lab.set(addons=None)
    assert f"Not removed: the Helm release {shop.access}/shop" in lab.play("site", "--tags=addons").text
    lab.set(addons=[])
    said = lab.play("site").text
    assert said.index(f"remove the Helm release {shop.access}/shop") < said.index("Work on the cluster")
    assert f"Removed the Helm release {shop.access}/till, with Deployment {shop.access}/till" in said
    assert shop.histories() == []
    assert shop.names(f"deployments,{shop.kind}") == set()
    assert lab.get("crd", shop.crd["metadata"]["name"])
    claim = lab.get("pvc", "data", f"--namespace={shop.access}")
    assert (claim["status"]["phase"], claim["metadata"].get("deletionTimestamp")) == ("Bound", None)


def test_somebody_elses_release_is_refused_and_cleanup_removes_only_slipways(lab, tmp_path):
    chart = releases.write_chart(
        tmp_path / "mine", [hook(job("bye", "echo {{ .Release.Name }} >> /out/bye"), "pre-delete")]
    )
    releases.Helm(OUTPUT / "admin.conf", tmp_path, LAB, "run")("install", "mine", chart)
    refused = lab.fail("site", addons=[{"chart": chart}], saying=["Nothing was changed", "`take_over: true`"])
    assert not refused.changed
    lab.play("site", "--tags=addons", addons=[{"chart": chart, "name": "ours"}])
    lab.play("cleanup", confirm="slipway")
    assert lab.ssh("cp1", "cat /srv/jobs/bye") == "ours"
