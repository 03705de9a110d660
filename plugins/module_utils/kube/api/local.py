"""The API server of this control-plane host, as the host's own administrator, with only the standard library."""

from __future__ import annotations

import http.client
from contextlib import closing
from urllib.parse import urlsplit

from ... import layout
from ...agents.tls import client_context
from ...entry import Call
from .client import READ_SECONDS, Client


class LocalClient(Client):
    def __init__(self, call: Call, pair: tuple[str, str] | None = None) -> None:
        """`pair` has the paths of the certificate and key of a host that is being adopted. They are read at once."""
        self._context = client_context(layout.CA, *(pair or (layout.certificate("admin"), layout.key("admin"))))
        # The certificate that kubeadm gives an API server does not name the loopback.
        self._context.check_hostname = pair is None
        super().__init__(call)

    def _connect(self, _call: Call) -> str:
        return layout.url("127.0.0.1", layout.API_PORT)

    def _send(self, method: str, url: str, payload: bytes | None, content_type: str) -> tuple[int, bytes]:
        seconds = min(READ_SECONDS, max(self.deadline.remaining(), 0.01))
        headers = {"Accept": "application/json", "Content-Type": content_type, "User-Agent": "slipway"}
        headers.update(self._more_headers)
        connection = http.client.HTTPSConnection(urlsplit(url).netloc, timeout=seconds, context=self._context)
        try:
            with closing(connection):
                connection.request(method, url.removeprefix(self._server), payload, headers)
                response = connection.getresponse()
                self._date = response.headers.get("Date")
                return response.status, response.read()
        except (OSError, http.client.HTTPException) as error:
            raise ConnectionError(f"{self._server} does not answer: {error}") from None
