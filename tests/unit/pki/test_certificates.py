import base64
import json
import re
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import admin, authority
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki.certificates import Leaf, issue, new_ca, why_reissue
from cryptography import x509
from cryptography.hazmat.primitives import serialization

NOW = datetime(2026, 1, 1, tzinfo=UTC)
CA, CA_KEY = new_ca("kubernetes", NOW)
LEAF = Leaf("api", "ca", "api", ("b", "a"), ("server",), ("api.example", "*.example", "192.0.2.1", "2001:db8::1"))
PEM, KEY = issue(LEAF, CA, CA_KEY, NOW)


def load(pem):
    return x509.load_pem_x509_certificate(pem.encode())


def public_key(private_pem):
    return serialization.load_pem_private_key(private_pem.encode(), None).public_key()


def extension(pem, kind):
    return load(pem).extensions.get_extension_for_class(kind).value


@pytest.mark.parametrize(("pem", "days", "signs"), [(CA, 3650, True), (PEM, 365, False)], ids=["ca", "leaf"])
def test_life_and_the_right_to_sign(pem, days, signs):
    assert load(pem).not_valid_before_utc == NOW - timedelta(minutes=5)
    assert load(pem).not_valid_after_utc == NOW + timedelta(days=days)
    assert extension(pem, x509.BasicConstraints).ca is signs
    assert extension(pem, x509.KeyUsage).key_cert_sign is signs


def test_a_leaf_says_what_was_asked_for():
    assert [part.rfc4514_string() for part in load(PEM).subject] == ["O=b", "O=a", "CN=api"]
    assert load(PEM).public_key() == public_key(KEY)
    assert list(extension(PEM, x509.ExtendedKeyUsage)) == [x509.ExtendedKeyUsageOID.SERVER_AUTH]
    names = extension(PEM, x509.SubjectAlternativeName)
    assert names.get_values_for_type(x509.DNSName) == ["api.example", "*.example"]
    assert list(map(str, names.get_values_for_type(x509.IPAddress))) == ["192.0.2.1", "2001:db8::1"]


@pytest.mark.parametrize(
    ("days", "reason"),
    [
        (-1, "it is not valid yet"),
        (0, None),
        (243, None),
        (244, "it is in the last third of its life"),
        (365, "it has expired"),
    ],
)
def test_renewal_follows_the_certificates_age(days, reason):
    assert why_reissue(LEAF, PEM, CA, NOW + timedelta(days=days)) == reason


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"names": LEAF.names[::-1]}, None),
        ({"names": (*LEAF.names, "new.example")}, "its names have changed (new.example)"),
        ({"names": LEAF.names[1:]}, "its names have changed (api.example)"),
        ({"groups": ("a",)}, "its subject has changed"),
        ({"usages": ("server", "client")}, "its usages have changed"),
    ],
)
def test_drift_is_a_reason_to_reissue(change, reason):
    assert why_reissue(replace(LEAF, **change), PEM, CA, NOW) == reason


def test_a_missing_damaged_or_foreign_certificate_is_reissued():
    namesake, _ = new_ca("kubernetes", NOW)
    assert why_reissue(LEAF, None, CA, NOW) == "it is missing"
    assert why_reissue(LEAF, PEM[:200], CA, NOW) == "it is damaged"
    assert why_reissue(LEAF, PEM, namesake, NOW) == "it is not from this cluster's CA"


def test_a_node_name_may_be_longer_than_a_common_name():
    name = f"{'a' * 60}.example.com"
    leaf = Leaf("etcd/peer", "etcd/ca", name, names=(name,))
    pem, _ = issue(leaf, CA, CA_KEY, NOW)
    assert extension(pem, x509.SubjectAlternativeName).get_values_for_type(x509.DNSName) == [name]
    assert why_reissue(leaf, pem, CA, NOW) is None


def test_each_cluster_gets_secrets_of_its_own_and_keeps_those_supplied():
    own = {layout.CA: CA, layout.key("ca"): CA_KEY}
    first, second = authority.create(own, NOW), authority.create(own, NOW)
    assert sorted(first) == sorted(authority.paths(manages_etcd=True))
    assert dict(first.items() & second.items()) == {
        **own,
        authority.SIGNER: CA,
        layout.ROTATION: authority.rotation_mark(0, "idle"),
    }
    for name in ("front-proxy-ca", "etcd/ca"):
        assert load(first[layout.certificate(name)]).public_key() == public_key(first[layout.key(name)])
    account = serialization.load_pem_public_key(first[layout.SERVICE_ACCOUNT_PUBLIC_KEY].encode())
    assert account == public_key(first[layout.SERVICE_ACCOUNT_KEY])
    writer = json.loads(first[layout.ENCRYPTION_CONFIG])["resources"][0]["providers"][0]
    assert len(base64.b64decode(writer["secretbox"]["keys"][0]["secret"])) == 32


def test_an_external_etcd_has_no_ca_of_ours():
    assert set(authority.paths(True)) - set(authority.paths(False)) == {layout.ETCD_CA, layout.key("etcd/ca")}


def test_bootstrap_tokens_have_the_form_that_kubernetes_demands():
    tokens = {authority.new_bootstrap_token() for _ in range(20)}
    assert len(tokens) == 20
    assert all(re.fullmatch(r"[a-z0-9]{6}\.[a-z0-9]{16}", token) for token in tokens)


def test_the_kubeconfig_stands_alone_and_starts_at_the_first_server():
    credentials = admin.Login(CA, PEM, KEY)
    config = yaml.safe_load(admin.kubeconfig("no", [["no", "https://vip"], ["1.10", "https://a"]], credentials))
    assert config["current-context"] == "no"
    assert config["contexts"][1] == {"name": "1.10", "context": {"cluster": "1.10", "user": "no-admin"}}
    embedded = {**config["clusters"][0]["cluster"], **config["users"][0]["user"]}
    assert embedded.pop("server") == "https://vip"
    assert {name: base64.b64decode(data).decode() for name, data in embedded.items()} == {
        "certificate-authority-data": CA,
        "client-certificate-data": PEM,
        "client-key-data": KEY,
    }


def test_the_kubeconfig_is_private_even_where_it_replaces_a_readable_one(tmp_path):
    path = tmp_path / "new" / "admin.conf"
    admin.save(path, "old")
    path.chmod(0o644)
    admin.save(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == ("new", 0o600, 0o700)


def test_a_failed_save_leaves_no_key_behind(tmp_path):
    (tmp_path / "admin.conf").mkdir()
    with pytest.raises(IsADirectoryError):
        admin.save(tmp_path / "admin.conf", "key")
    assert [path.name for path in tmp_path.iterdir()] == ["admin.conf"]


def test_a_leaf_is_issued_as_it_comes_from_the_plan():
    pem, _key = issue(Leaf(**json.loads(json.dumps(asdict(LEAF)))), CA, CA_KEY, NOW)
    assert why_reissue(LEAF, pem, CA, NOW) is None


def test_another_ca_of_the_same_name_is_told_apart():
    namesake, _key = new_ca("kubernetes", NOW)
    assert why_reissue(LEAF, PEM, namesake, NOW) == "it is not from this cluster's CA"


def test_a_certificate_that_only_claims_the_cas_key_is_reissued():
    forged, _key = issue(LEAF, CA, new_ca("kubernetes", NOW)[1], NOW)
    assert extension(forged, x509.AuthorityKeyIdentifier) == extension(PEM, x509.AuthorityKeyIdentifier)
    assert [why_reissue(LEAF, pem, CA, NOW) for pem in (forged, PEM)] == ["it is not from this cluster's CA", None]
