"""What `diagnose` takes from a control-plane host's own API server.

Of an object it takes only the columns that `kubectl get --output=wide` prints, and so no spec and no annotation.
"""

from __future__ import annotations

import functools
import http.client
import json
from collections.abc import Iterator
from contextlib import closing
from typing import Any
from urllib.parse import urlencode

from ... import layout
from ...agents.api import FAILURES
from ...agents.tls import client_context
from ...deadline import Deadline
from ...entry import Call
from ...host.inspection import sudo
from ...kube.api.objects import Json
from . import secret_values
from .dossier import FILE_BYTES, Dossier
from .scrubbing import scrub

KINDS = (
    *("api/v1/nodes", "api/v1/pods", "api/v1/services", "api/v1/persistentvolumeclaims"),
    *("apis/apps/v1/deployments", "apis/apps/v1/daemonsets", "apis/apps/v1/statefulsets"),
    "apis/discovery.k8s.io/v1/endpointslices",
    "apis/policy/v1/poddisruptionbudgets",
    "apis/certificates.k8s.io/v1/certificatesigningrequests",
    "apis/coordination.k8s.io/v1/namespaces/kube-system/leases",
    "apis/apiregistration.k8s.io/v1/apiservices",
    "apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
    "apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
)
TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"
PAGE, MOST_PAGES = 250, 40
ANSWER_BYTES = 32 << 20
# The controller keeps several forms of each in memory.
SECRET_BYTES = 2 << 20
WIDEST = 60


def health(dossier: Dossier) -> str:
    answers = (_get(dossier.seconds(), path)[1] for path in ("version", "readyz?verbose"))
    return "\n".join(answer.decode(errors="replace") for answer in answers)


def collect(call: Call) -> dict[str, Any]:
    """Also the `values` of the cluster's Secrets, which the controller then hides in what all hosts have given."""
    dossier = Dossier(call.deadline, secret_values.on_host())
    lists = _Lists(dossier)
    values, fault = _secret_values(lists)
    for name, selector in (("warnings", "type=Warning"), ("events", "type!=Warning")):
        dossier.add(f"{name}.txt", functools.partial(_events, dossier, lists, selector))
    for path in KINDS:
        dossier.add(f"{path.rpartition('/')[2]}.txt", functools.partial(_table, lists, path))
    return {**dossier.result(), "values": values, "values_fault": scrub(fault, dossier.known)}


class _Lists:
    def __init__(self, dossier: Dossier) -> None:
        self._dossier = dossier

    @functools.cached_property
    def _has_etcd(self) -> bool:
        try:
            return _get(self._dossier.seconds(), "readyz/etcd")[0] == 200
        except FAILURES:
            return False

    def pages(self, path: str, accept: str = "application/json", **query: str) -> Iterator[Json]:
        """Without etcd, an API server still has in its cache what it last saw, but for events."""
        if not self._has_etcd and path.endswith("/events"):
            raise OSError("the API server does not reach etcd")
        more = {"limit": str(PAGE)} if self._has_etcd else {"resourceVersion": "0"}
        for _number in range(MOST_PAGES):
            status, body = _get(self._dossier.seconds(), f"{path}?{urlencode({**query, **more})}", accept)
            if status != 200:
                raise OSError(f"the API server answered with HTTP {status}")
            yield (page := json.loads(body))
            if not page["metadata"].get("continue"):
                return
            more["continue"] = page["metadata"]["continue"]
        raise OSError(f"there are more than {PAGE * MOST_PAGES}")

    def as_far_as_they_come(self, path: str, accept: str = "application/json", **query: str) -> Iterator[Json]:
        try:
            yield from self.pages(path, accept, **query)
        except FAILURES as error:
            self._dossier.miss(path, error)


def _get(seconds: float, path: str, accept: str = "*/*") -> tuple[int, bytes]:
    context = client_context(layout.CA, layout.certificate("admin"), layout.key("admin"))
    deadline, body = Deadline(seconds), bytearray()
    with closing(http.client.HTTPSConnection("127.0.0.1", layout.API_PORT, timeout=seconds, context=context)) as link:
        link.request("GET", f"/{path}", headers={"Accept": accept})
        response = link.getresponse()
        while block := response.read1(1 << 16):
            body += block
            if len(body) > ANSWER_BYTES or not deadline.remaining():
                raise OSError("the answer is too large, or too slow")
        return response.status, bytes(body)


def _secret_values(lists: _Lists) -> tuple[list[str], str]:
    """And why they are not all."""
    values: set[str] = set()
    try:
        if "output" in sudo.recorded_streams():
            return [], "sudo would record them"
        # A release's own record is large, and the Secrets that it has made are there by themselves.
        for page in lists.pages("api/v1/secrets", fieldSelector="type!=helm.sh/release.v1"):
            values.update(secret_values.of_secrets({**each, "kind": "Secret"} for each in page["items"]))
            if sum(map(len, values)) > 4 * SECRET_BYTES:
                raise OSError("they are too large")
        fault = ""
    except FAILURES as error:
        fault = str(error)
    # Passwords and tokens are the short ones.
    kept: list[str] = []
    size = 0
    for value in sorted(values, key=len):
        if (size := size + len(value)) > SECRET_BYTES:
            return kept, "they are too large"
        kept.append(value)
    return kept, fault


def _table(lists: _Lists, path: str) -> str:
    rows: list[list[str]] = []
    for page in lists.as_far_as_they_come(path, TABLE):
        rows = rows or [["NAMESPACE", *(column["name"].upper() for column in page["columnDefinitions"])]]
        rows += (
            [row["object"]["metadata"].get("namespace", "-"), *map(str, row["cells"])] for row in page["rows"] or ()
        )
    widths = [min(WIDEST, max(map(len, column))) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _events(dossier: Dossier, lists: _Lists, selector: str) -> str:
    """The newest first. Further lines of a message are a pod's own output."""
    lines = []
    for page in lists.as_far_as_they_come("api/v1/events", fieldSelector=selector):
        for event in page["items"]:
            about, series = event["involvedObject"], event.get("series") or {}
            when = series.get("lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
            name = "/".join(filter(None, (about.get(key) for key in ("kind", "namespace", "name"))))
            message = scrub(event.get("message", ""), dossier.known).partition("\n")[0]
            count = series.get("count") or event.get("count") or 1
            when = when or event["metadata"]["creationTimestamp"]
            lines.append(f"{when[:19]}Z {event.get('reason', '-')} {name} (x{count}) {message}\n")
    return "".join(sorted(lines, reverse=True))[: 2 * FILE_BYTES].rpartition("\n")[0]
