"""Checks of the API as its clients come: through a balancer, or through a node's proxy."""

from __future__ import annotations

import http.client
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from ...agents.tls import client_context
from ...deadline import for_answer
from ..reconcile.probes import SECONDS, Probe

TRIES = 5


def _ask(host: str, port: int, ca: str, certificate: str, key: str) -> tuple[int, bytes]:
    """The status of /readyz, and the certificate of the server that gave it."""
    context = client_context(ca, certificate, key)
    with closing(http.client.HTTPSConnection(host, port, timeout=for_answer(SECONDS), context=context)) as connection:
        connection.request("GET", "/readyz")
        secure: Any = connection.sock
        served = secure.getpeercert(binary_form=True)
        return connection.getresponse().status, served


@dataclass(frozen=True)
class Reaches(Probe):
    """A request to a balancer is answered by one server in particular. TLS passes through, so its certificate tells."""

    host: str
    port: int
    server: str
    server_port: int
    ca: str
    certificate: str
    key: str

    def __str__(self) -> str:
        return f"the API server at {self.server}, through {self.host} port {self.port}"

    def _fault(self) -> str | None:
        credentials = self.ca, self.certificate, self.key
        try:
            _status, own = _ask(self.server, self.server_port, *credentials)
        except OSError as error:
            return f"it does not answer at its own address: {error}"
        try:
            reached = any(_ask(self.host, self.port, *credentials) == (200, own) for _try in range(TRIES))
        except OSError as error:
            return f"the balancer is down, or its health check passes no server: {error}"
        return None if reached else "only other servers answer, so this one fails the balancer's health check"


@dataclass(frozen=True)
class Forwards(Probe):
    """A balancer passes requests on, if it has any server to pass them to. It asks as its own health check does."""

    host: str
    port: int
    servers: list[str]
    server_port: int
    certificate: str = ""
    key: str = ""

    def __str__(self) -> str:
        return f"the API through {self.host} port {self.port}"

    def _fault(self) -> str | None:
        ready = next(filter(self._is_ready, self.servers), None)
        if ready is None:
            return None
        try:
            status, _served = _ask(self.host, self.port, "", self.certificate, self.key)
        except OSError as error:
            return f"no answer, though {ready} gives one directly: {error}"
        return None if status == 200 else f"HTTP {status}, though {ready} is ready"

    def _is_ready(self, server: str) -> bool:
        try:
            return _ask(server, self.server_port, "", self.certificate, self.key)[0] == 200
        except (OSError, http.client.HTTPException):
            return False
