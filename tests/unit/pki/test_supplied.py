from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import certificates, supplied
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, NoEncryption, PrivateFormat

NOW = datetime(2026, 1, 1, tzinfo=UTC)
KEY = ec.generate_private_key(ec.SECP384R1())
IS_CA = x509.BasicConstraints(ca=True, path_length=0)
ONLY_SIGNS_DATA = x509.KeyUsage(True, *[False] * 8)


def pair(key=KEY, extensions=(IS_CA,), days=(-1, 900)):
    """An intermediate CA, as an operator's own tools make it."""
    start, end = (NOW + timedelta(days=each) for each in days)
    issuer, subject = (x509.Name.from_rfc4514_string(f"CN={name},O=Example") for name in ("root", "clusters"))
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), 1, start, end)
    for extension in extensions:
        builder = builder.add_extension(extension, critical=True)
    certificate = builder.sign(KEY, hashes.SHA256()).public_bytes(Encoding.PEM)
    return certificate, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


CERTIFICATE, KEY_PEM = pair()
LOCKED = KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"x"))
BAD = {
    "ca.key cannot be read": (CERTIFICATE, None),
    "ca.crt cannot be read": (None, KEY_PEM),
    "ca.crt is not a PEM certificate": (KEY_PEM, CERTIFICATE),
    "ca.crt holds 2 certificates": (CERTIFICATE * 2, KEY_PEM),
    "ca.crt is not a CA certificate": pair(extensions=()),
    "ca.crt may not sign certificates": pair(extensions=(IS_CA, ONLY_SIGNS_DATA)),
    "valid only from 2025-12-23 to 2025-12-31": pair(days=(-9, -1)),
    "valid only from 2026-01-02": pair(days=(1, 9)),
    "ca.key is not an unencrypted PEM key": (CERTIFICATE, LOCKED),
    "ca.key is not the key of .*ca.crt": (CERTIFICATE, pair(ec.generate_private_key(ec.SECP384R1()))[1]),
    "RSA or ECDSA": pair(ed25519.Ed25519PrivateKey.generate()),
    "2048 bits": pair(rsa.generate_private_key(65537, 1024)),
    "P-256": pair(ec.generate_private_key(ec.SECP256K1())),
}


def load(folder, certificate, key):
    for name, content in (("ca.crt", certificate), ("ca.key", key)):
        if content:
            (folder / name).write_bytes(content)
    return supplied.load(supplied.ca_sources(folder), NOW)


@pytest.mark.parametrize("key", [KEY, rsa.generate_private_key(65537, 2048)], ids=["ecdsa", "rsa"])
def test_a_good_ca_is_read_in_one_spelling_and_can_sign(tmp_path, key):
    certificate, modern = pair(key)
    traditional = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    contents = load(tmp_path, b"Bag Attributes\n" + certificate.replace(b"\n", b"\r\n"), traditional)
    assert contents == {layout.CA: certificate.decode(), layout.key("ca"): modern.decode()}
    leaf = certificates.Leaf("admin", "ca", "admin")
    pem, _ = certificates.issue(leaf, contents[layout.CA], contents[layout.key("ca")], NOW)
    assert certificates.why_reissue(leaf, pem, contents[layout.CA], NOW) is None


@pytest.mark.parametrize("message", BAD)
def test_a_bad_ca_is_refused(tmp_path, message):
    with pytest.raises(SlipwayError, match=message):
        load(tmp_path, *BAD[message])


def test_a_folder_without_any_ca_is_refused(tmp_path):
    with pytest.raises(SlipwayError, match=r"has none of ca\.crt, front-proxy-ca\.crt, etcd/ca\.crt"):
        supplied.ca_sources(tmp_path)


def test_an_external_etcd_may_have_chains_and_needs_no_ca_key(tmp_path):
    client, key = pair(extensions=())
    files = {
        layout.ETCD_CA: CERTIFICATE * 2,
        layout.certificate("apiserver-etcd-client"): client + CERTIFICATE,
        layout.key("apiserver-etcd-client"): key,
    }
    sources = {path: tmp_path / path.rpartition("/")[2] for path in files}
    for path, source in sources.items():
        source.write_bytes(files[path])
    assert supplied.load(sources, NOW) == {path: content.decode() for path, content in files.items()}
