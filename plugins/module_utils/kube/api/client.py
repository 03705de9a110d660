"""JSON requests to the Kubernetes API, retried and bounded by the deadline."""

from __future__ import annotations

import copy
import json
import re
import socket
import time
from collections.abc import Iterator
from datetime import datetime, timezone
from email.utils import parsedate_to_datetime
from typing import Any, Callable
from urllib.parse import urlencode, urlsplit

from ...deadline import Deadline
from ...entry import Call
from ...errors import DeadlineExceeded, SlipwayError
from .kubeconfig import connect, with_login
from .objects import Json
from .refusals import ApiError, refusal, unreachable_webhook

KUBE_OPTIONS: dict[str, Any] = {
    "kubeconfig": {"type": "path", "default": "/etc/kubernetes/admin.conf"},
    "server": {"type": "str"},
}
CONNECT_SECONDS = 5.0
# Longer than the 30 seconds that an admission webhook may take, so that its own error arrives.
READ_SECONDS = 35.0
BRIEFEST_POLL = 0.1
PAGE_SIZE = 500
# Of the requests that can be made side by side.
AT_ONCE = 4
ONLY_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
# The field manager of patches.
AMENDER = "slipway"


class Client:
    """In check mode every write is a dry run."""

    def __init__(self, call: Call) -> None:
        self.deadline: Deadline = call.deadline
        self.dry_run = call.check_mode
        self._server = self._connect(call)
        if not self._server.startswith(("https://", "http://")):
            raise SlipwayError(f"The API server '{self._server}' is not a URL such as https://192.0.2.1:6443.")
        self._date: str | None = None
        self._more_headers: dict[str, str] = {}
        self._awaits_webhooks = True
        # The warnings of the server's last answer.
        self.notices: list[str] = []

    def as_node(self, name: str) -> Client:
        return self.as_user(f"system:node:{name}", "system:nodes")

    def as_user(self, name: str, group: str) -> Client:
        other = copy.copy(self)
        other._more_headers = {"Impersonate-User": name, "Impersonate-Group": group}
        return other

    def with_time(self, seconds: float) -> Client:
        """A deadline of its own, for explaining or undoing when the call's has passed."""
        other = copy.copy(self)
        other.deadline = Deadline(seconds)
        return other

    def as_dry_run(self) -> Client:
        other = copy.copy(self)
        other.dry_run = True
        return other

    def for_metadata(self) -> Client:
        """Its lists leave out the objects' content."""
        other = copy.copy(self)
        other._more_headers = {**self._more_headers, "Accept": ONLY_METADATA}
        return other

    def without_patience_for_webhooks(self) -> Client:
        other = copy.copy(self)
        other._awaits_webhooks = False
        return other

    def get(self, path: str, doing: str) -> Json | None:
        try:
            return self.request("GET", path, doing)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def items(self, path: str, doing: str, **selectors: str) -> Iterator[Json]:
        query = {**selectors, "limit": str(PAGE_SIZE)}
        while True:
            page = self.request("GET", path, doing, query=query)
            yield from page.get("items") or []
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    def apply(self, path: str, body: Json, manager: str, doing: str) -> Json:
        query = {"fieldManager": manager, "force": "true", "fieldValidation": "Strict"}
        return self.request("PATCH", path, doing, body, query=query, content_type="application/apply-patch+yaml")

    def amend(self, path: str, live: Json, patch_for: Callable[[Json], Json | None], doing: str) -> Json | None:
        """Merge `patch_for(object)` into the very version that it was made for. None: nothing was to be done."""
        current: Json | None = live
        while current is not None and (patch := patch_for(current)) is not None:
            patch.setdefault("metadata", {})["resourceVersion"] = current["metadata"]["resourceVersion"]
            try:
                query = {"fieldManager": AMENDER}
                return self.request(
                    "PATCH", path, doing, patch, query=query, content_type="application/merge-patch+json"
                )
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
            current = self.get(path, doing)
        return None

    def delete(self, path: str, live: Json, doing: str) -> None:
        """Delete that very object: a namesake made since is left alone."""
        options: Json = {"propagationPolicy": "Background", "preconditions": {"uid": live["metadata"]["uid"]}}
        if self.dry_run:
            # With a body, the server ignores a DELETE's query.
            options["dryRun"] = ["All"]
        try:
            self.request("DELETE", path, doing, options)
        except ApiError as error:
            if error.status not in (404, 409):
                raise

    def request(
        self,
        method: str,
        path: str,
        doing: str,
        body: Json | None = None,
        *,
        query: dict[str, str] | None = None,
        content_type: str = "application/json",
        final: tuple[int, ...] = (),
        as_text: bool = False,
    ) -> Json:
        """`doing` completes "while ...". The request must be safe to repeat. A status in `final` is not retried."""
        if self.dry_run and method != "GET":
            query = {**(query or {}), "dryRun": "All"}
        url = self._server + path + (f"?{urlencode(query)}" if query else "")
        # The server reads an apply as YAML, which has no surrogate pairs.
        payload = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        obstacle, pause = "", 0.1
        while self.deadline.remaining():
            try:
                status, answer = self._send(method, url, payload, content_type)
            except ConnectionError as error:
                # The last attempt is cut short by the deadline; an earlier one says more.
                if self.deadline.remaining() or not obstacle:
                    obstacle = f": {error}"
            else:
                if status < 300:
                    return {"text": answer.decode(errors="replace")} if as_text else self._decode(answer)
                refused = refusal(doing, status, answer, about_secret="/secrets/" in f"{path}/", dry_run=self.dry_run)
                is_final = status in final or (not self._awaits_webhooks and unreachable_webhook(refused.cause))
                if is_final or not refused.transient:
                    raise refused
                obstacle = f": {refused.cause}"
            time.sleep(min(pause, self.deadline.remaining()))
            pause = min(pause * 2, 2.0)
        raise DeadlineExceeded(f"The deadline passed while {doing}{obstacle or '.'}")

    def wait(self, awaited: str, obstacle: Callable[[], str | None]) -> None:
        """Like `Deadline.wait`, but easy on a slow server, and a poll cut short keeps the previous reason."""
        reason, began = None, time.monotonic()
        while True:
            started = time.monotonic()
            try:
                reason = obstacle()
            except DeadlineExceeded as error:
                if reason is None:
                    raise
                if time.monotonic() - started > CONNECT_SECONDS:
                    reason = f"{reason}. {error}"
            if reason is None:
                return
            pause = min(BRIEFEST_POLL + (started - began) / 30, 1.0)
            time.sleep(min(max(pause, time.monotonic() - started), self.deadline.remaining()))
            if not self.deadline.remaining():
                raise DeadlineExceeded(f"The deadline passed while waiting for {awaited}: {reason}")

    def server_time(self) -> datetime:
        """The server's clock at its last answer."""
        return parsedate_to_datetime(self._date) if self._date else datetime.now(timezone.utc)

    def _connect(self, call: Call) -> str:
        """Returns the server's URL."""
        login = call.params.get("login")
        self._way = with_login(**login, connections=AT_ONCE) if login else connect(call.params["kubeconfig"])
        return str(call.params.get("server") or self._way.server).rstrip("/")

    def upgrade(self, path: str, headers: dict[str, str]) -> socket.socket:
        """A connection on which a request for another protocol has been sent. May raise OSError."""
        url = urlsplit(self._server)
        context = self._way.pool.connection_pool_kw["ssl_context"]
        with socket.create_connection((url.hostname, url.port or 443), CONNECT_SECONDS) as plain:
            link: socket.socket = context.wrap_socket(plain, server_hostname=url.hostname)
        fields = {"Host": url.netloc, "Connection": "Upgrade", **headers, **self._identity()}
        lines = [f"GET {url.path}{path} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items()), "", ""]
        link.sendall("\r\n".join(lines).encode())
        return link

    def _identity(self) -> dict[str, str]:
        return {"User-Agent": "slipway", **self._more_headers, **self._way.credentials()}

    def _send(self, method: str, url: str, payload: bytes | None, content_type: str) -> tuple[int, bytes]:
        import urllib3

        headers = {"Accept": "application/json", "Content-Type": content_type, **self._identity()}
        left = max(self.deadline.remaining(), 0.01)
        timeout = urllib3.Timeout(total=left, connect=CONNECT_SECONDS, read=READ_SECONDS)
        try:
            response = self._way.pool.urlopen(
                method, url, body=payload, headers=headers, timeout=timeout, retries=False, redirect=False
            )
        except urllib3.exceptions.LocationValueError:
            raise SlipwayError(f"The API server '{self._server}' is not a valid URL.") from None
        except urllib3.exceptions.HTTPError as error:
            cause = str(error).rpartition(">: ")[2]
            if any(sign in cause for sign in ("CERTIFICATE_VERIFY_FAILED", "doesn't match", "ALERT_BAD_CERT")):
                raise SlipwayError(f"{self._server} and the kubeconfig do not trust each other: {cause}") from None
            raise ConnectionError(f"{self._server} does not answer: {cause}") from None
        self._date = response.headers.get("Date")
        quoted = re.findall(r'299 - "((?:[^"\\]|\\.)*)"', response.headers.get("Warning", ""))
        self.notices = [re.sub(r"\\(.)", r"\1", text) for text in quoted]
        return response.status, response.data

    def _decode(self, answer: bytes) -> Json:
        try:
            decoded = json.loads(answer)
        except ValueError:
            decoded = None
        if not isinstance(decoded, dict):
            raise SlipwayError(f"{self._server} does not answer like a Kubernetes API server.")
        return decoded
