from dataclasses import replace
from datetime import timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.host.renewal import certificate, issuing
from ansible_collections.slipway.k8s.plugins.plugin_utils.report import status_table
from benchkit.surveys import Site
from unit.planning.sites import arguments, deployed, having, on_controller


def grants(plan):
    return {host: node["grant"] for host, node in plan.cluster_steps["cluster_access"].arguments["nodes"].items()}


def subjects(grant):
    return sorted(certificate.parse(pem).common_name for pem in grant["certificates"])


@pytest.fixture(scope="module")
def varied():
    site = Site.of(2, 1, expose_metrics=True, apiserver_args={"anonymous-auth": False})
    return site.add("e1", "etcd").add("lb1", "loadbalance").add("edge1", "worker", "edge").run()


def test_every_certificate_is_signed_on_its_host_or_is_in_a_grant_that_the_signers_honour(varied):
    plan = varied.plan()
    assert not plan.host_steps
    first = varied.plan(certificate_life="300d")
    for name, grant in grants(plan).items():
        spec = arguments(first, name, "renewal")
        held = varied.surveys[name].certificates
        ledger = varied.surveys[name].host.ledger
        own = {path for each in ledger.values() for path in each.files if path in held and each.name != "trust"}
        assert not spec["members"] or spec["identity"], "it could not take its turn"
        assert own <= set(spec["leaves"])
        assert set(subjects(grant)) <= {*issuing.NODE_SUBJECTS, issuing.ETCD_CLIENT, "e1"}
        assert spec["identity"] == "admin" or {held[path] for path in own} == set(grant["certificates"])


def test_a_nodes_proxy_needs_no_turn():
    assert not arguments(Site.of(2, 1, apiserver_args={"anonymous-auth": False}).plan(), "w1", "renewal")["members"]


@pytest.mark.parametrize("host", ["cp1", "w1"])
def test_a_grant_has_none_that_the_run_removes(host):
    site = deployed()
    before, after = (set(subjects(grants(plan)[host])) for plan in (site.plan(), site.plan(network_policy=False)))
    assert before - after == {"slipway:kube-router"}


def test_a_grant_has_none_that_the_run_replaces():
    site = deployed()
    site.put_file("w1", layout.key("routes"), "another")
    found = grants(site.plan())
    assert set(subjects(found["w2"])) - set(subjects(found["w1"])) == {"slipway:routes"}


def test_a_workers_join_touches_no_other_host():
    plan = deployed().add("w3", "worker").plan("join", nodes="w3")
    assert having(plan, "renewal") == list(grants(plan)) == ["w3"]


def test_a_delete_that_brings_an_earlier_cluster_the_service_also_brings_its_grants():
    site = deployed()
    assert "cluster_access" not in site.plan("delete", nodes="cp3").cluster_steps
    for name, survey in site.surveys.items():
        ledger = dict(survey.host.ledger)
        entry = ledger.pop("renewal")
        files = {path: each for path, each in survey.host.files.items() if path not in entry.files}
        units = {unit: each for unit, each in survey.host.units.items() if unit != entry.unit}
        site.change(name, host=replace(survey.host, ledger=ledger, files=files, units=units))
    plan = site.plan("delete", nodes="cp3")
    assert having(plan, "renewal") == list(grants(plan)) == ["cp1", "cp2", "w1", "w2"]


def test_switched_off_the_grants_end_and_a_dedicated_member_loses_its_way_to_the_api(varied):
    plan = varied.plan(renew_certificates=False)
    assert not any(grants(plan).values())
    assert layout.certificate("renewal") in " ".join(plan.host_steps["e1"]["renewal"].reasons)
    assert not varied.copy().run(renew_certificates=False).plan(renew_certificates=False).host_steps


@pytest.mark.parametrize(("renews", "days", "is_issued"), [(True, 300, False), (True, 340, True), (False, 300, True)])
def test_a_run_leaves_a_kubelet_time_to_ask_if_that_would_be_approved(renews, days, is_issued):
    site = deployed(1, 1, renew_certificates=renews)
    site.wait(timedelta(days=days))
    assert any("kubelet" in leaf["name"] for leaf in arguments(site.plan(), "w1", "credentials")["leaves"]) == is_issued


def test_status_shows_the_last_renewal_and_a_failure():
    site = deployed()
    site.change("w1", renewal={"renewed": 1_800_000_000, "failure": ""})
    site.change("w2", renewal={"renewed": 0, "failure": "No answer."})
    status = site.plan("status").status
    assert status["attention"] == ["w2: its certificates are not being renewed. No answer."]
    *_others, w1, w2 = status_table.table(status).splitlines()
    assert "2027-01-15" in w1
    assert "FAILING" in w2


def test_status_gives_only_the_version_of_kubernetes_as_that():
    status = deployed().plan("status").status
    versions = status["hosts"][-1]["versions"]
    assert versions["kube-router"] != versions["kubelet"]
    assert status_table.table(status).splitlines()[-1].split()[3] == versions["kubelet"]


@pytest.mark.parametrize(("days", "warns"), [(200, False), (250, True)])
def test_status_warns_of_the_administrators_file_in_good_time(days, warns):
    site = deployed()
    on_controller(site, admin_certificate=site.surveys["cp1"].certificates[layout.certificate("admin")])
    site.wait(timedelta(days=days))
    assert any("admin.conf" in each for each in site.plan("status").status["warnings"]) == warns
