"""A running cluster's Corefile as Slipway's variables."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.components.pieces import corefile as slipways
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.adoption.describing import corefile
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.adoption.describing.draft import Draft
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.inventory import Inventory
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.variables import ClusterSettings

KUBERNETES = (
    "kubernetes cluster.local in-addr.arpa ip6.arpa {\n pods insecure\n fallthrough in-addr.arpa ip6.arpa\n ttl 30\n}"
)
FORWARD = "forward . /etc/resolv.conf"


def described(*plugins, forward=FORWARD, kubernetes=KUBERNETES, blocks="", **files):
    usual = ["errors", "health {\n lameduck 5s\n}", "ready", kubernetes, "prometheus :9153", forward, "cache 30"]
    text = "\n".join([".:53 {", *usual, *plugins, "loop", "reload", "loadbalance", "}", blocks])
    draft = Draft(Inventory(ClusterSettings(), {}), {})
    upstreams = corefile.describe(draft, {"Corefile": text, **files})
    return draft, upstreams


def variables(*plugins, **options):
    draft, _upstreams = described(*plugins, **options)
    assert draft.obstacles == []
    found = [draft.value(f"dns_{name}") for name in ("zones", "hosts", "extra")]
    assert list(slipways.clashes(slipways.Content("cluster.local", [], *found, []), [])) == []
    return {name: wanted.value for name, wanted in draft.wanted.get("", {}).items()}


def test_the_usual_one_needs_nothing():
    draft, upstreams = described()
    assert (draft.wanted, draft.replaces, draft.obstacles, upstreams) == ({}, [], [], [])


def test_named_upstreams():
    assert described(forward="forward . 192.0.2.1:53 2001:db8::53")[1] == ["192.0.2.1", "2001:db8::53"]


@pytest.mark.parametrize("text", ["forward . 192.0.2.1:5353", "forward . tls://192.0.2.1 {\n    tls_servername a\n}"])
def test_another_forward_stays_as_it_is(text):
    assert variables(forward=text) == {"dns_extra": f"{text}\n"}


def test_a_plain_block_is_a_zone():
    blocks = "corp.example:53 lab.example {\r\n errors\r\n cache 30\r\n forward . 192.0.2.1\r\n reload\r\n}"
    servers = ["192.0.2.1:53"]
    assert variables(blocks=blocks) == {"dns_zones": {"corp.example": servers, "lab.example": servers}}


def test_another_block_loses_only_what_slipway_sets():
    found = variables(blocks="corp.example:53 {\n log\n prometheus :9153\n forward . 192.0.2.1\n}")
    assert found == {"dns_extra": "corp.example:53 {\n    log\n    forward . 192.0.2.1\n}\n"}


def test_hosts_from_the_text_and_from_the_configmap():
    plugin = "hosts /etc/coredns/hosts {\n 192.0.2.1 a.example b.example\n fallthrough\n}"
    names = variables(plugin, hosts="# ours\n192.0.2.2 a.example\n")["dns_hosts"]
    assert names == {"a.example": ["192.0.2.1", "192.0.2.2"], "b.example": ["192.0.2.1"]}


def test_hosts_that_end_the_search_stay_text():
    found = variables("hosts /etc/coredns/hosts example.org", hosts="192.0.2.2 a.example.org\n")
    assert found == {"dns_extra": "hosts /dev/null example.org {\n    192.0.2.2 a.example.org\n}\n"}


def test_templates_rewrites_and_snippets_stay_text():
    plugins = [
        'template IN A t.example {\n    answer "{{ .Name }} 60 IN A 192.0.2.1"\n}',
        "rewrite name a b",
        "import mine",
    ]
    extra = variables(*plugins, blocks="(mine) {\n log\n}")["dns_extra"]
    assert extra == "\n".join([*plugins, "(mine) {\n    log\n}\n"])


@pytest.mark.parametrize(
    ("plugin", "options", "said"),
    [
        ("file db.example example.org", {}, "the plugin file reads a file of its pods"),
        ("import custom/*.override", {}, "the plugin import reads a file of its pods"),
        ("hosts /etc/other", {}, "the plugin hosts reads a file of its pods"),
        ("bind 0.0.0.0", {}, "the plugin bind is one that Slipway sets itself"),
        ("log {$FORMAT}", {}, "from the environment"),
        ("log {", {}, "never closed"),
        ("log", {"kubernetes": KUBERNETES.replace("insecure", "verified")}, "without pods verified"),
        ("log", {"kubernetes": "kubernetes cluster.local old.local"}, "without old.local"),
        ("log", {"blocks": "corp.example:5300 {\n whoami\n}"}, "must be for plain DNS"),
    ],
)
def test_what_cannot_be_carried(plugin, options, said):
    draft, _upstreams = described(plugin, **options)
    ((_host, found),) = draft.obstacles
    assert said in found
    assert draft.wanted == {}
