"""Has this host's API server refuse the certificates of deleted nodes.

Kubernetes cannot revoke a certificate, and nobody knows which ones a machine that is off holds. So for each name that
was deleted, the record lists the certificates that have come since, and every other is refused. The record is the first
variable of an admission policy. Each host keeps a copy, which outlasts a restore of older data.
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
import re
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from .api import FAILURES, Api

NAME = "slipway-revocations"
POLICIES = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies"
REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
# The kubelet's signer and the hub's -> the mark before the fingerprints of what it has issued.
MARKS = {"kubernetes.io/kube-apiserver-client-kubelet": "K", "kubernetes.io/kube-apiserver-client": "H"}
CREDENTIAL = "authentication.kubernetes.io/credential-id"
NODE_USER = "system:node:"
# The group in the certificates of a node's kube-proxy, kube-router and route agent.
NODE_GROUP = "slipway:node:"
# Of a credential's id, `X509SHA256=HEX`. Its holder cannot have further certificates signed, so few digits will do.
ID_START, ID_END = 11, 27
# By mark, so that no program's renewals push out another's certificate. A run vouches for five and may sign five.
KEPT = {"K": 2, "H": 2, "": 10}
# The API server takes expressions of 100,000 characters. Beyond this, the oldest deletions are forgotten.
LONGEST_RECORD = 98_000
INTERVAL_SECONDS = 1


class Entry(NamedTuple):
    """Of two, the greater is the newer."""

    deleted: str
    revision: int = 0
    # The fingerprints of those that are valid. None, until the name is joined again.
    certificates: tuple[str, ...] = ()

    def admits(self, fingerprint: str) -> bool:
        return any(each.lstrip("KH") == fingerprint for each in self.certificates)

    def admitting(self, fingerprints: list[str], mark: str = "") -> Entry:
        if all(map(self.admits, fingerprints)):
            return self
        alike = [each for each in self.certificates if each == mark + each.lstrip("KH")]
        others = [each for each in self.certificates if each not in alike]
        new = [mark + each for each in dict.fromkeys(fingerprints)]
        kept = [*(each for each in alike if each not in new), *new][-KEPT[mark] :]
        return Entry(self.deleted, self.revision + 1, (*others, *kept))


Record = dict[str, Entry]


def parse(text: str) -> Record:
    try:
        words = {name: line.split() for name, line in json.loads(text).items()}
        return {name: Entry(each[0], int(each[1]), tuple(each[2:])) for name, each in words.items()}
    except (AttributeError, IndexError, ValueError):
        # The other copies make up for it.
        return {}


def spell(record: Record) -> str:
    """JSON that is also CEL."""
    lines, length = {}, 0
    for name, entry in sorted(record.items(), key=lambda item: (item[1].deleted, item[0]), reverse=True):
        line = " ".join([entry.deleted, str(entry.revision), *entry.certificates])
        length += len(name) + len(line) + len('"": "", ')
        if length <= LONGEST_RECORD:
            lines[name] = line
    return json.dumps(lines)


def record_in(policy: dict[str, Any]) -> Record:
    variables = policy["spec"].get("variables")
    return parse(variables[0]["expression"]) if variables else {}


def merged(one: Record, other: Record) -> Record:
    return {name: max(each[name] for each in (one, other) if name in each) for name in {*one, *other}}


def fingerprint(pem: str) -> str:
    return hashlib.sha256(_der(pem)).hexdigest()[: ID_END - ID_START]


def _der(pem: str) -> bytes:
    found = re.search(r"-----BEGIN CERTIFICATE-----(.*?)-----END", pem, re.DOTALL)
    try:
        return base64.b64decode(found[1]) if found else b""
    except ValueError:
        return b""


def is_a_nodes(pem: str) -> bool:
    return any(mark.encode() in _der(pem) for mark in (NODE_USER, NODE_GROUP))


def with_issued(record: Record, requests: Iterable[dict[str, Any]]) -> Record:
    """Admits the newest certificate that each signer has given a name since its deletion."""
    newest: dict[tuple[str, str], str] = {}
    for request in sorted(requests, key=lambda each: each["metadata"]["creationTimestamp"]):
        spec, issued = request["spec"], (request.get("status") or {}).get("certificate")
        if not issued or spec["signerName"] not in MARKS:
            continue
        pem = base64.b64decode(issued).decode(errors="replace")
        for name in record.keys() & _node_names(pem):
            asked_with = (spec.get("extra") or {}).get(CREDENTIAL, [""])[0][ID_START:ID_END]
            # The old machine may have asked in the moment before the API servers refused it.
            is_stale = spec.get("username") == NODE_USER + name and not record[name].admits(asked_with)
            if request["metadata"]["creationTimestamp"] > record[name].deleted and not is_stale:
                newest[name, spec["signerName"]] = fingerprint(pem)
    result = dict(record)
    for (name, signer), each in newest.items():
        result[name] = result[name].admitting([each], MARKS[signer])
    return result


def _node_names(pem: str) -> set[str]:
    """In DER, a string follows its length."""
    found = re.findall(rb"(?s)(.)(system:node:[a-z0-9.-]+)", _der(pem))
    return {text[len(NODE_USER) : ord(length)].decode() for length, text in found}


def is_gone(record: str, name: str) -> str:
    """CEL, as are the arguments: the name was deleted, and not joined again."""
    return f"({name} in {record} && {record}[{name}].split(' ').size() == 2)"


def is_refused(record: str, user: str, groups: str, extra: str) -> str:
    """CEL, as are the arguments. An administrator who impersonates a node has no credential of that node."""
    is_unlisted = f"!{record}[name].contains({extra}['{CREDENTIAL}'][0].substring({ID_START}, {ID_END}))"
    return (
        f"([{user}] + {groups}).filter(who, who.startsWith('{NODE_USER}') || who.startsWith('{NODE_GROUP}'))"
        f".map(who, who.split(':')[2]).exists(name, name in {record} && "
        f"('{CREDENTIAL}' in {extra} ? {is_unlisted} : {is_gone(record, 'name')}))"
    )


def authorization(record: Record, kubeconfig: str) -> dict[str, Any]:
    """Only a webhook can deny. This one is never called: its second condition fails, which denies and says why."""
    refused = is_refused("deleted", "request.user", "request.groups", "request.extra")
    conditions = [
        f"[{spell(record)}].exists(deleted, {refused})",
        "request.extra['this certificate is revoked, since its node was deleted'].size() > 0",
    ]
    webhook = {
        "timeout": "1s",
        "failurePolicy": "Deny",
        "subjectAccessReviewVersion": "v1",
        "matchConditionSubjectAccessReviewVersion": "v1",
        "connectionInfo": {"type": "KubeConfigFile", "kubeConfigFile": kubeconfig},
        "matchConditions": [{"expression": each} for each in conditions],
    }
    return {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AuthorizationConfiguration",
        "authorizers": [
            *([{"type": "Webhook", "name": NAME, "webhook": webhook}] if record else []),
            {"type": "Node", "name": "node"},
            {"type": "RBAC", "name": "rbac"},
        ],
    }


def enforce(record: Record, settings: dict[str, Any]) -> None:
    """The API server reloads its file by itself."""
    _keep(Path(settings["copy"]), spell(record))
    _keep(Path(settings["authorization"]), json.dumps(authorization(record, settings["kubeconfig"]), indent=2))


def _read(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def _keep(path: Path, text: str) -> None:
    if _read(path) != text:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(path.with_suffix(".new"), "w") as draft:
            draft.write(text)
            draft.flush()
            os.fsync(draft.fileno())
        os.replace(draft.name, path)


def exchange(api: Api, own: Record, settings: dict[str, Any]) -> None:
    policy = api.call("GET", f"{POLICIES}/{NAME}")
    record = merged(own, record_in(policy))
    enforce(record, settings)
    if record:
        record = with_issued(record, api.call("GET", f"{REQUESTS}?resourceVersion=0")["items"])
    if spell(record) != spell(record_in(policy)):
        publish(api, policy, record)
        enforce(record, settings)


def publish(api: Api, policy: dict[str, Any], record: Record) -> None:
    """Fails if the policy has changed since it was read."""
    variables = [{"name": "deleted", "expression": spell(record)}, *policy["spec"].get("variables", [])[1:]]
    version = {"resourceVersion": policy["metadata"]["resourceVersion"]}
    api.call("PATCH", f"{POLICIES}/{NAME}", {"metadata": version, "spec": {"variables": variables}})


def main() -> None:
    settings = json.loads(Path(sys.argv[1]).read_text())
    last_error = ""
    while True:
        try:
            # First, since the API server cannot start without its file.
            enforce(own := parse(_read(Path(settings["copy"]))), settings)
            exchange(Api(**settings["api"]), own, settings)
        except FAILURES as error:
            if str(error) != last_error:
                print(error, file=sys.stderr)
            last_error = str(error)
        time.sleep(INTERVAL_SECONDS)
