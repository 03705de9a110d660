"""The grants, the Leases and the verdicts of renewals, against a real API server on loopback."""

import base64
import functools
import http.client
import json
from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.agents.api import Api
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import Call
from ansible_collections.slipway.k8s.plugins.module_utils.host.renewal import issuing, leases
from ansible_collections.slipway.k8s.plugins.module_utils.host.renewal.settings import Settings
from ansible_collections.slipway.k8s.plugins.modules import cluster_access
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import certificates
from harness.lab import call

pytestmark = pytest.mark.full
NOW = datetime.now(UTC)
CA = certificates.new_ca("ca", NOW - timedelta(days=400))
LEAF = certificates.Leaf("kube-proxy", "ca", "system:kube-proxy", ("slipway:node:w1",))
OLD = certificates.issue(LEAF, *CA, NOW - timedelta(days=200))[0]
AS_W1 = ("--as=system:node:w1", "--as-group=system:nodes")


@pytest.fixture
def api(plane, monkeypatch):
    """That server knows its administrator by a token."""
    request = http.client.HTTPSConnection.request

    def with_token(self, method, path, body, headers):
        request(self, method, path, body, {**headers, "Authorization": "Bearer admin-token"})

    monkeypatch.setattr(http.client.HTTPSConnection, "request", with_token)
    server = plane.kubectl("config", "view", "--output=jsonpath={.clusters[0].cluster.server}")
    return Api(server, str(plane.kubeconfig.with_name("ca.crt")), "", "")


@pytest.fixture
def issuer(api, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "PKI_DIR", str(tmp_path))
    for suffix, text in zip(("crt", "key"), CA, strict=True):
        (tmp_path / f"ca.{suffix}").write_text(text)
    return issuing.Issuer(api, Settings("cp1", True, 365 * 86400, [], [], "", "", deletions=str(tmp_path / "none")))


def run(plane, check_mode=False, is_on=True):
    given = {"w1": ("192.0.2.1", [OLD]), "w2": ("192.0.2.2", [])}
    nodes = [
        {
            "name": name,
            "certificates": [],
            "has_hub": False,
            "grant": {"addresses": [address], "hub": "", "certificates": held} if is_on else {},
        }
        for name, (address, held) in given.items()
    ]
    options = {"kubeconfig": str(plane.kubeconfig), "nodes": nodes, "readmit": True}
    return cluster_access.work(Call(options, check_mode, False, Deadline(120)))["changes"]


def test_a_run_records_once_and_keeps_what_was_renewed_since(plane, issuer):
    recorded = "record the certificates of w1, w2, so that they are renewed"
    assert recorded in run(plane, check_mode=True)
    assert recorded in run(plane)
    assert list(issuer.renew_grants()) == ["signed for w1: system:kube-proxy"]
    assert run(plane) == []
    assert list(issuer.renew_grants()) == []


def test_a_run_leaves_a_held_turn_alone(plane, api):
    with leases.held(api, leases.TURN, "cp1"):
        assert run(plane) == []
        assert leases.holder(api, leases.TURN) == "cp1"
    assert not leases.holder(api, leases.TURN)


def test_a_node_may_only_read(plane):
    may = functools.partial(plane.kubectl, "auth", "can-i", "--namespace=kube-public", *AS_W1, check=False)
    assert [may(verb, "configmaps") for verb in ("get", "list", "patch", "create")] == ["yes", "no", "no", "no"]
    assert may("patch", f"leases/{leases.TURN}") == "no"


def test_requests_get_their_verdicts(plane, issuer, tmp_path):
    plane.kubectl(
        "create", "clusterrolebinding", "ask", "--clusterrole=system:node-bootstrapper", "--group=system:nodes"
    )
    for name in ("w1", "w2", "other"):
        subject = ["-subj", "/O=system:nodes/CN=system:node:w1", "-addext", f"subjectAltName=DNS:{name}"]
        pem = call("openssl", "req", "-new", "-key", str(tmp_path / "ca.key"), *subject).stdout
        spec = {"signerName": "kubernetes.io/kubelet-serving", "usages": ["digital signature", "server auth"]}
        body = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest", "metadata": {"name": name}}
        body["spec"] = {**spec, "request": base64.b64encode(pem.encode()).decode()}
        plane.kubectl("create", "--filename=-", *AS_W1, stdin=json.dumps(body))
    told = set()
    assert sorted(line.split()[0] for line in issuer.judge_requests(told)) == ["approved", "denied", "left"]
    assert list(issuer.judge_requests(told)) == []
    found = {
        csr["metadata"]["name"]: csr["status"].get("conditions", [{}])[0].get("type")
        for csr in plane.get("csr")["items"]
    }
    assert found == {"w1": "Approved", "w2": "Denied", "other": None}


def test_switched_off_the_grants_go(plane):
    assert run(plane, is_on=False) == ["end the renewals of w1", "end the renewals of w2"]
    assert run(plane, is_on=False) == []
