"""The API server's documents, in the forms that people give them, and with the mistakes that they make."""

import json
import re

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.api_documents import Reader
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.controller_files import Locator
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import inventory

ISSUER = {"url": "https://sso.test/", "audiences": ["kubernetes"]}
NAMES = {"username": {"claim": "sub", "prefix": "oidc:"}}
RULES = {"rules": [{"level": "None", "users": ["zoë"]}, {"level": "Metadata"}]}
POLICY = yaml.safe_dump({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", **RULES}, allow_unicode=True)


def parse(name, value):
    return inventory.parse_variable(f"slipway_{name}", value)


def sso(names=NAMES, **issuer):
    return {"jwt": [{"issuer": {**ISSUER, **issuer}, "claimMappings": names}]}


def vault(password):
    return VaultLib([("default", VaultSecret(password))])


def reader(folder):
    return Reader(Locator([str(folder)]), vault(b"sesame").secrets)


def read(folder, content):
    (folder / "my policy.yaml").write_bytes(content)
    return reader(folder).document("audit_policy", parse("audit_policy", "my policy.yaml"))


@pytest.mark.parametrize("name", ["authentication", "audit_policy", "admission", "pod_security"])
@pytest.mark.parametrize("value", [False, "false", " False ", {}, "{}", []])
def test_each_is_undone_in_the_same_ways(name, value):
    assert parse(name, value) == {}


@pytest.mark.parametrize("value", [RULES, yaml.safe_load(POLICY), POLICY, "\ufeff" + POLICY, json.dumps(RULES)])
def test_a_map_or_its_text_with_or_without_its_header(value):
    assert parse("audit_policy", value) == RULES


@pytest.mark.parametrize(
    "content",
    [
        POLICY.replace("\n", "\r\n").encode("utf-8-sig"),
        POLICY.encode("utf-16"),
        f"# Ours\n---\n{POLICY}---\n".encode(),
        json.dumps(RULES, indent="\t").encode(),
        vault(b"sesame").encrypt(POLICY),
        b"\xef\xbb\xbf" + vault(b"sesame").encrypt(POLICY).replace(b"\n", b"\r\n"),
    ],
    ids=["windows", "powershell", "markers", "tabs", "vault", "vault-on-windows"],
)
def test_a_file_as_people_save_it(tmp_path, content):
    assert read(tmp_path, content) == RULES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"# Nothing yet\n", "it is empty; to do without, set the variable to false"),
        (b"{}", "rules is missing"),
        (f"{POLICY}---\n{POLICY}".encode(), "one document, not 2"),
        (b"rules: [{level: None}]\nrules: []\n", "line 2"),
        (b"rules:\n{% for x in y %}\n", "lookup('template'"),
        (vault(b"other").encrypt(POLICY), "no vault password of this run opens it"),
    ],
    ids=["empty", "bare", "two", "twice", "template", "vault"],
)
def test_a_file_that_cannot_be_meant_is_refused(tmp_path, content, cause):
    with pytest.raises(SlipwayError, match=f"my policy.yaml .*{re.escape(cause)}"):
        read(tmp_path, content)


def test_a_vault_is_refused_in_a_run_without_any_password(tmp_path):
    (tmp_path / "v").write_bytes(vault(b"sesame").encrypt(POLICY))
    with pytest.raises(SlipwayError, match="no vault password"):
        Reader(Locator([str(tmp_path)]), []).document("audit_policy", parse("audit_policy", "v"))


def test_a_missing_file_is_a_problem_and_never_switches_off(tmp_path):
    listed, problems = inventory.read({"a": set()}, {"a": {"slipway_admission": "gone.yaml"}}, []), []
    assert reader(tmp_path).filled(listed, problems).given == set()
    assert re.fullmatch(r"slipway_admission: /.*/gone.yaml is no file .*", *problems)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("authentication", True, "as a map, the path of its file, or false"),
        ("authentication", {"jwt": []}, "set the variable to false"),
        ("authentication", yaml.safe_load(POLICY), "of the kind AuthenticationConfiguration, not Policy"),
        ("authentication", sso(url="http://sso.test"), "at jwt[0].issuer.url, it must be an https:// URL"),
        ("authentication", sso(audience="x"), "'audience' is no field (the nearest is audiences)"),
        ("authentication", sso(audiences=[123]), "audiences[0], it must be text, so put it in quotes"),
        ("authentication", sso(audiences=["a", "b"]), "audienceMatchPolicy: MatchAny"),
        ("authentication", sso(certificateAuthority="/etc/ca.crt"), "the PEM text itself"),
        ("authentication", sso(certificateAuthority="-----BEGIN PRIVATE KEY"), "holds a private key"),
        ("authentication", sso({"username": {"claim": "sub"}}), "claim needs a prefix"),
        ("authentication", sso({**NAMES, "groups": {"claim": "g", "prefix": "system:"}}), "the cluster's own"),
        ("authentication", {"jwt": sso()["jwt"] * 2}, "two issuers have the url https://sso.test/"),
        ("authentication", {"anonymous": {"conditions": [{"path": "/livez"}]}}, "enabled is missing"),
        ("audit_policy", {"rules": [{"level": "None", "user": ["a"]}]}, "'user' is no field (the nearest is users)"),
        ("audit_policy", {"rules": [{"level": "All"}, {}]}, "RequestResponse; at rules[1], level is missing"),
        ("audit_policy", {**RULES, "apiVersion": "audit.k8s.io/v1beta1"}, "of audit.k8s.io/v1, not"),
        ("audit_policy", {"rules": [{"level": "None", "resources": [{"group": "apps/v1"}]}]}, "without a version"),
        ("admission", {"plugins": ["EventRateLimit"]}, "needs a configuration or a path"),
        ("admission", {"plugins": ["AlwaysDeny"]}, "refuses every change"),
        ("admission", {"plugins": ["Priority", {"name": "Priority"}]}, "Priority comes twice"),
        ("admission", {"plugins": [{"name": "A", "path": "/a", "configuration": {"b": 1}}]}, "both a path and"),
        ("admission", {"plugins": [{"name": "PodSecurity", "configuration": {"default": {}}}]}, "nearest is defaults"),
        ("pod_security", "strict", "not one of privileged, baseline, restricted"),
        ("pod_security", {"enforce-version": 1.3}, "put it in quotes"),
        ("pod_security", {"exemptions": {"namespaces": ["kube-*"]}}, "the whole name of one namespace"),
        ("pod_security", {"exemption": {}}, "the nearest is exemptions"),
    ],
)
def test_a_mistake_is_named_with_its_place(name, value, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        parse(name, value)


def test_an_issuers_url_and_an_empty_prefix_stay_as_they_are():
    given = sso({"username": {"claim": "email", "prefix": ""}})
    assert parse("authentication", given) == given


@pytest.mark.parametrize(
    "value",
    [
        " Baseline ",
        {"level": "baseline"},
        "enforce: baseline",
        {"kind": "PodSecurityConfiguration", "defaults": {"enforce": "baseline"}, "exemptions": {"usernames": []}},
    ],
)
def test_a_level_in_each_of_its_forms(value):
    assert parse("pod_security", value) == {"defaults": {"enforce": "baseline"}, "exemptions": {}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("rules:\n\t- level: None\n", "line 2 has a tab"),
        ("kind:\xa0Policy\nrules: []\n", "line 1 has a no-break space"),
    ],
)
def test_a_cause_that_an_editor_hides_is_named(tmp_path, content, cause):
    with pytest.raises(SlipwayError, match=cause):
        read(tmp_path, content.encode())


def test_groups_with_a_prefix_and_no_claim_are_refused():
    with pytest.raises(ValueError, match="a prefix needs a claim"):
        parse("authentication", sso({**NAMES, "groups": {"claim": None, "prefix": "oidc:"}}))
