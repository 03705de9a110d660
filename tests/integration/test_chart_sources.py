"""Charts from every source, read with the real helm from real servers on loopback. These need no lab."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
from urllib.parse import quote

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import bundle, images, tools
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons import image_search
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.registries import Registry
from harness import authorities, chart_servers
from harness.chart_servers import PASSWORD, USER, chart, package, publish, web_server, write
from harness.lab import call
from harness.reading import Reader
from labkit import artifacts, upstream
from labkit import images as lab_images

pytestmark = pytest.mark.full

LOGIN = {"username": USER, "password": PASSWORD}
SETTINGS = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-{{ .Chart.Name }}}
data:
  version: {{ quote .Chart.Version }}
  values: {{ toJson .Values | b64enc }}
  place: {{ .Release.Namespace }} {{ .Capabilities.KubeVersion.Version }}
"""
SCHEMA = {"properties": {"replicas": {"type": "integer"}, "pin": {"type": "string", "pattern": "^[0-9]+$"}}}
SHOP = {"templates/settings.yaml": SETTINGS, "values.yaml": "replicas: 1\n", "values.schema.json": json.dumps(SCHEMA)}
WIDGETS = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "w.a.b"}}


@pytest.fixture
def reader(tmp_path, monkeypatch):
    return Reader(tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A repository's folder, with certificates for its servers."""
    folder = tmp_path_factory.mktemp("site")
    authorities.make(folder, "ca")
    authorities.make_leaf(folder, "server", "ca")
    publish(folder, *(chart(folder / each / "shop", SHOP, each) for each in ("1.0.0", "1.2.0", "1.2.3+build")))
    return folder


@pytest.fixture(scope="module", params=["http", "https"])
def registry(request, site):
    """The server, the options that let Helm in, and the digest of version 1.0.0."""
    certificate = site / "server" if request.param == "https" else None
    server = chart_servers.Registry(site / request.param, f"127.0.0.1:{chart_servers.free_port()}", certificate)
    with server.running():
        server.push_chart(site / "shop-1.2.3+build.tgz")
        trust = {"ca_file": str(site / "ca.crt")} if certificate else {"insecure": True}
        yield server, {**LOGIN, **trust}, server.push_chart(site / "shop-1.0.0.tgz")


def data_of(addons):
    (only,) = addons.charts
    return only.objects[0]["data"]


def sha256(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def test_the_programs_come_verified_from_a_mirror_or_a_folder(reader, tmp_path):
    held = bundle.held_versions(artifacts.tools_mirror(), bundle.Manifest())
    versions = tools.chosen({}, held)
    assert versions == upstream.TOOL_VERSIONS
    with web_server(artifacts.tools_mirror(), has_login=True) as url:
        mirror = url.replace("//", f"//{USER}:{quote(PASSWORD, safe='')}@")
        for name, version in versions.items():
            assert f"v{version}" in call(tools.Tools(versions, mirror).program(name).source, "version").stdout
    damaged = shutil.copytree(artifacts.tools_mirror() / "get.helm.sh", tmp_path / "damaged/get.helm.sh")
    next(damaged.glob("*.tar.gz")).write_text("other")
    with pytest.raises(SlipwayError, match="has the wrong checksum"):
        tools.Tools(versions, folder=str(damaged.parent)).program("helm")


def test_every_source_gives_the_same_chart(reader, site, registry):
    server, access, digest = registry
    oci, folder = f"oci://{server.address}/charts", chart(reader.folder / "shop", SHOP)
    os.utime(folder / "values.yaml", (0, 0))
    with web_server(site) as url:
        entries = [
            {"chart": "shop"},
            {"chart": str(site / "shop-1.0.0.tgz"), "version": "1.0.0"},
            {"chart": f"{url}/shop-1.0.0.tgz", "checksum": sha256(site / "shop-1.0.0.tgz")},
            {"chart": "shop", "repo": f"{url}/", "version": "v1.0.0"},
            {"chart": "shop", "repo": oci, "version": "1.0.0", **access},
            {"chart": "charts/shop", "repo": f"oci://{server.address}", "version": "1.0.0", **access},
            {"chart": f"{oci}/shop", "version": "1.0.0", **access},
            {"chart": f"{oci}/shop:1.0.0", **access},
            {"chart": f"{oci}/shop@{digest}", **access},
        ]
        charts = reader.read(*({**entry, "namespace": f"n{number}"} for number, entry in enumerate(entries))).charts
    assert [each.position for each in charts] == list(range(1, 10))
    assert len({each.digest for each in charts}) == 1
    assert {(each.name, each.chart_name, each.version) for each in charts} == {("shop", "shop", "1.0.0")}
    assert [each.objects[0]["data"]["place"] for each in charts] == [f"n{number} v1.34.3" for number in range(9)]
    write(folder, {"values.yaml": "replicas: 2\n"})
    assert reader.read({"chart": "shop"}).charts[0].digest != charts[0].digest


def test_a_registry_says_what_is_wrong(reader, registry):
    server, access, _digest = registry
    entry = {"chart": f"oci://{server.address}/charts/shop", "version": "1.2.3+build", "name": "till"}
    assert data_of(reader.read({**entry, **access}))["version"] == "1.2.3+build"
    assert "9.9.9: not found" in reader.refusal({**entry, **access, "version": "9.9.9"})
    wrong = reader.refusal({**entry, **access, "password": "wrong-password"})
    assert "till: the chart shop 1.2.3+build of oci://" in wrong
    assert "Check 'username' and 'password'" in wrong
    assert "wrong-password" not in wrong
    assert ("'ca_file'" if "ca_file" in access else "'insecure: true'") in reader.refusal({**entry, **LOGIN})


def test_slipway_registries_gives_logins_and_mirrors(reader, registry):
    server, access, _digest = registry
    listed = {server.address: Registry(**access)}
    assert reader.read({"chart": f"oci://{server.address}/charts/shop:1.0.0"}, registries=listed).charts
    closed = f"127.0.0.1:{chart_servers.free_port()}"
    listed[closed] = Registry(mirrors=(f"https://{server.address}",))
    assert reader.read({"chart": f"oci://{closed}/charts/shop:1.0.0"}, registries=listed).charts


def test_a_login_reaches_no_command_line_and_stays_in_no_file(reader, site, registry, tmp_path, monkeypatch):
    server, access, _digest = registry
    started, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda words, **more: started.append((words, more)) or start(words, **more)
    )
    with web_server(site, has_login=True, certificate=site / "server") as url:
        entry = {"chart": "shop", "repo": url, "version": "1.0.0", "ca_file": str(site / "ca.crt")}
        in_url = url.replace("//", f"//{USER}:{quote(PASSWORD, safe='')}@")
        addons = reader.read(
            {**entry, **LOGIN},
            {**entry, "repo": in_url, "name": "in-url"},
            {"chart": f"oci://{server.address}/charts/shop:1.0.0", "name": "oci", **access},
        )
        refusals = reader.refusal(
            entry, {**entry, "repo": in_url, "chart": "absent"}, {**entry, **LOGIN, "ca_file": None, "name": "a"}
        )
    assert len(addons.charts) == 3
    for words in ("401 Unauthorized", "Check 'username'", 'chart "absent" matching 1.0.0 not found', "CA in 'ca_file'"):
        assert words in refusals
    files = [path.read_bytes().decode("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    assert [
        text for text in (refusals, repr(started), repr(addons), *files) if "$word" in text or "%24word" in text
    ] == []


def test_all_faults_come_at_once_with_helms_reasons(reader, site):
    chart(reader.folder / "broken", {"templates/a.yaml": "{{ required `a host is needed` .Values.host }}"})
    chart(reader.folder / "future", SHOP, kubeVersion=">=1.35.0")
    chart(reader.folder / "library", {}, type="library")
    write(reader.folder, {"empty/values.yaml": "", "text.tgz": "no archive"})
    with web_server(site) as url:
        shop = {"chart": "shop", "repo": url, "version": "1.0.0"}
        cases = {
            'chart "absent" matching 1.0.0 not found': {**shop, "chart": "absent"},
            "no chart version found for shop-9.9.9": {**shop, "version": "9.9.9"},
            "it has the version 1.2.3+build, but 'version' is 1.2": {**shop, "version": "1.2"},
            "at '/replicas': got string, want integer": {**shop, "values": {"replicas": "many"}},
            "404": {**shop, "repo": f"{url}/elsewhere"},
            "its SHA-256 is": {**shop, "checksum": "0" * 64},
            "a host is needed": {"chart": "broken"},
            "requires kubeVersion: >=1.35.0": {"chart": "future"},
            "library charts are not installable": {"chart": "library"},
            "it has no Chart.yaml": {"chart": "empty"},
            "it is not a chart's archive": {"chart": "text.tgz"},
            "give its URL as 'repo'": {"chart": "bitnami/redis"},
        }
        lines = reader.refusal(*({**entry, "name": f"e{number}"} for number, entry in enumerate(cases.values())))
    print(lines)
    for number, (reason, line) in enumerate(zip(cases, lines.splitlines()[1:], strict=True)):
        assert line.startswith(f"- e{number}: ")
        assert reason in line


def test_values_reach_the_templates_as_they_are(reader):
    chart(reader.folder / "shop", {"templates/a.yaml": SETTINGS, "values.yaml": "dropped: 1\nkept: 2\n"})
    given = {"texts": ["1e3", "yes", "007", "a,b=c", "{{ x }}", "é😀\u0085\u2028\x7f\t\n"], "dropped": None, "on": 1.5}
    seen = data_of(reader.read({"chart": "shop", "values": given}))["values"]
    assert json.loads(base64.b64decode(seen)) == {"texts": given["texts"], "kept": 2, "on": 1.5}


def test_helms_reasons_show_no_secret(reader):
    chart(reader.folder / "shop", SHOP)
    chart(
        reader.folder / "loud",
        {"templates/a.yaml": "{{ fail (print .Values.password ` ` (b64enc .Values.password)) }}"},
    )
    entries = [
        {"chart": "shop", "values": {"pin": "it's s3cret"}},
        {"chart": "loud", "values": {"password": "hunter2"}},
    ]
    refusal = reader.refusal(*entries, vaulted=lambda: ["it's s3cret"])
    assert "'(hidden)' does not match pattern" in refusal
    assert refusal.endswith("(hidden) (hidden)")


def test_what_only_a_cluster_can_tell_is_not_refused(reader):
    api = '{{ if not (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1") }}{{ fail "no operator" }}{{ end }}'
    chart(reader.folder / "insists", {"templates/a.yaml": f"{api}\n{SETTINGS}"})
    asking = '{{ required "no secret" (lookup "v1" "Secret" "a" "b").data }}'
    chart(reader.folder / "asks", {"templates/a.yaml": asking, "crds/w.yaml": WIDGETS, **SHOP})
    addons = reader.read({"chart": "insists"}, {"chart": "asks"})
    assert [each.objects and len(each.objects) for each in addons.charts] == [1, None]
    assert addons.charts[1].crds == [WIDGETS]
    assert "lacks all images of asks" in "".join(image_search.doubts(addons, ()))
    assert "want integer" in reader.refusal({"chart": "asks", "values": {"replicas": "x"}})


def test_a_chart_may_render_what_helm_tolerates(reader):
    twice = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  labels: {a: b, a: c, n: 1}\n---\n# nothing\n"
    hook = "apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: a-, annotations: {helm.sh/hook: %s}}\n"
    templates = {"templates/a.yaml": twice, "templates/b.yaml": hook % "pre-install", "templates/c.yaml": hook % "test"}
    chart(reader.folder / "odd", {**templates, "crds/w.yaml": WIDGETS})
    chart(reader.folder / "nothing", {})
    odd, nothing = reader.read({"chart": "odd"}, {"chart": "nothing"}).charts
    assert [(body["kind"], body["metadata"]["name"]) for body in odd.objects] == [("ConfigMap", "a"), ("Job", "a-")]
    assert (odd.crds, nothing.objects) == ([WIDGETS], [])


def test_a_folder_as_people_keep_it(reader, monkeypatch):
    described = b"\xef\xbb\xbfapiVersion: v2\r\nname: shop\r\nversion: 1.10.0\r\nappVersion: 1.10\r\n"
    folder = write(reader.folder / "my charts, é/-main", {**SHOP, "Chart.yaml": described, ".helmignore": "*.md"})
    (reader.folder / "linked").symlink_to(folder)
    monkeypatch.setenv("HELM_NAMESPACE", "elsewhere")
    (first,) = reader.read({"chart": "my charts, é/-main/", "version": "1.10.0"}).charts
    write(folder, {"notes.md": "ignored"})
    addons = reader.read({"chart": "linked"}, {"definition": WIDGETS, "after": "shop"})
    assert (first.name, first.digest, addons.entries[1].after) == ("shop", addons.charts[0].digest, (1,))
    assert data_of(addons)["place"] == "default v1.34.3"
    assert "2 entries have this name" in reader.refusal({"chart": "linked"}, {"chart": str(folder)})


def test_an_index_may_send_helm_on_to_a_registry_or_to_any_file(reader, site, registry, tmp_path):
    server, access, _digest = registry
    places = {"1.0.0": f"oci://{server.address}/charts/shop:1.0.0", "1.2.0": "assets/17"}
    listed = [{"name": "shop", "version": version, "urls": [place]} for version, place in places.items()]
    files = {"index.yaml": {"apiVersion": "v1", "entries": {"shop": listed}}}
    with web_server(write(tmp_path / "index", {**files, "assets/17": (site / "shop-1.2.0.tgz").read_bytes()})) as url:
        entry = {"chart": "shop", "repo": url, **{key: value for key, value in access.items() if key not in LOGIN}}
        for version in places:
            addons = reader.read({**entry, "version": version}, registries={server.address: Registry(**LOGIN)})
            assert data_of(addons)["version"] == version


def test_a_folder_gets_its_dependencies_and_stays_as_it_is(reader, site):
    chart(reader.folder / "near", {**SHOP, "crds/w.yaml": WIDGETS})
    with web_server(site) as url:
        dependencies = [
            {"name": "shop", "repository": url, "version": "^1.0.0"},
            {"name": "near", "repository": "file://../near", "version": "1.0.0", "condition": "near.enabled"},
        ]
        folder = chart(reader.folder / "all", {}, dependencies=dependencies)
        (whole,) = reader.read({"chart": "all"}).charts
        assert ({body["data"]["version"] for body in whole.objects}, whole.crds) == (
            {"1.0.0", "1.2.3+build"},
            [WIDGETS],
        )
        write(folder, {"Chart.lock": {"dependencies": [{**dependencies[0], "version": "1.2.0"}]}})
        entry = {"chart": "all", "values": {"near": {"enabled": False}}}
        bundled = reader.bundle(entry)
    addons = reader.read(entry, bundle=bundled)
    assert (data_of(addons)["version"], addons.charts[0].crds) == ("1.2.0", [])
    assert sorted(path.name for path in folder.iterdir()) == ["Chart.lock", "Chart.yaml"]
    assert "its dependency shop: Helm says" in reader.refusal(entry)
    package(site / "1.2.0/shop", folder / "charts")
    assert data_of(reader.read(entry))["version"] == "1.2.0"


def test_the_cache_stands_in_only_for_a_silent_server_or_a_pinned_content(reader, tmp_path):
    repository, port = publish(tmp_path / "own", chart(tmp_path / "shop", SHOP)), chart_servers.free_port()
    entry = {"chart": "shop", "repo": f"http://127.0.0.1:{port}", "version": "1.0.0"}
    with web_server(repository, port=port):
        first = reader.read(entry)
        publish(repository, chart(tmp_path / "shop", {"values.yaml": "replicas: 3\n"}))
        again = reader.read(entry)
    assert (first.warnings, again.warnings) == ([], [])
    assert again.charts[0].digest != first.charts[0].digest
    offline = reader.read(entry)
    assert offline.charts[0].digest == again.charts[0].digest
    assert offline.warnings == [f"{entry['repo']} does not answer, so shop is the copy that an earlier run fetched."]
    assert reader.read({**entry, "checksum": sha256(repository / "shop-1.0.0.tgz")}).warnings == []
    with web_server(repository, has_login=True, port=port):
        assert "401" in reader.refusal(entry)


def test_a_bundle_stands_in_for_the_servers(reader, site, registry):
    server, access, _digest = registry
    with web_server(site) as url:
        entries = [{"chart": "shop", "repo": url, "version": "1.2.0"}]
        entries.append({"chart": f"oci://{server.address}/charts/shop:1.0.0", "name": "oci"})
        folder = reader.bundle(entries[0], {**entries[1], **access})
    assert [each.version for each in reader.read(*entries, bundle=folder).charts] == ["1.2.0", "1.0.0"]
    assert "slipway_bundle lacks it" in reader.refusal({**entries[0], "version": "1.0.0"}, bundle=folder)


def test_a_bundle_takes_the_images_of_an_upgrades_hooks(reader):
    pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: {containers: [{image: 'a.test/migrate:1'}]}\n"
    chart(reader.folder / "shop", {"templates/a.yaml": f"{{{{ if .Release.IsUpgrade }}}}\n{pod}{{{{ end }}}}"})
    assert image_search.named(reader.read({"chart": "shop"}, is_bundling=True)) == {"a.test/migrate:1": "shop"}


def test_an_image_with_a_tag_and_a_digest_is_pulled_by_the_digest(registry, tmp_path):
    server, access, _digest = registry
    write(tmp_path, {"pause.tar": lab_images.pause()})
    digest = server.push_index("pause", server.push_image(tmp_path / "pause.tar", "pause:1"))
    listed = {server.address: Registry(**access)}
    name = images.full_name(f"{server.address}/pause:since-moved@{digest}")
    images.pull(name, "amd64", listed, tmp_path / "pulled.tar")
    assert images.names_in(tmp_path / "pulled.tar") == [f"{server.address}/pause@{digest}"]
    with pytest.raises(SlipwayError, match="cannot be pulled"):
        images.pull(
            images.full_name(f"{server.address}/pause:1@sha256:{'0' * 64}"), "amd64", listed, tmp_path / "no.tar"
        )
