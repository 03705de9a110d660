"""Kustomizations built by the real kustomize, with their remote bases at hand and from a bundle. These need no lab."""

import shutil

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.objects import ORIGIN, WAIT_ANNOTATION
from harness import chart_servers
from harness.addons import thing
from harness.chart_servers import git_repository, web_server, write
from harness.reading import Reader

pytestmark = pytest.mark.full

K = "kustomization.yaml"
COMPONENT = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}


@pytest.fixture
def reader(tmp_path, monkeypatch):
    return Reader(tmp_path, monkeypatch)


def names(addons):
    return sorted(body["metadata"]["name"] for body in addons.objects)


def generator(name, *literals, **more):
    return {"configMapGenerator": [{"name": name, "literals": list(literals), **more}]}


def test_its_objects_are_those_of_a_manifest(reader):
    files = {f"base/{K}": {"resources": ["a.yaml"]}, "base/a.yaml": thing("Service", "a")}
    write(reader.folder, {**files, f"live/{K}": b"\xef\xbb\xbfresources:\r\n- ../base\r\nnamePrefix: live-\r\n"})
    first = {"definition": thing("Namespace", "shop"), "name": "space"}
    addons = reader.read(first, {"kustomization": f"live/{K}", "namespace": "shop", "wait": False, "after": "space"})
    metadata = {"name": "live-a", "namespace": "shop", "annotations": {WAIT_ANNOTATION: "false"}}
    assert (addons.objects[1]["metadata"], addons.objects[1][ORIGIN]["entry"]) == (metadata, 2)
    assert (addons.entries[1].kind, addons.entries[1].after) == ("kustomization", (1,))


@pytest.mark.parametrize("has_bundle", [False, True])
def test_faults_have_the_entrys_name_and_no_secret(reader, tmp_path, has_bundle):
    secret = {"apiVersion": "v1", "kind": "Secret", "stringData": {"key": "hunter2"}}
    closed = f"http://me:hunter2@127.0.0.1:{chart_servers.free_port()}"
    cases = [
        ("no such file", {K: {"resources": ["absent.yaml"]}}),
        ("unable to find one of", {"other.yaml": ""}),
        ("it holds no object", {K: {"resources": []}}),
        ("unknown field", {K: {"resorces": ["a.yaml"]}}),
        ("line", {K: "resources: [\n"}),
        ("an entry of its own", {K: {"helmCharts": [{"name": "a"}]}}),
        ("missing metadata.name", {K: {"resources": ["a.yaml"]}, "a.yaml": secret}),
        ("literal", {K: {"secretGenerator": [{"name": "a", "literals": ["key=hunter2", "hunter2"]}]}}),
        ("key", {K: {"secretGenerator": [{"name": "a", "literals": ["key=hunter2", "key=hunter2"]}]}}),
        ("patch", {K: {"patches": [{"patch": "stringData: {key: hunter2"}]}}),
        ("Secret", {K: {"patches": [{"patch": str({**secret, "metadata": {"name": "a"}})}]}}),
        ("127.0.0.1", {K: {"resources": [f"{closed}/a/b.git//c?ref=v1"]}}),
        ("127.0.0.1", {K: {"resources": [f"{closed}/a.yaml?token=hunter2"]}}),
        ("is not in or below", {K: {"resources": ["../outside.yaml"]}, "../outside.yaml": thing("Service", "a")}),
        ("no such folder", {}),
    ]
    for number, (_reason, files) in enumerate(cases):
        write(reader.folder / f"e{number}", files)
    entries = [{"kustomization": f"e{number}", "name": f"e{number}"} for number in range(len(cases))]
    refusal = reader.refusal(*entries, bundle=tmp_path if has_bundle else None)
    print(refusal)
    assert "hunter2" not in refusal
    for entry, (reason, _files), line in zip(entries, cases, refusal.splitlines()[1:], strict=True):
        assert line.startswith(f"- {entry['name']}")
        assert reason in line


def test_a_bundle_has_every_kind_of_remote_base(reader, tmp_path):
    served = {"plain.yaml": thing("Service", "plain"), "motd": "hello", "far.yaml": thing("Service", "far")}
    served["patch.yaml"] = thing("Service", "plain", spec={"type": "NodePort"})
    with web_server(write(tmp_path / "served", served)) as url:
        upstream = {
            f"base/{K}": {"resources": ["../shared", f"{url}/far.yaml"], **generator("settings", "a=1", "b=2")},
            f"shared/{K}": {"resources": ["a.yaml"]},
            "shared/a.yaml": thing("Service", "shared"),
            f"extra/{K}": {**COMPONENT, "commonAnnotations": {"extra": "yes"}},
            f"head/{K}": generator("head", "a=1"),
        }
        git = git_repository(tmp_path / "upstream.git", upstream)
        live = {
            "resources": ["../linked", f"{url}/plain.yaml", f"{git}//head"],
            "components": [f"{git}//extra?ref=v1"],
            "patches": [{"path": f"{url}/patch.yaml"}],
            **generator("settings", "b=3", behavior="merge", files=[f"greeting={url}/motd", f"{url}/motd"]),
        }
        write(reader.folder, {f"live/{K}": live, f"deep/middle/{K}": {"resources": [f"{git}//base?ref=v1"]}})
        (reader.folder / "linked").symlink_to("deep/middle")
        entries = [{"kustomization": "live"}, {"kustomization": f"{git}//shared?ref=v1", "namespace": "other"}]
        online, folder = reader.read(*entries), reader.bundle(*entries)
    shutil.rmtree(tmp_path / "upstream.git")
    assert len(online.objects) == 6
    assert reader.read(*entries, bundle=folder).objects == online.objects

    # What is local stays with the inventory, and may change at the site.
    write(reader.folder, {f"live/{K}": {**live, "namePrefix": "site-"}})
    assert names(reader.read(entries[0], bundle=folder))[0] == "site-far"
    write(reader.folder, {f"live/{K}": {"resources": [f"{git}//base?ref=v2"]}})
    assert "base?ref=v2: slipway_bundle lacks it" in reader.refusal(entries[0], bundle=folder)
    assert [path.name for path in (reader.folder / "live").iterdir()] == [K]
