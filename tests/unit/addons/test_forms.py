"""The forms of an entry, and their order."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.objects import ORIGIN
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import tools
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons import forms, order
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.catalogue.expanding import Catalogue
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.reading import read_addons
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.sources import Sources

SHOP = {"chart": "shop", "repo": "https://charts.example.test", "version": "1.0.0"}
DIGEST = f"sha256:{'a' * 64}"


def manifest(of, **more):
    return {"definition": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": of}}, **more}


@pytest.fixture
def sources(tmp_path, monkeypatch):
    """With a bundle that has no program."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    lacking = tools.Tools(tools.chosen({}, {}), folder=str(tmp_path))
    unasked = dict.fromkeys(("kubernetes_version", "vaulted"), lambda: pytest.fail("only a chart needs this"))
    return Sources(tmp_path.joinpath, None, lacking, tmp_path / "scratch", **unasked)


@pytest.fixture
def faults(sources):
    def read(*entries):
        with pytest.raises(SlipwayError) as caught:
            read_addons(list(entries), sources)
        return str(caught.value).split("\n- ")[1:]

    return read


def test_manifests_alone_are_read_as_ever_and_need_no_program(sources, tmp_path):
    (tmp_path / "a.yml").write_text("apiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n")
    entries = ["a.yml", manifest("b", namespace="a", wait=False), {"src": "a.yml", "definition": None}]
    origins = [body[ORIGIN] for body in read_addons(entries, sources).objects]
    assert origins == [{"entry": 1, "file": 2}, {"entry": 2, "file": 3}]
    assert [path.name for path in tmp_path.iterdir()] == ["a.yml"]


@pytest.mark.parametrize(
    ("given", "repo", "version", "digest"),
    [
        (
            {**SHOP, "repo": " https://a.test/stable/ ", "version": "v1.2.3-rc.1"},
            "https://a.test/stable",
            "v1.2.3-rc.1",
            "",
        ),
        ({"chart": "oci://a.test:5000/x/y/shop/", "version": 3}, "oci://a.test:5000/x/y", "3", ""),
        ({"chart": "oci://a.test/shop:1.0.0_b"}, "oci://a.test", "1.0.0+b", ""),
        ({"chart": f"oci://a.test/shop:1.0.0@{DIGEST}"}, "oci://a.test", "1.0.0", DIGEST),
        ({"chart": "x/shop", "repo": "oci://a.test", "version": "1.0.0"}, "oci://a.test/x", "1.0.0", ""),
    ],
)
def test_a_remote_chart(given, repo, version, digest):
    form = forms.parse(given)
    assert (form.name, form.content.namespace) == ("shop", "default")
    assert form.content.source == forms.Remote(repo, "shop", version, digest)


def test_options_as_a_survey_types_them():
    given = {"wait": "no", "take_over": "True", "timeout": "15m", "after": "a, b", "values": "a.yml", "name": 7}
    form = forms.parse({**SHOP, **given, "namespace": "", "checksum": None, "images": "a:1 b:2"})
    assert (form.name, form.after, form.images) == ("7", ("a", "b"), ("a:1", "b:2"))
    chart = form.content
    assert (chart.wait, chart.take_over, chart.timeout, chart.values) == (False, True, 900, ["a.yml"])


def test_a_login_leaves_the_url():
    source = forms.parse({**SHOP, "repo": "https://me:p%40ss@a.test/x"}).content.source
    assert (source.repo, source.access.username, source.access.password) == ("https://a.test/x", "me", "p@ss")
    assert "ss" not in f"{source}{source!r}".replace("access", "")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({**SHOP, "version": None}, "give the chart's 'version'"),
        ({**SHOP, "version": 1.1}, "YAML reads 1.10 as 1.1"),
        ({**SHOP, "version": "^1.0"}, "not a range"),
        ({"chart": "oci://a.test/shop:latest"}, "not a range"),
        ({"chart": "oci://a.test/shop:1.0.0", "version": "2.0.0"}, "the chart's tag is 1.0.0"),
        ({**SHOP, "repo": "bitnami"}, "must be an https://, http:// or oci:// URL"),
        ({**SHOP, "repo": "https://me:hunter2/x@a.test"}, "percent-encoded"),
        ({**SHOP, "repo": "https://a.test?token=hunter2"}, "without a query"),
        ({**SHOP, "chart": "bitnami/shop"}, "bare name"),
        ({**SHOP, "chart": "--help"}, "bare name"),
        ({**SHOP, "chart": "oci://a.test/shop"}, "leave 'repo' out"),
        ({**SHOP, "name": "Shop"}, "Helm takes no release named 'Shop'"),
        ({**SHOP, "name": "a" * 54}, "at most 53"),
        ({**SHOP, "namespace": "a_b"}, "'namespace' is not valid"),
        ({**SHOP, "password": "hunter2"}, "both 'username' and 'password'"),
        ({**SHOP, "username": "me", "password": 7}, "text in quotes"),
        ({**SHOP, "values": "key: hunter2"}, "from_yaml"),
        ({**SHOP, "values": [7]}, "a map, or a list of files"),
        ({**SHOP, "vaules": {}}, "unknown option vaules; did you mean 'values'?"),
        ({**SHOP, "checksum": "md5:0"}, "64 hexadecimal"),
        ({**SHOP, "wait": "maybe"}, "true or false"),
        ({**SHOP, "src": "a.yml"}, "both 'chart' and 'src'"),
        ({"chart": "./shop", "username": "me"}, "there is no 'repo'"),
        ({"chart": " "}, "'chart' is empty"),
        ({"charts": "shop", "repo": "x"}, "did you mean 'chart'?"),
        ({"kustomisation": "a"}, "did you mean 'kustomization'?"),
        ({"kustomization": "a", "vars": {}}, "unknown option vars"),
        ({"kustomization": ["a"]}, "it must be text"),
        ({"name": "a"}, "give one of"),
        ({"src": "a.yml", "name": "a b"}, "one word"),
        ({"src": "a.yml", "after": [{"name": "a"}]}, "'after' is not valid"),
        ("oci://a.test/shop", "give a chart as a map"),
    ],
)
def test_a_faulty_entry(given, words):
    with pytest.raises(SlipwayError) as caught:
        forms.parse(given)
    assert words in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_after_may_name_a_later_entry(sources):
    addons = read_addons([manifest("a", after=["c", "b"]), manifest("b", name="b"), manifest("c", name="c")], sources)
    assert [(each.label, each.after) for each in addons.entries] == [("entry 1", (2, 3)), ("b", ()), ("c", ())]


def test_faults_of_order(faults):
    assert faults(manifest("a", name="store"), manifest("b", after="stor")) == [
        "entry 2: 'after' has stor, but no entry has that name; did you mean store?"
    ]
    assert faults(manifest("a", name="a", after="a")) == ["'after' goes in a circle: a after a"]
    circle = [manifest(name, name=name, after=after) for name, after in ("ab", "bc", "ca")]
    assert faults(*circle) == ["'after' goes in a circle: a after b after c after a"]
    assert faults(manifest("a", name="a"), manifest("b", name="a")) == [
        "a: 2 entries have this name; give each a 'name' of its own"
    ]


def test_charts_share_a_name_only_across_namespaces():
    entries = {1: order.Named("db", "db", namespace="a"), 2: order.Named("db", "db", namespace="b")}
    entries[3] = order.Named("entry 3", "", ("db",))
    assert (list(order.faults(entries)), order.resolved(entries)[3]) == ([], (1, 2))
    assert list(order.faults({**entries, 4: entries[1]}))


def test_a_faulty_entry_is_not_also_blamed_on_those_that_follow_it(faults):
    assert len(faults({**SHOP, "version": None}, manifest("a", after="shop"))) == 1
    assert len(faults({"chart": "./shop"}, manifest("a", after="shop"))) == 1


def test_an_entry_that_stands_for_several_keeps_its_number(sources, faults, monkeypatch):
    both = [manifest("a"), manifest("b")]
    monkeypatch.setattr(Catalogue, "expand", lambda _self, entry: both if entry == "both" else [entry])
    assert [body[ORIGIN]["entry"] for body in read_addons(["both", manifest("c")], sources).objects] == [1, 2, 3]
    assert faults("both", {"src": 7}) == ["entry 2: 'src' must be one path or URL"]


def test_a_chart_or_a_kustomization_in_a_manifests_place_is_told_its_form(faults, tmp_path):
    kustomization = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization"
    for name, text in {"a/Chart.yaml": "name: a", "b/kustomization.yaml": kustomization}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    forms_told = [fault.rpartition(" as ")[2] for fault in faults("a", "a-1.0.0.tgz", "b")]
    assert forms_told == ["{chart: PATH}", "{chart: PATH}", "{kustomization: PATH}"]


def test_a_missing_program_is_said_once(faults):
    helm, kustomize = faults(SHOP, {**SHOP, "name": "till"}, {"kustomization": "a"})
    assert helm.startswith("shop, till: helm 4.2.4 is needed, but ")
    assert "get.helm.sh/helm-v4.2.4-linux-" in helm
    assert "with slipway_kustomize_version" in kustomize


def test_which_version_of_a_program():
    held = {"helm": ["4.9.0", "4.10.0"], "kustomize": ["5.7.1"]}
    assert tools.chosen({"helm": "", "kustomize": "5.8.0"}, held) == {"helm": "4.10.0", "kustomize": "5.8.0"}
    with pytest.raises(SlipwayError, match=r"slipway_helm_version is 3\.19\.0, but Slipway needs 4\."):
        tools.Tools({"helm": "3.19.0"}).program("helm")
