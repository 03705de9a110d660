import gzip
import hashlib
import json
import threading
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer

import jinja2
import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.objects import ORIGIN
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs import manifests
from ansible_collections.slipway.k8s.plugins.plugin_utils.manifest_text import parse
from harness.manifests import objects_of

SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"


def manifest(name):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n"


def names(objects):
    return [each["metadata"]["name"] for each in objects]


@pytest.fixture
def load(tmp_path):
    def render(text, variables):
        return jinja2.Template(text, undefined=jinja2.StrictUndefined).render(variables)

    def load(*entries, **files):
        for name, content in files.items():
            (tmp_path / name.replace("_", ".")).write_bytes(content if isinstance(content, bytes) else content.encode())
        return objects_of(list(entries), locate=tmp_path.joinpath, render=render)

    return load


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        content = b"<!DOCTYPE html>" if self.path == "/page" else manifest("web").encode()
        self.send_response(404 if self.path.startswith("/missing") else 200)
        if self.path == "/zipped":
            content = gzip.compress(content)
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(content) + (self.path == "/short")))
        self.end_headers()
        self.wfile.write(content)


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Site) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_folder_is_read_in_order_and_only_templates_are_rendered(load):
    files = {
        "b_yml_j2": manifest("{{ who }}"),
        "a_YAML": manifest("'{{ who }}'"),
        "c_json": json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "c"}}, indent="\t"),
        "_hidden_yml": "{",
        "README_md": "{",
    }
    assert names(load({"src": ".", "vars": {"who": "b"}}, **files)) == ["{{ who }}", "b", "c"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_editors_save_them(load, encoding, newline):
    text = f"---\n---\n{manifest('a')}data:\n  k: |\n    é\n---\n# nothing\n---\n".replace("\n", newline)
    assert [each["data"] for each in load("a.yml", a_yml=text.encode(encoding))] == [{"k": "é\n"}]


def test_scalars_mean_what_they_mean_to_kubectl():
    text = "{a: 2024-01-01, b: =, c: 22:22, d: 0644, e: yes, f: '1', 80: ~, g: 1e3, h: !!str 1, i: 1.5}"
    values = ["2024-01-01", "=", "22:22", 420, True, "1", None, 1000, "1", 1.5]
    assert parse(text.encode()) == [(1, dict(zip([*"abcdef", "80", *"ghi"], values, strict=True)))]


def test_anchors_and_merges():
    assert parse(b"a: &x {k: 1, l: 2}\nb: {k: 3, <<: *x}")[0][1]["b"] == {"k": 3, "l": 2}


def test_options_reach_the_objects(load):
    inline = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "namespace": "own"}, "on": date(2024, 1, 2)}
    file, pod = load(
        {"src": "a.yml", "namespace": "ns", "wait": "false", "checksum": ""},
        {"definition": inline, "namespace": "ns"},
        a_yml=manifest("a"),
    )
    assert file["metadata"] == {"name": "a", "namespace": "ns", "annotations": {"slipway.k8s/wait": "false"}}
    assert pod == {**inline, "on": "2024-01-02", ORIGIN: {"entry": 2, "file": 3}}


def test_an_identical_duplicate_counts_once(load):
    assert names(load("a.yml", {"definition": manifest("a")}, a_yml=manifest("a"))) == ["a"]


BOMB = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no object"),
        ("just words", "line 1: this is not a Kubernetes object"),
        (manifest("a") + "---\nkind: Pod\n", "line 6: apiVersion is missing"),
        (manifest("a") + manifest("b"), "line 7: a key is repeated"),
        (f"{manifest('a')}---\n{manifest('a')}data: {{}}\n", "line 6: ConfigMap a is defined differently in"),
        (manifest("{{ who }}"), "template: true"),
        (manifest("a") + "data: {port: 80}", "port in data is not a string"),
        (b"a: b\nc: \xe9", "line 2: this is not UTF-8"),
        ("a: &a [*a]", "no complete anchor"),
        pytest.param(BOMB, "aliases expand", id="bomb"),
        pytest.param("[" * 5000, "nest(ed|ing)", id="deep"),
        (SECRET + "data: {k: hunter2!}", "not base64"),
        (SECRET + "stringData:\n  k: *hunter2", "line 5"),
        (SECRET + "stringData:\n  k: !hunter2", "line 5"),
        (SECRET + "stringData:\n  k: hunter2: x", "line 5: bad syntax"),
    ],
)
def test_bad_files_are_named_and_never_quoted(load, content, cause):
    with pytest.raises(SlipwayError, match=rf"a\.yml: .*{cause}") as caught:
        load("a.yml", a_yml=content)
    assert "hunter2" not in str(caught.value)


def test_every_bad_entry_is_named_at_once(load):
    entries = ["gone.yml", 7, {"src": "a", "nmespace": "x"}, {"src": "a", "wait": "soon"}, "t.j2", "ftp://127.0.0.1/a"]
    with pytest.raises(SlipwayError) as caught:
        load(*entries, t_j2=SECRET + "{{ password }}")
    causes = ["no such file", "entry 2", "nmespace", "'wait' must be", "'password' is undefined", "only http"]
    for line, cause in zip(str(caught.value).splitlines()[1:], causes, strict=True):
        assert cause in line


@pytest.mark.parametrize("path", ["/a.yml", "/zipped"])
def test_a_download_with_its_checksum(load, site, path):
    digest = hashlib.sha256(manifest("web").encode()).hexdigest()
    assert names(load({"src": site + path, "checksum": f"sha256:{digest.upper()}"})) == ["web"]


@pytest.mark.parametrize(
    ("path", "cause"),
    [("/missing?token=hunter2", "HTTP 404"), ("/short", "cut short"), ("/page", "SHA-256 is")],
)
def test_bad_downloads(load, site, path, cause):
    with pytest.raises(SlipwayError, match=cause) as caught:
        load({"src": site + path, "checksum": "0" * 64})
    assert "hunter2" not in str(caught.value)


def test_a_web_page_is_no_manifest(load, site):
    with pytest.raises(SlipwayError, match="web page"):
        load(site + "/page")


def test_an_oversized_download(load, site, monkeypatch):
    monkeypatch.setattr(manifests, "MAX_BYTES", 10)
    with pytest.raises(SlipwayError, match="larger than"):
        load(site + "/a.yml")
