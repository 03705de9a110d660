"""Upstream's real charts and manifests, as the catalogue and the manual fill them in, before a real API server."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.objects import ORIGIN
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import images, tools
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.catalogue import offer
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.reading import read_addons
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.sources import Sources
from harness import catalogue, programs
from harness.lab import ROOT, eventually
from labkit import artifacts, upstream

pytestmark = pytest.mark.full
REQUIRED = {"metallb": {"pool": "192.0.2.240/28"}}


@pytest.fixture
def read(tmp_path, monkeypatch):
    mirror = tmp_path / "mirror"
    shutil.copytree(artifacts.tools_mirror(), mirror, copy_function=lambda file, link: Path(link).symlink_to(file))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run(*entries):
        for name in (each["catalogue"] for each in entries if "catalogue" in each):
            catalogue.add_sources(mirror, name)
        found = tools.Tools(upstream.TOOL_VERSIONS, folder=str(mirror))
        version = upstream.KUBERNETES_VERSIONS[-1]
        return read_addons(entries, Sources(Path, None, found, tmp_path / "run", kubernetes_version=lambda: version))

    return run


def accepted(plane, addons):
    """Kind and name -> what the server would store. Namespaces and CRDs are really made, since the rest needs them."""
    stored = {}

    def send(objects, namespace, *options):
        for body in objects:
            body.pop(ORIGIN, None)
        for place in dict.fromkeys(body["metadata"].get("namespace") or namespace for body in objects):
            own = [body for body in objects if (body["metadata"].get("namespace") or namespace) == place]
            words = ["apply", "--server-side", "--validate=strict", f"--namespace={place}", "--output=json", *options]
            listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": own})
            answer = json.loads(plane.kubectl(*words, "--filename=-", stdin=listed))
            stored.update({(each["kind"], each["metadata"]["name"]): each for each in answer.get("items", [answer])})
        return True

    parts = [(addons.objects, "default"), *(([*each.crds, *each.objects], each.namespace) for each in addons.charts)]
    first = ("Namespace", "CustomResourceDefinition")
    for objects, namespace in parts:
        if not plane.get("namespace", namespace):
            plane.kubectl("create", "namespace", namespace)
        send([body for body in objects if body["kind"] in first], namespace)
    for objects, namespace in parts:
        rest = [body for body in objects if body["kind"] not in first]
        eventually(lambda: send(rest, namespace, "--dry-run=server"), "the dry run passes", 30)  # noqa: B023
    return stored


def arguments(stored, name):
    return stored["Deployment", name]["spec"]["template"]["spec"]["containers"][0]["args"]


@pytest.mark.parametrize("name", offer.names())
def test_each_entry_passes_with_its_defaults_and_names_only_pinned_images(plane, read, name):
    stored = accepted(plane, read({"catalogue": name, **REQUIRED.get(name, {})}))
    named = {images.full_name(each) for each in images.named_in([list(stored.values())])}
    assert named and {*named, *offer.load(name).images} >= set(catalogue.PROGRAMS.get(name, ()))
    assert not [each for each in named if not re.search(r":v?\d+\.\d+\.\d+$", each)]


def test_metrics_server_verifies_the_kubelets(plane, read):
    stored = accepted(plane, read({"catalogue": "metrics-server", "replicas": 2}))
    assert not [each for each in arguments(stored, "metrics-server") if "insecure" in each]
    assert stored["Deployment", "metrics-server"]["spec"]["replicas"] == 2
    assert stored["PodDisruptionBudget", "metrics-server"]["spec"]["maxUnavailable"] == 1


def test_local_storage_takes_its_options_and_a_bundle_would_have_its_helper(plane, read):
    options = {"path": '/srv/{{ "a" }} b', "class": "disk", "default": "no", "reclaim": "Retain"}
    addons = read({"catalogue": "local-storage", **options})
    stored = accepted(plane, addons)
    made, config = stored["StorageClass", "disk"], stored["ConfigMap", "local-path-config"]["data"]
    assert (made["provisioner"], made["reclaimPolicy"]) == ("rancher.io/local-path", "Retain")
    assert made["metadata"]["annotations"]["storageclass.kubernetes.io/is-default-class"] == "false"
    assert json.loads(config["config.json"])["nodePathMap"][0]["paths"] == [options["path"]]
    assert yaml.safe_load(config["helperPod.yaml"])["spec"]["containers"][0]["image"] in addons.entries[-1].images


def test_the_entries_are_wired_to_each_other(plane, read):
    addons = read(
        {"catalogue": "cert-manager", "dns01_servers": "192.0.2.53"},
        {"catalogue": "gateway", "tls_secret": "site", "values": {"log": {"level": "DEBUG"}}},
        {"catalogue": "metallb", "pool": ["192.0.2.7", "192.0.2.10-192.0.2.20"]},
    )
    stored = accepted(plane, addons)
    assert stored["IPAddressPool", "default"]["spec"]["addresses"] == ["192.0.2.7/32", "192.0.2.10-192.0.2.20"]
    assert stored["Service", "gateway-traefik"]["spec"]["type"] == "LoadBalancer"
    assert [each["protocol"] for each in stored["Gateway", "gateway"]["spec"]["listeners"]] == ["HTTP", "HTTPS"]
    assert "--log.level=DEBUG" in arguments(stored, "gateway-traefik")
    assert not [
        each for each in arguments(stored, "gateway-traefik") if re.search("(?i)usage|newversion(=true)?$", each)
    ]
    assert yaml.safe_load(stored["ConfigMap", "cert-manager"]["data"]["config.yaml"])["gatewayAPI"]["enabled"]
    assert "--dns01-recursive-nameservers=192.0.2.53:53" in arguments(stored, "cert-manager")
    (solver,) = next(each.images for each in addons.entries if each.name == "cert-manager")
    assert f"--acme-http01-solver-image={solver}" in arguments(stored, "cert-manager")


def test_the_manuals_recipe_for_cilium_passes(plane, read):
    recipe = re.search(r"```yaml\n([^`]*chart: cilium[^`]*)```", (ROOT / "docs/networks.md").read_text())[1]
    (entry,) = yaml.safe_load(recipe)["slipway_network_manifests"]
    del entry["repo"]
    entry["chart"] = str(programs.file(f"cilium/{entry['version']}/cilium-{entry['version']}.tgz"))
    addons = read(entry)
    stored = accepted(plane, addons)
    config = stored["ConfigMap", "cilium-config"]["data"]
    assert (config["kube-proxy-replacement"], config["ipam"]) == ("true", "kubernetes")
    agent = stored["DaemonSet", "cilium"]["spec"]["template"]["spec"]["containers"][0]
    assert {"name": "KUBERNETES_SERVICE_PORT", "value": "6444"} in agent["env"]
    # It makes new keys each time that it is rendered, and that is no reason to prove the nodes again.
    again = read(entry)
    assert again.charts[0].objects != addons.charts[0].objects and again.digest == addons.digest
