"""The operator's zones, names and Corefile text, from the inventory to each CoreDNS."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.components import coredns
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import dns
from unit.planning.sites import SERVERS, arguments, deployed, having, order, refusal, refusals, restarts, rolled

OWN = {"dns_zones": {"corp.example": ["192.0.2.53"]}, "dns_hosts": {"git.example": "192.0.2.7"}, "dns_extra": "log"}
UNCHANGED = """.:5353 {
    errors
    health :8080 {
        lameduck 5s
    }
    ready :8181
    prometheus :9153
    kubernetes cluster.local in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
    forward . 192.0.2.53
    cache 30
    loadbalance
}
"""


def corefile(**settings):
    ranges = {"pod_cidr": "10.244.0.0/16", "service_cidr": "10.96.0.0/12"}
    return coredns.pod_corefile(coredns.Spec("pod", upstreams=["192.0.2.53"], image="coredns", **ranges, **settings))


def test_without_the_settings_the_corefile_is_that_of_earlier_releases():
    assert corefile() == UNCHANGED


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Corp.Example.: 192.0.2.1, 192.0.2.2:5353", {"corp.example": ["192.0.2.1:53", "192.0.2.2:5353"]}),
        ({"consul": ["2001:DB8::1", "[2001:db8::2]:8600"]}, {"consul": ["[2001:db8::1]:53", "[2001:db8::2]:8600"]}),
        ({"172.16.0.0/15": "192.0.2.1"}, {f"{n}.172.in-addr.arpa": ["192.0.2.1:53"] for n in (16, 17)}),
        ({"2001:db8::/32": "192.0.2.1"}, {"8.b.d.0.1.0.0.2.ip6.arpa": ["192.0.2.1:53"]}),
        *((off, {}) for off in (False, "false", [], {}, "{}")),
    ],
)
def test_zones_are_taken_as_they_are_typed(typed, meant):
    assert dns.ZONES.parse(typed) == meant


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("zones", {"corp.example": "ns1.corp.example"}, "the server 'ns1.corp.example' must be like"),
        ("zones", {"corp.example": "192.0.2.1:70000"}, "must be like"),
        ("zones", {"corp.example": "127.0.0.53"}, "an address that others can reach"),
        ("zones", {"corp.example": None}, "from 1 to 15 servers"),
        ("zones", {"a {\n}": "192.0.2.1"}, "must be a DNS name"),
        ("zones", {".": "192.0.2.1"}, "upstream servers"),
        ("zones", {"192.0.2.0/25": "192.0.2.1"}, "name 192.0.2.0/24"),
        ("zones", {"a.example": "192.0.2.1", "A.example.": "192.0.2.2"}, "listed twice"),
        ("zones", {"svc.cluster.local": "192.0.2.1"}, "the cluster's own"),
        ("zones", {"corp.example": "10.96.0.10"}, "would ask itself"),
        ("hosts", {"192.0.2.1": "git.example"}, "must be a DNS name"),
        ("hosts", {"git.example": "{$HOME}"}, "must have an IP address"),
        ("hosts", {"db.cluster.local": "192.0.2.1"}, "the cluster's own"),
        ("extra", ["log"], "Corefile text"),
        ("extra", "log\n}\n.:53 {\n whoami", "stray }"),
        ("extra", "cache {\n success 5", "never closed"),
        ("extra", 'template IN A {\n answer "a\n}', 'stray "'),
        ("extra", "reload 10s", "before it has been tried"),
        ("extra", "(all) {\n reload\n}\nimport all", "before it has been tried"),
        ("extra", "a.example {\n bind 0.0.0.0\n}", "Slipway sets that itself"),
        ("extra", "a.example:54 {\n whoami\n}", "no port or with 53"),
        ("extra", ".:53 {\n log\n}", "without a block around them"),
        ("extra", "local. {\n whoami\n}", "would hide cluster.local"),
        ("extra", "a.example {\n forward . 10.96.0.10\n}", "would ask itself"),
    ],
)
def test_a_bad_value_is_refused_with_its_variable(variable, value, words):
    problem = refusal(deployed(), **{f"dns_{variable}": value})
    assert f"slipway_dns_{variable}" in problem and words in problem


def test_all_clashes_come_in_one_message():
    site = deployed()
    problems = refusals(
        site,
        dns_zones={"a.example": f"{site.address('cp2')}:1053"},
        dns_hosts={"www.a.example": "192.0.2.1"},
        dns_extra="a.example {\n whoami\n}\nhosts",
        coredns_args={"conf": "/etc/mine"},
    )
    for words in ("would ask itself", "Keep one.", "Move it there", "the plugin hosts", "a Corefile of your own"):
        assert any(words in problem for problem in problems), words


def test_the_operators_plugin_replaces_its_namesake_and_a_narrow_forward_comes_first():
    text = corefile(extra="cache 5\nforward a.example 192.0.2.1")
    assert "cache 30" not in text and text.index("forward a.example") < text.index("forward . 192.0.2.53")
    assert "192.0.2.53" not in corefile(extra="forward . 192.0.2.1")


def test_a_plugins_own_reload_and_a_quoted_word_stay_as_they_are():
    own = 'file db a.example {\n reload 5s\n}\ntemplate IN TXT {\n answer "one\n# two }"\n}'
    assert all(part in corefile(extra=own) for part in ("reload 5s", '"one\n# two }"'))


@pytest.mark.parametrize(
    ("zone", "overlaps"), [("10.0.0.0/8", True), ("10.100.3.0/24", True), ("local", True), ("10.1.0.0/16", False)]
)
def test_only_a_zone_that_meets_the_clusters_names_watches_the_api(zone, overlaps):
    assert corefile(zones={zone: "192.0.2.1"}).count("kubernetes cluster.local") == 1 + overlaps


def test_on_hosts_only_coredns_restarts_and_one_at_a_time():
    plan = deployed().plan(**OWN)
    assert rolled(plan, "coredns") == SERVERS
    assert restarts(plan) == {host: {"coredns"} for host in SERVERS}


def test_an_edge_node_gets_them_too():
    site = deployed().run(**OWN)
    assert arguments(site.plan("convert", nodes="w1"), "w1", "edge_dns")["zones"] == {"corp.example": ["192.0.2.53:53"]}


def test_pods_settings_are_remembered_only_once_the_pods_have_them():
    plan = deployed(dns_mode="pod").plan(**OWN)
    assert having(plan, "dns_settings") == SERVERS
    assert order(plan).index("dns") < order(plan).index("dns_settings")


@pytest.mark.parametrize("mode", ["binary", "pod"])
def test_unset_they_stay_and_off_they_go(mode):
    site = deployed(dns_mode=mode).run(**OWN)
    unset = site.plan()
    assert not unset.host_steps and unset.cluster_steps["dns"].arguments["extra"] == "log"
    assert len([warning for warning in unset.warnings if "slipway_dns_" in warning]) == 3
    site.run(**dict.fromkeys(OWN, False))
    after = site.plan()
    assert not after.host_steps and not after.cluster_steps["dns"].arguments["zones"]


@pytest.mark.parametrize(("before", "after"), [("binary", "pod"), ("pod", "binary")])
def test_they_outlast_a_change_of_mode(before, after):
    site = deployed(dns_mode=before).run(**OWN)
    site.variables["dns_mode"] = after
    plan = site.run().plan()
    assert not plan.host_steps and plan.cluster.settings.dns_mode == after and plan.cluster.settings.dns_extra == "log"


def test_an_edge_node_that_missed_their_removal_does_not_bring_them_back_to_the_pods():
    site = deployed(dns_mode="pod").add("e1", "yurt_edge").run(dns_extra="log")
    site.unreachable = {"e1"}
    site.run(dns_extra=False)
    site.unreachable = set()
    assert "slipway_dns_extra is not set, and its last change is not finished" in refusal(site)
    assert not site.run(dns_extra=False).plan().host_steps


@pytest.mark.parametrize(("before", "after"), [("", "log"), ("log", False), ("log", "whoami")])
def test_the_pods_change_only_in_a_run_that_can_remember_it(before, after):
    site = deployed(dns_mode="pod").run(dns_extra=before)
    limited = site.plan(limit=["w1"], dns_extra=after)
    joining = site.copy().add("w3", "worker").plan("join", nodes="w3", dns_extra=after)
    for plan in (limited, joining):
        assert plan.cluster_steps["dns"].arguments["extra"] == before
        assert any("cp1, cp2, cp3" in warning for warning in plan.warnings)
    assert site.plan(limit=["cp1"], dns_extra=after).cluster_steps["dns"].arguments["extra"] == (after or "")


@pytest.mark.parametrize("text", ["log\ncache 5", "a.example {\n whoami\n}"])
def test_text_is_taken_as_an_editor_on_windows_saves_it(text):
    saved = "\ufeff" + text.replace("\n", "\r\n") + "\r\n"
    assert corefile(extra=dns.EXTRA.parse(saved)) == corefile(extra=saved) == corefile(extra=text)


def test_the_pods_port_reaches_the_pods_and_the_guards_and_stays_when_unset():
    site = deployed(dns_mode="pod")
    plan = site.plan(dns_port="53")
    assert arguments(plan, "w1", "worker")["dns_pod_port"] == 53 and restarts(plan)["w1"] == {"node-guard"}
    unset = site.apply(plan).plan()
    assert not unset.host_steps and unset.cluster_steps["dns"].arguments["port"] == 53
    assert "slipway_dns_port" in refusal(site, dns_port=8080)
