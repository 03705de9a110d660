"""The record of deleted nodes, as the agent of each control-plane host keeps it."""

import base64
import hashlib
import json
import ssl
from datetime import UTC, datetime

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.agents import revocations
from ansible_collections.slipway.k8s.plugins.module_utils.agents.revocations import Entry, fingerprint
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import certificates

BEFORE, DELETED, AFTER, LATER = (f"2030-01-0{day}T00:00:00Z" for day in (1, 2, 3, 4))
CA = certificates.new_ca("ca", datetime.now(UTC))
GONE = {"w2": Entry(DELETED, 1)}


def certificate(node):
    leaf = certificates.Leaf("x", "ca", f"system:node:{node}", ("system:nodes",))
    return certificates.issue(leaf, *CA, datetime.now(UTC))[0]


def request(pem, made=AFTER, renewing=None, signer="kubernetes.io/kube-apiserver-client-kubelet"):
    spec = {"signerName": signer, "username": "system:bootstrap:abcdef"}
    if renewing:
        digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(renewing)).hexdigest()
        spec.update(username="system:node:w2", extra={revocations.CREDENTIAL: [f"X509SHA256={digest}"]})
    status = {"certificate": base64.b64encode(pem.encode()).decode()}
    return {"metadata": {"creationTimestamp": made}, "spec": spec, "status": status}


def test_a_join_and_then_a_renewal_are_admitted():
    first, second = certificate("w2"), certificate("w2")
    requests = [request(second, LATER, renewing=first), request(first)]
    joined = revocations.with_issued(GONE, requests[1:])
    renewed = revocations.with_issued(joined, requests)
    assert renewed["w2"].certificates == (f"K{fingerprint(first)}", f"K{fingerprint(second)}")
    assert revocations.with_issued(renewed, requests) == renewed


@pytest.mark.parametrize(
    "stale",
    [
        request(certificate("w2"), made=BEFORE),
        request(certificate("w2"), renewing=certificate("w2")),
        request(certificate("w22")),
        request(certificate("w2"), signer="kubernetes.io/kubelet-serving"),
        {**request(certificate("w2")), "status": {}},
    ],
    ids=["earlier", "by the old machine", "of a longer name", "a server's", "pending"],
)
def test_no_other_request_lets_a_name_back(stale):
    assert revocations.with_issued(GONE, [stale]) == GONE


def test_a_kubelets_renewals_push_out_only_its_own_earlier_certificates():
    entry = Entry(DELETED).admitting(["proxy", "routes"]).admitting(["hub"], "H")
    for number in range(100):
        entry = entry.admitting([f"kubelet{number}"], "K")
    assert entry.certificates == ("proxy", "routes", "Hhub", "Kkubelet98", "Kkubelet99")
    assert entry.admitting(["kubelet99", "hub", "proxy", "routes"]) == entry


def test_years_of_runs_keep_the_entry_short_and_what_the_host_holds():
    entry = Entry(DELETED)
    for number in range(100):
        entry = entry.admitting(["proxy", f"routes{number}"])
    assert len(entry.certificates) == 10
    assert entry.admits("proxy") and entry.admits("routes99") and not entry.admits("routes0")


def test_a_full_record_forgets_the_oldest_deletions():
    record = {
        "oldest": Entry(BEFORE),
        **{f"worker-{number}": Entry(DELETED) for number in range(5000)},
        "z": Entry(AFTER),
    }
    text = revocations.spell(record)
    assert len(text) <= revocations.LONGEST_RECORD
    assert "z" in revocations.parse(text) and "oldest" not in revocations.parse(text)


class Server:
    def __init__(self, record):
        self.variables = [{"name": "deleted", "expression": revocations.spell(record)}, {"name": "other"}]
        self.writes = 0

    def call(self, method, path, body=None):
        if method == "PATCH":
            self.variables, self.writes = body["spec"]["variables"], self.writes + 1
        return {"metadata": {"resourceVersion": "1"}, "spec": {"variables": self.variables}, "items": []}


@pytest.mark.parametrize(
    ("own", "theirs", "newest"),
    [
        (GONE, {}, GONE),
        ({}, GONE, GONE),
        (GONE, {"w2": Entry(BEFORE, 7, ("old",))}, GONE),
        (GONE, {"w2": Entry(DELETED, 2, ("new",))}, {"w2": Entry(DELETED, 2, ("new",))}),
    ],
    ids=["a restore", "a host that was down", "a restore of an earlier join", "a join"],
)
def test_the_host_and_the_cluster_both_end_with_the_newer_entry(tmp_path, own, theirs, newest):
    settings = {"copy": tmp_path / "copy", "authorization": tmp_path / "authorization", "kubeconfig": "/k"}
    server = Server(theirs)
    revocations.exchange(server, own, settings)
    assert revocations.parse(settings["copy"].read_text()) == newest
    assert server.variables == Server(newest).variables
    assert server.writes == (theirs != newest)
    assert json.loads(settings["authorization"].read_text()) == revocations.authorization(newest, "/k")


def test_a_cluster_that_has_deleted_no_node_has_the_stock_authorizers():
    assert [each["type"] for each in revocations.authorization({}, "/k")["authorizers"]] == ["Node", "RBAC"]


@pytest.mark.parametrize("text", ["", "{", "[]", '{"w2": 1}', '{"w2": "x"}', '{"w2": "x y"}'])
def test_a_damaged_copy_counts_as_empty(text):
    assert revocations.parse(text) == {}
