from unit.planning.sites import deployed, refusal


def test_a_hub_is_refused_on_a_kernel_that_cannot_keep_its_ports_closed():
    site = deployed()
    site.change_facts("w1", kernel_version=[5, 10])
    site.change_facts("w2", kernel_version=[5, 14])
    assert "w1: it runs Linux 5.10" in refusal(site, "convert", nodes="w1")
    assert "yurthub" in site.plan("convert", nodes="w2").host_steps["w2"]


def test_a_node_on_such_a_kernel_can_still_be_reverted():
    site = deployed()
    site.apply(site.plan("convert", nodes="w1"))
    site.change_facts("w1", kernel_version=[5, 10])
    assert "retire_yurthub" in site.plan("revert", nodes="w1").host_steps["w1"]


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
