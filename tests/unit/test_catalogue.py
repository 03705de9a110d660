"""From `{catalogue: NAME}` to a chart and manifests. The integration tests have upstream's real files."""

import re
from pathlib import Path

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import source_folders, tools
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons import forms
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.catalogue import offer
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.catalogue.expanding import Catalogue
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.reading import read_addons
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.sources import Sources

MANUAL = (Path(__file__).parents[2] / "docs/catalogue.md").read_text()
METALLB = {"catalogue": "metallb", "pool": "192.0.2.240/28"}


@pytest.fixture
def sources(tmp_path, monkeypatch):
    def fetch(_store, source, folder):
        folder.mkdir()
        (folder / "Chart.yaml").write_text(f"name: {source.folder}\nversion: v0.0.0\n")
        return folder.with_suffix(".tar.gz")

    monkeypatch.setattr(source_folders, "fetch", fetch)
    return Sources(Path, None, tools.Tools({}), tmp_path / "run")


@pytest.fixture
def expand(sources):
    def run(*entries):
        catalogue = Catalogue(entries, sources)
        return {part["name"]: part for entry in entries for part in catalogue.expand(entry)}

    return run


@pytest.mark.parametrize("name", offer.names())
def test_each_file_gives_sound_entries_and_is_in_the_manual(expand, sources, name):
    offered = offer.load(name)
    kinds = {
        key: forms.parse(part).kind
        for key, part in expand(METALLB if name == "metallb" else {"catalogue": name}).items()
    }
    assert kinds.pop(name) == "chart" and set(kinds.values()) <= {"manifest"}
    assert set(sources.taken) == {source.location for source in offered.sources.values()}
    assert all(re.fullmatch("[0-9a-f]{64}", source.sha256) for source in offered.sources.values())
    for other, part in offered.follows.items():
        assert part in {**offer.load(other).before, **offer.load(other).afterwards}
    section = MANUAL.partition(f"\n## {name}\n")[2].partition("\n## ")[0]
    assert re.findall(r"(?m)^\| `(\w+)` \|", section) == list(offered.options)
    assert all(source.tag.rpartition("-")[2].removeprefix("v") in MANUAL for source in offered.sources.values())


def test_no_two_sources_share_a_place_in_a_bundle():
    places = [source.location for name in offer.names() for source in offer.load(name).sources.values()]
    assert len(places) == len(set(places))


def test_adding_one_takes_one_file(expand, tmp_path, monkeypatch):
    source = {"repository": "makers/shop", "tag": "v1", "folder": "chart", "sha256": "0" * 64}
    chart = {"namespace": "shop", "values": {"tills": "{{ options.tills }}"}}
    data = {"sources": {"chart": source}, "options": {"tills": {"kind": "count", "default": 1}}, "chart": chart}
    (tmp_path / "shop.yml").write_text(yaml.safe_dump(data))
    monkeypatch.setattr(offer, "FOLDER", tmp_path)
    assert expand({"catalogue": "shop", "tills": "3"})["shop"]["values"] == [{"tills": 3}]


def test_other_entries_stay_as_they_are(sources):
    entries = ["a.yml", {"src": "b.yml", "after": 3}, {"chart": "c", "after": {"not": "a list"}}, METALLB]
    catalogue = Catalogue(entries, sources)
    assert [catalogue.expand(entries[at]) for at in (0, 2)] == [[entries[0]], [entries[2]]]
    assert forms.parse(catalogue.expand(entries[1])[0]) == forms.parse(entries[1])


def test_what_follows_an_entry_follows_all_of_it_under_its_own_name(expand):
    parts = expand({"src": "shop.yml", "name": "shop", "after": "lb, other"}, {**METALLB, "name": "lb"})
    assert parts["shop"]["after"] == ["lb", "other", "lb/pool"]
    assert (parts["lb"]["after"], parts["lb/pool"]["after"]) == ([], ["lb"])


def test_the_gateway_has_node_ports_until_there_is_a_pool(expand):
    alone, wired = (expand({"catalogue": "gateway"}, *more)["gateway"] for more in ([], [METALLB]))
    assert (alone["values"][0]["service"]["spec"]["type"], alone["after"]) == ("NodePort", ["gateway/api"])
    assert alone["values"][0]["ports"]["web"] == {"nodePort": 30080}
    assert wired["values"][0]["service"]["spec"]["type"] == "LoadBalancer"
    assert (wired["values"][0]["ports"]["web"], wired["after"]) == ({}, ["metallb/pool", "gateway/api"])


def test_cert_manager_awaits_only_the_gateways_kinds_so_the_gateway_may_follow_it(expand):
    assert "config" not in expand({"catalogue": "cert-manager"})["cert-manager"]["values"][0]
    parts = expand({"catalogue": "cert-manager"}, {"catalogue": "gateway", "after": "cert-manager"})
    assert parts["cert-manager"]["values"][0]["config"] == {"gatewayAPI": {"enabled": True}}
    assert parts["cert-manager"]["after"] == ["gateway/api"] and "after" not in parts["gateway/api"]


def test_a_chart_gets_the_version_that_upstream_gives_it_on_release(expand):
    chart = Path(expand({"catalogue": "cert-manager"})["cert-manager"]["chart"])
    tag = offer.load("cert-manager").sources["chart"].tag
    assert yaml.safe_load((chart / "Chart.yaml").read_text()).items() >= {"version": tag, "appVersion": tag}.items()


@pytest.mark.parametrize(
    ("given", "layers"), [({"a": 1}, [{"a": 1}]), ("a.yml", ["a.yml"]), (["a.yml", {}], ["a.yml", {}])]
)
def test_the_operators_values_come_last(expand, given, layers):
    part = expand({"catalogue": "local-storage", "values": given, "images": "a:1", "take_over": "yes"})["local-storage"]
    assert (part["values"][1:], part["images"][1:], forms.parse(part).content.take_over) == (layers, ["a:1"], True)


def test_options_are_taken_as_people_type_them_and_stay_text(expand):
    parts = expand(
        {"catalogue": " Local-Storage ", "path": "/srv/{{ 6 * 7 }}/", "default": "No", "class": None},
        {"catalogue": "cert-manager", "dns01_servers": "192.0.2.1, 2001:db8::1 [2001:db8::2]:5353 ns.example.org"},
    )
    storage = parts["local-storage"]["values"][0]
    assert storage["nodePathMap"][0]["paths"] == ["/srv/{{ 6 * 7 }}"]
    assert (storage["storageClass"]["defaultClass"], storage["storageClass"]["name"]) == (False, "local-path")
    servers = parts["cert-manager"]["values"][0]["dns01RecursiveNameservers"]
    assert servers == "192.0.2.1:53,[2001:db8::1]:53,[2001:db8::2]:5353,ns.example.org:53"


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"catalogue": "metric-server"}, "entry 1: the catalogue has no 'metric-server'; did you mean metrics-server?"),
        ({"catalogue": "../offers/gateway"}, "the catalogue has no '../offers/gateway'"),
        ({"catalogue": None}, "it has cert-manager, gateway, local-storage, metallb, metrics-server"),
        ({"catalogue": ["gateway", "metallb"]}, "give each name an entry of its own"),
        ({"catalog": "gateway"}, "did you mean 'catalogue'?"),
        ({"catalogue": "metallb"}, "metallb: it needs 'pool'"),
        ({"catalogue": "metallb", "pools": "192.0.2.1"}, "unknown option pools; did you mean pool?"),
        ({"catalogue": "metallb", "pool": "192.0.2.9-20"}, "a range such as 192.0.2.240-192.0.2.250"),
        ({"catalogue": "gateway", "version": "1.0.0"}, "unknown option version; the options are service, "),
        ({"catalogue": "gateway", "service": "host"}, "one of load-balancer, node-port"),
        ({"catalogue": "gateway", "replicas": 0, "name": "door"}, "door: its replicas is wrong"),
        ({"catalogue": "gateway", "after": {"a": 1}}, "its after is wrong"),
        ({"catalogue": "local-storage", "path": "/"}, "a folder's full path"),
        ({"catalogue": "local-storage", "path": "data"}, "a folder's full path"),
    ],
)
def test_a_faulty_entry_is_named(sources, entry, words):
    with pytest.raises(SlipwayError, match=re.escape(words)):
        read_addons([entry], sources)


def test_an_entry_cannot_be_listed_twice(expand):
    with pytest.raises(SlipwayError, match="listed twice"):
        expand(METALLB, {**METALLB, "name": "second"})
