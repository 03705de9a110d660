"""Stands in for yurthub towards pods, and takes each connection to an API server with no credentials of its own.

The hub authenticates nobody: it lends the node's certificate to a request without a token, and while it is offline it
opens the kubelet's cache to any request that calls itself the kubelet.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import socket
import ssl
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .passes import listener
from .tls import client_context

CONNECT_SECONDS = 5
Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Relay:
    def __init__(self, servers: list[str], ca: str, certificate: str) -> None:
        self._servers, self._ca, self._certificate = servers, ca, certificate

    async def serve(self, listening: socket.socket) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.sni_callback = self._present
        server = await asyncio.start_server(self._relay, sock=listening, ssl=context)
        await server.serve_forever()

    def _present(self, link: Any, _name: str | None, _context: Any) -> int | None:
        """The hub gets its certificate after this has started, and renews it."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self._certificate)
        except OSError:
            return ssl.ALERT_DESCRIPTION_INTERNAL_ERROR
        link.context = context
        return None

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            if upstream := await self._connect():
                await asyncio.gather(_pump(reader, upstream[1]), _pump(upstream[0], writer))

    async def _connect(self) -> Stream | None:
        for server in list(self._servers):
            url = urlsplit(server)
            try:
                opening = asyncio.open_connection(url.hostname, url.port or 443, ssl=client_context(self._ca))
                stream = await asyncio.wait_for(opening, CONNECT_SECONDS)
            except (OSError, asyncio.TimeoutError):
                self._servers.sort(key=server.__eq__)
                continue
            _notice_silence(stream[1].get_extra_info("socket"))
            return stream
        return None


def _notice_silence(link: Any) -> None:
    """Over HTTP/1.1 a client does not notice by itself that its watch has died with the node's link."""
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in ((socket.TCP_KEEPIDLE, 30), (socket.TCP_KEEPINTVL, 10), (socket.TCP_USER_TIMEOUT, 60_000)):
        link.setsockopt(socket.IPPROTO_TCP, option, value)


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while block := await reader.read(65536):
            writer.write(block)
            await writer.drain()


def main() -> None:
    settings = json.loads(Path(sys.argv[1]).read_text())
    listening = listener(settings.pop("address"), settings.pop("port"))
    asyncio.run(Relay(**settings).serve(listening))
