import base64
from ipaddress import ip_address, ip_network

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.host.renewal import pkcs10
from ansible_collections.slipway.k8s.plugins.module_utils.host.renewal.kubelet_requests import SIGNER, objection
from ansible_collections.slipway.k8s.plugins.module_utils.kube.nodes import registration
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding

KEY = ec.generate_private_key(ec.SECP256R1())
NODES = {
    "n1": ["n1", "192.0.2.1"],
    "n2": ["n2", *registration._addresses({"address": "2001:DB8:0::2", "second_address": ""})],
}
NAME, ADDRESS = x509.DNSName("n1"), x509.IPAddress(ip_address("192.0.2.1"))


def pem(names=(NAME, ADDRESS), subject="CN=system:node:n1,O=system:nodes", extension=None, key=KEY):
    builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name.from_rfc4514_string(subject))
    if names:
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    if extension:
        builder = builder.add_extension(extension, critical=True)
    return builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)


def csr(request=None, **spec):
    usual = {
        "signerName": SIGNER,
        "username": "system:node:n1",
        "groups": ["system:nodes", "system:authenticated"],
        "usages": ["digital signature", "server auth"],
        "request": base64.b64encode(request or pem()).decode(),
    }
    return {"spec": {**usual, **spec}}


@pytest.mark.parametrize(
    "request_",
    [
        csr(),
        csr(pem([ADDRESS])),
        csr(
            pem(key=rsa.generate_private_key(65537, 2048)),
            usages=["key encipherment", "digital signature", "server auth"],
        ),
        csr(
            pem([x509.IPAddress(ip_address("2001:db8::2"))], "CN=system:node:n2,O=system:nodes"),
            username="system:node:n2",
        ),
    ],
)
def test_a_kubelets_own_request_passes(request_):
    assert objection(request_, NODES) is None


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        (csr(signerName="kubernetes.io/kube-apiserver-client"), "signer"),
        (csr(username="n1"), "not a node"),
        (csr(groups=["system:bootstrappers"]), "not a node"),
        (csr(username="system:node:n3"), "not among"),
        (csr(username="system:node:n2"), "subject"),
        (csr(usages=["digital signature", "server auth", "client auth"]), "usages"),
        (csr(usages=[]), "usages"),
        (csr(pem(subject="CN=system:node:n1,O=system:nodes,O=system:masters")), "subject"),
        (csr(pem(subject="CN=system:node:n1,O=system:nodes,OU=x")), "subject"),
        (csr(pem(subject="CN=system:node:n1+O=system:nodes")), "structure"),
        (csr(pem([])), "no alternative name"),
        (csr(pem([NAME, ADDRESS, x509.DNSName("kubernetes")])), "'kubernetes'"),
        (csr(pem([NAME, x509.IPAddress(ip_address("192.0.2.9"))])), "'192.0.2.9'"),
        (csr(pem([NAME, x509.DNSName("192.0.2.1")])), "'192.0.2.1'"),
        (csr(pem([NAME, x509.IPAddress(ip_network("192.0.2.1/32"))])), "address"),
        (csr(pem([NAME, x509.RFC822Name("a@example.com")])), "neither"),
        (csr(pem([NAME, x509.UniformResourceIdentifier("spiffe://x")])), "neither"),
        (csr(pem([NAME, x509.RegisteredID(x509.ObjectIdentifier("1.2.3"))])), "neither"),
        (csr(pem(extension=x509.BasicConstraints(ca=True, path_length=None))), "extension"),
        (csr(pem() + pem()), "single PEM"),
    ],
)
def test_anything_else_is_refused_with_the_cause(request_, cause):
    assert cause in objection(request_, NODES)


def test_der_must_be_whole_and_minimal():
    der = x509.load_pem_x509_csr(pem()).public_bytes(Encoding.DER)
    padded_length = b"\x30\x84" + (len(der) - 3).to_bytes(4, "big") + der[3:]
    for damaged in [*(der[:end] for end in range(1, len(der))), der + b"\0\0", padded_length, b"\x30\x80\0\0"]:
        text = base64.encodebytes(damaged)
        with pytest.raises(ValueError, match=r"DER|cut short|structure"):
            pkcs10.parse(b"-----BEGIN CERTIFICATE REQUEST-----\n" + text + b"-----END CERTIFICATE REQUEST-----\n")
