"""Authentication, the audit policy, admission and Pod Security in a plan."""

import json
import re
from pathlib import Path

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.components import control_plane
from ansible_collections.slipway.k8s.plugins.module_utils.components.pieces import api_documents
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.model import identities
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.specs import host_specs
from benchkit.surveys import Site
from unit.planning.sites import SERVERS, deployed, having, refusal, restarts, rolled

URL, OTHER = "https://sso.test", "https://other.test"
ENTRY = {"issuer": {"url": URL, "audiences": ["k"]}, "claimMappings": {"username": {"claim": "sub", "prefix": ""}}}
ALL = {
    "authentication": {"jwt": [ENTRY]},
    "audit_policy": {"rules": [{"level": "Metadata"}]},
    "admission": {"plugins": ["AlwaysPullImages"]},
    "pod_security": "baseline",
}


def server(site, **variables):
    """Its documents by path, and its command line."""
    plan = site.plan(**variables)
    slices = host_specs.slices(plan.cluster, plan.hosts["cp1"], site.controller)
    (found,) = (each for part in slices for each in part.components if each.name == "kube-apiserver")
    return {file.path: json.loads(file.content) for file in found.files}, found.unit.commands[0]


def pod_security(**variables):
    plugins = server(Site.of(1, 0), **variables)[0].get(layout.ADMISSION_CONFIG, {"plugins": []})["plugins"]
    return next((each["configuration"] for each in plugins if each["name"] == "PodSecurity"), None)


@pytest.mark.parametrize("name", ALL)
def test_each_rolls_the_api_servers_alone_stays_when_unset_and_is_undone(name):
    site, own = deployed(), {name: ALL[name]}
    before, plan = server(site), site.plan(**own)
    assert restarts(plan) == {host: {"kube-apiserver"} for host in SERVERS}
    assert rolled(plan, "control_plane") == SERVERS
    assert not site.run(**own).plan(**own).host_steps
    assert not site.plan().host_steps
    assert any(f"slipway_{name} is not set" in warning for warning in site.plan().warnings)
    assert server(site, **{name: False}) == before
    assert not site.run(**{name: False}).plan().host_steps


def test_the_operators_own_plugin_is_still_not_dropped_in_silence():
    site = Site.of(1, 0).run(**ALL, apiserver_args={"enable-admission-plugins": "DenyServiceExternalIPs"})
    assert "runs with your --enable-admission-plugins, but slipway_apiserver_args is not set" in refusal(site)


@pytest.mark.parametrize(("version", "api"), [("1.33.4", "v1beta1"), ("1.34.3", "v1")])
@pytest.mark.parametrize("given", ["v1", "v1alpha1"])
def test_the_header_is_that_of_the_servers_version(version, api, given):
    document = {"apiVersion": f"apiserver.config.k8s.io/{given}", "jwt": [ENTRY]}
    files, _words = server(Site.of(1, 0), authentication=document, kubernetes_version=version)
    assert files[layout.AUTHENTICATION_CONFIG]["apiVersion"] == f"apiserver.config.k8s.io/{api}"


def test_every_name_that_slipway_certifies_for_the_api_is_reserved():
    names = {name for leaf in identities.CLIENTS if leaf.issuer == "ca" for name in (leaf.common_name, *leaf.groups)}
    assert {name for name in names if not name.startswith(api_documents.RESERVED_PREFIXES)} <= {
        *api_documents.RESERVED_USERS
    }


def test_pod_security_joins_the_operators_plugins_and_all_are_enabled():
    files, words = server(Site.of(1, 0), **ALL, apiserver_args={"enable-admission-plugins": "Priority"})
    assert [each["name"] for each in files[layout.ADMISSION_CONFIG]["plugins"]] == ["AlwaysPullImages", "PodSecurity"]
    assert "--enable-admission-plugins=Priority,NodeRestriction,AlwaysPullImages,PodSecurity" in words
    assert files[control_plane.AUDIT_POLICY]["rules"] == [{"level": "Metadata"}]


def test_slipways_own_namespaces_are_exempt():
    found = pod_security(network="flannel", pod_security={"level": "restricted", "exemptions": {"namespaces": ["a"]}})
    assert found["exemptions"] == {"namespaces": ["a", "kube-flannel", "kube-system"]}
    assert found["defaults"] == dict.fromkeys(("enforce", "warn", "audit"), "restricted")


@pytest.mark.parametrize(
    ("variables", "level"),
    [
        ({}, None),
        ({"pod_security": {"warn": "restricted"}}, "privileged"),
        ({"hardening": "cis"}, "restricted"),
        ({"hardening": "cis", "pod_security": {"exemptions": {"namespaces": ["a"]}}}, "restricted"),
        ({"hardening": "cis", "pod_security": "baseline"}, "baseline"),
        ({"hardening": "cis", "pod_security": "privileged"}, None),
    ],
)
def test_the_level_that_is_enforced(variables, level):
    found = pod_security(**variables)
    assert (found and found["defaults"]["enforce"]) == level


@pytest.mark.parametrize(
    ("name", "flags", "cause"),
    [
        ("authentication", {"oidc_issuer_url": URL}, "does not start with --oidc-issuer-url"),
        ("authentication", {"authentication-config": None}, "would override slipway_authentication"),
        ("authentication", {"service-account-issuer": [OTHER, URL]}, "the issuer of the cluster's own tokens"),
        ("audit_policy", {"audit-policy-file": "/etc/mine"}, "would override slipway_audit_policy"),
        ("admission", {"admission-control-config-file": "/etc/mine"}, "would override slipway_admission"),
        ("admission", {"disable-admission-plugins": "Priority,AlwaysPullImages"}, "leaves it off"),
        ("admission", {"enable-admission-plugins": None}, "leaves it off"),
        ("pod_security", {"admission-control-config-file": "/etc/mine"}, "Give that file in slipway_admission"),
        ("pod_security", {"admission-control": "NodeRestriction"}, "needs the plugin PodSecurity"),
    ],
)
def test_a_flag_works_alone_and_is_refused_beside_its_variable(name, flags, cause):
    site = Site.of(1, 0)
    site.put_file("cp1", "/etc/mine", "")
    assert site.plan(apiserver_args=flags).host_steps
    assert cause in refusal(site, apiserver_args=flags, **{name: ALL[name]})


def test_what_else_cannot_go_together():
    site, flag = Site.of(1, 0), {"anonymous-auth": False}
    assert site.plan(apiserver_args=flag, authentication=ALL["authentication"]).host_steps
    assert "Keep one of them" in refusal(site, apiserver_args=flag, authentication={"anonymous": {"enabled": False}})
    theirs = {"plugins": [{"name": "PodSecurity", "configuration": {"defaults": {"enforce": "baseline"}}}]}
    assert "both configure Pod Security" in refusal(site, admission=theirs, pod_security="baseline")
    assert any("does not exempt kube-system" in each for each in site.plan(admission=theirs).warnings)
    assert "The nearest is AlwaysPullImages" in refusal(site, admission={"plugins": ["AlwaysPullImage"]})
    assert site.plan(admission={"plugins": ["SomethingNew"]}, kubernetes_version="1.36.7").host_steps
    assert "no admission plugin" in refusal(site, admission={"plugins": ["SomethingNew"]}, kubernetes_version="1.34.3")


@pytest.mark.parametrize(
    ("plugin", "path"),
    [
        ({"name": "EventRateLimit", "path": "limits.yaml"}, "/etc/kubernetes/limits.yaml"),
        ({"name": "ImagePolicyWebhook", "configuration": {"imagePolicy": {"kubeConfigFile": "/etc/k"}}}, "/etc/k"),
    ],
)
def test_a_file_that_a_plugin_names_must_be_there_and_its_change_rolls(plugin, path):
    site, admission = Site.of(1, 0).run(), {"plugins": [plugin]}
    assert f"cp1: slipway_admission names {path}, which is not on the host" in refusal(site, admission=admission)
    site.put_file("cp1", path, "one")
    assert not site.run(admission=admission).plan().host_steps
    site.put_file("cp1", path, "two")
    assert restarts(site.plan()) == {"cp1": {"kube-apiserver"}}


def test_a_file_of_the_kept_document_must_be_on_a_joining_host_and_stay_on_the_others():
    site, path = Site.of(1, 0).run(), "/etc/kubernetes/limits.yaml"
    files = [{"dest": path, "content": "one"}]
    site.run(admission={"plugins": [{"name": "EventRateLimit", "path": path}]}, files=files)
    assert f"cp1: slipway_admission names {path}, which has left slipway_files" in refusal(site, files=[])
    site.add("cp2", "control_plane")
    assert f"cp2: slipway_admission names {path}, which is not on the host" in refusal(site, "join", nodes="cp2")
    assert "cp2" in site.plan("join", nodes="cp2", files=files).host_steps
    site.put_file("cp2", path, "one")
    assert "cp2" in site.plan("join", nodes="cp2").host_steps


@pytest.mark.parametrize("own", [{}, {"path": "/etc/mine"}, {"configuration": {"defaults": {"enforce": "baseline"}}}])
@pytest.mark.parametrize("level", [{"pod_security": "restricted"}, {"hardening": "cis"}])
@pytest.mark.parametrize("is_kept", [False, True])
def test_a_plugin_entry_does_not_replace_a_level(own, level, is_kept):
    site = Site.of(1, 0).run(**level)
    site.put_file("cp1", "/etc/mine", "")
    problem = refusal(site, admission={"plugins": [{"name": "PodSecurity", **own}]}, **({} if is_kept else level))
    assert "PodSecurity in slipway_admission" in problem and f"slipway_{next(iter(level))}" in problem


def test_a_plugin_entry_may_agree_with_hardening():
    theirs = {"plugins": [{"name": "PodSecurity", "configuration": {"defaults": {"enforce": "restricted"}}}]}
    assert pod_security(admission=theirs, hardening="cis")["defaults"] == {"enforce": "restricted"}


@pytest.mark.parametrize(
    ("anonymous", "closes"),
    [
        ({"enabled": False}, True),
        ({"enabled": True, "conditions": [{"path": "/livez"}]}, True),
        ({"enabled": True, "conditions": [{"path": "/readyz"}]}, False),
    ],
)
def test_the_proxies_get_a_certificate_only_if_their_check_is_closed(anonymous, closes):
    site, document = deployed(), {"anonymous": anonymous}
    assert bool(having(site.plan(authentication=document), "local_proxy")) == closes
    site.unreachable.add("w1")
    if closes:
        assert "once slipway_authentication can turn anonymous requests off" in refusal(site, authentication=document)


@pytest.mark.parametrize(
    ("running", "wanted", "is_refused"),
    [
        ({}, {URL: "no route"}, False),
        ({URL: "no route"}, {URL: "no route"}, False),
        ({OTHER: ""}, {OTHER: "", URL: "no route"}, False),
        ({OTHER: ""}, {URL: "no route"}, True),
        ({OTHER: "", URL: ""}, {OTHER: "", URL: "no route"}, True),
    ],
)
def test_an_issuer_out_of_reach_is_refused_only_if_logins_would_end(running, wanted, is_refused):
    site = deployed()
    site.change("cp2", issuers={"running": running, "wanted": wanted})
    said = [refusal(site, **ALL)] if is_refused else site.plan(**ALL).warnings
    assert any(re.match(f"cp2: .*{URL}.*: no route", each) for each in said)


@pytest.mark.parametrize(
    ("first", "warns"),
    [
        ({"resources": [{"resources": ["secrets"]}]}, False),
        ({"resources": [{"group": ""}]}, False),
        ({"resources": [{"resources": ["secrets"]}], "verbs": ["get"]}, True),
        ({"resources": [{"group": "apps"}]}, True),
        ({"nonResourceURLs": ["*"]}, True),
    ],
)
def test_a_policy_that_would_log_secrets_is_warned_of(first, warns):
    plan = deployed().plan(audit_policy={"rules": [{"level": "Metadata", **first}, {"level": "Request"}]})
    assert any("rules[1] writes the content of Secrets" in each for each in plan.warnings) == warns


def test_the_manuals_recipes_are_taken_without_a_warning():
    page = (Path(__file__).parents[3] / "docs/access.md").read_text()
    blocks = re.findall(r"(?s)```yaml\n(.*?)```", re.sub(r".*lookup\('file'.*\n", "", page))
    assert len(blocks) == 6
    for recipe in map(yaml.safe_load, blocks):
        plan = deployed().plan(**{name.removeprefix("slipway_"): value for name, value in recipe.items()})
        assert having(plan, "control_plane") == SERVERS
        assert plan.warnings == deployed().plan().warnings
