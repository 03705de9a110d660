import base64
from ipaddress import ip_address

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.host.renewal import hub_requests, kubelet_requests
from ansible_collections.slipway.k8s.plugins.module_utils.kube.edge import edge_marks
from ansible_collections.slipway.k8s.plugins.module_utils.kube.edge.edge_marks import AUTONOMY, EDGE_LABEL, POOL_LABEL
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding

KEY = ec.generate_private_key(ec.SECP256R1())
HUB = "CN=system:node:n1,O=openyurt:yurthub,O=system:nodes"


def csr(subject=HUB, names=(), **spec):
    builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name.from_rfc4514_string(subject))
    if names:
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    request = base64.b64encode(builder.sign(KEY, hashes.SHA256()).public_bytes(Encoding.PEM)).decode()
    return {"spec": {"request": request, "usages": ["digital signature", "client auth"], **spec}}


def test_a_hubs_request_names_its_node():
    assert hub_requests.client_of(csr()) == "n1"


@pytest.mark.parametrize(
    "request_",
    [
        csr("CN=system:node:n1,O=system:nodes"),
        csr(f"{HUB},O=system:masters"),
        csr(f"CN=system:node:n2,{HUB}"),
        csr(HUB.replace("system:node:n1", "admin")),
        csr(HUB.replace("CN=", "L=")),
        csr(names=[x509.DNSName("kubernetes")]),
        csr(names=[x509.IPAddress(ip_address("192.0.2.1"))]),
        csr(request="not base64"),
    ],
)
def test_any_other_request_is_not_a_hubs(request_):
    assert hub_requests.client_of(request_) is None


@pytest.mark.parametrize(
    ("user", "token_id", "passes"),
    [
        ("system:node:n1", None, True),
        ("system:bootstrap:abcdef", "abcdef", True),
        ("system:node:n2", "abcdef", False),
        ("system:bootstrap:zzzzzz", "abcdef", False),
        ("system:bootstrap:", "", False),
        ("system:bootstrap:None", None, False),
    ],
)
def test_only_the_node_or_the_holder_of_its_token_may_ask(user, token_id, passes):
    assert (hub_requests.client_objection(csr(username=user), "n1", token_id) is None) == passes


def test_a_client_certificate_cannot_serve():
    request = csr(username="system:node:n1", usages=["client auth", "server auth"])
    assert "usages" in hub_requests.client_objection(request, "n1", None)


@pytest.mark.parametrize(
    ("own", "asked", "passes"),
    [("192.0.2.1", "192.0.2.1", True), ("192.0.2.1", "192.0.2.2", False), ("2001:DB8:0::1", "2001:db8::1", True)],
)
def test_a_hub_may_pose_as_the_api_only_at_its_own_addresses(own, asked, passes):
    addresses = [x509.IPAddress(ip_address(each)) for each in ("169.254.2.1", "10.96.0.1", asked)]
    request = csr(
        "CN=system:node:n1,O=system:nodes",
        [x509.DNSName("kubernetes.default"), *addresses],
        signerName=kubelet_requests.SIGNER,
        username="system:node:n1",
        groups=["system:nodes"],
        usages=["digital signature", "server auth"],
    )
    assert kubelet_requests.is_hubs(request)
    assert (kubelet_requests.objection(request, {"n1": hub_requests.serving_names(own, "10.96.0.1")}) is None) == passes


EDGE = {"metadata": {"labels": {EDGE_LABEL: "true", POOL_LABEL: "edge"}, "annotations": AUTONOMY}}


def test_both_labels_come_and_go_in_one_patch():
    assert edge_marks.patch({"metadata": {}}, "edge", "") == EDGE
    assert edge_marks.patch(EDGE, "none", "") == {
        "metadata": {"labels": {EDGE_LABEL: None, POOL_LABEL: None}, "annotations": dict.fromkeys(AUTONOMY)}
    }


def test_a_cloud_node_has_no_autonomy():
    assert edge_marks.patch(EDGE, "cloud", "hall") == {
        "metadata": {"labels": {EDGE_LABEL: "false", POOL_LABEL: "hall"}, "annotations": dict.fromkeys(AUTONOMY)}
    }


def test_no_patch_for_a_node_that_is_right_or_has_a_duration_of_its_own():
    own = {**EDGE["metadata"], "annotations": {**AUTONOMY, "node.openyurt.io/autonomy-duration": "1h"}}
    assert edge_marks.patch(EDGE, "edge", "") is edge_marks.patch({"metadata": own}, "edge", "") is None
    assert edge_marks.patch({"metadata": {"labels": None}}, "none", "") is None


def test_organisations_may_share_one_set_as_go_writes_them():
    assert hub_requests.client_of(csr("CN=system:node:w1,O=system:nodes+O=openyurt:yurthub")) == "w1"
    assert hub_requests.client_of(csr("CN=system:node:w1,O=system:nodes+O=openyurt:yurthub+O=system:masters")) is None
