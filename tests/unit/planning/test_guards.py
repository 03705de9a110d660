import copy

from unit.planning.sites import deployed, refusal


def test_a_hub_is_refused_on_a_kernel_that_cannot_keep_its_ports_closed():
    site = deployed()
    site.change_facts("w1", kernel_version=[5, 10])
    site.change_facts("w2", kernel_version=[5, 14])
    assert "w1: it runs Linux 5.10" in refusal(site, "convert", nodes="w1")
    assert "yurthub" in site.plan("convert", nodes="w2").host_steps["w2"]


def test_a_converted_node_on_such_a_kernel_holds_nothing_up():
    site = deployed()
    site.apply(site.plan("convert", nodes="w1"))
    site.change_facts("w1", kernel_version=[5, 10])
    assert not site.plan().host_steps


def test_a_hubs_port_that_its_ledger_lacks_is_no_conflict_but_a_strangers_is():
    site = deployed()
    site.apply(site.plan("convert", nodes="w1"))
    entry = site.surveys["w1"].host.ledger["yurthub"]
    entry.ports = [port for port in entry.ports if port["number"] != 10268]
    listener = {"protocol": "tcp", "address": "169.254.2.1", "port": 10268}
    site.change_facts("w1", listeners=[{**listener, "program": "yurthub"}])
    assert not site.plan().host_steps
    site.change_facts("w1", listeners=[{**listener, "program": "nc"}])
    assert "needs port 10268/tcp, but nc listens" in refusal(site)


def test_dns_is_not_closed_to_a_node_on_another_subnet_that_is_left_out():
    site = deployed()
    site.surveys = copy.deepcopy(site.surveys)
    for survey in site.surveys.values():
        for name in ("dns-guard", "node-guard"):
            survey.host.ledger.pop(name, None)
            survey.host.units.pop(f"slipway-{name}", None)
    assert "coredns" in site.plan(limit=["cp1"]).host_steps["cp1"]
    site.nodes["w1"] = "203.0.113.9"
    assert "w1 may reach it from an address" in refusal(site, limit=["cp1"])
