"""Command lines, and the files that they name."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import flags
from ansible_collections.slipway.k8s.plugins.module_utils.components import control_plane, worker

SPEC = {"version": "1.34.3", "address": "192.0.2.1", "endpoint": "https://192.0.2.1:6443", "etcd_endpoints": ["e"]}
OWN_KEY = "/etc/kubernetes/pki/sa.pub"


def values(flag, variable="apiserver_args", **given):
    spec = control_plane.Spec(**SPEC, pod_cidr="10.244.0.0/16", service_cidr="10.96.0.0/16", **{variable: given})
    name = "kube-apiserver" if variable == "apiserver_args" else "kube-controller-manager"
    unit = next(each.unit for each in control_plane.components(spec) if each.name == name)
    return [word.partition("=")[2] for word in unit.commands[0] if word.startswith(f"--{flag}=")]


@pytest.mark.parametrize(
    ("flag", "value", "expected"),
    [
        ("enable-admission-plugins", "AlwaysPullImages", ["AlwaysPullImages,NodeRestriction"]),
        ("enable-admission-plugins", ["NodeRestriction", "A"], ["NodeRestriction,A"]),
        ("enable-admission-plugins", "", ["NodeRestriction"]),
        ("enable-admission-plugins", None, []),
        ("requestheader-allowed-names", "mine", ["mine,front-proxy-client"]),
        ("authorization-mode", ["Node", "Webhook"], ["Node,Webhook"]),
        ("service-account-issuer", ["B", "A"], ["B", "A"]),
        ("service-account-issuer", "A", ["A"]),
        ("service-account-key-file", "/old.pub", ["/old.pub", OWN_KEY]),
        ("service-account-key-file", [OWN_KEY, "/old.pub"], [OWN_KEY, "/old.pub"]),
        ("oidc-required-claim", {"b": 1, "a": "x"}, ["a=x", "b=1"]),
        ("tls-sni-cert-key", ["/a.crt,/a.key", "/b.crt,/b.key:b,c"], ["/a.crt,/a.key", "/b.crt,/b.key:b,c"]),
        ("tls-sni-cert-key", ["/a.crt", "/a.key"], ["/a.crt,/a.key"]),
    ],
)
def test_sets_merge_repeatable_flags_repeat_and_other_lists_replace(flag, value, expected):
    assert values(flag, **{flag: value}) == expected
    assert values(flag, **{"--" + flag.replace("-", "_"): value}) == expected


def test_one_of_slipways_items_can_be_turned_off():
    assert values("enable-admission-plugins", disable_admission_plugins="NodeRestriction") == []
    assert values("controllers", "controller_manager_args", controllers="-ttl") == ["-ttl,*,tokencleaner"]
    assert values("controllers", "controller_manager_args", controllers="*,-tokencleaner") == ["*,-tokencleaner"]


def test_a_default_gives_way_to_the_flag_that_excludes_it():
    assert values("authorization-mode", authorization_config="/etc/a.yaml") == []
    assert values("authorization-mode", authorization_config=None) == ["Node,RBAC"]


def test_the_operators_authorizers_replace_slipways_file():
    assert values("authorization-config") == [control_plane.AUTHORIZATION_CONFIG]
    assert values("authorization-config", authorization_mode=None) == [control_plane.AUTHORIZATION_CONFIG]
    assert values("authorization-mode") == []
    assert values("authorization-config", authorization_mode="Node,RBAC,Webhook") == []
    assert values("authorization-config", authorization_webhook_config_file="/etc/a.conf") == []


@pytest.mark.parametrize(
    ("program", "given", "paths"),
    [
        ("kube-apiserver", {"audit-log-path": "/log", "audit-policy-file": "etc//p", "oidc-ca-file": ""}, ["/etc/p"]),
        ("kube-apiserver", {"audit-policy-file": None}, []),
        ("kube-apiserver", {"tls-sni-cert-key": ["/a,/b:x,y", "/c, /d"]}, ["/a", "/b", "/c", "/d"]),
        ("etcd", {"auth-token": "jwt,pub-key=/a,priv-key=/b,sign-method=RS256"}, ["/a", "/b"]),
        ("etcd", {"auth-token": "simple"}, []),
        ("kubelet", {"resolv-conf": "/dev/null"}, []),
    ],
)
def test_only_what_is_read_is_named(program, given, paths):
    assert [each.path for each in flags.named(program, given)] == paths


def test_the_kubelets_configuration_names_files_too():
    config = {"tlsCertFile": "own.crt", "resolvConf": "/etc/r", "authentication": {"x509": {"clientCAFile": "/ca"}}}
    named = {each.path: each.watched for each in worker.named_by("kubelet", {}, config)}
    assert named == {"/var/lib/kubelet/own.crt": True, "/etc/r": False, "/ca": True}
    assert not worker.named_by("kubelet", {}, {"resolvConf": "/dev/null"})


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("kind: AdmissionConfiguration\nplugins:\n- path: a.yaml # mine\n# - path: /old\n", ["/etc/k/a.yaml"]),
        ('{"kind": "AuthorizationConfiguration", "x": {"kubeConfigFile": "/w.conf"}}', ["/w.conf"]),
        ("kind: AuthenticationConfiguration\nanonymous: {conditions: [{path: /livez}]}", []),
    ],
)
def test_a_configuration_names_further_files(tmp_path, text, paths):
    (tmp_path / "source").write_text(text)
    assert flags.referred(str(tmp_path / "source"), "/etc/k/config.yaml") == paths
