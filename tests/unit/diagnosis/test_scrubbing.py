"""What `diagnose` hides, what it leaves, and how long that takes."""

import base64
import json
import time
from urllib.parse import quote

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.components.pieces import registries
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.diagnosis import secret_values
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.diagnosis.scrubbing import Known, scrub, with_remains
from ansible_collections.slipway.k8s.plugins.plugin_utils.diagnosis import secret_inputs
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from harness import secrecy

NONE = Known([])
KEY = (
    ec.derive_private_key(7**80, ec.SECP256R1())
    .private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    .decode()
)


def coded(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    "text",
    [
        "proxyconnect http://robot:hush@proxy:3128 failed",
        "pulling https://robot:a/b@hush@registry.example/v2/",
        "GET https://blobs.example/x?X-Amz-Signature=hush&y=1",
        "--join-token=hush",
        "--db-password hush",
        'FLAG: --client-secret="one hush"',
        r'msg="config {\"Password\":\"one hush\"}"',
        "passphrase: one hush",
        "password  = hush",
        "token: \t hush",
        "AWS_SECRET_ACCESS_KEY=hush",
        "Authorization: Basic hush",
        "with Bearer hush",
        "token is eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ4In0.hush",
        "joined with abcdef.0123456789abhush",
        "lab : PWD=/ ; USER=root ; COMMAND=/usr/bin/upload hush",
        'I1231 03:00:00.0 1 request.go:1] Request Body: {"word":"hush"}',
        'I1231 03:00:00.0 1 type.go:1] "Response Body" body=<\n\t{"word":\n\t"hush"}\n >',
        '\t"word": "hush"\n >',
        "00000010  68 75 73 68 0a 00 00 00  00 00 00 00 00 00 00 00  |hush............|",
        '{"ts":1,"msg":"Response Body","body":"hush"}',
        r'{"level":"warn","msg":"apply request took too long","request":"put:<key:\"/a\" value:\"hush\" >"}',
        r'{"level":"debug","msg":"request stats","request content":"key:\"/a\" value:\"hush\""}',
        'err="container &Container{Name:a,Env:[]EnvVar{EnvVar{Name:A,Value:hush,},}"',
        '"Unhandled Error" err=<\n\tcontainer &Container{Name:a,Command:[sh -c\n\techo hush\n >',
        '"Probe failed" probeType="Readiness" output="hush"',
        '"Probe failed" probeType="Readiness" output=<\n\thush\n >',
        "Readiness probe failed: hush",
        'exec.go:64] Exec probe response: "hush"',
        r'{"level":"debug","msg":"applyEntryNormal","raftReq":"txn:<request_put:<key:\"/a\" value:\"k8s hush\" >>"}',
        'URI="/api/v1/namespaces/a/pods/b/exec?command=login&command=hush"',
        'Apply failed: {"kind":"Secret","stringData":{"word":"hush"}}',
        "pass\x1b[0mword=hush",
    ],
)
def test_a_secret_is_hidden_by_its_form(text):
    assert "hush" not in scrub(text, NONE)
    assert scrub(f"{text}\nthe next line", NONE).endswith("\nthe next line")


@pytest.mark.parametrize(
    "text",
    [
        "--token-auth-file=/etc/tokens.csv --authorization-mode=Node,RBAC --enable-bootstrap-token-auth=true",
        "pulled https://registry.example:5000/v2/a@sha256:" + "0123456789abcdef" * 4,
        "/var/lib/kubelet/pods/3f1c2a9e-0000-4000-8000-000000000000/volumes/kubernetes.io~projected",
        "-A KUBE-SERVICES -d 10.96.0.1/32 -j KUBE-SVC-NPX46M4PTMTKRN6Y",
        "the gates StructuredAuthenticationConfigurationEgressSelector and CSIVolumeHealthCheckByCSI",
        'Liveness probe failed: Get "http://10.244.0.2:8080/": connection refused',
        r'"Probe failed" output="Get \"http://10.244.0.2:8080/\": connection refused"',
        'msg="RunPodSandbox for &PodSandboxMetadata{Name:a,Attempt:0,} failed, error" error="no network"',
        "Liveness probe failed: command timed out",
        'Readiness probe failed: timeout: failed to connect service "10.244.0.2:80" within 1s',
        "repository does not exist or may require authorization: server message: insufficient_scope",
        "open /etc/passwd: no such file or directory",
        "Readiness probe failed: HTTP probe failed with statuscode: 503",
        '"Failed to sync" err=<\n\texit status 4: no chain\n >',
        "panic: boom\ngo.etcd.io/bbolt.(*DB).Open()\n\tgo.etcd.io/bbolt@v1.3.11/db.go:12 +0x1f",
        '"Unable to authenticate the request" err="invalid bearer token"',
    ],
)
def test_what_a_reader_needs_stays(text):
    assert scrub(text, NONE) == text


@pytest.mark.parametrize(
    "spell",
    [str, json.dumps, coded, lambda key: key.partition("\n")[2], lambda key: " and ".join(key.splitlines()[1:-1])],
)
def test_a_key_that_nobody_knows_is_hidden(spell):
    assert secrecy.found_in({"log": spell(KEY)}, {"key": KEY})
    assert secrecy.found_in({"log": scrub(f"it says {spell(KEY)}", NONE)}, {"key": KEY}) == []


def test_a_key_without_an_end_does_not_take_the_rest_of_the_log():
    assert scrub(KEY[:100] + "\nthe service has ended", NONE).split() == ["(hidden)", "the", "service", "has", "ended"]


@pytest.mark.parametrize(
    "spell", [str, json.dumps, coded, quote, lambda text: coded(f"me:{text}"), lambda text: text[:32]]
)
def test_a_known_value_is_hidden_however_it_is_spelled(spell):
    value = 'correct "horse" battery staple, and then some'
    shown = scrub(f"before {spell(value)} after", Known([value]))
    assert shown.startswith("before ")
    assert shown.endswith(" after")
    assert len(shown) < len('before bWU6"(hidden)"Q== after')


@pytest.mark.parametrize("before", ["bad token: ", "value ", "with Bearer "])
@pytest.mark.parametrize(
    "value", ["correct horse battery staple", "Xk9fP2mQ7vL4nR8sT1wY6zB3_kq-Zr!pw", "a_b-" + KEY[40:80]]
)
def test_the_controller_hides_what_a_hosts_patterns_have_left_of_a_value(before, value):
    of_host = scrub(f"{before}{value} is wrong", NONE)
    assert Known(with_remains([value])).hide(of_host).replace("(hidden)", "") == f"{before} is wrong"


def test_a_configuration_in_a_secret_does_not_hide_the_clusters_names():
    config = "job: kube-controller-manager\ntargets: [ k8s-node01:9100 ]\non: [node-role.kubernetes.io/edge]"
    body = {"kind": "Secret", "stringData": {"config": f"{config}\nkey: s3cr3tword", "namespace": "kube-system"}}
    known = Known(with_remains(secret_values.of_secrets([body])), ["k8s-node01"])
    text = "k8s-node01: kube-controller-manager in kube-system lacks node-role.kubernetes.io/edge"
    assert scrub(f"{text} s3cr3tword", known) == f"{text} (hidden)"


def test_values_that_overlap_are_both_hidden():
    assert Known(["abcdef", "defghi", "abc"]).hide("abcdefghi, abc, defghi") == "(hidden), abc, (hidden)"


@pytest.mark.parametrize(
    "unit",
    ["a", "A", "eyJ", "://", "://a:", "\\", 'token="', 'token=\\"', "token", "-----BEGIN ", "-----BEGIN PRIVATE KEY",
     "&a", "&Pod", "abcdef.", "probe failed", "00000000  ", "\n", "\t", "\ta.go", "\x1b[", "token ", "token= "],
)  # fmt: skip
def test_the_time_is_linear(unit):
    known = Known("a" * length + "b" for length in range(4, 300))
    started = time.process_time()
    text = unit * (100_000 // len(unit))
    scrub(f"\t{text}\n{text}", known)
    list(secret_values.within(text))
    assert time.process_time() - started < 8


def test_a_hosts_own_files_give_their_secrets(tmp_path, monkeypatch):
    contents = {
        "sa.key": KEY,
        "logins.toml": registries.logins("2.1.0", {"registry.example": ("robot", 'regi"stry pass')}),
        "proxy.env": registries.environment({"HTTP_PROXY": "http://robot:pro%2Fxy@proxy.example:3128"}),
        "encryption.yaml": json.dumps({"keys": [{"name": "key1", "secret": "c2hvcnQga2V5"}]}, indent=1),
        "passphrase": "open sesame",
    }
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(secret_values, "KEYS", (f"{tmp_path}/*.key",))
    monkeypatch.setattr(secret_values, "SETTINGS", (f"{tmp_path}/*.yaml",))
    monkeypatch.setattr(secret_values, "LOGINS", (f"{tmp_path}/*.toml", f"{tmp_path}/*.env"))
    monkeypatch.setattr(secret_values.backup_schedule, "PASSPHRASE", f"{tmp_path}/passphrase")
    known = Known(secret_values.on_host())
    for secret in (KEY.splitlines()[3], 'regi"stry pass', "pro/xy", "c2hvcnQga2V5", "open sesame"):
        assert known.hide(secret) == "(hidden)"
    assert known.hide(plain := f"robot at proxy.example, {layout.CA}") == plain


def test_a_secret_gives_its_values_and_their_parts_but_no_common_name():
    data = {"url": "postgres://app:s3cr3tword@db/app", "csv": "t0k3nt0k3n,admin,1", "short": "true"}
    account = {"namespace": coded("kube-system"), "token": coded("the-long-token")}
    bodies = [
        {"kind": "Secret", "data": {key: coded(value) for key, value in data.items()}},
        {"kind": "Secret", "type": "kubernetes.io/service-account-token", "data": account},
        {"kind": "ConfigMap", "data": {"a": coded("not secret")}},
    ]
    values = set(secret_values.of_secrets(bodies))
    assert values == {data["url"], "s3cr3tword", data["csv"], "t0k3nt0k3n", "the-long-token"}


def test_variables_give_their_secrets_even_if_they_are_not_valid():
    values = {
        "slipway_backup_passphrase": 12345678,
        "slipway_http_proxy": "http://robot:one1@proxy.example:port",
        "slipway_registries": {"not a host": {"password": "two2", 7: "x"}},
        "slipway_addons": [{"chart": "gone", "values": {"auth": {"apiKey": "three3"}, "replicas": 1234}}],
        "slipway_backup_passphrase_typo": "four4",
        "ansible_become_password": "five5",
        "slipway_cluster_name": "shop",
    }
    assert set(secret_inputs.of_variables(values)) == {"12345678", "one1", "two2", "three3", "four4", "five5"}
